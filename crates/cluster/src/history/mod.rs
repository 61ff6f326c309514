//! How a process checks the store, rather than trusts it.
//!
//! A [`Joiner`] finds the world's era and becomes a [`HistoryChecker`], which guards each write with the
//! confirmed writes that it may rest on. When a guard fails, the process drops all that it has in
//! memory and is a candidate again. If the era has not changed by then, the store has lost writes, and
//! the candidate begins a new one. That fails every other process's guard, so all go back together.

mod checker;
mod joiner;

pub use self::checker::{GuardToken, HistoryChecker};
pub use self::joiner::{Absence, JoinStep, Joiner};
