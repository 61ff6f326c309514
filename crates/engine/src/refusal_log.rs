//! Records which of a tick's spawns, messages and entries were refused by a limit on families or the ledger.
//!
//! A copy of a world, in a full-sync client or a replay, knows neither the entities' families nor the
//! ledger's backlog. So the op log tells it which attempts the original refused, and it
//! refuses the same.

/// Attempts are numbered from 0 in each tick.
#[derive(Clone, Default)]
pub(crate) struct RefusalLog {
    attempts: u32,
    refused: Vec<u32>,
    /// In a copy of a world: the attempts that the original refused.
    dictated: Vec<u32>,
}

impl RefusalLog {
    /// Has these attempts refused, whatever room there is.
    pub fn dictate(&mut self, refused: Vec<u32>) {
        self.dictated = refused;
    }

    #[inline]
    pub fn has_dictated_refusals(&self) -> bool {
        !self.dictated.is_empty()
    }

    pub fn refused(&self) -> &[u32] {
        &self.refused
    }

    /// Notes an attempt, and says whether it is allowed.
    pub fn attempt(&mut self, has_room: bool) -> bool {
        let allowed = has_room && self.dictated.binary_search(&self.attempts).is_err();
        if !allowed {
            self.refused.push(self.attempts);
        }
        self.attempts = self.attempts.saturating_add(1);
        allowed
    }
}
