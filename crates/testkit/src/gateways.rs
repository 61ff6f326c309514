//! Ferries between a simulated gateway's machine and the rest of the cluster.

use zoneweave::{Game, Login, PlayerId, Rng};
use zoneweave_client::transport::LinkEvent;
use zoneweave_cluster::{Doorman, Gateway, GatewayOutput};
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

use crate::agenda::{Asker, Stimulus};
use crate::cluster::Role;
use crate::{Cluster, ProcessId, nodes};

/// A token here is its claims in plain text, with no signature.
pub fn token(login: &Login) -> String {
    format!("{}\0{}\0{}", login.player, login.name, login.data)
}

struct Trusting(Rng);

impl Doorman for Trusting {
    fn verify(&mut self, token: &str, _: bool) -> Result<Login, DisconnectReason> {
        let mut parts = token.splitn(3, '\0');
        let mut login = || {
            Some(Login::new(PlayerId(parts.next()?.parse().ok()?), parts.next()?, parts.next()?))
        };
        login().ok_or(DisconnectReason::BadToken)
    }

    fn ticket(&mut self) -> Ticket {
        std::array::from_fn(|_| self.0.bits() as u8)
    }
}

impl<G: Game> Cluster<G> {
    /// Starts another gateway.
    pub fn add_gateway(&mut self) -> ProcessId {
        self.spawn(|_, cluster| {
            // A cluster that is reopened has the same seed, and must not give out the same tickets.
            let doorman =
                Box::new(Trusting(Rng::of(&[cluster.rng.bits(), cluster.store.start_us])));
            Role::Gateway(Box::new(Gateway::new(
                cluster.spec.info,
                cluster.plan.tuning.clone(),
                doorman,
            )))
        })
    }

    /// Returns whether the gateway lives on.
    pub(crate) fn run_gateway(
        &mut self,
        (id, now_us): (ProcessId, u64),
        gateway: &mut Gateway,
        stimulus: Stimulus,
    ) -> bool {
        match stimulus {
            Stimulus::Timer => gateway.handle_time(now_us),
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
        let mut alive = true;
        while let Some(output) = gateway.poll_output() {
            match output {
                GatewayOutput::Datagram(to, bytes) => {
                    self.send_down(to, LinkEvent::Datagram(bytes))
                }
                GatewayOutput::Message(to, bytes) => self.send_down(to, LinkEvent::Message(bytes)),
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
