//! Finding the one authorization of a purchase, or signing it.
//!
//! The ledger lets one record at a time have the purchase's name as its hold, and changes a record
//! only if nobody else has. Whoever loses a race here has sent nothing, and looks again.

use std::time::Duration;

use x402_receipt::{
    Amount, Digest, Eip3009, Evidence, Nonce, OperationId, Payment, Side, State, Version,
};
use x402_receipt_ledger::{LedgerError, RecordKey};

use super::buyer::Fetch;
use super::entry::{Entry, kept};
use super::progress::Secrets;
use super::quote::ask;
use super::transport::now;
use crate::{Answer, Declined, FetchError, Obstacle, Quote, Quoted, Step};

const POLL: Duration = Duration::from_millis(25);
const DAY_SECONDS: u64 = 24 * 60 * 60;

pub(super) enum Claim {
    /// There is nothing to pay.
    Free(Answer),
    /// Another fetch got this answer.
    Stored(Box<Entry>, Answer),
    /// This payment is ours to send, and its next dispatch is in the ledger.
    Send(Box<Entry>),
}

/// What a fetch remembers from one look at the ledger to the next.
#[derive(Default)]
struct Memory {
    /// The purchase's newest records from before this fetch, and any that it could not join.
    passed: Vec<RecordKey>,
    /// A record of a fetch that overlaps with this one.
    joined: Option<RecordKey>,
    quote: Option<Box<Quote>>,
}

impl Fetch<'_> {
    pub async fn claim(&self) -> Result<Claim, FetchError> {
        let ledger = &self.buyer.ledger;
        // Two, since the newest may yet be withdrawn.
        let passed = ledger.newest(self.name, 2).await?;
        let mut memory = Memory { passed, ..Memory::default() };
        loop {
            let record = match memory.joined {
                Some(key) => ledger.get(key).await?,
                None => ledger.holder(self.name).await?,
            };
            let claim = match record.map(Entry::read).transpose()? {
                None if memory.joined.take().is_some() => continue,
                None => self.begin(None, &mut memory).await,
                Some(open) if self.order.anew && self.may_replace(&open, &memory) => {
                    self.begin(Some(open), &mut memory).await
                }
                Some(entry) => self.join(entry, &mut memory).await,
            };
            match claim {
                Ok(Some(claim)) => return Ok(claim),
                Ok(None) | Err(FetchError::Declined(Declined::Ledger(LedgerError::Conflict))) => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// An order for a new authorization replaces what was open before it, and not a rival's new one.
    fn may_replace(&self, open: &Entry, memory: &Memory) -> bool {
        memory.joined.is_none() && memory.passed.contains(&open.record.key())
    }

    /// Shares the outcome of another fetch, waits for it, or takes over from it.
    async fn join(
        &self,
        mut entry: Entry,
        memory: &mut Memory,
    ) -> Result<Option<Claim>, FetchError> {
        let (buyer, ledger) = (self.buyer, &self.buyer.ledger);
        let is_news = memory.joined.replace(entry.record.key()).is_none();
        if entry.record.hold != Some(self.name) {
            // Its own fetch took the answer. With other headers, this one may want another.
            let asked_with = entry.progress.delivery.as_ref().map(|it| it.asked_with);
            if asked_with != Some(self.order.headers_hash()) {
                memory.passed.extend(memory.joined.take());
                return Ok(None);
            }
        } else if entry.is_leased(ledger.now()) {
            if is_news {
                buyer.tell(Step::Waiting);
            }
            if !self.deadline.allows_dispatch_after(POLL) {
                return Err(self.undelivered(entry, Obstacle::Busy, None));
            }
            tokio::time::sleep(POLL).await;
            return Ok(None);
        } else if entry.progress.dispatches == 0 {
            // Its signer stopped before the daily limit had admitted it.
            ledger.withdraw(entry.record).await?;
            return Ok(None);
        } else if !entry.attempt().history.delivered {
            if entry.attempt().has_expired(now()) {
                self.consult_chain(&mut entry).await;
            }
            if !entry.attempt().is_open(now()) {
                entry.set_aside();
                entry.put(ledger).await?;
                return Ok(None);
            }
        }
        // An answer that nobody took is owed to this fetch, whatever its headers.
        self.take_over(entry).await.map(Some)
    }

    async fn take_over(&self, mut entry: Entry) -> Result<Claim, FetchError> {
        let (buyer, ledger) = (self.buyer, &self.buyer.ledger);
        match entry.stored_answer(ledger).await {
            Ok(Some(answer)) => return Ok(Claim::Stored(entry.into(), answer)),
            Ok(None) => {}
            Err(error) => return Err(self.undelivered(entry, Obstacle::Ledger(error), None)),
        }
        // Sending a refused payment again is a new decision to spend, under today's limits.
        if entry.evidence().state == State::Unpaid {
            let price = entry.authorized.amount.unwrap_or_default();
            buyer.config.allows(&entry.authorized.network, price).map_err(Declined::from)?;
        }
        buyer.tell(Step::Resuming(&entry.authorized));
        let before = entry.clone();
        entry.dispatch();
        entry.lease(ledger.now());
        match entry.put(ledger).await {
            Ok(()) => Ok(Claim::Send(entry.into())),
            Err(LedgerError::Conflict) => Err(LedgerError::Conflict.into()),
            Err(error) => Err(self.undelivered(before, Obstacle::Ledger(error), None)),
        }
    }

    /// Asks the price, signs, and writes the authorization in the place of `replaced`.
    async fn begin(
        &self,
        mut replaced: Option<Entry>,
        memory: &mut Memory,
    ) -> Result<Option<Claim>, FetchError> {
        let (buyer, ledger) = (self.buyer, &self.buyer.ledger);
        let quote = match memory.quote.take() {
            Some(quote) => quote,
            None => match ask(&buyer.transport, &buyer.config, self.order, self.deadline).await? {
                Quoted::Free(answer) => return Ok(Some(Claim::Free(answer))),
                Quoted::Priced(quote) => quote,
            },
        };
        let quote = memory.quote.insert(quote);
        let price = quote.payable()?.amount;
        let limited = buyer.config.max_per_day.is_some();
        let _turn = if limited { Some(buyer.admission.lock().await) } else { None };
        self.check_daily_limit(price, Amount::ZERO).await?;

        let mut entry = self.sign(quote).await?;
        if !self.deadline.allows_dispatch_after(Duration::ZERO) {
            return Err(Declined::TimedOut.into());
        }
        entry.lease(ledger.now());
        if limited {
            entry.record.evidence.state = State::Unpaid;
        } else {
            entry.dispatch();
        }
        replaced.iter_mut().for_each(Entry::set_aside);
        let mut changes: Vec<_> =
            replaced.iter_mut().chain([&mut entry]).map(Entry::sealed).collect();
        ledger.commit(&mut changes).await?;

        // Only now can it be known that no other fetch slipped in, with this purchase or another.
        let admitted = async {
            let previous = ledger.newest(self.name, 2).await?.get(1).copied();
            if previous.is_some_and(|key| !memory.passed.contains(&key)) {
                memory.joined = previous;
                return Ok(false);
            }
            self.check_daily_limit(price, price).await.map(|()| true)
        };
        match admitted.await {
            Ok(true) => {}
            refused => {
                ledger.withdraw(entry.record).await?;
                return Ok(refused.map(|_| None)?);
            }
        }
        if limited {
            entry.dispatch();
            entry.put(ledger).await?;
        }
        Ok(Some(Claim::Send(entry.into())))
    }

    /// `counted` is how much of `price` the ledger already holds.
    async fn check_daily_limit(&self, price: Amount, counted: Amount) -> Result<(), Declined> {
        let buyer = self.buyer;
        let Some(limit) = buyer.config.max_per_day else { return Ok(()) };
        let held = buyer.ledger.spent_since(buyer.wallet.address(), now().minus(DAY_SECONDS));
        let spent = held.await?.checked_sub(counted).unwrap_or_default();
        match spent.checked_add(price) {
            Some(total) if total <= limit => Ok(()),
            _ => Err(Declined::DailyLimit { price, spent, limit }),
        }
    }

    async fn sign(&self, quote: &Quote) -> Result<Entry, Declined> {
        let (wallet, accepted, now) = (&self.buyer.wallet, quote.accepted()?, now());
        let transfer = Eip3009::new(
            wallet.address(),
            accepted.pay_to,
            accepted.terms.amount,
            now.plus(accepted.valid_seconds),
            Nonce::random()?,
        );
        let signing =
            tokio::time::timeout(self.deadline.left(), wallet.sign(&transfer, accepted.token));
        let payload = transfer.to_payload(&signing.await.or(Err(Declined::TimedOut))??);
        let mut payment = Payment::answering(&quote.challenge, accepted.as_written, payload)?;
        let key = OperationId::random()?.to_string();
        if payment.version() == Version::V2 {
            payment.set_identifier(&key);
        }
        let header = payment.to_header();

        let mut evidence = Evidence::new(Side::Buyer, now, payment);
        evidence.purchase_id = Some(Digest::sha256(&key));
        let body = kept(&self.order.body, self.buyer.config.kept_body_bytes);
        evidence.request = Some(self.order.to_request(body));
        evidence.challenge = Some(quote.challenge.clone());
        let mut entry = Entry::new(evidence);
        (entry.record.hold, entry.record.intent) = (Some(self.name), Some(self.name));
        entry.progress.secrets = Some(Secrets { payment: header, key });
        Ok(entry)
    }
}
