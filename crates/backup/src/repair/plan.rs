//! Works out a repair from what the store holds. It touches no store and runs no game code.

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::{NodeList, Place, Request, Snapshot};

use super::working_copy::{WorkingCopy, Write};
use super::{RepairReport, copies, directory, forwarding_addresses, heads, mail};
use crate::Build;

pub struct StoredZone {
    pub zone: ZoneId,
    pub live: Snapshot,
    pub cold: Vec<(String, Bytes)>,
}

pub struct StoredWorld {
    /// The zones of the grid, and the open instances.
    pub zones: Vec<StoredZone>,
    pub directory: Vec<(PlayerId, Place)>,
    /// Read after the zones, so it counts every instance that they know.
    pub node_list: NodeList,
}

pub struct Plan {
    pub report: RepairReport,
    /// The highest epoch that a record or a node's report names.
    pub highest_epoch: Epoch,
    /// Writes to the directory and the list of instances, in any order.
    pub requests: Vec<Request>,
    /// Each zone that changes, with the number of its next commit.
    pub commits: Vec<(ZoneId, u64, Vec<Write>)>,
}

pub fn plan(stored: StoredWorld, build: Build) -> Plan {
    let mut world = WorkingCopy::of(&stored.zones);
    let highest_epoch = heads::highest_epoch(&world, &stored.node_list);
    heads::restore_heads(&mut world, &stored.zones, build);
    heads::count_instances(&mut world, &stored);

    let mut delivered = mail::compare_counts(&mut world);
    let despawned = forwarding_addresses::despawned(&world);
    let bodies = copies::keep_one_of_each(&mut world, &mut delivered, &despawned);
    directory::repair_directory(&mut world, &bodies, stored.directory);
    forwarding_addresses::repair_routes(&mut world, &bodies, &despawned);
    mail::renumber(&mut world, &delivered);

    let commits = world.commits();
    world.report.findings.sort_by_key(|finding| finding.kind);
    Plan { report: world.report, highest_epoch, requests: world.requests, commits }
}
