//! A copy of a world's records that a repair is planned on. It tracks which records have changed.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_cluster::Partitions;
use zoneweave_cluster::audit::{due_faults, has_rested};
use zoneweave_cluster::records::{self, Key};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, Outgoing, mail};
use zoneweave_store::{Commit, RECIPE, Request, Tier};

use super::{Dropped, Finding, FindingKind, RepairReport};
use crate::read::StoredZone;

/// Names a record of the world.
pub type Address = (ZoneId, Key);

#[derive(Default)]
struct Zone {
    records: BTreeMap<Key, Kind>,
    /// Each changed record, as it was stored.
    before: BTreeMap<Key, Option<Kind>>,
    damaged: BTreeSet<(Tier, String)>,
    empty: bool,
    rests: bool,
}

#[derive(Default)]
pub struct WorkingCopy {
    zones: BTreeMap<ZoneId, Zone>,
    pub requests: Vec<Request>,
    pub report: RepairReport,
}

impl WorkingCopy {
    /// Drops the records that cannot be decoded, since a zone does not start with one.
    pub fn of(stored: &[StoredZone], partitions: Partitions) -> WorkingCopy {
        let mut world = WorkingCopy::default();
        for StoredZone { zone: id, rests, live, cold, .. } in stored {
            let mut zone = Zone { rests: *rests, empty: live.number == 0, ..Zone::default() };
            let live = live.records.iter().filter(|(key, _)| key != RECIPE);
            let cold = cold.iter().map(|record| (Tier::Cold, record));
            for (tier, (name, bytes)) in live.map(|record| (Tier::Live, record)).chain(cold) {
                zone.empty = false;
                match decode((*id, tier), name, bytes, partitions) {
                    Ok((key, record)) => drop(zone.records.insert(key, record)),
                    Err(why) => {
                        let text = format!("dropped {name:?} of zone {id}, as {why}");
                        world.violation(FindingKind::Damaged, text);
                        world.report.dropped.push(Dropped::new(*id, name, bytes, "damaged"));
                        zone.damaged.insert((tier, name.clone()));
                    }
                }
            }
            if zone.empty && (id.is_of_grid() || *rests) {
                world.report.empty_zones.push(id.to_string());
            }
            world.zones.insert(*id, zone);
        }
        world
    }

    /// Reports something that `audit` fails on.
    pub fn violation(&mut self, kind: FindingKind, text: String) {
        self.report.findings.push(Finding { kind, text, violation: true });
    }

    /// Reports something that is not a reason to halt a world.
    pub fn note(&mut self, kind: FindingKind, text: String) {
        self.report.findings.push(Finding { kind, text, violation: false });
    }

    /// Whether a zone counts its mail. An instance that has closed or rested does not.
    pub fn counts_mail(&self, zone: ZoneId) -> bool {
        let rested =
            matches!(self.get((zone, Key::Head)), Some(Kind::Head(head)) if has_rested(head));
        !rested && self.zones.get(&zone).is_some_and(|zone| !zone.rests)
    }

    /// Whether a zone may be changed. An empty zone must get no commit, or the game would not
    /// populate it.
    pub fn is_writable(&self, zone: ZoneId) -> bool {
        self.zones.get(&zone).is_some_and(|zone| !zone.empty)
    }

    pub fn records(&self) -> impl Iterator<Item = (Address, &Kind)> {
        self.zones.iter().flat_map(|(id, zone)| {
            zone.records.iter().map(move |(key, record)| ((*id, *key), record))
        })
    }

    pub fn get(&self, (zone, key): Address) -> Option<&Kind> {
        self.zones.get(&zone)?.records.get(&key)
    }

    /// Puts or deletes a record, and returns what was there.
    pub fn set(&mut self, (zone, key): Address, record: Option<Kind>) -> Option<Kind> {
        let zone = self.zones.get_mut(&zone).filter(|zone| !zone.empty)?;
        let old = match record {
            Some(record) => zone.records.insert(key, record),
            None => zone.records.remove(&key),
        };
        zone.before.entry(key).or_insert_with(|| old.clone());
        old
    }

    /// Deletes a record that may hold something of value, and keeps it for the report's file.
    pub fn discard(&mut self, address @ (zone, key): Address, why: &'static str) {
        if let Some(record) = self.set(address, None) {
            let bytes = records::encode(record);
            self.report.dropped.push(Dropped::new(zone, &key.text(), &bytes, why));
        }
    }

    /// Makes a zone get a commit even if none of its records changes.
    pub fn touch(&mut self, zone: ZoneId) {
        if let Some(zone) = self.zones.get_mut(&zone) {
            zone.before.insert(Key::Head, None);
        }
    }

    /// The commits that turn the stored zones into this copy. They also make each due index agree
    /// with the records, and that is reported here.
    pub fn commits(&mut self, stored: &[StoredZone]) -> Vec<Commit> {
        let mut commits = Vec::new();
        for StoredZone { zone: id, live, due, is_of_one_commit, .. } in stored {
            let zone = &self.zones[id];
            let mut commit =
                Commit::new(*id, Epoch(0), live.number.saturating_add(1), zone.writes());
            // The index of a partition that was committing as it was read cannot be compared.
            if *is_of_one_commit {
                for (key, tick, line) in due_faults(*id, due, &zone.due_ticks()) {
                    self.violation(FindingKind::DueIndex, line);
                    commit.due.push((key, tick));
                }
            }
            if !commit.writes.is_empty() || !commit.due.is_empty() {
                commits.push(commit);
            }
        }
        commits
    }
}

impl Zone {
    fn writes(&self) -> Vec<(Tier, String, Option<Bytes>)> {
        let mut writes: BTreeMap<_, _> =
            self.damaged.iter().map(|name| (name.clone(), None)).collect();
        for (key, before) in &self.before {
            let record = self.records.get(key);
            if record != before.as_ref() {
                writes.insert((key.tier(), key.text()), record.cloned().map(records::encode));
            }
        }
        writes.into_iter().map(|((tier, name), value)| (tier, name, value)).collect()
    }

    fn due_ticks(&self) -> BTreeMap<String, u64> {
        let due = |(key, record): (&Key, _)| records::due_of(record).map(|due| (key.text(), due));
        self.records.iter().filter_map(due).collect()
    }
}

fn decode(
    (zone, tier): (ZoneId, Tier),
    name: &str,
    bytes: &Bytes,
    partitions: Partitions,
) -> Result<(Key, Kind), String> {
    let record = records::decode_at(name, bytes)?;
    let key = Key::of(&record).filter(|key| key.tier() == tier);
    match key.ok_or("it is in the wrong tier")? {
        Key::Named(id) | Key::Quarantined(id) if id.is_named() && partitions.of(id) != zone => {
            Err(format!("it belongs in zone {}", partitions.of(id)))
        }
        key => Ok((key, record)),
    }
}

/// What a record of outgoing mail carries.
pub fn contents(record: &Kind) -> Option<&mail::Kind> {
    let Kind::Outgoing(Outgoing { mail, .. }) = record else { return None };
    mail.as_ref()?.kind.as_ref()
}

/// The entity that a record holds, or carries in the mail.
pub fn entity_of(record: &Kind) -> Option<&EntityRecord> {
    match (record, contents(record)) {
        (Kind::Entity(body) | Kind::Resting(body) | Kind::Quarantined(body), _) => Some(body),
        (Kind::Named(body), _) => Some(body),
        (_, Some(mail::Kind::Handoff(body))) => Some(body),
        _ => None,
    }
}

pub fn entity_of_mut(record: &mut Kind) -> Option<&mut EntityRecord> {
    match record {
        Kind::Entity(body) | Kind::Resting(body) | Kind::Quarantined(body) => Some(body),
        Kind::Outgoing(outgoing) => match outgoing.mail.as_mut()?.kind.as_mut()? {
            mail::Kind::Handoff(body) => Some(body),
            _ => None,
        },
        _ => None,
    }
}
