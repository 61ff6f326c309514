//! The [`Harness`]'s requests from clients and from the backend: commands, queries and subscriptions.

use zoneweave::{EntityId, Game, LimitError, Name};
use zoneweave_wire::MAX_COMMAND;

use super::replies::{Answer, Sender};
use super::{Harness, assert_client_can_send};

impl<G: Game> Harness<G> {
    /// Runs [`Game::command`], and gives the reply. An error is what the client would be told as a
    /// failure: the hook was undone, or with [`LimitError::TooLarge`] it stands but its reply is over 1 MiB.
    ///
    /// If the reply is [deferred](zoneweave::Zone::defer_reply), ticks are run until it comes.
    ///
    /// # Panics
    /// If this is not a connected player, the command is larger or deeper than a client can send, or a deferred
    /// reply does not come within 30 s.
    #[track_caller]
    pub fn command(
        &mut self,
        player: EntityId,
        command: G::Command,
    ) -> Result<G::Reply, LimitError> {
        let number = self.run_command(player, command);
        self.await_reply(number)
    }

    /// As [`command`](Harness::command), but it runs one tick and does not wait. The reply is listed in
    /// [`Outcome::replies`](crate::Outcome::replies) when it comes.
    #[track_caller]
    pub fn start_command(&mut self, player: EntityId, command: G::Command) {
        self.run_command(player, command);
    }

    /// As [`command`](Harness::command), for [`Game::backend_command`]. It takes any entity, even a player who
    /// is offline.
    ///
    /// # Panics
    /// If there is no such entity, or a deferred reply does not come within 30 s.
    #[track_caller]
    pub fn backend_command(
        &mut self,
        id: EntityId,
        command: G::Command,
    ) -> Result<G::Reply, LimitError> {
        let number = self.after_inputs(|zone| zone.command(id, Sender::Backend, command));
        let Some(number) = number else { panic!("there is no entity {id}") };
        self.await_reply(number)
    }

    /// Runs [`Game::query`]. It gives `None` if the entity refuses, or does not exist.
    ///
    /// # Panics
    /// If this is not a connected player, or the command is larger or deeper than a client can send.
    #[track_caller]
    pub fn query(
        &mut self,
        player: EntityId,
        name: &Name,
        command: G::Command,
    ) -> Option<G::Reply> {
        self.assert_connected(player);
        assert_client_can_send("query", &command, MAX_COMMAND);
        let player = player.player().expect("only a player is connected");
        self.after_inputs(|zone| zone.partition_mut().query(name.id(), player, command))
    }

    /// What [`Game::may_subscribe`] says. It is false if the entity does not exist, or `player` is not a player.
    pub fn may_subscribe(&self, player: EntityId, name: &Name) -> bool {
        let both = self.get(name.id()).zip(player.player());
        both.is_some_and(|(entity, player)| self.game().may_subscribe(entity, player))
    }

    /// Runs one tick, and returns the command's number.
    #[track_caller]
    fn run_command(&mut self, player: EntityId, command: G::Command) -> u64 {
        self.assert_connected(player);
        assert_client_can_send("command", &command, MAX_COMMAND);
        self.tick_with(|zone| {
            let number = zone.command(player, Sender::Client, command);
            zone.run_inputs(None);
            number.expect("a player cannot despawn")
        })
    }

    #[track_caller]
    fn await_reply(&mut self, number: u64) -> Result<G::Reply, LimitError> {
        loop {
            match self.zone.answer_to(number) {
                Some(Answer::Reply(reply)) => return Ok(reply.clone()),
                Some(Answer::Undone(why)) => return Err(*why),
                Some(Answer::TooLarge) => return Err(LimitError::TooLarge),
                Some(Answer::Unanswered) => panic!("a deferred reply did not come within 30 s"),
                None => self.run_idle_tick(),
            }
        }
    }
}
