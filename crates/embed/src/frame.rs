//! What an engine reads on every frame. These have the layout of the C structs, and are not encoded.

use zoneweave::internal::EntityIdExt;
use zoneweave::{EntityId, Ride, Vec3};

/// An entity's id. A player's has `high` 0, and the player's id in `low`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
#[expect(missing_docs)]
pub struct Id {
    pub high: u64,
    pub low: u64,
}

impl From<EntityId> for Id {
    #[inline]
    fn from(id: EntityId) -> Id {
        let (zone, epoch, low) = id.parts();
        Id { high: u64::from(zone.0) << 32 | u64::from(epoch.0), low }
    }
}

impl Id {
    /// `None` if no entity can have this id.
    pub(crate) fn entity(self) -> Option<EntityId> {
        zoneweave::codec::from_flat([self.high, self.low].map(u64::to_le_bytes).as_flattened()).ok()
    }
}

/// An entity, as it is to be drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Entity {
    /// Which it is.
    pub id: Id,
    /// Millimetres, with z up.
    pub pos: [i32; 3],
    /// Millimetres a tick.
    pub vel: [i32; 3],
    /// A small number that is the entity's while it is in view, and is then reused. Unused for the player.
    pub slot: u32,
    /// Never 0. It differs from before when the public state has changed, or the slot has a new entity.
    pub revision: u32,
    /// What it rides. `high` is 0 if it rides nothing.
    pub carrier: Id,
    /// For a rider, its position in its carrier's frame. Otherwise zero.
    pub local_pos: [i32; 3],
    /// For a carrier, its heading in 65,536ths of a turn from east towards north. Otherwise 0.
    pub yaw: u32,
}

impl Entity {
    #[inline]
    pub(crate) fn riding(self, ride: Option<Ride>) -> Entity {
        ride.map_or(self, |ride| Entity {
            carrier: ride.carrier.into(),
            local_pos: coordinates(ride.pos),
            ..self
        })
    }
}

/// The state of the connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u32)]
#[expect(missing_docs)]
pub enum Phase {
    Connecting,
    Playing,
    Reconnecting,
    /// Also before the first `connect`.
    #[default]
    Disconnected,
}

/// What a poll found. A revision is 0 while there is no such value, and changes when the value does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Frame {
    /// The player. Its revision is 0 while there is none.
    pub me: Entity,
    /// The state of the connection.
    pub phase: Phase,
    /// The place in the login queue from 1, or else 0.
    pub queue_place: u32,
    /// How many other entities are in view.
    pub others: u32,
    /// How many events wait.
    pub events: u32,
    /// Of the player's private state.
    pub private_revision: u32,
    /// Of the player's predicted state.
    pub predicted_revision: u32,
    /// Of the map and the visit.
    pub world_revision: u32,
    /// Always 0.
    pub reserved: u32,
}

/// A position that is not the drawn one, for debugging.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RawPosition {
    /// Where the last snapshot had an entity.
    Server,
    /// The player's own prediction, without smoothing.
    Predicted,
}

#[inline]
pub(crate) fn coordinates(Vec3 { x, y, z }: Vec3) -> [i32; 3] {
    [x, y, z]
}

/// Makes a revision of a count that may wrap.
#[inline]
pub(crate) fn revision(count: u32) -> u32 {
    count << 1 | 1
}
