//! The gate's logic, apart from HTTP, JSON, signatures and storage.
//!
//! [`sale`] has the states of a sale and the steps between them, and [`decide`] says what a
//! request gets. Both are pure. [`flow`] carries their decisions out through the traits of
//! [`world`], which the real gate and the simulation both implement.

pub(crate) mod decide;
pub(crate) mod ending;
pub(crate) mod flow;
pub(crate) mod resolve;
#[cfg(test)]
mod rules;
pub(crate) mod sale;
#[cfg(test)]
mod simulation;
pub(crate) mod world;
