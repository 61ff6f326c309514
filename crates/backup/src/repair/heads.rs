//! Repairs what zones need in order to start, and to give out no id twice: their head records,
//! their epochs, and the count of instances.

use prost::Message;
use zoneweave::ZoneId;
use zoneweave::internal::{EntityIdExt, Epoch, ZoneIdExt};
use zoneweave_cluster::RECORD_FORMAT;
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{InstanceHead, NodeReport, ZoneHead};
use zoneweave_store::{NodeList, RECIPE, Request};

use super::working_copy::{WorkingCopy, entity_of};
use super::{FindingKind, forgotten_runs};
use crate::Build;
use crate::read::{StoredWorld, StoredZone};

/// What is wrong with a zone beyond its entities and mail. `node_list` must be read after the zone.
pub fn zone_faults(stored: &StoredZone, node_list: &NodeList) -> Vec<String> {
    let StoredZone { zone, live, .. } = stored;
    let (head, mut faults) = (Key::Head.text(), Vec::new());
    if live.number > 0 && live.records.iter().all(|(key, _)| *key != head) {
        faults.push(format!("zone {zone} has lost its \"head\" record"));
    }
    if live.number == 0 && live.records.iter().any(|(key, _)| key != RECIPE) {
        faults.push(format!("zone {zone} has lost its commit number"));
    }
    let decoded = live.records.iter().filter_map(|(_, bytes)| records::decode(bytes).ok());
    if decoded
        .map(|record| instances_made(&record, node_list))
        .any(|made| made > node_list.last_instance)
    {
        faults.push(format!("zone {zone} knows of instances that the store has forgotten"));
    }
    faults.extend(forgotten_run(stored));
    faults
}

fn forgotten_run(stored: &StoredZone) -> Option<String> {
    let is_forgotten = stored.rests && forgotten_runs::unfinished_run(&stored.live).is_some();
    is_forgotten.then(|| forgotten_runs::describe(stored.zone))
}

/// A lower bound on how many instances have been made, going by one record.
fn instances_made(record: &Kind, node_list: &NodeList) -> u32 {
    match record {
        Kind::Pair(pair) => ZoneId(pair.zone).instance().unwrap_or(0),
        // A zone ignores the store's list of instances until it shows as many closed as the zone
        // has seen.
        Kind::Head(head) => {
            let run = head.instance.and_then(|instance| ZoneId(instance.run).instance());
            let seen = head.instances_closed.saturating_add(node_list.instances.len() as u32);
            seen.max(run.unwrap_or(0))
        }
        _ => 0,
    }
}

/// Counts the instances that the store has forgotten as closed, so that zones take back their mail.
pub fn count_instances(
    world: &mut WorkingCopy,
    StoredWorld { directory, node_list, .. }: &StoredWorld,
) {
    let known =
        world.records().map(|(_, record)| instances_made(record, node_list)).max().unwrap_or(0);
    let listed = directory.iter().filter_map(|(_, place)| place.zone.instance());
    let (stored, made) = (node_list.last_instance, listed.fold(known, u32::max));
    if made > stored {
        let text = format!("instances i{} to i{made} were forgotten, and are closed", stored + 1);
        match known > stored {
            true => world.violation(FindingKind::Instances, text),
            false => world.note(FindingKind::Instances, text),
        }
        world.requests.push(Request::RestoreInstance(ZoneId::of_instance(made), None));
    }
}

/// A zone that is not empty starts only with both a head and a commit number.
pub fn restore_heads(world: &mut WorkingCopy, zones: &[StoredZone], build: Build) {
    let tick = |(_, record): (_, &Kind)| if let Kind::Head(head) = record { head.tick } else { 0 };
    let tick = world.records().map(tick).max().unwrap_or(0);
    // Which patches the zone has had is lost, and none may run twice.
    let patched = world.records().filter_map(|(_, record)| match record {
        Kind::Head(head) => Some(head.content_version),
        _ => None,
    });
    let content_version = patched.fold(build.content_version, u32::max);
    for stored @ &StoredZone { zone, rests, ref live, .. } in zones {
        // This only tells a world that needs repair. The run is reopened before a repair is planned.
        if let Some(text) = forgotten_run(stored) {
            world.violation(FindingKind::Instances, text);
        }
        if !world.is_writable(zone) {
            continue;
        }
        if world.get((zone, Key::Head)).is_none() {
            let head = ZoneHead {
                format: RECORD_FORMAT,
                save_version: build.rank.version,
                save_size: build.rank.size,
                tick,
                content_version,
                // An open instance with this head counts as crashed, and sends its players home unless
                // it is persistent.
                instance: zone.instance().map(|_| {
                    let phase = if rests { Phase::Resting } else { Phase::Open }.into();
                    InstanceHead { phase, visited: true, rests, ..InstanceHead::default() }
                }),
                ..ZoneHead::default()
            };
            world.set((zone, Key::Head), Some(Kind::Head(head)));
            let text = format!(
                "zone {zone} had lost its \"head\" record; it goes on with the records that are \
                 left, and is neither populated nor patched again"
            );
            world.violation(FindingKind::Zone, text);
        } else if live.number == 0 {
            world.touch(zone);
            let text = format!("zone {zone} had lost its commit number, and counts from 1 again");
            world.violation(FindingKind::Zone, text);
        }
    }
}

pub fn highest_epoch(world: &WorkingCopy, node_list: &NodeList) -> Epoch {
    let named = world.records().filter_map(|((_, key), record)| match key {
        Key::ForwardingAddress(id) | Key::Trail(id) => Some(id.parts().1),
        Key::Call(epoch, _) | Key::DeadLetter(epoch, _) | Key::Ledger(epoch, _) => Some(epoch),
        _ => {
            // A named entity's id is a hash, and has no epoch in it.
            let id = records::id_from_proto(entity_of(record)?.id);
            (!id.is_named()).then(|| id.parts().1)
        }
    });
    let reports =
        node_list.nodes.iter().filter_map(|(_, bytes)| NodeReport::decode(&bytes[..]).ok());
    let reported = reports.flat_map(|report| report.zones).map(|zone| Epoch(zone.epoch));
    named.chain(reported).max().unwrap_or_default()
}
