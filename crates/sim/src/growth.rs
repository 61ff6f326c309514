//! A growing world: a simulated node's map, and the storm's growths.

use zoneweave::Rng;
use zoneweave_cluster::{MapOrder, MapVerdict, WorldSpec};
use zoneweave_proto::refusal::Cause;

use crate::environment::Environment;
use crate::{BackendCall, BuildId, MS, Sim};

/// The longest that a node takes to load a larger map.
const MAX_LOAD_MS: u32 = 400;
/// A storm grows the world on one beat in so many, unless it is growing already.
const BEATS_PER_GROWTH: u32 = 60;
/// Every zone slows a storm's checks.
const MAX_GROWTHS: u32 = 3;

/// Which size of the world a node's zones are given. The maps themselves are kept by its build.
pub struct NodeMap {
    in_use: WorldSpec,
    spare: Option<WorldSpec>,
    /// The verdict on the spare map, and when its load ends by the node's clock.
    loading: Option<(u64, MapVerdict)>,
}

impl NodeMap {
    pub fn new(spec: &WorldSpec) -> NodeMap {
        NodeMap { in_use: spec.clone(), spare: None, loading: None }
    }

    pub fn in_use(&self) -> &WorldSpec {
        &self.in_use
    }

    pub fn obey(&mut self, env: &mut Environment, build: BuildId, local_us: u64, order: MapOrder) {
        match (order, self.spare.take()) {
            (MapOrder::Load(spec), _) => {
                let verdict = env.builds[build].load_grown_map(&self.in_use.info, &spec.info);
                let done_us = local_us + u64::from(env.rng.below(MAX_LOAD_MS)) * MS;
                (self.spare, self.loading) = (Some(*spec), Some((done_us, verdict)));
            }
            (MapOrder::Use, spare) => {
                self.in_use = spare.expect("a map is used only once it has loaded");
                // Audits, and processes that start later, go by the largest size.
                if env.spec.grows_into(&self.in_use) {
                    env.spec = self.in_use.clone();
                }
            }
            (MapOrder::Discard, _) => {}
        }
    }

    pub fn take_verdict(&mut self, local_us: u64) -> Option<MapVerdict> {
        Some(self.loading.take_if(|(done_us, _)| *done_us <= local_us)?.1)
    }
}

/// Grows the world now and then in a storm, by a column, a row or both.
#[derive(Default)]
pub struct StormGrowth {
    begun: u32,
    call: Option<BackendCall>,
}

impl StormGrowth {
    /// May begin a growth, and then describes it.
    pub fn advance(&mut self, sim: &mut Sim, rng: &mut Rng) -> Option<String> {
        let is_free = self.begun < MAX_GROWTHS && self.check_finished(sim).is_ok();
        if !is_free || !rng.chance(1, BEATS_PER_GROWTH) {
            return None;
        }
        let (layout, sides) = (sim.world().layout(), 1 + rng.below(3));
        let (columns, rows) = (layout.columns() + sides % 2, layout.rows() + sides / 2);
        sim.world().grown_to(columns, rows).ok()?;
        (self.begun, self.call) = (self.begun + 1, Some(sim.grow(columns, rows)));
        Some(format!("grow the world to {columns}x{rows}"))
    }

    /// The last growth must be over. It may be refused only for want of a running node.
    pub fn check_finished(&self, sim: &Sim) -> Result<(), String> {
        match self.call.map(|call| sim.admin_result(call)) {
            Some(None) => Err("a growth has not finished".into()),
            Some(Some(Err(refusal))) if refusal.cause() != Cause::NotFound => {
                Err(format!("a growth was refused: {}", refusal.why))
            }
            _ => Ok(()),
        }
    }
}
