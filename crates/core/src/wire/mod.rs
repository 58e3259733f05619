//! The x402 messages, v1 and v2. Each keeps the JSON that it was read from, so that members
//! this crate does not know survive.

mod authorization;
mod authorized;
mod challenge;
pub mod header;
mod payment;
mod refusal;
pub(crate) mod secrets;
mod settlement;
mod terms;

pub use authorization::{Authorization, AuthorizationMethod, Eip3009, Permit2};
pub use authorized::{Authorized, PaymentId};
pub use challenge::Challenge;
pub use payment::{Payment, Version};
pub use refusal::Refusal;
pub use settlement::{Remeasured, Settlement};
pub use terms::{Terms, TokenDomain};

/// The names of the x402 extensions that this crate reads and writes.
pub mod extensions {
    /// Holds the bound receipt.
    pub const BOUND_RECEIPT: &str = "bound-receipt";
    /// Holds signed offers and the stock receipt.
    pub const OFFER_RECEIPT: &str = "offer-receipt";
    /// Holds the buyer's idempotency key.
    pub const PAYMENT_IDENTIFIER: &str = "payment-identifier";
    /// Declares replays, and marks a settlement as one.
    pub const RECOVERY: &str = "recovery";
}

/// Gives a message the ways in and out that all three share.
macro_rules! message {
    ($name:ident $(, $screen:path)?) => {
        impl $name {
            /// Reads the value of its HTTP header.
            pub fn from_header(value: impl AsRef<[u8]>) -> Result<Self, $crate::ReadError> {
                let json = $crate::header::decode(value.as_ref())?.unambiguous()?;
                $($screen(&json)?;)?
                Self::from_json(json)
            }

            /// The value of its HTTP header.
            pub fn to_header(&self) -> String {
                $crate::header::encode(&self.json)
            }

            /// The message as JSON.
            pub fn json(&self) -> &serde_json::Value {
                &self.json
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.json.serialize(serializer)
            }
        }
    };
}
use message;
