//! Runs the handshakes and STUN checks that the [`Schedule`] asks for.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use wasm_bindgen::prelude::wasm_bindgen;
use zoneweave_wire::DisconnectReason;

use super::schedule::{Penalties, Schedule, Step};
use super::socket::{Socket, StunCheck, penalises_failed_handshakes, why_undialable};
use crate::ConnectError;
use crate::SECOND;

/// Chromium gives up by itself before this. Firefox would go on for 30 s, with ever longer gaps
/// between resends.
const HANDSHAKE_TIMEOUT_US: u64 = 10 * SECOND;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = Math)]
    fn random() -> f64;
}

/// `None` in a browser that gives no penalties.
fn page_penalties() -> MutexGuard<'static, Option<Penalties>> {
    static PAGE: LazyLock<Mutex<Option<Penalties>>> =
        LazyLock::new(|| Mutex::new(penalises_failed_handshakes().then(Penalties::default)));
    PAGE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Handshake {
    gateway: usize,
    began_us: u64,
    socket: Socket,
}

pub struct Dialer {
    urls: Vec<String>,
    certificate_hash: Option<[u8; 32]>,
    schedule: Schedule,
    /// A handshake that is no longer wanted is left to finish, because Chromium counts an abandoned
    /// one as a failure.
    handshakes: Vec<Handshake>,
    /// Each with its gateway's index.
    checks: Vec<(usize, StunCheck)>,
}

impl Dialer {
    pub fn new(
        gateways: &[String],
        certificate_hash: Option<&str>,
    ) -> Result<Dialer, ConnectError> {
        let url = |gateway| {
            let url = format!("https://{gateway}/");
            let refusal = |why| Err(ConnectError(format!("gateway {gateway:?}: {why}")));
            why_undialable(&url).map_or(Ok(url), refusal)
        };
        let urls: Vec<_> = gateways.iter().map(url).collect::<Result<_, _>>()?;
        if urls.is_empty() {
            return Err(ConnectError("no gateway address was given".into()));
        }
        let certificate_hash = certificate_hash.map(|text| hex::FromHex::from_hex(text.trim()));
        let wrong = |_| ConnectError("a certificate's hash is 64 hexadecimal digits".into());
        Ok(Dialer {
            certificate_hash: certificate_hash.transpose().map_err(wrong)?,
            schedule: Schedule::new(urls.len(), (random() * urls.len() as f64) as usize),
            urls,
            handshakes: Vec::new(),
            checks: Vec::new(),
        })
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
            self.schedule.handle_opened(began_us, page_penalties().as_mut());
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
        let mut penalties = page_penalties();
        let has_failed = |Handshake { began_us, socket, .. }: &mut Handshake| {
            socket.ended() || now_us > *began_us + HANDSHAKE_TIMEOUT_US
        };
        for Handshake { socket, .. } in self.handshakes.extract_if(.., has_failed) {
            socket.close(DisconnectReason::Moved.code());
        }
        for (gateway, check) in self.checks.extract_if(.., |(_, check)| check.ended()) {
            if let Some(penalties) = penalties.as_mut().filter(|_| check.answered()) {
                self.schedule.handle_answer(gateway, penalties);
            }
        }
        if !is_wanted {
            return self.schedule.handle_idle();
        }
        while let Some(step) = self.schedule.poll(now_us, penalties.as_mut()) {
            match step {
                Step::StunCheck(gateway) => {
                    self.checks.push((gateway, StunCheck::new(&self.urls[gateway])))
                }
                Step::Handshake(gateway) => {
                    let hash = self.certificate_hash.map(Vec::from);
                    let socket = Socket::new(&self.urls[gateway], hash);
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
