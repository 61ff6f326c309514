//! What a gateway does with what zones and the store tell it.

use zoneweave::{Epoch, PlayerId, Tick, ZoneId};
use zoneweave_proto::down::Kind;
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{Claim, Down, Moved, Reply};
use zoneweave_store::{Admission, Answer, Request, Response};
use zoneweave_wire::{CommandFailure, DisconnectReason, ServerMessage, Welcome};

use super::pacer::Pacer;
use super::play::{Gap, Play};
use super::queue::Wait;
use super::{Call, ConnectionId, Gateway, GatewayOutput, GatewayStoreCall, REPEAT_US, Stage};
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
        let (Stage::Playing(play), Some(kind)) = (&mut session.stage, down.kind) else { return };
        if play.admission.session != down.session || play.zone.0 != down.zone {
            return;
        }
        if Epoch(down.epoch) < self.cluster_view.epoch(play.zone) {
            return self.counts.bump(Count::StaleEpoch);
        }
        let may_attach = now_us - play.attach_us >= PROMPT_US;
        match kind {
            Kind::Frame(mut frame) => {
                session.sent_us = now_us;
                if self.queue.handle_entered(id) {
                    session.heard_us = now_us;
                }
                for span in play.opening.take().into_iter().chain(play.rerouting.take()) {
                    self.counts.end(span, now_us);
                }
                let node = play.follow_source((down.zone, down.epoch), &self.cluster_view);
                let (instance_status, reliables) =
                    (play.follow_instance_status(&frame), play.handle_frame(now_us, &mut frame));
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
                if play.commands.pop_front_if(|command| command.number == reply.number).is_some() {
                    play.commands_us = now_us;
                    self.send(id, &reply_message(reply));
                }
            }
            Kind::Moved(Moved { zone, moves }) => {
                let trace_key = TraceKey::Handoff(play.login.player.into(), moves);
                play.rerouting =
                    Some(Span::begin(trace_key, SpanKind::Reroute, ZoneId(zone), now_us));
                play.follow_handoff(ZoneId(zone));
                self.attach(now_us, id);
            }
            Kind::NotHere(_) => {
                play.lost = true;
                self.seek(now_us, id);
            }
            Kind::NotAttached(_) if may_attach => self.attach(now_us, id),
            Kind::NotAttached(_) => {}
            Kind::NoRoom(resuming) => {
                let wait = Wait::Zone(play.zone);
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
            (Call::NodeList { asked_us }, answer) => {
                self.node_list_us = Some(asked_us + NODE_LIST_US);
                self.node_list_failed = answer.is_err();
                if let Ok(Response::NodeList(node_list)) = answer {
                    self.rostered_us = Some(now_us);
                    let changed = self.cluster_view.handle_node_list((asked_us, now_us), node_list);
                    self.follow_verdict(now_us);
                    self.reroute(now_us, &changed);
                    self.refresh_tickets(now_us);
                    self.log_in_again(now_us);
                }
            }
            (Call::Admit(id, _), Ok(Response::Admitted(Some(admission)))) => {
                self.admit(now_us, id, admission);
            }
            (Call::Admit(id, refusal), Ok(_)) if !self.relogins.are_unsettled(now_us) => {
                self.close(id, refusal);
            }
            (Call::Admit(id, _), Ok(_)) => self.close(id, DisconnectReason::Unavailable),
            (Call::Admit(id, _), Err(_)) => self.handle_login_failed(now_us, id),
            (Call::Refresh, _) => {}
            (Call::Relogin(player), answer) => {
                self.relogin_answered(now_us, player, answer.is_ok())
            }
            (Call::Locate(id, route), answer) => {
                let Some(play) = self.play(id) else { return };
                play.located_us = Some(now_us);
                let wanted = play.lost || now_us - play.frame_us >= REPEAT_US;
                if let Ok(Response::Located(Some(place))) = answer
                    && wanted
                    && play.route == route
                {
                    play.follow_directory(place);
                    self.attach(now_us, id);
                }
            }
        }
    }

    fn admit(&mut self, now_us: u64, id: ConnectionId, admission: Admission) {
        let Some(session) = self.sessions.get(&id) else { return };
        let Stage::Admitting(hello) = &session.stage else { return };
        let (login, player, ticket) = (hello.login.clone(), hello.login.player, hello.ticket);
        let pacer = Pacer::new(self.tuning.budget_bytes, self.world.tick_rate_hz());
        let wall_us = self.cluster_view.clock().wall_us(now_us).unwrap_or(0);
        let mut play = Play::new(now_us, login, admission, (ticket, wall_us), hello.view, pacer);
        let (count, step) = match admission.login == admission.session {
            true => (Count::Login, SpanKind::Login),
            false => (Count::Resume, SpanKind::Reconnect),
        };
        let trace_key = TraceKey::Session(player, admission.session);
        let admitting = Span::begin(trace_key, SpanKind::Admit, play.zone, session.admitted_us);
        play.opening = Some(Span::begin(trace_key, step, play.zone, session.opened_us));
        if let Some(&other) = self.players.get(&player)
            && let Some(theirs) = self.play(other).map(|play| play.admission)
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
            session.stage = Stage::Playing(Box::new(play));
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
        let due = self.sessions.values_mut().filter_map(|session| match &mut session.stage {
            Stage::Playing(play) if wall_us.abs_diff(play.ticket_us) >= REFRESH_US => Some(play),
            _ => None,
        });
        for play in due.take(MAX_REFRESHED) {
            play.ticket_us = wall_us;
            let request = Request::Resume(play.login.player, play.ticket);
            self.outputs.push_back(GatewayOutput::Store(GatewayStoreCall(Call::Refresh), request));
        }
    }

    /// Looks for the zone of a session that is getting no frames.
    pub(super) fn seek(&mut self, now_us: u64, id: ConnectionId) {
        let Some(play) = self.play(id) else { return };
        let patience_us = if play.lost { PROMPT_US } else { SECOND };
        let overdue = play.lost || now_us - play.frame_us >= SECOND;
        if play.located_us.take_if(|at_us| overdue && now_us - *at_us >= patience_us).is_some() {
            let (call, player) = (Call::Locate(id, play.route), play.login.player);
            self.ask(call, Request::Locate(player));
        } else if now_us - play.attach_us >= REPEAT_US {
            self.attach(now_us, id);
        }
    }

    fn reroute(&mut self, now_us: u64, zones: &[ZoneId]) {
        if zones.is_empty() {
            return;
        }
        let moved = self.sessions.iter().filter_map(|(id, session)| match &session.stage {
            Stage::Playing(play) if zones.contains(&play.zone) => Some(*id),
            _ => None,
        });
        moved.collect::<Vec<_>>().into_iter().for_each(|id| self.attach(now_us, id));
    }
}
