//! What a gateway does with what zones and the store tell it.

use zoneweave::{Epoch, PlayerId, Tick, ZoneId};
use zoneweave_proto::down::Kind;
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{Claim, Down, Moved, Reply};
use zoneweave_store::{Admission, Answer, Request, Response};
use zoneweave_wire::{CommandFailure, DisconnectReason, ServerMessage, Welcome};

use super::active::{ActiveSession, Gap};
use super::bandwidth::BandwidthEstimator;
use super::queue::WaitFor;
use super::{
    ConnectionId, Gateway, GatewayOutput, GatewayStoreCall, REPEAT_US, SessionState, StoreCall,
};
use crate::placement::NODE_LIST_US;
use crate::{Count, MS, SECOND, Span, SpanKind, TraceKey};

/// The least time between two attaches or directory reads that a zone's answers cause.
const PROMPT_US: u64 = 30 * MS;
/// How often the ticket of a session that lasts is used, so that it does not expire.
const REFRESH_US: u64 = 3600 * SECOND;
/// The most tickets that are refreshed at one reading of the roster.
const MAX_REFRESHED: usize = 64;

fn reply_message(reply: Reply) -> ServerMessage {
    let number = reply.number;
    let failure = match reply.failure() {
        Failure::None => return ServerMessage::Reply { number, body: reply.body },
        Failure::Undone => CommandFailure::Undone,
        Failure::ReplyTooLarge => CommandFailure::ReplyTooLarge,
    };
    ServerMessage::Failed { number, failure }
}

impl Gateway {
    /// A node has started a zone.
    pub fn handle_claim(&mut self, now_us: u64, claim: &Claim) {
        if self.cluster_view.handle_claim(claim) {
            self.reroute(now_us, &[ZoneId(claim.zone)]);
        }
    }

    /// A zone has sent something to a session.
    pub fn handle_down(&mut self, now_us: u64, down: Down) {
        let Some(&id) = self.players.get(&PlayerId(down.player)) else { return };
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let (SessionState::Active(active), Some(kind)) = (&mut session.state, down.kind) else {
            return;
        };
        if active.admission.session != down.session || active.zone.0 != down.zone {
            return;
        }
        if Epoch(down.epoch) < self.cluster_view.epoch(active.zone) {
            return self.counts.bump(Count::StaleEpoch);
        }
        let may_attach = now_us - active.attach_us >= PROMPT_US;
        match kind {
            Kind::Frame(mut frame) => {
                session.sent_us = now_us;
                if self.queue.handle_entered(id) {
                    session.heard_us = now_us;
                }
                for span in active.opening.take().into_iter().chain(active.rerouting.take()) {
                    self.counts.end(span, now_us);
                }
                let node = active.follow_source((down.zone, down.epoch), &self.cluster_view);
                let (instance_status, reliables) = (
                    active.follow_instance_status(&frame),
                    active.handle_frame(now_us, &mut frame),
                );
                if let Some(instance_status) = instance_status {
                    if frame.arrived > 0 {
                        self.send(id, &ServerMessage::Arrived(Tick(frame.arrived)));
                    }
                    self.send(id, &instance_status);
                }
                match reliables {
                    Ok(Some(reliables)) => self.send(id, &reliables),
                    Err(Gap) if may_attach => self.attach(now_us, id),
                    _ => {}
                }
                node.inspect(|node| self.send(id, node));
                let datagrams = frame.datagrams.into_iter();
                self.outputs.extend(datagrams.map(|bytes| GatewayOutput::Datagram(id, bytes)));
            }
            Kind::Reply(reply) => {
                if active.commands.pop_front_if(|command| command.number == reply.number).is_some()
                {
                    active.commands_us = now_us;
                    self.send(id, &reply_message(reply));
                }
            }
            Kind::Moved(Moved { zone, moves }) => {
                let trace_key = TraceKey::Handoff(active.login.player.into(), moves);
                active.rerouting =
                    Some(Span::begin(trace_key, SpanKind::Reroute, ZoneId(zone), now_us));
                active.follow_handoff(ZoneId(zone));
                self.attach(now_us, id);
            }
            Kind::NotHere(_) => {
                active.lost = true;
                self.seek(now_us, id);
            }
            Kind::NotAttached(_) if may_attach => self.attach(now_us, id),
            Kind::NotAttached(_) => {}
            Kind::NoRoom(resuming) => {
                let wait = WaitFor::Zone(active.zone);
                if let Err(reason) = self.join_line(now_us, id, wait, !resuming) {
                    self.close(id, reason);
                }
            }
            Kind::Refused(code) => self.close(id, DisconnectReason::from_code(code.into())),
        }
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, now_us: u64, call: GatewayStoreCall, answer: Answer) {
        self.counts.add(Count::StoreError, answer.is_err().into());
        match (call.0, answer) {
            (StoreCall::NodeList { asked_us }, answer) => {
                self.node_list_us = Some(asked_us + NODE_LIST_US);
                self.node_list_failed = answer.is_err();
                if let Ok(Response::NodeList(node_list)) = answer {
                    self.node_list_read_us = Some(now_us);
                    let changed = self.cluster_view.handle_node_list((asked_us, now_us), node_list);
                    self.follow_verdict(now_us);
                    self.reroute(now_us, &changed);
                    self.refresh_tickets(now_us);
                    self.log_in_again(now_us);
                }
            }
            (StoreCall::Admit(id, _), Ok(Response::Admitted(Some(admission)))) => {
                self.admit(now_us, id, admission);
            }
            (StoreCall::Admit(id, refusal), Ok(_)) if !self.relogins.are_unsettled(now_us) => {
                self.close(id, refusal);
            }
            (StoreCall::Admit(id, _), Ok(_)) => self.close(id, DisconnectReason::Unavailable),
            (StoreCall::Admit(id, _), Err(_)) => self.handle_login_failed(now_us, id),
            (StoreCall::Refresh, _) => {}
            (StoreCall::Relogin(player), answer) => {
                self.relogin_answered(now_us, player, answer.is_ok())
            }
            (StoreCall::Locate(id, route), answer) => {
                let Some(active) = self.active(id) else { return };
                active.located_us = Some(now_us);
                let wanted = active.lost || now_us - active.frame_us >= REPEAT_US;
                if let Ok(Response::Located(Some(place))) = answer
                    && wanted
                    && active.route == route
                {
                    active.follow_directory(place);
                    self.attach(now_us, id);
                }
            }
        }
    }

    fn admit(&mut self, now_us: u64, id: ConnectionId, admission: Admission) {
        let Some(session) = self.sessions.get(&id) else { return };
        let SessionState::Admitting(hello) = &session.state else { return };
        let (login, player, ticket) = (hello.login.clone(), hello.login.player, hello.ticket);
        let bandwidth =
            BandwidthEstimator::new(self.tuning.budget_bytes, self.world.tick_rate_hz());
        let wall_us = self.cluster_view.clock().wall_us(now_us).unwrap_or(0);
        let mut active =
            ActiveSession::new(now_us, login, admission, (ticket, wall_us), hello.view, bandwidth);
        let (count, step) = match admission.login == admission.session {
            true => (Count::Login, SpanKind::Login),
            false => (Count::Resume, SpanKind::Reconnect),
        };
        let trace_key = TraceKey::Session(player, admission.session);
        let admitting = Span::begin(trace_key, SpanKind::Admit, active.zone, session.admitted_us);
        active.opening = Some(Span::begin(trace_key, step, active.zone, session.opened_us));
        if let Some(&other) = self.players.get(&player)
            && let Some(theirs) = self.active(other).map(|active| active.admission)
        {
            let same_login = theirs.login == admission.login;
            let reason =
                if same_login { DisconnectReason::Moved } else { DisconnectReason::Replaced };
            if theirs.session > admission.session {
                return self.close(id, reason);
            }
            if self.queue.has(other) {
                self.inherit_rank(id, other);
            }
            self.close(other, reason);
        }
        if let Some(session) = self.sessions.get_mut(&id) {
            session.state = SessionState::Active(Box::new(active));
        }
        self.players.insert(player, id);
        self.counts.bump(count);
        self.counts.end(admitting, now_us);
        let (world, view_radius_mm) = (self.world, self.tuning.view_radius_mm);
        self.send(id, &ServerMessage::Welcome(Welcome { player, ticket, world, view_radius_mm }));
        self.attach(now_us, id);
    }

    /// The session number that each resume takes is never shown to a zone, so it fences nobody.
    fn refresh_tickets(&mut self, now_us: u64) {
        let wall_us = self.cluster_view.clock().wall_us(now_us).unwrap_or(0);
        let due = self.sessions.values_mut().filter_map(|session| match &mut session.state {
            SessionState::Active(active) if wall_us.abs_diff(active.ticket_us) >= REFRESH_US => {
                Some(active)
            }
            _ => None,
        });
        for active in due.take(MAX_REFRESHED) {
            active.ticket_us = wall_us;
            let request = Request::Resume(active.login.player, active.ticket);
            self.outputs
                .push_back(GatewayOutput::Store(GatewayStoreCall(StoreCall::Refresh), request));
        }
    }

    /// Looks for the zone of a session that is getting no frames.
    pub(super) fn seek(&mut self, now_us: u64, id: ConnectionId) {
        let Some(active) = self.active(id) else { return };
        let patience_us = if active.lost { PROMPT_US } else { SECOND };
        let overdue = active.lost || now_us - active.frame_us >= SECOND;
        if active.located_us.take_if(|at_us| overdue && now_us - *at_us >= patience_us).is_some() {
            let (call, player) = (StoreCall::Locate(id, active.route), active.login.player);
            self.ask(call, Request::Locate(player));
        } else if now_us - active.attach_us >= REPEAT_US {
            self.attach(now_us, id);
        }
    }

    fn reroute(&mut self, now_us: u64, zones: &[ZoneId]) {
        if zones.is_empty() {
            return;
        }
        let moved = self.sessions.iter().filter_map(|(id, session)| match &session.state {
            SessionState::Active(active) if zones.contains(&active.zone) => Some(*id),
            _ => None,
        });
        moved.collect::<Vec<_>>().into_iter().for_each(|id| self.attach(now_us, id));
    }
}
