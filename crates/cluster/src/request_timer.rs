//! Schedules a store request that is repeated, and of which at most one is in flight.

/// It is due at once when it is new.
pub struct RequestTimer {
    /// `None` while the request is in flight.
    due_us: Option<u64>,
}

impl Default for RequestTimer {
    fn default() -> RequestTimer {
        RequestTimer { due_us: Some(0) }
    }
}

impl RequestTimer {
    pub fn is_in_flight(&self) -> bool {
        self.due_us.is_none()
    }

    pub fn is_due(&self, now_us: u64) -> bool {
        self.due_us.is_some_and(|due_us| due_us <= now_us)
    }

    /// The request has been sent. It is not due again until [`schedule`](Self::schedule) is called.
    pub fn mark_sent(&mut self) {
        self.due_us = None;
    }

    /// The request has been answered, and the next is due at `due_us`.
    pub fn schedule(&mut self, due_us: u64) {
        self.due_us = Some(due_us);
    }

    /// Makes the request due now, unless it is in flight.
    pub fn expedite(&mut self, now_us: u64) {
        if !self.is_in_flight() {
            self.due_us = Some(now_us);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_can_be_brought_forward_but_never_overlaps_the_last() {
        let mut timer = RequestTimer::default();
        assert!(timer.is_due(0));
        timer.mark_sent();
        timer.expedite(5);
        assert!(!timer.is_due(u64::MAX));
        timer.schedule(100);
        assert!(!timer.is_due(99));
        timer.expedite(10);
        assert!(timer.is_due(10));
    }
}
