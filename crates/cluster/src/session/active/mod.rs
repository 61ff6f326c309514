//! An admitted session: which zone it is routed to, and what that zone may still need from it.
//!
//! Whenever the route changes or the zone falls silent, the session attaches again with all that is
//! unconsumed. That one rule covers handoffs, moves, crashes and lost messages.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::{Login, ZoneId};
use zoneweave_proto::{Attach, Birth, Command, Frame, Up};
use zoneweave_store::{Admission, Place, Ticket};
use zoneweave_wire::{
    Ack, MESSAGE_OVERHEAD_BYTES, RELIABLE_OVERHEAD_BYTES, ServerMessage, node_tag,
};

use super::bandwidth::BandwidthEstimator;
use super::sequencer::InputSequencer;
use crate::{ClusterView, Span};

pub struct ActiveSession {
    pub login: Login,
    pub admission: Admission,
    pub ticket: Ticket,
    /// When the store last took the ticket, by its own clock.
    pub ticket_us: u64,
    pub zone: ZoneId,
    /// The directory has the player in `zone` with no moves.
    at_home: bool,
    /// A zone, not the directory, said that the player is in `zone`.
    expected: bool,
    pub inputs: InputSequencer,
    pub bandwidth: BandwidthEstimator,
    /// Unconfirmed commands, and when they were last sent.
    pub commands: VecDeque<Command>,
    pub commands_us: u64,
    pub last_command: Option<u64>,
    pub ack: Option<Ack>,
    next_view: u8,
    /// The view whose parcels are being relayed, and how many have been.
    relayed: Option<(u8, u64)>,
    /// The zone and epoch of the last frame, and the node that the client was last told of.
    source: Option<((u32, u32), u16)>,
    /// What the client takes its standing to be, unless it has resumed and has yet to be told.
    instance_status: Option<Bytes>,
    pub frame_us: u64,
    /// Since when the client has been asking for frames in vain.
    pub starved_us: u64,
    pub attach_us: u64,
    /// When the directory was last read, or `None` while it is being read.
    pub located_us: Option<u64>,
    /// The zone has said that it does not have the player.
    pub lost: bool,
    /// Counts routes, so that a directory read from before a handoff is not followed.
    pub route: u32,
    /// The login or reconnect, and the last handoff, each until the next frame.
    pub opening: Option<Span>,
    pub rerouting: Option<Span>,
}

/// Some parcels were lost on the way from the zone.
pub struct Gap;

impl ActiveSession {
    pub fn new(
        now_us: u64,
        login: Login,
        admission: Admission,
        (ticket, ticket_us): (Ticket, u64),
        next_view: u8,
        bandwidth: BandwidthEstimator,
    ) -> ActiveSession {
        ActiveSession {
            login,
            admission,
            ticket,
            ticket_us,
            zone: admission.place.zone,
            at_home: admission.place.moves == 0,
            expected: false,
            inputs: InputSequencer::default(),
            bandwidth,
            commands: VecDeque::new(),
            commands_us: now_us,
            last_command: None,
            ack: None,
            next_view,
            relayed: None,
            source: None,
            instance_status: (admission.login == admission.session).then(Bytes::new),
            frame_us: now_us,
            starved_us: now_us,
            attach_us: now_us,
            located_us: Some(now_us),
            lost: false,
            route: 0,
            opening: None,
            rerouting: None,
        }
    }

    pub fn follow_handoff(&mut self, zone: ZoneId) {
        // The last zone may have opened a view whose frames are still on their way.
        self.next_view = self.next_view.wrapping_add((zone != self.zone).into());
        (self.zone, self.at_home, self.expected, self.lost) = (zone, false, true, false);
        self.route = self.route.wrapping_add(1);
    }

    pub fn follow_directory(&mut self, place: Place) {
        self.follow_handoff(place.zone);
        (self.at_home, self.expected) = (place.moves == 0, false);
    }

    /// A message to the zone, with the latest ack and budget.
    pub fn up(&self) -> Up {
        let ack = self.ack.map(|ack| zoneweave_proto::Ack {
            view: ack.view.into(),
            number: ack.number.into(),
            earlier: ack.earlier,
            reliables: ack.reliables,
            reset: ack.reset,
        });
        Up {
            zone: self.zone.0,
            player: self.login.player.0,
            session: self.admission.session,
            recovered: self.inputs.recovered & 0xff,
            ack,
            budget_bytes: self.bandwidth.budget_bytes(),
            ..Up::default()
        }
    }

    pub fn attach(&mut self, now_us: u64, (fingerprint, map_hash): (u64, u64)) -> Up {
        (self.attach_us, self.commands_us) = (now_us, now_us);
        let birth = || Birth { name: self.login.name.clone(), data: self.login.data.clone() };
        let attach = Attach {
            login: self.admission.login,
            view: self.next_view.into(),
            fingerprint,
            map_hash,
            birth: self.at_home.then(birth),
            rebirth: (!self.at_home && self.opening.is_some()).then(birth),
            expected: self.expected,
            first: self.opening.is_some(),
            ..Attach::default()
        };
        let commands = self.commands.iter().cloned().collect();
        Up { attach: Some(attach), inputs: self.inputs.unconsumed(), commands, ..self.up() }
    }

    /// Notes whose frame has come, and gives a message if that is another node's than before.
    pub fn follow_source(
        &mut self,
        from: (u32, u32),
        cluster_view: &ClusterView,
    ) -> Option<ServerMessage> {
        if self.source.is_some_and(|(last, _)| last == from)
            || cluster_view.epoch(self.zone).0 != from.1
        {
            return None;
        }
        let tag = node_tag(cluster_view.owner(self.zone)?);
        let before = self.source.replace((from, tag));
        before.is_none_or(|(_, told)| told != tag).then_some(ServerMessage::Node(tag))
    }

    /// Gives a message if a frame has another standing than the client.
    pub fn follow_instance_status(&mut self, frame: &Frame) -> Option<ServerMessage> {
        (self.instance_status.as_ref() != Some(&frame.instance_status)).then(|| {
            // A slice of the frame would keep its whole batch in memory.
            let instance_status =
                self.instance_status.insert(Bytes::copy_from_slice(&frame.instance_status));
            ServerMessage::InstanceStatus(instance_status.clone())
        })
    }

    /// Notes a frame, and takes from it the parcels that the client has not been sent.
    pub fn handle_frame(
        &mut self,
        now_us: u64,
        frame: &mut Frame,
    ) -> Result<Option<ServerMessage>, Gap> {
        let view = frame.view as u8;
        (self.frame_us, self.starved_us, self.lost) = (now_us, now_us, false);
        self.inputs.consume_through(frame.tick);
        if view.wrapping_sub(self.next_view).cast_signed() >= 0 {
            self.next_view = view.wrapping_add(1);
        }
        let relayed =
            self.relayed.filter(|(known, _)| *known == view).map_or(0, |(_, count)| count);
        let first = relayed.max(frame.reliables_acked);
        let repeated = first.checked_sub(frame.first_reliable).map(|count| count as usize);
        let bodies =
            frame.reliables.split_off(repeated.unwrap_or(usize::MAX).min(frame.reliables.len()));
        // Parcels fill the same link, so the pacer counts them with the tick's first datagram.
        let sizes = bodies.iter().map(|body| body.len() + RELIABLE_OVERHEAD_BYTES);
        let mut reliable_bytes = sizes.reduce(|a, b| a + b).map(|sum| sum + MESSAGE_OVERHEAD_BYTES);
        for (index, datagram) in frame.datagrams.iter().enumerate() {
            let number = (frame.number as u16).wrapping_add(index as u16);
            let bytes = datagram.len() + reliable_bytes.take().unwrap_or(0);
            self.bandwidth.handle_sent(now_us, view, number, bytes);
        }
        repeated.ok_or(Gap)?;
        self.relayed = Some((view, first.saturating_add(bodies.len() as u64)));
        Ok((!bodies.is_empty()).then_some(ServerMessage::Reliables { view, first, bodies }))
    }
}
