//! Bots. `roam` walks the whole world. `adventure` fights, loots and trades around the town.
//! `merchant` stays there too, and uses names, guild banks and the auction house. `sail` takes the ferry.

mod merchant;
mod passenger;

use zoneweave::{Bot, BotBrief, EntityId, Other, Rect, Rng, Sight, Vec3};

use crate::combat::SWORD_REACH_MM;
use crate::items::CHEST_REACH_MM;
use crate::state::*;
use crate::trade::TRADE_REACH_MM;
use crate::{Quest, obstacles};

pub fn new(quest: &Quest, brief: &BotBrief) -> Option<Box<dyn Bot<Quest>>> {
    let walker = |ground| Walker { rng: Rng::new(brief.seed), ground, goal: None };
    match brief.pattern.as_str() {
        "roam" => Some(Box::new(walker(quest.world.layout().bounds()))),
        "adventure" => {
            Some(Box::new(Adventurer { walker: walker(quest.town), offered: None, waiting: false }))
        }
        "merchant" => Some(Box::new(merchant::Merchant::new(walker(quest.town)))),
        "sail" => Some(Box::new(passenger::Passenger::new(brief.seed))),
        _ => None,
    }
}

/// Walks from one random spot on some ground to the next, with a jump now and then.
struct Walker {
    rng: Rng,
    ground: Rect,
    goal: Option<Vec3>,
}

impl Bot<Quest> for Walker {
    fn input(&mut self, sight: &Sight<'_, Quest>) -> Keys {
        let (pos, lake) = (sight.me.body.pos, sight.game.lake.as_ref());
        let is_blocked = obstacles::touched(sight.game, pos, 20).is_some()
            || lake.is_some_and(|lake| lake.water.grown(20).contains(pos));
        self.goal.take_if(|goal| is_blocked || goal.within(1000, pos));
        let bounds = sight.game.world.layout().bounds();
        let goal = *self.goal.get_or_insert_with(|| bounds.clamp(self.rng.inside(self.ground)));
        Keys { jump: self.rng.chance(1, 90), ..towards(sight, goal) }
    }
}

struct Adventurer {
    walker: Walker,
    offered: Option<Deal>,
    /// For a reply, so that commands do not pile up while a server is away.
    waiting: bool,
}

impl Bot<Quest> for Adventurer {
    fn input(&mut self, sight: &Sight<'_, Quest>) -> Keys {
        let Some(monster) = near(sight, Kind::Monster, 20_000).next() else {
            return self.walker.input(sight);
        };
        let strike = monster.pos.within(SWORD_REACH_MM, sight.me.body.pos);
        Keys { strike, ..towards(sight, monster.pos) }
    }

    fn command(&mut self, sight: &Sight<'_, Quest>) -> Option<Order> {
        if self.waiting {
            return None;
        }
        let order = self.offered.take().map(Order::Accept).or_else(|| self.whim(sight));
        self.waiting = order.is_some();
        order
    }

    fn event(&mut self, _: EntityId, event: &Event) {
        if let Event::Offered(deal) = event {
            self.offered = Some(deal.clone());
        }
    }

    fn reply(&mut self, _: &Reply) {
        self.waiting = false;
    }

    fn failed(&mut self) {
        self.waiting = false;
    }
}

impl Adventurer {
    fn whim(&mut self, sight: &Sight<'_, Quest>) -> Option<Order> {
        let (rng, items) = (&mut self.walker.rng, &sight.me.private.items);
        let at_chest = || near(sight, Kind::Chest, CHEST_REACH_MM).next().is_some();
        Some(match rng.below(300) {
            0..10 if at_chest() => Order::Loot,
            10..15 if at_chest() => Order::Stash(rng.pick(items)?.clone()),
            15..25 => {
                let heroes: Vec<_> = near(sight, Kind::Hero, TRADE_REACH_MM).collect();
                Order::Offer(Deal {
                    seller: sight.me.id.player()?,
                    buyer: rng.pick(&heroes)?.id.player()?,
                    goods: vec![rng.pick(items)?.clone()],
                    // Another's bag is private, so this is a guess.
                    price: vec![Item::new(rng.pick(&["sword", "bread"])?, &[])],
                })
            }
            25 => rng.pick(&[Order::Hasten, Order::Sneak])?.clone(),
            26 => Order::Chat(Channel::Nearby, "Well met!".into()),
            _ => return None,
        })
    }
}

fn near<'a>(
    sight: &Sight<'a, Quest>,
    kind: Kind,
    radius_mm: i32,
) -> impl Iterator<Item = Other<'a, Quest>> + use<'a> {
    let pos = sight.me.body.pos;
    sight.others().filter(move |other| other.public.is(kind) && other.pos.within(radius_mm, pos))
}

fn towards(sight: &Sight<'_, Quest>, goal: Vec3) -> Keys {
    let (way, key) = (goal - sight.me.body.pos, |mm: i32| (mm / 500).signum() as i8);
    Keys { east: key(way.x), north: key(way.y), ..Keys::default() }
}
