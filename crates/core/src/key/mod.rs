//! Public and private keys. The curve arithmetic is all in the libraries that these types wrap.

mod id;
mod jwk;
mod recoverable;
mod signing;

pub use id::KeyId;
pub(crate) use recoverable::Recoverable;
pub use signing::{KeyError, SigningKey};

crate::value::keywords! {
    /// How a receipt is signed.
    Algorithm, "eip712, eddsa, es256 or es256k" {
        /// EIP-712 typed data on secp256k1; the signer is known by its address.
        Eip712 = "eip712",
        /// JWS on Ed25519.
        EdDsa = "eddsa",
        /// JWS on P-256.
        Es256 = "es256",
        /// JWS on secp256k1.
        Es256k = "es256k",
    }
}

impl Algorithm {
    /// The `alg` of a JWS header; EIP-712 has none.
    pub const fn jws_name(self) -> Option<&'static str> {
        match self {
            Self::Eip712 => None,
            Self::EdDsa => Some("EdDSA"),
            Self::Es256 => Some("ES256"),
            Self::Es256k => Some("ES256K"),
        }
    }

    pub(crate) fn from_jws_name(alg: &str) -> Option<Self> {
        // RFC 9864 renames EdDSA on this curve, and the official SDK takes both names.
        let alg = if alg == "Ed25519" { "EdDSA" } else { alg };
        Self::ALL.iter().copied().find(|algorithm| algorithm.jws_name() == Some(alg))
    }
}
