//! Entries for the ledger.

use crate::codec::{self, MAX_DEPTH};
use crate::internal::MAX_ENTRY_BYTES;
use crate::{Game, LimitError, State, Zone};

/// An entry's saved form, unless it is past a limit.
pub(crate) fn save_entry(entry: impl State) -> Result<Vec<u8>, LimitError> {
    if !entry.nests_within(MAX_DEPTH) {
        codec::discard(entry);
        return Err(LimitError::TooDeep);
    }
    let saved = codec::to_save(&entry);
    if saved.len() <= MAX_ENTRY_BYTES { Ok(saved) } else { Err(LimitError::TooLarge) }
}

impl<G: Game> Zone<'_, G> {
    /// Adds an entry to the ledger, which your backend follows as JSON. The entry and the change to `me`
    /// are stored together or not at all. No client sees it.
    ///
    /// If the store is so far behind that the zone had no room for entries when a hook for an input, a
    /// command, mail or a wake began, that hook is [undone](LimitError::TooMuchMail).
    ///
    /// # Panics
    /// If the entry takes over 64 KiB when saved or nests too deep, or one hook records over 8 MiB. A command
    /// is undone instead. So before a command passes a client's list on by mail, check its length.
    #[doc(alias("ledger", "audit log", "analytics"))]
    pub fn record(&mut self, entry: impl State) {
        self.host.record(self.context.tick, save_entry(entry));
    }
}
