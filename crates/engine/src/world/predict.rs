//! Moves a player by one input, in the one way that the server and the client share.

use zoneweave::codec::{self, MAX_DEPTH};
use zoneweave::internal::{EntityAccess, SolidView, predict_in_scene};
use zoneweave::{Body, Entity, EntityId, Game, LimitError, Rect, State, Tick};

use super::World;
use super::step::confine;
use crate::dirty::Dirty;
use crate::residents::Key;
use crate::solids::{WorldSolids, scene_tick};
use crate::sync_test::assert_same;
use crate::{Slot, SubTick};

/// Moves a player by one input, among `solids`. A rider's body is in their carrier's frame. Returns false if
/// the game moved the player out of the world, and they were put back.
pub fn advance<G: Game>(
    (game, bounds): (&G, Rect),
    (tick, solids): (Tick, &dyn SolidView<G>),
    (body, predicted): (&mut Body, &mut G::Predicted),
    input: &G::Input,
) -> bool {
    let before = *body;
    predict_in_scene((game, bounds), (tick, solids), (body, predicted), input);
    body.frame.carrier().is_some() || confine(bounds, before, body)
}

impl<G: Game> World<G> {
    /// How far a replica extends, if it is a solid or has just ceased to be one.
    #[inline]
    pub fn solid_extent_mm(&self, slot: Slot) -> Option<i32> {
        self.solids.extent_mm(slot)
    }

    /// Whether any replica has been a solid since this world was made.
    pub fn has_had_solids(&self) -> bool {
        self.solids.has_had_any()
    }

    /// For a lockstep client: moves a copy of a player's motion as [`input`](World::input) will move the player.
    pub fn predict(
        &self,
        id: EntityId,
        (tick, seen): (Tick, Option<SubTick>),
        own: (&mut Body, &mut G::Predicted),
        input: &G::Input,
    ) {
        if let Some(me) = self.entity(id) {
            self.advance_with(&self.game, me, (tick, seen), own, input);
        }
    }

    #[inline]
    fn advance_with(
        &self,
        game: &G,
        me: &Entity<G>,
        (tick, seen): (Tick, Option<SubTick>),
        own: (&mut Body, &mut G::Predicted),
        input: &G::Input,
    ) -> bool {
        let (world, index) = (&self.public_world, &self.solids);
        let shown = scene_tick(tick, seen, self.setting.rewind);
        let solids = WorldSolids { game, world, index, me, tick: shown };
        advance((game, self.setting.info.layout().bounds()), (tick, &solids), own, input)
    }

    /// Runs `predict_in` for a resident, and keeps the result.
    pub(super) fn move_player(
        &mut self,
        key: Key,
        time: (Tick, Option<SubTick>),
        input: &G::Input,
    ) {
        self.solids.follow(&*self.game, &self.public_world);
        // The game works on a copy, because `reveals` may read the player meanwhile.
        let mut predicted = self.predicted_copy.take().unwrap_or_else(State::zero);
        let me = &self.residents[key];
        let (id, before) = (me.id(), me.data().motion());
        let mut body = before;
        predicted.copy_from(me.predicted());
        let call_number = self.public_world.hook_monitor().enter(id, id);
        let began_ns = self.stopwatch.now_ns();
        let inside = self.advance_with(&self.game, me, time, (&mut body, &mut predicted), input);
        self.stopwatch.add_since(began_ns);
        self.public_world.hook_monitor().leave(call_number);
        self.effects.refused.positions += u64::from(!inside);
        if let Some(sync_test) = &self.sync_test {
            let mut again = (before, me.predicted().clone());
            self.advance_with(sync_test.game(), me, time, (&mut again.0, &mut again.1), input);
            assert_same("predict", Some(id), &(body, predicted.clone()), &again);
        }
        if self.has_recursive_types && !predicted.nests_within(MAX_DEPTH) {
            codec::discard(std::mem::replace(&mut predicted, me.predicted().clone()));
            self.effects.note_undone(id, LimitError::TooDeep);
        }
        let has_moved = body != before || !predicted.state_eq(me.predicted());
        let fields = &mut self.residents[key].data_mut().fields;
        self.predicted_copy = Some(std::mem::replace(&mut fields.predicted, predicted));
        fields.stepped = time.0;
        self.set_motion(key, body);
        if has_moved {
            self.set_dirty(key, Dirty::Moved);
        }
    }
}
