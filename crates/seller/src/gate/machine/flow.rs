//! Carrying out the decisions for one request: look up, verify, claim, run, store, settle, sign,
//! deliver. A crash between any two of those leaves a state that a retry can finish.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Either, select};
use x402_receipt_ledger::RecordKey;

use super::decide::{Arrival, Proof, Situation, Step};
use super::ending::{Ending, Unrecorded};
use super::sale::{LEASE, Lease, Phase, Recovery, Sale};
use super::world::{
    Books, Down, Found, MOST_RACES, Reply, Row, Visit, Wanted, Written, advance, get,
};
use crate::refusal::{Charged, NoReplay, Refusal};

const RENEWAL_PAUSE: Duration = Duration::from_secs(3);
const WAITING_PAUSE: Duration = Duration::from_millis(25);
/// Long enough to see the lease of a dead process lapse.
const MOST_WAITING: Duration = LEASE.saturating_add(Duration::from_secs(2));

/// Serves one request. After replying, the caller must [record](Unrecorded::record) what is left.
pub(crate) async fn serve<B: Books, V: Visit<B>>(
    books: &B,
    visit: &V,
    recovery: Recovery,
) -> (Reply<B, V::Failure>, Option<Unrecorded>) {
    let mut flow = Flow {
        books,
        visit,
        recovery,
        proof: Proof::None,
        charged: Charged::Unknown,
        has_run: false,
        has_settled: false,
        unrecorded: None,
    };
    let reply = flow.run().await.unwrap_or(Reply::Refuse(Refusal::LedgerUnavailable(flow.charged)));
    (reply, flow.unrecorded)
}

/// Whether the request belongs to an earlier sale by its payment or its key.
pub(crate) async fn is_retry<B: Books>(
    books: &B,
    arrival: &Arrival,
    recovery: Recovery,
) -> Result<bool, Down> {
    let found = look_up(
        books,
        Wanted {
            payment: arrival.payment,
            key: arrival.secrets.key,
            outstanding: None,
            attended_in: None,
        },
    )
    .await?;
    let sales = found.rows.iter().map(|row| &row.sale).collect();
    Ok(Situation {
        arrival,
        proof: &Proof::None,
        sales,
        attended_in: None,
        recovery,
        now: books.now(),
    }
    .is_retry())
}

async fn look_up<B: Books>(books: &B, wanted: Wanted<'_>) -> Result<Found<B::Papers>, Down> {
    let mut found = books.find(wanted).await?;
    let row_of = |payment| found.rows.iter().find(|row| row.sale.payment == payment);
    if let Some(&Phase::StandIn { original }) = row_of(wanted.payment).map(|row| &row.sale.phase)
        && row_of(original).is_none()
    {
        found.rows.extend(get(books, original).await?);
    }
    Ok(found)
}

struct Flow<'a, B: Books, V> {
    books: &'a B,
    visit: &'a V,
    recovery: Recovery,
    proof: Proof,
    /// What to tell the buyer about its money if the ledger fails now.
    charged: Charged,
    has_run: bool,
    has_settled: bool,
    unrecorded: Option<Unrecorded>,
}

/// A reply, or `None` to look at the ledger and decide again.
type Next<B, Failure> = Result<Option<Reply<B, Failure>>, Down>;

fn refuse<B: Books, Failure>(refusal: Refusal) -> Next<B, Failure> {
    Ok(Some(Reply::Refuse(refusal)))
}

impl<B: Books, V: Visit<B>> Flow<'_, B, V> {
    async fn run(&mut self) -> Result<Reply<B, V::Failure>, Down> {
        let (arrival, mut rounds) = (self.visit.arrival(), 0);
        while rounds < MOST_RACES {
            let attended_in = self.visit.attended_in();
            let outstanding = self
                .proof
                .payer()
                .filter(|_| arrival.secrets.key.is_none())
                .map(|payer| (payer, arrival.request));
            let found = look_up(
                self.books,
                Wanted {
                    payment: arrival.payment,
                    key: arrival.secrets.key,
                    outstanding,
                    attended_in,
                },
            )
            .await?;
            if let Some((_, charged @ (Charged::Yes | Charged::Unknown))) = found.foreign {
                return Ok(Reply::Refuse(Refusal::AlreadyUsed(charged, NoReplay::NotTheSame)));
            }
            let (sales, now) = (found.rows.iter().map(|row| &row.sale).collect(), self.books.now());
            let step = Situation {
                arrival,
                proof: &self.proof,
                sales,
                attended_in,
                recovery: self.recovery,
                now,
            }
            .decide();
            rounds += usize::from(step != Step::Wait);
            if let Some(reply) = self.take(step, found).await? {
                return Ok(reply);
            }
        }
        Ok(Reply::Refuse(Refusal::InFlight))
    }

    async fn take(&mut self, step: Step, mut found: Found<B::Papers>) -> Next<B, V::Failure> {
        self.charged = match step {
            Step::Release(_) => Charged::Yes,
            Step::Resettle { .. } | Step::StandIn(_) | Step::Wait => Charged::Unknown,
            Step::Refuse(_) | Step::Prove | Step::Verify | Step::Sell { .. } => Charged::No,
        };
        let has_waited_enough = || {
            self.books.now().since(self.visit.arrival().at) > MOST_WAITING
                || !self.visit.buyer_is_waiting()
        };
        match step {
            Step::Refuse(refusal) => return refuse(refusal),
            Step::Prove if let Some(payer) = self.visit.signer() => {
                self.proof = Proof::Signed(payer)
            }
            Step::Verify | Step::Sell { .. } if !self.visit.buyer_is_waiting() => {
                return refuse(Refusal::InFlight);
            }
            Step::Prove | Step::Verify => self.proof = self.visit.verify().await,
            Step::Wait if has_waited_enough() => return refuse(Refusal::InFlight),
            Step::Wait => self.books.sleep(WAITING_PAUSE).await,
            Step::StandIn(original) => {
                let operation = take_row(&mut found, original)?.sale.operation;
                let mut row = self.new_row(&mut found, Phase::StandIn { original })?;
                (row.sale.operation, row.sale.holds_key) = (operation, false);
                self.books.commit(&mut [&mut row], None).await?;
            }
            Step::Resettle { .. } if self.has_settled => return refuse(Refusal::SettlementUnknown),
            Step::Resettle { payment, may_deliver } => {
                return self.resettle(take_row(&mut found, payment)?, may_deliver).await;
            }
            Step::Release(payment) => return self.release(take_row(&mut found, payment)?).await,
            Step::Sell { .. } if self.has_run => return refuse(Refusal::InFlight),
            Step::Sell { displacing } => return self.sell(found, displacing).await,
        }
        Ok(None)
    }

    /// The arrival's row. A payment that is tried again for the same request keeps its operation.
    fn new_row(&self, found: &mut Found<B::Papers>, phase: Phase) -> Result<Row<B::Papers>, Down> {
        let Arrival { payment, request, secrets, .. } = *self.visit.arrival();
        let earlier = take_row(found, payment).ok();
        let papers = self.visit.papers(
            earlier
                .as_ref()
                .map(|row| &row.papers)
                .or(found.foreign.as_ref().map(|(papers, _)| papers)),
        );
        let same_call = earlier
            .map(|row| row.sale)
            .filter(|sale| sale.request == request && !matches!(sale.phase, Phase::StandIn { .. }));
        let (operation, remeasures) = same_call.map_or_else(
            || (self.visit.fresh_operation(), None),
            |sale| (sale.operation, sale.remeasures),
        );
        let (payer, holds_key) = (self.proof.payer().ok_or(Down)?.clone(), secrets.key.is_some());
        Ok(Row {
            sale: Sale {
                payment,
                payer,
                request,
                secrets,
                holds_key,
                operation,
                remeasures,
                answer: None,
                pending: None,
                phase,
            },
            papers,
        })
    }

    async fn sell(
        &mut self,
        mut found: Found<B::Papers>,
        displacing: Option<RecordKey>,
    ) -> Next<B, V::Failure> {
        let (books, visit, holder) = (self.books, self.visit, self.visit.holder());
        let mut displaced = displacing.map(|payment| take_row(&mut found, payment)).transpose()?;
        let mut row = self.new_row(&mut found, Phase::Running(Lease::new(holder, books.now())))?;
        if let Some(Row { sale, .. }) = &mut displaced {
            let is_same_purchase =
                (&sale.payer, sale.request) == (&row.sale.payer, row.sale.request);
            row.sale.remeasures = sale
                .answer
                .map(|answer| answer.signed_hash)
                .or(sale.remeasures)
                .filter(|_| is_same_purchase);
            *sale = sale.displaced();
        }
        let mut rows: Vec<_> = displaced.iter_mut().chain([&mut row]).collect();
        if books.commit(&mut rows, None).await? == Written::Conflict {
            return Ok(None);
        }

        self.has_run = true;
        let (answer, facts) = match self.keeping_lease(row.sale.payment, visit.run(&row.sale)).await
        {
            Ok(answered) => answered,
            Err(failure) => {
                let _ = self.end(&mut row, Ending::GaveUp(holder, "no_answer_to_sell")).await;
                return Ok(Some(Reply::Fail(failure)));
            }
        };
        if visit.buyer_is_waiting() {
            match advance(books, &mut row, Some(&answer), |sale| {
                sale.answered(holder, facts, books.now())
            })
            .await
            {
                Ok(true) => {}
                Ok(false) => return refuse(Refusal::InFlight),
                // The write may have been made. Left like that, a retry would one day settle it.
                Err(Down) => {
                    self.unrecorded = Some(Unrecorded {
                        payment: row.sale.payment,
                        ending: Ending::GaveUp(holder, "ledger_unavailable"),
                    });
                    return Err(Down);
                }
            }
        }
        // Looked at after the write too: a retry that arrives from now on sees this sale.
        if !visit.buyer_is_waiting() {
            self.end(&mut row, Ending::GaveUp(holder, "buyer_left")).await?;
            return refuse(Refusal::InFlight);
        }
        self.settle(row, Some(answer), false).await
    }

    async fn resettle(
        &mut self,
        mut row: Row<B::Papers>,
        may_deliver: bool,
    ) -> Next<B, V::Failure> {
        // Read now, so that it can go out even if the ledger fails while the money moves.
        let answer = if may_deliver { self.books.answer(row.sale.payment).await? } else { None };
        let (books, holder, operation) =
            (self.books, self.visit.holder(), row.sale.operation.clone());
        let since = |sale: &Sale| {
            if let Phase::Settling(doubt) = sale.phase { Some(doubt.since) } else { None }
        };
        let doubted = since(&row.sale);
        let is_same_sale = |sale: &Sale| sale.operation == operation && since(sale) == doubted;
        if !self.visit.buyer_is_waiting() {
            return refuse(Refusal::SettlementUnknown);
        }
        if !advance(books, &mut row, None, |sale| {
            sale.resettling(holder, books.now()).filter(is_same_sale)
        })
        .await?
        {
            return Ok(None);
        }
        self.settle(row, answer, true).await
    }

    async fn settle(
        &mut self,
        mut row: Row<B::Papers>,
        answer: Option<B::Answer>,
        is_replay: bool,
    ) -> Next<B, V::Failure> {
        let Phase::Settling(doubt) = row.sale.phase else { return Ok(None) };
        (self.has_settled, self.charged) = (true, Charged::Unknown);
        let outcome = self.keeping_lease(row.sale.payment, self.visit.settle(&row)).await;
        let is_wanted = answer.is_some() && self.visit.buyer_is_waiting();
        let (holder, releasing) = (self.visit.holder(), is_wanted.then_some(self.recovery));
        let written = self
            .end(&mut row, Ending::Attempted { holder, number: doubt.attempts, outcome, releasing })
            .await;
        let is_released = written != Ok(false) && is_wanted && row.sale.window().is_some();
        match (&row.sale.phase, answer) {
            // The buyer has paid, so it gets the answer even if the ledger did not take that.
            (_, Some(answer)) if is_released => self.deliver(row, answer, is_replay).await,
            _ if written.is_err() => refuse(Refusal::SettlementUnknown),
            (Phase::Settling(_), _) => refuse(Refusal::SettlementUnknown),
            (Phase::Unpaid { reason }, _) if row.sale.payment == self.visit.arrival().payment => {
                refuse(Refusal::NotSettled(reason.clone()))
            }
            _ => Ok(None),
        }
    }

    /// Writes how the request ended, or leaves that for after the reply.
    async fn end(&mut self, row: &mut Row<B::Papers>, ending: Ending) -> Result<bool, Down> {
        let written = advance(self.books, row, None, |sale| ending.apply(sale, self.books)).await;
        if written.is_err() {
            self.unrecorded = Some(Unrecorded { payment: row.sale.payment, ending });
        }
        written
    }

    async fn release(&mut self, mut row: Row<B::Papers>) -> Next<B, V::Failure> {
        let Some(answer) = self.books.answer(row.sale.payment).await? else {
            return refuse(Refusal::AlreadyUsed(Charged::Yes, NoReplay::WindowClosed));
        };
        if !self.visit.buyer_is_waiting() {
            return refuse(Refusal::InFlight);
        }
        let (books, recovery) = (self.books, self.recovery);
        match advance(books, &mut row, None, |sale| sale.released(recovery, books.now())).await {
            Ok(true) => self.deliver(row, answer, true).await,
            Ok(false) => Ok(None),
            // The write may have been made, and the answer must stay owed.
            Err(Down) => {
                self.unrecorded = row.sale.window().map(|window| Unrecorded {
                    payment: row.sale.payment,
                    ending: Ending::Undelivered(window),
                });
                Err(Down)
            }
        }
    }

    /// Gives a released answer. Signing and writing take time, in which the buyer may have left;
    /// the answer is then still owed, so that its next payment is not a second charge.
    async fn deliver(
        &mut self,
        mut row: Row<B::Papers>,
        answer: B::Answer,
        is_replay: bool,
    ) -> Next<B, V::Failure> {
        let Some(window) = row.sale.window().filter(|_| !self.visit.buyer_is_waiting()) else {
            return Ok(Some(Reply::Deliver { row: row.into(), answer, is_replay }));
        };
        match &mut self.unrecorded {
            Some(Unrecorded { ending: Ending::Attempted { releasing, .. }, .. }) => {
                *releasing = None
            }
            _ => drop(self.end(&mut row, Ending::Undelivered(window)).await),
        }
        refuse(Refusal::InFlight)
    }

    /// Does `work`, renewing our lease on the sale for as long as that takes.
    async fn keeping_lease<T>(&self, payment: RecordKey, work: impl Future<Output = T>) -> T {
        let (books, holder) = (self.books, self.visit.holder());
        // Boxed, because few sales last long enough to need it, and it is a large future.
        let renew = || {
            Box::pin(async move {
                let mut row = get(books, payment).await?.ok_or(Down)?;
                advance(books, &mut row, None, |sale| sale.renewed(holder, books.now())).await
            })
        };
        let renewing = async {
            loop {
                books.sleep(RENEWAL_PAUSE).await;
                // A lease that is lost shows at the next step, which then does not apply.
                let _ = renew().await;
            }
        };
        match select(pin!(work), pin!(renewing)).await {
            Either::Left((outcome, _)) | Either::Right((outcome, _)) => outcome,
        }
    }
}

/// A row that the decision named. It came from `found`, so it is there.
fn take_row<Papers>(found: &mut Found<Papers>, payment: RecordKey) -> Result<Row<Papers>, Down> {
    let place = found.rows.iter().position(|row| row.sale.payment == payment).ok_or(Down)?;
    Ok(found.rows.swap_remove(place))
}
