//! One attached session: where its messages go, when it was last heard, and which view it has.

use bytes::Bytes;
use zoneweave::internal::WorldInfoExt;
use zoneweave::{PlayerId, Tick};
use zoneweave_proto::{Attach, Birth, Down, Frame, down};
use zoneweave_wire::forms::ClientLink;
use zoneweave_wire::{DELTA_RESUME_MS, InputAck, Timing};

use super::admission::QueuePlace;
use super::commands::CommandQueue;
use super::inputs::InputState;
use crate::zone::context::Context;
use crate::zone::output::{GatewayId, ZoneOutput};
use crate::{MS, SECOND, Span, SpanKind, TraceKey};

/// A client that has been silent this long is sent only its own state, and gets no new view.
const SILENT_US: u64 = SECOND;
/// A silent session is detached after this long, which is a little longer than its client could resume
/// from its baselines.
const TIMEOUT_US: u64 = (DELTA_RESUME_MS + 1000) * MS;
/// How long a zone expects a player who is said to be on their way, before it looks for them.
const EXPECT_US: u64 = 500 * MS;

/// Rises with each of a player's connections. A login is named by its first session's number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionNumber(pub u64);

/// The sync part's name for an open view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewId(pub usize);

#[derive(Clone, Copy)]
pub struct Address {
    pub gateway: GatewayId,
    pub player: PlayerId,
    pub session: SessionNumber,
}

impl Address {
    pub fn send(self, kind: down::Kind, cx: &mut Context) {
        let (zone, epoch) = (cx.zone.0, cx.epoch.0);
        let down =
            Down { zone, epoch, player: self.player.0, session: self.session.0, kind: Some(kind) };
        cx.emit(ZoneOutput::Down(self.gateway, down));
    }
}

pub struct Session {
    address: Address,
    /// The latest request to attach.
    attach: Attach,
    link: ClientLink,
    /// The client has said that its map of this instance is another.
    has_other_map: bool,
    attached_us: u64,
    heard_us: u64,
    budget_bytes: u32,
    /// Its index in [`InputBuffers`](super::InputBuffers).
    input_queue: usize,
    /// How early the newest input arrived, until a frame has said so.
    timing: Option<(Tick, Timing)>,
    commands: CommandQueue,
    view: Option<ViewId>,
    /// The number by which the client is to know its next view.
    next_view_number: u8,
    /// Runs until a new session's first frame.
    attach_span: Option<Span>,
}

impl Session {
    /// Call [`on_attach`](Self::on_attach) next.
    pub(super) fn new(
        address: Address,
        attach: &Attach,
        link: ClientLink,
        input_queue: usize,
        now_us: u64,
    ) -> Session {
        Session {
            address,
            attach: Attach::default(),
            link,
            has_other_map: false,
            attached_us: now_us,
            heard_us: now_us,
            budget_bytes: 0,
            input_queue,
            timing: None,
            commands: CommandQueue::new(link),
            view: None,
            next_view_number: attach.view as u8,
            attach_span: None,
        }
    }

    pub(super) fn on_attach(
        &mut self,
        number: SessionNumber,
        attach: &Attach,
        is_new_number: bool,
        cx: &Context,
    ) {
        if attach.first && is_new_number {
            let trace_key = TraceKey::Session(self.address.player, number.0);
            self.attach_span = Some(Span::begin(trace_key, SpanKind::Attach, cx.zone, cx.now_us()));
        }
        if (attach.view as u8).wrapping_sub(self.next_view_number).cast_signed() > 0 {
            self.next_view_number = attach.view as u8;
        }
        // The versions are a slice of a whole batch, which they would keep in memory.
        self.attach = Attach { client_versions: Bytes::new(), ..attach.clone() };
        self.address.session = number;
    }

    pub fn on_heard(&mut self, gateway: GatewayId, budget_bytes: u32, now_us: u64) {
        (self.address.gateway, self.heard_us, self.budget_bytes) = (gateway, now_us, budget_bytes);
    }

    pub fn number(&self) -> SessionNumber {
        self.address.session
    }

    pub fn login(&self) -> SessionNumber {
        SessionNumber(self.attach.login)
    }

    #[inline]
    pub fn link(&self) -> ClientLink {
        self.link
    }

    /// Whether the client has the map of this instance and the types with this fingerprint, as rollback
    /// and lockstep need.
    pub fn has_exact_build(&self, sync_fingerprint: u64) -> bool {
        self.attach.sync_fingerprint == sync_fingerprint && !self.has_other_map
    }

    /// The client's map of this instance is another, and one of the two games plays with the other's.
    pub fn note_other_map(&mut self) {
        self.has_other_map = true;
    }

    /// What to make the player's entity from, if this is their first login.
    pub fn birth(&self) -> Option<&Birth> {
        self.attach.birth.as_ref()
    }

    /// What to make the player's entity from, if their record is vacant.
    pub fn rebirth(&self) -> Option<&Birth> {
        self.birth().or(self.attach.rebirth.as_ref().filter(|_| self.attach.first))
    }

    /// What the login's token says.
    pub fn claims(&self) -> Option<&Birth> {
        self.birth().or(self.attach.rebirth.as_ref())
    }

    pub(super) fn queue_place(&self) -> QueuePlace {
        QueuePlace { since_us: self.attach.since_us, behind_others: self.attach.behind_others }
    }

    pub fn heard_us(&self) -> u64 {
        self.heard_us
    }

    #[inline]
    pub fn is_silent(&self, now_us: u64) -> bool {
        now_us - self.heard_us > SILENT_US
    }

    pub fn has_timed_out(&self, now_us: u64) -> bool {
        now_us - self.heard_us > TIMEOUT_US
    }

    /// Whether to look for the player in the store, rather than wait for their handoff.
    pub fn wants_load(&self, now_us: u64) -> bool {
        !self.attach.expected || now_us - self.attached_us >= EXPECT_US
    }

    /// How many bytes the client may be sent in this tick, beside its own state.
    #[inline]
    pub fn budget_bytes(&self, cx: &Context) -> usize {
        let budget_bytes = self.budget_bytes.min(cx.tuning.budget_bytes);
        if self.is_silent(cx.now_us()) { 0 } else { budget_bytes as usize }
    }

    pub fn commands(&self) -> &CommandQueue {
        &self.commands
    }

    pub fn commands_mut(&mut self) -> &mut CommandQueue {
        &mut self.commands
    }

    #[inline]
    pub(super) fn input_queue(&self) -> usize {
        self.input_queue
    }

    /// Notes how early the input for a tick arrived, so that the client can steer its clock.
    pub(super) fn note_timing(&mut self, tick: Tick, recovered: u32, cx: &Context) {
        let early_us = cx.info.due_us(tick) as i64 - cx.now_us() as i64;
        let early_ms = (early_us / MS as i64).clamp(-30_000, 30_000) as i16;
        self.timing = Some((tick, Timing { early_ms, recovered: recovered as u8 }));
    }

    #[inline]
    pub(super) fn take_input_ack(&mut self, newest: Option<Tick>, state: &InputState) -> InputAck {
        let received = newest.unwrap_or(state.taken());
        let timing = self.timing.take().filter(|(tick, _)| *tick >= received);
        InputAck {
            applied: state.applied(),
            received: timing.map_or(received, |(tick, _)| tick),
            timing: timing.map(|(_, timing)| timing),
        }
    }

    #[inline]
    pub fn view(&self) -> Option<ViewId> {
        self.view
    }

    pub fn next_view_number(&self) -> u8 {
        self.next_view_number
    }

    /// Has the next view numbered after one that the client has, or may have.
    pub fn skip_view_number(&mut self, used: u8) {
        self.next_view_number = used.wrapping_add(1);
    }

    /// Takes a view that was opened under [`next_view_number`](Self::next_view_number).
    pub fn set_view(&mut self, view: ViewId) {
        self.view = Some(view);
        self.skip_view_number(self.next_view_number);
    }

    pub fn take_view(&mut self) -> Option<ViewId> {
        self.view.take()
    }

    /// Call it before writing each frame.
    #[inline]
    pub fn end_attach_span(&mut self, cx: &mut Context) {
        if let Some(span) = self.attach_span.take() {
            cx.counts.end(span, cx.now_us());
        }
    }

    /// Returns how many bytes of the frame are for the client.
    pub fn send_frame(&self, frame: Frame, cx: &mut Context) -> u64 {
        let bytes =
            frame.datagrams.iter().chain(&frame.reliables).map(|body| body.len() as u64).sum();
        self.send(down::Kind::Frame(frame), cx);
        bytes
    }

    pub fn send(&self, kind: down::Kind, cx: &mut Context) {
        self.address.send(kind, cx);
    }
}
