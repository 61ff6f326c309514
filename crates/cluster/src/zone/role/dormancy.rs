//! Lets a zone in which nothing can happen leave its ticks out, so that empty ground costs little.
//!
//! A dormant zone runs a tick when a timer is due, and one now and then so that its neighbours hear from
//! it. Anything that arrives for it to act on wakes it. The ticks that it left out count as game time.

use zoneweave::Tick;
use zoneweave::internal::WorldInfoExt;

use crate::zone::context::Context;
use crate::zone::persistence::Persistence;
use crate::zone::world::AnyWorld;

/// A dormant zone runs a tick at least this often. Keep it well below `EXPIRE_US` in
/// `ghosts/receiver.rs`, after which a neighbour removes this zone's ghosts.
const PERIOD_MS: u64 = 2000;

#[derive(Default)]
pub struct Dormancy {
    until: Option<Tick>,
    /// The zone was dormant right up to the tick that is running.
    interrupted: bool,
}

impl Dormancy {
    /// While the zone is dormant: the next tick that it will run.
    pub fn until(&self) -> Option<Tick> {
        self.until
    }

    /// Puts the next tick off. Call it after a tick that has left every part idle.
    pub fn begin(&mut self, world: &dyn AnyWorld, persistence: &Persistence, cx: &Context) {
        // Each zone has its own phase in the period, so that they do not all tick together.
        let (now, period) = (world.tick(), cx.info.ticks(PERIOD_MS));
        let periodic = now + (period - (now.0 + u64::from(cx.zone.0)) % period);
        let game_time_commit =
            world.counts_game_time().then(|| cx.info.tick_at(persistence.game_time_due_us()) + 1);
        let until =
            [world.next_timer(), game_time_commit].into_iter().flatten().fold(periodic, Ord::min);
        self.until = Some(until).filter(|until| *until > now + 1);
    }

    /// Has the next tick come at this one, if that is sooner.
    pub fn end_by(&mut self, tick: Tick) {
        self.until = self.until.map(|until| until.min(tick));
    }

    /// Goes on as if the zone had run every tick until now.
    pub fn wake(&mut self, world: &mut dyn AnyWorld, persistence: &mut Persistence, cx: &Context) {
        if let Some(until) = self.until.take() {
            world.idle_through(cx.info.tick_at(cx.now_us()).min(until - 1));
            persistence.mark_clean(cx.now_us());
        }
    }

    /// Call it before each tick, and before [`wake`](Self::wake).
    pub fn on_tick(&mut self) {
        self.interrupted = self.until.is_some();
    }

    /// Whether the tick that is running is one of a dormant zone's few.
    pub fn is_dormant_tick(&self) -> bool {
        self.interrupted
    }
}
