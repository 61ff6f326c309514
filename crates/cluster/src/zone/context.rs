//! What every part is handed: the zone's constants, the time, the counters and the output queue.
//! It makes no decisions, and holds no part's state.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use zoneweave::internal::{Epoch, LayoutExt, is_kind};
use zoneweave::{EntityId, Game, Layout, Rng, WorldInfo, ZoneId};
use zoneweave_engine::{ClientVersions, SaveRank};
use zoneweave_proto::{Outcome, outcome};
use zoneweave_store::Request;

use super::output::{AdminRequestId, StoreCall, ZoneOutput, ZoneStoreCall};
use crate::{Counts, Partitions, Start, Tuning, WorldSpec};

/// Asks a game about a client's map. A panic counts as a refusal: any client can send any hash, before it
/// has an entity that could be blamed.
pub fn accepts_map<G: Game>(game: &G, map_hash: u64) -> bool {
    catch_unwind(AssertUnwindSafe(|| game.accepts_map(map_hash))).unwrap_or(false)
}

/// What is fixed by the build of the game.
pub struct Build {
    pub name: &'static str,
    pub versions: ClientVersions,
    /// A hash of the world's map. An instance's own map has another.
    pub map_hash: u64,
    /// The world's [`Game::accepts_map`].
    pub accepts_map: Box<dyn Fn(u64) -> bool + Send + Sync>,
    pub save_version: u32,
    pub rank: SaveRank,
    pub reach_mm: i32,
    pub sight_mm: i32,
    pub has_avatars: bool,
    pub named_kinds: &'static [&'static str],
}

impl Build {
    pub fn of<G: Game>(game: Arc<G>) -> Build {
        const { assert!(G::REACH_MM >= 0 && G::REACH_MM <= 1_000_000, "REACH_MM is 0 to 1,000,000") };
        const { assert!(G::SIGHT_MM >= 0 && G::SIGHT_MM <= 2_000_000, "SIGHT_MM is 0 to 2,000,000") };
        const {
            let mut kinds = G::NAMED_KINDS;
            while let [kind, rest @ ..] = kinds {
                assert!(is_kind(kind), "each of NAMED_KINDS has 1 to 32 of a-z, 0-9, _ and -");
                kinds = rest;
            }
        };
        Build {
            name: G::NAME,
            versions: ClientVersions::of::<G>(),
            map_hash: game.map_hash(),
            accepts_map: Box::new(move |map_hash| accepts_map(&*game, map_hash)),
            save_version: G::SAVE_VERSION,
            rank: SaveRank::of::<G>(),
            reach_mm: G::REACH_MM,
            sight_mm: G::SIGHT_MM,
            has_avatars: G::AVATAR.is_some(),
            named_kinds: G::NAMED_KINDS,
        }
    }
}

pub struct Context {
    /// Describes the world, even in an instance.
    pub info: WorldInfo,
    pub made_unix_ms: u64,
    pub partitions: Partitions,
    pub tuning: Tuning,
    pub zone: ZoneId,
    /// The zone that its entities' ids name. It differs from `zone` in the later runs of a persistent
    /// instance, where it is the id of the first.
    pub home: ZoneId,
    pub epoch: Epoch,
    pub build: Build,
    pub started_us: u64,
    now_us: u64,
    pub counts: Counts,
    outputs: VecDeque<ZoneOutput>,
}

impl Context {
    pub fn new(spec: &WorldSpec, tuning: Tuning, start: &Start, build: Build, now_us: u64) -> Self {
        Context {
            info: spec.info,
            made_unix_ms: spec.made_unix_ms,
            partitions: spec.partitions,
            tuning,
            zone: start.zone,
            home: start.snapshot.home.unwrap_or(start.zone),
            epoch: start.epoch,
            build,
            started_us: now_us,
            now_us,
            counts: Counts::default(),
            outputs: VecDeque::new(),
        }
    }

    /// The world's age. It never goes back, so a part may subtract any earlier reading from it.
    #[inline]
    pub fn now_us(&self) -> u64 {
        self.now_us
    }

    pub fn advance_to(&mut self, now_us: u64) {
        self.now_us = self.now_us.max(now_us);
    }

    pub fn is_instance(&self) -> bool {
        self.zone.instance().is_some()
    }

    pub fn is_partition(&self) -> bool {
        self.zone.partition().is_some()
    }

    /// Whether this is a zone of the grid or a partition. Those last as long as the world.
    pub fn is_permanent(&self, zone: ZoneId) -> bool {
        self.info.layout().has(zone) || self.partitions.has(zone)
    }

    /// Whether the zones of the grid are loaded only while they are needed.
    pub fn unloads(&self) -> bool {
        self.tuning.unloads(self.info.layout())
    }

    /// Whether an id is that of a named entity of this partition, which need not be awake or exist.
    pub fn is_partition_of(&self, id: EntityId) -> bool {
        id.is_named() && self.partitions.of(id) == self.zone
    }

    /// Whether partitions run. In a game with no named entities, nobody would take mail for one.
    pub fn has_partitions(&self) -> bool {
        !self.build.named_kinds.is_empty()
    }

    /// In an instance: its [relay](relay_of).
    pub fn relay(&self) -> ZoneId {
        relay_of(self.home, self.info.first_layout())
    }

    pub fn emit(&mut self, output: ZoneOutput) {
        self.outputs.push_back(output);
    }

    pub fn ask_store(&mut self, call: StoreCall, request: Request) {
        self.emit(ZoneOutput::Store(ZoneStoreCall(call), request));
    }

    pub fn answer_admin(&mut self, id: AdminRequestId, kind: outcome::Kind) {
        self.emit(ZoneOutput::Outcome(id, Outcome { kind: Some(kind) }));
    }

    pub fn poll_output(&mut self) -> Option<ZoneOutput> {
        self.outputs.pop_front()
    }
}

/// The zone of the grid through which an instance deals with other zones, and which knows the way to
/// the instance's entities once its first run is over. Two instances never deal with each other, because each
/// could be waiting for the other to acknowledge its close notice.
pub fn relay_of(home: ZoneId, grid: Layout) -> ZoneId {
    zone_for_key(home.0.into(), grid)
}

/// Spreads keys evenly over the grid. Stored worlds rely on a key always giving the same zone, so `grid`
/// is the world's first layout.
pub fn zone_for_key(key: u64, grid: Layout) -> ZoneId {
    let mut rng = Rng::new(key);
    ZoneId::at(rng.below(grid.columns()), rng.below(grid.rows()))
}
