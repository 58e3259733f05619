//! Counting: a seller's free allowances, and a buyer's spending.

use x402_receipt::{Address, Amount, Digest, Timestamp};

use crate::backend::Statement;
use crate::{Ledger, LedgerError, Millis, row};

/// One free request that was granted. Give it back if the request then fails.
#[derive(Debug)]
pub struct Allowed {
    client: Digest,
    ends_at: Millis,
    /// How many the client has left in this period.
    pub remaining: u32,
}

impl Ledger {
    /// Takes one of the `limit` free requests that `client` has in the period that ends at
    /// `ends_at`, unless they are used up.
    pub async fn take_allowance(
        &self,
        client: Digest,
        ends_at: Millis,
        limit: u32,
    ) -> Result<Option<Allowed>, LedgerError> {
        const USED: &str = "SELECT used FROM allowances WHERE client = $1 AND ends_at = $2";
        const TAKE: &str = "INSERT INTO allowances (client, ends_at, used) VALUES ($1, $2, 1)
            ON CONFLICT (ends_at, client) DO UPDATE SET used = allowances.used + 1 WHERE allowances.used < $3 RETURNING used";
        let limit = i64::from(limit);
        // A client who has none left costs a read, and no write.
        let used = self
            .query(USED, vec![client.into(), ends_at.into()])
            .await?
            .pop()
            .and_then(|mut cells| cells.integer());
        if used.unwrap_or_default() >= limit {
            return Ok(None);
        }
        let mut taken = self
            .backend
            .commit(vec![Statement::new(TAKE, vec![client.into(), ends_at.into(), limit.into()])])
            .await?;
        let used = taken.pop().and_then(|mut cells| cells.integer());
        Ok(used.map(|used| Allowed {
            client,
            ends_at,
            remaining: (limit - used).try_into().unwrap_or_default(),
        }))
    }

    /// Gives a free request back.
    pub async fn return_allowance(&self, allowed: Allowed) -> Result<(), LedgerError> {
        const SQL: &str =
            "UPDATE allowances SET used = used - 1 WHERE client = $1 AND ends_at = $2 AND used > 0";
        self.backend
            .commit(vec![Statement::new(SQL, vec![allowed.client.into(), allowed.ends_at.into()])])
            .await
            .map(drop)
    }

    pub(crate) async fn forget_allowances(&self, now: Millis) -> Result<(), LedgerError> {
        if !self
            .query("SELECT ends_at FROM allowances WHERE ends_at <= $1 LIMIT 1", vec![now.into()])
            .await?
            .is_empty()
        {
            self.backend
                .commit(vec![Statement::new(
                    "DELETE FROM allowances WHERE ends_at <= $1",
                    vec![now.into()],
                )])
                .await?;
        }
        Ok(())
    }

    /// The atomic units, of whatever token, in the buyer's records of `payer` from `since` on. It
    /// leaves out only those that are `unpaid` and no longer have a [hold](crate::Record::hold).
    pub async fn spent_since(
        &self,
        payer: Address,
        since: Timestamp,
    ) -> Result<Amount, LedgerError> {
        // Summing the two halves apart cannot overflow.
        const SQL: &str = "SELECT CAST(sum(spent / 4294967296) AS BIGINT), CAST(sum(spent % 4294967296) AS BIGINT)
            FROM records WHERE spender = $1 AND recorded_at >= $2";
        let mut sums =
            self.query(SQL, vec![payer.as_slice().into(), row::seconds(since)]).await?.pop();
        let mut half = || {
            Amount::from(
                sums.as_mut().and_then(|cells| cells.integer()).unwrap_or_default().unsigned_abs(),
            )
            .0
        };
        Ok(Amount((half() << 32) + half()))
    }
}
