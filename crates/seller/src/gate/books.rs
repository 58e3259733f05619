//! The machine's [`Books`] for real: sales as ledger records, receipts, and the chain.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use x402_receipt::{
    self as core, Account, BindError, BoundReceipt, Checked, Digest, Evidence, Issuer, Network,
    OnChain, Remeasured, ResponseHash, Settlement, State, Terms, Verifier, Version,
};
use x402_receipt_chain::Node;
use x402_receipt_ledger::{
    AnswerChange, Change, Ledger, LedgerError, Millis, Record, RecordKey, Related, StoredAnswer,
    Watcher,
};

use super::machine::resolve::CHAIN_PATIENCE;
use super::machine::sale::{ChainShows, Phase};
use super::machine::world::{Books, Down, Found, Row, Wanted, Written};
use crate::refusal::Charged;
use crate::{signing, telemetry};

#[derive(Debug)]
pub(crate) struct LedgerBooks {
    pub ledger: Ledger,
    /// An operator's command may have no key. Its receipts are then owed.
    pub issuer: Option<Issuer>,
    pub nodes: HashMap<Network, Node>,
}

pub(crate) fn down(error: LedgerError) -> Down {
    telemetry::fault("ledger", error);
    Down
}

/// The sale in a record that a gate wrote; any other record comes back as it is.
pub(crate) fn to_row(record: Record) -> Result<Row<Record>, Box<Record>> {
    match record.private.as_deref().map(serde_json::from_str) {
        Some(Ok(sale)) => Ok(Row { sale, papers: record }),
        _ => Err(record.into()),
    }
}

/// The terms under which a gate took a payment, as the facilitator was given them.
pub(super) fn terms_of(evidence: &Evidence) -> Option<(&Value, Terms)> {
    evidence
        .challenge
        .as_ref()?
        .accepts()
        .next()
        .and_then(|(json, terms)| Some((json, terms.ok()?)))
}

fn intent(payer: &Account, request: Digest) -> Digest {
    let name = match payer {
        Account::Evm(address) => address.as_slice(),
        Account::Other(name) => name.as_bytes(),
    };
    Digest::sha256_of_parts(&[&request.0, name])
}

/// Brings a record's evidence and indexes in line with its sale.
fn project(Row { sale, papers: record }: &mut Row<Record>) -> Result<(), serde_json::Error> {
    let (state, reason, window) = match &sale.phase {
        Phase::Running(_) => (
            State::Unpaid,
            Some("the handler has not answered, and no settlement has begun".into()),
            None,
        ),
        Phase::Settling(_) => (
            State::Unknown,
            Some("the settlement has begun, and its outcome is not known".into()),
            None,
        ),
        Phase::Settled { window, .. } => (
            State::Settled,
            window.is_none().then(|| "the answer is owed to the buyer".into()),
            *window,
        ),
        Phase::Withheld { .. } => (
            State::Settled,
            Some(
                "withheld: another server of this payee may have sold against this payment".into(),
            ),
            None,
        ),
        Phase::Unpaid { reason } => (State::Unpaid, Some(reason.clone()), None),
        Phase::StandIn { .. } => (
            State::Unpaid,
            Some(format!("never settled: it was a retry of operation {}", sale.operation)),
            None,
        ),
    };
    let evidence = &mut record.evidence;
    (evidence.state, evidence.reason, evidence.purchase_id) = (state, reason, sale.secrets.key);
    evidence.operation_id =
        (!matches!(sale.phase, Phase::StandIn { .. })).then(|| sale.operation.clone());
    evidence.response = window.and(sale.answer).map(|answer| core::Response {
        status: Some(answer.status),
        body: core::Body::Hash(answer.body_hash),
    });
    match (&sale.phase, &sale.pending) {
        (Phase::Settling(_), Some(transaction)) => {
            let pending = json!({ "success": false, "errorReason": "settlement_pending", "transaction": transaction, "network": evidence.payment.network() });
            evidence.settlement = Settlement::from_json(pending).ok();
        }
        (Phase::Unpaid { .. }, _) => evidence.settlement = None,
        _ => {}
    }
    record.hold = sale.secrets.key.filter(|_| sale.holds_key);
    record.intent = sale.is_outstanding().then(|| intent(&sale.payer, sale.request));
    record.watcher = match sale.phase {
        Phase::Settling(doubt) if doubt.attempts == 1 => {
            doubt.lease.map(|lease| lease.holder.process)
        }
        _ => None,
    };
    (record.due, record.purge_at) = (sale.due(), window.map(|window| window.closes_at));
    record.private = Some(serde_json::to_string(sale)?);
    Ok(())
}

/// The settlement response without receipts. It is ours and not the facilitator's, whose text
/// may say anything, and is the same whether the facilitator or the chain confirmed the payment.
pub(super) fn plain_settlement(Row { sale, papers }: &Row<Record>) -> Option<Settlement> {
    let (Phase::Settled { transaction, .. } | Phase::Withheld { transaction }) = &sale.phase else {
        return None;
    };
    let payment = &papers.evidence.payment;
    let mut settlement = in_version(
        Settlement::success(payment.network(), &sale.payer, transaction),
        payment.version(),
    );
    if let Some(previous_response_hash) = sale.remeasures {
        settlement.mark_remeasured(Remeasured { previous_response_hash });
    }
    Some(settlement)
}

/// x402 v1 calls a network by its name.
pub(super) fn in_version(settlement: Settlement, version: Version) -> Settlement {
    let name = || settlement.network().ok()??.v1_name();
    let renamed = (version == Version::V1).then(name).flatten().and_then(|name| {
        let mut json = settlement.json().clone();
        json["network"] = name.into();
        Settlement::from_json(json).ok()
    });
    renamed.unwrap_or(settlement)
}

/// The receipt of a settled sale. A withheld one has none: another server may have signed for it.
fn bind(
    Row { sale, papers }: &Row<Record>,
    settlement: &Settlement,
) -> Option<Result<BoundReceipt, BindError>> {
    let (evidence, answer) =
        (&papers.evidence, sale.answer.filter(|_| matches!(sale.phase, Phase::Settled { .. }))?);
    Some(BoundReceipt::for_sale(core::Sale {
        payment: &evidence.payment,
        checked: Checked::Terms(&terms_of(evidence)?.1),
        settlement,
        url: &evidence.request.as_ref()?.url.parse().ok()?,
        request_hash: sale.request,
        status: answer.status,
        response_hash: ResponseHash {
            encoding: answer.signed_encoding,
            digest: answer.signed_hash,
        },
        operation_id: sale.operation.clone(),
        issued_at: answer.given_at,
    }))
}

/// What the chain shows of the payment in `evidence`, or why it was not asked.
pub(crate) async fn ask_node(
    nodes: &HashMap<Network, Node>,
    evidence: &Evidence,
) -> Result<ChainShows, String> {
    let network = evidence.payment.network();
    let node = nodes.get(network).ok_or_else(|| format!("no node is given for {network}"))?;
    let query = Verifier::chain_query(evidence)
        .ok_or("the payment names no payee and amount to look for")?;
    let found = tokio::time::timeout(CHAIN_PATIENCE, node.find(&query))
        .await
        .map_err(|_| format!("the node of {network} is too slow"))?;
    Ok(match found.map_err(|error| error.to_string())? {
        OnChain::Spent(spend) if (&spend.pay_to, spend.amount) == (&query.pay_to, query.amount) => {
            ChainShows::Paid(spend.transaction)
        }
        // A buyer can sign two amounts under one nonce.
        OnChain::Spent(_) => ChainShows::Void("nonce_spent_on_other_terms"),
        OnChain::Cancelled { .. } => ChainShows::Void("authorization_cancelled"),
        OnChain::NeverSpent => {
            ChainShows::Void("invalid_exact_evm_payload_authorization_valid_before")
        }
        // Permit2 logs no nonce, but the facilitator named this transaction for this payment.
        OnChain::TransferOnly(spend) => ChainShows::Paid(spend.transaction),
        OnChain::Unknown(_) => ChainShows::Nothing,
    })
}

impl Books for LedgerBooks {
    type Papers = Record;
    type Answer = StoredAnswer;

    fn now(&self) -> Millis {
        self.ledger.now()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }

    async fn find(&self, wanted: Wanted<'_>) -> Result<Found<Record>, Down> {
        const NOBODY: Watcher = Watcher(0);
        let intent = wanted
            .outstanding
            .map(|(payer, request)| (intent(payer, request), wanted.attended_in.unwrap_or(NOBODY)));
        let mut found = Found { rows: Vec::new(), foreign: None };
        for record in self
            .ledger
            .related(Related { key: wanted.payment, hold: wanted.key, intent })
            .await
            .map_err(down)?
        {
            match to_row(record) {
                Ok(row) => found.rows.push(row),
                Err(record) if record.key() == wanted.payment => {
                    let charged = match record.evidence.state {
                        State::Settled => Charged::Yes,
                        State::Unknown => Charged::Unknown,
                        State::Unpaid => Charged::No,
                    };
                    found.foreign = Some((*record, charged));
                }
                Err(_) => {}
            }
        }
        Ok(found)
    }

    async fn answer(&self, payment: RecordKey) -> Result<Option<StoredAnswer>, Down> {
        self.ledger.answer(payment).await.map_err(down)
    }

    async fn commit(
        &self,
        rows: &mut [&mut Row<Record>],
        mut answer: Option<&StoredAnswer>,
    ) -> Result<Written, Down> {
        let mut changes = Vec::with_capacity(rows.len());
        for row in rows.iter_mut().rev() {
            project(row).map_err(|error| down(LedgerError::Damaged(error.to_string())))?;
            let otherwise = if matches!(row.sale.phase, Phase::Unpaid { .. }) {
                AnswerChange::Delete
            } else {
                AnswerChange::Keep
            };
            changes.insert(
                0,
                Change {
                    record: &mut row.papers,
                    answer: answer.take().map_or(otherwise, AnswerChange::Store),
                },
            );
        }
        match self.ledger.commit(&mut changes).await {
            Ok(()) => Ok(Written::Yes),
            Err(LedgerError::Conflict) => Ok(Written::Conflict),
            Err(error) => Err(down(error)),
        }
    }

    async fn attest(&self, row: &mut Row<Record>) {
        let has_receipt = row
            .papers
            .evidence
            .settlement
            .as_ref()
            .is_some_and(|settlement| settlement.bound_receipt().is_some());
        let Some(mut settlement) = plain_settlement(row).filter(|_| !has_receipt) else { return };
        let mut owed = bind(row, &settlement).and_then(|receipt| {
            receipt.inspect_err(|error| telemetry::fault("unbound", error)).ok()
        });
        if let (Some(receipt), Some(issuer)) = (&owed, &self.issuer)
            && signing::add_receipts(issuer, receipt, &mut settlement).await.is_ok()
        {
            owed = None;
        }
        (row.papers.evidence.settlement, row.papers.unsigned_receipt) = (Some(settlement), owed);
    }

    async fn ask_chain(&self, record: &Record) -> ChainShows {
        ask_node(&self.nodes, &record.evidence).await.unwrap_or_else(|cause| {
            telemetry::fault("chain", cause);
            ChainShows::Nothing
        })
    }
}
