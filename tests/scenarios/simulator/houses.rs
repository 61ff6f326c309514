//! Coins are carried into houses, stored in their chests and mailed to those from players, guilds and other
//! houses. Meanwhile the houses open, rest, end and crash.

use zoneweave::{EntityId, Instance, Login, Mode, Name, PlayerId, Rng};
use zoneweave_client::{ClientEvent, Status};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Workload, simulate};

use super::{passes_every_seed, plan};
use crate::lab::named::{Act, COINS_EACH, NamedLab, Reply, To};
use crate::lab::{Life, at};

const PLAYERS: u64 = 4;
const HOUSES: u32 = 5;

#[derive(Default)]
pub struct Housing {
    clients: Vec<ClientId>,
    /// Those whose making was confirmed. None is ever despawned.
    chests: Vec<EntityId>,
    /// Whether houses may end, and the store forget. Otherwise every letter has somewhere to go.
    is_harsh: bool,
    /// Whether a check is to see a coin that was made from nothing.
    cheats: bool,
}

fn any_house(rng: &mut Rng) -> Instance {
    let mut recipe = Instance::new(rng.below(HOUSES).to_string(), 3);
    (recipe.is_persistent, recipe.timeout_ms) = (true, 2000 + u64::from(rng.below(3000)));
    recipe
}

fn log_in(cluster: &mut Cluster<NamedLab>, index: usize) -> ClientId {
    let place = ["10,10", "100,10", "10,100", "100,100"][index];
    cluster.connect_as(&Login::new(PlayerId(index as u64 + 1), "", place))
}

impl Housing {
    fn choose(&self, is_inside: bool, rng: &mut Rng) -> Act {
        let player = To::Id(PlayerId(1 + u64::from(rng.below(PLAYERS as u32))).into());
        let mut chest = || rng.pick(&self.chests).map_or(player.clone(), |id| To::Id(*id));
        let (one, other, guild) = (chest(), chest(), To::Name(Name::new("guild", "bank")));
        let have = |who: &To, act| Act::Post(who.clone(), Box::new(act));
        match rng.below(20) {
            0..4 => Act::Switch(any_house(rng)),
            4 => {
                let mut duel = Instance::new("duel", 2);
                duel.mode = Mode::Lockstep;
                Act::Switch(duel)
            }
            5..8 => Act::Leave,
            8..12 if is_inside && self.chests.len() < 8 => {
                Act::Spawn(at(5, 5), Life::Durable, vec![])
            }
            12 if self.is_harsh && rng.chance(1, 3) => have(&one, Act::EndInstance),
            13 => have(&one, Act::Pay(player, 1)),
            14 => have(&one, Act::Pay(other, 1)),
            15 => Act::All(vec![Act::Pay(guild.clone(), 2), have(&guild, Act::Pay(one, 2))]),
            16 if self.cheats => have(&one, Act::Coins(1)),
            _ => Act::Pay(one, 3),
        }
    }
}

impl Workload<NamedLab> for Housing {
    fn start(&mut self, cluster: &mut Cluster<NamedLab>, _: &mut Rng) {
        self.clients = (0..PLAYERS as usize).map(|index| log_in(cluster, index)).collect();
    }

    fn act(&mut self, cluster: &mut Cluster<NamedLab>, rng: &mut Rng) {
        for (index, client) in self.clients.clone().into_iter().enumerate() {
            let is_gone = matches!(cluster.client(client).status(), Status::Disconnected(_));
            match rng.below(300) {
                0..10 if is_gone => self.clients[index] = log_in(cluster, index),
                _ if is_gone => {}
                0 => cluster.kill_client(client),
                1..36 => {
                    let visit = cluster.client(client).visit();
                    let act =
                        self.choose(visit.is_some_and(|visit| visit.mode == Mode::State), rng);
                    cluster.client_mut(client).command(&act).unwrap();
                }
                _ => {}
            }
        }
    }

    fn check(&mut self, cluster: &mut Cluster<NamedLab>) -> Result<(), String> {
        for &client in &self.clients {
            for event in cluster.events(client) {
                if let ClientEvent::Reply(_, Reply::Spawned(chest)) = event {
                    self.chests.push(chest);
                }
            }
        }
        let mut missing = self.chests.clone();
        let audit = cluster.audit_with(|entity| missing.retain(|id| *id != entity.id()));
        let coins = audit.totals().get("coins");
        if coins != audit.players() as i64 * COINS_EACH {
            return Err(format!("{} players have {coins} coins", audit.players()));
        }
        if !self.is_harsh && !missing.is_empty() {
            return Err(format!("the chests {missing:?} are gone"));
        }
        Ok(())
    }

    fn settled(&mut self, cluster: &mut Cluster<NamedLab>) -> Result<(), String> {
        for &client in &self.clients {
            let client = cluster.client_mut(client);
            if client.visit().is_some() && client.status() == Status::Playing {
                client.command(&Act::Leave).unwrap();
            }
        }
        let sizes = cluster.collection_sizes();
        if !cluster.instances().is_empty() || sizes["instances"] + sizes["mail"] > 0 {
            return Err(format!("{:?} are open, with {sizes:?}", cluster.instances()));
        }
        let mut held = 0;
        let audit = cluster.audit_with(|entity| held += entity.private().coins);
        if !self.is_harsh && held != audit.totals().get("coins") {
            return Err(format!("only {held} coins have arrived"));
        }
        Ok(())
    }
}

#[test]
fn coins_are_conserved_while_houses_open_rest_end_and_crash() {
    passes_every_seed(16, |seed| {
        simulate(plan(seed), &mut Housing { is_harsh: seed % 2 == 0, ..Housing::default() })
    });
}

#[test]
fn coins_in_houses_are_conserved_in_a_world_that_unloads() {
    passes_every_seed(3, |seed| simulate(super::unloading_plan(seed), &mut Housing::default()));
}

#[test]
fn coins_in_houses_are_conserved_on_a_store_that_forgets() {
    passes_every_seed(4, |seed| {
        simulate(
            plan(seed).forgetful_store(),
            &mut Housing { is_harsh: true, ..Housing::default() },
        )
    });
}

#[test]
fn a_coin_that_is_made_from_nothing_is_noticed() {
    let cheat = |seed| simulate(plan(seed), &mut Housing { cheats: true, ..Housing::default() });
    let failure = (1..5).find_map(|seed| cheat(seed).err()).unwrap();
    assert!(failure.problem.contains("coins"), "{failure}");
}
