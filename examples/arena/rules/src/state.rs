//! Every type that the arena sends or saves. Field and variant names are part of its saves.

use zoneweave::{Angle, EntityId, Mode, PlayerId, State, Tick, Vec3};

use crate::FULL_HEALTH;

/// One tick of a player's intent. The default does nothing.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Input {
    /// 1 walks east and -1 west. Anything beyond those is illegal.
    pub east: i8,
    /// 1 walks north and -1 south. Anything beyond those is illegal.
    pub north: i8,
    /// Where to aim, or `None` to leave the aim alone.
    pub aim: Option<Angle>,
    /// One-shot: fire the blaster.
    pub blaster: bool,
    /// One-shot: fire the rifle.
    pub rifle: bool,
}

/// What a client predicts beside its body.
///
/// Cooldowns are kept as the tick of the last shot. A countdown would change on every tick, and
/// so would have to be sent on every tick.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Predicted {
    /// Where the player aims.
    pub aim: Angle,
    /// When the blaster was last fired.
    pub blaster_fired: Option<Tick>,
    /// When the rifle was last fired.
    pub rifle_fired: Option<Tick>,
    /// Set by the server alone. It is here so that prediction, too, ignores a dead player's input.
    pub dead: bool,
}

/// A way to do damage.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weapon {
    /// Fires a bolt, which flies and can be dodged.
    Blaster,
    /// Hits at once whatever the shooter saw in the line of fire.
    Rifle,
}

/// What everyone in view sees of an entity.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum Public {
    /// A player.
    Player(Player),
    /// A blaster's bolt in flight.
    Bolt,
    /// Coins on the ground.
    Pile {
        /// How many. At zero the pile has been taken and is about to go, so do not draw it.
        coins: u32,
    },
}

impl Public {
    /// The player that this is, if it is one.
    pub fn player(&self) -> Option<&Player> {
        match self {
            Public::Player(player) => Some(player),
            _ => None,
        }
    }

    pub(crate) fn player_mut(&mut self) -> Option<&mut Player> {
        match self {
            Public::Player(player) => Some(player),
            _ => None,
        }
    }

    /// Whether this is a player who is alive.
    pub fn is_alive(&self) -> bool {
        self.player().is_some_and(|player| player.health > 0)
    }

    /// Whether this is a player whom a shot would harm.
    pub fn is_target(&self) -> bool {
        self.player().is_some_and(|player| player.health > 0 && !player.shielded)
    }

    /// The coins that can be picked up here.
    pub fn loot(&self) -> u32 {
        match self {
            Public::Pile { coins } => *coins,
            _ => 0,
        }
    }
}

/// What everyone in view sees of a player.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub struct Player {
    /// From their first login, or `Rename`. It is a player's text, so escape it where it is shown.
    pub name: String,
    /// Zero while they are dead.
    pub health: u8,
    /// Where they aim.
    pub aim: Angle,
    /// Whether shots do them no harm.
    pub shielded: bool,
}

impl Player {
    pub(crate) fn new(name: String) -> Player {
        Player { name, health: FULL_HEALTH, aim: Angle::default(), shielded: false }
    }
}

/// What a player alone sees of themselves.
#[derive(State, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Private {
    /// The coins that they carry.
    pub coins: u32,
    /// How their duel stands, while they are in one.
    pub duel: Option<Duel>,
    /// Duels in which they killed their rival. Two who kill each other in one tick both win, and both lose.
    pub wins: u32,
    /// Duels in which they were killed.
    pub losses: u32,
    /// Duels that ended with no kill, as their rival had gone.
    pub abandoned: u32,
}

/// How a duel stands for one of its players.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Duel {
    /// The duel has not started, and no shot counts.
    Waiting,
    /// The duel is under way.
    Fighting,
    /// They killed their rival.
    Won,
    /// They were killed.
    Lost,
    /// Their rival has gone.
    Abandoned,
}

/// What only the server sees.
#[derive(State, Clone, Debug, Default, PartialEq, Eq)]
pub struct Hidden {
    /// For a bolt.
    pub flight: Option<Flight>,
    /// For a player.
    pub looting: Looting,
    /// For a player whose first login asked for a shield.
    pub shield: Option<Shield>,
    /// The room of a player's challenge, until they are back from it.
    pub challenge: Option<u64>,
}

/// When a player's shield ends.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shield {
    /// It has ended.
    Down,
    /// Not yet known, as the player has not walked.
    Up,
    /// At this tick.
    Until(Tick),
    /// Not while the player has no client, even if their last input walks on.
    Away,
}

/// A bolt's course, fixed when it is fired.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flight {
    /// Who fired it.
    pub shooter: EntityId,
    /// Where a wall or its range stops it.
    pub end: Vec3,
}

/// A player's dealings with piles.
#[derive(State, Clone, Debug, Default, PartialEq, Eq)]
pub struct Looting {
    /// The pile that was last claimed, and when.
    pub claimed: Option<(EntityId, Tick)>,
    /// Piles whose receipts could not be sent because the outbox was full. No pile is claimed until
    /// these are sent.
    pub receipts_owed: Vec<EntityId>,
}

/// A reliable request from a client, or from the backend.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum Command {
    /// Gives coins to a player, anywhere in the world, online or not.
    Give {
        /// Who gets them. If there is no such player, the coins come back.
        to: PlayerId,
        /// How many.
        coins: u32,
    },
    /// Changes the player's name. Only the backend may.
    Rename {
        /// The new name, which is cut to [`MAX_NAME_BYTES`](crate::MAX_NAME_BYTES).
        name: String,
    },
    /// Goes to a duel with whoever else asks for this room.
    Duel {
        /// Any number.
        room: u64,
        /// How it is kept in step, if the room is new.
        mode: Mode,
        /// Whether to tell the whole world, by [`Event::Challenge`].
        challenge: bool,
    },
    /// Watches a duel of rollback or lockstep.
    Watch {
        /// Its room.
        room: u64,
    },
    /// Goes back to the world.
    Leave,
    /// Takes up an [`Event::Challenge`], and tells the whole world that it is over.
    Accept {
        /// The challenge's room.
        room: u64,
        /// The challenge's mode.
        mode: Mode,
    },
}

/// The answer to a [`Command`]. Only `Sent`, `Renamed` and `Going` change anything.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// The coins are on their way.
    Sent {
        /// How many the giver still has.
        left: u32,
    },
    /// The giver has too few coins.
    TooFew {
        /// How many they have.
        held: u32,
    },
    /// The gift was of no coins, or to the giver.
    Pointless,
    /// The zone's outbox is full, or the player is dead or in a duel. Try again later.
    Busy,
    /// The player has the new name.
    Renamed,
    /// A client sent a command that is for the backend.
    Forbidden,
    /// The player is on their way to a duel, or back.
    Going,
}

/// A message from one entity to another.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mail {
    /// Told to a player who is hit.
    Hit {
        /// The player who fired.
        attacker: EntityId,
        /// With what.
        weapon: Weapon,
    },
    /// Told to a pile by a player who stands on it.
    Claim,
    /// Sent by a pile to the first who claims it.
    Loot(u32),
    /// Sent back to the pile once its loot has arrived.
    Receipt,
    /// Sent by one player to another.
    Gift(u32),
    /// Sent by the loser of a duel to the winner.
    Victory,
}

/// Something that clients in view are told happened.
#[derive(State, Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// A player fired.
    Shot {
        /// Who.
        shooter: EntityId,
        /// With what.
        weapon: Weapon,
        /// From where.
        from: Vec3,
        /// Where a rifle shot ended, or where a bolt will if it hits nobody.
        to: Vec3,
    },
    /// A player took damage.
    Hit {
        /// The player who fired.
        attacker: EntityId,
        /// The player who was hit.
        victim: EntityId,
        /// With what.
        weapon: Weapon,
    },
    /// A player died.
    Died {
        /// The player who fired the last shot.
        attacker: EntityId,
        /// The player who died.
        victim: EntityId,
    },
    /// A player wants a rival. Everyone in the world is told.
    Challenge {
        /// Where.
        room: u64,
        /// In which mode.
        mode: Mode,
        /// The challenger's name. It is a player's text, so escape it where it is shown.
        name: String,
    },
    /// A challenge was accepted or withdrawn. Everyone in the world is told, perhaps more than once.
    ChallengeOver {
        /// Its room.
        room: u64,
    },
}

/// What the arena records in the ledger: every change in the number of coins. It holds no names.
#[derive(State, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A new zone was given its coins.
    Minted {
        /// How many.
        coins: u32,
    },
    /// A player was erased, and their purse with them.
    Erased {
        /// How many it held.
        coins: u32,
    },
}
