//! One edit a tick in a collection of 5,000 costs a client under 3 kB/s, packet headers included.
//!
//! It has a game of its own, since the lab's collections hold only numbers.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use zoneweave::{
    Body, Entity, Game, LoadError, Login, PlayerId, Rng, Spawn, State, Tick, WorldInfo, Zone,
};
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::{at, ms, secs};

const LEN: u32 = 5000;
const LINKS: [&str; 3] = ["rtt=10ms", "rtt=150ms", "rtt=150ms,jitter=20ms,loss=3%"];
const MEASURED_SECONDS: u64 = 4;

#[derive(State, Clone, Debug, PartialEq)]
struct Item {
    name: String,
    count: u32,
    price: u64,
}

fn item(rng: &mut Rng) -> Item {
    let name = format!("sword-{:06}", rng.below(1_000_000));
    Item { name, count: rng.below(1000), price: rng.below(1_000_000).into() }
}

/// 40 bytes.
fn line(rng: &mut Rng) -> String {
    format!("{:016x} hits a {:016x}", rng.bits(), rng.bits())
}

fn number(rng: &mut Rng) -> u32 {
    rng.bits() as u32
}

#[derive(State, Clone, Debug, PartialEq)]
enum Collection {
    None,
    Numbers(Vec<u32>),
    Items(Vec<Item>),
    Lines(VecDeque<String>),
    Map(BTreeMap<u32, Item>),
    Set(BTreeSet<u32>),
    ListLog(Vec<String>),
    DequeLog(VecDeque<String>),
}

fn edit_list<T>(list: &mut Vec<T>, rng: &mut Rng, make: fn(&mut Rng) -> T) {
    let at = rng.below(list.len() as u32) as usize;
    match rng.below(3) {
        0 => list[at] = make(rng),
        1 => list.insert(at, make(rng)),
        _ => _ = list.remove(at),
    }
}

impl Collection {
    /// Adds an item at the end, or under a random key.
    fn grow(&mut self, rng: &mut Rng) {
        match self {
            Self::None => {}
            Self::Numbers(list) => list.push(number(rng)),
            Self::Items(list) => list.push(item(rng)),
            Self::Map(map) => _ = map.insert(number(rng), item(rng)),
            Self::Set(set) => _ = set.insert(number(rng)),
            Self::ListLog(log) => log.push(line(rng)),
            Self::Lines(log) | Self::DequeLog(log) => log.push_back(line(rng)),
        }
    }

    /// Rolls a log by one line. In the others it changes, inserts or removes one item anywhere.
    fn edit(&mut self, rng: &mut Rng) {
        let (key, choice) = (number(rng), rng.below(3));
        match self {
            Self::Numbers(list) => edit_list(list, rng, number),
            Self::Items(list) => edit_list(list, rng, item),
            Self::Lines(lines) => {
                let mut list = Vec::from(std::mem::take(lines));
                edit_list(&mut list, rng, line);
                *lines = list.into();
            }
            Self::Map(map) if choice > 0 => {
                let key = map.range(key..).next().map_or(key, |(key, _)| *key);
                _ = if choice == 1 { map.insert(key, item(rng)) } else { map.remove(&key) };
            }
            Self::Set(set) if choice > 0 => _ = set.extract_if(key.., |_| true).next(),
            Self::ListLog(log) => {
                log.remove(0);
                log.push(line(rng));
            }
            Self::DequeLog(log) => {
                log.pop_front();
                log.push_back(line(rng));
            }
            _ => self.grow(rng),
        }
    }
}

#[derive(State, Clone, Debug, PartialEq)]
enum Order {
    Fill { public: bool, collection: Collection },
    Edit(bool),
}

struct Archive;

impl Game for Archive {
    const NAME: &'static str = "archive";
    type Input = ();
    type Predicted = ();
    type Public = Collection;
    type Private = Collection;
    /// Whether it edits on every tick.
    type Hidden = bool;
    type Command = Order;
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Archive, LoadError> {
        Ok(Archive)
    }

    fn create(&self, login: &Login) -> Spawn<Archive> {
        Spawn::new(at(login.data.parse().unwrap(), 10), Collection::None)
    }

    fn predict(&self, _: Tick, _: &mut Body, (): &mut (), (): &()) {}

    fn command(&self, zone: &mut Zone<'_, Archive>, me: &mut Entity<Archive>, order: Order) {
        match order {
            Order::Fill { public, mut collection } => {
                (0..LEN).for_each(|_| collection.grow(zone.rng()));
                *(if public { me.public_mut() } else { me.private_mut() }) = collection;
            }
            Order::Edit(edits) => {
                *me.hidden_mut() = edits;
                me.wake_at(zone.tick() + 1);
            }
        }
    }

    fn wake(&self, zone: &mut Zone<'_, Archive>, me: &mut Entity<Archive>) {
        if *me.hidden() {
            let is_private = *me.public() == Collection::None;
            if is_private { me.private_mut() } else { me.public_mut() }.edit(zone.rng());
            me.wake_at(zone.tick() + 1);
        }
    }
}

/// Player 1 has a private collection, and player 3 watches the public one of player 2.
fn are_up_to_date(cluster: &Cluster<Archive>, [keeper, _, watcher]: [ClientId; 3]) -> bool {
    let entity = |player| cluster.entity(PlayerId(player)).unwrap().1;
    let shown = cluster.client(watcher).other(PlayerId(2).into());
    cluster.client(keeper).me().is_some_and(|me| me.private == entity(1).private())
        && shown.is_some_and(|other| other.public == entity(2).public())
}

fn fill(collection: Collection, link: &str) -> (Cluster<Archive>, [ClientId; 3]) {
    let mut cluster = Cluster::<Archive>::new(Plan::new().zones(1, 1).frame_rate(30).link(link));
    let clients = [(1, "10"), (2, "150"), (3, "151")].map(|(player, x)| cluster.join(player, x));
    for (client, public) in [(clients[0], false), (clients[1], true)] {
        cluster.command(client, &Order::Fill { public, collection: collection.clone() });
    }
    (cluster, clients)
}

fn set_editing(cluster: &mut Cluster<Archive>, clients: [ClientId; 3], edits: bool) {
    clients[..2].iter().for_each(|client| cluster.command(*client, &Order::Edit(edits)));
}

fn assert_under_3_kb_a_second(name: &str, cluster: &mut Cluster<Archive>, clients: [ClientId; 3]) {
    let bytes = |cluster: &Cluster<Archive>| clients.map(|c| cluster.client(c).stats().bytes_down);
    let before = bytes(cluster);
    cluster.run(secs(MEASURED_SECONDS));
    let after = bytes(cluster);
    let rates = [0, 1, 2].map(|n| (after[n] - before[n]) / MEASURED_SECONDS);
    println!("{name}: {rates:?} B/s for private, own public and another's public");
    assert!(rates.iter().all(|rate| *rate < 3000), "{name}: {rates:?}");
}

fn assert_no_backlog(cluster: &mut Cluster<Archive>, clients: [ClientId; 3]) {
    set_editing(cluster, clients, false);
    assert!(cluster.run_until(ms(500), |cluster| are_up_to_date(cluster, clients)));
    assert_eq!(cluster.total(|stats| stats.hash_mismatches), 0);
}

fn costs_under_3_kb_a_second(name: &str, collection: Collection) {
    let (mut cluster, clients) = fill(collection, LINKS[0]);
    assert!(cluster.run_until(secs(20), |cluster| are_up_to_date(cluster, clients)));
    set_editing(&mut cluster, clients, true);
    for link in LINKS {
        clients.iter().for_each(|client| cluster.set_link(*client, link));
        cluster.run(ms(500));
        assert_under_3_kb_a_second(&format!("{name} at {link}"), &mut cluster, clients);
    }
    assert_no_backlog(&mut cluster, clients);
}

#[test]
fn edits_anywhere_in_a_list_cost_under_3_kb_a_second() {
    costs_under_3_kb_a_second("a list of numbers", Collection::Numbers(Vec::new()));
    costs_under_3_kb_a_second("a list of items", Collection::Items(Vec::new()));
    costs_under_3_kb_a_second("a deque of lines", Collection::Lines(VecDeque::new()));
}

#[test]
fn edits_anywhere_in_a_map_or_a_set_cost_under_3_kb_a_second() {
    costs_under_3_kb_a_second("a map of items", Collection::Map(BTreeMap::new()));
    costs_under_3_kb_a_second("a set of numbers", Collection::Set(BTreeSet::new()));
}

#[test]
fn a_rolling_log_costs_under_3_kb_a_second() {
    costs_under_3_kb_a_second("a log in a list", Collection::ListLog(Vec::new()));
    costs_under_3_kb_a_second("a log in a deque", Collection::DequeLog(VecDeque::new()));
}

#[test]
fn a_log_that_rolls_while_it_is_first_sent_and_through_a_cut_is_sent_whole_only_once() {
    let (mut cluster, clients) = fill(Collection::DequeLog(VecDeque::new()), LINKS[2]);
    set_editing(&mut cluster, clients, true);
    cluster.run(secs(14));
    assert_under_3_kb_a_second("after the first transfer", &mut cluster, clients);
    clients.iter().for_each(|client| cluster.cut_link(*client, secs(3)));
    cluster.run(secs(6));
    assert_no_backlog(&mut cluster, clients);
    let bytes = clients.map(|client| cluster.client(client).stats().bytes_down);
    assert!(bytes.iter().all(|bytes| *bytes < 330_000), "{bytes:?} for a log of 206 kB");
}
