//! The simulator's hostile player and hostile entities, and the bystander who must not notice them.

use std::time::Duration;

use bytes::Bytes;
use zoneweave::{Game, Login, PlayerId, Rng};
use zoneweave_client::transport::LinkEvent;
use zoneweave_client::{ClientEvent, DisconnectReason, Status};

use crate::{ClientId, Cluster};

const BYSTANDER: PlayerId = PlayerId(2_000_000);
/// With no other fault, the bystander's command is answered within this time, even on a bad link.
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);

/// The worst that a player can do with a game's own commands. See [`Workload::hostility`](crate::Workload::hostility).
///
/// The simulator adds a bystander, who is player 2,000,000, and a hostile player with a higher number.
/// Beside these commands, that one sends packets and messages of random bytes.
#[derive(Debug)]
#[must_use]
pub struct Hostility<G: Game> {
    login_data: String,
    harmless: G::Command,
    floods: Vec<G::Command>,
    spawns: Vec<G::Command>,
}

impl<G: Game> Hostility<G> {
    /// Both players log in with this [`Login::data`]. The bystander sends `harmless` again and again.
    pub fn new(login_data: impl Into<String>, harmless: G::Command) -> Self {
        Hostility {
            login_data: login_data.into(),
            harmless,
            floods: Vec::new(),
            spawns: Vec::new(),
        }
    }

    /// Adds a command that the hostile player may take to sending 20 times a second.
    pub fn player(mut self, command: G::Command) -> Self {
        self.floods.push(command);
        self
    }

    /// Adds a command that the hostile player may send once, which makes a hostile entity.
    pub fn entity(mut self, command: G::Command) -> Self {
        self.spawns.push(command);
        self
    }
}

/// The two players while a simulation runs.
pub(crate) struct Attack<G: Game> {
    hostility: Hostility<G>,
    attacker: (PlayerId, ClientId),
    /// Every client that the attacker has had. Whatever happens to those is no failure.
    attackers: Vec<ClientId>,
    flood: Option<G::Command>,
    sends_noise: bool,
    /// Commands for entities, until the attacker is in the world to send them.
    spawns: Vec<G::Command>,
    bystander: ClientId,
    /// When the bystander's unanswered command was given.
    asked: Option<Duration>,
}

impl<G: Game> Attack<G> {
    pub fn start(cluster: &mut Cluster<G>, hostility: Hostility<G>) -> Self {
        let player = PlayerId(BYSTANDER.0 + 1);
        let [bystander, attacker] = [BYSTANDER, player]
            .map(|player| cluster.connect_as(&Login::new(player, "", &hostility.login_data)));
        Attack {
            hostility,
            attacker: (player, attacker),
            attackers: vec![attacker],
            flood: None,
            sends_noise: false,
            spawns: Vec::new(),
            bystander,
            asked: None,
        }
    }

    pub fn is_attacker(&self, client: ClientId) -> bool {
        self.attackers.contains(&client)
    }

    /// Has the hostile player change what they do. They keep it up until the simulation ends.
    pub fn strike_as_player(&mut self, rng: &mut Rng) -> String {
        (self.flood, self.sends_noise) =
            (rng.pick(&self.hostility.floods).cloned(), rng.chance(1, 2));
        format!("a hostile player sends {:?}, with noise: {}", self.flood, self.sends_noise)
    }

    pub fn strike_as_entity(&mut self, rng: &mut Rng) -> String {
        let command = rng.pick(&self.hostility.spawns);
        self.spawns.extend(command.cloned());
        format!("a hostile entity is made by {command:?}")
    }

    /// Plays both for one beat. It fails if the bystander's command does.
    pub fn act(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) -> Result<(), String> {
        self.attack(cluster, rng);
        for event in cluster.events(self.bystander) {
            match event {
                ClientEvent::Reply(..) => self.asked = None,
                ClientEvent::Failed(_, why) => return Err(format!("for the bystander, {why}")),
                _ => {}
            }
        }
        if let Status::Disconnected(_) = cluster.client(self.bystander).status() {
            let login = Login::new(BYSTANDER, "", &self.hostility.login_data);
            (self.bystander, self.asked) = (cluster.connect_as(&login), None);
        }
        if self.asked.is_none() {
            let given = cluster.client_mut(self.bystander).command(&self.hostility.harmless);
            given.map_err(|why| format!("the bystander's command was not taken: {why}"))?;
            self.asked = Some(cluster.now());
        }
        Ok(())
    }

    fn attack(&mut self, cluster: &mut Cluster<G>, rng: &mut Rng) {
        let (player, id) = self.attacker;
        cluster.events(id);
        match cluster.client(id).status() {
            Status::Disconnected(reason) => {
                let player =
                    PlayerId(player.0 + u64::from(reason == DisconnectReason::Quarantined));
                let id = cluster.connect_as(&Login::new(player, "", &self.hostility.login_data));
                self.attacker = (player, id);
                self.attackers.push(id);
            }
            Status::Playing => {
                // A client that has too many commands waiting refuses more, which is no failure.
                for command in self.spawns.drain(..).chain(self.flood.clone()) {
                    _ = cluster.client_mut(id).command(&command);
                }
                for _ in 0..if self.sends_noise { 8 } else { 0 } {
                    let noise: Bytes = (0..rng.below(40)).map(|_| rng.bits() as u8).collect();
                    let kind =
                        if rng.chance(1, 400) { LinkEvent::Message } else { LinkEvent::Datagram };
                    cluster.inject(id, kind(noise));
                }
            }
            _ => {}
        }
    }

    /// Checks that the bystander gets snapshots and replies.
    pub fn check_bystander(&self, cluster: &Cluster<G>) -> Result<(), String> {
        let client = cluster.client(self.bystander);
        if client.status() != Status::Playing || client.me().is_none() {
            return Err(format!("the bystander gets no snapshots: {:?}", client.status()));
        }
        match self.asked {
            Some(asked) if cluster.now() - asked > REPLY_TIMEOUT => {
                Err(format!("the bystander's command of {asked:.3?} has no reply"))
            }
            _ => Ok(()),
        }
    }
}
