//! Makes large worlds quickly, by copying one record many times in the store.

use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::EntityRecord;
use zoneweave_proto::record::Kind as RecordKind;
use zoneweave_store::{Commit, Place, Tier};

use super::*;

/// Stops every node, has `fill` write to the store, and starts a new cluster on the result.
fn refill(mut world: World, plan: Plan, fill: impl FnOnce(&mut World)) -> World {
    world.nodes().into_iter().for_each(|node| world.kill(node));
    fill(&mut world);
    Cluster::reopen(plan, world.copy_store())
}

fn read(world: &mut World, zone: ZoneId, key: Key) -> EntityRecord {
    let answer = world.ask_store(Request::ReadCold(zone, vec![key.text()]));
    let Ok(Response::Records(found)) = answer else { panic!("{answer:?}") };
    match records::decode(found[0].as_ref().expect("a record to copy")) {
        Ok(RecordKind::Named(record) | RecordKind::Resting(record)) => record,
        other => panic!("{other:?}"),
    }
}

fn write(world: &mut World, zone: ZoneId, all: Vec<RecordKind>) {
    let Ok(Response::Fence(epoch, last)) = world.ask_store(Request::ReadFence(zone)) else {
        panic!()
    };
    let mut commit = Commit::new(zone, epoch, last + 1, Vec::new());
    for record in all {
        let key = Key::of(&record).unwrap().text();
        if let RecordKind::Named(EntityRecord { due: due @ 1.., .. }) = record {
            commit.due.push((key.clone(), Some(due)));
        }
        commit.writes.push((Tier::Cold, key, Some(records::encode(record))));
    }
    world.ask_store(Request::Commit(commit)).unwrap();
}

/// Adds so many copies of a stored guild to a world that has one partition.
pub fn with_guilds(world: World, plan: Plan, original: &Name, count: usize) -> World {
    refill(world, plan, |world| {
        let zone = world.partition_of(original);
        let original = read(world, zone, Key::Named(original.id()));
        let copy = |name: Name| {
            let (id, name) = (records::id_to_proto(name.id()), Some(records::name_to_proto(&name)));
            RecordKind::Named(EntityRecord { id, name, ..original.clone() })
        };
        write(world, zone, (0..count).map(|n| copy(guild(format!("copy {n}")))).collect());
    })
}

/// Adds copies of player 1, who is offline, to a world that has one zone.
pub fn with_offline_players(world: World, plan: Plan, first: PlayerId, count: u64) -> World {
    refill(world, plan, |world| {
        let (original, mut all) = (read(world, WEST, Key::Resting(PlayerId(1))), Vec::new());
        for player in (first.0..first.0 + count).map(PlayerId) {
            let id = records::id_to_proto(player.into());
            let copy = EntityRecord { id, session: 0, commands: None, ..original.clone() };
            all.extend([RecordKind::Resting(copy), RecordKind::Born(player.0)]);
            world.ask_store(Request::Place(player, Place { zone: WEST, moves: 0 })).unwrap();
        }
        write(world, WEST, all);
    })
}
