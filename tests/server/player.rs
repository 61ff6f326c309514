//! One player, on the client library.

use std::time::{Duration, Instant};

use zoneweave::{State, Vec3};
use zoneweave_arena::{Arena, Input};
use zoneweave_client::{Client, Options, Status};
use zoneweave_tests::wait_until;

pub struct Player {
    client: Client<Arena>,
    start: Instant,
}

impl Player {
    /// Returns once the player is in the world, or has been refused.
    pub fn log_in(options: &Options, token: &str) -> Player {
        let client = Client::connect(options, token.trim()).unwrap();
        let mut player = Player { client, start: Instant::now() };
        player.walk_until(0, "a login is answered", |client| client.status() != Status::Connecting);
        player
    }

    pub fn status(&self) -> Status {
        self.client.status()
    }

    /// Stands still until the session ends, and says how it did.
    pub fn wait_until_disconnected(&mut self) -> Status {
        self.walk_until(0, "the session ends", |client| {
            matches!(client.status(), Status::Disconnected(_))
        });
        self.status()
    }

    /// Stands still until the player is in an instance, or is out of one.
    pub fn wait_until_inside(&mut self, inside: bool) {
        self.walk_until(0, "the player has gone over", |client| client.visit().is_some() == inside);
    }

    /// Stands still until the player is on a WebSocket, or on QUIC.
    pub fn wait_until_on_websocket(&mut self, is_websocket: bool) {
        self.walk_until(0, "the client has changed over", |client| {
            client.status() == Status::Playing && client.stats().is_websocket == is_websocket
        });
    }

    /// Where the server has the player.
    pub fn position(&self) -> Vec3 {
        self.client.server_position().expect("the player is not in the world")
    }

    /// Walks at least this far, and stands until the server has long stopped moving the player.
    pub fn walk_east(&mut self, distance_mm: i32) {
        let goal_mm = self.position().x + distance_mm;
        self.walk_until(1, "the player arrives", |client| {
            client.server_position().is_some_and(|position| position.x >= goal_mm)
        });
        let mut last_move = (None, 0);
        self.walk_until(0, "the player stands", |client| {
            if last_move.0 != client.server_position() {
                last_move = (client.server_position(), client.stats().acks);
            }
            client.stats().acks >= last_move.1 + 45
        });
    }

    /// Logs out and closes the socket, as a program does that then exits.
    pub fn quit(mut self) {
        assert!(self.client.leave_and_wait(Duration::from_secs(30)));
    }

    fn walk_until(&mut self, east: i8, what: &str, mut done: impl FnMut(&Client<Arena>) -> bool) {
        wait_until(what, || {
            self.client.poll(self.start.elapsed(), |_| Input { east, ..Input::zero() });
            while self.client.next_event().is_some() {}
            done(&self.client)
        });
    }
}
