//! What a [`Harness`](super::Harness) reports of the hooks that it has run.

use std::fmt;

use zoneweave::{EntityId, Game, LimitError, LogLevel, State, Tick, codec};
use zoneweave_engine::{Audience, Delivery, Effects, Instrument, Remote, Sample, World};
use zoneweave_wire::CommandFailure;

/// Mail with its addresses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter<M> {
    /// Who sent it.
    pub from: EntityId,
    /// Whom it is for.
    pub to: EntityId,
    /// What it says.
    pub mail: M,
}

/// An entry that a hook has [recorded](zoneweave::Zone::record) for the ledger.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    /// Whose hook recorded it. A [`Site`](zoneweave::Site) has no entity.
    pub entity: Option<EntityId>,
    /// The tick of that hook.
    pub tick: Tick,
    saved: Vec<u8>,
}

impl Recorded {
    /// Its value, if all of it fits this type.
    pub fn entry<T: State>(&self) -> Option<T> {
        codec::from_whole_save(&self.saved).ok()
    }
}

/// What all hooks did during one call of a [`Harness`](super::Harness). Each list is in order of time,
/// except that within a tick, what is from or for a named entity and what is told far may come last.
///
/// A hook that was undone is listed in [`undone`](Outcome::undone), and nothing that it asked for is
/// listed.
#[non_exhaustive]
pub struct Outcome<G: Game> {
    /// The mail that [`send`](zoneweave::Zone::send), `send_named` and `post` accepted, whether or not its entity
    /// exists. Mail to a name has the name's id.
    pub sent: Vec<Letter<G::Mail>>,
    /// The mail that [`tell`](zoneweave::Zone::tell) and `tell_far` accepted, whether or not its entity exists.
    pub told: Vec<Letter<G::Mail>>,
    /// Sent mail that neither its entity nor its sender could take. A cluster keeps it for an operator.
    pub dead_letters: Vec<Letter<G::Mail>>,
    /// What each player's client was told of a command.
    pub replies: Vec<(EntityId, Result<G::Reply, CommandFailure>)>,
    /// Each request to [`call`](zoneweave::Zone::call), with its caller.
    pub calls: Vec<(EntityId, G::Mail)>,
    /// Each event of [`emit`](zoneweave::Zone::emit), with its entity.
    pub emitted: Vec<(EntityId, G::Event)>,
    /// Each event of [`notify`](zoneweave::Zone::notify), with its entity.
    pub notified: Vec<(EntityId, G::Event)>,
    /// Each event of [`broadcast`](zoneweave::Zone::broadcast), with its entity.
    pub broadcast: Vec<(EntityId, G::Event)>,
    /// The entities that [`Zone::spawn`](zoneweave::Zone::spawn) and `try_spawn` made.
    pub spawned: Vec<EntityId>,
    /// The entities that despawned, and the transient named ones that ended. Those that despawned in one tick
    /// are in order of id.
    pub despawned: Vec<EntityId>,
    /// Each hook that was [undone](LimitError): its entity, and why.
    pub undone: Vec<(EntityId, LimitError)>,
    /// The entries for the ledger. See [`entries`](Outcome::entries).
    pub recorded: Vec<Recorded>,
    /// Each player whose session was [ended](zoneweave::Zone::end_session), with the reason.
    pub ended_sessions: Vec<(EntityId, String)>,
    /// The lines of the [log](zoneweave::Zone::log), those of undone hooks too.
    pub logged: Vec<(LogLevel, String)>,
    samples: Vec<Sample>,
}

impl<G: Game> Outcome<G> {
    pub(super) fn new() -> Self {
        Outcome {
            sent: Vec::new(),
            told: Vec::new(),
            dead_letters: Vec::new(),
            replies: Vec::new(),
            calls: Vec::new(),
            emitted: Vec::new(),
            notified: Vec::new(),
            broadcast: Vec::new(),
            spawned: Vec::new(),
            despawned: Vec::new(),
            undone: Vec::new(),
            recorded: Vec::new(),
            ended_sessions: Vec::new(),
            logged: Vec::new(),
            samples: Vec::new(),
        }
    }

    /// The values of those entries for the ledger that fit this type.
    pub fn entries<T: State>(&self) -> Vec<T> {
        self.recorded.iter().filter_map(Recorded::entry).collect()
    }

    /// How much hooks have [counted](zoneweave::Zone::count) under a name.
    pub fn counted(&self, name: &str) -> u64 {
        self.values(Instrument::Counter, name).into_iter().fold(0, u64::saturating_add)
    }

    /// The values that hooks have [observed](zoneweave::Zone::observe) under a name.
    pub fn observed(&self, name: &str) -> Vec<u64> {
        self.values(Instrument::Histogram, name)
    }

    fn values(&self, instrument: Instrument, name: &str) -> Vec<u64> {
        let is_wanted = |sample: &&Sample| (sample.instrument, sample.name) == (instrument, name);
        self.samples.iter().filter(is_wanted).map(|sample| sample.value).collect()
    }

    /// Takes a world's entries, log lines and metrics.
    pub(super) fn add_reports(&mut self, world: &mut World<G>) {
        for entry in world.take_entries() {
            self.recorded.push(Recorded {
                entity: entry.entity,
                tick: entry.tick,
                saved: entry.saved,
            });
        }
        let telemetry = world.take_telemetry();
        self.logged.extend(telemetry.lines.into_iter().map(|line| (line.level, line.text)));
        self.samples.extend(telemetry.samples);
    }

    /// Adds the effects of a finished tick. It leaves the letters in them, to be delivered.
    pub(super) fn add(&mut self, effects: &mut Effects<G>) {
        let remote = effects.remote.iter().filter_map(|remote| match remote {
            Remote::Letter { letter, .. } => Some(letter),
            Remote::Reply { .. } => None,
        });
        for letter in effects.letters.iter().chain(remote) {
            let (from, to, mail) = (letter.from, letter.to, letter.mail.clone());
            match letter.delivery {
                Delivery::Sent => self.sent.push(Letter { from, to, mail }),
                Delivery::Told => self.told.push(Letter { from, to, mail }),
                Delivery::Call => self.calls.push((from, mail)),
                // It was listed when it was sent.
                Delivery::Returned => {}
            }
        }
        for returned in effects.dead_letters.drain(..) {
            // On its way back, a letter has its addresses swapped.
            self.dead_letters.push(Letter {
                from: returned.to,
                to: returned.from,
                mail: returned.mail,
            });
        }
        for emitted in effects.events.drain(..) {
            let list = match emitted.audience {
                Audience::Observers | Audience::RevealedTo => &mut self.emitted,
                Audience::Owner => &mut self.notified,
                Audience::World => &mut self.broadcast,
            };
            list.push((emitted.entity, emitted.event));
        }
        self.spawned.extend(effects.children());
        self.despawned.append(&mut effects.despawned);
        self.undone.append(&mut effects.undone);
    }
}

impl<G: Game> fmt::Debug for Outcome<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outcome")
            .field("sent", &self.sent)
            .field("told", &self.told)
            .field("dead_letters", &self.dead_letters)
            .field("replies", &self.replies)
            .field("calls", &self.calls)
            .field("emitted", &self.emitted)
            .field("notified", &self.notified)
            .field("broadcast", &self.broadcast)
            .field("spawned", &self.spawned)
            .field("despawned", &self.despawned)
            .field("undone", &self.undone)
            .field("recorded", &self.recorded)
            .field("ended_sessions", &self.ended_sessions)
            .field("logged", &self.logged)
            .field("samples", &self.samples)
            .finish()
    }
}
