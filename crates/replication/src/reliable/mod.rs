//! The server's end of the reliable channel, for events and for states too large for a datagram.
//!
//! A message waits in its view's [`Outbox`] until the budget has room for it, and then in the
//! `ReliableQueue` until the client acknowledges it. The zone keeps it that long because the gateway
//! that carries it may be replaced, and the new one must be sent it again.

mod dropped_events;
mod fair_queue;
mod outbox;
mod unacked;

pub use self::dropped_events::trim_carried;
pub use self::fair_queue::RemovalHold;
pub use self::outbox::{Outbox, SendBudget};
pub use self::unacked::ReliableBatch;
