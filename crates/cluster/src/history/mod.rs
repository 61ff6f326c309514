//! How a process detects that the store has lost writes.
//!
//! 1. A [`Joiner`] reads the world's era and becomes a [`HistoryChecker`].
//! 2. The checker puts a *guard* on each write, which names the confirmed writes that it may depend
//!    on.
//! 3. If the store lacks one of them, the guard fails. The process drops all its state and joins
//!    again.
//! 4. If the era has not changed by then, the joiner begins a new one. That fails every other
//!    process's guard, so they all roll back together.

mod checker;
mod joiner;

pub use self::checker::{GuardToken, HistoryChecker};
pub use self::joiner::{Absence, JoinStep, Joiner};
