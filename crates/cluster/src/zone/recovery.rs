//! Starts a zone from its last commit, by giving each stored record to the part that owns it.

use zoneweave::Tick;
use zoneweave_engine::SaveRank;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{InstanceHead, ZoneHead};
use zoneweave_store::RECIPE;

use super::residents::{ResidentDeps, Residents};
use super::role::InstanceState;
use crate::records::{self, Key};
use crate::{RECORD_FORMAT, Start};

/// It fails if a record cannot be read. Nothing has then been written.
pub fn restore(
    start: &Start,
    mut instance: Option<&mut InstanceState>,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<(), String> {
    let (zone, fresh, head_key) = (start.zone, start.snapshot.number == 0, Key::Head.text());
    let stored =
        start.snapshot.records.iter().filter(|(key, _)| instance.is_none() || key != RECIPE);
    let (heads, rest): (Vec<_>, _) = stored.partition(|(key, _)| *key == head_key);
    // Every commit writes the head, so the store has lost either the head or the commit number.
    if heads.is_empty() != fresh || (fresh && !rest.is_empty()) {
        let lost = if fresh { "commit number" } else { "\"head\" record" };
        return Err(format!("zone {zone} has lost its {lost}"));
    }
    residents.begin_restore(start);
    if fresh && let Some(instance) = &mut instance {
        instance.restore(InstanceHead::default(), deps.cx, deps.journal);
    }
    // The head goes first, because it explains best why a newer build's records are refused.
    for (key, bytes) in heads.into_iter().chain(rest) {
        records::decode_at(key, bytes)
            .and_then(|record| restore_record(record, instance.as_deref_mut(), residents, deps))
            .map_err(|why| format!("zone {zone} cannot read {key:?}: {why}"))?;
    }
    if let Some(ghosts) = &mut deps.ghosts {
        ghosts.owners_mut().bar(&start.quarantine);
    }
    // Commit any quarantine before a hook runs. The next entity may hang too, before a tick has ended.
    if instance.is_none() && deps.journal.has_staged() {
        deps.journal.seal(deps.cx.now_us());
    }
    Ok(())
}

fn restore_record(
    record: Kind,
    instance: Option<&mut InstanceState>,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<(), String> {
    match record {
        Kind::Head(ZoneHead { format, .. }) if format > RECORD_FORMAT => {
            return Err(format!("it has format {format}, and this build reads {RECORD_FORMAT}"));
        }
        Kind::Head(head) => {
            deps.cx
                .build
                .rank
                .check(SaveRank { version: head.save_version, size: head.save_size })?;
            residents.restore_tick(Tick(head.tick));
            deps.peers.instances_mut().note_forgotten(head.instances_closed);
            if let Some(instance) = instance {
                instance.restore(head.instance.unwrap_or_default(), deps.cx, deps.journal);
            }
        }
        Kind::Entity(record) => match instance {
            Some(instance) if !instance.is_open() => instance.restore_stranded(record),
            _ => residents.restore_entity(record, deps)?,
        },
        Kind::Trail(trail) => residents.restore_trail(trail),
        other => {
            if !deps.mail.restore(other) {
                return Err("it is in the wrong tier".into());
            }
        }
    }
    Ok(())
}
