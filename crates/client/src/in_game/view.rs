//! Follows the server from one view to the next, and acknowledges what has arrived.
//!
//! A zone opens a new view at each handoff, change of map and desync. A view of snapshots is held in a
//! [`Mirror`], and one of rollback or lockstep in a [`SyncReceiver`].

use bytes::Bytes;
use zoneweave::codec::{BitReader, ClientVersion};
use zoneweave::{Game, Tick, ZoneId};
use zoneweave_mirror::{Applied, Change, Mirror, ReceiveError, ReliableReceiver, SyncReceiver};
use zoneweave_wire::forms::ClientRange;
use zoneweave_wire::{Ack, Header, ReliableMessage};

use super::maps::LoadedMap;
use crate::MS;
use crate::clocks::Arrival;

/// A snapshot datagram that was applied.
pub struct Snapshot {
    pub arrival: Arrival,
    pub applied: Applied,
    /// It is the first of its view.
    pub opened: bool,
}

pub struct View<G: Game> {
    mirror: Option<Mirror<G>>,
    /// What the mirror has changed since `take_changes`.
    changes: Vec<Change>,
    /// In rollback and lockstep it takes the mirror's place, from its view's first datagram on.
    receiver: Option<SyncReceiver<G>>,
    /// The receiver has its world, and no datagram yet.
    receiver_is_new: bool,
    /// A rollback or lockstep view that had a desync, perhaps before it could be opened.
    desynced: Option<u8>,
    /// The view had a desync or is too old, and acks ask for a new one.
    abandoned: bool,
    /// While there is no mirror: no view from this tick or before is accepted.
    floor: Tick,
    /// When the highest datagram came.
    arrived_us: u64,
    reliables: ReliableReceiver,
    /// The next map's view, and how many reliable messages it had sent when it was first heard of.
    awaited: Option<(u8, u64)>,
}

impl<G: Game> View<G> {
    pub fn new() -> Self {
        View {
            mirror: None,
            changes: Vec::new(),
            receiver: None,
            receiver_is_new: false,
            desynced: None,
            abandoned: false,
            floor: Tick(0),
            arrived_us: 0,
            reliables: ReliableReceiver::default(),
            awaited: None,
        }
    }

    /// The tick of the newest datagram.
    pub fn tick(&self) -> Tick {
        self.mirror.as_ref().map_or(self.floor, Mirror::tick)
    }

    pub fn mirror(&self) -> Option<&Mirror<G>> {
        self.mirror.as_ref()
    }

    /// The client version of the link to the zone. Rollback and lockstep have the client's own.
    pub fn version(&self) -> ClientVersion {
        self.mirror.as_ref().map_or(ClientVersion(G::CLIENT_VERSION), Mirror::version)
    }

    /// The mirror, and what [`take_changes`](Self::take_changes) would give.
    pub fn changes(&self) -> Option<(&Mirror<G>, &[Change])> {
        Some((self.mirror.as_ref()?, &self.changes))
    }

    /// The mirror, and what it has changed since the last call.
    pub fn take_changes(&mut self) -> Option<(&Mirror<G>, std::vec::Drain<'_, Change>)> {
        Some((self.mirror.as_ref()?, self.changes.drain(..)))
    }

    pub fn receiver(&self) -> Option<&SyncReceiver<G>> {
        self.receiver.as_ref()
    }

    /// The receiver, once it has had a datagram, so that prediction starts from its world.
    pub fn running_receiver(&mut self) -> Option<&mut SyncReceiver<G>> {
        self.receiver.as_mut().filter(|_| !self.receiver_is_new)
    }

    /// The receiver, if it is of this view.
    pub fn receiver_of(&mut self, view: u8) -> Option<&mut SyncReceiver<G>> {
        self.receiver.as_mut().filter(|receiver| receiver.view() == view)
    }

    /// The first tick for which an event may still be on its way.
    pub fn barrier(&self) -> Option<Tick> {
        self.reliables.barrier()
    }

    /// An ack of the newest view, without its delay.
    pub fn base_ack(&self) -> Option<Ack> {
        match (self.desynced, &self.receiver) {
            (Some(view), _) => Some(Ack { view, ..Ack::default() }),
            (None, Some(receiver)) => Some(receiver.ack()),
            (None, None) => self.mirror.as_ref().map(Mirror::ack),
        }
    }

    pub fn ack(&self, now_us: u64) -> Option<Ack> {
        let ack = self.base_ack()?;
        let delay_ms = ((now_us - self.arrived_us) / MS).min(255) as u8;
        Some(Ack {
            delay_ms,
            reliables: self.reliables.count(ack.view),
            reset: self.abandoned,
            ..ack
        })
    }

    /// Asks for a new view after a long gap, unless the world of one has just come.
    pub fn abandon_as_too_old(&mut self) {
        self.abandoned |= !self.receiver_is_new;
    }

    /// Asks for a new view if the mirror is of this one, which has sent a state that cannot be decoded.
    pub fn abandon_mirror_of(&mut self, view: u8) {
        self.abandoned |= self.mirror.as_ref().is_some_and(|mirror| mirror.view() == view);
    }

    /// Asks for a new view in place of this one of rollback or lockstep.
    pub fn abandon_as_desynced(&mut self, view: u8) {
        (self.abandoned, self.desynced) = (true, Some(view));
    }

    /// Whether a datagram opens a view whose first reliable messages have yet to come. Those may hold
    /// events of the previous map, which must play before its entities leave.
    pub fn awaits_reliables(&mut self, datagram: &[u8]) -> bool {
        let header = match Header::decode(&mut BitReader::new(datagram), self.tick()) {
            Ok(header) if header.opening.is_some() => header,
            _ => return false,
        };
        let count = match self.awaited {
            Some((view, count)) if view == header.view => count,
            _ => header.reliables.unwrap_or(0),
        };
        self.awaited = Some((header.view, count));
        self.reliables.count(header.view) < count
    }

    /// Applies a snapshot datagram. One that opens another view replaces the mirror, if it is newer and
    /// comes from the expected `instance`, or from the open world if none is expected.
    pub fn handle_snapshot(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        instance: Option<ZoneId>,
    ) -> Result<Snapshot, ReceiveError> {
        let (newest, input) = (self.tick(), &mut BitReader::new(bytes));
        let header = Header::decode(input, newest)?;
        if let Some(mirror) = &mut self.mirror
            && mirror.view() == header.view
        {
            if self.abandoned {
                return Err(ReceiveError::Stale);
            }
            let ahead = header.number.wrapping_sub(mirror.ack().number).cast_signed();
            let applied = mirror.apply(&header, input, &mut self.changes);
            self.abandoned = applied.is_err_and(|error| error != ReceiveError::Stale);
            let applied = applied?;
            if ahead > 0 {
                self.arrived_us = now_us;
            }
            self.reliables.handle_header(&header);
            let arrival =
                Arrival { header, zone: mirror.zone(), skipped: (ahead.max(1) - 1) as u16 };
            return Ok(Snapshot { arrival, applied, opened: false });
        }
        let expected = instance.and_then(ZoneId::instance);
        let (zone, version) = match header.opening {
            Some(opening) if header.tick > newest && opening.0.instance() == expected => opening,
            _ => return Err(ReceiveError::Stale),
        };
        let mut mirror = Mirror::new(header.view, zone, ClientRange::of::<G>().check(version)?);
        let applied = mirror.apply(&header, input, &mut self.changes)?;
        (self.mirror, self.abandoned, self.arrived_us) = (Some(mirror), false, now_us);
        (self.receiver, self.receiver_is_new, self.desynced) = (None, false, None);
        self.awaited = None;
        self.reliables.clear_barriers();
        self.reliables.handle_header(&header);
        Ok(Snapshot { arrival: Arrival { header, zone, skipped: 0 }, applied, opened: true })
    }

    /// Counts reliable messages, and returns those that are new and complete.
    pub fn handle_reliables(&mut self, view: u8, first: u64, bodies: Vec<Bytes>) -> Vec<Bytes> {
        self.reliables.handle_batch(view, first, bodies, self.mirror.as_ref().map(Mirror::view))
    }

    /// Applies a reliable message that carries state, if the mirror is of its view.
    pub fn apply_reliable(&mut self, view: u8, message: ReliableMessage<G>) {
        if let Some(mirror) = &mut self.mirror
            && mirror.view() == view
        {
            mirror.apply_reliable(message, &mut self.changes);
        }
    }

    /// Opens a view of rollback or lockstep from the message that holds its world.
    pub fn open_sync(
        &mut self,
        view: u8,
        map: &LoadedMap<G>,
        body: &[u8],
    ) -> Result<(), ReceiveError> {
        self.receiver = Some(SyncReceiver::open(view, map.game().clone(), map.mode(), body)?);
        (self.receiver_is_new, self.abandoned, self.desynced) = (true, false, None);
        Ok(())
    }

    /// Gives a rollback or lockstep datagram to the receiver, if that is of the expected `instance`.
    /// Also says whether the datagram is the receiver's first.
    pub fn handle_sync_datagram(
        &mut self,
        now_us: u64,
        bytes: &[u8],
        instance: Option<ZoneId>,
    ) -> Result<(Arrival, bool), ReceiveError> {
        let receiver = match &mut self.receiver {
            Some(receiver) if !self.abandoned => receiver,
            _ => return Err(ReceiveError::Stale),
        };
        let (received, zone) = (receiver.handle_datagram(bytes)?, receiver.world().setting().zone);
        if Some(zone) != instance {
            return Err(ReceiveError::Stale);
        }
        self.floor = self.tick().max(received.header.tick);
        (self.mirror, self.arrived_us) = (None, now_us);
        self.reliables.clear_barriers();
        let arrival = Arrival { header: received.header, zone, skipped: received.skipped };
        Ok((arrival, std::mem::take(&mut self.receiver_is_new)))
    }
}
