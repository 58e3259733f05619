//! What a facilitator's reason for refusing says about the money.

/// The meaning of an `errorReason` or `invalidReason`.
///
/// `success: false` does not mean unpaid: the official facilitator also says it when a broadcast
/// transaction has not been seen yet.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The token cannot have moved in this attempt: no funds, a bad signature, the wrong terms or time.
    Definite,
    /// The nonce is spent or the transaction failed: paid earlier, paid elsewhere or cancelled.
    MaybeSpent,
    /// Anything else, free text included.
    Vague,
}

/// From the x402 specification and the `Err…` constants of `@x402/evm`.
const DEFINITE: &[&str] = &[
    "insufficient_funds",
    "invalid_exact_evm_insufficient_balance",
    "invalid_exact_evm_insufficient_funds",
    "permit2_insufficient_balance",
    "invalid_exact_evm_payload_signature",
    "invalid_exact_evm_signature",
    "invalid_permit2_signature",
    "invalid_exact_evm_payload_recipient_mismatch",
    "invalid_exact_evm_recipient_mismatch",
    "invalid_permit2_recipient_mismatch",
    "invalid_exact_evm_authorization_value",
    "invalid_exact_evm_payload_authorization_value",
    "invalid_exact_evm_payload_authorization_value_mismatch",
    "permit2_amount_mismatch",
    "invalid_scheme",
    "unsupported_scheme",
    "invalid_exact_evm_scheme",
    "invalid_network",
    "invalid_exact_evm_network_mismatch",
    "invalid_exact_evm_payload_authorization_valid_after",
    "permit2_not_yet_valid",
    "invalid_exact_evm_payload_authorization_valid_before",
    "permit2_deadline_expired",
];

const MAYBE_SPENT: &[&str] = &[
    "invalid_exact_evm_nonce_already_used",
    "invalid_exact_evm_payload_authorization_nonce_used",
    "invalid_exact_evm_transaction_failed",
    "invalid_exact_evm_transaction_simulation_failed",
    "invalid_transaction_state",
    "nonce_already_used",
    "permit2_invalid_nonce",
];

impl Refusal {
    /// Classifies a reason by its exact code.
    pub fn of(reason: &str) -> Self {
        if DEFINITE.contains(&reason) {
            Self::Definite
        } else if MAYBE_SPENT.contains(&reason) {
            Self::MaybeSpent
        } else {
            Self::Vague
        }
    }
}
