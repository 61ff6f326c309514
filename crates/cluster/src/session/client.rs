//! What a gateway does with what clients send. None of it is trusted.

use zoneweave::internal::WorldInfoExt;
use zoneweave_proto::{Command, InstanceMap, Up};
use zoneweave_store::Admission;
use zoneweave_wire::named::NamedMessage;
use zoneweave_wire::{ClientMessage, DisconnectReason, InputPacket, ServerMessage};

use super::active::Ready;
use super::connection::{PacketRate, SessionState};
use super::named::{Identity, Now};
use super::pending::Unchecked;
use super::{ConnectionId, Gateway};
use crate::Count;

/// How far from the present an input's tick may be.
const INPUT_WINDOW_MS: u64 = 2000;

impl Gateway {
    /// A client has connected.
    pub fn handle_connected(&mut self, now_us: u64, id: ConnectionId) {
        self.sessions.open(now_us, id);
    }

    /// Tells every client that has been welcomed if the world has grown.
    pub(super) fn announce_growth(&mut self) {
        let Some(world) = self.growth.poll_announcement(self.discovery.view()) else { return };
        self.world = world;
        let message = ServerMessage::Grown(world.layout().columns(), world.layout().rows());
        for id in self.sessions.select(|session| session.active().is_some()) {
            self.send(id, &message);
        }
    }

    /// A client has sent a datagram.
    pub fn handle_datagram(&mut self, now_us: u64, id: ConnectionId, bytes: &[u8]) {
        let Some(session) = self.sessions.get_mut(id) else { return };
        match session.charge_packet(now_us, self.world.tick_rate_hz()) {
            PacketRate::Allowed => {}
            PacketRate::Dropped => return self.counts.bump(Count::PacketRate),
            PacketRate::Flood => return self.close(id, DisconnectReason::Flood),
        }
        let Ok(packet) = InputPacket::decode(bytes) else {
            return self.counts.bump(Count::MalformedPacket);
        };
        session.record_heard(now_us);
        let Some(active) = session.playing_mut() else { return };
        if self.queue.is_idle(id) {
            return;
        }
        let tick = self.world.tick_at(self.discovery.world_us(now_us));
        let inputs = active.handle_packet(now_us, tick, self.world.ticks(INPUT_WINDOW_MS), packet);
        self.counts.add(Count::InputWindow, inputs.is_none().into());
        let up = Up { inputs: inputs.unwrap_or_default(), ..active.up() };
        self.send_up(up);
    }

    /// A client has sent a reliable message.
    pub fn handle_message(&mut self, now_us: u64, id: ConnectionId, bytes: &[u8]) {
        if let Err(reason) = self.try_handle_message(now_us, id, bytes) {
            self.close(id, reason);
        }
    }

    fn try_handle_message(
        &mut self,
        now_us: u64,
        id: ConnectionId,
        bytes: &[u8],
    ) -> Result<(), DisconnectReason> {
        let Some(session) = self.sessions.get_mut(id) else { return Ok(()) };
        session.record_heard(now_us);
        let message = ClientMessage::decode(bytes).map_err(|_| DisconnectReason::Malformed)?;
        match (message, session.state()) {
            (ClientMessage::Hello { token, resume }, SessionState::AwaitingHello { .. }) => {
                session.set_state(SessionState::Verifying);
                self.pending.push_unchecked(id, Unchecked::Hello { token, resume });
            }
            (
                ClientMessage::Peek { token, resuming },
                SessionState::AwaitingHello { peeked: false },
            ) => {
                session.set_state(SessionState::Verifying);
                self.pending.push_unchecked(id, Unchecked::Peek { token, resuming });
            }
            (ClientMessage::OtherProtocol(_), _) => return Err(DisconnectReason::UpdateRequired),
            (ClientMessage::Ready { versions, map_hash, sync_fingerprint, grown_zones }, _) => {
                let is_first = session.ready().is_none();
                if !session.set_ready(Ready { versions, map_hash, sync_fingerprint, grown_zones }) {
                    return Err(DisconnectReason::Malformed);
                }
                if is_first {
                    self.handle_ready(now_us, id)?;
                } else if session.charge_packet(now_us, self.world.tick_rate_hz())
                    == PacketRate::Allowed
                {
                    self.attach(now_us, id);
                }
            }
            (ClientMessage::Command { number, confirmed, body }, _) => {
                let active = session.playing_mut().ok_or(DisconnectReason::Malformed)?;
                let up = active.handle_command(now_us, Command { number, confirmed, body })?;
                self.send_up(up);
            }
            (ClientMessage::MapVerdict { accepts: false, .. }, _) => {
                return Err(DisconnectReason::MapMismatch);
            }
            (ClientMessage::MapVerdict { map_hash, .. }, _) => {
                let active = session.playing_mut().ok_or(DisconnectReason::Malformed)?;
                if active.other_maps_mut().handle_accepted(map_hash) {
                    self.attach(now_us, id);
                }
            }
            (ClientMessage::InstanceMap { zone, map_hash, accepts }, _) => {
                let rate = session.charge_packet(now_us, self.world.tick_rate_hz());
                let active = session.playing_mut().ok_or(DisconnectReason::Malformed)?;
                if rate == PacketRate::Flood {
                    return Err(DisconnectReason::Flood);
                }
                if rate == PacketRate::Allowed && active.route().zone() == zone {
                    let up =
                        Up { instance_map: Some(InstanceMap { map_hash, accepts }), ..active.up() };
                    self.send_up(up);
                }
            }
            (ClientMessage::Named(message), _) => self.handle_named(now_us, id, message)?,
            _ => return Err(DisconnectReason::Malformed),
        }
        Ok(())
    }

    fn handle_named(
        &mut self,
        local_us: u64,
        connection: ConnectionId,
        message: NamedMessage,
    ) -> Result<(), DisconnectReason> {
        let playing = self.sessions.get(connection).and_then(|s| s.active().zip(s.ready()));
        let (active, Ready { versions, .. }) = playing.ok_or(DisconnectReason::Malformed)?;
        let (player, Admission { login, session, .. }) = (active.player(), active.admission());
        let world_us = self.discovery.world_us(local_us);
        let now = Now { local_us, world_us, tick: self.world.tick_at(world_us) };
        let identity = Identity { connection, player, login, session, versions };
        self.named.handle_message(now, identity, message)?;
        self.flush_named(local_us);
        Ok(())
    }
}
