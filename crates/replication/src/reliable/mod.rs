//! The reliable channel.

pub mod fair_queue;
pub mod losses;
pub mod outbox;
pub mod reliable_queue;
