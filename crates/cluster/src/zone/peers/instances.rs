//! Which instances are open, as far as this zone's node knows.

use zoneweave::ZoneId;

use crate::OpenInstances;

#[derive(Default)]
pub struct KnownInstances {
    list: OpenInstances,
    /// How many instances had closed when this zone last forgot any. It is stored with the zone. A list
    /// with fewer is older, and would let a late message revive an instance that was forgotten.
    forgotten_at: u32,
    /// How many had closed when this zone last looked for some to forget.
    swept_at: Option<u32>,
}

impl KnownInstances {
    pub fn set_list(&mut self, list: &OpenInstances) {
        self.list = list.clone();
    }

    pub fn is_open(&self, zone: ZoneId) -> bool {
        self.list.is_open(zone)
    }

    pub fn is_gone(&self, zone: ZoneId) -> bool {
        self.list.is_gone(zone)
    }

    /// Whether this is an instance that the zone may deal with.
    pub fn accepts(&self, zone: ZoneId) -> bool {
        let current = self.list.closed() >= self.forgotten_at;
        current && zone.instance().is_some() && !self.is_gone(zone)
    }

    pub fn forgotten_at(&self) -> u32 {
        self.forgotten_at
    }

    /// Notes that the zone has forgotten an instance, at a time when `closed` of them had closed.
    pub fn note_forgotten(&mut self, closed: u32) {
        self.forgotten_at = self.forgotten_at.max(closed);
    }

    /// Has the zone look for closed instances on its next tick, even if no more have closed.
    pub fn sweep_again(&mut self) {
        self.swept_at = None;
    }

    pub(super) fn take_if_more_closed(&mut self) -> Option<OpenInstances> {
        let closed = self.list.closed();
        (self.swept_at.replace(closed) != Some(closed)).then(|| self.list.clone())
    }
}
