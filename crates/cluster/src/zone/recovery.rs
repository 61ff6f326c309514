//! Starts a zone from its last commit, by giving each stored record to the part that owns it.

use zoneweave::Tick;
use zoneweave_engine::SaveRank;
use zoneweave_proto::ZoneHead;
use zoneweave_proto::record::Kind;
use zoneweave_store::RECIPE;

use super::ledger::LedgerOutbox;
use super::residents::{ResidentDeps, Residents};
use super::role::InstanceState;
use crate::records::{self, Key};
use crate::{RECORD_FORMAT, Start};

/// Returns the unsent ledger entries. It fails if a record cannot be read. Nothing has then been written.
pub fn restore(
    start: &Start,
    mut instance: Option<&mut InstanceState>,
    residents: &mut Residents,
    deps: &mut ResidentDeps<'_>,
) -> Result<LedgerOutbox, String> {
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
        instance.begin(deps);
    }
    let mut ledger = LedgerOutbox::default();
    // The head goes first, because it explains best why a newer build's records are refused.
    for (key, bytes) in heads.into_iter().chain(rest) {
        records::decode_at(key, bytes)
            .and_then(|record| match ledger.restore(record, deps.cx) {
                Some(other) => restore_record(other, instance.as_deref_mut(), residents, deps),
                None => Ok(()),
            })
            .map_err(|why| format!("zone {zone} cannot read {key:?}: {why}"))?;
    }
    if let Some(ghosts) = &mut deps.ghosts {
        ghosts.owners_mut().bar(&start.quarantine);
    }
    // Commit any quarantine before a hook runs. The next entity may hang too, before a tick has ended.
    if instance.is_none() && deps.journal.has_staged() {
        deps.journal.seal(deps.cx.now_us());
    }
    Ok(ledger)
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
            if let Some(ghosts) = deps.ghosts.as_mut().filter(|_| head.has_had_solids) {
                ghosts.expect_solids();
            }
            if let Some(instance) = instance {
                instance.restore(head.instance.unwrap_or_default(), Tick(head.tick), deps);
            }
        }
        Kind::Entity(record) => {
            let is_blamed = residents.is_blamed(records::id_from_proto(record.id));
            match instance {
                // An instance has no quarantine, because its cold records would be deleted with it.
                Some(instance) if is_blamed || !instance.is_open() => {
                    instance.restore_stranded(record);
                }
                _ => residents.restore_entity(record, deps)?,
            }
        }
        Kind::Trail(trail) => residents.restore_trail(trail),
        other => {
            if !deps.mail.restore(other) {
                return Err("it is in the wrong tier".into());
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use zoneweave_proto::EntityRecord;
    use zoneweave_store::Snapshot;

    use super::*;
    use crate::zone::tests::{ANN, Bench, WEST, start};

    fn head(format: u32, save_version: u32) -> (String, Bytes) {
        let head = ZoneHead { format, save_version, tick: 90, ..ZoneHead::default() };
        (Key::Head.text(), records::encode(Kind::Head(head)))
    }

    /// Gives the tick of the last commit.
    fn recover(number: u64, records: Vec<(String, Bytes)>) -> Result<Option<Tick>, String> {
        let start = Start { snapshot: Snapshot { number, records, home: None }, ..start(WEST) };
        let (mut bench, mut residents) = (Bench::new(WEST), Residents::default());
        let result = restore(&start, None, &mut residents, &mut bench.deps());
        assert!(!bench.persistence.journal().has_staged());
        result.map(|_| residents.restored_tick())
    }

    #[test]
    fn a_zone_goes_on_from_the_tick_in_its_head() {
        assert_eq!(recover(3, vec![head(RECORD_FORMAT, 0)]), Ok(Some(Tick(90))));
    }

    #[test]
    fn damaged_or_newer_records_are_refused_with_the_reason() {
        let good = || head(RECORD_FORMAT, 0);
        let entity = EntityRecord {
            id: records::id_to_proto(ANN.into()),
            state: Bytes::from_static(b"\xff"),
            ..EntityRecord::default()
        };
        let entity = (Key::Entity(ANN.into()).text(), records::encode(Kind::Entity(entity)));
        let cold = (Key::Born(ANN).text(), records::encode(Kind::Born(ANN.0)));
        for (number, records, reason) in [
            (3, vec![], "lost its \"head\" record"),
            (0, vec![good()], "lost its commit number"),
            (3, vec![entity.clone(), head(RECORD_FORMAT + 1, 0)], "it has format"),
            (3, vec![head(RECORD_FORMAT, 99)], "99"),
            (3, vec![good(), cold], "wrong tier"),
            (3, vec![good(), entity], "cannot read \"entity:"),
        ] {
            let error = recover(number, records).unwrap_err();
            assert!(error.contains(reason), "{error:?} does not say {reason:?}");
        }
    }
}
