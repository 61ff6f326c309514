//! Turns the console's message into a checked request.

use zoneweave::internal::Epoch;
use zoneweave::{EntityId, PlayerId, Vec3};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::{AdminRequest, EnterInstance, KeyedCommand, Position};

use super::RecorderRequest;
use crate::records::{self, Key};
use crate::zone::persistence::ColdRead;

pub enum Parsed {
    /// Work for a tick, with the entity that it concerns.
    Task(EntityId, Task),
    /// Asks where an entity that is not a player is. It is answered at once.
    Trace(EntityId),
    Recorder(RecorderRequest),
    Unknown,
}

pub enum Task {
    /// It waits until the player is in the world, if only for one tick.
    Player(PlayerId, PlayerAction),
    Unquarantine(ColdRead),
    DeadLetter(DeadLetterAction, ColdRead),
    BodySearch(BodySearch, ColdRead),
}

pub enum PlayerAction {
    Locate,
    Inspect,
    Kick,
    Teleport(Vec3),
    Command(KeyedCommand),
    Enter(EnterInstance),
    /// A request for a node, which has reached a zone.
    Unknown,
}

impl PlayerAction {
    pub fn runs_a_hook(&self) -> bool {
        matches!(self, PlayerAction::Command(_))
    }
}

pub struct DeadLetterAction {
    pub key: Key,
    /// With nobody to deliver it to, the letter is dropped.
    pub recipient: Option<EntityId>,
}

/// Asks whether the zone has a player's entity, for `admin repair`.
pub struct BodySearch {
    pub player: PlayerId,
    /// The watch that must still stand. With none, the zone begins one.
    pub watch: Option<u64>,
    /// The move count for a vacant record, if the zone is to make one.
    pub vacate_moves: Option<u64>,
}

pub fn parse(request: AdminRequest) -> Parsed {
    let entity = records::id_from_proto(request.entity);
    let action = match request.kind {
        None => return Parsed::Unknown,
        Some(Kind::Record(true)) => return Parsed::Recorder(RecorderRequest::Start),
        Some(Kind::Record(false)) => return Parsed::Recorder(RecorderRequest::Stop),
        Some(Kind::Release(_)) => {
            return Parsed::Task(entity, Task::Unquarantine(ColdRead::default()));
        }
        Some(Kind::DeadLetter(action)) => {
            let key = Key::DeadLetter(Epoch(action.epoch), action.index);
            let to = records::id_from_proto(action.to);
            let action = DeadLetterAction { key, recipient: action.to.map(|_| to) };
            return Parsed::Task(to, Task::DeadLetter(action, ColdRead::default()));
        }
        Some(Kind::BodySearch(seek)) => {
            let (player, given) = (PlayerId(seek.player), |number| (number > 0).then_some(number));
            let seek = BodySearch {
                player,
                watch: given(seek.watch),
                vacate_moves: given(seek.vacate_moves),
            };
            return Parsed::Task(player.into(), Task::BodySearch(seek, ColdRead::default()));
        }
        Some(Kind::Locate(_)) if entity.player().is_none() => return Parsed::Trace(entity),
        Some(Kind::Locate(_)) => PlayerAction::Locate,
        Some(Kind::Inspect(_)) => PlayerAction::Inspect,
        Some(Kind::Kick(_)) => PlayerAction::Kick,
        Some(Kind::Teleport(Position { x_mm, y_mm, z_mm })) => {
            PlayerAction::Teleport(Vec3::new(x_mm, y_mm, z_mm))
        }
        Some(Kind::Command(command)) => PlayerAction::Command(command),
        Some(Kind::Enter(enter)) => PlayerAction::Enter(enter),
        Some(Kind::Drain(_) | Kind::MoveTo(_)) => PlayerAction::Unknown,
    };
    match entity.player() {
        Some(player) => Parsed::Task(entity, Task::Player(player, action)),
        None => Parsed::Unknown,
    }
}
