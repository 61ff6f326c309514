//! The reliable messages of an instance whose map is still loading.
//!
//! They cannot be applied yet, so they are not acknowledged. A zone disconnects a client that leaves one
//! unacknowledged for 30 s. So the client gives the view up before that, and the zone sends its events again
//! in the next.

use bytes::Bytes;
use zoneweave_wire::Ack;

use crate::SECOND;

const GIVE_UP_US: u64 = 20 * SECOND;

/// The messages of the newest view.
pub struct HeldReliables {
    view: u8,
    since_us: u64,
    /// Each batch, after the number of its first message.
    batches: Vec<(u64, Vec<Bytes>)>,
}

impl HeldReliables {
    /// Adds a batch, in place of any that are of another view.
    pub fn push(held: &mut Option<Self>, now_us: u64, view: u8, first: u64, bodies: Vec<Bytes>) {
        held.take_if(|held| held.view != view);
        let new = || HeldReliables { view, since_us: now_us, batches: Vec::new() };
        held.get_or_insert_with(new).batches.push((first, bodies));
    }

    /// The ack that asks for a new view, once that is due.
    pub fn reset(&self, now_us: u64) -> Option<Ack> {
        (now_us - self.since_us >= GIVE_UP_US).then(|| Ack {
            view: self.view,
            reset: true,
            ..Ack::default()
        })
    }

    pub fn into_batches(self) -> impl Iterator<Item = (u8, u64, Vec<Bytes>)> {
        self.batches.into_iter().map(move |(first, bodies)| (self.view, first, bodies))
    }
}
