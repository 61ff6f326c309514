//! Keeps the calls that a world gets, so that a copy of it can be given the same.
//!
//! A recording, a lockstep client and a replay all rest on this, and so on the one real step.

use super::effects::DRAWN_ID;
use super::public_world::GhostOp;
use super::{Backlog, EnterRequest, Letter, SubTick, World};
use crate::codec::{self, BitReader, BitWriter, DecodeError, Decoded};
use crate::entity::FieldsOf;
use crate::{Entity, EntityId, Game, Return, State, Tick, Vec3};

/// One call. Ticks are relative, so that most turns are much like the one before.
/// Recordings hold these in their wire form, so a new one goes last, and there can be 32 at most.
#[derive(State, Clone, Debug, PartialEq)]
pub(super) enum Op<F, P, I, C, M> {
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
}

impl<F, P, I, C, M> Op<F, P, I, C, M> {
    /// The entity of a call that can be about a spectator.
    fn member(&self) -> Option<EntityId> {
        match self {
            Op::Admit { id, .. }
            | Op::Teleport(id, _)
            | Op::Dismiss(id, _)
            | Op::Release { id, .. } => Some(*id),
            _ => None,
        }
    }
}

pub(super) type OpOf<G> = Op<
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
    /// Appends it, as a change from another.
    pub fn write(&self, base: &Self, out: &mut BitWriter) {
        codec::encode_change(&self.0, &base.0, out);
    }

    /// Reads what [`write`](TickLog::write) wrote.
    pub fn read(base: &Self, input: &mut BitReader<'_>) -> Decoded<Self> {
        codec::decode_change(&base.0, input).map(TickLog)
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

impl<G: Game> World<G> {
    /// Starts or stops keeping calls, between two ticks.
    pub fn set_op_logging(&mut self, on: bool) {
        if on != self.op_log.is_some() {
            (self.op_log, self.public_world.ghost_ops) = (on.then(Vec::new), on.then(Vec::new));
        }
    }

    /// The calls that were kept since the last time. Take them after [`finish`](World::finish).
    pub fn take_tick_log(&mut self) -> TickLog<G> {
        TickLog(self.op_log.as_mut().map(std::mem::take).unwrap_or_default())
    }

    #[inline]
    pub(super) fn log(&mut self, op: impl FnOnce() -> OpOf<G>) {
        if let Some(op) = self.op_log.is_some().then(op)
            && !op.member().is_some_and(|id| self.is_unshared(id))
            && let Some(op_log) = &mut self.op_log
        {
            op_log.extend(
                self.public_world.ghost_ops.iter_mut().flat_map(std::mem::take).map(Op::Ghost),
            );
            op_log.push(op);
        }
    }

    /// A copy does not know the entities' families, so it is told at the start of the tick which of
    /// their spawns and messages to refuse.
    pub(super) fn log_refusals(&mut self) {
        let refused = self.effects.refusal_log.refused();
        if let Some(op_log) = self.op_log.as_mut().filter(|_| !refused.is_empty())
            && let Some(begin) = op_log.iter().rposition(|op| matches!(op, Op::Begin { .. }))
        {
            op_log.insert(begin + 1, Op::Refusals(refused.to_vec()));
        }
    }

    /// Makes another world's calls, unless no world in this state could have been given them.
    pub fn apply(&mut self, tick_log: &TickLog<G>) -> Decoded<()> {
        tick_log.0.iter().try_for_each(|op| self.apply_op(op.clone()))?;
        self.take_dirty(true);
        Ok(())
    }

    fn apply_op(&mut self, op: OpOf<G>) -> Decoded<()> {
        const IMPOSSIBLE: DecodeError = DecodeError::Invalid("turn");
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        match op {
            Op::Begin { gap, .. } if (self.tick() + gap).0 >> 40 != 0 => return Err(IMPOSSIBLE),
            Op::Begin { gap, room } => self.begin(self.tick() + gap, size(room)),
            Op::Limit { quota, mut senders } => {
                senders.extend(self.queued_senders());
                self.effects.quotas.outbox.set_share(size(quota), senders.into_iter());
            }
            Op::Ghost(GhostOp::Show { id, .. } | GhostOp::Remove(id)) if self.shows(id) => {
                return Err(IMPOSSIBLE);
            }
            Op::Ghost(GhostOp::Show { id, tick, body, public }) => {
                self.public_world.show(id, false, tick, body, &public);
            }
            Op::Ghost(GhostOp::Remove(id)) => {
                self.public_world.remove(self.public_world.slot_of(id).ok_or(IMPOSSIBLE)?)
            }
            Op::Populate => self.populate(),
            Op::Queue => self.deliver_queue(),
            Op::Admit { id, .. } if !self.may_hold(id) => return Err(IMPOSSIBLE),
            Op::Admit { id, fields, visible, max_behind } => {
                self.admit(Entity::new(id, *fields), visible, max_behind)
            }
            Op::Joined(id) => self.joined(id),
            Op::Left(id) => self.left(id),
            Op::Command(id, command) => _ = self.command(id, command),
            Op::BackendCommand(id, command) => _ = self.backend_command(id, command),
            Op::Teleport(id, pos) => _ = self.teleport(id, pos),
            Op::Deliver(letter) => _ = self.deliver(letter),
            Op::Input { id, behind, input, lag } => {
                let tick = self.tick() - behind;
                self.input(id, tick, &input, lag.map(|lag| SubTick::of(tick).before(lag)));
            }
            Op::Finish => self.finish(),
            Op::Release { id, keep_ghost } => _ = self.release(id, keep_ghost),
            Op::RequestEntry(id, request) => self.request_entry(id, request),
            Op::Entered(id) => self.entered(id),
            Op::Schedule(start) => self.schedule(start),
            Op::Start => self.start_if_due(),
            Op::Dismiss(id, why) => self.dismiss(id, why),
            Op::Returned(id, why) => self.returned(id, why),
            Op::Reach { reach_mm, band_mm } => self.limit_reach(reach_mm, band_mm),
            Op::Exempt(id) => self.excuse(id),
            Op::Origin(unix_ms) => self.set_origin(unix_ms),
            Op::BringBack(id, fields) => self.bring_back(&Entity::new(id, *fields)),
            Op::LeftBehind(id) => self.left_behind(id),
            Op::ConcealSpawns => self.conceal_spawns(),
            Op::Outbox { mail, calls } => self.share_outbox(mail, calls),
            Op::Refusals(refused) => self.effects.refusal_log.dictate(refused),
        }
        Ok(())
    }

    fn shows(&self, id: EntityId) -> bool {
        self.keys.get(&id).is_some_and(|key| self.residents[*key].slot.is_some())
    }

    /// Whether an id is neither here nor yet to be made here.
    pub(super) fn may_hold(&self, id: EntityId) -> bool {
        let (zone, epoch, counter) = id.parts();
        let own = (zone, epoch) == (self.setting.zone, self.setting.epoch);
        let unmade = (self.effects.next_counter..DRAWN_ID).contains(&counter)
            || self.effects.spawned.iter().any(|spawned| spawned.id == id);
        !(self.keys.contains_key(&id) || (own && unmade))
    }
}
