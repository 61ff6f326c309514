//! A bot that opens the gate, takes the ferry, and strolls on its deck.

use zoneweave::{Bot, Rng, Sight, Vec3};

use super::{near, towards};
use crate::Quest;
use crate::gate::{self, GATE_REACH_MM};
use crate::state::*;

pub struct Passenger {
    rng: Rng,
    /// Where it wants to stand, from the ferry's middle.
    place: Vec3,
    /// For a reply, so that commands do not pile up while a server is away.
    waiting: bool,
}

impl Passenger {
    pub fn new(seed: u64) -> Passenger {
        Passenger { rng: Rng::new(seed), place: Vec3::ZERO, waiting: false }
    }
}

impl Bot<Quest> for Passenger {
    fn input(&mut self, sight: &Sight<'_, Quest>) -> Keys {
        let (Some(lake), pos) = (&sight.game.lake, sight.me.body.pos) else {
            return Keys::default();
        };
        if self.rng.chance(1, 120) {
            self.place = Vec3::new(self.rng.between(-1500, 1500), self.rng.between(-900, 900), 0);
        }
        // The road leads straight to the pier, and the ferry moors at its end.
        let down_the_road = Vec3::new(lake.water.middle.x, pos.y - 1000, 0);
        let ferry = near(sight, Kind::Ferry, 4000).next();
        towards(sight, ferry.map_or(down_the_road, |ferry| ferry.pos + self.place))
    }

    fn command(&mut self, sight: &Sight<'_, Quest>) -> Option<Order> {
        let mut gates = near(sight, Kind::Gate, GATE_REACH_MM / 2);
        if self.waiting || !gates.any(|gate| gate::is_shut(gate.public)) {
            return None;
        }
        self.waiting = true;
        Some(Order::SetGate(true))
    }

    fn reply(&mut self, _: &Reply) {
        self.waiting = false;
    }

    fn failed(&mut self) {
        self.waiting = false;
    }
}
