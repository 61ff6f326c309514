//! Keeps riders on their carriers: derives their bodies, ends the rides that cannot go on, and says who
//! changes zones together.
//!
//! While a tick runs, a rider's body is on its carrier as of the last tick, which is how its hooks see
//! the carrier. The end of the tick brings both up to date.

use zoneweave::internal::{BodyExt, EntityAccess, Frame, Pose};
use zoneweave::{Body, Deck, Entity, EntityId, Game, Tick, Vec3};

use super::World;
use crate::dirty::Dirty;
use crate::population::maker_if_lost;
use crate::residents::Key;
use crate::{EntityExt, PublicWorld, Setting, Slot, SubTick};

impl<G: Game> World<G> {
    /// The residents that ride an entity, in order of id. They leave the zone with it.
    pub fn riders_of(&self, carrier: EntityId) -> Vec<EntityId> {
        let listed = self.riders.get(&carrier).into_iter().flatten().copied();
        listed.filter(|id| self.rider_key(*id, carrier).is_some()).collect()
    }

    /// Each resident that rides a ghost, with that carrier. It is to be handed to the carrier's zone.
    pub fn riders_of_ghosts(&self) -> Vec<(EntityId, EntityId)> {
        let ghosts = self.riders.keys().filter(|id| self.residents.key_of(**id).is_none());
        ghosts
            .flat_map(|&ghost| self.riders_of(ghost).into_iter().map(move |id| (id, ghost)))
            .collect()
    }

    pub(super) fn has_riders_of_ghosts(&self) -> bool {
        self.riders.keys().any(|carrier| self.residents.key_of(*carrier).is_none())
    }

    fn rider_key(&self, id: EntityId, carrier: EntityId) -> Option<Key> {
        let key = self.residents.key_of(id)?;
        let is_aboard = self.residents[key].data().carrier() == Some(carrier);
        (is_aboard && self.residents.slot(key).is_some()).then_some(key)
    }

    /// The carrier of a resident, if that is a resident too.
    #[inline]
    pub(super) fn carrier_key(&self, key: Key) -> Option<Key> {
        self.residents.key_of(self.residents[key].data().carrier()?)
    }

    /// Stores a resident's body as `predict` or drift has left it. Its frame says what the resident rides.
    #[inline]
    pub(super) fn set_motion(&mut self, key: Key, body: Body) {
        let entity = self.residents[key].data_mut();
        if let Some(carrier) = body.frame.carrier() {
            let pose = self.public_world.pose(carrier, SubTick::of(self.public_world.tick() - 1));
            entity.fields.body.warps = body.warps;
            entity.set_ride(
                carrier,
                (body.pos, body.vel),
                pose,
                self.setting.info.layout().bounds(),
            );
        } else {
            entity.fields.body = body;
            entity.fields.ride.end();
        }
    }

    /// Before a hook, puts a rider's body on its carrier. One that has just come from the store or the mail
    /// has the body of the time when it was saved.
    #[inline]
    pub(super) fn place_on_carrier(&mut self, key: Key) {
        if self.residents[key].data().carrier().is_some() && self.residents.slot(key).is_some() {
            self.set_motion(key, self.residents[key].motion());
        }
    }

    /// Moves a rider over its deck by its velocity.
    pub(super) fn drift_aboard(&mut self, key: Key, tick: Tick) {
        let before = self.residents[key].motion();
        self.set_motion(key, before.after(1));
        self.residents[key].data_mut().fields.stepped = tick;
        if before.vel != Vec3::ZERO {
            self.set_dirty(key, Dirty::Unsaved);
        }
        self.touched.touch(key);
    }

    /// Lists a resident under the carrier that it rides.
    #[inline]
    pub(super) fn note_ride(&mut self, key: Key) {
        let entity = self.residents[key].data_mut();
        if !entity.fields.ride.is_empty() {
            entity.forget_ended_rides();
            if let Some(carrier) = entity.carrier() {
                self.riders.entry(carrier).or_default().insert(entity.id);
            }
        }
    }

    /// At the end of a tick, once all has been published, takes each rider to where its carrier is now.
    pub(super) fn carry_riders(&mut self, tick: Tick) {
        let mut riders = std::mem::take(&mut self.riders);
        riders.retain(|&carrier, aboard| {
            aboard.retain(|&id| {
                self.rider_key(id, carrier).is_some_and(|key| self.carry(key, carrier, tick))
            });
            !aboard.is_empty()
        });
        self.riders = riders;
    }

    /// Says whether the ride goes on.
    fn carry(&mut self, key: Key, carrier: EntityId, tick: Tick) -> bool {
        let replica = self.public_world.slot_of(carrier).map(|slot| &self.public_world[slot]);
        let pose = replica
            .filter(|replica| !replica.removed)
            .and_then(|replica| Pose::of(replica.history.latest().body_at(tick)));
        let entity = self.residents[key].data_mut();
        let (local, pos_before) = (entity.motion(), entity.fields.body.pos);
        entity.set_ride(carrier, (local.pos, local.vel), pose, self.setting.info.layout().bounds());
        let is_carried = entity.fields.body.pos != pos_before;
        if entity.id.player().is_none() {
            // A rider that stands still is in a running zone, so its next zone must not delay its timers.
            entity.fields.stepped = tick;
        }
        let goes_on = pose.is_some_and(|pose| local.pos.within(pose.deck.radius_mm, Vec3::ZERO));
        if !goes_on {
            match replica {
                Some(_) => entity.fields.ride.end(),
                None => entity.return_to_boarding_place(),
            }
            self.set_dirty(key, Dirty::Changed);
            self.publish(key);
        } else if is_carried {
            self.set_dirty(key, Dirty::Unsaved);
        }
        self.update_bounds(key);
        self.update_sleeper(key);
        goes_on
    }
}

/// The body to publish for an entity, whose replica is in `slot` unless it is new. The game is asked for a
/// deck only when the public state may have changed. An entity that has become a carrier stops riding.
#[inline]
pub(super) fn published_body<G: Game>(
    (game, setting): (&G, &Setting),
    public_world: &PublicWorld<G::Public>,
    entity: &mut Entity<G>,
    slot: Option<Slot>,
) -> Body {
    let deck = match slot {
        _ if entity.id().player().is_some() => None,
        Some(slot) if !entity.data().marks.public => {
            public_world[slot].history.latest().body.frame.deck()
        }
        _ => {
            let (maker, ask) = (maker_if_lost(entity, setting), || game.carrier(entity.public()));
            public_world.hook_monitor().watch_made(entity.id(), maker, ask)
        }
    };
    let entity = entity.data_mut();
    let Some(deck) = deck else { return entity.motion() };
    entity.fields.ride.end();
    let mut body = entity.fields.body;
    // The game may have set the radius past its limit after `Deck::new`.
    body.frame = Frame::Carrier(Deck::new(deck.radius_mm, deck.yaw));
    body
}
