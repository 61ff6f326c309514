//! Which instances exist, as the store last said.

use std::collections::BTreeSet;
use std::sync::Arc;

use zoneweave::ZoneId;
use zoneweave_store::NodeList;

/// The store's list of instances at one moment. It is cheap to copy.
#[derive(Clone, Debug, Default)]
pub struct OpenInstances {
    open: Arc<BTreeSet<ZoneId>>,
    last: u32,
}

impl OpenInstances {
    pub(super) fn of(node_list: &NodeList) -> OpenInstances {
        let open = Arc::new(node_list.instances.iter().copied().collect());
        OpenInstances { open, last: node_list.last_instance }
    }

    /// The open instances, in order.
    pub fn open(&self) -> impl Iterator<Item = ZoneId> {
        self.open.iter().copied()
    }

    /// The number of the last instance that was made, or 0.
    pub(super) fn last(&self) -> u32 {
        self.last
    }

    /// Whether a zone is an open instance.
    pub fn is_open(&self, zone: ZoneId) -> bool {
        self.open.contains(&zone)
    }

    /// Whether a zone is an instance that has closed, which is permanent. An instance that was made
    /// after this list was read is neither open nor gone.
    pub(crate) fn is_gone(&self, zone: ZoneId) -> bool {
        zone.instance().is_some_and(|number| number <= self.last) && !self.is_open(zone)
    }

    /// How many instances have closed. This orders lists: the one with the higher count includes
    /// every closure that the other knows of.
    pub(crate) fn closed(&self) -> u32 {
        self.last.saturating_sub(self.open.len() as u32)
    }
}
