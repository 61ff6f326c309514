//! The input buffer: it turns what a client sends into exactly one input for each tick.
//!
//! The inputs themselves have the game's type, so they are all in [`InputBuffers`]. A session and a
//! player each hold an index into that, and so need not be generic.

use std::collections::VecDeque;

use bytes::Bytes;
use zoneweave::{EntityId, Game, PlayerId, State, Tick, codec};
use zoneweave_engine::SubTick;
use zoneweave_proto::{Continuity, Up};
use zoneweave_wire::InputAck;

use super::Session;
use crate::Count;
use crate::zone::context::Context;
use crate::zone::world::GameWorld;

/// For how many ticks a missing input is replaced by the last one.
const HOLD_TICKS: u32 = 6;
/// An input that is later than this is dropped, with any one-shot buttons in it.
const CARRY_TICKS: u64 = 8;
/// More than the gateway's window ever lets through. The newest are dropped.
const MAX_QUEUED: usize = 512;

struct Queued<I> {
    tick: Tick,
    input: I,
    /// How far behind the client drew other entities, in sixteenths of a tick.
    lag: u32,
}

/// The input for one tick.
pub struct Chosen<I> {
    pub input: I,
    /// The time that the player saw, if the input is their own for this tick.
    pub seen: Option<SubTick>,
}

/// Where the input to repeat is.
enum Held {
    Nothing,
    /// It came with a handoff, and has yet to be used. It is in the saved form, which any build reads.
    Encoded(Bytes),
    InBuffers,
}

/// What a player's past inputs mean for the next. It goes with the player from zone to zone.
pub struct InputState {
    /// Where [`InputBuffers`] keeps the input to repeat.
    index: usize,
    held: Held,
    held_for: u32,
    /// The tick of the last input that was taken from a queue, on time or not.
    taken: Tick,
    /// The last tick that an input was chosen for.
    tick: Tick,
    /// Bit `n` says that the tick `n` before `tick` ran with the client's own input.
    applied: u32,
}

impl InputState {
    /// No two players may have the same `index`.
    pub fn new(index: usize, tick: Tick, continuity: Option<&Continuity>) -> Self {
        let fresh =
            InputState { index, held: Held::Nothing, held_for: 0, taken: tick, tick, applied: 0 };
        let Some(Continuity { held, held_for, taken, applied, .. }) = continuity else {
            return fresh;
        };
        let held = Held::Encoded(held.clone());
        InputState { held, held_for: *held_for, taken: Tick(*taken), applied: *applied, ..fresh }
    }

    pub fn index(&self) -> usize {
        self.index
    }

    #[inline]
    pub(super) fn taken(&self) -> Tick {
        self.taken
    }

    #[inline]
    pub(super) fn applied(&self) -> u32 {
        self.applied
    }

    /// Whether the client has been sending inputs lately, so that a missing one counts as missed.
    #[inline]
    pub fn is_active(&self) -> bool {
        self.applied != 0
    }
}

pub struct InputBuffers<G: Game> {
    /// Each session's validated inputs, in order of tick. A detached session's queue stays until
    /// its index is reused, so there are never more queues than the zone has had sessions at once.
    queues: Vec<VecDeque<Queued<G::Input>>>,
    /// Each player's input to repeat.
    held: Vec<G::Input>,
}

impl<G: Game> InputBuffers<G> {
    pub fn new() -> Self {
        InputBuffers { queues: Vec::new(), held: Vec::new() }
    }

    /// Gives a new session an empty queue. It must come before any other call for that session.
    pub fn open_queue(&mut self, session: &Session) {
        while self.queues.len() <= session.input_queue() {
            self.queues.push(VecDeque::new());
        }
        self.queues[session.input_queue()] = VecDeque::new();
    }

    /// Decodes a message's inputs, and queues those that the game finds valid.
    pub fn receive(
        &mut self,
        up: &Up,
        session: &mut Session,
        world: &GameWorld<G>,
        cx: &mut Context,
    ) {
        let id = EntityId::from(PlayerId(up.player));
        let monitor = world.engine().public_world().hook_monitor();
        let queue = &mut self.queues[session.input_queue()];
        for sent in &up.inputs {
            let input = match session.link().read_input(&sent.body) {
                Ok(Some(input)) if monitor.watch(id, || world.game().valid(&input)) => input,
                _ => {
                    cx.counts.bump(Count::InvalidInput);
                    continue;
                }
            };
            let tick = Tick(sent.tick);
            let Err(index) = queue.binary_search_by_key(&tick, |queued| queued.tick) else {
                continue;
            };
            queue.insert(index, Queued { tick, input, lag: sent.lag });
            queue.truncate(MAX_QUEUED);
            // Inputs that come with an attach have waited at the gateway, so their timing means nothing.
            if index + 1 == queue.len() && up.attach.is_none() {
                session.note_timing(tick, up.recovered, cx);
            }
        }
    }

    /// What the next frame says of the client's inputs.
    #[inline]
    pub fn take_ack(&self, session: &mut Session, state: &InputState) -> InputAck {
        let newest = self.queues[session.input_queue()].back().map(|queued| queued.tick);
        session.take_input_ack(newest, state)
    }

    /// Chooses a player's input for a tick: their own, or else the held one, or else zero. Late inputs
    /// are carried into it.
    pub fn choose(
        &mut self,
        game: &G,
        tick: Tick,
        state: &mut InputState,
        session: Option<&Session>,
    ) -> Chosen<G::Input> {
        self.decode_held(state);
        state.applied = state.applied.unbounded_shl(tick.since(state.tick).min(32) as u32);
        state.tick = tick;
        let (mut late, mut own) = (Vec::new(), None);
        while let Some(session) = session
            && let Some(queued) =
                self.queues[session.input_queue()].pop_front_if(|queued| queued.tick <= tick)
        {
            // A gateway repeats inputs until it hears that they were consumed.
            if queued.tick <= state.taken || tick.since(queued.tick) > CARRY_TICKS {
                continue;
            }
            self.hold(state, game.held(&queued.input));
            (state.taken, state.held_for) = (queued.tick, HOLD_TICKS);
            if queued.tick == tick { own = Some(queued) } else { late.push(queued.input) }
        }
        let mut chosen = match own {
            Some(Queued { input, lag, .. }) => {
                state.applied |= 1;
                let seen = SubTick::of(tick).before(u64::from(lag) * SubTick::TICK / 16);
                Chosen { input, seen: Some(seen) }
            }
            None if state.held_for > 0 => {
                state.held_for -= 1;
                Chosen { input: self.held[state.index].clone(), seen: None }
            }
            None => Chosen { input: State::zero(), seen: None },
        };
        for late in &late {
            game.carry(late, &mut chosen.input);
        }
        chosen
    }

    /// The part of a handoff that lets the next zone go on choosing inputs as this one would have.
    pub fn continuity(&mut self, state: &mut InputState) -> Continuity {
        self.decode_held(state);
        let held = match state.held {
            Held::InBuffers => codec::to_save(&self.held[state.index]),
            _ => codec::to_save(&<G::Input as State>::zero()),
        };
        let InputState { held_for, applied, taken, .. } = *state;
        Continuity { held: held.into(), held_for, applied, taken: taken.0, ..Continuity::default() }
    }

    #[inline]
    fn decode_held(&mut self, state: &mut InputState) {
        if let Held::Encoded(bytes) = &state.held {
            match codec::from_save(bytes) {
                Ok(input) => self.hold(state, input),
                Err(_) => (state.held, state.held_for) = (Held::Nothing, 0),
            }
        }
    }

    fn hold(&mut self, state: &mut InputState, input: G::Input) {
        while self.held.len() <= state.index {
            self.held.push(State::zero());
        }
        (self.held[state.index], state.held) = (input, Held::InBuffers);
    }
}
