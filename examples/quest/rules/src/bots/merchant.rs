//! A bot that claims names, founds or joins a guild, uses its bank, and buys and sells at auction.

use zoneweave::{Bot, EntityId, Name, Sight, Tick};

use super::{Walker, near};
use crate::state::*;
use crate::{Quest, market_of};

/// A command that fails has no reply, so the bot does not wait for ever.
const PATIENCE_MS: u64 = 35_000;

pub struct Merchant {
    walker: Walker,
    /// Until this tick it waits for a reply, so that commands do not pile up while a server is away.
    waits_until: Tick,
    invitation: Option<Name>,
    /// Its guild, if it has one.
    following: Vec<Name>,
    bank: Goods,
    /// What its last search found.
    lots: Vec<Lot>,
}

impl Merchant {
    pub fn new(walker: Walker) -> Merchant {
        let (waits_until, invitation, following, bank, lots) = Default::default();
        Merchant { walker, waits_until, invitation, following, bank, lots }
    }

    fn whim(&mut self, sight: &Sight<'_, Quest>) -> Option<Order> {
        let (rng, bag) = (&mut self.walker.rng, sight.me.private);
        let in_guild = bag.claims.guild.is_some();
        if let Some(guild) = self.invitation.take().filter(|_| !in_guild) {
            return Some(Order::Join(guild));
        }
        Some(match rng.below(200) {
            0 => Order::Rename(format!("Trader {}", rng.below(10_000))),
            1 if !in_guild => Order::FoundGuild(format!("Company {}", rng.below(10_000))),
            2..4 if in_guild => {
                let heroes: Vec<_> = near(sight, Kind::Hero, 20_000).collect();
                Order::Invite(Group::Guild, rng.pick(&heroes)?.id.player()?)
            }
            4..6 if in_guild => Order::Deposit(Goods::coins(bag.coins.min(5))),
            6 if in_guild => Order::Deposit(Goods::item(rng.pick(&bag.items)?.clone())),
            7..9 if in_guild => Order::Withdraw(self.bank.clone()),
            9..12 => {
                let terms = Terms { least_bid: 1, buyout: Some(10), seconds: 2 + rng.below(8) };
                Order::Sell(rng.pick(&bag.items)?.clone(), terms)
            }
            12..18 => {
                let lot = rng.pick(&self.lots)?;
                Order::Bid(lot.id, lot.price() + u64::from(rng.below(10)))
            }
            _ => return None,
        })
    }
}

impl Bot<Quest> for Merchant {
    fn input(&mut self, sight: &Sight<'_, Quest>) -> Keys {
        let guild = sight.me.private.claims.guild.as_slice();
        if self.following != guild {
            self.following = guild.to_vec();
        }
        self.walker.input(sight)
    }

    fn command(&mut self, sight: &Sight<'_, Quest>) -> Option<Order> {
        if sight.tick < self.waits_until {
            return None;
        }
        let order = self.whim(sight)?;
        self.waits_until = sight.tick + sight.game.world.ticks(PATIENCE_MS);
        Some(order)
    }

    fn reply(&mut self, _: &Reply) {
        self.waits_until = Tick(0);
    }

    fn event(&mut self, _: EntityId, event: &Event) {
        if let Event::Invited { group, .. } = event {
            self.invitation = Some(group.clone());
        }
    }

    fn subscriptions(&self) -> &[Name] {
        &self.following
    }

    fn named(&mut self, _: &Name, guild: Option<&Look>) {
        self.bank = guild.and_then(Look::bank).cloned().unwrap_or_default();
    }

    fn query(&mut self, _: &Sight<'_, Quest>) -> Option<(Name, Order)> {
        let rng = &mut self.walker.rng;
        let item = *rng.pick(&["sword", "bread"]).filter(|_| rng.chance(1, 30))?;
        let search = Search { item: Some(item.into()), ..Search::default() };
        Some((market_of(item), Order::Search(search)))
    }

    fn answer(&mut self, _: &Name, reply: Option<&Reply>) {
        if let Some(Ok(Answer::Lots(lots))) = reply {
            self.lots.clone_from(lots);
        }
    }
}
