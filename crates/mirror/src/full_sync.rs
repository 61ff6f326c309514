//! The client's side: its own copy of the world, checked against the server's hashes.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::codec::{self, BitReader, DecodeError};
use zoneweave::{EntityId, Game, Mode, State, Tick};
use zoneweave_engine::{Setting, TickLog, World};
use zoneweave_wire::full_sync::{Checkpoint, MAX_KEPT, MAX_PIECES, NO_GAP};
use zoneweave_wire::reliable::kind;
use zoneweave_wire::{Ack, Header, expand_tick};

use crate::ReceiveError;

/// How many letters a guessed tick may send. The server has the last word.
const GUESSED_ROOM: usize = 8192;

type Outcome<T> = Result<T, ReceiveError>;

/// A datagram that was taken in.
pub struct Heard {
    /// Its header.
    pub header: Header,
    /// How many datagrams just before it have not come.
    pub skipped: u16,
}

/// What a parcel holds.
pub enum Contents<'a, G: Game> {
    /// The world, for [`SyncReceiver::open`].
    World,
    /// A turn, for [`SyncReceiver::handle_tick_log`].
    TickLog,
    /// A state of rollback, for [`SyncReceiver::handle_state`].
    State,
    /// An event or a notice of dropped ones, for [`ReliableMessage::decode`](zoneweave_wire::ReliableMessage::decode).
    Event(&'a [u8]),
    /// A spectator's own state, which is not in the world, or `None` if it is too large to send.
    Spectator(Option<(G::Public, G::Private)>),
}

impl<'a, G: Game> Contents<'a, G> {
    /// Looks into a parcel.
    pub fn of(body: &'a [u8]) -> Outcome<Self> {
        Ok(match body {
            [kind::WORLD, ..] => Contents::World,
            [kind::TICK_LOG, ..] => Contents::TickLog,
            [kind::CHECKPOINT, ..] => Contents::State,
            [kind::EVENT | kind::MISSED, ..] => Contents::Event(body),
            [kind::SPECTATOR, state @ ..] => Contents::Spectator(codec::from_wire(state)?),
            _ => return Err(DecodeError::Invalid("kind").into()),
        })
    }
}

/// One view of a whole instance. After any error but [`ReceiveError::Stale`], ask for another.
pub struct SyncReceiver<G: Game> {
    view: u8,
    mode: Mode,
    game: Arc<G>,
    /// In lockstep it is as confirmed. In rollback it is so only until [`guess`](SyncReceiver::guess).
    world: World<G>,
    /// The last tick whose hash was checked, and that hash as worked out here.
    checked: (Tick, u64),
    /// The newest datagram's number and tick.
    newest: Option<(u16, Tick)>,
    /// For lockstep: how many turns were applied, the last of those, and later ones that have come.
    count: u64,
    last: TickLog<G>,
    tick_logs: BTreeMap<u64, Bytes>,
    /// How many turns the server has said that there are.
    told: u64,
    /// For rollback: the states that the next may build on, and the pieces of one on its way.
    checkpoints: VecDeque<Checkpoint<G>>,
    pieces: (Tick, Vec<Option<Bytes>>),
    wrecked: bool,
}

fn to_world<G: Game>(
    checkpoint: &Checkpoint<G>,
    game: &Arc<G>,
    setting: Setting,
) -> Outcome<(World<G>, u64)> {
    let world = checkpoint.snapshot.to_world(game.clone(), setting)?;
    let hash = world.hash();
    (hash == checkpoint.hash || cfg!(fuzzing)).then_some((world, hash)).ok_or(ReceiveError::Desync)
}

impl<G: Game> SyncReceiver<G> {
    /// From the parcel that holds the world.
    pub fn open(view: u8, (game, mode): (Arc<G>, Mode), body: &[u8]) -> Outcome<Self> {
        let input = &mut BitReader::new(body);
        let (_, count): (u8, u64) = State::decode(input)?;
        if count >> 40 != 0 {
            return Err(DecodeError::Invalid("turn").into());
        }
        let (setting, last) = (Setting::read(input)?, TickLog::read(&TickLog::default(), input)?);
        let checkpoint = Checkpoint::read(None, input)?;
        let (world, hash) = to_world(&checkpoint, &game, setting)?;
        Ok(SyncReceiver {
            view,
            mode,
            game,
            checked: (world.tick(), hash),
            world,
            newest: None,
            count,
            last,
            tick_logs: BTreeMap::new(),
            told: count,
            checkpoints: VecDeque::from_iter((mode == Mode::Rollback).then_some(checkpoint)),
            pieces: Default::default(),
            wrecked: false,
        })
    }

    /// Its view's number.
    pub fn view(&self) -> u8 {
        self.view
    }

    /// The world.
    pub fn world(&mut self) -> &mut World<G> {
        &mut self.world
    }

    /// The last tick at which its world was found to have the server's hash, and that hash.
    pub fn checked(&self) -> (Tick, u64) {
        self.checked
    }

    /// Takes a parcel that holds a turn.
    pub fn handle_tick_log(&mut self, body: &[u8]) -> Outcome<()> {
        let input = &mut BitReader::new(body);
        let (_, number): (u8, u64) = State::decode(input)?;
        self.keep_turn(number, input.blob()?);
        Ok(())
    }

    /// Takes a parcel that holds a state, which the next [`advance`](SyncReceiver::advance) restores.
    pub fn handle_state(&mut self, body: &[u8]) -> Outcome<()> {
        let input = &mut BitReader::new(body);
        let (_, tick): (u8, Tick) = State::decode(input)?;
        self.keep_piece(tick, (0, 1), input.blob()?)
    }

    /// Takes a datagram of the [`KIND`](super::KIND). Then call [`advance`](SyncReceiver::advance).
    pub fn handle_datagram(&mut self, bytes: &[u8]) -> Outcome<Heard> {
        let input = &mut BitReader::new(bytes.get(1..).unwrap_or_default());
        let (number, near) = self.newest.unwrap_or((u16::MAX, self.checked.0));
        let header = Header::decode(input, near)?;
        if header.view != self.view {
            return Err(ReceiveError::Stale);
        }
        if self.mode == Mode::Lockstep {
            let end = expand_tick(input.bits(16)? as u16, Tick(self.told)).0;
            self.told = self.told.max(end);
            for number in end.saturating_sub(input.bits(2)?)..end {
                self.keep_turn(number, input.blob()?);
            }
        } else if let count @ 1.. = input.number(0)? {
            self.keep_piece(header.tick, (input.number(0)?, count), input.blob()?)?;
        }
        input.finish()?;
        let ahead = header.number.wrapping_sub(number).cast_signed();
        if ahead > 0 || self.newest.is_none() {
            self.newest = Some((header.number, header.tick));
        }
        Ok(Heard { header, skipped: (ahead.max(1) - 1) as u16 })
    }

    fn keep_turn(&mut self, number: u64, tick_log: Bytes) {
        if !tick_log.is_empty() && (self.count..self.count + 4 * MAX_KEPT as u64).contains(&number)
        {
            self.tick_logs.insert(number, tick_log);
        }
    }

    fn keep_piece(
        &mut self,
        tick: Tick,
        (index, count): (usize, usize),
        piece: Bytes,
    ) -> Outcome<()> {
        if index >= count || count > MAX_PIECES {
            return Err(DecodeError::Invalid("piece").into());
        }
        if tick > self.pieces.0.max(self.checked.0) {
            self.pieces = (tick, vec![None; count]);
        }
        if let Some(place) = self.pieces.1.get_mut(index).filter(|_| tick == self.pieces.0) {
            *place = Some(piece);
        }
        Ok(())
    }

    /// Moves the world on to the next confirmed turn or state, and says whether there was one.
    pub fn advance(&mut self) -> Outcome<bool> {
        if let Some(tick_log) = self.tick_logs.remove(&self.count) {
            self.apply_turn(&tick_log)?;
        } else if !self.pieces.1.is_empty() && self.pieces.1.iter().all(Option::is_some) {
            let state: Vec<u8> = self.pieces.1.drain(..).flatten().flatten().collect();
            self.restore(&state)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn apply_turn(&mut self, bytes: &[u8]) -> Outcome<()> {
        let input = &mut BitReader::new(bytes);
        let stated = input.flag()?.then(|| input.bits(64)).transpose()?;
        (self.last, self.count) = (TickLog::read(&self.last, input)?, self.count + 1);
        input.finish()?;
        // The server ran this turn, so a panic shows that the worlds differ.
        catch_unwind(AssertUnwindSafe(|| self.world.apply(&self.last)))
            .map_err(|_| ReceiveError::Desync)??;
        if let Some(stated) = stated {
            let hash = self.world.hash();
            self.checked = (hash == stated)
                .then_some((self.world.tick(), hash))
                .ok_or(ReceiveError::Desync)?;
        }
        Ok(())
    }

    fn restore(&mut self, state: &[u8]) -> Outcome<()> {
        let input = &mut BitReader::new(state);
        let based_on = self.pieces.0 - u64::decode(input)?;
        while self
            .checkpoints
            .pop_front_if(|checkpoint| checkpoint.snapshot.tick() < based_on)
            .is_some()
        {}
        let base =
            self.checkpoints.front().filter(|checkpoint| checkpoint.snapshot.tick() == based_on);
        let checkpoint =
            Checkpoint::read(Some(base.ok_or(DecodeError::Invalid("baseline"))?), input)?;
        let (world, hash) = to_world(&checkpoint, &self.game, self.world.setting().clone())?;
        (self.checked, self.world, self.wrecked) = ((world.tick(), hash), world, false);
        // The first is the one that the server builds on, and it never goes back to an old one.
        if self.checkpoints.len() == MAX_KEPT {
            self.checkpoints.remove(1);
        }
        self.checkpoints.push_back(checkpoint);
        Ok(())
    }

    /// For rollback: runs a tick with one player's input, and with each other's last held.
    ///
    /// A guess may lead where the server never goes, so after a panic it waits for the next state.
    pub fn guess(&mut self, tick: Tick, me: EntityId, own: &G::Input) {
        self.wrecked =
            self.wrecked || catch_unwind(AssertUnwindSafe(|| self.step(tick, me, own))).is_err();
    }

    fn step(&mut self, tick: Tick, me: EntityId, own: &G::Input) {
        self.world.begin(tick, GUESSED_ROOM);
        self.world.deliver_queue();
        self.world.start_if_due();
        for (id, last) in
            self.checkpoints.back().into_iter().flat_map(|checkpoint| &checkpoint.inputs)
        {
            let input = if *id == me { own.clone() } else { self.game.held(last) };
            self.world.input(*id, tick, &input, None);
        }
        self.world.finish();
    }

    /// What it has. Its `earlier` is the tick of the last state, or the first turn that it lacks.
    pub fn ack(&self) -> Ack {
        let earlier = match self.mode {
            Mode::Lockstep if self.count < self.told => self.count as u32,
            Mode::Lockstep => NO_GAP,
            _ => self.checked.0.0 as u32,
        };
        let number = self.newest.map_or(u16::MAX, |(number, _)| number);
        Ack { view: self.view, number, earlier, ..Ack::default() }
    }
}
