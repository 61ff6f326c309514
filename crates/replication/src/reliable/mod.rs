//! The reliable channel.

pub mod dropped_events;
pub mod fair_queue;
pub mod outbox;
pub mod unacked;
