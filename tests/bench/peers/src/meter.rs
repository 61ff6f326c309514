//! Adds up the server's CPU time and bytes over the measured ticks, and prints the report.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use crate::trace::Trace;

/// The totals of one run.
pub struct Meter<'a> {
    trace: &'a Trace,
    cpu: Duration,
    bytes: usize,
    visible: usize,
}

impl<'a> Meter<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, cpu: Duration::ZERO, bytes: 0, visible: 0 }
    }

    /// Runs the server's side of a tick, and charges for it unless the tick is warm-up.
    pub fn time<T>(&mut self, tick: usize, server: impl FnOnce() -> T) -> T {
        let start = cpu_time();
        let output = server();
        if tick >= self.trace.warm_up {
            self.cpu += cpu_time() - start;
        }
        output
    }

    /// Counts a tick's bytes sent and entities in view, both summed over viewers.
    pub fn count(&mut self, tick: usize, bytes: usize, visible: usize) {
        if tick >= self.trace.warm_up {
            self.bytes += bytes;
            self.visible += visible;
        }
    }

    /// Prints the one line of JSON.
    pub fn report(&self, system: &str) {
        let ticks = (self.trace.ticks.len() - self.trace.warm_up) as f64;
        let cpu = self.cpu.as_secs_f64() * 1e3 / ticks;
        let bits = self.bytes as f64 * 8.0 / self.visible.max(1) as f64;
        let visible = self.visible as f64 / ticks / self.trace.players as f64;
        println!(
            "{{\"system\":\"{system}\",\"cpu_ms_per_tick\":{cpu:.3},\
             \"bits_per_entity\":{bits:.3},\"visible_mean\":{visible:.3}}}"
        );
    }
}

fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is never negative")
}
