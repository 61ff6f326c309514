//! How a running world gets more columns and rows.
//!
//! 1. The console's [`GrowthCall`] has every node load the map at the new size, and check its old ground.
//! 2. It replaces the world's record, which every process gets with the node list.
//! 3. Each node puts the new map in use, and reloads its zones on it. It then reports the new size.
//! 4. Once every node reports it, the new zones may run, and gateways tell their clients.
//!
//! So a machine has one size for its whole life, and none meets a zone that its own layout lacks.

mod call;
mod ground;
mod node;
#[cfg(test)]
mod tests;

use zoneweave::WorldInfo;
use zoneweave::internal::WorldInfoExt;

pub use self::call::GrowthCall;
pub use self::ground::{MapVerdict, load_grown_map};
pub use self::node::MapOrder;
pub(crate) use self::node::NodeGrowth;
use crate::{ClusterView, WorldSpec};

/// Whether all the machines of every live node have this size of the world, or a larger one.
pub(crate) fn runs_everywhere(world: &WorldInfo, view: &ClusterView) -> bool {
    view.nodes().values().all(|node| node.grown_zones >= world.grown_zones())
}

/// Decides when a gateway takes on a new size.
pub(crate) struct GatewayGrowth {
    announced: WorldSpec,
    stored: Option<WorldSpec>,
}

impl GatewayGrowth {
    pub fn new(spec: &WorldSpec) -> GatewayGrowth {
        GatewayGrowth { announced: spec.clone(), stored: None }
    }

    /// Takes the world's record from a node list.
    pub fn handle_record(&mut self, record: Option<&[u8]>) {
        self.stored = self.announced.growth_in(record);
    }

    /// The size to tell clients of, once, when its new ground is open.
    pub fn poll_announcement(&mut self, view: &ClusterView) -> Option<WorldInfo> {
        self.announced = self.stored.take_if(|stored| runs_everywhere(&stored.info, view))?;
        Some(self.announced.info)
    }
}
