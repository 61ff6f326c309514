//! Turns the console's message into a checked request.

use zoneweave::internal::Epoch;
use zoneweave::{EntityId, Name, PlayerId, Vec3};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{
    AdminRequest, EndLogins, EnterInstance, Erase, Hold, KeyedCommand, Position, Refusal,
};

use super::named_actions::NamedTask;
use super::{RecorderRequest, idempotency, not_understood};
use crate::admin_router::refusal;
use crate::admin_target::quote;
use crate::records::{self, Key};
use crate::zone::context::Context;
use crate::zone::persistence::ColdRead;

pub enum Parsed {
    /// Work for a tick, with the entity that it concerns.
    Task(EntityId, Task),
    Recorder(RecorderRequest),
}

pub enum Task {
    /// It waits until the player is in the world, if only for one tick.
    Player(PlayerId, PlayerAction),
    Named(Box<NamedTask>),
    /// For an entity that is neither a player nor named.
    Entity(EntityAction),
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
    EndLogins(EndLogins),
    Erase(Erase),
    /// A command that is kept if the player has no body, with their moves as the directory has them.
    Hold(KeyedCommand, u64),
    /// A request for a node, which has reached a zone.
    Unknown,
}

impl PlayerAction {
    pub fn runs_a_hook(&self) -> bool {
        matches!(self, PlayerAction::Command(_) | PlayerAction::Hold(..) | PlayerAction::Erase(_))
    }
}

/// What can be asked of an entity that is not a player.
pub enum EntityAction {
    Locate,
    Inspect,
    Command(KeyedCommand),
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

pub fn parse(request: AdminRequest, cx: &Context) -> Result<Parsed, Refusal> {
    let entity = records::id_from_proto(request.entity);
    let name = request.name.as_ref().map(records::name_from_proto);
    let (game, kinds) = (cx.build.name, cx.build.named_kinds);
    if let Some(kind) = name.as_ref().map(Name::kind).filter(|kind| !kinds.contains(kind)) {
        let why = format!("{game} has no kind {}; its kinds are {}", quote(kind), kinds.join(", "));
        return Err(refusal(Cause::Invalid, why));
    }
    let action = match request.kind.ok_or_else(not_understood)? {
        Kind::Record(_) if cx.is_partition() => {
            return Err(refusal(Cause::Invalid, "a partition cannot be recorded"));
        }
        Kind::Record(true) => return Ok(Parsed::Recorder(RecorderRequest::Start)),
        Kind::Record(false) => return Ok(Parsed::Recorder(RecorderRequest::Stop)),
        Kind::Release(_) => {
            return Ok(Parsed::Task(entity, Task::Unquarantine(ColdRead::default())));
        }
        Kind::DeadLetter(action) => {
            let key = Key::DeadLetter(Epoch(action.epoch), action.index);
            let to = records::id_from_proto(action.to);
            let action = DeadLetterAction { key, recipient: action.to.map(|_| to) };
            return Ok(Parsed::Task(to, Task::DeadLetter(action, ColdRead::default())));
        }
        Kind::BodySearch(seek) => {
            let (player, given) = (PlayerId(seek.player), |number| (number > 0).then_some(number));
            let seek = BodySearch {
                player,
                watch: given(seek.watch),
                vacate_moves: given(seek.vacate_moves),
            };
            return Ok(Parsed::Task(player.into(), Task::BodySearch(seek, ColdRead::default())));
        }
        Kind::Locate(_) => PlayerAction::Locate,
        Kind::Inspect(_) => PlayerAction::Inspect,
        Kind::Kick(_) => PlayerAction::Kick,
        Kind::Teleport(Position { x_mm, y_mm, z_mm }) => {
            PlayerAction::Teleport(Vec3::new(x_mm, y_mm, z_mm))
        }
        Kind::Command(command) => {
            idempotency::check_key(&command)?;
            PlayerAction::Command(command)
        }
        Kind::Hold(Hold { command, moves }) => {
            let command = command.unwrap_or_default();
            idempotency::check_key(&command)?;
            PlayerAction::Hold(command, moves)
        }
        Kind::EndLogins(end) => PlayerAction::EndLogins(end),
        Kind::Erase(erase) => PlayerAction::Erase(erase),
        Kind::Enter(enter) => PlayerAction::Enter(enter),
        Kind::Drain(_) | Kind::MoveTo(_) | Kind::PrepareGrowth(_) => PlayerAction::Unknown,
    };
    let action = match (entity.player(), action) {
        (Some(player), action) => return Ok(Parsed::Task(entity, Task::Player(player, action))),
        (None, PlayerAction::Locate) => EntityAction::Locate,
        (None, PlayerAction::Inspect) => EntityAction::Inspect,
        (None, PlayerAction::Command(command)) => EntityAction::Command(command),
        (None, _) => return Err(not_understood()),
    };
    if !entity.is_named() {
        return Ok(Parsed::Task(entity, Task::Entity(action)));
    }
    let task = NamedTask::new(entity, name, action);
    task.check(cx)?;
    Ok(Parsed::Task(entity, Task::Named(Box::new(task))))
}
