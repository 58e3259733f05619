//! The facilitator's rules and messages, with the reason codes of the official one.

use serde_json::{Value, json};
use x402_receipt::{Authorization, Digest, Eip3009, Payment, Terms, Token, TokenDomain, U256};

use crate::chain::{Chain, Revert};
use crate::{Endpoint, Reply};

/// An authorization must outlast the time that a transaction takes to be mined.
const MINING_SECONDS: u64 = 6;

/// The body of a call to `/verify` or `/settle`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Question<'a>(pub &'a Value);

impl Question<'_> {
    /// The transfer that is asked for, if it is signed, meets the terms and would succeed now.
    pub fn check(self, chain: &mut Chain) -> Result<Eip3009, &'static str> {
        let payment =
            Payment::from_json(self.0["paymentPayload"].clone()).or(Err("invalid_payload"))?;
        let terms = Terms::from_json(&self.0["paymentRequirements"])
            .or(Err("invalid_payment_requirements"))?;
        let require = |holds: bool, reason| if holds { Ok(()) } else { Err(reason) };
        require(self.0["x402Version"] == payment.version().number(), "invalid_x402_version")?;
        require(terms.network == chain.token.network(), "invalid_network")?;
        require(
            [payment.scheme(), &terms.scheme] == [Terms::EXACT; 2],
            "invalid_exact_evm_scheme",
        )?;
        require(*payment.network() == terms.network, "invalid_exact_evm_network_mismatch")?;
        require(terms.token() == Some(chain.token), "invalid_exact_evm_eip3009_not_supported")?;
        let TokenDomain { name, version } =
            terms.domain.as_ref().ok_or("invalid_exact_evm_missing_eip712_domain")?;
        require(name == chain.token.name, "invalid_exact_evm_token_name_mismatch")?;
        require(version == chain.token.version, "invalid_exact_evm_token_version_mismatch")?;
        let transfer = signed_transfer(&payment, chain.token).ok_or(reason(Revert::Signature))?;
        require(terms.pay_to.evm() == Some(transfer.to), "invalid_exact_evm_recipient_mismatch")?;
        let mined_by = U256::from(chain.blocks.now().plus(MINING_SECONDS).0);
        require(transfer.valid_before >= mined_by, reason(Revert::Expired))?;
        require(
            transfer.value == terms.amount,
            "invalid_exact_evm_payload_authorization_value_mismatch",
        )?;
        chain.simulate(&transfer).map_err(reason)?;
        Ok(transfer)
    }

    pub fn verify(self, chain: &mut Chain) -> Reply {
        match self.check(chain) {
            Ok(_) => Reply::ok(json!({ "isValid": true, "payer": self.payer() })),
            Err(reason) => self.refusal(Endpoint::Verify, reason),
        }
    }

    pub fn settle(self, chain: &mut Chain) -> Reply {
        match self.check(chain).and_then(|transfer| chain.settle(&transfer).map_err(reason)) {
            Ok(hash) => self.settlement(None, Some(hash)),
            Err(reason) => self.refusal(Endpoint::Settle, reason),
        }
    }

    pub fn refusal(self, endpoint: Endpoint, reason: &str) -> Reply {
        match endpoint {
            Endpoint::Verify => Reply::ok(
                json!({ "isValid": false, "invalidReason": reason, "payer": self.payer() }),
            ),
            _ => self.settlement(Some(reason), None),
        }
    }

    /// A settlement response, which is a success unless it has a `reason`.
    pub fn settlement(self, reason: Option<&str>, transaction: Option<Digest>) -> Reply {
        let mut json = json!({
            "success": reason.is_none(),
            "transaction": transaction.map(|hash| hash.to_string()).unwrap_or_default(),
            "network": self.0["paymentRequirements"]["network"],
            "payer": self.payer(),
        });
        if let Some(reason) = reason {
            json["errorReason"] = reason.into();
        }
        Reply::ok(json)
    }

    fn payer(self) -> Value {
        self.0["paymentPayload"]["payload"]["authorization"]["from"].clone()
    }
}

/// The payment's authorization, if its payer signed it for `token`.
pub(crate) fn signed_transfer(payment: &Payment, token: &Token) -> Option<Eip3009> {
    // The token sees only the payload, so the terms that the buyer names must have no say.
    let bare = Payment::from_json(json!({
        "x402Version": 1, "scheme": Terms::EXACT, "network": token.network(), "payload": payment.payload(),
    }))
    .ok()?;
    match bare.authorization() {
        Authorization::Eip3009(transfer) if bare.authorized(None).is_signed_by_payer() => {
            Some(transfer.clone())
        }
        _ => None,
    }
}

pub(crate) fn supported(token: &Token) -> Reply {
    let kind = |version: u8, network: &str| json!({ "x402Version": version, "scheme": Terms::EXACT, "network": network });
    let network = token.network();
    let mut kinds = vec![kind(2, &network.to_string())];
    kinds.extend(network.v1_name().map(|name| kind(1, name)));
    Reply::ok(json!({ "kinds": kinds, "extensions": [], "signers": {} }))
}

fn reason(revert: Revert) -> &'static str {
    match revert {
        Revert::Signature => "invalid_exact_evm_signature",
        Revert::NotYetValid => "invalid_exact_evm_payload_authorization_valid_after",
        Revert::Expired => "invalid_exact_evm_payload_authorization_valid_before",
        Revert::NonceUsed => "invalid_exact_evm_nonce_already_used",
        Revert::Balance => "invalid_exact_evm_insufficient_balance",
    }
}
