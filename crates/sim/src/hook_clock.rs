//! The clock by which simulated zones time their hooks. It moves only when a hook says that it has taken time.

use std::cell::Cell;
use std::time::Duration;

thread_local! {
    static SPENT_NS: Cell<u64> = const { Cell::new(0) };
}

/// For a hook to call in place of slow work. The throttle of named entities counts it. Virtual time does not.
pub fn spend(duration: Duration) {
    SPENT_NS.set(SPENT_NS.get() + duration.as_nanos() as u64);
}

/// All that hooks have spent on this thread.
pub fn spent_ns() -> u64 {
    SPENT_NS.get()
}
