//! The commands that a game gives the fault simulator's hostile player and bystander.

use std::marker::PhantomData;

use zoneweave::Game;
use zoneweave_sim::storm::HostileCommands;

/// The worst that a player can do with a game's own commands. See [`Workload::hostility`](crate::Workload::hostility).
///
/// The simulator adds a bystander, who is player 2,000,000, and a hostile player with a higher number.
/// Beside these commands, the hostile player sends packets and messages of random bytes.
#[derive(Debug)]
#[must_use]
pub struct Hostility<G: Game> {
    commands: HostileCommands,
    game: PhantomData<G::Command>,
}

impl<G: Game> Hostility<G> {
    /// Both players log in with this [`Login::data`](zoneweave::Login::data). The bystander sends
    /// `harmless` again and again.
    pub fn new(login_data: impl Into<String>, harmless: G::Command) -> Self {
        let commands = HostileCommands {
            login_data: login_data.into(),
            harmless: Box::new(harmless),
            floods: Vec::new(),
            spawns: Vec::new(),
        };
        Hostility { commands, game: PhantomData }
    }

    /// Adds a command that the hostile player may start sending 20 times a second.
    pub fn player(mut self, command: G::Command) -> Self {
        self.commands.floods.push(Box::new(command));
        self
    }

    /// Adds a command that the hostile player may send once, which makes a hostile entity.
    pub fn entity(mut self, command: G::Command) -> Self {
        self.commands.spawns.push(Box::new(command));
        self
    }

    pub(crate) fn into_commands(self) -> HostileCommands {
        self.commands
    }
}
