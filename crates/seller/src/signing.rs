//! Signing that can fail in any way without harming a sale.

use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use x402_receipt::{BoundReceipt, Claims, Envelope, Issuer, Settlement, SignError};

use crate::telemetry;

const SIGNER_PATIENCE: Duration = Duration::from_secs(2);

/// Signs, or says why not within [`SIGNER_PATIENCE`], whether the signer errs, panics or hangs.
pub(crate) async fn sign(
    issuer: &Issuer,
    claims: impl Into<Claims>,
) -> Result<Envelope, SignError> {
    let started = Instant::now();
    let signed = if issuer.is_local() {
        issuer.issue(claims).await
    } else {
        sign_apart(issuer.clone(), claims.into()).await
    };
    metrics::histogram!(telemetry::SIGNING_SECONDS).record(started.elapsed());
    signed.inspect_err(|error| telemetry::fault("signing", error))
}

/// A signer may block its thread instead of waiting, so it gets a thread that serves no request.
async fn sign_apart(issuer: Issuer, claims: Claims) -> Result<Envelope, SignError> {
    // Threads that never come back must not use up the pool, which name look-ups also need.
    static THREADS: Semaphore = Semaphore::const_new(256);
    let too_slow = |_| SignError::new("the signer gave no answer in 2 seconds");
    let attempt = async {
        let thread = THREADS.acquire().await.map_err(SignError::new)?;
        let signing = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            Handle::current().block_on(timeout(SIGNER_PATIENCE, issuer.issue(claims)))
        });
        signing.await.map_err(|_| SignError::new("the signer panicked"))?.map_err(too_slow)?
    };
    timeout(SIGNER_PATIENCE, attempt).await.map_err(too_slow)?
}

/// Puts the bound receipt into `settlement`, and a stock one if it has none. It is an error only
/// if the bound one could not be signed.
pub(crate) async fn add_receipts(
    issuer: &Issuer,
    receipt: &BoundReceipt,
    settlement: &mut Settlement,
) -> Result<(), SignError> {
    let wants_stock = settlement.stock_receipt().is_none();
    let stock =
        async { if wants_stock { sign(issuer, receipt.to_stock()).await.ok() } else { None } };
    let (bound, stock) = tokio::join!(sign(issuer, receipt.clone()), stock);
    settlement.set_bound_receipt(bound?);
    if let Some(stock) = stock {
        settlement.set_stock_receipt(stock);
    }
    Ok(())
}
