//! The `audit` command: reads a whole store, and checks that nothing in it is duplicated or lost.
//!
//! Zones are not all read at the same instant, so a busy world can appear to break a rule that it
//! keeps. A violation is therefore reported only if several readings in a row all show one.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Serialize;
use zoneweave::{Game, Layout, ZoneId};
use zoneweave_backup::zone_faults;
use zoneweave_cluster::audit::{Report, ZoneDump, audit};
use zoneweave_store::{NodeList, Request, Response, Snapshot, Store};

use crate::settings::Inspect;
use crate::{output, stores, world};

const READINGS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(300);
const MAX_LINES: usize = 100;
const TRIES_PER_ZONE: u32 = 20;
/// Zones are read concurrently, which shortens the window in which mail can move between a zone
/// that has been read and one that has not.
const ZONES_AT_ONCE: usize = 16;

#[derive(Debug, Serialize)]
struct Findings {
    halted: Option<String>,
    players: u64,
    duplicates: u64,
    orphans: u64,
    lost_mail: u64,
    unreadable: u64,
    quarantined: u64,
    dead_letters: u64,
    totals: BTreeMap<String, i64>,
    violations: Vec<String>,
}

pub async fn run<G: Game>(settings: Inspect) -> Result<()> {
    let (store, spec) = stores::for_inspection::<G>(&settings.store).await?;
    let (game, layout) = (world::load::<G>(&spec)?, spec.info.layout());
    let mut report = read(&game, &*store, layout).await?;
    for _ in 1..READINGS {
        if report.is_clean() {
            break;
        }
        tokio::time::sleep(PAUSE).await;
        report = read(&game, &*store, layout).await?;
    }
    let findings = Findings {
        halted: halt(&*store).await?,
        players: report.players,
        duplicates: report.duplicates,
        orphans: report.orphans,
        lost_mail: report.lost_mail,
        unreadable: report.unreadable,
        quarantined: report.quarantined,
        dead_letters: report.dead_letters,
        totals: report.totals.iter().map(|(name, total)| (name.to_owned(), total)).collect(),
        violations: report.violations,
    };
    output::report(&findings, settings.json)?;
    if findings.halted.is_some() {
        bail!("the world is halted; restore it, or run `repair`");
    }
    if !findings.violations.is_empty() {
        bail!("{READINGS} readings all found violations, which are real if the world was quiet");
    }
    Ok(())
}

/// Why the world is halted, if it is.
pub async fn halt(store: &dyn Store) -> Result<Option<String>> {
    let Response::History(history) = store.call(Request::ReadHistory).await? else {
        bail!("the store did not answer with its history");
    };
    Ok(history.halt)
}

async fn node_list(store: &dyn Store) -> Result<NodeList> {
    let Response::NodeList(node_list) = store.call(Request::NodeList).await? else {
        bail!("the store did not answer with a node list");
    };
    Ok(node_list)
}

async fn read<G: Game>(game: &G, store: &dyn Store, layout: Layout) -> Result<Report> {
    let zones = layout.zones().chain(node_list(store).await?.instances);
    let zones = stream::iter(zones).map(|zone| dump(store, zone));
    let zones: Vec<_> = zones.buffered(ZONES_AT_ONCE).try_collect().await?;
    let Response::Directory(directory) = store.call(Request::ScanDirectory).await? else {
        bail!("the store did not answer with the directory");
    };
    let (node_list, mut dumps, mut faults) = (node_list(store).await?, Vec::new(), Vec::new());
    for (live, mut dump) in zones {
        faults.extend(zone_faults(dump.zone, &live, &node_list));
        dump.records.splice(..0, live.records);
        dumps.push(dump);
    }
    let mut report = audit(game, &dumps, &directory, &mut |_| {});
    report.violations.extend(faults);
    report.violations.truncate(MAX_LINES);
    Ok(report)
}

/// A zone's live records and its cold ones, as of one commit.
async fn dump(store: &dyn Store, zone: ZoneId) -> Result<(Snapshot, ZoneDump)> {
    for _ in 0..TRIES_PER_ZONE {
        let answers = (
            store.call(Request::Load(zone)).await?,
            store.call(Request::ScanCold(zone)).await?,
            store.call(Request::Load(zone)).await?,
        );
        let (Response::Loaded(live), Response::Cold(cold), Response::Loaded(later)) = answers
        else {
            bail!("the store did not answer with the records of zone {zone}");
        };
        if live.number == later.number {
            return Ok((live, ZoneDump { zone, records: cold }));
        }
    }
    bail!("zone {zone} changed each time it was read; audit the world when it is quiet")
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, count) in [
            ("players", self.players),
            ("duplicates", self.duplicates),
            ("orphans", self.orphans),
            ("lost mail", self.lost_mail),
            ("unreadable", self.unreadable),
            ("quarantined", self.quarantined),
            ("dead letters", self.dead_letters),
        ] {
            writeln!(f, "{name:<16}{count}")?;
        }
        for (name, total) in &self.totals {
            writeln!(f, "total {name:<9} {total}")?;
        }
        match &self.halted {
            Some(why) => write!(f, "\nThe world is halted: {why}.")?,
            None if self.violations.is_empty() => write!(f, "\nThe world is sound.")?,
            None => {}
        }
        self.violations.iter().try_for_each(|line| write!(f, "\nViolation: {line}"))
    }
}
