//! What kind of zone this is, and the state that only that kind has.

mod dormancy;
mod instance;
mod recipe;
mod slots;
#[cfg(test)]
mod tests;

use zoneweave::{State, Tick};

use self::dormancy::Dormancy;
pub use self::instance::InstanceState;
pub use self::recipe::InstanceRecipe;
use super::context::Context;
use super::ghosts::{GhostMirrors, Ghosts};

/// `P` is the game's public state.
pub enum Role<P> {
    /// A square of the world's grid. It has neighbours, and lives as long as the world.
    Grid(Grid<P>),
    /// A map of its own, with slots for players. It closes once they have left.
    Instance(InstanceState),
}

pub struct Grid<P> {
    pub ghosts: Ghosts,
    pub mirrors: GhostMirrors<P>,
    pub dormancy: Dormancy,
}

impl<P: State> Role<P> {
    pub fn new(instance: Option<InstanceState>, cx: &Context) -> Self {
        match instance {
            Some(instance) => Role::Instance(instance),
            None => Role::Grid(Grid {
                ghosts: Ghosts::new(cx),
                mirrors: GhostMirrors::new(),
                dormancy: Dormancy::default(),
            }),
        }
    }

    pub fn instance(&self) -> Option<&InstanceState> {
        match self {
            Role::Grid(_) => None,
            Role::Instance(instance) => Some(instance),
        }
    }

    /// A zone of the grid is always open.
    pub fn is_open(&self) -> bool {
        self.instance().is_none_or(InstanceState::is_open)
    }

    /// While the zone is dormant: the next tick that it will run.
    pub fn dormant_until(&self) -> Option<Tick> {
        match self {
            Role::Grid(grid) => grid.dormancy.until(),
            Role::Instance(_) => None,
        }
    }

    /// An instance is never idle, since it must notice when to close.
    pub fn is_idle(&self) -> bool {
        match self {
            Role::Grid(grid) => grid.ghosts.is_idle(),
            Role::Instance(_) => false,
        }
    }

    pub fn check_invariants(&self) {
        match self {
            Role::Grid(grid) => grid.ghosts.check_invariants(),
            Role::Instance(instance) => instance.check_invariants(),
        }
    }
}
