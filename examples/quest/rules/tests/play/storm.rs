//! The bots, in calm and under the fault simulator.

use quest::{Order, Post};
use zoneweave::{BotBrief, Game, PlayerId, Rng};
use zoneweave_testkit::{Workload, simulate};

use crate::*;

/// Adventurers at play on four zones. A forger has the backend make a ring meanwhile.
struct Adventure {
    forger: bool,
}

impl Workload<Quest> for Adventure {
    fn start(&mut self, cluster: &mut Cluster, _: &mut Rng) {
        for _ in 0..6 {
            cluster.add_bot("adventure");
        }
    }

    fn act(&mut self, cluster: &mut Cluster, _: &mut Rng) {
        if std::mem::take(&mut self.forger) {
            cluster.backend_command(PlayerId(1_000_001), "forged", &Order::Grant(plain("ring")));
        }
    }

    fn check(&mut self, cluster: &mut Cluster) -> Result<(), String> {
        let audit = cluster.audit();
        let heroes = audit.players() as i64;
        for (name, due) in [("sword", heroes), ("bread", heroes), ("ring", 4), ("fang", 4)] {
            let found = audit.totals().get(name);
            if found != due {
                return Err(format!("there are {found} of {name}, not {due}"));
            }
        }
        Ok(())
    }
}

fn four_zones() -> Plan {
    plan().zones(2, 2)
}

#[test]
fn no_fault_makes_or_loses_an_item() {
    for seed in 0..8 {
        let outcome = simulate(four_zones().seed(seed), &mut Adventure { forger: false });
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    }
}

/// Passengers who keep crossing the lake.
struct Voyage;

impl Workload<Quest> for Voyage {
    fn start(&mut self, cluster: &mut Cluster, rng: &mut Rng) {
        for player in 1..=3 {
            let id = cluster.join(player, "128000,64000");
            let bot = cluster.game().bot(&BotBrief::new("sail", rng.bits())).unwrap();
            cluster.play(id, bot);
        }
        cluster.run(7 * SECOND);
        assert!(cluster.clients().iter().all(|id| cluster.client(*id).ride().is_some()));
    }

    fn check(&mut self, cluster: &mut Cluster) -> Result<(), String> {
        let lake = cluster.game().lake.clone().unwrap();
        let (mut ferries, mut swimmers) = (0, 0);
        cluster.audit_with(|it| {
            let is_ashore = it.public().kind == Kind::Hero && it.ride().is_none();
            ferries += u32::from(it.public().kind == Kind::Ferry);
            swimmers += u32::from(is_ashore && !lake.is_dry(it.body().pos));
        });
        let found = format!("{ferries} ferries and {swimmers} heroes in the water");
        if (ferries, swimmers) == (1, 0) { Ok(()) } else { Err(found) }
    }
}

#[test]
fn no_fault_doubles_the_ferry_or_drops_a_passenger() {
    for seed in 0..3 {
        simulate(plan().seed(seed), &mut Voyage).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[test]
fn the_simulator_notices_one_ring_too_many() {
    let failure = simulate(four_zones(), &mut Adventure { forger: true }).unwrap_err();
    assert!(failure.problem.ends_with("there are 5 of ring, not 4"), "{failure}");
}

#[test]
fn adventurers_fight_loot_and_trade_at_a_border_within_the_length_of_a_storm() {
    let mut cluster = Cluster::new(four_zones().bots(6, "adventure"));
    let (mut killed, mut looted, mut traded) = (false, false, false);
    let mut bags = std::collections::BTreeMap::new();
    let all_done = cluster.run_until(15 * SECOND, |cluster| {
        for (_, entity) in cluster.entities() {
            let bag = entity.private();
            killed |= entity.timers().any(|(_, post)| *post == Post::Respawn);
            looted |=
                entity.id().player().is_some() && bag.items.iter().any(|it| it.name == "ring");
            // Only a sale ends an offer and changes the items in one step.
            let was = bags.insert(entity.id(), bag.clone()).unwrap_or_default();
            traded |= was.offer.is_some() && bag.offer.is_none() && was.items != bag.items;
        }
        killed && looted && traded && cluster.total(|stats| stats.handoffs) > 0
    });
    assert!(all_done, "killed: {killed}, looted: {looted}, traded: {traded}");
}

#[test]
fn roamers_reach_every_zone() {
    let mut cluster = Cluster::new(four_zones().bots(6, "roam"));
    let mut unseen: Vec<_> = cluster.world().layout().zones().collect();
    assert!(cluster.run_until(60 * SECOND, |cluster| {
        let reached: Vec<_> =
            cluster.clients().iter().map(|id| cluster.client(*id).zone()).collect();
        unseen.retain(|zone| !reached.contains(&Some(*zone)));
        unseen.is_empty()
    }));
}

#[test]
fn merchants_claim_names_share_banks_and_buy_from_each_other() {
    let mut cluster = Cluster::new(plan().bots(8, "merchant"));
    let mut missing = vec!["name", "member", "deposit", "withdrawal", "bid"];
    let mut banks = std::collections::BTreeMap::new();
    for _ in 0..300 {
        cluster.run(SECOND / 5);
        cluster.audit_with(|entity| {
            let coins = entity.public().bank().map_or(0, |bank| bank.coins);
            let before = banks.insert(entity.id(), coins).unwrap_or(0);
            missing.retain(|what| !match *what {
                "name" => entity.private().claims.name.is_some(),
                "member" => entity.hidden().holders.len() > 1,
                "deposit" => coins > before,
                "withdrawal" => coins < before,
                _ => entity.hidden().lots.values().any(|lot| lot.best.is_some()),
            });
        });
        if missing.is_empty() {
            return;
        }
    }
    panic!("there was no {missing:?}");
}
