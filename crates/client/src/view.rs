//! Follows the server from one view to the next, and keeps count of each view's parcels.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::codec::BitReader;
use zoneweave::{Game, Tick, ZoneId};
use zoneweave_mirror::{Applied, Change, Mirror, ReceiveError};
use zoneweave_wire::{Ack, Assembler, Header};

use crate::MS;

const MAX_BARRIERS: usize = 256;

/// A datagram that was applied.
pub struct Snapshot {
    pub header: Header,
    pub applied: Applied,
    /// It is the first of its view.
    pub opened: bool,
    /// How many datagrams just before it have not come.
    pub skipped: u16,
}

pub struct View<G: Game> {
    pub mirror: Option<Mirror<G>>,
    /// The mirror is wrong or too old, and a new view has been asked for.
    pub abandoned: bool,
    /// No view from before this tick is taken up.
    floor: Tick,
    /// When the highest datagram came.
    pub arrived_us: u64,
    /// The view that the reliable stream has reached, and how many of its parcels have come.
    reliables: (u8, u64),
    assembler: Assembler,
    /// Ticks whose snapshots speak of parcels that have not come, each with how many there are.
    barriers: VecDeque<(Tick, u64)>,
    /// The view of another map, and how many parcels it had when it was first heard of.
    awaited: Option<(u8, u64)>,
}

impl<G: Game> View<G> {
    pub fn new() -> Self {
        View {
            mirror: None,
            abandoned: false,
            floor: Tick(0),
            arrived_us: 0,
            reliables: (0, 0),
            assembler: Assembler::default(),
            barriers: VecDeque::new(),
            awaited: None,
        }
    }

    pub fn tick(&self) -> Tick {
        self.mirror.as_ref().map_or(self.floor, Mirror::tick)
    }

    /// Gives way to a view of rollback or lockstep, which has got to this tick.
    pub fn close(&mut self, tick: Tick) {
        (self.floor, self.mirror) = (self.tick().max(tick), None);
        self.barriers.clear();
    }

    /// Whether a datagram opens a view whose first parcels have yet to come. They may hold events of
    /// the last map, which must play before its entities leave.
    pub fn awaits_reliables(&mut self, datagram: &[u8]) -> bool {
        let header = Header::decode(&mut BitReader::new(datagram), self.tick()).ok();
        let Some(header) = header.filter(|header| header.opening.is_some()) else { return false };
        self.awaited.take_if(|(view, _)| *view != header.view);
        let (view, count) =
            *self.awaited.get_or_insert((header.view, header.reliables.unwrap_or(0)));
        self.reliables_of(view) < count
    }

    /// Applies a snapshot datagram. One of another view replaces the mirror, if it is newer and is of
    /// the instance that is expected, or of none if none is.
    pub fn handle_datagram(
        &mut self,
        now_us: u64,
        (bytes, instance): (&[u8], Option<ZoneId>),
        changes: &mut Vec<Change>,
    ) -> Result<Snapshot, ReceiveError> {
        let input = &mut BitReader::new(bytes);
        let (newest, header) = (self.tick(), Header::decode(input, self.tick())?);
        if let Some(mirror) = self.mirror.as_mut().filter(|mirror| mirror.view() == header.view) {
            if self.abandoned {
                return Err(ReceiveError::Stale);
            }
            let ahead = header.number.wrapping_sub(mirror.ack().number).cast_signed();
            let applied = mirror.apply(&header, input, changes);
            self.abandoned = applied.is_err_and(|error| error != ReceiveError::Stale);
            let applied = applied?;
            if ahead > 0 {
                self.arrived_us = now_us;
            }
            self.note_reliables(&header);
            return Ok(Snapshot {
                header,
                applied,
                opened: false,
                skipped: (ahead.max(1) - 1) as u16,
            });
        }
        let expected = |zone: &ZoneId| zone.instance() == instance.and_then(ZoneId::instance);
        let zone = header
            .opening
            .filter(|zone| header.tick > newest && expected(zone))
            .ok_or(ReceiveError::Stale)?;
        let mut mirror = Mirror::new(header.view, zone);
        let applied = mirror.apply(&header, input, changes)?;
        (self.mirror, self.abandoned, self.arrived_us) = (Some(mirror), false, now_us);
        self.awaited = None;
        self.barriers.clear();
        self.note_reliables(&header);
        Ok(Snapshot { header, applied, opened: true, skipped: 0 })
    }

    fn reliables_of(&self, view: u8) -> u64 {
        if self.reliables.0 == view { self.reliables.1 } else { 0 }
    }

    fn note_reliables(&mut self, header: &Header) {
        let known =
            self.barriers.back().map_or(self.reliables_of(header.view), |(_, count)| *count);
        if let Some(count) = header.reliables.filter(|count| *count > known) {
            let full = self.barriers.len() == MAX_BARRIERS;
            let tick = self.barriers.pop_back_if(|_| full).map_or(header.tick, |(tick, _)| tick);
            self.barriers.push_back((tick, count));
        }
    }

    /// Counts parcels, and returns those that have not come before and are now whole.
    pub fn handle_reliables(&mut self, view: u8, first: u64, bodies: Vec<Bytes>) -> Vec<Bytes> {
        let (had, end) = (self.reliables_of(view), first.saturating_add(bodies.len() as u64));
        if self.reliables.0 != view {
            self.assembler = Assembler::default();
        }
        self.reliables = (view, had.max(end));
        if self.mirror.as_ref().is_some_and(|mirror| mirror.view() == view) {
            while self.barriers.pop_front_if(|(_, count)| *count <= end).is_some() {}
        }
        let repeated = had.saturating_sub(first).min(bodies.len() as u64) as usize;
        bodies.into_iter().skip(repeated).filter_map(|body| self.assembler.push(body)).collect()
    }

    /// The first tick for which an event may still be on its way.
    pub fn barrier(&self) -> Option<Tick> {
        self.barriers.front().map(|(tick, _)| *tick)
    }

    /// Completes the ack of the mirror, or of a view that has taken its place.
    pub fn ack(&self, now_us: u64, other: Option<Ack>) -> Option<Ack> {
        let ack = other.or_else(|| self.mirror.as_ref().map(Mirror::ack))?;
        let delay_ms = ((now_us - self.arrived_us) / MS).min(255) as u8;
        Some(Ack { delay_ms, reliables: self.reliables_of(ack.view), reset: self.abandoned, ..ack })
    }
}
