//! What a backend and an operator ask through the admin API. The helpers here are for the named lab.

mod entities;
mod named;
mod players;
mod replies;

use zoneweave::internal::FieldsOf;
use zoneweave::{EntityId, Name, Vec3, codec};
use zoneweave_cluster::AdminTarget;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, KeyedCommand, Refusal};
use zoneweave_sim::internals::*;
use zoneweave_testkit::{BackendCall, Cluster, Plan};

use crate::lab::named::{Act, NamedLab, Reply};
use crate::lab::{Life, secs};

type World = Cluster<NamedLab>;

/// Two zones, with the border at 256 m, and two partitions, on two nodes.
fn plan() -> Plan {
    Plan::new().zones(2, 1).nodes(2).partitions(2)
}

fn by_name(name: &Name) -> AdminTarget {
    AdminTarget::Name(name.clone())
}

fn by_id(id: impl Into<EntityId>) -> AdminTarget {
    AdminTarget::Id(id.into())
}

fn keyed(key: &str, act: &Act) -> Kind {
    Kind::Command(KeyedCommand { key: key.into(), command: codec::to_save(act).into() })
}

fn start(world: &mut World, target: &AdminTarget, kind: Kind) -> BackendCall {
    world.sim_mut().admin_for(target, kind)
}

#[track_caller]
fn finish(world: &mut World, call: BackendCall) -> Result<AdminResult, Refusal> {
    assert!(world.run_until(secs(15), |world| world.admin_result(call).is_some()), "no answer");
    world.admin_result(call).unwrap().clone()
}

#[track_caller]
fn request(world: &mut World, target: &AdminTarget, kind: Kind) -> Result<AdminResult, Refusal> {
    let call = start(world, target, kind);
    finish(world, call)
}

/// A command's reply, and whether its key had been used.
fn reply_of(result: Result<AdminResult, Refusal>) -> Result<(Reply, bool), Cause> {
    let done = result.map_err(|refusal| refusal.cause())?;
    Ok((codec::from_save(&done.saved).unwrap(), done.repeated))
}

#[track_caller]
fn order(
    world: &mut World,
    target: &AdminTarget,
    key: &str,
    act: &Act,
) -> Result<(Reply, bool), Cause> {
    reply_of(request(world, target, keyed(key, act)))
}

#[track_caller]
fn inspect(
    world: &mut World,
    target: &AdminTarget,
) -> Result<(AdminResult, FieldsOf<NamedLab>), Cause> {
    let done = request(world, target, Kind::Inspect(true)).map_err(|refusal| refusal.cause())?;
    let state = codec::from_save(&done.saved).unwrap();
    Ok((done, state))
}

/// Has an entity spawn a durable one.
#[track_caller]
fn spawn(world: &mut World, parent: &AdminTarget, pos: Vec3, first: Vec<Act>) -> EntityId {
    let key = format!("spawn at {:?}", world.now());
    match order(world, parent, &key, &Act::Spawn(pos, Life::Durable, first)) {
        Ok((Reply::Spawned(id), _)) => id,
        other => panic!("the spawn was answered {other:?}"),
    }
}
