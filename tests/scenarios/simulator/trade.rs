//! Players pass unique items to each other, to offline players, to nobody and to wandering mules,
//! while they cross borders, teleport, and log in and out. Every command also logs its own number.
//! Meanwhile the backend sends them grants. With instances, they also play, watch and leave those.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::{EntityId, Instance, Login, Mode, PlayerId, Rng};
use zoneweave_client::{ClientEvent, CommandId, Status};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Workload};

use super::grants::Grants;
use crate::lab::{Act, ITEMS_EACH, Lab, Life, Reply, at, walk};

const PLAYERS: u64 = 5;

struct Trader {
    client: ClientId,
    /// The log numbers of this login's unanswered commands.
    unanswered: BTreeMap<CommandId, u32>,
    confirmed: Vec<u32>,
}

#[derive(Default)]
pub struct Trade {
    traders: BTreeMap<u64, Trader>,
    mules: Vec<EntityId>,
    commands: u32,
    grants: Grants,
    instances: bool,
    /// Commands that the store may have confirmed and forgotten.
    excused: BTreeSet<u32>,
}

fn log_in(cluster: &mut Cluster<Lab>, player: u64) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(player), "", "63,63"))
}

fn trip(rng: &mut Rng) -> Act {
    let mode = *rng.pick(&[Mode::State, Mode::Rollback, Mode::Lockstep]).unwrap();
    let mut recipe = Instance::new(rng.below(3).to_string(), 2);
    (recipe.mode, recipe.is_match) = (mode, rng.chance(1, 2));
    (recipe.size_m, recipe.timeout_ms) = (128, 2000 + u64::from(rng.below(4000)));
    match rng.below(6) {
        0..3 => Act::Enter(recipe),
        3 => Act::Spectate(recipe.name),
        _ => Act::Leave,
    }
}

impl Trade {
    pub fn with_instances() -> Trade {
        Trade { instances: true, ..Trade::default() }
    }

    fn choose(&self, cluster: &Cluster<Lab>, client: ClientId, rng: &mut Rng) -> Act {
        let items = cluster.client(client).me().map_or(&[][..], |me| &me.private.items);
        let item = items.get(rng.below(items.len() as u32) as usize).copied().unwrap_or(0);
        // One of these players never logs in.
        let player = EntityId::from(PlayerId(1 + u64::from(rng.below(PLAYERS as u32 + 1))));
        let mule = self.mules.get(rng.below(self.mules.len() as u32) as usize).copied();
        let place = at(rng.between(56, 72), rng.between(56, 72));
        match (rng.below(12), mule) {
            (0 | 1, _) => Act::Teleport(place),
            (2..=4, _) if self.instances => trip(rng),
            (2, _) if self.mules.len() < 6 => {
                Act::Spawn(place, Life::Durable, vec![Act::Every(10, vec![Act::Wander(500)])])
            }
            (3 | 4, Some(mule)) => Act::Give(mule, item),
            (5, Some(mule)) => Act::Send(mule, Box::new(Act::Bequeath(player))),
            _ => Act::Give(player, item),
        }
    }

    fn log_in_again(&mut self, cluster: &mut Cluster<Lab>, player: u64) {
        let trader = self.traders.get_mut(&player).unwrap();
        (trader.client, trader.unanswered) = (log_in(cluster, player), BTreeMap::new());
    }
}

impl Workload<Lab> for Trade {
    fn start(&mut self, cluster: &mut Cluster<Lab>, _: &mut Rng) {
        for player in 1..=PLAYERS {
            let (client, unanswered) = (log_in(cluster, player), BTreeMap::new());
            self.traders.insert(player, Trader { client, unanswered, confirmed: Vec::new() });
        }
    }

    fn act(&mut self, cluster: &mut Cluster<Lab>, rng: &mut Rng) {
        self.grants.send(cluster, rng, PLAYERS + 1);
        for player in 1..=PLAYERS {
            let client = self.traders[&player].client;
            let gone = matches!(cluster.client(client).status(), Status::Disconnected(_));
            match rng.below(400) {
                0..6 if gone => self.log_in_again(cluster, player),
                _ if gone => {}
                0 => cluster.client_mut(client).leave(),
                1 => cluster.kill_client(client),
                2..30 => walk(cluster, client, rng.between(-1, 2) as i8, rng.between(-1, 2) as i8),
                30..130 => {
                    self.commands += 1;
                    let act =
                        Act::All(vec![Act::Log(self.commands), self.choose(cluster, client, rng)]);
                    let id = cluster.client_mut(client).command(&act).unwrap();
                    self.traders.get_mut(&player).unwrap().unanswered.insert(id, self.commands);
                }
                _ => {}
            }
        }
    }

    fn check(&mut self, cluster: &mut Cluster<Lab>) -> Result<(), String> {
        for trader in self.traders.values_mut() {
            for event in cluster.events(trader.client) {
                let ClientEvent::Reply(id, reply) = event else { continue };
                let due = trader.unanswered.pop_first().filter(|(due, _)| *due == id);
                trader.confirmed.push(due.ok_or(format!("{id:?} was answered out of turn"))?.1);
                self.mules.extend(if let Reply::Spawned(mule) = reply { Some(mule) } else { None });
            }
        }
        let (mut logs, mut granted) = (BTreeMap::<_, Vec<u32>>::new(), BTreeMap::new());
        let audit = cluster.audit_with(|entity| {
            if let Some(PlayerId(player)) = entity.id().player() {
                // A player's avatar comes after them, and has their later commands.
                logs.entry(player).or_default().extend(&entity.private().log);
                granted.entry(player).or_insert_with(Vec::new).extend(&entity.public().list);
            }
        });
        self.grants.check(cluster, granted)?;
        let items = audit.totals().iter().count() as u64;
        if items != logs.len() as u64 * ITEMS_EACH
            || audit.totals().iter().any(|(_, count)| count != 1)
        {
            return Err(format!("{} players have the items {:?}", logs.len(), audit.totals()));
        }
        for (player, trader) in &self.traders {
            let log = logs.get(player).map_or(&[][..], Vec::as_slice);
            if !log.is_sorted_by(|a, b| a < b) {
                return Err(format!("player {player} had commands twice or out of order: {log:?}"));
            }
            let is_lost = |n: &&u32| log.binary_search(n).is_err() && !self.excused.contains(n);
            if let Some(lost) = trader.confirmed.iter().find(is_lost) {
                return Err(format!(
                    "command {lost} of player {player} is confirmed and not stored"
                ));
            }
        }
        Ok(())
    }

    fn went_back(&mut self, cluster: &mut Cluster<Lab>) {
        let (mut logged, mut granted) = (BTreeSet::<u32>::new(), BTreeMap::new());
        cluster.audit_with(|entity| {
            if let Some(PlayerId(player)) = entity.id().player() {
                logged.extend(&entity.private().log);
                granted.insert(player, entity.public().list.clone());
            }
        });
        self.excused = (1..=self.commands).filter(|n| !logged.contains(n)).collect();
        self.grants.went_back(granted);
    }

    fn settled(&mut self, cluster: &mut Cluster<Lab>) -> Result<(), String> {
        for player in 1..=PLAYERS {
            if let Status::Disconnected(_) = cluster.client(self.traders[&player].client).status() {
                self.log_in_again(cluster, player);
            }
            walk(cluster, self.traders[&player].client, 0, 0);
            let trader = self.traders.get_mut(&player).unwrap();
            if cluster.client(trader.client).visit().is_some() && trader.unanswered.is_empty() {
                self.commands += 1;
                let leave = Act::All(vec![Act::Log(self.commands), Act::Leave]);
                trader.unanswered.insert(
                    cluster.client_mut(trader.client).command(&leave).unwrap(),
                    self.commands,
                );
            }
        }
        if let Some((player, _)) =
            self.traders.iter().find(|(_, trader)| !trader.unanswered.is_empty())
        {
            return Err(format!("player {player} has unanswered commands"));
        }
        self.grants.settled(cluster)?;
        if !cluster.instances().is_empty()
            || cluster.collection_sizes().get("instances") != Some(&0)
        {
            return Err(format!("instances are left: {:?}", cluster.instances()));
        }
        // No item is left in the mail, and none has become a dead letter unless its sender despawned.
        let mut held = 0;
        let audit = cluster.audit_with(|entity| held += entity.private().items.len() as u64);
        if held + audit.report().dead_letters < PLAYERS * ITEMS_EACH {
            return Err(format!("only {held} items are held"));
        }
        for trader in self.traders.values() {
            let me = cluster.client(trader.client).me().ok_or("a player is not back")?;
            // A player who is being handed off is in no zone for a moment.
            let Some((_, truth)) = cluster.entity(me.id) else { continue };
            if (me.body.pos, me.private) != (truth.body().pos, truth.private()) {
                return Err(format!("the client of {} differs from the server", me.id));
            }
        }
        Ok(())
    }
}
