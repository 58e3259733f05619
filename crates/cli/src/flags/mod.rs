//! Flags that several commands share.

pub mod chain;
pub mod trust;
