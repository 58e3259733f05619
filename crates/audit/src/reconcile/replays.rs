//! Which unsigned marks of a replay are believed.

use std::collections::{HashMap, HashSet};

use x402_receipt::TransactionId;
use x402_receipt_chain::Event;

use crate::Payment;
use crate::books::{Row, Rows};
use crate::entry::Fingerprint;
use crate::payment::Joined;

/// Anyone can mark a record as a replay. So the mark excuses an unpaid authorization only if the
/// sale that it repeats is here: a settled one with its payer, payee, request and transaction.
pub(super) fn excuse(joined: &[Joined], books: &mut Rows, events: &[Event]) {
    let marked = books.all.iter().filter(|row| row.facts.is_marked_replay);
    let mut sales: HashMap<Fingerprint, HashSet<Option<TransactionId>>> =
        marked.map(|row| (row.facts.request, HashSet::new())).collect();
    if sales.is_empty() {
        return;
    }
    for payment in joined.iter().map(|joined| Payment::new(joined, books, events)) {
        let claims_sale = |row: &Row| row.facts.claims_payment() && !row.facts.is_marked_replay;
        let is_sale = payment.outcome().is_paid()
            || (payment.is_settled() && payment.rows.iter().any(claims_sale));
        for row in payment.rows.iter().filter(|_| is_sale) {
            if let Some(transactions) = sales.get_mut(&row.facts.request) {
                // A mark that names no transaction fits any sale.
                transactions.extend([None, payment.transaction(), row.facts.transaction.clone()]);
            }
        }
    }
    for payment in joined.iter().filter(|payment| !payment.outcome.is_paid()) {
        let rows = &mut books.all[payment.rows.start as usize..payment.rows.end as usize];
        if rows.iter().any(|row| row.facts.claims_payment() && !row.facts.is_marked_replay) {
            continue;
        }
        for Row { facts, .. } in rows.iter_mut().filter(|row| row.facts.is_marked_replay) {
            if sales[&facts.request].contains(&facts.transaction) {
                (facts.is_replay, facts.transaction) = (true, None);
            }
        }
        rows.sort_by_key(|row| !row.facts.claims_payment());
    }
}
