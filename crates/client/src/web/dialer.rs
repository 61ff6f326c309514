//! Runs the WebTransport handshakes and STUN checks that the [`Schedule`] asks for.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use zoneweave_wire::DisconnectReason;

use super::host::{Host, PENALISES_FAILED_HANDSHAKES};
use super::schedule::{Penalties, Schedule, Step};
use super::socket::{Kind, Socket};
use crate::SECOND;

/// Chromium gives up by itself before this. Firefox would go on for 30 s, with ever longer gaps
/// between resends.
const HANDSHAKE_TIMEOUT_US: u64 = 10 * SECOND;

/// `None` in a browser that gives no penalties.
fn page_penalties(host: &dyn Host) -> MutexGuard<'static, Option<Penalties>> {
    static PAGE: OnceLock<Mutex<Option<Penalties>>> = OnceLock::new();
    let new = || (host.abilities() & PENALISES_FAILED_HANDSHAKES != 0).then(Penalties::default);
    PAGE.get_or_init(|| Mutex::new(new())).lock().unwrap_or_else(PoisonError::into_inner)
}

struct Handshake {
    gateway: usize,
    began_us: u64,
    socket: Socket,
}

pub struct Dialer {
    host: &'static dyn Host,
    urls: Vec<String>,
    certificate_hash: Vec<u8>,
    schedule: Schedule,
    /// A handshake that is no longer wanted is left to finish, because Chromium counts an abandoned
    /// one as a failure.
    handshakes: Vec<Handshake>,
    /// Each with its gateway's index.
    checks: Vec<(usize, Socket)>,
}

impl Dialer {
    /// `certificate_hash` is empty if the browser's authorities are to be trusted.
    pub fn new(
        host: &'static dyn Host,
        urls: Vec<String>,
        first: usize,
        certificate_hash: Vec<u8>,
    ) -> Dialer {
        let schedule = Schedule::new(urls.len(), first);
        Dialer {
            host,
            urls,
            certificate_hash,
            schedule,
            handshakes: Vec::new(),
            checks: Vec::new(),
        }
    }

    pub fn gateways(&self) -> usize {
        self.urls.len()
    }

    /// If `is_wanted`, returns a session that a gateway has opened, or has closed with a reason.
    /// Closes any other such sessions.
    pub fn take_session(&mut self, is_wanted: bool) -> Option<Socket> {
        let is_answered =
            |Handshake { socket, .. }: &mut Handshake| socket.opened() || socket.code().is_some();
        let mut chosen = None;
        for Handshake { gateway, began_us, socket } in self.handshakes.extract_if(.., is_answered) {
            self.schedule.handle_opened(began_us, page_penalties(self.host).as_mut());
            if is_wanted && chosen.is_none() {
                self.schedule.handle_chosen(gateway);
                chosen = Some(socket);
            } else {
                socket.close(DisconnectReason::Moved.code());
            }
        }
        chosen
    }

    /// Forgets what has failed, and starts what is due if a connection is wanted.
    pub fn handle_time(&mut self, now_us: u64, is_wanted: bool) {
        let mut penalties = page_penalties(self.host);
        let has_failed = |Handshake { began_us, socket, .. }: &mut Handshake| {
            socket.ended() || now_us > *began_us + HANDSHAKE_TIMEOUT_US
        };
        for Handshake { socket, .. } in self.handshakes.extract_if(.., has_failed) {
            socket.close(DisconnectReason::Moved.code());
        }
        for (gateway, check) in self.checks.extract_if(.., |(_, check)| check.ended()) {
            if let Some(penalties) = penalties.as_mut().filter(|_| check.opened()) {
                self.schedule.handle_answer(gateway, penalties);
            }
        }
        if !is_wanted {
            return self.schedule.handle_idle();
        }
        while let Some(step) = self.schedule.poll(now_us, penalties.as_mut()) {
            match step {
                Step::StunCheck(gateway) => self.checks.push((
                    gateway,
                    Socket::open(self.host, Kind::StunCheck, &self.urls[gateway], &[]),
                )),
                Step::Handshake(gateway) => {
                    let (url, hash) = (&self.urls[gateway], &self.certificate_hash);
                    let socket = Socket::open(self.host, Kind::WebTransport, url, hash);
                    self.handshakes.push(Handshake { gateway, began_us: now_us, socket });
                }
            }
        }
    }
}

impl Drop for Dialer {
    fn drop(&mut self) {
        self.handshakes.iter().for_each(|left| left.socket.close(DisconnectReason::Left.code()));
    }
}
