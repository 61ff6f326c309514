//! A player on the real client.

use std::time::Instant;

use quest::{DONE, Keys, Order, Place, Quest, Reply};
use zoneweave_client::{Client, ClientEvent, Options};

use crate::processes::{World, wait_until};

pub struct Hero {
    client: Client<Quest>,
    start: Instant,
}

impl Hero {
    pub fn log_in(world: &World, player: u64) -> Hero {
        let options = Options::new([world.gateway()]).insecure_dev();
        let client = Client::connect(&options, world.token(player)).unwrap();
        let mut hero = Hero { client, start: Instant::now() };
        hero.stand_until("the hero is in", |client| client.me().is_some());
        hero
    }

    #[track_caller]
    pub fn command(&mut self, order: Order) -> Reply {
        let (sent, mut reply) = (self.client.command(&order).unwrap(), None);
        self.stand_until("the reply comes", |client| {
            reply = std::iter::from_fn(|| client.next_event()).find_map(|event| match event {
                ClientEvent::Reply(id, reply) if id == sent => Some(reply),
                _ => None,
            });
            reply.is_some()
        });
        reply.unwrap()
    }

    /// Returns once the hero sees the chest or the troll there, and gives its health.
    pub fn travel(&mut self, place: Place, sight: &str) -> u8 {
        assert_eq!(self.command(Order::Travel(place)), DONE);
        self.stand_until("the hero arrives", |client| {
            client.game().is_some_and(|map| map.place == Some(place))
                && seen(client, sight).is_some()
        });
        seen(&self.client, sight).unwrap()
    }

    #[track_caller]
    pub fn stand_until(&mut self, what: &str, holds: impl FnMut(&mut Client<Quest>) -> bool) {
        self.play_until(Keys::default(), what, holds);
    }

    #[track_caller]
    pub fn play_until(
        &mut self,
        keys: Keys,
        what: &str,
        mut holds: impl FnMut(&mut Client<Quest>) -> bool,
    ) {
        wait_until(what, || {
            self.client.poll(self.start.elapsed(), |_| keys);
            holds(&mut self.client)
        });
    }
}

pub fn seen(client: &Client<Quest>, name: &str) -> Option<u8> {
    client.others().find(|it| it.public.name == name).map(|it| it.public.health)
}
