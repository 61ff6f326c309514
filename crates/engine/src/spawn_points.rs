//! Keeps `loaded` from spawning what is still alive.
//!
//! A hash of the spawn point is part of the id of the entity that is made there. A zone already stores the id of
//! each entity that has left it, for as long as that lives. So ids alone tell which points are taken.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hasher;

use siphasher::sip::SipHasher24;
use zoneweave::internal::EntityIdExt;
use zoneweave::{EntityId, Tick, Vec3, ZoneId};

use crate::Setting;
use crate::id_source::DRAWN_BIT;

/// The bits of an id's counter that tell apart the entities made at one point under one lease. They come
/// from the tick, which a copy of the world knows too. The other bits are the point's, and are stored.
const SERIAL_MASK: u64 = (1 << 24) - 1;

/// Whether an id could be that of an entity which a zone made at a spawn point.
pub fn may_have_spawn_point(id: EntityId, zone: ZoneId) -> bool {
    let (maker, _, counter) = id.parts();
    id.player().is_none() && maker == zone && counter & DRAWN_BIT != 0
}

fn point_of(id: EntityId) -> u64 {
    id.parts().2 & !SERIAL_MASK
}

/// What a spawn at a point comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    New(EntityId),
    Alive(EntityId),
    /// Only lost entities are being replaced, and this is not one.
    Skipped,
}

/// The spawn points of one zone, for one run of one hook.
#[derive(Clone)]
pub(crate) struct SpawnPoints<'a> {
    setting: &'a Setting,
    ground: ZoneId,
    tick: Tick,
    alive: BTreeMap<u64, EntityId>,
    /// The ids that may not be given, among them those of entities that have despawned in this tick.
    taken: BTreeSet<EntityId>,
    /// The ids that the hook has been given for new entities.
    made: BTreeSet<EntityId>,
    /// If only some points are to be filled, those.
    only: Option<BTreeSet<u64>>,
    /// How many spawns the hook has asked for at each position.
    asked: BTreeMap<[i32; 3], u64>,
}

impl<'a> SpawnPoints<'a> {
    pub fn new(setting: &'a Setting, ground: ZoneId, tick: Tick) -> Self {
        let (alive, taken, made, asked) = Default::default();
        SpawnPoints { setting, ground, tick, alive, taken, made, only: None, asked }
    }

    /// Notes an entity that is in this zone or has left it.
    pub fn note(&mut self, id: EntityId, is_alive: bool) {
        if may_have_spawn_point(id, self.setting.zone) {
            self.taken.insert(id);
            if is_alive {
                self.alive.insert(point_of(id), id);
            }
        }
    }

    /// Fills only the points of these entities.
    pub fn limit_to(&mut self, lost: &[EntityId]) {
        self.only = Some(lost.iter().copied().map(point_of).collect());
        self.taken.extend(lost);
    }

    pub fn is_limited(&self) -> bool {
        self.only.is_some()
    }

    pub fn has_made(&self, id: EntityId) -> bool {
        self.made.contains(&id)
    }

    pub fn claim(&mut self, pos: Vec3) -> Claim {
        let point = self.next_point(pos);
        if let Some(id) = self.alive.get(&point) {
            return Claim::Alive(*id);
        }
        if self.only.as_ref().is_some_and(|only| !only.contains(&point)) {
            return Claim::Skipped;
        }
        let Setting { zone, epoch, .. } = *self.setting;
        let mut serial = self.tick.0;
        loop {
            let id = EntityId::from_parts(zone, epoch, point | serial & SERIAL_MASK);
            if self.taken.insert(id) {
                self.made.insert(id);
                return Claim::New(id);
            }
            serial += 1;
        }
    }

    /// It is keyed, so that an id does not tell a client where a concealed entity was made.
    fn next_point(&mut self, pos: Vec3) -> u64 {
        let nth = self.asked.entry([pos.x, pos.y, pos.z]).or_default();
        *nth += 1;
        let mut hash = SipHasher24::new_with_keys(self.setting.salt, self.ground.0.into());
        for part in [pos.x as u64, pos.y as u64, pos.z as u64, *nth] {
            hash.write(&part.to_le_bytes());
        }
        (DRAWN_BIT | hash.finish()) & !SERIAL_MASK
    }
}
