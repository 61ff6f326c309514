//! Entries for the ledger.

use crate::codec::{self, MAX_DEPTH};
use crate::{Game, LimitError, State, Zone};

/// Eight times the largest letter, and as much as an entity that changes zones.
const MAX_ENTRY_BYTES: usize = 8 << 20;
/// It leaves room for an entry's own nesting around the deepest value that a hook can be given.
const MAX_ENTRY_DEPTH: u32 = MAX_DEPTH + 64;

/// An entry's saved form, unless it is past a limit.
pub(crate) fn save_entry(entry: impl State) -> Result<Vec<u8>, LimitError> {
    if !entry.nests_within(MAX_ENTRY_DEPTH) {
        codec::discard(entry);
        return Err(LimitError::TooDeep);
    }
    let saved = codec::to_save(&entry);
    if saved.len() <= MAX_ENTRY_BYTES { Ok(saved) } else { Err(LimitError::TooLarge) }
}

impl<G: Game> Zone<'_, G> {
    /// Adds an entry to the ledger, which your backend follows as JSON. The entry and the change to `me`
    /// are stored together or not at all, except that a crash loses a transient `me`. No client sees it.
    ///
    /// If the store is so far behind that the zone had no room for entries when a hook for an input, a
    /// command, mail or a wake began, that hook is [undone](LimitError::TooMuchMail).
    ///
    /// An entry can hold any command or letter. One that takes over 8 MiB when saved, or nests over 320 deep,
    /// reaches the backend with `null` for its value, and [`check_limits`](Zone::check_limits) reports that.
    #[doc(alias("ledger", "audit log", "analytics"))]
    pub fn record(&mut self, entry: impl State) {
        self.host.record(self.context.tick, save_entry(entry));
    }
}
