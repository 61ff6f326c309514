//! Gives ids to the entities that a zone spawns.
//!
//! Most ids are counted. A concealed spawn *draws* 63 pseudo-random bits instead, because a counted
//! id would leave a gap, among the ids that clients see, which would reveal it.

use std::hash::Hasher;

use rustc_hash::FxHashMap;
use siphasher::sip::SipHasher24;
use zoneweave::internal::{EntityIdExt, Epoch};
use zoneweave::{EntityId, Tick, Vec3, ZoneId};

use crate::Setting;

/// Set in the counter of an id that was drawn rather than counted.
pub(crate) const DRAWN_BIT: u64 = 1 << 63;

#[derive(Clone)]
pub(crate) struct IdSource {
    zone: ZoneId,
    epoch: Epoch,
    salt: u64,
    next_counter: u64,
    draw_tick: Tick,
    /// How many ids were drawn for each position in that tick.
    drawn: FxHashMap<Vec3, u64>,
}

impl IdSource {
    pub fn new(setting: &Setting) -> IdSource {
        IdSource {
            zone: setting.zone,
            epoch: setting.epoch,
            salt: setting.salt,
            next_counter: 0,
            draw_tick: Tick(0),
            drawn: FxHashMap::default(),
        }
    }

    pub fn next_counter(&self) -> u64 {
        self.next_counter
    }

    /// Sets the counter of the next id.
    pub fn resume_at(&mut self, next_counter: u64) {
        self.next_counter = next_counter;
    }

    pub fn count(&mut self) -> EntityId {
        self.next_counter += 1;
        EntityId::from_parts(self.zone, self.epoch, self.next_counter - 1)
    }

    /// Starts the draws of a tick.
    pub fn begin_draws(&mut self, tick: Tick) {
        (self.draw_tick, self.drawn) = (tick, FxHashMap::default());
    }

    pub fn draw(&mut self, pos: Vec3) -> EntityId {
        let nth = self.drawn.entry(pos).or_default();
        *nth += 1;
        // Keyed and one-way, so that a client who learns an id finds neither the position nor the salt.
        let mut hash = SipHasher24::new_with_keys(self.salt, DRAWN_BIT);
        for part in [self.draw_tick.0, pos.x as u64, pos.y as u64, pos.z as u64, *nth] {
            hash.write(&part.to_le_bytes());
        }
        EntityId::from_parts(self.zone, self.epoch, DRAWN_BIT | hash.finish())
    }

    /// Whether an id carries this zone and epoch.
    pub fn is_own(&self, id: EntityId) -> bool {
        let (zone, epoch, _) = id.parts();
        (zone, epoch) == (self.zone, self.epoch)
    }

    /// Whether [`count`](IdSource::count) has yet to give this id.
    pub fn is_still_to_come(&self, id: EntityId) -> bool {
        let (_, _, counter) = id.parts();
        self.is_own(id) && (self.next_counter..DRAWN_BIT).contains(&counter)
    }
}
