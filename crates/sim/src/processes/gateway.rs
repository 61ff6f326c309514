//! A simulated gateway: the real `Gateway` machine, with a shell that carries its inputs and outputs.

use zoneweave::{Login, PlayerId, Rng};
use zoneweave_cluster::{Authenticator, ConnectionId, Gateway, GatewayOutput};
use zoneweave_connection::TransportEvent;
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

use super::context::{Context, Life};
use crate::environment::Environment;
use crate::queue::{ProcessEvent, Requester};

/// Comes before the name and before the value of each further claim.
const CLAIM: &str = "\0\u{1}claim\0";

/// A simulated token is its claims in plain text, with no signature.
pub fn token_for(login: &Login) -> String {
    let mut token = format!("{}\0{}\0{}", login.player, login.name, login.data);
    for (name, value) in login.claims() {
        token.extend([CLAIM, name, CLAIM, value]);
    }
    token
}

/// Accepts any token from [`token_for`].
struct FakeAuthenticator {
    ticket_rng: Rng,
    tokens_expired: bool,
}

impl Authenticator for FakeAuthenticator {
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason> {
        if self.tokens_expired && !resuming {
            return Err(DisconnectReason::TokenExpired);
        }
        let mut claims = token.split(CLAIM);
        let mut parts = claims.next().unwrap_or_default().splitn(3, '\0');
        let mut login = || {
            Some(Login::new(PlayerId(parts.next()?.parse().ok()?), parts.next()?, parts.next()?))
        };
        let mut login = login().ok_or(DisconnectReason::BadToken)?;
        while let Some((name, value)) = claims.next().zip(claims.next()) {
            login = login.with_claim(name, value);
        }
        Ok(login)
    }

    fn ticket(&mut self) -> Ticket {
        std::array::from_fn(|_| self.ticket_rng.bits() as u8)
    }
}

pub struct GatewayProcess {
    gateway: Gateway,
    /// Virtual time has no CPU to measure, so the gateway's lag is this much for each of its players.
    lag_per_player_us: u64,
}

impl GatewayProcess {
    pub(super) fn new(env: &mut Environment) -> GatewayProcess {
        // A reopened world has the same seed. The store's clock keeps its tickets from repeating.
        let ticket_rng = Rng::of(&[env.rng.bits(), env.store.clock_us(0)]);
        let authenticator = Box::new(FakeAuthenticator { ticket_rng, tokens_expired: false });
        let gateway = Gateway::new(&env.spec, env.config.tuning.clone(), authenticator);
        GatewayProcess { gateway, lag_per_player_us: 0 }
    }

    pub fn machine(&self) -> &Gateway {
        &self.gateway
    }

    pub fn set_lag_per_player(&mut self, lag_us: u64) {
        self.lag_per_player_us = lag_us;
    }

    pub fn expire_tokens(&mut self, rng: &mut Rng) {
        let ticket_rng = Rng::new(rng.bits());
        let authenticator = FakeAuthenticator { ticket_rng, tokens_expired: true };
        self.gateway.set_authenticator(Box::new(authenticator));
    }

    pub(super) fn start_over(&mut self) {
        self.gateway.restart();
    }

    pub(super) fn handle(&mut self, cx: &mut Context<'_>, event: ProcessEvent) -> Life {
        let (gateway, now_us) = (&mut self.gateway, cx.local_us);
        match event {
            ProcessEvent::Timer => {
                gateway.handle_lag(gateway.players() as u64 * self.lag_per_player_us);
                gateway.handle_time(now_us);
            }
            ProcessEvent::Drain => gateway.drain(now_us),
            ProcessEvent::Claim(claim) => gateway.handle_claim(now_us, &claim),
            ProcessEvent::ProbeAnswer(node) => gateway.handle_answer(now_us, node),
            ProcessEvent::Down(down) => gateway.handle_down(now_us, down),
            ProcessEvent::StoreAnswer(Requester::Gateway(call), answer) => {
                gateway.handle_store(now_us, call, answer)
            }
            ProcessEvent::Connection(id, TransportEvent::Opened) => {
                gateway.handle_connected(now_us, id);
                send_down(cx.env, id, TransportEvent::Opened);
            }
            ProcessEvent::Connection(id, TransportEvent::Datagram(bytes)) => {
                gateway.handle_datagram(now_us, id, &bytes)
            }
            ProcessEvent::Connection(id, TransportEvent::Message(bytes)) => {
                gateway.handle_message(now_us, id, &bytes)
            }
            ProcessEvent::Connection(id, TransportEvent::Closed(reason)) => {
                gateway.handle_closed(id, reason == DisconnectReason::Left)
            }
            _ => {}
        }
        while gateway.check_token(now_us) {}
        self.send_outputs(cx)
    }

    fn send_outputs(&mut self, cx: &mut Context<'_>) -> Life {
        let mut life = Life::Running;
        while let Some(output) = self.gateway.poll_output() {
            match output {
                GatewayOutput::Datagram(to, bytes) => {
                    send_down(cx.env, to, TransportEvent::Datagram(bytes))
                }
                GatewayOutput::Message(to, bytes) if cx.env.links.has_room(to, &bytes) => {
                    send_down(cx.env, to, TransportEvent::Message(bytes))
                }
                GatewayOutput::Message(to, _) => self.gateway.close(to, DisconnectReason::TooSlow),
                GatewayOutput::Close(to, reason) => {
                    send_down(cx.env, to, TransportEvent::Closed(reason))
                }
                GatewayOutput::Up(address, up) => {
                    cx.send_to_address(&address, ProcessEvent::Up(cx.id, up))
                }
                GatewayOutput::Want(address, zone) => {
                    cx.send_to_address(&address, ProcessEvent::Want(zone))
                }
                GatewayOutput::Probe(probe) => cx.send_probe(&probe),
                GatewayOutput::Store(call, request) => {
                    cx.ask_store(Requester::Gateway(call), request)
                }
                GatewayOutput::Exit => life = Life::Exited,
            }
        }
        cx.env.record(&self.gateway.take_counts());
        life
    }
}

fn send_down(env: &mut Environment, to: ConnectionId, event: TransportEvent) {
    env.links.send_down(&mut env.queue, &mut env.digest, to, event);
}
