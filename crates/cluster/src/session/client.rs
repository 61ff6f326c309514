//! What a gateway does with what clients send. None of it is trusted.

use zoneweave_proto::{Command, Up};
use zoneweave_wire::{COMMAND_WINDOW, ClientMessage, DisconnectReason, InputPacket};

use super::login::Unchecked;
use super::{ConnectionId, Gateway, Session, SessionState};
use crate::{Count, SECOND};

/// A client may send four packets a tick, and two seconds' worth at once. Past that packets are
/// dropped, and a client that is a minute's worth over is disconnected.
const PACKETS_PER_TICK: u64 = 4;
const BURST_US: u64 = 2 * SECOND;
const FLOOD_US: u64 = 60 * SECOND;

/// How far from the present an input's tick may be.
const WINDOW_MS: u64 = 2000;

impl Gateway {
    /// A client has connected.
    pub fn handle_connected(&mut self, now_us: u64, id: ConnectionId) {
        let session = Session {
            state: SessionState::AwaitingHello { peeked: false },
            opened_us: now_us,
            since_us: now_us,
            has_waited: false,
            admitted_us: now_us,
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
        let (SessionState::Active(active), Some(_)) = (&mut session.state, session.ready) else {
            return;
        };
        if self.queue.is_idle(id) {
            return;
        }
        if let Some(ack) = &packet.ack {
            active.bandwidth.handle_ack(now_us, ack);
        }
        active.ack = packet.ack;
        let tick = self.world.tick_at(self.cluster_view.clock().world_us(now_us));
        let window = (tick, self.world.ticks(WINDOW_MS));
        let inputs = active.inputs.accept(window, packet.last_tick, packet.inputs);
        self.counts.add(Count::InputWindow, inputs.is_none().into());
        let up = Up { inputs: inputs.unwrap_or_default(), ..active.up() };
        self.send_up(up);
    }

    /// A client has sent a reliable message.
    pub fn handle_message(&mut self, now_us: u64, id: ConnectionId, bytes: &[u8]) {
        let Some(session) = self.sessions.get_mut(&id) else { return };
        session.heard_us = now_us;
        match (ClientMessage::decode(bytes), &mut session.state, session.ready) {
            (Ok(ClientMessage::Hello { token, resume }), SessionState::AwaitingHello { .. }, _) => {
                session.state = SessionState::Verifying;
                self.pending.push(id, Unchecked::Hello { token, resume });
            }
            (
                Ok(ClientMessage::Peek { token, resuming }),
                SessionState::AwaitingHello { peeked: false },
                _,
            ) => {
                session.state = SessionState::Verifying;
                self.pending.push(id, Unchecked::Peek { token, resuming });
            }
            (Ok(ClientMessage::OtherProtocol(_)), ..) => {
                self.close(id, DisconnectReason::UpdateRequired);
            }
            (Ok(ClientMessage::Ready { fingerprint, map_hash }), state, None)
                if !matches!(state, SessionState::AwaitingHello { .. }) =>
            {
                session.ready = Some((fingerprint, map_hash));
                self.handle_ready(now_us, id);
            }
            (
                Ok(ClientMessage::Command { number, confirmed, body }),
                SessionState::Active(active),
                Some(_),
            ) => {
                let last = active.last_command.replace(number).unwrap_or(confirmed);
                if number <= confirmed || number - 1 != last {
                    return self.close(id, DisconnectReason::Malformed);
                }
                if number - confirmed > COMMAND_WINDOW
                    || active.commands.len() >= COMMAND_WINDOW as usize
                {
                    return self.close(id, DisconnectReason::Flood);
                }
                if active.commands.is_empty() {
                    active.commands_us = now_us;
                }
                let command = Command { number, confirmed, body };
                active.commands.push_back(command.clone());
                let up = Up { commands: vec![command], ..active.up() };
                self.send_up(up);
            }
            _ => self.close(id, DisconnectReason::Malformed),
        }
    }
}
