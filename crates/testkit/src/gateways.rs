//! Ferries between a simulated gateway's machine and the rest of the cluster.

use std::time::Duration;

use zoneweave::{Game, Login, PlayerId, Rng};
use zoneweave_client::transport::LinkEvent;
use zoneweave_cluster::{Authenticator, Gateway, GatewayOutput};
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

use crate::agenda::{Asker, Stimulus};
use crate::cluster::Role;
use crate::{Cluster, ProcessId, micros, nodes};

/// A token here is its claims in plain text, with no signature.
pub fn token(login: &Login) -> String {
    format!("{}\0{}\0{}", login.player, login.name, login.data)
}

struct Trusting {
    rng: Rng,
    expired: bool,
}

impl Authenticator for Trusting {
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason> {
        if self.expired && !resuming {
            return Err(DisconnectReason::TokenExpired);
        }
        let mut parts = token.splitn(3, '\0');
        let mut login = || {
            Some(Login::new(PlayerId(parts.next()?.parse().ok()?), parts.next()?, parts.next()?))
        };
        login().ok_or(DisconnectReason::BadToken)
    }

    fn ticket(&mut self) -> Ticket {
        std::array::from_fn(|_| self.rng.bits() as u8)
    }
}

impl<G: Game> Cluster<G> {
    /// Starts another gateway.
    pub fn add_gateway(&mut self) -> ProcessId {
        self.spawn(|_, cluster| {
            // A cluster that is reopened has the same seed, and must not give out the same tickets.
            let rng = Rng::of(&[cluster.rng.bits(), cluster.store.start_us]);
            let authenticator = Box::new(Trusting { rng, expired: false });
            Role::Gateway(Box::new(Gateway::new(
                cluster.spec.info,
                cluster.plan.tuning.clone(),
                authenticator,
            )))
        })
    }

    /// Has each of a gateway's players add this much to the lag that it measures, from now on.
    #[doc(hidden)]
    pub fn slow_gateway(&mut self, gateway: ProcessId, lag_per_player: Duration) {
        self.processes[gateway.0].player_lag_us = micros(lag_per_player);
    }

    /// Has a gateway take every token for one that has expired, from now on.
    #[doc(hidden)]
    pub fn expire_tokens(&mut self, gateway: ProcessId) {
        if let Role::Gateway(gateway) = &mut self.processes[gateway.0].role {
            gateway.set_authenticator(Box::new(Trusting {
                rng: Rng::new(self.rng.bits()),
                expired: true,
            }));
        }
    }

    /// Returns whether the gateway lives on.
    pub(crate) fn run_gateway(
        &mut self,
        (id, now_us): (ProcessId, u64),
        gateway: &mut Gateway,
        stimulus: Stimulus,
    ) -> bool {
        match stimulus {
            Stimulus::Timer => {
                let players = gateway.players() as u64;
                gateway.handle_lag(players * self.processes[id.0].player_lag_us);
                gateway.handle_time(now_us);
            }
            Stimulus::Drain => gateway.drain(now_us),
            Stimulus::Claim(claim) => gateway.handle_claim(now_us, &claim),
            Stimulus::ProbeAnswer(node) => gateway.handle_answer(now_us, node),
            Stimulus::Down(down) => gateway.handle_down(now_us, down),
            Stimulus::Answer(Asker::Gateway(call), answer) => {
                gateway.handle_store(now_us, call, answer)
            }
            Stimulus::Connection(connection, event) => match event {
                LinkEvent::Opened => {
                    gateway.handle_connected(now_us, connection);
                    self.send_down(connection, LinkEvent::Opened);
                }
                LinkEvent::Datagram(bytes) => gateway.handle_datagram(now_us, connection, &bytes),
                LinkEvent::Message(bytes) => gateway.handle_message(now_us, connection, &bytes),
                LinkEvent::Closed(reason) => {
                    gateway.handle_closed(connection, reason == DisconnectReason::Left)
                }
            },
            _ => {}
        }
        while gateway.check_token(now_us) {}
        let mut alive = true;
        while let Some(output) = gateway.poll_output() {
            match output {
                GatewayOutput::Datagram(to, bytes) => {
                    self.send_down(to, LinkEvent::Datagram(bytes))
                }
                GatewayOutput::Message(to, bytes) => {
                    if !self.send_message_down(to, bytes) {
                        gateway.close(to, DisconnectReason::TooSlow);
                    }
                }
                GatewayOutput::Close(to, reason) => self.send_down(to, LinkEvent::Closed(reason)),
                GatewayOutput::Up(address, up) => {
                    self.post(id, nodes::at(&address), Stimulus::Up(id, up))
                }
                GatewayOutput::Probe(probe) => self.post_probe(id, &probe),
                GatewayOutput::Store(call, request) => self.ask(id, Asker::Gateway(call), request),
                GatewayOutput::Exit => alive = false,
            }
        }
        self.tally(&gateway.take_counts());
        alive
    }
}
