//! The ledger, as a backend that follows it from the start would have it.

use zoneweave::{EntityId, Game, State, Tick, codec};
use zoneweave_cluster::ledger::Entry;

use super::Cluster;

/// One entry of the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LedgerEntry<T> {
    /// No other entry of the world has it.
    pub id: String,
    /// Whose hook recorded it. What a [`Site`](zoneweave::Site) records has none.
    pub entity: Option<EntityId>,
    /// When it was recorded.
    pub tick: Tick,
    /// What was given to [`Zone::record`](zoneweave::Zone::record).
    pub entry: T,
}

impl<G: Game> Cluster<G> {
    /// Every entry that the ledger keeps at this instant, in the order in which a backend gets them. An
    /// entry arrives a moment after its change is stored.
    ///
    /// # Panics
    /// If an entry is not a `T`.
    pub fn ledger<T: State>(&mut self) -> Vec<LedgerEntry<T>> {
        let read = |Entry { id, entity, tick, saved, .. }| match codec::from_save(&saved) {
            Ok(entry) => LedgerEntry { id, entity, tick, entry },
            Err(why) => panic!("entry {id} is not a {}: {why}", std::any::type_name::<T>()),
        };
        self.sim.ledger().into_iter().map(read).collect()
    }
}
