//! What has arrived for a rollback or lockstep view and is not yet applied, still encoded.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::{Mode, Tick};
use zoneweave_wire::full_sync::{self, MAX_KEPT, NO_GAP, Piece};
use zoneweave_wire::{Ack, Header};

use crate::ReceiveError;

/// A rollback or lockstep datagram that was accepted.
pub struct Received {
    /// Its header.
    pub header: Header,
    /// How many datagrams just before it have not come.
    pub skipped: u16,
}

/// The next thing to apply to the world.
pub enum Confirmed {
    TickLog(Bytes),
    /// The delta of the checkpoint for this tick.
    Checkpoint(Tick, Vec<u8>),
}

/// Puts tick logs in order, and joins the pieces of checkpoints.
///
/// `checked` in its methods is the last tick at which the world passed a hash check.
pub struct SyncInbox {
    view: u8,
    mode: Mode,
    /// The newest datagram's number and tick.
    newest: Option<(u16, Tick)>,
    /// For lockstep: the number of the next tick log to apply.
    next: u64,
    /// For lockstep: how many tick logs the server has said that there are.
    announced: u64,
    /// For lockstep: the tick logs from `next` on, by number.
    tick_logs: BTreeMap<u64, Bytes>,
    /// For rollback: the newest checkpoint of which any piece has come, and its pieces.
    pieces_tick: Tick,
    pieces: Vec<Option<Bytes>>,
}

impl SyncInbox {
    /// For a view that opened after `count` tick logs.
    pub fn new(view: u8, mode: Mode, count: u64) -> SyncInbox {
        SyncInbox {
            view,
            mode,
            newest: None,
            next: count,
            announced: count,
            tick_logs: BTreeMap::new(),
            pieces_tick: Tick(0),
            pieces: Vec::new(),
        }
    }

    pub fn view(&self) -> u8 {
        self.view
    }

    pub fn handle_tick_log(&mut self, body: &[u8]) -> Result<(), ReceiveError> {
        let (number, tick_log) = full_sync::read_tick_log_message(body)?;
        self.keep_tick_log(number, tick_log);
        Ok(())
    }

    pub fn handle_checkpoint(&mut self, body: &[u8], checked: Tick) -> Result<(), ReceiveError> {
        let (tick, bytes) = full_sync::read_checkpoint_message(body)?;
        self.keep_piece(tick, Piece { index: 0, count: 1, bytes }, checked);
        Ok(())
    }

    pub fn handle_datagram(
        &mut self,
        bytes: &[u8],
        checked: Tick,
    ) -> Result<Received, ReceiveError> {
        let (number, near) = self.newest.unwrap_or((u16::MAX, checked));
        let (header, mut body) = full_sync::read_datagram(bytes, near)?;
        if header.view != self.view {
            return Err(ReceiveError::Stale);
        }
        if self.mode == Mode::Lockstep {
            let end = full_sync::read_lockstep_body(&mut body, self.announced, |number, log| {
                self.keep_tick_log(number, log)
            })?;
            self.announced = self.announced.max(end);
        } else if let Some(piece) = full_sync::read_rollback_body(&mut body)? {
            self.keep_piece(header.tick, piece, checked);
        }
        let ahead = header.number.wrapping_sub(number).cast_signed();
        if ahead > 0 || self.newest.is_none() {
            self.newest = Some((header.number, header.tick));
        }
        Ok(Received { header, skipped: (ahead.max(1) - 1) as u16 })
    }

    /// Takes the next tick log if it has come, or a checkpoint if all of its pieces have.
    pub fn pop(&mut self) -> Option<Confirmed> {
        if let Some(tick_log) = self.tick_logs.remove(&self.next) {
            self.next += 1;
            return Some(Confirmed::TickLog(tick_log));
        }
        let is_complete = !self.pieces.is_empty() && self.pieces.iter().all(Option::is_some);
        is_complete.then(|| {
            let delta = self.pieces.drain(..).flatten().flatten().collect();
            Confirmed::Checkpoint(self.pieces_tick, delta)
        })
    }

    pub fn ack(&self, checked: Tick) -> Ack {
        let earlier = match self.mode {
            Mode::Lockstep if self.next < self.announced => self.next as u32,
            Mode::Lockstep => NO_GAP,
            _ => checked.0 as u32,
        };
        let number = self.newest.map_or(u16::MAX, |(number, _)| number);
        Ack { view: self.view, number, earlier, ..Ack::default() }
    }

    fn keep_tick_log(&mut self, number: u64, tick_log: Bytes) {
        if !tick_log.is_empty() && (self.next..self.next + 4 * MAX_KEPT as u64).contains(&number) {
            self.tick_logs.insert(number, tick_log);
        }
    }

    fn keep_piece(&mut self, tick: Tick, piece: Piece, checked: Tick) {
        if tick > self.pieces_tick.max(checked) {
            (self.pieces_tick, self.pieces) = (tick, vec![None; piece.count]);
        }
        if tick == self.pieces_tick
            && let Some(entry) = self.pieces.get_mut(piece.index)
        {
            *entry = Some(piece.bytes);
        }
    }
}
