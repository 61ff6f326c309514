//! What a gateway does with what zones send, and how it keeps each session attached to its zone.

use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::down::Kind;
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{Claim, Down, Reply, Up};
use zoneweave_store::{Answer, Request, Response};
use zoneweave_wire::{CommandFailure, DisconnectReason, ServerMessage};

use super::active::{Gap, RelayedFrame, Search};
use super::named::Pace;
use super::queue::WaitFor;
use super::{ConnectionId, Gateway, GatewayOutput, Purpose};
use crate::Count;

impl Gateway {
    /// A node has started or unloaded a zone.
    pub fn handle_claim(&mut self, now_us: u64, claim: &Claim) {
        if self.discovery.handle_claim(claim) {
            self.reattach(now_us, &[ZoneId(claim.zone)]);
            if ZoneId(claim.zone).partition().is_some() {
                self.follow_partitions(now_us);
            }
        }
    }

    /// A zone has sent something to a session, or a partition to this gateway.
    pub fn handle_down(&mut self, now_us: u64, down: Down) {
        if let Some(Kind::Partition(message)) = down.kind {
            self.named.handle_down(now_us, (ZoneId(down.zone), Epoch(down.epoch)), message);
            return self.flush_named(now_us);
        }
        if let Some(Kind::LoginVerdict(verdict)) = down.kind {
            return self.handle_login_verdict(now_us, verdict);
        }
        let Some(id) = self.sessions.connection_of(PlayerId(down.player)) else { return };
        let Some(session) = self.sessions.get_mut(id) else { return };
        let (Some(active), Some(kind)) = (session.active_mut(), down.kind) else { return };
        let (zone, epoch, view) = (ZoneId(down.zone), Epoch(down.epoch), self.discovery.view());
        if active.admission().session != down.session || active.route().zone() != zone {
            return;
        }
        if epoch < view.epoch(zone) {
            return self.counts.bump(Count::StaleEpoch);
        }
        let may_attach = active.route().may_attach(now_us);
        match kind {
            Kind::Frame(frame) => {
                let frame = active.handle_frame(now_us, epoch, frame, view, &mut self.counts);
                session.record_sent(now_us);
                // A client sends nothing while it is queued, which must not count as a timeout.
                if self.queue.handle_entered(id) {
                    session.record_heard(now_us);
                }
                self.relay(now_us, id, frame, may_attach);
            }
            Kind::Reply(reply) => {
                if active.handle_reply(now_us, reply.number) {
                    self.send(id, &reply_message(reply));
                }
            }
            Kind::Moved(moved) => {
                active.handle_moved(now_us, moved);
                self.attach(now_us, id);
            }
            Kind::NotHere(_) => {
                active.handle_not_here();
                self.search(now_us, id);
            }
            Kind::NotAttached(_) if may_attach => self.attach(now_us, id),
            Kind::NotAttached(_) | Kind::Partition(_) | Kind::LoginVerdict(_) => {}
            Kind::NoRoom(resuming) => {
                if let Err(reason) = self.join_line(now_us, id, WaitFor::Zone(zone), !resuming) {
                    self.close(id, reason);
                }
            }
            Kind::OtherMap(map_hash) => {
                if active.other_maps_mut().handle_offer(map_hash) {
                    self.send(id, &ServerMessage::OtherMap(map_hash));
                }
            }
            Kind::InstanceMapAccepted(_) => {
                self.send(id, &ServerMessage::InstanceMapAccepted(zone))
            }
            Kind::Refused(code) => self.close(id, DisconnectReason::from_code(code.into())),
            Kind::Farewell(farewell) => self.close_with(now_us, id, farewell),
        }
    }

    /// Does what is due for subscriptions and queries.
    pub(super) fn follow_partitions(&mut self, now_us: u64) {
        self.named.handle_time(now_us, self.discovery.view());
        self.flush_named(now_us);
    }

    /// Sends what subscriptions and queries have for clients and partitions. On a link that cannot carry
    /// the full budget of snapshots, they get as many bytes as the snapshots do.
    pub(super) fn flush_named(&mut self, now_us: u64) {
        let pace_of = |id| {
            let active = self.sessions.get(id).and_then(|session| session.active());
            active.map_or_else(Pace::default, |active| {
                let budget = active.budget_bytes();
                let rate = u64::from(budget) * u64::from(self.world.tick_rate_hz());
                let rate = (budget < self.tuning.budget_bytes).then_some(rate);
                Pace { last_frame: active.last_frame(), rate }
            })
        };
        for (id, message) in self.named.poll_messages(now_us, &pace_of) {
            self.outputs.push_back(GatewayOutput::Message(id, message));
        }
        for up in self.named.poll_ups(now_us, self.discovery.view()) {
            self.send_up(up);
        }
    }

    /// Asks a session's zone to attach it, unless its client is not ready or it must wait in a
    /// line.
    pub(super) fn attach(&mut self, now_us: u64, id: ConnectionId) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        let since_us = self.discovery.world_us(session.waiting_since_us());
        if let Some(ready) = session.ready()
            && let Some(active) = session.active_mut()
            && !self.queue.is_idle(id)
        {
            let behind_others = self.queue.would_jump(id, active.route().zone());
            let up = active.attach(now_us, ready, since_us, behind_others);
            self.send_up(up);
        }
    }

    /// Attaches the sessions of zones that have been started again, on any node.
    pub(super) fn reattach(&mut self, now_us: u64, zones: &[ZoneId]) {
        if zones.is_empty() {
            return;
        }
        self.repeat_login_checks(now_us, zones);
        let ids = self.sessions.select(|session| {
            session.active().is_some_and(|active| zones.contains(&active.route().zone()))
        });
        for id in ids {
            self.attach(now_us, id);
        }
    }

    /// Looks for the zone of a session that is getting no frames.
    pub(super) fn search(&mut self, now_us: u64, id: ConnectionId) {
        let Some(active) = self.sessions.active_mut(id) else { return };
        let player = active.player();
        match active.poll_search(now_us) {
            Some(Search::Locate(generation)) => {
                self.ask(Purpose::Locate { id, generation }, Request::Locate(player));
            }
            Some(Search::Attach) => self.attach(now_us, id),
            None => {}
        }
    }

    pub(super) fn handle_locate_answer(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        generation: u32,
        answer: Answer,
    ) {
        let Some(active) = self.sessions.active_mut(id) else { return };
        let place = if let Ok(Response::Located(place)) = answer { place } else { None };
        if active.handle_located(now_us, generation, place) {
            self.attach(now_us, id);
        }
    }

    /// Sends to a zone's node. If the zone is not loaded, the message is dropped and the zone is wanted.
    /// Its claim then has everything sent again.
    pub(super) fn send_up(&mut self, up: Up) {
        let (zone, view) = (ZoneId(up.zone), self.discovery.view());
        if let Some(address) = view.owner(zone) {
            self.outputs.push_back(GatewayOutput::Up(address.clone(), up));
        } else if !view.is_on_demand(zone) {
            self.counts.bump(Count::NoRoute);
        } else if !up.detach
            && let Some(address) = self.discovery.want(zone)
        {
            self.outputs.push_back(GatewayOutput::Want(address, zone));
        }
    }

    fn relay(&mut self, now_us: u64, id: ConnectionId, frame: RelayedFrame, may_attach: bool) {
        if let Some(tick) = frame.arrived {
            self.send(id, &ServerMessage::Arrived(tick));
        }
        if let Some(message) = &frame.instance_status {
            self.send(id, message);
        }
        match &frame.reliables {
            Ok(Some(message)) => self.send(id, message),
            // An attach makes the zone send all its unacknowledged reliable messages again.
            Err(Gap) if may_attach => self.attach(now_us, id),
            _ => {}
        }
        if let Some(message) = &frame.node {
            self.send(id, message);
        }
        let datagrams = frame.datagrams.into_iter();
        self.outputs.extend(datagrams.map(|bytes| GatewayOutput::Datagram(id, bytes)));
    }
}

fn reply_message(reply: Reply) -> ServerMessage {
    let number = reply.number;
    let failure = match reply.failure() {
        Failure::None => return ServerMessage::Reply { number, body: reply.body },
        Failure::Undone => CommandFailure::Undone,
        Failure::ReplyTooLarge => CommandFailure::ReplyTooLarge,
        Failure::Unanswered => CommandFailure::Unanswered,
        Failure::Incompatible => CommandFailure::Incompatible,
        Failure::ReplyIncompatible => CommandFailure::ReplyIncompatible,
    };
    ServerMessage::Failed { number, failure }
}
