//! The sessions that are attached to a zone. A seat may come before its player's body does, and a
//! higher session takes it from a lower one.

use std::collections::VecDeque;

use zoneweave::{Game, PlayerId, Tick, codec};
use zoneweave_proto::{Attach, Command, Down, Reply, Up, down};
use zoneweave_replication::SyncSender;
use zoneweave_replication::ViewerId;
use zoneweave_wire::{Ack, DELTA_RESUME_MS, DisconnectReason, InputAck, Timing};

use super::beside::Beside;
use super::inputs::InputQueue;
use super::players::Player;
use super::{GatewayId, ZoneMachine, ZoneOutput};
use crate::{Count, MS, SECOND, Span, SpanKind, TraceKey, Tuning};

/// A client that has been silent this long is sent only its own state, and gets no new view.
const DARK_US: u64 = SECOND;
/// A silent session keeps its view a little longer than a client would go on from it.
const SILENT_US: u64 = (DELTA_RESUME_MS + 1000) * MS;
/// How long a zone expects a player who is said to be on their way, before it looks for them.
const EXPECT_US: u64 = 500 * MS;

pub struct Seat<G: Game> {
    pub gateway: GatewayId,
    pub session: u64,
    pub attach: Attach,
    attached_us: u64,
    heard_us: u64,
    pub inputs: InputQueue<G>,
    /// How the newest input arrived, until a frame has said so.
    timing: Option<(Tick, Timing)>,
    budget_bytes: u32,
    pub commands: VecDeque<Command>,
    /// Replies, each with the commit that must be stored first.
    pub replies: VecDeque<(u64, Reply)>,
    pub viewer: Option<ViewerId>,
    /// In place of a viewer, for rollback and lockstep.
    pub feed: Option<Box<SyncSender<G>>>,
    pub next_view: u8,
    /// Until a session that has had no frame gets one.
    pub seating: Option<Span>,
}

impl<G: Game> Seat<G> {
    /// What the next frame says of the client's inputs.
    #[inline]
    pub fn input_ack(&mut self, state: &Player<G>) -> InputAck {
        let received = self.inputs.newest().unwrap_or(state.inputs.taken());
        let timing = self.timing.take().filter(|(tick, _)| *tick >= received);
        InputAck {
            applied: state.inputs.applied,
            received: timing.map_or(received, |(tick, _)| tick),
            timing: timing.map(|(_, timing)| timing),
        }
    }

    #[inline]
    pub fn is_dark(&self, now_us: u64) -> bool {
        now_us - self.heard_us > DARK_US
    }

    /// How many bytes its client may be sent in this tick, beside its own state.
    #[inline]
    pub fn budget(&self, now_us: u64, tuning: &Tuning) -> usize {
        if self.is_dark(now_us) { 0 } else { self.budget_bytes.min(tuning.budget_bytes) as usize }
    }

    pub fn wants_search(&self, now_us: u64) -> bool {
        !self.attach.expected || now_us - self.attached_us >= EXPECT_US
    }
}

/// Why a session that is lower than one of this login is ended.
fn outranked(session: u64, login: u64) -> down::Kind {
    let reason =
        if session >= login { DisconnectReason::Moved } else { DisconnectReason::Replaced };
    down::Kind::Refused(reason.code())
}

impl<G: Game> ZoneMachine<G> {
    /// A session has sent something.
    pub fn handle_up(&mut self, now_us: u64, gateway: GatewayId, mut up: Up) {
        self.now_us = self.now_us.max(now_us);
        self.rouse();
        let player = PlayerId(up.player);
        if let Err(answer) = self.seat(gateway, &mut up) {
            if !up.detach {
                self.send_down((gateway, player, up.session), answer);
            }
            return;
        }
        if up.detach {
            if let Some(state) = self.players.get_mut(&player) {
                state.rest_us =
                    self.now_us.saturating_add(self.tuning.linger_ms.saturating_mul(MS));
            }
            return self.unseat(player, None);
        }
        let Some(seat) = self.seats.get_mut(&player) else { return };
        (seat.gateway, seat.heard_us, seat.budget_bytes) = (gateway, self.now_us, up.budget_bytes);
        let hook_monitor = self.world.public_world().hook_monitor();
        for input in up.inputs {
            let tick = Tick(input.tick);
            let is_valid = |input: &_| hook_monitor.watch(player.into(), || self.game.valid(input));
            match codec::from_client(&input.body).ok().filter(is_valid) {
                Some(valid) => {
                    if seat.inputs.push(tick, valid, input.lag) && up.attach.is_none() {
                        let early_us = self.info.due_us(tick) as i64 - self.now_us as i64;
                        let early_ms = (early_us / MS as i64).clamp(-30_000, 30_000) as i16;
                        seat.timing =
                            Some((tick, Timing { early_ms, recovered: up.recovered as u8 }));
                    }
                }
                None => self.counts.bump(Count::InvalidInput),
            }
        }
        up.commands.into_iter().for_each(|command| seat.queue_command(command));
        let Some(zoneweave_proto::Ack { view, number, earlier, reliables, reset }) = up.ack else {
            return;
        };
        let ack =
            Ack { view: view as u8, number: number as u16, earlier, reliables, reset, delay_ms: 0 };
        match seat.viewer {
            Some(viewer) if self.replicator.is_given_up(viewer, &ack) => {
                self.counts.bump(Count::ViewReset);
                self.close_view(player);
            }
            Some(viewer) => self.replicator.handle_ack(viewer, &ack),
            None => self.handle_feed_ack(player, &ack),
        }
    }

    /// Sees that the session has the player's seat, or says what to answer.
    fn seat(&mut self, gateway: GatewayId, up: &mut Up) -> Result<(), down::Kind> {
        let player = PlayerId(up.player);
        let holder =
            self.seats.get(&player).map(|seat| (seat.gateway, seat.session, seat.attach.login));
        if let Some((_, _, login)) = holder.filter(|(_, session, _)| *session > up.session) {
            return Err(outranked(up.session, login));
        }
        let Some(attach) = up.attach.clone() else {
            let seated = holder.is_some_and(|(_, session, _)| session == up.session);
            return if seated { Ok(()) } else { Err(down::Kind::NotAttached(true)) };
        };
        if attach.fingerprint != self.build.0 {
            return Err(down::Kind::Refused(DisconnectReason::UpdateRequired.code()));
        }
        if attach.map_hash != self.build.1 {
            return Err(down::Kind::Refused(DisconnectReason::MapMismatch.code()));
        }
        if let Some((old_gateway, session, login)) = holder.filter(|(_, s, _)| *s < up.session) {
            self.send_down((old_gateway, player, session), outranked(session, attach.login));
            if login != attach.login {
                self.unseat(player, None);
            }
        }
        let seat = self.seats.entry(player).or_insert_with(|| Seat {
            gateway,
            session: up.session,
            attach: attach.clone(),
            attached_us: self.now_us,
            heard_us: self.now_us,
            inputs: InputQueue::new(),
            timing: None,
            budget_bytes: 0,
            commands: VecDeque::new(),
            replies: VecDeque::new(),
            viewer: None,
            feed: None,
            next_view: attach.view as u8,
            seating: None,
        });
        if attach.first && holder.is_none_or(|(_, session, _)| session != up.session) {
            let trace_key = TraceKey::Session(player, up.session);
            seat.seating = Some(Span::begin(trace_key, SpanKind::Attach, self.zone, self.now_us));
        }
        if (attach.view as u8).wrapping_sub(seat.next_view).cast_signed() > 0 {
            seat.next_view = attach.view as u8;
        }
        // If this zone has been deposed, the client may hold its successor's view of that number.
        if seat.session != up.session
            && seat.viewer.is_some_and(|viewer| self.replicator.renumber(viewer, seat.next_view))
        {
            seat.next_view = seat.next_view.wrapping_add(1);
        }
        let unseen = seat.feed.as_ref().is_some_and(|feed| !feed.is_acknowledged());
        let renumber = seat.session != up.session && unseen;
        (seat.session, seat.attach) = (up.session, attach);
        seat.viewer.into_iter().for_each(|viewer| self.replicator.resend_reliables(viewer));
        seat.feed.iter_mut().for_each(|feed| feed.resend_reliables());
        if renumber {
            self.close_view(player);
        }
        Ok(())
    }

    /// Drops the seats that are silent, or fenced by their player's saved session number.
    pub(super) fn settle_seats(&mut self) {
        let (mut ended, mut players) = (Vec::new(), Beside::new(&mut self.players));
        for (player, seat) in &self.seats {
            if self.now_us - seat.heard_us > SILENT_US {
                ended.push((*player, None));
            }
            let Some(state) = players.get(player) else { continue };
            if seat.session < state.session {
                ended.push((*player, Some(outranked(seat.session, state.cursor.login))));
                continue;
            }
            state.heard(seat.heard_us.max(state.admitted_us), &self.tuning);
            if seat.session > state.session {
                state.session = seat.session;
                if state.cursor.login != seat.attach.login {
                    state.cursor = Default::default();
                    (state.cursor.login, state.carried) = (seat.attach.login, None);
                    // The news of a return was for the last login.
                    if self.lodge.is_none() {
                        state.instance_status.clear();
                    }
                }
                self.world.mark_dirty((*player).into());
            }
        }
        ended.into_iter().for_each(|(player, answer)| self.unseat(player, answer));
    }

    /// Ends a player's seat, if they have one, with a last word to its session.
    pub(super) fn unseat(&mut self, player: PlayerId, answer: Option<down::Kind>) {
        let Some(seat) = self.seats.remove(&player) else { return };
        seat.viewer.map(|viewer| self.replicator.close(viewer, self.world.tick()));
        if let Some(answer) = answer {
            self.send_down((seat.gateway, player, seat.session), answer);
        }
    }

    /// Ends a player's seat, if they have one, and has its client disconnected.
    pub(super) fn refuse(&mut self, player: PlayerId, reason: DisconnectReason) {
        self.unseat(player, Some(down::Kind::Refused(reason.code())));
    }

    pub(super) fn send_down(
        &mut self,
        (gateway, player, session): (GatewayId, PlayerId, u64),
        kind: down::Kind,
    ) {
        let (zone, epoch) = (self.zone.0, self.epoch.0);
        let down = Down { zone, epoch, player: player.0, session, kind: Some(kind) };
        self.outputs.push_back(ZoneOutput::Down(gateway, down));
    }
}
