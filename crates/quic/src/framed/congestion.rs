//! Cubic with a floor under its window.
//!
//! Cubic treats every loss as congestion. On a radio link that loses packets at random, its window
//! falls to two packets and snapshots wait for seconds. The floor keeps room for a game's steady
//! flow. Real congestion is left to the application, which detects it by delay.

use std::{
    any::Any,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use quinn_proto::{
    Connection, RttEstimator,
    congestion::{Controller, ControllerFactory, Cubic},
};

const FLOOR_BYTES: u64 = crate::limits::MIN_CONGESTION_WINDOW_BYTES as u64;

pub(super) struct Factory;

impl ControllerFactory for Factory {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let cubic = Cubic::new(Arc::default(), now, mtu);
        Box::new(FlooredCubic { cubic, headroom_bytes: Arc::default() })
    }
}

/// Widens the window of `connection` by `bytes` until its next acknowledgement.
pub(super) fn grant_headroom(connection: &Connection, bytes: u64) {
    // quinn gives no mutable access to its controller. A clone shares `headroom_bytes` with the
    // original, so the value is set through a clone.
    let controller = connection.congestion_state().clone_box().into_any();
    if let Some(controller) = controller.downcast_ref::<FlooredCubic>() {
        controller.headroom_bytes.store(bytes, Relaxed);
    }
}

#[derive(Clone)]
struct FlooredCubic {
    cubic: Cubic,
    headroom_bytes: Arc<AtomicU64>,
}

impl Controller for FlooredCubic {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, idle: bool, rtt: &RttEstimator) {
        self.headroom_bytes.store(0, Relaxed);
        self.cubic.on_ack(now, sent, bytes, idle, rtt);
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, persistent: bool, bytes: u64) {
        self.cubic.on_congestion_event(now, sent, persistent, bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window().max(FLOOR_BYTES) + self.headroom_bytes.load(Relaxed)
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(self.clone())
    }

    fn initial_window(&self) -> u64 {
        FLOOR_BYTES
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
