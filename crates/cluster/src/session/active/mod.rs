//! A session that has logged in: its route to a zone, and all that the zone may still need from it.
//!
//! Whenever the route changes or the zone falls silent, the session attaches again, with every
//! input and command that is unconsumed. That one rule covers handoffs, moves, crashes and lost
//! messages.

mod bandwidth;
mod commands;
mod frame_filter;
mod inputs;
mod other_maps;
mod route;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, Tick, ZoneId};
use zoneweave_proto::{Attach, Birth, Command, Frame, Input, Moved, Up};
use zoneweave_store::{Admission, Place, Request, Ticket};
use zoneweave_wire::{
    Ack, DisconnectReason, InputPacket, MESSAGE_OVERHEAD_BYTES, RELIABLE_OVERHEAD_BYTES,
    ServerMessage,
};

pub use self::bandwidth::BandwidthEstimator;
use self::commands::PendingCommands;
pub use self::frame_filter::Gap;
use self::frame_filter::{FrameFilter, NewReliables};
use self::inputs::InputSequencer;
use self::other_maps::OtherMaps;
use self::route::Route;
pub use self::route::Search;
use super::pending::Hello;
use crate::{ClusterView, Counts, SECOND, Span, SpanKind, TraceKey};

/// A client that gets no frames for this long is told to move, as the fault may be this gateway's.
const STARVED_US: u64 = 5 * SECOND;
/// How often the ticket of a long session is used, so that it does not expire.
const TICKET_REFRESH_US: u64 = 3600 * SECOND;

/// What a client says of its build and its map, once it has loaded the map.
#[derive(Clone, Default)]
pub struct Ready {
    pub versions: Bytes,
    pub map_hash: u64,
    pub sync_fingerprint: u64,
    pub grown_zones: u32,
}

/// What a frame holds for the client, in the order in which it is to be sent.
pub struct RelayedFrame {
    pub arrived: Option<Tick>,
    pub instance_status: Option<ServerMessage>,
    pub reliables: Result<Option<ServerMessage>, Gap>,
    pub node: Option<ServerMessage>,
    pub datagrams: Vec<Bytes>,
}

pub struct ActiveSession {
    player: PlayerId,
    claims: Birth,
    admission: Admission,
    ticket: Ticket,
    /// When the store last saw the ticket, by its own clock.
    ticket_us: u64,
    route: Route,
    frame_filter: FrameFilter,
    inputs: InputSequencer,
    commands: PendingCommands,
    other_maps: OtherMaps,
    bandwidth: BandwidthEstimator,
    ack: Option<Ack>,
    last_frame: Option<Tick>,
    /// Since when the client has been sending packets and getting no frames.
    starved_since_us: u64,
    /// The span of the login or reconnect, until the first frame.
    login_span: Option<Span>,
    /// The span of the latest handoff, until the next frame.
    reroute_span: Option<Span>,
}

impl ActiveSession {
    /// `wall_us` is the store's clock, and `opened_us` is when the connection opened.
    pub fn new(
        now_us: u64,
        wall_us: u64,
        opened_us: u64,
        hello: &Hello,
        admission: Admission,
        bandwidth: BandwidthEstimator,
    ) -> ActiveSession {
        let resumed = admission.login != admission.session;
        let trace_key = TraceKey::Session(hello.login().player, admission.session);
        let kind = if resumed { SpanKind::Reconnect } else { SpanKind::Login };
        ActiveSession {
            player: hello.login().player,
            claims: hello.claims(),
            admission,
            ticket: hello.ticket(),
            ticket_us: wall_us,
            route: Route::new(now_us, admission.place),
            frame_filter: FrameFilter::new(hello.first_view(), resumed),
            inputs: InputSequencer::default(),
            commands: PendingCommands::default(),
            other_maps: OtherMaps::default(),
            bandwidth,
            ack: None,
            last_frame: None,
            starved_since_us: now_us,
            login_span: Some(Span::begin(trace_key, kind, admission.place.zone, opened_us)),
            reroute_span: None,
        }
    }

    pub fn player(&self) -> PlayerId {
        self.player
    }

    pub fn admission(&self) -> Admission {
        self.admission
    }

    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn other_maps_mut(&mut self) -> &mut OtherMaps {
        &mut self.other_maps
    }

    pub fn has_had_frame(&self) -> bool {
        self.last_frame.is_some()
    }

    /// The tick of the latest frame.
    pub fn last_frame(&self) -> Option<Tick> {
        self.last_frame
    }

    /// How many bytes the client's link can carry in a tick.
    pub fn budget_bytes(&self) -> u32 {
        self.bandwidth.budget_bytes()
    }

    pub fn has_pending_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Takes the spans that have not ended.
    pub fn take_spans(&mut self) -> impl Iterator<Item = Span> + use<> {
        self.login_span.take().into_iter().chain(self.reroute_span.take())
    }

    /// A message to the zone with only the latest ack and budget.
    pub fn up(&self) -> Up {
        let ack = self.ack.map(|ack| zoneweave_proto::Ack {
            view: ack.view.into(),
            number: ack.number.into(),
            earlier: ack.earlier,
            reliables: ack.reliables,
            reset: ack.reset,
        });
        Up {
            zone: self.route.zone().0,
            player: self.player.0,
            session: self.admission.session,
            recovered: self.inputs.recovered() & 0xff,
            ack,
            budget_bytes: self.bandwidth.budget_bytes(),
            ..Up::default()
        }
    }

    /// The message that attaches the session to its zone. `since_us` and `behind_others` are its
    /// place in the login queue, as [`Attach`] describes them.
    pub fn attach(&mut self, now_us: u64, ready: Ready, since_us: u64, behind_others: bool) -> Up {
        self.route.record_attach(now_us);
        let (at_home, first) = (self.route.is_at_home(), !self.has_had_frame());
        let birth = || self.claims.clone();
        let attach = Attach {
            login: self.admission.login,
            view: self.frame_filter.next_view().into(),
            client_versions: ready.versions,
            sync_fingerprint: ready.sync_fingerprint,
            map_hash: ready.map_hash,
            grown_zones: ready.grown_zones,
            accepted_maps: self.other_maps.accepted().to_vec(),
            birth: at_home.then(birth),
            rebirth: (!at_home).then(birth),
            expected: self.route.is_from_handoff(),
            first,
            since_us,
            behind_others,
        };
        let commands = self.commands.resend(now_us);
        Up { attach: Some(attach), inputs: self.inputs.unconsumed(), commands, ..self.up() }
    }

    /// Takes a client's packet. Returns its new inputs, or `None` if they are more than `window`
    /// ticks from `tick`.
    pub fn handle_packet(
        &mut self,
        now_us: u64,
        tick: Tick,
        window: u64,
        packet: InputPacket,
    ) -> Option<Vec<Input>> {
        if let Some(ack) = &packet.ack {
            self.bandwidth.handle_ack(now_us, ack);
        }
        self.ack = packet.ack;
        self.inputs.accept(tick, window, packet.last_tick, packet.inputs)
    }

    /// Takes a client's command. Returns the message for the zone, or the reason to disconnect.
    pub fn handle_command(
        &mut self,
        now_us: u64,
        command: Command,
    ) -> Result<Up, DisconnectReason> {
        self.commands.push(now_us, command.clone())?;
        Ok(Up { commands: vec![command], ..self.up() })
    }

    /// Returns whether the client is to be sent the reply to this command.
    pub fn handle_reply(&mut self, now_us: u64, number: u64) -> bool {
        self.commands.handle_reply(now_us, number)
    }

    /// Takes a frame that the session's zone sent at `epoch`.
    pub fn handle_frame(
        &mut self,
        now_us: u64,
        epoch: Epoch,
        mut frame: Frame,
        view: &ClusterView,
        counts: &mut Counts,
    ) -> RelayedFrame {
        for span in self.take_spans() {
            counts.end(span, now_us);
        }
        self.route.record_frame(now_us);
        self.last_frame = Some(Tick(frame.tick));
        self.starved_since_us = now_us;
        self.inputs.consume_through(frame.tick);
        let node = self.frame_filter.follow_source(self.route.zone(), epoch, view);
        let instance_status = self.frame_filter.follow_instance_status(&frame);
        let reliables = self.frame_filter.take_reliables(&mut frame);
        self.record_sent(now_us, &frame, reliables.as_ref().map_or(&[], |new| &new.bodies));
        let to_message = |NewReliables { first, bodies }| {
            let view = frame.view as u8;
            (!bodies.is_empty()).then_some(ServerMessage::Reliables { view, first, bodies })
        };
        RelayedFrame {
            arrived: (instance_status.is_some() && frame.arrived > 0)
                .then_some(Tick(frame.arrived)),
            instance_status,
            reliables: reliables.map(to_message),
            node,
            datagrams: frame.datagrams,
        }
    }

    /// The session's zone has handed its player to another.
    pub fn handle_moved(&mut self, now_us: u64, Moved { zone, moves }: Moved) {
        let (from, to) = (self.route.zone(), ZoneId(zone));
        let trace_key = TraceKey::Handoff(self.player.into(), moves);
        self.reroute_span = Some(Span::begin(trace_key, SpanKind::Reroute, to, now_us));
        self.route.follow_handoff(to);
        if to != from {
            self.frame_filter.skip_view();
        }
    }

    /// The session's zone has said that it does not have the player.
    pub fn handle_not_here(&mut self) {
        self.route.mark_lost();
    }

    /// Takes the result of a [`Search::Locate`], and returns whether the session is to attach
    /// again.
    pub fn handle_located(&mut self, now_us: u64, generation: u32, place: Option<Place>) -> bool {
        let from = self.route.zone();
        let followed = self.route.handle_located(now_us, generation, place);
        if self.route.zone() != from {
            self.frame_filter.skip_view();
        }
        followed
    }

    /// What is due for a session that gets no frames.
    pub fn poll_search(&mut self, now_us: u64) -> Option<Search> {
        self.route.poll_search(now_us)
    }

    /// A message that repeats the unanswered commands, if that is due.
    pub fn poll_resend(&mut self, now_us: u64) -> Option<Up> {
        let commands = self.commands.is_resend_due(now_us).then(|| self.commands.resend(now_us))?;
        Some(Up { commands, ..self.up() })
    }

    /// Returns whether the client is now to be told to try another gateway. `wants_frames` says
    /// whether it has loaded its map and is sending packets.
    pub fn poll_starved(&mut self, now_us: u64, wants_frames: bool) -> bool {
        let starved = wants_frames && now_us - self.starved_since_us >= STARVED_US;
        if starved || !wants_frames {
            self.starved_since_us = now_us;
        }
        starved
    }

    /// The request that keeps the ticket valid, if that is due. The session number that the request
    /// takes is never shown to a zone, so it does not fence this session.
    pub fn poll_ticket_refresh(&mut self, wall_us: u64) -> Option<Request> {
        (wall_us.abs_diff(self.ticket_us) >= TICKET_REFRESH_US).then(|| {
            self.ticket_us = wall_us;
            Request::Resume(self.player, self.ticket)
        })
    }

    /// The session has left the login queue, where it could expect no frames.
    pub fn reset_silence(&mut self, now_us: u64) {
        self.route.reset_silence(now_us);
        self.starved_since_us = now_us;
    }

    /// Reliable messages share the client's link, so their bytes count with the first datagram.
    fn record_sent(&mut self, now_us: u64, frame: &Frame, reliables: &[Bytes]) {
        let sizes = reliables.iter().map(|body| body.len() + RELIABLE_OVERHEAD_BYTES);
        let mut extra_bytes = sizes.reduce(|a, b| a + b).map(|sum| sum + MESSAGE_OVERHEAD_BYTES);
        for (index, datagram) in frame.datagrams.iter().enumerate() {
            let number = (frame.number as u16).wrapping_add(index as u16);
            let bytes = datagram.len() + extra_bytes.take().unwrap_or(0);
            self.bandwidth.handle_sent(now_us, frame.view as u8, number, bytes);
        }
    }
}
