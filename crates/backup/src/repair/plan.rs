//! Works out a repair from what the store holds. It touches no store and runs no game code.

use bytes::Bytes;
use zoneweave::{Epoch, PlayerId, ZoneId};
use zoneweave_store::{NodeList, Place, Request, Snapshot};

use super::draft::{Draft, Write};
use super::{RepairReport, copies, directory, forwarding_addresses, mail, shape};
use crate::Build;

pub struct StoredZone {
    pub zone: ZoneId,
    pub live: Snapshot,
    pub cold: Vec<(String, Bytes)>,
}

pub struct Reading {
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

pub fn plan(reading: Reading, build: Build) -> Plan {
    let mut draft = Draft::of(&reading.zones);
    let highest_epoch = shape::highest_epoch(&draft, &reading.node_list);
    shape::restore_heads(&mut draft, &reading.zones, build);
    shape::count_instances(&mut draft, &reading);

    let mut delivered = mail::compare_counts(&mut draft);
    let despawned = forwarding_addresses::despawned(&draft);
    let bodies = copies::keep_one_of_each(&mut draft, &mut delivered, &despawned);
    directory::lead_to_players(&mut draft, &bodies, reading.directory);
    forwarding_addresses::lead_to_entities(&mut draft, &bodies, &despawned);
    mail::renumber(&mut draft, &delivered);

    let commits = draft.commits();
    draft.report.findings.sort_by_key(|finding| finding.kind);
    Plan { report: draft.report, highest_epoch, requests: draft.requests, commits }
}
