//! An entity as its own hooks see it, and the recipe for a new one.

use crate::internal::{EntityData, Fields, FieldsOf, Frame, Life, Wake};
use crate::{EntityId, Game, Name, State, Tick, Vec3};

/// Where an entity is and how it moves.
///
/// Keep `vel` equal to the last tick's movement. Others extrapolate by it, so steady motion then
/// costs no bandwidth.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[doc(alias("transform", "dead reckoning"))]
pub struct Body {
    /// In millimetres. A position outside the world is refused: the entity stops where it was, even
    /// in mid-air. To slide along the edge instead, use [`Rect::clamp`](crate::Rect::clamp).
    pub pos: Vec3,
    /// In millimetres a tick. [`Game::predict`] moves players. Other entities drift by this.
    pub vel: Vec3,
    /// Counts teleports, so that no client interpolates across one.
    #[doc(hidden)]
    pub warps: u8,
    /// What `pos` and `vel` are relative to, in a body that is published or predicted.
    #[doc(hidden)]
    #[state(skip)]
    pub frame: Frame,
}

impl Body {
    /// At a position, with a velocity.
    pub fn new(pos: Vec3, vel: Vec3) -> Body {
        Body { pos, vel, warps: 0, frame: Frame::World }
    }

    /// Jumps to any place in the world, in any zone, and stops. No position between is drawn.
    #[doc(alias = "warp")]
    pub fn teleport(&mut self, pos: Vec3) {
        *self = Body { warps: self.warps.wrapping_add(1), ..Body::new(pos, Vec3::ZERO) };
    }
}

/// The entity that a hook runs for. It is the only one that the hook can change.
///
/// The `_mut` methods mark it dirty, for saving and sending, so call them only to change something.
#[derive(Debug)]
#[doc(alias("actor", "dirty"))]
pub struct Entity<G: Game> {
    pub(crate) data: EntityData<G>,
}

impl<G: Game> Entity<G> {
    /// Its id.
    pub fn id(&self) -> EntityId {
        self.data.id
    }

    /// Its name, if it is a named entity. Such an entity has no position, and its body means nothing.
    pub fn name(&self) -> Option<&Name> {
        self.data.name.as_deref()
    }

    /// Its position and velocity.
    pub fn body(&self) -> &Body {
        &self.data.fields.body
    }

    /// Moves it. For a player this overrules their prediction.
    pub fn body_mut(&mut self) -> &mut Body {
        self.data.marks.edited = true;
        &mut self.data.fields.body
    }

    /// What its player predicts beside the body.
    pub fn predicted(&self) -> &G::Predicted {
        &self.data.fields.predicted
    }

    /// Overrules its player's prediction, which costs one correction. So let [`Game::predict`] count a
    /// buff down, rather than end it from here.
    pub fn predicted_mut(&mut self) -> &mut G::Predicted {
        self.data.marks.edited = true;
        if let Some(originals) = &mut self.data.originals {
            originals.predicted.get_or_insert_with(|| self.data.fields.predicted.clone());
        }
        &mut self.data.fields.predicted
    }

    /// What everyone in view sees, or for a named entity, its subscribers.
    pub fn public(&self) -> &G::Public {
        &self.data.fields.public
    }

    /// Changes what everyone in view sees.
    pub fn public_mut(&mut self) -> &mut G::Public {
        (self.data.marks.edited, self.data.marks.public) = (true, true);
        if let Some(originals) = &mut self.data.originals {
            originals.public.get_or_insert_with(|| self.data.fields.public.clone());
        }
        &mut self.data.fields.public
    }

    /// What only its player sees. Nobody sees that of a chest or a monster.
    pub fn private(&self) -> &G::Private {
        &self.data.fields.private
    }

    /// Changes what only its player sees.
    pub fn private_mut(&mut self) -> &mut G::Private {
        self.data.marks.edited = true;
        self.data.private_edits += 1;
        if let Some(originals) = &mut self.data.originals {
            originals.private.get_or_insert_with(|| self.data.fields.private.clone());
        }
        &mut self.data.fields.private
    }

    /// What only the server sees.
    pub fn hidden(&self) -> &G::Hidden {
        &self.data.fields.hidden
    }

    /// Changes what only the server sees.
    pub fn hidden_mut(&mut self) -> &mut G::Hidden {
        self.data.marks.edited = true;
        if let Some(originals) = &mut self.data.originals {
            originals.hidden.get_or_insert_with(|| self.data.fields.hidden.clone());
        }
        &mut self.data.fields.hidden
    }

    /// Has [`Game::wake`] called once, at this tick or as soon after it as the entity runs.
    /// This replaces any earlier tick, and survives handoff and restart. It is the cheap way to think
    /// on every tick or every few. For anything else, see [`Zone::set_timer`](crate::Zone::set_timer).
    /// A player who is offline does not wake, even when mail reaches them.
    ///
    /// A `wake` hook that only sets the next wake, at most a minute ahead, is not saved. So after a crash
    /// that wake may come early.
    #[doc(alias("think", "schedule"))]
    pub fn wake_at(&mut self, tick: Tick) {
        self.data.marks.edited = true;
        self.data.fields.wake.at = Some(tick);
    }

    /// Has [`Game::wake`] called once, when a player's body is within this distance, on either side of a
    /// border. A radius past [`Game::REACH_MM`] is cut off there. Until then the entity costs no time, and
    /// its zone can unload. This replaces any earlier radius, and survives handoff and restart.
    ///
    /// With [`wake_at`](Entity::wake_at) too, whichever comes first is the one wake, and cancels the other.
    /// A concealed or lingering player counts, and `me` does not. For a named entity this does nothing.
    #[doc(alias("proximity", "aggro", "trigger", "activation range"))]
    pub fn wake_when_near(&mut self, radius_mm: i32) {
        self.data.marks.edited = true;
        self.data.fields.wake.near_mm = Some(radius_mm);
    }

    /// Cancels its wake, whether that waits for a tick or for a player.
    #[doc(alias = "dormant")]
    pub fn sleep(&mut self) {
        self.data.marks.edited = true;
        self.data.fields.wake = Wake::default();
    }

    /// Its timers, soonest first, each with the tick at which it is now expected.
    pub fn timers(&self) -> impl Iterator<Item = (Tick, &G::Mail)> {
        self.data.fields.timers.iter().map(|timer| (timer.due, &timer.mail))
    }

    /// Cancels the timers whose mail is chosen.
    pub fn cancel_timers(&mut self, mut chosen: impl FnMut(&G::Mail) -> bool) {
        let cancelled = self.data.timers_mut().extract_if(.., |timer| chosen(&timer.mail)).count();
        self.data.marks.changed |= cancelled > 0;
    }

    /// Removes it for good, so that no more hooks run for it and mail to it is returned.
    /// A player cannot be despawned, and for one this does nothing.
    #[doc(alias = "destroy")]
    pub fn despawn(&mut self) {
        self.data.marks.despawn = self.data.id.player().is_none();
    }
}

/// The recipe for an entity. It is durable unless told otherwise, and its other state is zero.
#[derive(Debug)]
#[must_use]
#[doc(alias = "prefab")]
pub struct Spawn<G: Game>(pub(crate) FieldsOf<G>);

impl<G: Game> Spawn<G> {
    /// At rest at a position.
    pub fn new(pos: Vec3, public: G::Public) -> Self {
        Spawn(Fields { body: Body::new(pos, Vec3::ZERO), public, ..State::zero() })
    }

    /// For [`Game::create_named`]: with no position.
    pub fn named(public: G::Public) -> Self {
        Spawn::new(Vec3::ZERO, public)
    }

    /// Moving, in millimetres a tick.
    pub fn velocity(mut self, vel: Vec3) -> Self {
        self.0.body.vel = vel;
        self
    }

    /// With this predicted state.
    pub fn predicted(mut self, predicted: G::Predicted) -> Self {
        self.0.predicted = predicted;
        self
    }

    /// With this private state.
    pub fn private(mut self, private: G::Private) -> Self {
        self.0.private = private;
        self
    }

    /// With this hidden state.
    pub fn hidden(mut self, hidden: G::Hidden) -> Self {
        self.0.hidden = hidden;
        self
    }

    /// With its first wake set. See [`Entity::wake_at`].
    pub fn wake_at(mut self, tick: Tick) -> Self {
        self.0.wake.at = Some(tick);
        self
    }

    /// Asleep until a player is within this distance. See [`Entity::wake_when_near`].
    pub fn wake_when_near(mut self, radius_mm: i32) -> Self {
        self.0.wake.near_mm = Some(radius_mm);
        self
    }

    /// It crosses borders and survives deploys, but not a crash. Give it nothing of value.
    /// A transient named entity also ends when it has been idle for 10 s, with no wake or timer set.
    #[doc(alias = "ephemeral")]
    pub fn transient(mut self) -> Self {
        self.0.life = Life::Transient;
        self
    }

    /// Transient, and handed off as late as possible, which suits a projectile: it stays with the zone
    /// that made it until that zone could no longer see all around it, 10 m or more past the border.
    #[doc(alias = "projectile")]
    pub fn fleeting(mut self) -> Self {
        self.0.life = Life::Fleeting;
        self
    }
}
