//! Players pay named banks and withdraw from them, claim names and travel, while they log in and out. Banks pay
//! each other, at once and from timers. Every request to a bank is deferred, and logs its own number there.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zoneweave::{Instance, Mode, Name, PlayerId, Rng};
use zoneweave_client::{ClientEvent, CommandId, Status};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Workload};

use crate::lab::at;
use crate::lab::named::*;
use crate::lab::named_steps::*;
use crate::lab::steps::dial;

const PLAYERS: u64 = 4;
const BANKS: u32 = 4;

/// What a reply promises is stored.
enum Promise {
    Logged(u32),
    Owner(Name),
    Nothing,
    /// The store has gone back since the command was given.
    Void,
}

struct Customer {
    client: ClientId,
    unanswered: VecDeque<(CommandId, Promise)>,
}

#[derive(Default)]
pub struct Banking {
    customers: BTreeMap<u64, Customer>,
    requests: u32,
    logged: Vec<u32>,
    owners: Vec<(Name, PlayerId)>,
}

impl Banking {
    fn log_in(&mut self, cluster: &mut Cluster<NamedLab>, player: u64) {
        let client = dial(cluster, player, "63,63");
        self.customers.insert(player, Customer { client, unanswered: VecDeque::new() });
    }

    fn choose(&mut self, me: PlayerId, rng: &mut Rng) -> (Act, Promise) {
        let [bank, other] = [0; 2].map(|_| guild(rng.below(BANKS).to_string()));
        // One of these players never logs in.
        let player = PlayerId(1 + u64::from(rng.below(PLAYERS as u32 + 1)));
        let (coins, millis) = (rng.between(1, 9).into(), rng.below(2000).into());
        let plain = |act| (act, Promise::Nothing);
        let request = match rng.below(20) {
            0..5 => return plain(Act::Pay((&bank).into(), coins)),
            5 => return plain(Act::Teleport(at(rng.between(56, 72), rng.between(56, 72)))),
            6 => return plain(tell_far(&bank, Act::Pay(player.into(), coins))),
            7 => {
                let mut recipe = Instance::new("vault", 2);
                recipe.mode = *rng.pick(&[Mode::State, Mode::Lockstep]).unwrap();
                return plain(if rng.chance(1, 3) { Act::Enter(recipe) } else { Act::Leave });
            }
            8..11 => {
                let name = guild(format!("name {}", self.requests / 8));
                return (ask(&name, Act::Claim(me)), Promise::Owner(name));
            }
            11..14 => Act::Pay(player.into(), coins),
            14 => Act::Pay(other.id().into(), coins),
            15 | 16 => Act::After(millis, Act::Pay(player.into(), coins).into()),
            17 => Act::Delay(millis, Act::Pay((&other).into(), coins).into()),
            _ => ask(&other, Act::Pay(me.into(), coins)),
        };
        self.requests += 1;
        let act = ask(&bank, Act::All(vec![Act::Log(self.requests), request]));
        (act, Promise::Logged(self.requests))
    }

    fn take_replies(&mut self, cluster: &mut Cluster<NamedLab>) -> Result<(), String> {
        for customer in self.customers.values_mut() {
            for event in cluster.events(customer.client) {
                let (id, reply) = match event {
                    ClientEvent::Reply(id, reply) => (id, reply),
                    ClientEvent::Failed(id, why) => return Err(format!("{id:?} failed: {why}")),
                    _ => continue,
                };
                let due = customer.unanswered.pop_front().filter(|(due, _)| *due == id);
                match (due.ok_or(format!("{id:?} was answered out of turn"))?.1, reply) {
                    (Promise::Logged(number), Reply::Done | Reply::Refused) => {
                        self.logged.push(number)
                    }
                    (Promise::Owner(name), Reply::Owner(owner)) => self.owners.push((name, owner)),
                    (Promise::Nothing, Reply::Done | Reply::Refused) | (Promise::Void, _) => {}
                    (_, reply) => return Err(format!("{id:?} was answered {reply:?}")),
                }
            }
        }
        Ok(())
    }
}

/// Whether each hook is one that may follow the one before.
fn alternates(hooks: &[Presence]) -> bool {
    use Presence::*;
    hooks.windows(2).all(|pair| {
        matches!(
            pair,
            [Joined | Disconnected, Connected | Left] | [Connected, Disconnected] | [Left, Joined]
        )
    })
}

impl Workload<NamedLab> for Banking {
    fn start(&mut self, cluster: &mut Cluster<NamedLab>, _: &mut Rng) {
        (1..=PLAYERS).for_each(|player| self.log_in(cluster, player));
    }

    fn act(&mut self, cluster: &mut Cluster<NamedLab>, rng: &mut Rng) {
        for player in 1..=PLAYERS {
            let client = self.customers[&player].client;
            let gone = matches!(cluster.client(client).status(), Status::Disconnected(_));
            match rng.below(400) {
                0..6 if gone => self.log_in(cluster, player),
                _ if gone => {}
                0 => cluster.client_mut(client).leave(),
                1 => cluster.kill_client(client),
                2..80 => {
                    let (act, promise) = self.choose(PlayerId(player), rng);
                    let id = cluster.client_mut(client).command(&act).unwrap();
                    self.customers.get_mut(&player).unwrap().unanswered.push_back((id, promise));
                }
                _ => {}
            }
        }
    }

    fn check(&mut self, cluster: &mut Cluster<NamedLab>) -> Result<(), String> {
        self.take_replies(cluster)?;
        let (mut log, mut owners, mut disorder) = (Vec::<u32>::new(), BTreeMap::new(), None);
        let audit = cluster.audit_with(|entity| {
            log.extend(&entity.private().log);
            owners.extend(entity.name().cloned().zip(entity.hidden().owner));
            if !alternates(&entity.hidden().presence) {
                disorder = Some(format!("{} has had {:?}", entity.id(), entity.hidden().presence));
            }
        });
        let (coins, once) = (audit.totals().get("coins"), BTreeSet::from_iter(&log));
        if coins != audit.players() as i64 * COINS_EACH {
            return Err(format!("{} players have {coins} coins", audit.players()));
        }
        if once.len() != log.len() {
            return Err(format!("a request was carried out twice: {log:?}"));
        }
        if let Some(lost) = self.logged.iter().find(|number| !once.contains(number)) {
            return Err(format!("request {lost} is answered and not stored"));
        }
        if let Some((name, told)) =
            self.owners.iter().find(|(name, told)| owners.get(name) != Some(told))
        {
            return Err(format!("{name} was said to be {told}'s, and is {:?}'s", owners.get(name)));
        }
        disorder.map_or(Ok(()), Err)
    }

    fn went_back(&mut self, _: &mut Cluster<NamedLab>) {
        (self.logged, self.owners) = (Vec::new(), Vec::new());
        for (_, promise) in self.customers.values_mut().flat_map(|one| &mut one.unanswered) {
            *promise = Promise::Void;
        }
    }

    fn settled(&mut self, cluster: &mut Cluster<NamedLab>) -> Result<(), String> {
        for player in 1..=PLAYERS {
            if let Status::Disconnected(_) = cluster.client(self.customers[&player].client).status()
            {
                self.log_in(cluster, player);
            }
        }
        if self.customers.values().any(|customer| !customer.unanswered.is_empty()) {
            return Err("commands are unanswered".into());
        }
        let (mut held, mut timers, mut connected) = (0, 0, 0);
        cluster.audit_with(|entity| {
            (held, timers) = (held + entity.private().coins, timers + entity.timers().count());
            connected += u64::from(entity.hidden().presence.last() == Some(&Presence::Connected));
        });
        let (found, mail) = ((held, timers, connected), cluster.collection_sizes()["mail"]);
        if found != (PLAYERS as i64 * COINS_EACH, 0, PLAYERS) || mail > 0 {
            return Err(format!(
                "coins held, timers and players connected: {found:?}; mail: {mail}"
            ));
        }
        Ok(())
    }
}
