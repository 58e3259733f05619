//! Checking that what is stored is whole and agrees with itself.

use http::header::CONTENT_ENCODING;
use x402_receipt::{Digest, Evidence, coding};

use crate::pages::Whole;
use crate::{Ledger, LedgerError, RecordKey, StoredAnswer, row};

/// What [`Ledger::check`] read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Checked {
    /// Records, damaged ones included.
    pub records: u64,
    /// Stored answers.
    pub answers: u64,
    /// Faults reported.
    pub faults: u64,
}

impl Ledger {
    /// Reads everything, changes nothing, and gives `report` a sentence for each fault. It checks
    /// no signature: that is the verifier's job.
    pub async fn check(&self, mut report: impl FnMut(&str)) -> Result<Checked, LedgerError> {
        let (mut checked, mut faults) = (Checked::default(), 0);
        let mut report = |fault: &str| {
            faults += 1;
            report(fault);
        };
        match self.read_everything(&mut checked, &mut report).await {
            Err(LedgerError::Damaged(cause)) => report(&format!("reading stopped: {cause}")),
            outcome => outcome?,
        }
        Ok(Checked { faults, ..checked })
    }

    async fn read_everything(
        &self,
        checked: &mut Checked,
        report: &mut impl FnMut(&str),
    ) -> Result<(), LedgerError> {
        const ORPHANS: &str = "SELECT record FROM answers WHERE NOT EXISTS (SELECT id FROM records WHERE id = record)";
        if self.backend.is_sqlite {
            let rows = self.query("PRAGMA integrity_check", Vec::new()).await?;
            let findings = rows.into_iter().filter_map(|mut cells| cells.text());
            findings
                .filter(|text| text != "ok")
                .for_each(|text| report(&format!("SQLite: {text}")));
        }
        for id in self.query(ORPHANS, Vec::new()).await?.iter_mut().filter_map(|row| row.integer())
        {
            report(&format!("record {id}: it is gone, but its stored answer is there"));
        }
        let mut pages = self.wholes();
        while let Some(page) = pages.next().await? {
            for whole in page {
                checked.records += 1;
                match whole {
                    Ok(whole) => {
                        checked.answers += u64::from(whole.answer.is_some());
                        faults(&whole)
                            .for_each(|it| report(&format!("{}: {it}", whole.record.name())));
                    }
                    Err(LedgerError::Damaged(cause)) => report(&cause),
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }
}

fn faults(Whole { record, answer, derived }: &Whole) -> impl Iterator<Item = &'static str> {
    let evidence = &record.evidence;
    let checks = [
        (
            record.key == RecordKey::new(evidence.recorded_by, &evidence.authorized().id()),
            "it is filed under another payment",
        ),
        (*derived == row::derived(record), "its indexed columns differ from its evidence"),
        (*evidence == evidence.clone().without_secrets(), "its evidence holds a retry secret"),
        (
            answer.as_ref().is_none_or(|answer| was_released(answer, evidence)),
            "its stored answer is not the one that was released",
        ),
    ];
    checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault)
}

/// Whether `answer` is the response in `evidence`, if that has one.
fn was_released(answer: &StoredAnswer, evidence: &Evidence) -> bool {
    let Some(response) = &evidence.response else { return true };
    let codings = answer.headers.get_all(CONTENT_ENCODING).iter();
    let codings: Vec<_> = codings.map(|value| value.to_str().unwrap_or("?")).collect();
    let same_body = |hash| match coding::decode(
        &codings.join(","),
        &answer.body,
        x402_receipt::limits::RECORD_BYTES,
    ) {
        Ok(body) => Digest::sha256(body) == hash,
        Err(error) => !matches!(error, coding::DecodeError::Corrupt(_)),
    };
    response.status.is_none_or(|status| status == answer.status.as_u16())
        && response.body.hash().is_none_or(same_body)
}
