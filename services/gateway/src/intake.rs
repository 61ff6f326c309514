//! When the UDP socket is read: at once if it has been idle, and every 2 ms while packets flow.
//!
//! While they flow the socket is not registered with the runtime at all. A registered one wakes a
//! thread for every packet, whether or not a task is waiting on it.

use std::time::Instant;

use tokio::net::UdpSocket;
use zoneweave_quic::Server;
use zoneweave_shell::{Alarm, now_us};

/// The runtime rounds a wait up to its next millisecond, which makes this 2 ms on average.
const REST_US: u64 = 1500;

/// Paces the reading of one server's socket.
pub struct Intake {
    /// Registered only while the socket is idle.
    listener: Option<UdpSocket>,
    due_us: u64,
    /// When the first read that left packets in the socket was due, until one empties it.
    behind_since_us: Option<u64>,
    alarm: Alarm,
}

impl Default for Intake {
    fn default() -> Intake {
        Intake { listener: None, due_us: now_us(), behind_since_us: None, alarm: Alarm::default() }
    }
}

impl Intake {
    /// Whether it is time to read.
    pub fn is_due(&self) -> bool {
        self.due_us <= now_us()
    }

    /// Waits until it is. It is cancel-safe.
    pub async fn wait(&mut self) {
        let Some(listener) = &self.listener else { return self.alarm.until(self.due_us).await };
        tokio::select! {
            _ = listener.readable() => (self.listener, self.due_us) = (None, now_us()),
            () = self.alarm.until(self.due_us) => {}
        }
    }

    /// Reads the socket, and plans the next read for `latest_us` or sooner. Returns since when a read
    /// has been due.
    pub fn read(&mut self, server: &mut Server, latest_us: u64) -> u64 {
        let (began_us, packets) = (now_us(), server.counters().packets_received);
        let emptied = server.receive(Instant::now());
        if server.counters().packets_received > packets {
            self.listener = None;
        } else if self.listener.is_none() {
            // With no descriptor to spare, it goes on reading by the timer.
            self.listener = server.try_clone_socket().and_then(UdpSocket::from_std).ok();
        }
        let due_us = self.behind_since_us.unwrap_or(self.due_us);
        self.behind_since_us = (!emptied).then_some(due_us);
        self.due_us = match (emptied, &self.listener) {
            (false, _) => 0,
            (true, None) => began_us + REST_US,
            (true, Some(_)) => latest_us,
        };
        due_us
    }

    /// Has the next read come as soon as it would if packets were flowing.
    pub fn come_back_soon(&mut self) {
        self.due_us = self.due_us.min(now_us() + REST_US);
    }

    /// Brings the next read forward for QUIC's timers, which every flush may change.
    pub fn follow_timers(&mut self, server: &Server) {
        if self.listener.is_some()
            && let Some(timeout) = server.next_timeout()
        {
            let wait_us = timeout.saturating_duration_since(Instant::now()).as_micros() as u64;
            self.due_us = self.due_us.min(now_us() + wait_us);
        }
    }
}
