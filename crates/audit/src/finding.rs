//! Findings in words. They are written when asked for, since there may be millions.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;
use x402_receipt::text::printable;
use x402_receipt::{Account, Amount, Nonce, Side, Timestamp, TransactionId};
use x402_receipt_chain::{Action, Event};

use crate::books::{Row, Rows};
use crate::entry::{Doubt, Signer};
use crate::report::{join, text_of};
use crate::{Asset, Audit, Code, Outcome, Payment};

/// The most records that one finding points to.
const MOST_RECORDS: usize = 8;

/// Something that is wrong, or that is not shown to be right.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Finding<'a> {
    /// Its kind.
    pub code: Code,
    /// The payment's token. This and the next five are absent from a finding about a key.
    pub asset: Option<&'a Asset>,
    /// The payer.
    pub payer: Option<Account>,
    /// The nonce.
    pub nonce: Option<Nonce>,
    /// The transaction that the chain shows, or else the one that a ledger names.
    pub transaction: Option<TransactionId>,
    /// The amount at stake.
    pub amount: Option<Amount>,
    /// When it happened.
    pub time: Option<Timestamp>,
    /// The records behind it.
    pub records: Vec<RecordPlace<'a>>,
    /// What was found, and the next step. It is safe to print on a terminal.
    pub message: String,
}

impl Finding<'_> {
    /// The amount at stake, with its unit.
    pub fn at_stake(&self) -> Option<String> {
        Some(self.asset?.money(self.amount?))
    }

    /// The named values by which it can be looked up. They are safe to print on a terminal.
    pub fn evidence(&self) -> impl Iterator<Item = (&'static str, String)> {
        let values = [
            ("payer", text_of(self.payer.as_ref())),
            ("nonce", text_of(self.nonce)),
            ("transaction", text_of(self.transaction.as_ref())),
            ("records", join(&self.records, ", ")),
        ];
        values.into_iter().filter(|(_, value)| !value.is_empty())
    }
}

/// Where a record is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RecordPlace<'a> {
    /// The ledger's name.
    pub ledger: &'a str,
    /// Its line in an export, or its number in a database.
    pub line: u64,
    /// Who recorded it.
    pub side: Side,
}

impl<'a> RecordPlace<'a> {
    pub(crate) fn of(row: &Row, books: &'a Rows) -> Self {
        let ledger = &books.ledgers[row.ledger.0 as usize].name;
        Self { ledger, line: row.line, side: row.facts.side }
    }
}

impl fmt::Display for RecordPlace<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", printable(self.ledger), self.line)
    }
}

impl Audit {
    /// Every finding: the gravest kinds first, and the oldest first within a kind.
    pub fn findings(&self) -> impl Iterator<Item = Finding<'_>> {
        Code::ALL.iter().flat_map(|code| self.findings_of(*code))
    }

    /// The findings of one kind, oldest first.
    pub fn findings_of(&self, code: Code) -> Box<dyn Iterator<Item = Finding<'_>> + '_> {
        match code {
            Code::UnknownSigner => Box::new(self.unknown_signers().into_iter()),
            Code::UnrecordedPayment => Box::new(self.strays.iter().filter_map(|stray| {
                let event = &self.chain.files.events()[stray.event];
                let asset = &self.rows.assets[stray.asset];
                event.nonce().map(|_| unrecorded(asset, event, stray.is_undated))
            })),
            _ => {
                let payments = self.payments().filter(move |payment| payment.has(code));
                Box::new(payments.map(move |payment| self.finding(code, payment)))
            }
        }
    }

    fn finding<'a>(&self, code: Code, payment: Payment<'a>) -> Finding<'a> {
        Finding {
            code,
            asset: Some(payment.asset()),
            payer: payment.payer().cloned(),
            nonce: Some(payment.nonce()),
            transaction: payment.transaction(),
            amount: at_stake(code, payment),
            time: Some(payment.time()),
            records: payment.records().take(MOST_RECORDS).collect(),
            message: printable(&self.explain(code, payment).unwrap_or_default()).into_owned(),
        }
    }

    fn explain(&self, code: Code, payment: Payment<'_>) -> Option<String> {
        let (books, asset) = (payment.books, payment.asset());
        let place = |row: &Row| RecordPlace::of(row, books);
        let first = place(&payment.rows[0]);
        Some(match code {
            Code::NotSettled => {
                let fate = match (payment.outcome(), self.chain.has_node_for(&asset.network)) {
                    (Outcome::Cancelled, _) => "the payer cancelled the authorization",
                    (_, true) => "the authorization expired unspent on the finalized chain",
                    (_, false) => "the authorization has expired and is not in the complete files",
                };
                let mark = if payment.rows[0].facts.is_marked_replay { " (marked as a replay, though of no sale that is here)" } else { "" };
                format!("{first} records a sale{mark}, but {fate}; take it out of the books, and ask the facilitator what it reported")
            }
            Code::TermsMismatch => {
                let (row, moved) = (payment.mismatch()?, payment.transfer()?);
                let (source, advice) = match payment.event?.action {
                    Action::Listed(_) => ("the export shows its transaction moving", "a spreadsheet may have rounded that, so check it in the export as downloaded"),
                    Action::Transferred(_) => ("its transaction moved", "settle the difference, and ask the facilitator what it charged"),
                    _ => ("the nonce moved", "the payer signed this nonce twice, so settle the difference with them"),
                };
                format!(
                    "{} has {} to {}, but {source} {} to {}; {advice}",
                    place(row),
                    asset.money(books.amounts[row.amount]?),
                    books.accounts[row.pay_to].as_ref()?,
                    asset.money(moved.amount),
                    moved.to,
                )
            }
            Code::PaidNotDelivered => {
                let sides: Vec<_> = payment.undelivered().map(|side| format!("the {side}'s")).collect();
                format!("the money moved, but there is no answer in {} records; deliver the answer, or refund the payer", sides.join(" or "))
            }
            Code::PaidTwice => {
                let earlier = &books.all[payment.joined.repeats? as usize];
                format!("the same purchase was already paid with nonce {} ({}); refund this payment", earlier.nonce, place(earlier))
            }
            Code::BadEvidence => {
                let mut failed = payment.rows.iter().filter_map(|row| Some((row, books.texts[row.failure].as_ref()?)));
                let (row, failure) = failed.next()?;
                format!("at {}, {failure}; see the whole report with `receipt verify`", place(row))
            }
            Code::ConflictingReceipts => {
                let [one, other] = payment.conflict()?.map(place);
                format!("the receipts at {one} and {other} name different operations or answers; keep both, and ask the seller which stands")
            }
            Code::MissingFromSeller => format!("{first} holds this payment, but its payee's ledger does not; look for another server's ledger, or for lost records"),
            Code::MissingFromBuyer => format!("{first} holds this payment, but its payer's ledger does not; find out what else spends from this wallet"),
            Code::NoReceipt => "the answer was paid for and delivered, but no record holds a receipt; ask the seller for one".into(),
            Code::Unconfirmed => {
                format!("{first} records it as {}, but {}", payment.rows[0].facts.state, self.why_unconfirmed(payment))
            }
            Code::UnknownSigner | Code::UnrecordedPayment => return None,
        })
    }

    fn why_unconfirmed(&self, payment: Payment<'_>) -> String {
        let id = payment.id();
        let (network, said) = (&id.network, payment.joined.reason.map(|it| &self.rows.texts[it]));
        if let Some(Some(reason)) = said {
            format!("{reason}; audit again later, or with another node")
        } else if payment.outcome() == Outcome::UsedUnseen {
            "the evidence has the nonce's use without its Transfer log; save both kinds of log"
                .into()
        } else if network.chain_id().is_none() || id.asset.is_none() {
            "it shows no EVM token and nonce to look for; check its transaction in an explorer"
                .into()
        } else if self.chain.has_node_for(network) {
            "its transaction holds fewer such transfers than there are payments that name it; check it in an explorer".into()
        } else if self.chain.is_complete_on(network) {
            format!(
                "the files cannot rule it out, as it has not expired or a transfer with no nonce may be it; ask a node with --rpc {network}=URL"
            )
        } else if self.chain.has_files_for(network) {
            format!(
                "the chain files do not show it; ask a node with --rpc {network}=URL, or add --complete if they hold everything"
            )
        } else {
            format!("there is no evidence of its chain; give --rpc {network}=URL or --chain FILE")
        }
    }

    /// One finding for each key and origin.
    pub(crate) fn unknown_signers(&self) -> Vec<Finding<'_>> {
        let mut doubted = HashMap::<_, (u64, Vec<RecordPlace<'_>>)>::new();
        for row in self.payments().flat_map(|payment| payment.rows) {
            if self.rows.signers[row.signer].as_ref().is_some_and(|signer| signer.doubt.is_some()) {
                let (count, places) = doubted.entry(row.signer).or_default();
                *count += 1;
                places.extend(
                    (places.len() < MOST_RECORDS).then(|| RecordPlace::of(row, &self.rows)),
                );
            }
        }
        let findings = doubted.into_iter().filter_map(|(signer, (count, records))| {
            Some(Finding {
                code: Code::UnknownSigner,
                asset: None,
                payer: None,
                nonce: None,
                transaction: None,
                amount: None,
                time: None,
                records,
                message: unknown_signer(self.rows.signers[signer].as_ref()?, count),
            })
        });
        let mut findings: Vec<_> = findings.collect();
        findings.sort_by(|a, b| a.message.cmp(&b.message));
        findings
    }
}

fn unknown_signer(Signer { key, origin, doubt }: &Signer, count: u64) -> String {
    let records = if count == 1 { "1 record".into() } else { format!("{count} records") };
    match (doubt, key, origin) {
        (Some(Doubt::Unchecked(reason)), ..) => {
            format!("the receipt in {records} cannot be checked: {reason}")
        }
        (_, Some(key), Some(origin)) => format!(
            "nothing vouches for {key}, which signed for {origin} in {records}; if it is the seller's key, run `receipt trust add {origin} --key {key}`"
        ),
        (_, key, _) => format!(
            "nothing vouches for the signer in {records}; if it is the seller's key, pass --signer {}",
            key.as_ref().map_or("KEY", |key| key.as_str())
        ),
    }
}

fn at_stake(code: Code, payment: Payment<'_>) -> Option<Amount> {
    match code {
        Code::TermsMismatch => {
            let (row, moved) = (payment.mismatch()?, payment.transfer()?);
            let recorded = payment.books.amounts[row.amount]?;
            let reached_payee = payment.books.accounts[row.pay_to] == Some(moved.to.into());
            Some(if reached_payee { Amount(recorded.0.abs_diff(moved.amount.0)) } else { recorded })
        }
        _ => payment.paid_amount().or(payment.recorded_amount()),
    }
}

fn unrecorded<'a>(asset: &'a Asset, event: &Event, is_undated: bool) -> Finding<'a> {
    let caveat =
        if is_undated { " (it could not be dated, and may be outside the period)" } else { "" };
    let moved = event.transfer();
    let what = moved.map_or_else(
        || "used an authorization".to_owned(),
        |moved| format!("paid {} to {} by authorization", asset.money(moved.amount), moved.to),
    );
    Finding {
        code: Code::UnrecordedPayment,
        asset: Some(asset),
        payer: Some(event.payer.into()),
        nonce: event.nonce(),
        transaction: Some(TransactionId::Evm(event.transaction)),
        amount: moved.map(|moved| moved.amount),
        time: event.time,
        records: Vec::new(),
        message: format!(
            "{} {what}, and no ledger holds it{caveat}; look for a missing ledger, or find out what it bought",
            event.payer
        ),
    }
}
