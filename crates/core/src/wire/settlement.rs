//! The settlement response: what the seller says happened to the money.

use serde_json::{Value, json};

use super::extensions::{BOUND_RECEIPT, OFFER_RECEIPT, RECOVERY};
use super::header;
use crate::members::{Members, extension, remove_extension, set_extension};
use crate::{Account, Amount, Digest, Envelope, Network, ReadError, Refusal, TransactionId};

/// A `SettleResponse`. Nothing in it is signed but the receipts that it carries.
#[derive(Debug, Clone, PartialEq)]
pub struct Settlement {
    json: Value,
}

super::message!(Settlement);

/// Marks a sale as a deliberate second one under an idempotency key whose window had closed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Remeasured {
    /// The `responseHash` of the earlier sale.
    pub previous_response_hash: Digest,
}

impl Settlement {
    /// Reads any JSON object; its members are read when asked for.
    pub fn from_json(json: Value) -> Result<Self, ReadError> {
        Members::of("the settlement", &json)?;
        Ok(Self { json })
    }

    /// A settlement that succeeded.
    pub fn success(network: &Network, payer: &Account, transaction: &TransactionId) -> Self {
        Self {
            json: json!({ "success": true, "network": network, "payer": payer, "transaction": transaction }),
        }
    }

    /// A settlement that failed with no transaction.
    pub fn failure(network: &Network, payer: &Account, reason: &str) -> Self {
        let json = json!({ "success": false, "network": network, "payer": payer, "transaction": "", "errorReason": reason });
        Self { json }
    }

    /// `success`, if it is there and is a boolean.
    pub fn outcome(&self) -> Option<bool> {
        self.json.get("success")?.as_bool()
    }

    /// Whether it claims success.
    pub fn succeeded(&self) -> bool {
        self.outcome() == Some(true)
    }

    /// The transaction that it names.
    pub fn transaction(&self) -> Option<TransactionId> {
        self.text("transaction")?.parse().ok()
    }

    /// The network that it names. An error means that it names something which is no network.
    pub fn network(&self) -> Result<Option<Network>, ReadError> {
        self.optional("network")
    }

    /// The payer that it names.
    pub fn payer(&self) -> Result<Option<Account>, ReadError> {
        self.optional("payer")
    }

    /// The amount charged, which `upto` reports.
    pub fn amount(&self) -> Result<Option<Amount>, ReadError> {
        self.optional("amount")
    }

    /// The facilitator's reason for a failure. It may be free text.
    pub fn error_reason(&self) -> Option<&str> {
        self.text("errorReason")
    }

    /// Whether it proves that this attempt moved nothing: a failure with no transaction and a
    /// [`Refusal::Definite`] reason. It says nothing about earlier attempts with the same payment.
    pub fn is_definite_refusal(&self) -> bool {
        let no_transaction =
            self.json.get("transaction").is_none_or(|named| named.is_null() || named == "");
        self.outcome() == Some(false)
            && no_transaction
            && self.error_reason().map(Refusal::of) == Some(Refusal::Definite)
    }

    /// The envelope of the bound receipt, unchecked.
    pub fn bound_receipt(&self) -> Option<&Value> {
        self.extension(BOUND_RECEIPT, "receipt")
    }

    /// The envelope of the stock receipt, unchecked.
    pub fn stock_receipt(&self) -> Option<&Value> {
        self.extension(OFFER_RECEIPT, "receipt")
    }

    /// Whether it is marked as the replay of an earlier sale.
    pub fn is_replay(&self) -> bool {
        self.extension(RECOVERY, "replayed") == Some(&Value::Bool(true))
    }

    /// Whether it is marked as [`Remeasured`].
    pub fn is_remeasured(&self) -> bool {
        self.extension(RECOVERY, "remeasured") == Some(&Value::Bool(true))
    }

    /// The value at `extensions[name].info[member]`.
    pub fn extension(&self, name: &str, member: &str) -> Option<&Value> {
        extension(&self.json, name, member)
    }

    /// Sets the value at `extensions[name].info[member]`.
    pub fn set_extension(&mut self, name: &str, member: &str, value: Value) {
        set_extension(&mut self.json, name, member, value);
    }

    /// Puts in the bound receipt.
    pub fn set_bound_receipt(&mut self, receipt: Envelope) {
        self.set_extension(BOUND_RECEIPT, "receipt", receipt.into());
    }

    /// Puts in the stock receipt.
    pub fn set_stock_receipt(&mut self, receipt: Envelope) {
        self.set_extension(OFFER_RECEIPT, "receipt", receipt.into());
    }

    /// Marks it as a replay.
    pub fn mark_replay(&mut self) {
        self.set_extension(RECOVERY, "replayed", true.into());
    }

    /// Marks it as a second sale under one key.
    pub fn mark_remeasured(&mut self, mark: Remeasured) {
        self.set_extension(RECOVERY, "remeasured", true.into());
        self.set_extension(
            RECOVERY,
            "previousResponseHash",
            mark.previous_response_hash.to_string().into(),
        );
    }

    /// The header value, kept within [`header::BUDGET_BYTES`] by leaving out receipts, so that a
    /// receipt never costs the buyer the answer. Only receipts that `original` lacks are left
    /// out: the stock one first, then the bound one.
    pub fn to_header_within_budget(&self, original: &Self) -> String {
        let mut value = self.to_header();
        if value.len() > header::BUDGET_BYTES {
            let mut json = self.json.clone();
            for name in [OFFER_RECEIPT, BOUND_RECEIPT] {
                if value.len() > header::BUDGET_BYTES
                    && original.extension(name, "receipt").is_none()
                {
                    remove_extension(&mut json, name, "receipt");
                    value = header::encode(&json);
                }
            }
        }
        value
    }

    /// The settlement without the retry secrets that a seller may have echoed into it.
    #[must_use]
    pub fn without_secrets(mut self) -> Self {
        super::secrets::remove_secrets(&mut self.json);
        self
    }

    fn text(&self, member: &str) -> Option<&str> {
        self.json.get(member)?.as_str().filter(|text| !text.is_empty())
    }

    fn optional<T>(&self, member: &'static str) -> Result<Option<T>, ReadError>
    where
        T: std::str::FromStr<Err = crate::InvalidValue>,
    {
        let members = Members::of("the settlement", &self.json)?;
        if members.get(member).is_some_and(|value| value == "") {
            return Ok(None);
        }
        members.optional(member, Members::parse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(reason: Value, transaction: Value) -> Settlement {
        Settlement::from_json(
            json!({ "success": false, "errorReason": reason, "transaction": transaction }),
        )
        .unwrap()
    }

    #[test]
    fn a_refusal_is_definite_only_with_a_known_reason_and_no_transaction() {
        assert!(refused("insufficient_funds".into(), "".into()).is_definite_refusal());
        assert!(refused("insufficient_funds".into(), Value::Null).is_definite_refusal());
        assert!(!refused("insufficient_funds".into(), "0x01".into()).is_definite_refusal());
        for reason in [
            "settlement_pending",
            "invalid_exact_evm_transaction_failed",
            "no insufficient_funds",
            "",
        ] {
            assert!(!refused(reason.into(), "".into()).is_definite_refusal(), "{reason}");
        }
    }

    #[test]
    fn the_stock_receipt_is_left_out_before_the_bound_one() {
        let original = Settlement::from_json(json!({ "success": true, "extensions": 7 })).unwrap();
        let sent = |bound_bytes: usize| {
            let mut settlement = original.clone();
            settlement.set_extension(BOUND_RECEIPT, "receipt", "b".repeat(bound_bytes).into());
            settlement.set_extension(OFFER_RECEIPT, "receipt", "s".repeat(500).into());
            let sent =
                Settlement::from_header(settlement.to_header_within_budget(&original)).unwrap();
            (sent.bound_receipt().is_some(), sent.stock_receipt().is_some())
        };
        assert_eq!(
            [sent(1500), sent(2400), sent(3000)],
            [(true, true), (true, false), (false, false)]
        );
    }
}
