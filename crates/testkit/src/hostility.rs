//! The commands that a game gives the fault simulator's hostile player and bystander.

use zoneweave::Game;
use zoneweave_sim::BuildId;
use zoneweave_sim::game::AnyCommand;
use zoneweave_sim::storm::HostileCommands;

/// The worst that a player can do with a game's own commands. See [`Workload::hostility`](crate::Workload::hostility).
///
/// The simulator adds a bystander, who is player 2,000,000, and a hostile player with a higher number.
/// Beside these commands, the hostile player sends packets and messages of random bytes.
#[derive(Debug)]
#[must_use]
pub struct Hostility<G: Game> {
    login_data: String,
    harmless: G::Command,
    floods: Vec<Box<dyn AnyCommand>>,
    spawns: Vec<Box<dyn AnyCommand>>,
}

impl<G: Game> Hostility<G> {
    /// Both players log in with this [`Login::data`](zoneweave::Login::data). The bystander sends
    /// `harmless` again and again.
    pub fn new(login_data: impl Into<String>, harmless: G::Command) -> Self {
        Hostility {
            login_data: login_data.into(),
            harmless,
            floods: Vec::new(),
            spawns: Vec::new(),
        }
    }

    /// Adds a command that the hostile player may start sending 20 times a second.
    pub fn player(mut self, command: G::Command) -> Self {
        self.floods.push(Box::new(command));
        self
    }

    /// Adds a command that the hostile player may send once, which makes a hostile entity.
    pub fn entity(mut self, command: G::Command) -> Self {
        self.spawns.push(Box::new(command));
        self
    }

    pub(crate) fn into_commands(self, build: BuildId) -> HostileCommands {
        let Hostility { login_data, harmless, floods, spawns } = self;
        HostileCommands { build, login_data, harmless: Box::new(harmless), floods, spawns }
    }
}
