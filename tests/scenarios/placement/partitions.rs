//! Partitions are placed, moved, drained and recovered as zones are.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::internal::ZoneIdExt;
use zoneweave::{Name, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_sim::internals::*;
use zoneweave_store::{Request, Response};
use zoneweave_testkit::{ClientId, Cluster, ProcessId};

use crate::lab::named::*;
use crate::lab::named_steps::{ask, assert_coins, guild, have, post};
use crate::lab::steps::two_zones;
use crate::lab::{Lab, ms, secs};

pub type World = Cluster<NamedLab>;

#[track_caller]
pub fn wait(world: &mut World, limit: Duration, done: impl FnMut(&mut World) -> bool) {
    assert!(world.run_until(limit, done), "not within {limit:?}: {:?}", world.counts());
}

pub fn host(world: &World, name: &Name) -> ProcessId {
    world.node_of(world.partition_of(name)).expect("a partition that is running")
}

pub fn log(world: &mut World, name: &Name) -> Vec<u32> {
    world.named(name).map_or(Vec::new(), |entity| entity.private().log.clone())
}

fn partitions_by_node(world: &World) -> BTreeMap<Option<ProcessId>, usize> {
    let mut counts = BTreeMap::new();
    for partition in world.sim().partitions() {
        *counts.entry(world.node_of(partition)).or_default() += 1;
    }
    counts
}

/// Posts a numbered letter and a coin every 30 ms for 1.8 s, and calls `disturb` after the first third.
/// Requires that all arrive, once and in order.
fn assert_mail_survives(world: &mut World, client: ClientId, disturb: impl FnOnce(&mut World)) {
    let (name, mut disturb) = (guild("a"), Some(disturb));
    for number in 0..60 {
        let acts = vec![post(&name, Act::Log(number)), Act::Pay((&name).into(), 1)];
        world.client_mut(client).command(&Act::All(acts)).unwrap();
        world.run(ms(30));
        if let Some(disturb) = disturb.take_if(|_| number == 20) {
            assert!((1..=20).contains(&log(world, &name).len()), "no mail is in flight");
            disturb(world);
        }
    }
    assert_eq!(world.command(client, &ask(&name, Act::Read)), Reply::Value(0));
    assert_eq!(log(world, &name), Vec::from_iter(0..60));
    assert_eq!(world.named(&name).unwrap().private().coins, 60);
    assert_coins(world, COINS_EACH);
}

#[test]
fn a_game_with_no_kinds_runs_no_partition() {
    let mut world = Cluster::<Lab>::new(two_zones());
    world.run(secs(3));
    for partition in (0..4).map(ZoneId::of_partition) {
        let fence = world.ask_store(Request::ReadFence(partition));
        assert!(matches!(fence, Ok(Response::Fence(epoch, _)) if epoch.0 == 0), "{fence:?}");
    }
}

#[test]
fn a_new_node_takes_its_share_of_both_zones_and_partitions() {
    let mut world = World::new(two_zones().nodes(1).partitions(6));
    world.add_node();
    world.run(secs(4));
    assert_eq!(Vec::from_iter(partitions_by_node(&world).into_values()), [3, 3]);
    assert_ne!(world.node_of(ZoneId::at(0, 0)), world.node_of(ZoneId::at(1, 0)));
}

#[test]
fn a_partition_moves_with_letters_in_flight() {
    let mut world = World::new(two_zones());
    let (client, name) = (world.join(1, "100,100"), guild("a"));
    let target = world.nodes().into_iter().find(|node| *node != host(&world, &name)).unwrap();
    assert_mail_survives(&mut world, client, |world| {
        world.admin(world.partition_of(&name), None, Kind::MoveTo(target.address()));
    });
    assert_eq!(host(&world, &name), target);
}

#[test]
fn a_partition_drains_with_letters_in_flight_and_keeps_its_transient_entities() {
    let mut world = World::new(two_zones().partitions(1));
    let (client, party) = (world.join(1, "100,100"), Name::new("party", "p"));
    have(&mut world, client, &party, Act::Set(7));
    let old = host(&world, &party);
    assert_mail_survives(&mut world, client, |world| world.drain(old));
    assert!(!world.nodes().contains(&old));
    assert_eq!(have(&mut world, client, &party, Act::Read), Reply::Value(7));
}

#[test]
fn a_partition_is_recovered_after_a_crash_or_a_pause_with_letters_in_flight() {
    for is_crash in [true, false] {
        let mut world = World::new(two_zones());
        let client = world.join(1, "100,100");
        let old = host(&world, &guild("a"));
        assert_mail_survives(&mut world, client, |world| {
            if is_crash { world.kill(old) } else { world.pause(old, secs(10)) }
        });
        assert_ne!(host(&world, &guild("a")), old);
    }
}

#[test]
fn an_entity_rests_and_its_timer_fires_after_a_crash_and_a_leap_in_time() {
    let mut world = World::new(two_zones().tick_rate(10));
    let (client, name) = (world.join(1, "100,100"), guild("a"));
    have(&mut world, client, &name, Act::After(3_600_000, Act::Log(1).into()));
    assert_eq!(world.named_awake(), 1);
    wait(&mut world, secs(15), |world| world.named_awake() == 0);
    assert!(world.entity(name.id()).is_none() && world.named(&name).is_some());

    world.kill(host(&world, &name));
    world.run(secs(4));
    world.skip_time(secs(3500));
    world.run(secs(2));
    assert_eq!((world.named_awake(), log(&mut world, &name)), (0, vec![]));
    world.skip_time(secs(100));
    wait(&mut world, secs(1), |world| log(world, &name) == [1]);
}

#[test]
fn a_release_that_adds_the_first_kinds_rolls_out_and_back_with_a_player_online() {
    let mut world = World::new(two_zones().nodes(0));
    let old = [world.add_node_without_kinds(), world.add_node_without_kinds()];
    world.run(secs(2));
    let client = world.join(1, "100,100");
    assert_eq!(partitions_by_node(&world), [(None, 4)].into());
    assert!(world.is_ready(old[0]) && world.is_ready(world.gateways()[0]));

    let new = world.add_node();
    wait(&mut world, secs(3), |world| partitions_by_node(world) == [(Some(new), 4)].into());
    have(&mut world, client, &guild("a"), Act::Log(1));
    let call = world.admin(ZoneId::of_partition(0), None, Kind::MoveTo(old[1].address()));
    world.drain(old[0]);
    world.run(secs(3));
    assert_eq!(world.admin_result(call).unwrap().as_ref().unwrap_err().cause(), Cause::Unfit);
    assert_eq!(partitions_by_node(&world), [(Some(new), 4)].into());

    // No node can take the partitions, so the last new one saves them and exits.
    world.drain(new);
    wait(&mut world, secs(3), |world| world.nodes() == [old[1]]);
    assert_eq!(world.command(client, &Act::Read), Reply::Value(0));
    assert_eq!(log(&mut world, &guild("a")), [1]);
    let stall = world.client(client).stats().longest_stall;
    assert!(stall < ms(500), "a stall of {stall:?}");
    assert_eq!(world.count(Count::ZoneFenced), 0);
}
