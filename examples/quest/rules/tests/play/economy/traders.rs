//! Four heroes who walk to and fro over a border, and give orders without waiting for the replies.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use quest::{Cause, Goods, Keys, Lot, Rank, Refusal, Reply, Terms, guild_name, hero_name};
use zoneweave::{Rng, Sight};
use zoneweave_client::{CommandFailure, CommandId};
use zoneweave_testkit::{ProcessId, Workload};

use super::census::Census;
use crate::*;

const HEROES: u32 = 4;
/// An audit is the dearest part of a storm, and goods that are made or lost stay so.
const BEATS_PER_CENSUS: u32 = 5;

/// A reply may take 30 s. A storm that is still on this long after an order can outlast that, with its last
/// fault and the recovery. Few are so long.
const LONG_STORM: Duration = Duration::from_secs(22);

/// How often each thing happened.
pub type Seen = BTreeMap<&'static str, u64>;

pub const MUST_HAPPEN: [&str; 10] = [
    "deposit",
    "withdrawal",
    "bid",
    "sale",
    "unsold lot",
    "name granted",
    "name refused",
    "guild joined",
    "handoff",
    "node gone while a reply waited",
];

/// A planted bug: in the world, or in what the checks are shown of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    MintedCoin,
    ForgedItem,
    StrandedGoods,
    SharedName,
    ForgottenHolder,
    RepeatedReply,
    LostReply,
}

struct Given {
    command: CommandId,
    order: Order,
    at: Duration,
}

#[derive(Default)]
pub struct Traders {
    flaw: Option<Flaw>,
    /// Each client's orders that have yet to be answered, oldest first.
    waiting: BTreeMap<ClientId, VecDeque<Given>>,
    /// When the storm last had a beat.
    stormy_until: Duration,
    lots: Vec<Lot>,
    nodes: BTreeSet<ProcessId>,
    beat: u32,
    seen: Seen,
}

impl Traders {
    pub fn new(flaw: Option<Flaw>) -> Traders {
        Traders { flaw, ..Traders::default() }
    }

    pub fn seen(self) -> Seen {
        self.seen
    }

    fn note(&mut self, what: &'static str) {
        *self.seen.entry(what).or_default() += 1;
    }

    fn order(&self, rng: &mut Rng) -> Option<Order> {
        let item = plain(rng.pick(&["sword", "bread"])?);
        let other = PlayerId((1 + rng.below(HEROES)).into());
        let coins = u64::from(rng.below(12));
        let goods =
            Goods { coins, items: rng.chance(1, 3).then(|| item.clone()).into_iter().collect() };
        Some(match rng.below(32) {
            0..5 => Order::Rename(rng.pick(&["Ada", "ADA", "Bo", "B0", "Cy"])?.to_string()),
            5 => Order::FoundGuild("Oak".into()),
            6..9 => Order::Join(guild_name("Oak").ok()?),
            9..12 => Order::Invite(Group::Guild, other),
            12 => Order::SetRank(Group::Guild, other, *rng.pick(&[Rank::Officer, Rank::Leader])?),
            13 => {
                rng.pick(&[Order::Leave(Group::Guild), Order::Expel(Group::Guild, other)])?.clone()
            }
            14..18 => Order::Deposit(goods),
            18..22 => Order::Withdraw(goods),
            22..26 => Order::Sell(
                item,
                Terms { least_bid: 1, buyout: Some(9), seconds: 1 + rng.below(4) },
            ),
            _ => Order::Bid(rng.pick(&self.lots)?.id, coins),
        })
    }

    fn read_events(&mut self, cluster: &mut Cluster, id: ClientId) -> Result<(), String> {
        for event in cluster.events(id) {
            match event {
                ClientEvent::Reply(..) if self.flaw == Some(Flaw::LostReply) => {}
                ClientEvent::Reply(command, reply) => {
                    self.take_reply(id, command, &reply)?;
                    if self.flaw == Some(Flaw::RepeatedReply) {
                        self.take_reply(id, command, &reply)?;
                    }
                }
                ClientEvent::Failed(command, why) => {
                    let given = self.take_order(id, command)?;
                    if why != CommandFailure::Unanswered
                        || self.stormy_until < given.at + LONG_STORM
                    {
                        return Err(format!("{command:?}: {why:?}"));
                    }
                    self.note("reply timed out in a long storm");
                }
                ClientEvent::Event { event: Event::Received { cause, .. }, .. } => match cause {
                    Cause::Sold => self.note("sale"),
                    Cause::Unsold => self.note("unsold lot"),
                    _ => {}
                },
                _ => {}
            }
        }
        Ok(())
    }

    fn take_order(&mut self, id: ClientId, command: CommandId) -> Result<Given, String> {
        let next = self.waiting.entry(id).or_default().pop_front();
        next.filter(|next| next.command == command)
            .ok_or_else(|| format!("{command:?} of {id:?} was not the next to be answered"))
    }

    fn take_reply(
        &mut self,
        id: ClientId,
        command: CommandId,
        reply: &Reply,
    ) -> Result<(), String> {
        let Given { order, .. } = self.take_order(id, command)?;
        self.note("reply");
        match (order, reply) {
            (Order::Deposit(_), Ok(_)) => self.note("deposit"),
            (Order::Withdraw(_), Ok(_)) => self.note("withdrawal"),
            (Order::Bid(..), Ok(_)) => self.note("bid"),
            (Order::Join(_), Ok(_)) => self.note("guild joined"),
            (Order::Rename(_), Ok(_)) => self.note("name granted"),
            (Order::Rename(_), Err(Refusal::Taken)) => self.note("name refused"),
            _ => {}
        }
        Ok(())
    }

    fn census(&self, cluster: &mut Cluster) -> Census {
        let mut census = Census::take(cluster);
        match self.flaw {
            Some(Flaw::SharedName) => {
                _ = census.claimed.insert((hero_name("Ada").unwrap(), PlayerId(9)))
            }
            Some(Flaw::StrandedGoods) => census.stranded.push(guild_name("Oak").unwrap()),
            Some(Flaw::ForgottenHolder) => _ = census.granted.pop_first(),
            _ => {}
        }
        census
    }
}

impl Workload<Quest> for Traders {
    fn start(&mut self, cluster: &mut Cluster, _: &mut Rng) {
        for n in 1..=HEROES {
            let id = cluster.join(n.into(), &format!("{},10000", 120_000 + n * 3000));
            let mut east = 1;
            cluster.script(id, move |sight: &Sight<'_, Quest>| {
                east = match sight.me.body.pos.x {
                    ..122_000 => 1,
                    134_000.. => -1,
                    _ => east,
                };
                Keys { east, ..Keys::default() }
            });
        }
        let gift = match self.flaw {
            Some(Flaw::MintedCoin) => Order::Mint(1),
            Some(Flaw::ForgedItem) => Order::Grant(plain("sword")),
            _ => return,
        };
        cluster.backend_command(PlayerId(1), "gift", &gift);
    }

    fn act(&mut self, cluster: &mut Cluster, rng: &mut Rng) {
        self.stormy_until = cluster.now();
        for id in cluster.clients() {
            if rng.chance(1, 5)
                && let Some(order) = self.order(rng)
            {
                let command = cluster.client_mut(id).command(&order).unwrap();
                self.waiting.entry(id).or_default().push_back(Given {
                    command,
                    order,
                    at: cluster.now(),
                });
            }
        }
        let before = std::mem::replace(&mut self.nodes, cluster.nodes().into_iter().collect());
        if !before.is_subset(&self.nodes) && self.waiting.values().any(|it| !it.is_empty()) {
            self.note("node gone while a reply waited");
        }
        self.seen.insert("handoff", cluster.total(|stats| stats.handoffs));
    }

    fn check(&mut self, cluster: &mut Cluster) -> Result<(), String> {
        for id in cluster.clients() {
            self.read_events(cluster, id)?;
        }
        self.beat += 1;
        if self.beat.is_multiple_of(BEATS_PER_CENSUS) {
            let census = self.census(cluster);
            census.check()?;
            self.lots = census.lots;
        }
        Ok(())
    }

    fn settled(&mut self, cluster: &mut Cluster) -> Result<(), String> {
        for id in cluster.clients() {
            cluster.script(id, |_| Keys::default());
        }
        match self.waiting.values().map(VecDeque::len).sum() {
            0 => self.census(cluster).check_settled(),
            orders => Err(format!("{orders} orders have no reply")),
        }
    }
}
