//! What is counted, through the `metrics` facade. Install a recorder to see it.

use std::fmt::Display;
use std::time::Instant;

/// A counter of requests that brought a payment or needed one, labelled by `outcome`.
pub const SALES: &str = "x402_sales_total";
/// A counter of things that went wrong around a sale, labelled by `fault`.
pub const FAULTS: &str = "x402_faults_total";
/// A histogram of seconds spent in the facilitator, labelled by `call`.
pub const FACILITATOR_SECONDS: &str = "x402_facilitator_seconds";
/// A histogram of seconds spent on each signature.
pub const SIGNING_SECONDS: &str = "x402_signing_seconds";

pub(crate) fn outcome(outcome: &'static str) {
    metrics::counter!(SALES, "outcome" => outcome).increment(1);
}

/// Logs and counts a fault. Causes may quote an upstream or a facilitator, so they are escaped.
pub(crate) fn fault(fault: &'static str, cause: impl Display) {
    metrics::counter!(FAULTS, "fault" => fault).increment(1);
    tracing::warn!(fault, "{}", x402_receipt::text::printable(&cause.to_string()));
}

pub(crate) async fn time_facilitator<T>(call: &'static str, work: impl Future<Output = T>) -> T {
    let started = Instant::now();
    let outcome = work.await;
    metrics::histogram!(FACILITATOR_SECONDS, "call" => call).record(started.elapsed());
    outcome
}

/// The span of one paid request. Its `operationId` is recorded once it is known.
pub(crate) fn sale_span() -> tracing::Span {
    tracing::error_span!("sale", operationId = tracing::field::Empty)
}

pub(crate) fn name_operation(operation: &x402_receipt::OperationId) {
    tracing::Span::current().record("operationId", operation.as_str());
}
