//! The small values that messages are made of. Each parses from text, displays as it goes on the
//! wire, and compares by meaning rather than by spelling.

mod account;
mod amount;
mod bytes;
mod network;
mod operation;
mod time;
mod token;
mod url;

pub use account::{Account, TransactionId};
pub use amount::{Amount, DecimalError};
pub use bytes::{Digest, NoRandomness, Nonce};
pub(crate) use bytes::{from_hex, random_bytes};
pub use network::Network;
pub use operation::OperationId;
pub use time::Timestamp;
pub use token::{Money, Token};
pub use url::{HttpUrl, Origin};

/// Serialises a type as its `Display` text, and deserialises it by `FromStr`.
macro_rules! serde_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )+};
}
pub(crate) use serde_as_text;

serde_as_text!(Account, TransactionId, Amount, Digest, Nonce, Network, OperationId, Origin);

/// Declares an enum whose variants each have one spelling on the wire.
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident, $expected:literal { $($(#[$variant_meta:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            /// Every variant, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The spelling on the wire.
            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::InvalidValue;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::error::expected($expected)),
                }
            }
        }

        $crate::value::serde_as_text!($name);
    };
}
pub(crate) use keywords;
