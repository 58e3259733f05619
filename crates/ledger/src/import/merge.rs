//! Which of two records of one payment stands. "Ours" is the ledger's, and "theirs" is imported.
//!
//! A settlement, a receipt and a delivery are facts that a record only ever gains. Between two
//! records with the same facts, only a shared history can show which is the later.

use x402_receipt::{Body, Evidence, Request, Settlement, Side, State};

use super::{Difference, Imported};
use crate::Record;
use crate::purge::bodies;
use crate::record::Revision;

pub(super) enum Merge {
    /// Nothing is written.
    Leave(Imported),
    /// Ours stands, with the bodies of which it had only the hashes.
    AddBodies(Record),
    /// Theirs is written. It keeps its revision if it can, so that a later import knows its history.
    Take { record: Record, next: Revision, continues_ours: bool },
}

pub(super) fn merge(ours: Option<Record>, theirs: &Record) -> Merge {
    let mut record = theirs.clone();
    let Some(mut ours) = ours else {
        let next = if theirs.is_new() { theirs.revision.next() } else { theirs.revision };
        record.revision = Revision::UNWRITTEN;
        return Merge::Take { record, next, continues_ours: false };
    };
    let gained_bodies = share_bodies(&mut ours.evidence, &mut record.evidence);
    let continues_ours = ours.revision.shares_history_with(theirs.revision);
    match compare(&ours, &record, continues_ours) {
        Ok(Imported::Updated) => {
            let next = if continues_ours || theirs.is_new() {
                theirs.revision.max(ours.revision.next())
            } else {
                theirs.revision
            };
            Merge::Take { record: record.replacing(&ours), next, continues_ours }
        }
        Ok(_) if gained_bodies => Merge::AddBodies(ours),
        Ok(outcome) => Merge::Leave(outcome),
        Err(difference) => Merge::Leave(Imported::Differs(ours.name(), difference)),
    }
}

fn compare(ours: &Record, theirs: &Record, share_history: bool) -> Result<Imported, Difference> {
    // A gate takes back a release that never reached its buyer, so there the history decides.
    let is_gates_sale = |record: &Record| {
        record.private.is_some()
            && (record.evidence.recorded_by, record.evidence.state)
                == (Side::Seller, State::Settled)
    };
    let counts_delivery = !(share_history && is_gates_sale(ours) && is_gates_sale(theirs));
    let [had, has] = [ours, theirs].map(|record| facts(&record.evidence, counts_delivery));
    let lacks =
        |one: [bool; 3], other| one.into_iter().zip(other).any(|pair| pair == (false, true));
    let (gains, loses) = (lacks(had, has), lacks(has, had));
    // An unpaid attempt binds nobody: its authorization may since have bought something else.
    if ![ours, theirs].iter().any(|record| record.evidence.state == State::Unpaid)
        && let Some(what) = contradiction(&ours.evidence, &theirs.evidence)
    {
        return Err(Difference::Contradiction(what));
    }
    let same_evidence = ours.evidence == theirs.evidence;
    // Only the chain may end a doubt about money.
    let ends_doubt =
        (ours.evidence.state, theirs.evidence.state) == (State::Unknown, State::Unpaid);
    match (gains, loses) {
        (true, true) => Err(Difference::Diverged),
        (false, true) => Ok(Imported::Behind),
        (true, false) if share_history || is_bare(ours) => Ok(Imported::Updated),
        (true, false) => Err(Difference::InUse),
        _ if share_history && theirs.revision > ours.revision && !ends_doubt => {
            Ok(Imported::Updated)
        }
        _ if share_history && theirs.revision < ours.revision => Ok(Imported::Behind),
        _ if !same_evidence => Err(Difference::Diverged),
        _ if share_history || is_bare(theirs) => Ok(Imported::Same),
        _ if is_bare(ours) => Ok(Imported::Updated),
        _ if *ours == theirs.clone().replacing(ours) => Ok(Imported::Same),
        _ => Err(Difference::Diverged),
    }
}

fn facts(evidence: &Evidence, counts_delivery: bool) -> [bool; 3] {
    let receipt = evidence.settlement.as_ref().and_then(Settlement::bound_receipt);
    [
        evidence.state == State::Settled,
        receipt.is_some(),
        counts_delivery && evidence.response.is_some(),
    ]
}

fn contradiction(ours: &Evidence, theirs: &Evidence) -> Option<&'static str> {
    fn differ<'a, T: PartialEq>(
        both: [&'a Evidence; 2],
        part: fn(&'a Evidence) -> Option<T>,
    ) -> bool {
        matches!(both.map(part), [Some(ours), Some(theirs)] if ours != theirs)
    }
    let both = [ours, theirs];
    let parts = [
        ("authorization", differ(both, |it| it.authorized().hash)),
        ("request", differ(both, |it| it.request.as_ref().and_then(Request::hash))),
        ("response", differ(both, |it| it.response.as_ref()?.body.hash())),
        ("receipt", differ(both, |it| it.settlement.as_ref()?.bound_receipt())),
        (
            "transaction",
            differ(both, |it| it.settlement.as_ref().filter(|it| it.succeeded())?.transaction()),
        ),
    ];
    parts.into_iter().find(|(_, differs)| *differs).map(|(part, _)| part)
}

/// Whether it is evidence alone, as an export gives it.
fn is_bare(record: &Record) -> bool {
    let Record { hold, intent, watcher, due, purge_at, unsigned_receipt, private, .. } = record;
    hold.or(*intent).is_none()
        && due.or(*purge_at).is_none()
        && watcher.is_none()
        && unsigned_receipt.is_none()
        && private.is_none()
}

/// Gives each the bytes of which it has only the hash, and says whether ours gained any.
fn share_bodies(ours: &mut Evidence, theirs: &mut Evidence) -> bool {
    let mut gained = false;
    for pair in bodies(ours).into_iter().zip(bodies(theirs)) {
        match pair {
            (Some(ours @ Body::Hash(_)), Some(theirs @ Body::Bytes(_)))
                if ours.hash() == theirs.hash() =>
            {
                (*ours, gained) = (theirs.clone(), true);
            }
            (Some(ours @ Body::Bytes(_)), Some(theirs @ Body::Hash(_)))
                if ours.hash() == theirs.hash() =>
            {
                *theirs = ours.clone();
            }
            _ => {}
        }
    }
    gained
}
