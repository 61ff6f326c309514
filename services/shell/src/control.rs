//! The handle through which a running service reports its health and is told to drain.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::SetOnce;

use crate::{GaugeKind, Metrics, now_us};

/// A service counts as hung when its loop has sent no heartbeat for this long.
const HUNG_US: u64 = 5_000_000;

/// Shared by one service and whoever started it. Clones refer to the same service.
#[derive(Clone, Debug, Default)]
pub struct Control(Arc<Status>);

#[derive(Debug, Default)]
struct Status {
    ready: AtomicBool,
    unreachable: Mutex<Option<String>>,
    players: AtomicUsize,
    handoffs: AtomicU64,
    drain: SetOnce<()>,
    /// The time of the last heartbeat. It is weak, so that a service with no [`Heartbeat`] is never
    /// reported as hung.
    beat_us: Mutex<Weak<AtomicU64>>,
}

/// Shows that a service's loop is running. Once it is dropped, the loop is no longer watched.
#[derive(Debug)]
pub struct Heartbeat(Arc<AtomicU64>);

impl Heartbeat {
    /// Call this at least once a second, even while the store is down.
    pub fn beat(&self) {
        self.0.store(now_us(), Relaxed);
    }
}

impl Control {
    /// The handle of a service that has not started yet.
    pub fn new() -> Control {
        Control::default()
    }

    /// Whether the service should be given traffic.
    pub fn is_ready(&self) -> bool {
        self.0.ready.load(Relaxed)
    }

    /// If the service is out of service because it is cut off from other processes, the reason.
    pub fn unreachable(&self) -> Option<String> {
        self.0.unreachable.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the service is hung and needs a restart. Starting, draining, waiting for the store
    /// and having ended do not count as hung.
    pub fn is_hung(&self) -> bool {
        self.is_hung_at(now_us())
    }

    fn is_hung_at(&self, now_us: u64) -> bool {
        let beat_us = self.0.beat_us.lock().unwrap_or_else(PoisonError::into_inner).upgrade();
        beat_us.is_some_and(|beat_us| now_us >= beat_us.load(Relaxed) + HUNG_US)
    }

    /// The number of players' bodies on a node, or of sessions on a gateway. The figure may be a
    /// second old.
    pub fn players(&self) -> usize {
        self.0.players.load(Relaxed)
    }

    /// How many entities a node's zones have received by handoff. Always zero for a gateway.
    pub fn handoffs(&self) -> u64 {
        self.0.handoffs.load(Relaxed)
    }

    /// Asks the service to hand over its work and return. It is safe to call this before the
    /// service has started, and more than once.
    pub fn drain(&self) {
        let _ = self.0.drain.set(());
    }

    /// For the service: waits until [`drain`](Control::drain) has been called.
    pub async fn drain_wanted(&self) {
        self.0.drain.wait().await;
    }

    /// For the service: starts the watch on its loop that [`is_hung`](Control::is_hung) reports.
    pub fn heartbeat(&self) -> Heartbeat {
        let beat_us = Arc::new(AtomicU64::new(now_us()));
        *self.0.beat_us.lock().unwrap_or_else(PoisonError::into_inner) = Arc::downgrade(&beat_us);
        Heartbeat(beat_us)
    }

    /// For the service: sets what [`is_ready`](Control::is_ready) says.
    pub fn set_ready(&self, ready: bool) {
        self.0.ready.store(ready, Relaxed);
    }

    /// For the service: sets what [`unreachable`](Control::unreachable) says and its gauge, and logs a
    /// change.
    pub fn set_unreachable(&self, why: Option<&str>, metrics: &Metrics) {
        metrics.gauge(GaugeKind::Unreachable, why.is_some().into());
        let mut last = self.0.unreachable.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_deref() != why {
            match why {
                Some(why) => tracing::error!("unreachable, so out of service: {why}"),
                None => tracing::info!("no longer out of service as unreachable"),
            }
            *last = why.map(String::from);
        }
    }

    /// For the service: sets what [`players`](Control::players) says.
    pub fn set_players(&self, players: usize) {
        self.0.players.store(players, Relaxed);
    }

    /// For the service: adds to [`handoffs`](Control::handoffs).
    pub fn add_handoffs(&self, handoffs: u64) {
        self.0.handoffs.fetch_add(handoffs, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_hangs_only_while_it_has_a_loop_that_is_silent() {
        let (control, before_us) = (Control::new(), now_us());
        assert!(!control.is_hung_at(u64::MAX), "it is starting");
        let heartbeat = control.heartbeat();
        assert!(!control.is_hung_at(before_us + HUNG_US - 1));
        let late_us = now_us() + HUNG_US;
        assert!(control.is_hung_at(late_us));
        std::thread::sleep(std::time::Duration::from_millis(1));
        heartbeat.beat();
        assert!(!control.is_hung_at(late_us));
        drop(heartbeat);
        assert!(!control.is_hung_at(u64::MAX), "it has ended");
    }
}
