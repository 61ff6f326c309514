//! A node's part in a growth: which size its map has, and which of its machines still have an older one.

use std::collections::{BTreeMap, VecDeque};

use zoneweave::internal::{Epoch, WorldInfoExt};
use zoneweave::{WorldInfo, ZoneId};
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, NodeReport, PrepareGrowth, outcome};

use super::MapVerdict;
use crate::admin_router::refusal;
use crate::{SECOND, WorldSpec};

/// A console that has not asked about a spare map for this long has given up. Until then, the map is kept
/// from a growth to another size.
const RESERVED_US: u64 = 5 * SECOND;
/// A spare map that nobody has asked about for this long is dropped.
const KEPT_US: u64 = 300 * SECOND;
/// Limits the zones that are being reloaded at once, and so the last commits in flight.
const MAX_RELOADING: usize = 64;

/// What a node's shell is to do about its *spare map*, which is the map at a larger size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MapOrder {
    /// Replace the spare map by [`load_grown_map`](super::load_grown_map) for this world, off the tick.
    /// Pass the verdict to [`Node::handle_map`](crate::Node::handle_map).
    Load(Box<WorldSpec>),
    /// Give the spare map and its world to every zone that starts from now on.
    Use,
    /// Free the spare map.
    Discard,
}

struct SpareMap {
    spec: WorldSpec,
    /// `None` while it loads.
    verdict: Option<MapVerdict>,
    asked_us: u64,
}

impl SpareMap {
    fn is_reserved(&self, now_us: u64) -> bool {
        now_us < self.asked_us + RESERVED_US
    }

    /// A call ends at the first node that objects, so the others keep their objections. By the next
    /// call, the operator may have added the missing content.
    fn has_stale_objection(&self, now_us: u64) -> bool {
        !matches!(self.verdict, None | Some(MapVerdict::KeepsGround)) && !self.is_reserved(now_us)
    }
}

/// A machine that was started at an older size.
struct StaleMachine {
    epoch: Epoch,
    is_reloading: bool,
}

pub struct NodeGrowth {
    /// The world that new machines get.
    in_use: WorldSpec,
    /// The stored world, while that is larger.
    stored: Option<WorldSpec>,
    spare: Option<SpareMap>,
    stale: BTreeMap<ZoneId, StaleMachine>,
    /// The size that every machine has at least, as a report gives it.
    grown_zones: u32,
    orders: VecDeque<MapOrder>,
}

impl NodeGrowth {
    pub fn new(spec: &WorldSpec) -> NodeGrowth {
        NodeGrowth {
            in_use: spec.clone(),
            stored: None,
            spare: None,
            stale: BTreeMap::new(),
            grown_zones: spec.info.grown_zones(),
            orders: VecDeque::new(),
        }
    }

    pub fn in_use(&self) -> &WorldInfo {
        &self.in_use.info
    }

    pub fn grown_zones(&self) -> u32 {
        self.grown_zones
    }

    /// Whether the stored world is larger than the node's map. It must then take no zone, whose records
    /// may name ground that the map lacks.
    pub fn is_behind(&self) -> bool {
        self.stored.is_some()
    }

    /// Whether a report is that of a node which has started too late for a growth, and has yet to load the
    /// larger map. It would refuse any zone that it was handed.
    pub fn is_catching_up(&self, report: &NodeReport) -> bool {
        let world = self.stored.as_ref().unwrap_or(&self.in_use);
        report.zones.is_empty() && report.grown_zones < world.info.grown_zones()
    }

    /// Whether the node can never run the stored world, because its map does not load.
    pub fn has_failed(&self) -> bool {
        matches!(self.stored_verdict(), Some(MapVerdict::Failed(_)))
    }

    pub fn poll_order(&mut self) -> Option<MapOrder> {
        self.orders.pop_front()
    }

    /// Takes the world's record from a node list.
    pub fn handle_record(&mut self, record: Option<&[u8]>) {
        self.stored = self.in_use.growth_in(record);
    }

    pub fn handle_verdict(&mut self, verdict: MapVerdict) {
        if let Some(spare) = &mut self.spare {
            spare.verdict = Some(verdict);
        }
    }

    /// Answers the console, which repeats its request until the map has loaded.
    pub fn prepare(&mut self, now_us: u64, request: &PrepareGrowth) -> outcome::Kind {
        let later = outcome::Kind::Later(true);
        if self.is_behind() || request.grown_zones != self.in_use.info.grown_zones() {
            return later;
        }
        let wanted = match self.in_use.grown_to(request.columns, request.rows) {
            Ok(wanted) => wanted,
            Err(why) => return outcome::Kind::Refused(refusal(Cause::Invalid, why.to_string())),
        };
        let spare = self.spare.as_mut().filter(|spare| !spare.has_stale_objection(now_us));
        let Some(spare) = spare.filter(|spare| spare.spec == wanted) else {
            if self.spare.as_ref().is_none_or(|other| !other.is_reserved(now_us)) {
                self.load(now_us, wanted);
            }
            return later;
        };
        spare.asked_us = now_us;
        match spare.verdict.clone() {
            None => later,
            Some(MapVerdict::KeepsGround) => outcome::Kind::Done(AdminResult::default()),
            Some(MapVerdict::MayChangeGround(why) | MapVerdict::Failed(why)) => {
                self.discard();
                outcome::Kind::Refused(refusal(Cause::Unfit, why))
            }
        }
    }

    /// Loads the stored world's map, or puts it in use. `machines` are those that the node has now.
    ///
    /// A growth that is stored is followed whatever the old ground is like, as it would be after a restart.
    pub fn follow_store(&mut self, now_us: u64, machines: impl Iterator<Item = (ZoneId, Epoch)>) {
        let is_unwanted =
            |spare: &SpareMap| spare.verdict.is_some() && now_us >= spare.asked_us + KEPT_US;
        match (self.stored.clone(), self.stored_verdict()) {
            (None, _) if self.spare.as_ref().is_some_and(is_unwanted) => self.discard(),
            (None, _) | (_, Some(MapVerdict::Failed(_))) => {}
            (Some(stored), None) => self.load(now_us, stored),
            (Some(stored), Some(_)) => {
                (self.in_use, self.stored, self.spare) = (stored, None, None);
                self.orders.push_back(MapOrder::Use);
                let stale = |epoch| StaleMachine { epoch, is_reloading: false };
                self.stale = machines.map(|(zone, epoch)| (zone, stale(epoch))).collect();
            }
        }
    }

    /// Forgets the stale machines that have ended. Returns whether the node has a new size to report.
    pub fn retain_stale(&mut self, exists: impl Fn(ZoneId, Epoch) -> bool) -> bool {
        self.stale.retain(|zone, machine| exists(*zone, machine.epoch));
        let before = self.grown_zones;
        if self.stale.is_empty() {
            self.grown_zones = self.in_use.info.grown_zones();
        }
        self.grown_zones != before
    }

    /// The stale machines to reload now.
    pub fn take_reloads(&mut self) -> Vec<ZoneId> {
        let first = self.stale.iter_mut().take(MAX_RELOADING);
        let is_new =
            |machine: &mut StaleMachine| !std::mem::replace(&mut machine.is_reloading, true);
        first.filter_map(|(zone, machine)| is_new(machine).then_some(*zone)).collect()
    }

    fn stored_verdict(&self) -> Option<&MapVerdict> {
        let spare = self.spare.as_ref()?;
        spare.verdict.as_ref().filter(|_| Some(&spare.spec) == self.stored.as_ref())
    }

    /// Does nothing while a load runs, since one cannot be stopped.
    fn load(&mut self, now_us: u64, spec: WorldSpec) {
        if self.spare.as_ref().is_none_or(|spare| spare.verdict.is_some()) {
            self.orders.push_back(MapOrder::Load(Box::new(spec.clone())));
            self.spare = Some(SpareMap { spec, verdict: None, asked_us: now_us });
        }
    }

    fn discard(&mut self) {
        self.spare = None;
        self.orders.push_back(MapOrder::Discard);
    }
}
