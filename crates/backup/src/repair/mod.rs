//! Makes a world consistent again after its store has lost part of its writes.
//!
//! The world stays halted from the first write to the last. Each zone is changed in one commit, and
//! no change needs another zone's to be safe. So a repair that is interrupted leaves a halted world
//! that has lost nothing more, and the next repair plans from what it finds.

mod copies;
mod directory;
mod forgotten_runs;
mod forwarding_addresses;
mod heads;
mod mail;
mod plan;
mod report;
mod working_copy;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use zoneweave::ZoneId;
use zoneweave::internal::Epoch;
use zoneweave_cluster::WorldSpec;
use zoneweave_store::{Commit, Era, Request, Store};

pub use self::heads::zone_faults;
use self::plan::{Plan, plan};
pub use self::report::{Dropped, Finding, FindingKind, RepairReport};
use crate::Build;
use crate::ask::{AT_ONCE, ask, call, commit, fences};
use crate::read::{list, read_world};
use crate::wants::want_in_turn;

/// How often a world that may be running is read before it is left alone.
const MAX_READS: u32 = 5;
const ZONES_AT_ONCE: usize = 16;
/// Every zone continues this far above the highest epoch that the store still has. Entity ids and
/// the keys of outside calls are made of epochs, so one that the store has lost must not be used
/// again.
const EPOCH_LEAP: u32 = 1000;

const CONCURRENT_WRITE: &str = "another process wrote to the world during the repair; stop any other \
    `repair`, and any node of a build that knows no halts";

/// Repairs a world if it is halted or damaged, and lets it go on in the era `era_id`, which must be
/// random. `keep` is given the report, with the records to be dropped, before any record changes.
pub async fn repair(
    store: &dyn Store,
    (build, spec): (Build, &WorldSpec),
    era_id: u64,
    keep: impl FnOnce(&RepairReport) -> Result<()>,
) -> Result<RepairReport> {
    let target = Target { store, build, spec };
    if ask!(store, Request::ReadHistory => History).halt.is_none() {
        if let Some(report) = target.report_if_undamaged().await? {
            return Ok(report);
        }
        call(store, Request::SetHalt(Some("a repair is under way".into()))).await?;
    }
    let done = target.repair_halted(era_id, keep).await;
    done.context("the world stays halted, and `repair` can be run again")
}

struct Target<'a> {
    store: &'a dyn Store,
    build: Build,
    spec: &'a WorldSpec,
}

impl Target<'_> {
    /// Returns a report if the world needs no repair. It only reads. Zones are read one after
    /// another, so a running world can seem damaged, but not in the same way twice in a row.
    async fn report_if_undamaged(&self) -> Result<Option<RepairReport>> {
        let mut last = self.plan().await?.report;
        for _ in 1..MAX_READS {
            if violations(&last).is_empty() && last.players_without_body.is_empty() {
                break;
            }
            let mut next = self.plan().await?.report;
            if !violations(&next).is_disjoint(&violations(&last)) {
                return Ok(None);
            }
            next.players_without_body
                .retain(|player| last.players_without_body.binary_search(player).is_ok());
            last = next;
        }
        Ok(Some(RepairReport { findings: Vec::new(), dropped: Vec::new(), ..last }))
    }

    async fn repair_halted(
        &self,
        era_id: u64,
        keep: impl FnOnce(&RepairReport) -> Result<()>,
    ) -> Result<RepairReport> {
        let store = self.store;
        let history = ask!(store, Request::ReadHistory => History);
        let reopened = forgotten_runs::reopen(store, self.spec).await?;
        let mut zones =
            Vec::from_iter(list(store, self.spec).await?.iter().map(|listed| listed.zone));
        let stored = fences(store, zones.iter().copied()).await?;
        // The zone index may remember epochs that their zones have lost.
        let indexed = ask!(store, Request::HighestIndexedEpoch => IndexedEpoch);
        let highest = stored.into_iter().map(|(epoch, _)| epoch).fold(indexed, Ord::max);
        // On a Redis Cluster, a commit that passed its guard before the halt can still arrive.
        let mut epoch = self.fence(&zones, highest).await?;

        let Plan { mut report, highest_epoch, requests, commits, grid } = self.plan().await?;
        self.check_fenced(&zones, epoch).await?;
        ensure!(history.halt.is_some(), CONCURRENT_WRITE);
        report.halt = history.halt;
        report.findings.extend(reopened);
        report.findings.sort_by_key(|finding| finding.kind);
        keep(&report)?;
        // The plan may have learnt of zones that are wholly lost, from those that had mail from them.
        let mut lost = Vec::from_iter(grid.iter().map(|(zone, _)| *zone));
        lost.retain(|zone| zones.binary_search(zone).is_err());
        self.call_all(lost.iter().map(|zone| Request::RaiseEpoch(*zone, epoch)).collect()).await?;
        zones.extend(lost);
        if highest_epoch >= epoch {
            epoch = self.fence(&zones, highest_epoch).await?;
        }
        // Make the commits last. They delete records from which these requests were worked out, and
        // a repair that is interrupted must be able to work them out again.
        self.call_all(requests).await?;
        let write = |planned| commit(store, Commit { epoch, ..planned });
        let written = stream::iter(commits).map(write).buffer_unordered(ZONES_AT_ONCE);
        written.try_collect::<()>().await?;

        let again = self.plan().await?;
        self.check_fenced(&zones, epoch).await?;
        ensure!(again.commits.is_empty() && again.report.findings.is_empty(), CONCURRENT_WRITE);
        // The zone index may have lost writes too, and a zone that was changed may have mail to send.
        let saved = Vec::from_iter(grid.iter().filter(|(_, saved)| *saved).map(|(zone, _)| *zone));
        want_in_turn(store, &saved, ask!(store, Request::NodeList => NodeList).clock_us).await?;
        // Begin a new era, so that a process whose guard has not failed yet also drops its state.
        if let (Some(world), Some(old)) = (history.world, history.era) {
            let new = Era { id: era_id, ..old };
            let now = ask!(store, Request::BeginEra { world, old: Some(old), new } => History);
            ensure!(now.era == Some(new), CONCURRENT_WRITE);
        }
        call(store, Request::SetHalt(None)).await?;
        Ok(report)
    }

    /// Puts every zone in one new epoch, and returns that.
    async fn fence(&self, zones: &[ZoneId], highest: Epoch) -> Result<Epoch> {
        let epoch = Epoch(highest.0.checked_add(EPOCH_LEAP).context("no epochs are left")?);
        self.call_all(zones.iter().map(|zone| Request::RaiseEpoch(*zone, epoch)).collect()).await?;
        Ok(epoch)
    }

    async fn check_fenced(&self, zones: &[ZoneId], epoch: Epoch) -> Result<()> {
        let stored = fences(self.store, zones.iter().copied()).await?;
        ensure!(stored.iter().all(|(highest, _)| *highest == epoch), CONCURRENT_WRITE);
        Ok(())
    }

    async fn call_all(&self, requests: Vec<Request>) -> Result<()> {
        let each = async |request| call(self.store, request).await.map(drop);
        stream::iter(requests).map(each).buffer_unordered(AT_ONCE).try_collect().await
    }

    async fn plan(&self) -> Result<Plan> {
        let stored = read_world(self.store, self.spec, 1).await?;
        for zone in &stored.zones {
            for (key, value) in &zone.live.records {
                self.build.check_record(zone.zone, key, value)?;
            }
        }
        Ok(plan(stored, self.build, self.spec.partitions))
    }
}

fn violations(report: &RepairReport) -> BTreeSet<&Finding> {
    report.findings.iter().filter(|finding| finding.violation).collect()
}
