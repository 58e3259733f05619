//! The retry secrets that a challenge or a settlement may hold.

use serde_json::Value;

use super::extensions::{PAYMENT_IDENTIFIER, RECOVERY};
use crate::members::{extension, remove_extension};

const SECRETS: [(&str, &str); 2] = [(RECOVERY, "token"), (PAYMENT_IDENTIFIER, "id")];

pub(crate) fn has_secrets(message: &Value) -> bool {
    SECRETS.iter().any(|(name, member)| extension(message, name, member).is_some())
}

pub(super) fn remove_secrets(message: &mut Value) {
    for (name, member) in SECRETS {
        remove_extension(message, name, member);
    }
}
