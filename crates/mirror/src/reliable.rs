//! The client's end of the reliable channel: counts a view's messages, drops repeats and joins pieces.
//!
//! Datagrams can overtake reliable messages. Each snapshot's header says how many messages were sent
//! before it, so the client knows from which tick on an event may still be on its way.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::Tick;
use zoneweave_wire::Header;
use zoneweave_wire::pieces::Assembler;

const MAX_BARRIERS: usize = 256;

/// Receives the reliable messages of one view after another.
#[derive(Default)]
pub struct ReliableReceiver {
    /// The view that the stream has reached.
    view: u8,
    /// How many of that view's messages have come.
    count: u64,
    assembler: Assembler,
    /// The ticks of snapshots that overtook messages, each with the count that the snapshot stated.
    barriers: VecDeque<(Tick, u64)>,
}

impl ReliableReceiver {
    /// How many of a view's messages have come.
    pub fn count(&self, view: u8) -> u64 {
        if self.view == view { self.count } else { 0 }
    }

    /// Takes consecutive messages, of which `first` came before, and returns those that are new and
    /// complete. `mirrored` is the view whose headers are being passed to this receiver.
    pub fn handle_batch(
        &mut self,
        view: u8,
        first: u64,
        bodies: Vec<Bytes>,
        mirrored: Option<u8>,
    ) -> Vec<Bytes> {
        let (had, end) = (self.count(view), first.saturating_add(bodies.len() as u64));
        if self.view != view {
            self.assembler = Assembler::default();
        }
        (self.view, self.count) = (view, had.max(end));
        if mirrored == Some(view) {
            while self.barriers.pop_front_if(|(_, count)| *count <= end).is_some() {}
        }
        let repeated = had.saturating_sub(first).min(bodies.len() as u64) as usize;
        bodies.into_iter().skip(repeated).filter_map(|body| self.assembler.push(body)).collect()
    }

    /// Notes whether an applied snapshot has overtaken any messages.
    pub fn handle_header(&mut self, header: &Header) {
        let known = self.barriers.back().map_or(self.count(header.view), |(_, count)| *count);
        if let Some(count) = header.reliables.filter(|count| *count > known) {
            let full = self.barriers.len() == MAX_BARRIERS;
            let tick = self.barriers.pop_back_if(|_| full).map_or(header.tick, |(tick, _)| tick);
            self.barriers.push_back((tick, count));
        }
    }

    /// The first tick for which an event may still be on its way.
    pub fn barrier(&self) -> Option<Tick> {
        self.barriers.front().map(|(tick, _)| *tick)
    }

    /// Stops waiting for the messages of a view that has been replaced.
    pub fn clear_barriers(&mut self) {
        self.barriers.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeats_are_dropped_and_a_barrier_stands_until_the_overtaken_messages_have_come() {
        let bodies = |bytes: &[u8]| Vec::from_iter(bytes.iter().map(|b| Bytes::from(vec![0, *b])));
        let mut receiver = ReliableReceiver::default();
        receiver.handle_header(&Header {
            view: 1,
            number: 0,
            tick: Tick(9),
            opening: None,
            reliables: Some(3),
            input_ack: Default::default(),
        });
        assert_eq!(receiver.handle_batch(1, 0, bodies(b"ab"), Some(1)), bodies(b"ab"));
        assert_eq!(receiver.barrier(), Some(Tick(9)));
        assert_eq!(receiver.handle_batch(1, 1, bodies(b"bc"), Some(1)), bodies(b"c"));
        assert_eq!((receiver.barrier(), receiver.count(1), receiver.count(2)), (None, 3, 0));
    }
}
