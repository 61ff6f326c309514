//! Decides when to read the UDP socket: as soon as a packet arrives if the socket was idle, and
//! every 2 ms while packets keep coming.
//!
//! While packets keep coming, the socket is not registered with tokio at all. A registered socket
//! wakes a thread for every packet, even when no task is waiting on it.
//!
//! WebSockets are read in the same passes, so every 2 ms while there are any. The first one waits for
//! the gateway's timer.

use std::time::Instant;

use tokio::net::UdpSocket;
use zoneweave_quic::Server;
use zoneweave_shell::{Alarm, now_us};

/// The runtime rounds a wait up to its next millisecond, which makes this 2 ms on average.
const POLL_INTERVAL_US: u64 = 1500;

/// Paces the reading of one server's socket.
pub struct SocketPoller {
    /// A clone of the socket, registered with tokio to signal readiness. It exists only while the
    /// socket is idle.
    listener: Option<UdpSocket>,
    due_us: u64,
    /// While reads fail to empty the socket, the time at which the first of them was due.
    behind_since_us: Option<u64>,
    alarm: Alarm,
}

impl Default for SocketPoller {
    fn default() -> SocketPoller {
        SocketPoller {
            listener: None,
            due_us: now_us(),
            behind_since_us: None,
            alarm: Alarm::default(),
        }
    }
}

impl SocketPoller {
    /// Whether it is time to read.
    pub fn is_due(&self) -> bool {
        self.due_us <= now_us()
    }

    /// Waits until it is time to read. It is cancel-safe.
    pub async fn wait(&mut self) {
        let Some(listener) = &self.listener else { return self.alarm.until(self.due_us).await };
        tokio::select! {
            _ = listener.readable() => (self.listener, self.due_us) = (None, now_us()),
            () = self.alarm.until(self.due_us) => {}
        }
    }

    /// Reads the socket, and schedules the next read: at once if packets are left, after the poll
    /// interval if any came, and otherwise at `latest_us` or the next packet. Returns the time
    /// since which a read has been due, from which the gateway's lag is measured.
    pub fn read(&mut self, server: &mut Server, latest_us: u64) -> u64 {
        let (began_us, packets) = (now_us(), server.counters().packets_received);
        let emptied = server.receive(Instant::now());
        if server.counters().packets_received > packets {
            self.listener = None;
        } else if self.listener.is_none() {
            // Cloning fails if the process is out of file descriptors. The timer then drives the
            // reads.
            self.listener = server.try_clone_socket().and_then(UdpSocket::from_std).ok();
        }
        let due_us = self.behind_since_us.unwrap_or(self.due_us);
        self.behind_since_us = (!emptied).then_some(due_us);
        self.due_us = match (emptied, &self.listener) {
            (false, _) => 0,
            (true, Some(_)) if server.websockets().unwrap_or(0) == 0 => latest_us,
            (true, _) => began_us + POLL_INTERVAL_US,
        };
        due_us
    }

    /// Schedules the next read within one poll interval, even if the socket is idle.
    pub fn poll_soon(&mut self) {
        self.due_us = self.due_us.min(now_us() + POLL_INTERVAL_US);
    }

    /// Brings the next read forward to QUIC's earliest timer. Call it after each flush, which may
    /// change the timers.
    pub fn follow_timers(&mut self, server: &Server) {
        if self.listener.is_some()
            && let Some(timeout) = server.next_timeout()
        {
            let wait_us = timeout.saturating_duration_since(Instant::now()).as_micros() as u64;
            self.due_us = self.due_us.min(now_us() + wait_us);
        }
    }
}
