//! What kind of zone this is, and the state that only that kind has.

mod activity;
mod dormancy;
mod instance;
mod recipe;
mod rest;
mod slots;
#[cfg(test)]
mod tests;
mod unloading;

use zoneweave::{State, Tick};

use self::activity::Activity;
use self::dormancy::Dormancy;
pub use self::instance::InstanceState;
pub use self::recipe::{InstanceRecipe, ZoneMaps};
use self::unloading::Unloading;
use super::context::Context;
use super::ghosts::{GhostMirrors, Ghosts};
use crate::Start;

/// `P` is the game's public state.
pub enum Role<P> {
    /// A square of the world's grid. It has neighbours, and lasts as long as the world, loaded or not.
    Grid(Grid<P>),
    /// A map of its own, with slots for players. It closes or rests once they have left.
    Instance(InstanceState),
    /// It has named entities, and no ground or players. It lives as long as the world.
    Partition(Dormancy),
}

pub struct Grid<P> {
    pub ghosts: Box<Ghosts>,
    pub mirrors: GhostMirrors<P>,
    pub dormancy: Dormancy,
    pub activity: Activity,
    pub unloading: Unloading,
}

impl<P: State> Role<P> {
    pub fn new(instance: Option<InstanceState>, start: &Start, cx: &Context) -> Self {
        match instance {
            Some(instance) => Role::Instance(instance),
            None if cx.is_partition() => Role::Partition(Dormancy::default()),
            None => {
                let (mut ghosts, unloading) =
                    (Box::new(Ghosts::new(cx)), Unloading::new(start, cx));
                if start.snapshot.number > 0 && !unloading.had_unloaded() {
                    ghosts.feed_every_neighbour(cx.now_us());
                }
                let (dormancy, activity) = Default::default();
                let mirrors = GhostMirrors::new();
                Role::Grid(Grid { ghosts, mirrors, dormancy, activity, unloading })
            }
        }
    }

    pub fn instance(&self) -> Option<&InstanceState> {
        match self {
            Role::Grid(_) | Role::Partition(_) => None,
            Role::Instance(instance) => Some(instance),
        }
    }

    /// Only an instance ever closes.
    pub fn is_open(&self) -> bool {
        self.instance().is_none_or(InstanceState::is_open)
    }

    /// While the zone is dormant: the next tick that it will run.
    pub fn dormant_until(&self) -> Option<Tick> {
        match self {
            Role::Grid(Grid { dormancy, .. }) | Role::Partition(dormancy) => dormancy.until(),
            Role::Instance(_) => None,
        }
    }

    pub fn split_mut(&mut self) -> (Option<&mut InstanceState>, Option<&mut Ghosts>) {
        match self {
            Role::Grid(grid) => (None, Some(&mut *grid.ghosts)),
            Role::Instance(instance) => (Some(instance), None),
            Role::Partition(_) => (None, None),
        }
    }

    pub fn ghosts_mut(&mut self) -> Option<&mut Ghosts> {
        if let Role::Grid(grid) = self { Some(&mut *grid.ghosts) } else { None }
    }

    pub fn unloading_mut(&mut self) -> Option<&mut Unloading> {
        if let Role::Grid(grid) = self { Some(&mut grid.unloading) } else { None }
    }

    pub fn dormancy_mut(&mut self) -> Option<&mut Dormancy> {
        match self {
            Role::Grid(Grid { dormancy, .. }) | Role::Partition(dormancy) => Some(dormancy),
            Role::Instance(_) => None,
        }
    }

    /// An instance is never idle, since it must notice when to close.
    pub fn is_idle(&self) -> bool {
        match self {
            Role::Grid(grid) => grid.ghosts.is_idle(),
            Role::Instance(_) => false,
            Role::Partition(_) => true,
        }
    }

    pub fn check_invariants(&self) {
        match self {
            Role::Grid(grid) => grid.ghosts.check_invariants(),
            Role::Instance(instance) => instance.check_invariants(),
            Role::Partition(_) => {}
        }
    }
}
