//! Every decoded view equals the server's, whatever the link does to datagrams and acks.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bytes::Bytes;
use zoneweave::{EntityId, Rng, Tick, Vec3};
use zoneweave_engine::World;
use zoneweave_mirror::{Change, ReceiveError};
use zoneweave_wire::{Ack, ReliableMessage};

use crate::oracle::{CommitResult, Truth};
use crate::rig::{Client, Server, VERSION};
use crate::yard::{Act, Yard, at, noise};

const STORM_TICKS: u32 = 250;
const HEALING_TICKS: u32 = 150;

#[derive(Clone, Copy)]
struct Conditions {
    loss_percent: u32,
    longest_delay_ticks: u32,
    budgets_bytes: &'static [usize],
    entities: usize,
    longest_list: u32,
    /// Whether long lists are also edited a few items at a time, on most ticks.
    edits: bool,
}

const ROUGH: Conditions = Conditions {
    loss_percent: 30,
    longest_delay_ticks: 4,
    budgets_bytes: &[1100],
    entities: 50,
    longest_list: 8,
    edits: false,
};

/// How often a run met each thing that it is meant to test.
#[derive(Debug, Default)]
struct Coverage {
    exact_views: u32,
    stale: u32,
    reliables: u32,
    reliable_deltas: u32,
    deferrals: u32,
    split_ticks: u32,
    removals: u32,
}

/// One direction of a link. It loses, duplicates and reorders.
struct Pipe<T>(Vec<(Tick, T)>);

impl<T: Clone> Pipe<T> {
    fn push(&mut self, rng: &mut Rng, conditions: Conditions, now: Tick, item: T) {
        for _ in 0..1 + u32::from(rng.chance(conditions.loss_percent / 2, 100)) {
            if !rng.chance(conditions.loss_percent, 100) {
                let due = now + rng.below(conditions.longest_delay_ticks + 1).into();
                self.0.insert(rng.below(self.0.len() as u32 + 1) as usize, (due, item.clone()));
            }
        }
    }

    fn arrivals(&mut self, now: Tick) -> Vec<T> {
        self.0.extract_if(.., |(due, _)| *due <= now).map(|(_, item)| item).collect()
    }
}

struct Watcher {
    me: EntityId,
    client: Client,
    down: Pipe<Vec<u8>>,
    up: Pipe<Ack>,
    stream: VecDeque<(Tick, Bytes)>,
    newest_reliable: Tick,
    /// For each tick that deferred nothing, how many of its datagrams have yet to be applied.
    awaited: BTreeMap<Tick, usize>,
}

impl Watcher {
    fn new(me: EntityId) -> Watcher {
        let (stream, newest_reliable, awaited) = Default::default();
        let (client, down, up) = (Client::new(), Pipe(vec![]), Pipe(vec![]));
        Watcher { me, client, down, up, stream, newest_reliable, awaited }
    }

    fn check_changes(&self, truth: &Truth, coverage: &mut Coverage) -> CommitResult {
        for change in &self.client.changes {
            match change {
                Change::Shown(net_id) => {
                    truth.check_entity(self.me, &self.client.mirror, *net_id)?
                }
                Change::Removed(..) => coverage.removals += 1,
                Change::Private | Change::TooLarge(_) => {}
            }
        }
        Ok(())
    }

    fn receive(
        &mut self,
        now: Tick,
        past: &BTreeMap<Tick, Truth>,
        coverage: &mut Coverage,
    ) -> CommitResult {
        while let Some((_, body)) = self.stream.pop_front_if(|(due, _)| *due <= now) {
            let Some(made) = self.client.reliable(&body) else { continue };
            self.newest_reliable = self.newest_reliable.max(made);
            self.check_changes(&past[&made], coverage)?;
            coverage.reliables += 1;
            let message = ReliableMessage::<Yard>::decode(&body, VERSION);
            coverage.reliable_deltas +=
                u32::from(matches!(message, Ok((_, ReliableMessage::Delta(_)))));
        }
        for bytes in self.down.arrivals(now) {
            let (header, applied) = match self.client.datagram(&bytes) {
                Err(ReceiveError::Stale) => {
                    coverage.stale += 1;
                    continue;
                }
                outcome => outcome.map_err(|error| format!("at {now}: {error}"))?,
            };
            let (truth, mirror) = (&past[&header.tick], &self.client.mirror);
            self.check_changes(truth, coverage)?;
            if applied.own_known {
                assert!(mirror.motion().unwrap().latest().since <= header.tick);
                truth.check_motion(self.me, mirror)?;
            }
            if applied.complete {
                truth.check_none_missing(self.me, mirror)?;
            }
            let Some(awaited) = self.awaited.get_mut(&header.tick) else { continue };
            *awaited -= 1;
            let no_reliable = header.reliables.is_none() && self.newest_reliable <= header.tick;
            if *awaited == 0 && no_reliable && applied.complete && header.opening.is_none() {
                truth.check_all(self.me, mirror)?;
                coverage.exact_views += 1;
            }
        }
        Ok(())
    }
}

fn mutate_world(world: &mut World<Yard>, rng: &mut Rng, conditions: Conditions) {
    let ids: Vec<_> = world.entities().map(|entity| entity.id()).collect();
    for _ in 0..conditions.entities / 6 {
        let id = ids[rng.below(ids.len() as u32) as usize];
        let pos = Vec3::new(rng.between(50_000, 150_000), rng.between(50_000, 150_000), 0);
        let len = if rng.chance(1, 4) { rng.below(conditions.longest_list) } else { rng.below(4) };
        let act = match rng.below(12) {
            _ if ids.len() < conditions.entities => Act::Spawn(pos, noise(rng, len)),
            0 => Act::Despawn,
            1 => Act::Teleport(pos),
            2..5 => Act::Drift((pos - at(100, 100)).scaled(1, 60) + Vec3::new(0, 0, len as i32)),
            // Few values, so that a state often returns to one that the client has.
            5..7 => Act::Health(rng.between(0, 2)),
            7 => Act::Push(rng.bits() as u8),
            8 => Act::List(noise(rng, len)),
            _ => {
                let own = if rng.chance(1, 2) { Act::Predicted } else { Act::Private };
                world.command(ids[rng.below(12).min(3) as usize], own(noise(rng, len)));
                continue;
            }
        };
        world.command(id, act);
    }
    // A pause lets the chains end, so that datagrams must take over from them.
    if conditions.edits && world.tick().0 % 120 < 70 {
        for id in ids.into_iter().take(7) {
            let Some(entity) = world.entity(id) else { continue };
            let mut edit = |list: &Vec<u8>| {
                let mut list = if list.len() < 200 { noise(rng, 700) } else { list.clone() };
                let at = rng.below(list.len() as u32 - 30) as usize;
                let (dropped, count) = (rng.below(30) as usize, rng.below(30));
                list.splice(at..at + dropped, noise(rng, count));
                list
            };
            let public = Act::List(edit(&entity.public().list));
            let own =
                [Act::Private(edit(entity.private())), Act::Predicted(edit(entity.predicted()))];
            own.into_iter().chain([public]).for_each(|act| _ = world.command(id, act));
        }
    }
}

/// A storm, then a healed link in a still world. The tick and the datagram number wrap on the way.
fn run(seed: u64, mut conditions: Conditions, coverage: &mut Coverage) -> CommitResult {
    let (rng, mut server) = (&mut Rng::new(seed), Server::new(3, 65_436));
    let mut watchers: Vec<_> = server.players.iter().copied().map(Watcher::new).collect();
    let mut past = BTreeMap::new();
    for step in 0..STORM_TICKS + HEALING_TICKS {
        server.tick(|world| {
            if step < STORM_TICKS {
                mutate_world(world, rng, conditions);
            } else if step == STORM_TICKS {
                let ids: Vec<_> = world.entities().map(|entity| entity.id()).collect();
                ids.into_iter().for_each(|id| _ = world.command(id, Act::Drift(Vec3::ZERO)));
                (conditions.loss_percent, conditions.longest_delay_ticks) = (0, 0);
            }
        });
        let now = server.world.tick();
        past.insert(now, Truth::of(&server.world));
        for (viewer, watcher) in watchers.iter_mut().enumerate() {
            let budgets = conditions.budgets_bytes;
            let sent = server.write(viewer, budgets[rng.below(budgets.len() as u32) as usize]);
            coverage.deferrals += sent.written.deferred;
            coverage.split_ticks += u32::from(sent.datagrams.len() > 1);
            if sent.written.deferred == 0 {
                watcher.awaited.insert(now, sent.datagrams.len());
            }
            for body in sent.written.reliable_batch.bodies {
                let delay_ticks = rng.below(conditions.longest_delay_ticks + 1);
                watcher.stream.push_back((now + delay_ticks.into(), body));
            }
            for bytes in sent.datagrams {
                watcher.down.push(rng, conditions, now, bytes);
            }
            watcher.receive(now, &past, coverage)?;
            if watcher.client.mirror.tick() > Tick(0) {
                watcher.up.push(rng, conditions, now, watcher.client.ack());
            }
            for ack in watcher.up.arrivals(now) {
                server.replicator.handle_ack(viewer, &ack);
            }
        }
    }
    let truth = Truth::of(&server.world);
    watchers.iter().try_for_each(|watcher| truth.check_all(watcher.me, &watcher.client.mirror))
}

fn run_all(seeds: Range<u64>, conditions: Conditions) -> Coverage {
    let mut coverage = Coverage::default();
    for seed in seeds {
        run(seed, conditions, &mut coverage).unwrap_or_else(|fault| panic!("seed {seed}: {fault}"));
    }
    assert!(
        coverage.stale > 100 && coverage.removals > 100 && coverage.exact_views > 100,
        "{coverage:?}"
    );
    coverage
}

#[test]
fn views_are_exact_under_loss_duplication_and_reordering() {
    let coverage = run_all(0..20, ROUGH);
    assert!(coverage.exact_views > 20 * 3 * (HEALING_TICKS + STORM_TICKS / 4), "{coverage:?}");
}

#[test]
fn views_are_exact_when_nearly_everything_is_lost_or_late() {
    run_all(20..30, Conditions { loss_percent: 90, longest_delay_ticks: 60, ..ROUGH });
}

#[test]
fn views_are_exact_with_states_too_large_for_a_datagram() {
    assert!(run_all(30..50, Conditions { longest_list: 1500, ..ROUGH }).reliables > 1000);
}

#[test]
fn views_are_exact_while_long_lists_are_edited() {
    let conditions = Conditions { edits: true, entities: 20, ..ROUGH };
    let tight = Conditions { budgets_bytes: &[0, 60, 300], longest_delay_ticks: 20, ..conditions };
    for (seeds, conditions) in [(80..86, conditions), (86..92, tight)] {
        let coverage = run_all(seeds, conditions);
        assert!(coverage.reliable_deltas > 300, "{coverage:?}");
    }
}

#[test]
fn views_are_true_and_converge_under_tight_budgets() {
    let conditions =
        Conditions { budgets_bytes: &[0, 30, 60, 120, 300], longest_list: 700, ..ROUGH };
    assert!(run_all(50..65, conditions).deferrals > 10_000);
}

#[test]
fn views_are_exact_with_several_datagrams_a_tick() {
    let conditions =
        Conditions { budgets_bytes: &[2200, 9000], entities: 150, longest_list: 400, ..ROUGH };
    assert!(run_all(65..71, conditions).split_ticks > 1000);
}

#[test]
fn views_are_true_and_converge_in_a_crowd_whose_views_are_staggered() {
    let conditions = Conditions { budgets_bytes: &[0, 300, 1100, 1100], entities: 2000, ..ROUGH };
    assert!(run_all(71..73, conditions).deferrals > 10_000);
}

#[test]
fn a_view_recovers_once_its_baselines_are_forgotten() {
    let (mut server, mut client) = (Server::new(1, 100), Client::new());
    let (me, other) = (server.players[0], server.spawn(at(101, 100), vec![1]));
    server.idle(&mut client, 3);
    for step in 0..600 {
        server.tick(|world| {
            world.command(other, Act::Health(step));
            world.command(me, Act::Private(vec![step as u8]));
        });
        server.write(0, 1100);
    }
    server.idle(&mut client, 1);
    assert_eq!(Truth::of(&server.world).check_all(me, &client.mirror), Ok(()));
}

#[test]
fn the_oracle_notices_every_kind_of_wrong_view() {
    let faults = [
        (false, Act::Health(1), "Health(1)"),
        (false, Act::Drift(at(1, 0)), "vel: Vec3 { x: 1000"),
        (false, Act::Despawn, "does not exist"),
        (false, Act::Teleport(at(146, 100)), "too far"),
        (false, Act::Spawn(at(139, 100), vec![]), "missing"),
        (true, Act::Predicted(vec![1]), "motion"),
        (true, Act::Private(vec![1]), "private"),
    ];
    for (own, act, complaint) in faults {
        let (mut server, mut client) = (Server::new(1, 100), Client::new());
        let (me, other) = (server.players[0], server.spawn(at(101, 100), vec![]));
        server.idle(&mut client, 2);
        server.act(if own { me } else { other }, act);
        server.tick(|_| {});
        let fault = Truth::of(&server.world).check_all(me, &client.mirror).unwrap_err();
        assert!(fault.contains(complaint), "{fault}");
    }
}
