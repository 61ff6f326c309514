//! The limits that go by families. A copy of a world does not know those, so it is told which attempts
//! the original refused.

/// Which of a tick's attempts were refused, by their numbers.
#[derive(Default)]
pub(crate) struct RefusalLog {
    attempts: u32,
    refused: Vec<u32>,
    /// In a copy of a world: those that the original refused.
    dictated: Vec<u32>,
}

impl RefusalLog {
    pub(super) fn dictate(&mut self, refused: Vec<u32>) {
        self.dictated = refused;
    }

    pub(super) fn has_dictated_refusals(&self) -> bool {
        !self.dictated.is_empty()
    }

    pub(super) fn refused(&self) -> &[u32] {
        &self.refused
    }

    /// One that gives the same answers from here on.
    pub(super) fn fork(&self) -> RefusalLog {
        RefusalLog { attempts: self.attempts, refused: Vec::new(), dictated: self.dictated.clone() }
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
