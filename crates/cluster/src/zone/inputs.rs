//! Turns what a client sends into exactly one input for each tick.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::{Game, State, Tick, codec};
use zoneweave_engine::SubTick;
use zoneweave_proto::Continuity;

/// For how many ticks a missing input is replaced by the last one.
const HOLD_TICKS: u32 = 6;
/// An input later than this is forgotten, one-shot buttons and all.
const CARRY_TICKS: u64 = 8;
/// More than the gateway's window ever lets through. The newest are dropped.
const MAX_QUEUED: usize = 512;

struct Queued<I> {
    tick: Tick,
    input: I,
    lag: u32,
}

/// A session's validated inputs, in order of tick.
pub struct InputQueue<G: Game>(VecDeque<Queued<G::Input>>);

impl<G: Game> InputQueue<G> {
    pub fn new() -> Self {
        InputQueue(VecDeque::new())
    }

    /// Adds an input unless it has one for that tick, and says whether it is now the newest.
    pub fn push(&mut self, tick: Tick, input: G::Input, lag: u32) -> bool {
        let Err(index) = self.0.binary_search_by_key(&tick, |queued| queued.tick) else {
            return false;
        };
        self.0.insert(index, Queued { tick, input, lag });
        self.0.truncate(MAX_QUEUED);
        index + 1 == self.0.len()
    }

    pub fn newest(&self) -> Option<Tick> {
        self.0.back().map(|queued| queued.tick)
    }
}

/// The input for one tick.
pub struct Chosen<I> {
    pub input: I,
    /// What the player saw, if the input is their own.
    pub seen: Option<SubTick>,
}

/// What a player's past inputs mean for the next.
pub struct InputState<G: Game> {
    held: G::Input,
    held_for: u32,
    /// The tick of the last input taken from a queue, on time or not.
    taken: Tick,
    /// The last tick chosen for. Bit `n` of `applied` is for the tick `n` before it.
    tick: Tick,
    pub applied: u32,
}

impl<G: Game> InputState<G> {
    pub fn new(tick: Tick, continuity: Option<&Continuity>) -> Self {
        let held = continuity.and_then(|c| Some((codec::from_wire(&c.held).ok()?, c.held_for)));
        let (held, held_for) = held.unwrap_or((State::zero(), 0));
        let (taken, applied) = continuity.map_or((tick, 0), |c| (Tick(c.taken), c.applied));
        InputState { held, held_for, taken, tick, applied }
    }

    pub fn continuity(&self, fingerprint: u64, events: Vec<Bytes>) -> Continuity {
        let (held, held_for) = (codec::to_wire(&self.held).into(), self.held_for);
        Continuity {
            fingerprint,
            held,
            held_for,
            applied: self.applied,
            taken: self.taken.0,
            events,
            events_only: false,
        }
    }

    pub fn taken(&self) -> Tick {
        self.taken
    }

    /// Whether the client has been sending inputs lately, so that a missing one is a miss.
    pub fn is_active(&self) -> bool {
        self.applied != 0
    }

    pub fn choose(
        &mut self,
        game: &G,
        tick: Tick,
        queue: Option<&mut InputQueue<G>>,
    ) -> Chosen<G::Input> {
        self.applied = self.applied.unbounded_shl(tick.since(self.tick).min(32) as u32);
        self.tick = tick;
        let (mut late, mut own) = (Vec::new(), None);
        let mut queue = queue.map(|queue| &mut queue.0);
        while let Some(queued) = queue.as_mut().and_then(|q| q.pop_front_if(|q| q.tick <= tick)) {
            // A gateway repeats inputs that were consumed if it has not heard that they were.
            if queued.tick <= self.taken || tick.since(queued.tick) > CARRY_TICKS {
                continue;
            }
            (self.taken, self.held, self.held_for) =
                (queued.tick, game.held(&queued.input), HOLD_TICKS);
            if queued.tick == tick { own = Some(queued) } else { late.push(queued.input) }
        }
        let mut chosen = match own {
            Some(Queued { input, lag, .. }) => {
                self.applied |= 1;
                let seen = SubTick::of(tick).before(u64::from(lag) * SubTick::TICK / 16);
                Chosen { input, seen: Some(seen) }
            }
            None if self.held_for > 0 => {
                self.held_for -= 1;
                Chosen { input: self.held.clone(), seen: None }
            }
            None => Chosen { input: State::zero(), seen: None },
        };
        late.iter().for_each(|late| game.carry(late, &mut chosen.input));
        chosen
    }
}
