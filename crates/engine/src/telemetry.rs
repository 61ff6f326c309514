//! The game's log lines and metrics, until the zone takes them.
//!
//! No hook can tell what is kept here, so none of these limits affects a world's future.

use std::fmt::{self, Display, Write};

use zoneweave::{EntityId, LogLevel, Tick};

/// Each level has its own limit, so that lines which the operator filters out crowd out no others.
const MAX_LINES_PER_SECOND: u32 = 50;
const MAX_LINE_BYTES: usize = 1024;
/// The most counts and observations that wait to be taken.
const MAX_SAMPLES: usize = 1 << 17;

/// One call of [`Zone::log`](zoneweave::Zone::log).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogLine {
    /// Whose hook wrote it. A site has no entity.
    pub entity: Option<EntityId>,
    /// The tick of that hook.
    pub tick: Tick,
    /// How much it matters.
    pub level: LogLevel,
    /// What it says. It may hold a player's text.
    pub text: String,
}

/// Which method a [`Sample`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instrument {
    /// [`Zone::count`](zoneweave::Zone::count).
    Counter,
    /// [`Zone::observe`](zoneweave::Zone::observe).
    Histogram,
}

/// One value for one of the game's metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The kind of metric.
    pub instrument: Instrument,
    /// As the game gave it, unchecked.
    pub name: &'static str,
    /// What to add, or what was observed.
    pub value: u64,
}

/// What hooks have logged and measured.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Telemetry {
    /// The log lines, in order. Those of hooks that were undone are among them.
    pub lines: Vec<LogLine>,
    /// The counts and observations, in order.
    pub samples: Vec<Sample>,
    /// How many lines and samples were past a limit.
    pub dropped: u64,
}

impl Telemetry {
    /// Whether there is nothing to report.
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.samples.is_empty() && self.dropped == 0
    }

    /// Adds another's at the end.
    pub fn append(&mut self, mut other: Telemetry) {
        self.lines.append(&mut other.lines);
        self.samples.append(&mut other.samples);
        self.dropped += other.dropped;
    }
}

/// It keeps nothing until it is turned on, so clients, replays and the sync test are silent.
#[derive(Default)]
pub(crate) struct Collector {
    is_on: bool,
    kept: Telemetry,
    second: u64,
    /// How many lines of each level were kept in that second.
    lines: [u32; 4],
}

impl Collector {
    pub fn turn_on(&mut self) {
        self.is_on = true;
    }

    /// Starts a tick, in this second of the world's age.
    pub fn begin(&mut self, second: u64) {
        if std::mem::replace(&mut self.second, second) != second {
            self.lines = [0; 4];
        }
    }

    pub fn log(
        &mut self,
        entity: Option<EntityId>,
        tick: Tick,
        level: LogLevel,
        text: &dyn Display,
    ) {
        if !self.is_on {
            return;
        }
        let lines = &mut self.lines[level as usize];
        if *lines >= MAX_LINES_PER_SECOND {
            self.kept.dropped += 1;
            return;
        }
        *lines += 1;
        let mut line = CutLine(String::new());
        // An error only says that the line is full.
        _ = write!(line, "{text}");
        self.kept.lines.push(LogLine { entity, tick, level, text: line.0 });
    }

    pub fn sample(&mut self, instrument: Instrument, name: &'static str, value: u64) {
        if self.kept.samples.len() >= MAX_SAMPLES {
            self.kept.dropped += 1;
        } else if self.is_on {
            self.kept.samples.push(Sample { instrument, name, value });
        }
    }

    #[inline]
    pub fn mark(&self) -> usize {
        self.kept.samples.len()
    }

    /// Drops the samples since a mark. Lines stay, as they may say why a hook was undone.
    pub fn truncate(&mut self, mark: usize) {
        self.kept.samples.truncate(mark);
    }

    pub fn take(&mut self) -> Telemetry {
        std::mem::take(&mut self.kept)
    }
}

/// Stops formatting once a line is full.
struct CutLine(String);

impl Write for CutLine {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let part = crate::limits::cut(text, MAX_LINE_BYTES - self.0.len());
        self.0.push_str(part);
        if part.len() == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}
