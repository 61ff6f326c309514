//! What a gateway does with what clients send. None of it is trusted.

use zoneweave_proto::{Command, Up};
use zoneweave_store::Request;
use zoneweave_wire::{COMMAND_WINDOW, ClientMessage, DisconnectReason, InputPacket, Resume};

use super::{Call, ConnectionId, Gateway, Session, Stage};
use crate::repair::home_zone;
use crate::{Count, SECOND};

/// A client may send four packets a tick, and two seconds' worth at once. Past that packets are
/// dropped, and a client that is a minute's worth over is disconnected.
const PACKETS_PER_TICK: u64 = 4;
const BURST_US: u64 = 2 * SECOND;
const FLOOD_US: u64 = 60 * SECOND;

/// How far from the present an input's tick may be.
const WINDOW_MS: u64 = 2000;

/// A gateway that has not read the clock for this long takes no login.
const STALE_CLOCK_US: u64 = 3 * SECOND / 2;
/// Leaves room for views that the old connection opened and the client never saw.
const VIEW_LEAP: u8 = 16;

impl Gateway {
    /// A client has connected.
    pub fn handle_connected(&mut self, now_us: u64, id: ConnectionId) {
        let session = Session {
            stage: Stage::Greeting,
            opened_us: now_us,
            greeted_us: now_us,
            heard_us: now_us,
            sent_us: now_us,
            ready: None,
            spent_until_us: now_us,
        };
        self.sessions.insert(id, session);
    }

    /// A client has sent a datagram.
    pub fn handle_datagram(&mut self, now_us: u64, id: ConnectionId, bytes: &[u8]) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        let cost_us = SECOND / (PACKETS_PER_TICK * u64::from(self.world.tick_rate_hz()));
        session.spent_until_us = session.spent_until_us.max(now_us) + cost_us;
        match session.spent_until_us - now_us {
            FLOOD_US.. => return self.close(id, DisconnectReason::Flood),
            BURST_US.. => return self.counts.bump(Count::PacketRate),
            _ => {}
        }
        let Ok(packet) = InputPacket::decode(bytes) else {
            return self.counts.bump(Count::MalformedPacket);
        };
        session.heard_us = now_us;
        let (Stage::Playing(play), Some(_)) = (&mut session.stage, session.ready) else { return };
        if let Some(ack) = &packet.ack {
            play.pacer.handle_ack(now_us, ack);
        }
        play.ack = packet.ack;
        let tick = self.world.tick_at(self.atlas.clock().world_us(now_us));
        let window = (tick, self.world.ticks(WINDOW_MS));
        let inputs = play.inputs.accept(window, packet.last_tick, packet.inputs);
        self.counts.add(Count::InputWindow, inputs.is_none().into());
        let up = Up { inputs: inputs.unwrap_or_default(), ..play.up() };
        self.send_up(up);
    }

    /// A client has sent a reliable message.
    pub fn handle_message(&mut self, now_us: u64, id: ConnectionId, bytes: &[u8]) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        session.heard_us = now_us;
        match (ClientMessage::decode(bytes), &mut session.stage, session.ready) {
            (Ok(ClientMessage::Hello { token, resume }), Stage::Greeting, _) => {
                session.greeted_us = now_us;
                if let Err(reason) = self.greet(now_us, id, &token, resume) {
                    self.close(id, reason);
                }
            }
            (Ok(ClientMessage::OtherProtocol(_)), ..) => {
                self.close(id, DisconnectReason::UpdateRequired);
            }
            (Ok(ClientMessage::Ready { fingerprint, map_hash }), stage, None)
                if !matches!(stage, Stage::Greeting) =>
            {
                session.ready = Some((fingerprint, map_hash));
                self.attach(now_us, id);
            }
            (
                Ok(ClientMessage::Command { number, confirmed, body }),
                Stage::Playing(play),
                Some(_),
            ) => {
                let last = play.last_command.replace(number).unwrap_or(confirmed);
                if number <= confirmed || number - 1 != last {
                    return self.close(id, DisconnectReason::Malformed);
                }
                if number - confirmed > COMMAND_WINDOW
                    || play.commands.len() >= COMMAND_WINDOW as usize
                {
                    return self.close(id, DisconnectReason::Flood);
                }
                if play.commands.is_empty() {
                    play.commands_us = now_us;
                }
                let command = Command { number, confirmed, body };
                play.commands.push_back(command.clone());
                let up = Up { commands: vec![command], ..play.up() };
                self.send_up(up);
            }
            _ => self.close(id, DisconnectReason::Malformed),
        }
    }

    fn greet(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        token: &str,
        resume: Option<Resume>,
    ) -> Result<(), DisconnectReason> {
        if self.drain_by_us.is_some() || self.sends_clients_on() {
            return Err(DisconnectReason::Moved);
        }
        // Logins are ordered by the world's clock, which may have been stepped since.
        if self.rostered_us.is_none_or(|at_us| resume.is_none() && now_us - at_us > STALE_CLOCK_US)
        {
            return Err(DisconnectReason::Unavailable);
        }
        let full = self.sessions.len() > self.tuning.gateway_sessions;
        if full && resume.is_none() {
            return Err(DisconnectReason::Full);
        }
        let login = self.doorman.verify(token, resume.is_some())?;
        // One who is already playing takes the place of their own old session. If they have none
        // here, they are turned away softly, so that they try another gateway.
        if full && !self.players.contains_key(&login.player) {
            return Err(DisconnectReason::Moved);
        }
        let (player, layout) = (login.player, self.world.layout());
        let Some(session) = self.sessions.get_mut(&id) else { return Ok(()) };
        let (request, refusal) = match resume {
            Some(Resume { ticket, view }) => {
                session.stage = Stage::Admitting(login, ticket, view.wrapping_add(VIEW_LEAP));
                (Request::Resume(player, ticket), DisconnectReason::Replaced)
            }
            None => {
                let (home, ticket) = (home_zone(player, layout), self.doorman.ticket());
                // Not the present, as the hello itself may be one that its client has given up on.
                let issued_us = self.atlas.clock().world_us(session.opened_us);
                session.stage = Stage::Admitting(login, ticket, 0);
                // A client that is still waiting tries again, and is then the latest.
                (Request::Login { player, home, ticket, issued_us }, DisconnectReason::Moved)
            }
        };
        self.ask(Call::Admit(id, refusal), request);
        Ok(())
    }
}
