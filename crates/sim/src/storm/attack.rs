//! The simulator's hostile player and hostile entities, and the bystander who must not notice them.

use std::time::Duration;

use bytes::Bytes;
use zoneweave::{Login, PlayerId, Rng};
use zoneweave_client::{DisconnectReason, Status};
use zoneweave_connection::TransportEvent;

use crate::game::AnyCommand;
use crate::{BuildId, ClientId, Sim};

const BYSTANDER: PlayerId = PlayerId(2_000_000);
/// With no other fault, the bystander's command is answered within this time, even on a bad link.
const REPLY_TIMEOUT: Duration = Duration::from_secs(3);
const NOISE_PACKETS_PER_BEAT: usize = 8;

/// The test kit's `Hostility`, with the game's types erased.
#[derive(Debug)]
pub struct HostileCommands {
    /// The build whose commands these are.
    pub build: BuildId,
    /// The login data of both players.
    pub login_data: String,
    /// What the bystander sends, again and again.
    pub harmless: Box<dyn AnyCommand>,
    /// What the hostile player may send on every beat.
    pub floods: Vec<Box<dyn AnyCommand>>,
    /// What the hostile player may send once, to make a hostile entity.
    pub spawns: Vec<Box<dyn AnyCommand>>,
}

impl HostileCommands {
    fn connect(&self, sim: &mut Sim, player: PlayerId) -> ClientId {
        sim.connect_as(self.build, &Login::new(player, "", &self.login_data))
    }
}

/// A random index into a list, unless the list is empty.
fn pick_index(rng: &mut Rng, len: usize) -> Option<usize> {
    Some(rng.below(len as u32) as usize).filter(|index| *index < len)
}

/// The two players while a simulation runs.
pub struct Attack {
    commands: HostileCommands,
    attacker: PlayerId,
    /// Every client that the attacker has had. The last is the present one.
    attacker_clients: Vec<ClientId>,
    /// An index into `commands.floods`.
    flood: Option<usize>,
    sends_noise: bool,
    /// Indices into `commands.spawns`. They wait until the attacker is in the world to send them.
    unsent_spawns: Vec<usize>,
    bystander: ClientId,
    /// When the bystander sent the command that has no reply yet.
    asked: Option<Duration>,
}

impl Attack {
    pub fn start(sim: &mut Sim, commands: HostileCommands) -> Attack {
        let attacker = PlayerId(BYSTANDER.0 + 1);
        let bystander = commands.connect(sim, BYSTANDER);
        let attacker_clients = vec![commands.connect(sim, attacker)];
        Attack {
            commands,
            attacker,
            attacker_clients,
            flood: None,
            sends_noise: false,
            unsent_spawns: Vec::new(),
            bystander,
            asked: None,
        }
    }

    pub fn is_attacker(&self, client: ClientId) -> bool {
        self.attacker_clients.contains(&client)
    }

    /// Chooses what the hostile player sends on every beat from now on, and describes it.
    pub fn change_flood(&mut self, rng: &mut Rng) -> String {
        self.flood = pick_index(rng, self.commands.floods.len());
        self.sends_noise = rng.chance(1, 2);
        let flood = self.flood.map(|index| &self.commands.floods[index]);
        format!("a hostile player sends {flood:?}, with noise: {}", self.sends_noise)
    }

    /// Chooses a hostile entity for the hostile player to make, and describes it.
    pub fn add_entity(&mut self, rng: &mut Rng) -> String {
        let index = pick_index(rng, self.commands.spawns.len());
        self.unsent_spawns.extend(index);
        let spawn = index.map(|index| &self.commands.spawns[index]);
        format!("a hostile entity is made by {spawn:?}")
    }

    /// Plays both players for one beat. It fails if the bystander's command does.
    pub fn act(&mut self, sim: &mut Sim, rng: &mut Rng) -> Result<(), String> {
        self.play_attacker(sim, rng);
        self.play_bystander(sim)
    }

    fn play_attacker(&mut self, sim: &mut Sim, rng: &mut Rng) {
        let id = *self.attacker_clients.last().expect("the attacker's first client");
        let client = sim.client_mut(id);
        client.take_command_results();
        match client.status() {
            Status::Disconnected(reason) => {
                // A quarantined player cannot log in again, so the attacker becomes a new one.
                self.attacker.0 += u64::from(reason == DisconnectReason::Quarantined);
                self.attacker_clients.push(self.commands.connect(sim, self.attacker));
            }
            Status::Playing => {
                let spawns = self.unsent_spawns.drain(..).map(|index| &self.commands.spawns[index]);
                for command in spawns.chain(self.flood.map(|index| &self.commands.floods[index])) {
                    // A client that has too many commands waiting refuses more, which is no failure.
                    _ = client.command(&**command);
                }
                if self.sends_noise {
                    send_noise(sim, rng, id);
                }
            }
            _ => {}
        }
    }

    fn play_bystander(&mut self, sim: &mut Sim) -> Result<(), String> {
        for result in sim.client_mut(self.bystander).take_command_results() {
            result.map_err(|why| format!("for the bystander, {why}"))?;
            self.asked = None;
        }
        if let Status::Disconnected(_) = sim.client(self.bystander).status() {
            (self.bystander, self.asked) = (self.commands.connect(sim, BYSTANDER), None);
        }
        if self.asked.is_none() {
            let taken = sim.client_mut(self.bystander).command(&*self.commands.harmless);
            taken.map_err(|why| format!("the bystander's command was not taken: {why}"))?;
            self.asked = Some(sim.now());
        }
        Ok(())
    }

    /// Checks that the bystander gets snapshots and replies.
    pub fn check_bystander(&self, sim: &Sim) -> Result<(), String> {
        let client = sim.client(self.bystander);
        if client.status() != Status::Playing || !client.has_own_state() {
            return Err(format!("the bystander gets no snapshots: {:?}", client.status()));
        }
        match self.asked {
            Some(asked) if sim.now() - asked > REPLY_TIMEOUT => {
                Err(format!("the bystander's command of {asked:.3?} has no reply"))
            }
            _ => Ok(()),
        }
    }
}

/// Sends random bytes. They are seldom a reliable message, because a malformed one ends the session.
fn send_noise(sim: &mut Sim, rng: &mut Rng, client: ClientId) {
    for _ in 0..NOISE_PACKETS_PER_BEAT {
        let noise: Bytes = (0..rng.below(40)).map(|_| rng.bits() as u8).collect();
        let kind =
            if rng.chance(1, 400) { TransportEvent::Message } else { TransportEvent::Datagram };
        sim.inject(client, kind(noise));
    }
}
