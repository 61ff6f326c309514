//! Runs one hook of the game for one entity, and takes note of what it did or undoes it.

use super::effects::Mark;
use super::step::confine;
use super::sync_test::assert_same;
use super::world::Dirty;
use super::{Effects, SubTick, World};
use crate::codec::{self, MAX_DEPTH};
use crate::undo::Undo;
use crate::zone::Budget;
use crate::{Entity, EntityId, Game, LimitError, State, Tick, Vec3, Zone};

/// A hook with its arguments. It is copied only in order to be run twice.
pub(super) trait Hook<G: Game, T>:
    FnOnce(&G, &mut Zone<'_, G>, &mut Entity<G>) -> T + Clone
{
}
impl<G: Game, T, F: FnOnce(&G, &mut Zone<'_, G>, &mut Entity<G>) -> T + Clone> Hook<G, T> for F {}

impl<G: Game> World<G> {
    pub(super) fn living(&self, id: EntityId) -> Option<usize> {
        self.keys.get(&id).copied().filter(|key| !self.residents[*key].entity.marks.despawn)
    }

    /// Whether an entity's next hook may have to be undone. Most games' hooks never may, and so copy nothing.
    pub(super) fn may_undo(&self, key: usize) -> bool {
        self.recursive
            || self.effects.refusal_log.has_dictated_refusals()
            || self.population.room(&self.residents[key].entity) == 0
    }

    /// Runs a hook for something that came from outside, if the entity is here.
    pub(super) fn hook<T: State>(
        &mut self,
        (id, name): (EntityId, &str),
        hook: impl Hook<G, T>,
    ) -> Option<Result<T, LimitError>> {
        let key = self.living(id)?;
        self.note(key, Dirty::Changed);
        Some(self.run((key, name), (self.tick(), None), hook))
    }

    pub(super) fn run<T: State>(
        &mut self,
        (key, name): (usize, &str),
        when: (Tick, Option<SubTick>),
        hook: impl Hook<G, T>,
    ) -> Result<T, LimitError> {
        self.run_from(self.residents[key].entity.body().pos, (key, name), when, hook)
    }

    /// Runs a hook whose reach is measured from `origin`. An error says why it was undone.
    pub(super) fn run_from<T: State, H: Hook<G, T>>(
        &mut self,
        origin: Vec3,
        (key, name): (usize, &str),
        (tick, seen): (Tick, Option<SubTick>),
        hook: H,
    ) -> Result<T, LimitError> {
        let (resting, may_undo) = (self.residents[key].slot.is_none(), self.may_undo(key));
        let entity = &mut self.residents[key].entity;
        entity.marks.resting = resting;
        let (id, before, wake) = (entity.id, entity.fields.body, entity.fields.wake);
        let (setting, public_world) = (&self.setting, &self.public_world);
        let budget = Budget::new(self.population.room(entity));
        let call = |game: &G, hook: H, entity: &mut Entity<G>, effects: &mut Effects<G>| {
            let rolls = entity.fields.rolls;
            let mut zone = Zone {
                setting,
                public_world,
                effects,
                tick,
                me: id,
                founder: entity.founder(),
                origin,
                seen,
                rolls,
                rng: None,
                binding: false,
                budget,
            };
            let result = hook(game, &mut zone, entity);
            entity.fields.rolls = rolls.wrapping_add(zone.rng.is_some().into());
            entity.marks.changed |= zone.binding;
            (result, zone.budget.fatal)
        };
        let (mark, lineage) = (self.effects.mark(), entity.lineage_of_children());
        let ((result, mut fatal), again) =
            public_world.hook_monitor().watch_made(id, entity.maker_if_lost(setting), || {
                let again = self.sync_test.as_deref().map(|sync_test| {
                    let (mut restored, mut effects) =
                        (entity.saved_and_restored(), self.effects.fork());
                    let (result, _) = call(sync_test, hook.clone(), &mut restored, &mut effects);
                    let asked = effects.since(Mark::default());
                    ((result, asked), (restored.fields, restored.marks.despawn))
                });
                entity.undo = may_undo.then(|| Undo::of(entity));
                (self.stopwatch.time(|| call(&self.game, hook, entity, &mut self.effects)), again)
            });
        if let Some(again) = again {
            let first = (
                (result.clone(), self.effects.since(mark)),
                (entity.fields.clone(), entity.marks.despawn),
            );
            assert_same(name, Some(id), &first, &again);
        }
        if let Some(undo) = entity.undo.take() {
            if !(undo.are_changes_shallow(&entity.fields) && result.nests_within(MAX_DEPTH)) {
                fatal = Some(LimitError::TooDeep);
            }
            if let Some(why) = fatal {
                undo.apply(entity);
                self.effects.truncate(mark);
                self.effects.refused.note_undone(id, why);
            }
        }
        for child in &mut self.effects.spawned[mark.spawned..] {
            child.lineage = Some(lineage);
            self.population.add(lineage);
        }
        let fields = &mut entity.fields;
        if fields.instance_link.is_some() {
            self.instance_members.insert(id);
        }
        let inside = confine(self.setting.info.layout().bounds(), before, &mut fields.body);
        self.effects.refused.positions += u64::from(!inside);
        if fields.wake != wake {
            // A wake set for now or earlier would otherwise let one entity hold up the tick.
            fields.wake = fields.wake.map(|due| due.max(tick + 1));
        }
        if std::mem::take(&mut entity.marks.changed) {
            self.note(key, Dirty::Changed);
        }
        self.queue_timer(key);
        self.touch(key);
        let Some(why) = fatal else { return Ok(result) };
        codec::discard(result);
        Err(why)
    }
}
