//! The solids and carriers that the client knows of, for prediction.
//!
//! They are kept apart from interpolation, which forgets what it has drawn: a replay needs each solid as it
//! was for every pending input. They outlast a view, so that a gate stays shut during a handoff.

use std::collections::BTreeMap;

use zoneweave::internal::{Found, Pose, SolidView, solid_extent_mm};
use zoneweave::{EntityId, Game, Other, State, Tick, Vec3};
use zoneweave_engine::{StateHistory, SubTick, Version, scene_tick, solid_at};
use zoneweave_mirror::{Change, Mirror};
use zoneweave_wire::record::Record;
use zoneweave_wire::{Subject, Welcome};

/// More than the longest rewind.
const REMEMBERED_MS: u64 = 2000;
/// A solid of an earlier view is forgotten after this long, even if the new view is still not complete.
const UNCONFIRMED_MS: u64 = 5000;

struct Solid<P> {
    history: StateHistory<P>,
    /// `None` until the present view has it.
    net_id: Option<usize>,
}

impl<P: State> Solid<P> {
    /// Makes a version the latest. A new view may give one that is no newer than the history, as after a
    /// crash, and it is the new view's zone that will judge the inputs.
    fn set_latest(&mut self, version: Version<'_, P>) {
        let record = Record::from(version);
        if record.since > self.history.latest().since {
            record.extend(&mut self.history);
            return;
        }
        let since = record.since;
        let earlier = self.history.versions().take_while(|version| version.since < since);
        let mut records = earlier.map(Record::from).chain([record]);
        let mut history = records.next().expect("it has the new version").into_history();
        records.for_each(|record| _ = record.extend(&mut history));
        self.history = history;
    }
}

pub struct KnownSolids<G: Game> {
    me: EntityId,
    /// Every entity in view that is or has been a solid.
    solids: BTreeMap<EntityId, Solid<G::Public>>,
    /// The zones' rewind limit, in sub-ticks.
    rewind: u64,
    remembered_ticks: u64,
    unconfirmed_ticks: u64,
    /// When to give up the solids of earlier views, while there may be any.
    confirm_by: Option<Tick>,
}

impl<G: Game> KnownSolids<G> {
    pub fn new(welcome: &Welcome) -> Self {
        let mut solids = KnownSolids {
            me: welcome.player.into(),
            solids: BTreeMap::new(),
            rewind: 0,
            remembered_ticks: welcome.world.ticks(REMEMBERED_MS),
            unconfirmed_ticks: welcome.world.ticks(UNCONFIRMED_MS),
            confirm_by: None,
        };
        solids.set_rewind(welcome);
        solids
    }

    pub fn set_rewind(&mut self, welcome: &Welcome) {
        let rate_hz = u64::from(welcome.world.tick_rate_hz());
        self.rewind = welcome.rewind_ms.saturating_mul(SubTick::TICK * rate_hz) / 1000;
    }

    /// Call it on a change of map.
    pub fn clear(&mut self) {
        self.solids.clear();
    }

    /// A new view has begun. Every solid stays until that view is complete.
    pub fn begin_view(&mut self, tick: Tick) {
        self.solids.values_mut().for_each(|solid| solid.net_id = None);
        self.confirm_by = Some(tick + self.unconfirmed_ticks);
    }

    /// After a snapshot's changes: forgets the solids of earlier views, if this one is `complete` without them.
    pub fn end_snapshot(&mut self, tick: Tick, complete: bool) {
        if self.confirm_by.take_if(|due| complete || *due < tick).is_some() {
            self.solids.retain(|_, solid| solid.net_id.is_some());
        }
    }

    /// Takes what has changed in a view's mirror.
    pub fn follow(&mut self, game: &G, changes: Option<(&Mirror<G>, &[Change])>) {
        let Some((mirror, changes)) = changes else { return };
        for change in changes {
            match *change {
                Change::Shown(net_id) => self.update(game, mirror, net_id),
                Change::Removed(net_id, id) => self.remove(net_id, id),
                Change::TooLarge(Subject::Entity(net_id, id))
                    if mirror.entity(net_id).is_none() =>
                {
                    self.solids.remove(&id);
                }
                Change::TooLarge(_) | Change::Private => {}
            }
        }
    }

    fn update(&mut self, game: &G, mirror: &Mirror<G>, net_id: usize) {
        let Some((id, history)) = mirror.entity(net_id) else { return };
        let latest = history.latest();
        if let Some(solid) = self.solids.get_mut(&id) {
            solid.net_id = Some(net_id);
            solid.set_latest(latest);
            solid.history.forget_before(mirror.tick() - self.remembered_ticks);
        } else if solid_extent_mm(game, latest.state, latest.body.frame.deck()).is_some()
            && id != self.me
        {
            // The earlier versions say since when it has been a solid.
            self.solids.insert(id, Solid { history: history.clone(), net_id: Some(net_id) });
        }
    }

    /// Forgets a solid, unless it has since come back under another net id.
    fn remove(&mut self, net_id: usize, id: EntityId) {
        if self.solids.get(&id).is_some_and(|solid| solid.net_id == Some(net_id)) {
            self.solids.remove(&id);
        }
    }

    fn get(&self, id: EntityId, tick: Tick) -> Option<Other<'_, G>> {
        solid_at(id, tick, &|id| self.solids.get(&id).map(|solid| &solid.history))
    }

    /// Where a carrier was at a tick.
    pub fn pose(&self, carrier: EntityId, tick: Tick) -> Option<Pose> {
        Pose::of_other(&self.get(carrier, tick)?)
    }

    /// Where a carrier was when it was last heard of.
    pub fn latest_pose(&self, carrier: EntityId) -> Option<Pose> {
        Pose::of(self.solids.get(&carrier)?.history.latest().body)
    }

    /// The solids that the zone will give to the input for `tick`, which was made while `seen` was drawn.
    pub fn for_input(&self, tick: Tick, seen: Option<SubTick>) -> impl SolidView<G> {
        SolidsAt { known: self, tick: scene_tick(tick, seen, self.rewind) }
    }
}

struct SolidsAt<'a, G: Game> {
    known: &'a KnownSolids<G>,
    tick: Tick,
}

impl<G: Game> SolidView<G> for SolidsAt<'_, G> {
    fn carrier(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.known.get(id, self.tick)
    }

    fn candidates<'a>(&'a self, _: Vec3, found: &mut Found<'a, G>) {
        found.extend(self.known.solids.keys().filter_map(|id| self.known.get(*id, self.tick)));
    }
}
