//! Works out a repair from what the store holds. It touches no store and runs no game code.

use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_cluster::Partitions;
use zoneweave_store::{Commit, Request};

use super::working_copy::WorkingCopy;
use super::{RepairReport, copies, directory, forwarding_addresses, heads, mail};
use crate::Build;
use crate::read::StoredWorld;

pub struct Plan {
    pub report: RepairReport,
    /// The highest epoch that a record or a node's report names.
    pub highest_epoch: Epoch,
    /// Writes to the directory and the list of instances, in any order.
    pub requests: Vec<Request>,
    /// The next commit of each zone that changes. Their epochs are yet to be set.
    pub commits: Vec<Commit>,
    /// The zones of the grid that were read, each with whether it has records.
    pub grid: Vec<(ZoneId, bool)>,
}

pub fn plan(stored: StoredWorld, build: Build, partitions: Partitions) -> Plan {
    let mut world = WorkingCopy::of(&stored.zones, partitions);
    let highest_epoch = heads::highest_epoch(&world, &stored.node_list);
    heads::restore_heads(&mut world, &stored.zones, build);
    heads::count_instances(&mut world, &stored);

    let mut delivered = mail::compare_counts(&mut world);
    let despawned = forwarding_addresses::despawned(&world);
    let bodies = copies::keep_one_of_each(&mut world, &mut delivered, &despawned);
    directory::repair_directory(&mut world, &bodies, stored.directory);
    forwarding_addresses::repair_routes(&mut world, &bodies, &despawned);
    mail::renumber(&mut world, &delivered);

    let commits = world.commits(&stored.zones);
    world.report.findings.sort_by_key(|finding| finding.kind);
    let grid = stored.zones.iter().map(|stored| stored.zone).filter(|zone| zone.is_of_grid());
    let grid = grid.map(|zone| (zone, world.is_writable(zone))).collect();
    Plan { report: world.report, highest_epoch, requests: world.requests, commits, grid }
}
