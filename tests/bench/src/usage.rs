//! CPU time, which a busy machine disturbs less than it does the time on the wall.

use std::time::Duration;

use nix::time::ClockId;

/// How much this thread has used.
fn thread_cpu() -> Duration {
    ClockId::CLOCK_THREAD_CPUTIME_ID.now().expect("a clock for the thread's CPU time").into()
}

/// Does some work, and adds its CPU time to a total.
pub fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let began = thread_cpu();
    let result = work();
    *total += thread_cpu() - began;
    result
}
