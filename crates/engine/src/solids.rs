//! The solids that `predict_in` sees: which tick a scene shows, and an index of the replicas that can be in one.
//!
//! The index lists at least every replica that was a solid at a tick which a scene can show. A scene then
//! takes the exact ones from their state histories, so it does not depend on how the index came about.

use std::collections::BTreeMap;

use zoneweave::internal::{Found, OtherExt, SOLID_MARGIN_MM, SolidView, solid_extent_mm};
use zoneweave::{Body, Entity, EntityId, Game, Other, State, Tick, Vec3};

use crate::{Grid, PublicWorld, Setting, Slot, StateHistory, SubTick};

/// The most time that a player makes up after a handoff. Their scenes are that much older.
const MAX_MADE_UP_MS: u64 = 1000;
/// Each grid has the solids of up to this extent, so that one ship does not widen the search for every door.
const EXTENTS_MM: [i32; 4] = [4000, 32_000, 256_000, i32::MAX];

/// The tick whose solids an input meets. `seen` is the time that its client was drawing, and `rewind` is the
/// rewind limit in sub-ticks. It is a whole tick, so that a client needs no later version to agree.
#[inline]
pub fn scene_tick(tick: Tick, seen: Option<SubTick>, rewind: u64) -> Tick {
    let oldest = SubTick::of(tick).before(rewind);
    seen.map_or(tick, |seen| seen.max(oldest).tick()).min(tick - 1)
}

/// An entity as a scene of `tick` has it. Before its history begins, it is as it was then: a history also
/// begins when a zone starts, and no gate must stand open for that.
pub fn solid_at<'a, G: Game>(
    id: EntityId,
    tick: Tick,
    history_of: &dyn Fn(EntityId) -> Option<&'a StateHistory<G::Public>>,
) -> Option<Other<'a, G>> {
    let history = history_of(id)?;
    let pose_of = |carrier| history_of(carrier)?.pose(SubTick::of(tick));
    let (placed, public) =
        history.place(SubTick::of(tick.max(history.earliest().since)), pose_of)?;
    Some(Other::placed(id, placed, public))
}

struct Listed {
    extent_mm: i32,
    /// Its grid, as an index into [`EXTENTS_MM`].
    grid: usize,
    /// The last tick in which it moved or changed, until that is older than any scene.
    changed: Option<Tick>,
}

/// Finds the solids near a position, at a cost that does not depend on the other entities there.
pub(crate) struct SolidIndex {
    /// How many ticks before the running one a scene can show.
    window: u64,
    listed: BTreeMap<Slot, Listed>,
    /// When to look for the solids that have come to rest.
    next_sweep: Tick,
    /// Empty until there is a solid.
    grids: Vec<Grid>,
    /// How many of this tick's touched slots have been looked at.
    followed: usize,
}

impl SolidIndex {
    pub fn new(setting: &Setting) -> SolidIndex {
        SolidIndex {
            window: setting.rewind / SubTick::TICK + setting.info.ticks(MAX_MADE_UP_MS) + 2,
            listed: BTreeMap::new(),
            next_sweep: Tick(0),
            grids: Vec::new(),
            followed: 0,
        }
    }

    pub fn has_had_any(&self) -> bool {
        !self.grids.is_empty()
    }

    /// Takes in the ghosts and the entities that have come or changed since the last call in this tick.
    #[inline]
    pub fn follow<G: Game>(&mut self, game: &G, world: &PublicWorld<G::Public>) {
        while let Some(&slot) = world.touched().get(self.followed) {
            self.followed += 1;
            let latest = || {
                let version = world[slot].history.latest();
                solid_extent_mm(game, version.state, version.body.frame.deck())
            };
            if self.listed.contains_key(&slot) || world.watch(slot, latest).is_some() {
                self.relist(game, world, slot, Some(world.tick()));
            }
        }
    }

    /// Call it just before the public world begins a tick, which frees the slots that were removed.
    pub fn begin<G: Game>(&mut self, game: &G, world: &PublicWorld<G::Public>) {
        self.follow(game, world);
        self.followed = 0;
        if !self.listed.is_empty() {
            for &slot in world.touched().iter().filter(|slot| world[**slot].removed) {
                self.place(slot, world[slot].pos, None);
            }
        }
    }

    /// Takes in all that a tick did, once the public world has finished it.
    pub fn finish<G: Game>(&mut self, game: &G, world: &PublicWorld<G::Public>) {
        self.followed = 0;
        self.follow(game, world);
        if world.tick() >= self.next_sweep {
            for slot in self.sweep(world.tick()) {
                self.relist(game, world, slot, None);
            }
        }
    }

    /// Lists the solids of a restored world, those that have lately ceased to be solid too.
    pub fn rebuild<G: Game>(&mut self, game: &G, world: &PublicWorld<G::Public>) {
        for (slot, _) in world.replicas() {
            self.relist(game, world, slot, Some(world.tick()));
        }
    }

    /// The most that a replica has lately extended from its position, if it is or lately was a solid.
    #[inline]
    pub fn extent_mm(&self, slot: Slot) -> Option<i32> {
        self.listed.get(&slot).map(|listed| listed.extent_mm)
    }

    /// The slots whose last change no scene can look back on any more.
    fn sweep(&mut self, now: Tick) -> Vec<Slot> {
        self.next_sweep = now + self.window;
        let has_settled = |listed: &Listed| listed.changed.is_some_and(|at| at + self.window < now);
        self.listed
            .iter()
            .filter(|(_, listed)| has_settled(listed))
            .map(|(slot, _)| *slot)
            .collect()
    }

    #[inline(never)]
    fn relist<G: Game>(
        &mut self,
        game: &G,
        world: &PublicWorld<G::Public>,
        slot: Slot,
        changed: Option<Tick>,
    ) {
        let (replica, first) = (&world[slot], world.tick() - self.window);
        let extent = || {
            let versions = spans(&replica.history, first, world.tick());
            versions
                .filter_map(|(from, _, state)| solid_extent_mm(game, state, from.frame.deck()))
                .max()
        };
        let extent_mm = if replica.removed { None } else { world.watch(slot, extent) };
        let listed = extent_mm.map(|extent_mm| {
            let travel_mm = travel_mm(world, &replica.history, replica.pos, first, true);
            let grid =
                EXTENTS_MM.partition_point(|most| *most < extent_mm.saturating_add(travel_mm));
            Listed { extent_mm, grid, changed }
        });
        self.place(slot, replica.pos, listed);
    }

    fn place(&mut self, slot: Slot, pos: Vec3, listed: Option<Listed>) {
        let grid = listed.as_ref().map(|listed| listed.grid);
        let before = match listed {
            Some(listed) => self.listed.insert(slot, listed),
            None => self.listed.remove(&slot),
        };
        if let Some(before) = before.filter(|before| Some(before.grid) != grid) {
            self.grids[before.grid].remove(slot);
        }
        if let Some(grid) = grid {
            let cell_mm = |most: &i32| (*most).clamp(16_000, 1_000_000).unsigned_abs();
            let missing = EXTENTS_MM.iter().skip(self.grids.len());
            self.grids.extend(missing.map(|most| Grid::new(cell_mm(most))));
            self.grids[grid].place(slot, pos);
        }
    }

    fn visit(&self, center: Vec3, visit: &mut dyn FnMut(Slot)) {
        for (grid, most) in self.grids.iter().zip(EXTENTS_MM).filter(|(grid, _)| !grid.is_empty()) {
            let radius_mm = most.saturating_add(SOLID_MARGIN_MM);
            grid.visit(center, radius_mm, |slot, pos| {
                if pos.within(radius_mm, center) {
                    visit(slot);
                }
            });
        }
    }
}

/// Each version that holds between two ticks: its first and last body in that time, and its state.
fn spans<P: State>(
    history: &StateHistory<P>,
    first: Tick,
    last: Tick,
) -> impl Iterator<Item = (Body, Body, &P)> {
    let (mut number, mut until) = (history.latest().number, Some(last));
    std::iter::from_fn(move || {
        let (version, end) = (history.numbered(number)?, until?);
        (number, until) =
            (number.wrapping_sub(1), (version.since > first).then(|| version.since - 1));
        Some((version.body_at(first), version.body_at(end), version.state))
    })
}

/// At least the farthest that an entity has been from `center` since a tick. A rider counts as anywhere on
/// its carrier, which rides nothing itself.
fn travel_mm<P: State>(
    world: &PublicWorld<P>,
    history: &StateHistory<P>,
    center: Vec3,
    first: Tick,
    may_ride: bool,
) -> i32 {
    let (mut farthest_mm, mut carried) = (0, None);
    for (from, to, _) in spans(history, first, world.tick()) {
        // The sum of the two parts is never less than the length, and takes no root.
        let away_mm = |origin: Vec3| {
            let parts =
                |pos: Vec3| pos.x.abs_diff(origin.x).saturating_add(pos.y.abs_diff(origin.y));
            i32::try_from(parts(from.pos).max(parts(to.pos))).unwrap_or(i32::MAX)
        };
        farthest_mm = farthest_mm.max(match from.frame.carrier().filter(|_| may_ride) {
            None => away_mm(center),
            Some(id) => {
                let carrier_mm = match (carried, world.slot_of(id)) {
                    (Some((known, carrier_mm)), _) if known == id => carrier_mm,
                    (_, Some(slot)) => travel_mm(world, &world[slot].history, center, first, false),
                    (_, None) => 0,
                };
                carried = Some((id, carrier_mm));
                away_mm(Vec3::ZERO).saturating_add(carrier_mm)
            }
        });
    }
    farthest_mm
}

/// A world's solids, as one player's client knew them at a tick.
pub(crate) struct WorldSolids<'a, G: Game> {
    pub game: &'a G,
    pub world: &'a PublicWorld<G::Public>,
    pub index: &'a SolidIndex,
    pub me: &'a Entity<G>,
    pub tick: Tick,
}

impl<'a, G: Game> WorldSolids<'a, G> {
    fn at(&self, id: EntityId, tick: Tick) -> Option<Other<'a, G>> {
        let world = self.world;
        solid_at(id, tick, &|id| {
            let replica = &world[world.slot_of(id)?];
            (!replica.removed).then_some(&replica.history)
        })
    }

    /// A client is never told of such a solid, and a correction would give it away. As in a view, a rider is
    /// concealed with its carrier, and a player's own carrier never is.
    fn is_concealed(&self, slot: Slot) -> bool {
        let conceals = |slot: Slot| {
            let replica = &self.world[slot];
            let reveals = |other| self.game.reveals(self.me, other);
            self.game.concealed(replica.history.latest().state)
                && self.me.ride().is_none_or(|ride| ride.carrier != replica.id)
                && !self.at(replica.id, self.world.tick() - 1).is_some_and(reveals)
        };
        conceals(slot) || self.world.carrier_of(slot).is_some_and(conceals)
    }
}

impl<G: Game> SolidView<G> for WorldSolids<'_, G> {
    fn carrier(&self, id: EntityId) -> Option<Other<'_, G>> {
        self.at(id, self.tick)
    }

    fn candidates<'a>(&'a self, center: Vec3, found: &mut Found<'a, G>) {
        self.index.visit(center, &mut |slot| {
            let replica = &self.world[slot];
            if !replica.removed && replica.id != self.me.id() && !self.is_concealed(slot) {
                found.extend(self.at(replica.id, self.tick));
            }
        });
    }
}
