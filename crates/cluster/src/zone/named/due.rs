//! Finds the resting entities whose timers are about to fall due, in the store's due index. The index also
//! says when each of the backend's idempotency keys expires.
//!
//! Only one tick is kept in memory: no resting entity is due before it. The index is read from there
//! when that tick is near.

use zoneweave::Tick;
use zoneweave_store::{Answer, Request, Response};

use crate::MS;
use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::output::StoreCall;

/// An entity is woken this long before it is due. That is longer than a dormant partition leaves between
/// its ticks, so the entity is awake in time.
pub const LEAD_MS: u64 = 3000;
const PAGE: u32 = 512;
const MAX_PAGE: u32 = 1 << 16;
const RETRY_US: u64 = 200 * MS;

#[derive(Clone, Copy)]
struct Read {
    from: Tick,
    /// The entries up to this tick are wanted.
    until: Tick,
}

pub struct DueIndex {
    /// No resting entity is due before this, apart from those that the read in flight will find.
    earliest: Option<Tick>,
    read: Option<Read>,
    page: u32,
    retry_us: u64,
}

impl Default for DueIndex {
    fn default() -> DueIndex {
        DueIndex { earliest: Some(Tick(0)), read: None, page: PAGE, retry_us: 0 }
    }
}

impl DueIndex {
    /// Notes that a resting entity may be due at this tick.
    pub fn note(&mut self, due: Tick) {
        self.earliest = Some(self.earliest.map_or(due, |earliest| earliest.min(due)));
    }

    /// Reads the index, if something in it may be near.
    pub fn poll(&mut self, now: Tick, cx: &mut Context) {
        let until = now + cx.info.ticks(LEAD_MS);
        if self.read.is_none()
            && cx.now_us() >= self.retry_us
            && let Some(from) = self.earliest.take_if(|earliest| *earliest <= until)
        {
            self.read = Some(Read { from, until });
            let request = Request::ReadDue { zone: cx.zone, from: from.0, limit: self.page };
            cx.ask_store(StoreCall::ReadDue, request);
        }
    }

    /// Returns the records that are due: entities to wake, which may be awake already, and expired keys.
    pub fn handle_answer(&mut self, answer: Answer, now_us: u64) -> Vec<Key> {
        let Read { from, until } = self.read.take().expect("the index is being read");
        let Ok(Response::Due(entries)) = answer else {
            self.retry_us = now_us + RETRY_US;
            self.note(from);
            return Vec::new();
        };
        let (near, later) = entries.split_at(entries.partition_point(|(due, _)| *due <= until.0));
        let is_full = entries.len() >= self.page as usize;
        let next = later.first().or(near.last().filter(|_| is_full)).map(|(due, _)| Tick(*due));
        // An entry stays until its timer has fired. If a whole page has one tick, only a longer page gets past it.
        let is_stuck = is_full && next == Some(from);
        self.page = if is_stuck { MAX_PAGE.min(2 * self.page) } else { PAGE };
        if let Some(next) = next {
            self.note(next);
        }
        if is_stuck {
            self.retry_us = now_us + RETRY_US;
        }
        // The next read repeats the entries at `next`. A key is given only once, because the backend may
        // use it anew as soon as it is deleted.
        let record = |(due, key): &(u64, String)| {
            let expired = || records::named_key_at(key).filter(|_| next != Some(Tick(*due)));
            records::named_entity_at(key).map(Key::Named).or_else(expired)
        };
        near.iter().filter_map(record).collect()
    }

    /// Whether no entity is due soon, as far as is known.
    pub fn is_idle(&self, now: Tick, cx: &Context) -> bool {
        self.read.is_none() && self.earliest.is_none_or(|due| due > now + cx.info.ticks(LEAD_MS))
    }
}
