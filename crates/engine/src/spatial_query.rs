//! Answers a hook's spatial queries from the public world, at the end of the last tick or, for lag
//! compensation, at a sub-tick before that. Local entities and ghosts look alike.

use zoneweave::internal::{Found, OtherExt, Placed, Pose, View, Viewpoint};
use zoneweave::{EntityId, Game, Other, State, Tick, Vec3};

use crate::{PublicWorld, Slot, SubTick};

/// The fastest that an entity may move, in millimetres a millisecond, and still be found in the past.
const MAX_SPEED_MM_PER_MS: u64 = 50;
const MAX_SLACK_MM: u64 = 100_000;

/// How far an entity may have moved between the viewpoint's time and its position in the grid.
#[inline]
fn slack_mm(viewpoint: &Viewpoint, now: Tick) -> i32 {
    let age_ticks = (now - 1).since(SubTick(viewpoint.sub_tick).tick());
    let age_ms = age_ticks * 1000 / u64::from(viewpoint.tick_rate_hz);
    (age_ms * MAX_SPEED_MM_PER_MS).min(MAX_SLACK_MM) as i32
}

/// How one viewpoint sees the public world.
///
/// A rider's reach is measured from its carrier. It sees the past as that was relative to its deck, moved to
/// where the deck is now, because its own body is there.
struct Lens<'a, P> {
    world: &'a PublicWorld<P>,
    me: EntityId,
    sub_tick: SubTick,
    origin: Vec3,
    /// The pose of the viewer's carrier at `sub_tick` and now, if they differ.
    poses: Option<(Pose, Pose)>,
}

impl<'a, P: State> Lens<'a, P> {
    #[inline]
    fn new(world: &'a PublicWorld<P>, viewpoint: &Viewpoint) -> Self {
        let (me, sub_tick) = (viewpoint.me, SubTick(viewpoint.sub_tick));
        let mut lens = Lens { world, me, sub_tick, origin: viewpoint.origin, poses: None };
        if world.has_riders()
            && let Some(carrier) = world.slot_of(me).and_then(|slot| world.carrier_of(slot))
            && let Some(now) = world[carrier].history.pose(SubTick::of(world.tick() - 1))
        {
            lens.origin = now.origin;
            let then = world[carrier].history.pose(sub_tick);
            lens.poses = then.filter(|then| *then != now).map(|then| (then, now));
        }
        world.reach().note_search(lens.origin);
        lens
    }

    #[inline]
    fn place(&self, slot: Slot) -> Option<(Placed, &'a P)> {
        self.world.place(slot, self.sub_tick).filter(|_| self.world[slot].id != self.me)
    }

    fn is_in_reach(&self, placed: &Placed) -> bool {
        self.world.reach().limit_mm().is_none_or(|reach_mm| {
            let pose = placed.frame.carrier().and_then(|id| self.world.pose(id, self.sub_tick));
            pose.map_or(placed.pos, |pose| pose.origin).within(reach_mm, self.origin)
        })
    }

    #[inline]
    fn show<G: Game<Public = P>>(&self, slot: Slot, placed: Placed, public: &'a P) -> Other<'a, G> {
        let placed = self.poses.map_or(placed, |(then, now)| placed.carried(then, now));
        Other::placed(self.world[slot].id, placed, public)
    }
}

impl<G: Game> View<G> for PublicWorld<G::Public> {
    fn get(&self, viewpoint: &Viewpoint, id: EntityId) -> Option<Other<'_, G>> {
        let (lens, slot) = (Lens::new(self, viewpoint), self.slot_of(id)?);
        let (placed, public) = lens.place(slot)?;
        lens.is_in_reach(&placed).then(|| lens.show(slot, placed, public))
    }

    fn near<'a>(
        &'a self,
        viewpoint: &Viewpoint,
        center: Vec3,
        radius_mm: i32,
        found: &mut Found<'a, G>,
    ) {
        let (lens, reach) = (Lens::new(self, viewpoint), self.reach());
        let is_cut = reach.limit_mm().is_some_and(|reach_mm| {
            !center.within(reach_mm.saturating_sub(radius_mm), lens.origin)
        });
        if is_cut {
            reach.note_cut();
        }
        let center_then =
            lens.poses.map_or(center, |(then, now)| then.pos_to_world(now.pos_to_local(center)));
        let search_mm = radius_mm.saturating_add(slack_mm(viewpoint, self.tick()));
        self.grid().visit(center_then, search_mm, |slot, _| {
            if let Some((placed, public)) = lens.place(slot)
                && placed.pos.within(radius_mm, center_then)
                && (!(is_cut || placed.frame.carrier().is_some()) || lens.is_in_reach(&placed))
            {
                found.push(lens.show(slot, placed, public));
            }
        });
        found.sort_unstable_by_key(|other| {
            let offset = other.pos - center;
            (offset.dot(offset), other.id)
        });
    }
}
