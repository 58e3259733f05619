//! The report for programs.

use std::io::{self, Write};

use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};

use crate::{Audit, Finding, PlainTransfer};

const VERSION: u64 = 1;

/// Writes the audit as one line of JSON, in the form of `spec/schemas/audit.schema.json`.
pub fn json(audit: &Audit, out: &mut dyn Write) -> io::Result<()> {
    let tie_outs = audit.tie_outs();
    let totals = tie_outs.iter().filter(|it| it.confirmed.payments > 0).map(|it| {
        json!({
            "network": it.asset.network,
            "asset": it.asset.token,
            "payments": it.confirmed.payments,
            "amount": it.confirmed.amount,
            "decimals": it.asset.decimals,
        })
    });
    let tie_outs = tie_outs.iter().map(|it| {
        json!({
            "network": it.asset.network,
            "asset": it.asset.token,
            "sides": it.sides,
            "confirmed": it.confirmed,
            "unrecorded": it.unrecorded,
            "plainTransfers": it.plain,
        })
    });
    let mut serializer = serde_json::Serializer::new(&mut *out);
    let mut report = serializer.serialize_map(None)?;
    report.serialize_entry("audit", &VERSION)?;
    report.serialize_entry("conclusion", &audit.conclusion())?;
    report.serialize_entry("at", &audit.at())?;
    report.serialize_entry("period", &audit.period())?;
    report.serialize_entry("ledgers", audit.ledgers())?;
    report.serialize_entry("outsidePeriod", &audit.outside_period())?;
    report.serialize_entry("coverage", &audit.coverage())?;
    report.serialize_entry("distrustedLogs", &audit.distrusted_logs())?;
    report.serialize_entry("totals", &totals.collect::<Value>())?;
    report.serialize_entry("tieOut", &tie_outs.collect::<Value>())?;
    report.serialize_entry("findings", &Each(|| audit.findings().map(finding)))?;
    report.serialize_entry("plainTransfers", &Each(|| audit.plain_transfers().map(transfer)))?;
    report.end()?;
    writeln!(out)
}

/// An array that is never held whole.
struct Each<F>(F);

impl<F: Fn() -> I, I: Iterator<Item = Value>> Serialize for Each<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

fn finding(finding: Finding<'_>) -> Value {
    json!({
        "code": finding.code,
        "network": finding.asset.map(|asset| &asset.network),
        "asset": finding.asset.map(|asset| &asset.token),
        "payer": finding.payer,
        "nonce": finding.nonce,
        "transaction": finding.transaction,
        "amount": finding.amount,
        "time": finding.time,
        "records": finding.records,
        "message": finding.message,
    })
}

fn transfer(PlainTransfer { asset, event, moved }: PlainTransfer<'_>) -> Value {
    json!({
        "network": asset.network,
        "asset": asset.token,
        "payer": event.payer.to_string(),
        "payTo": moved.to.to_string(),
        "transaction": event.transaction,
        "amount": moved.amount,
        "time": event.time,
    })
}
