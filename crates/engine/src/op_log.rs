//! The op log: the calls that a world gets, kept so that a copy of the world can be given the same.
//!
//! Recordings, replays and lockstep clients all rest on this, so none has a step function of its own.
//! `world/replay.rs` applies the ops.

use zoneweave::codec::{self, BitReader, BitWriter, Decoded};
use zoneweave::internal::FieldsOf;
use zoneweave::{EntityId, Game, Login, Rect, Return, State, Tick, Vec3};

use crate::public_world::GhostOp;
use crate::{Backlog, EnterRequest, Letter, SiteHook};

/// One call. Ticks are relative, so that a tick log is a small delta from the one before.
/// Recordings hold ops in their wire form, so a new variant goes last, and there can be 32 at most.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) enum Op<F, P, I, C, M> {
    Begin {
        gap: u64,
        room: u64,
    },
    /// Only older recordings have this, in place of `Outbox`.
    Limit {
        quota: u64,
        senders: Vec<EntityId>,
    },
    Ghost(GhostOp<P>),
    Populate,
    Queue,
    Admit {
        id: EntityId,
        fields: Box<F>,
        visible: bool,
        max_behind: u64,
    },
    Joined(EntityId),
    Left(EntityId),
    Command(EntityId, C),
    BackendCommand(EntityId, C),
    Teleport(EntityId, Vec3),
    Deliver(Letter<M>),
    Input {
        id: EntityId,
        behind: u64,
        input: I,
        lag: Option<u64>,
    },
    Finish,
    Release {
        id: EntityId,
        keep_ghost: bool,
    },
    RequestEntry(EntityId, EnterRequest),
    Entered(EntityId),
    Schedule(Tick),
    Start,
    Dismiss(EntityId, Return),
    Returned(EntityId, Return),
    Reach {
        reach_mm: i32,
        band_mm: i32,
    },
    Exempt(EntityId),
    Origin(u64),
    BringBack(EntityId, Box<F>),
    LeftBehind(EntityId),
    ConcealSpawns,
    Outbox {
        mail: Backlog,
        calls: Backlog,
    },
    Refusals(Vec<u32>),
    /// True for `connected`, and false for `disconnected`.
    Presence(EntityId, bool),
    Extra(ExtraOp),
    More(MoreOp),
}

/// The calls that [`Op`] has no room for. A fifth variant would change the wire form of these four.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) enum ExtraOp {
    /// With the entities that are away.
    Site(SiteHook, Vec<EntityId>),
    /// With the login's claims, which its wire form leaves out.
    LoggedIn(Box<Login>, Vec<(String, String)>),
    Erasing(EntityId),
    Erased(EntityId),
}

/// The calls that [`ExtraOp`] has no room for.
#[derive(State, Clone, Debug, PartialEq)]
pub(crate) enum MoreOp {
    MissingGround(Vec<Rect>),
}

impl<F, P, I, C, M> Op<F, P, I, C, M> {
    /// The entity that this op is about, if it is a kind of op that a spectator can get.
    pub fn possible_spectator(&self) -> Option<EntityId> {
        match self {
            Op::Admit { id, .. }
            | Op::Teleport(id, _)
            | Op::Dismiss(id, _)
            | Op::Release { id, .. } => Some(*id),
            _ => None,
        }
    }
}

pub(crate) type OpOf<G> = Op<
    FieldsOf<G>,
    <G as Game>::Public,
    <G as Game>::Input,
    <G as Game>::Command,
    <G as Game>::Mail,
>;

/// All the calls from the end of one tick to the end of the next.
pub struct TickLog<G: Game>(Vec<OpOf<G>>);

impl<G: Game> Default for TickLog<G> {
    fn default() -> Self {
        TickLog(Vec::new())
    }
}

impl<G: Game> Clone for TickLog<G> {
    fn clone(&self) -> Self {
        TickLog(self.0.clone())
    }
}

impl<G: Game> TickLog<G> {
    pub(crate) fn ops(&self) -> &[OpOf<G>] {
        &self.0
    }

    /// Appends it, as a delta from another tick log.
    pub fn write(&self, base: &Self, out: &mut BitWriter) {
        codec::encode_change(&self.0, &base.0, out);
    }

    /// Reads what [`write`](TickLog::write) wrote.
    pub fn read(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        codec::decode_change(&base.0, input).map(TickLog)
    }

    /// The backend's commands among its calls.
    pub fn backend_commands(&self) -> impl Iterator<Item = &G::Command> {
        self.0.iter().filter_map(|op| match op {
            Op::BackendCommand(_, command) => Some(command),
            _ => None,
        })
    }

    /// The input that each player had for its tick.
    pub fn inputs(&self) -> Vec<(EntityId, G::Input)> {
        let inputs = self.0.iter().filter_map(|op| match op {
            Op::Input { id, behind: 0, input, .. } => Some((*id, input.clone())),
            _ => None,
        });
        inputs.collect()
    }
}

/// The ops since the last tick log was taken. It is off, and keeps nothing, unless it is turned on.
pub(crate) struct OpLog<G: Game> {
    ops: Vec<OpOf<G>>,
    is_on: bool,
}

impl<G: Game> OpLog<G> {
    pub fn new(is_on: bool) -> Self {
        OpLog { ops: Vec::new(), is_on }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Adds an op, after the changes to ghosts that came before it.
    pub fn push(&mut self, ghost_ops: Vec<GhostOp<G::Public>>, op: OpOf<G>) {
        for ghost_op in ghost_ops {
            self.ops.push(Op::Ghost(ghost_op));
        }
        self.ops.push(op);
    }

    /// Puts a finished tick's refusals at its start, where a copy of the world needs to know them.
    pub fn insert_refusals(&mut self, refused: &[u32]) {
        if !refused.is_empty()
            && let Some(begin) = self.ops.iter().rposition(|op| matches!(op, Op::Begin { .. }))
        {
            self.ops.insert(begin + 1, Op::Refusals(refused.to_vec()));
        }
    }

    pub fn take(&mut self) -> TickLog<G> {
        TickLog(std::mem::take(&mut self.ops))
    }
}
