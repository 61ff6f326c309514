//! Records a zone's ticks for the console. A recording is kept in memory only.

use bytes::Bytes;
use zoneweave::{Game, ZoneId};
use zoneweave_engine::TickLog;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, outcome};

use crate::SECOND;
use crate::admin_router::refusal;
use crate::recording::Recording;
use crate::zone::context::Context;
use crate::zone::world::GameWorld;

/// How long a recording that nobody asks for is kept.
const LIFE_US: u64 = 600 * SECOND;
/// How long a recording is kept once it has been asked for, in case the answer is lost.
const RESEND_US: u64 = 5 * SECOND;

pub struct Recorder<G: Game> {
    state: RecorderState<G>,
    until_us: u64,
}

enum RecorderState<G: Game> {
    Off,
    /// The recording begins at the end of the next tick.
    Wanted,
    Running(Recording<G>),
    Finished(Bytes),
    TooLarge,
}

impl<G: Game> Recorder<G> {
    pub fn new() -> Self {
        Recorder { state: RecorderState::Off, until_us: 0 }
    }

    pub fn start(&mut self, cx: &Context) -> outcome::Kind {
        if !matches!(self.state, RecorderState::Wanted | RecorderState::Running(_)) {
            (self.state, self.until_us) = (RecorderState::Wanted, cx.now_us() + LIFE_US);
        }
        outcome::Kind::Done(AdminResult::default())
    }

    /// Ends the recording, and answers with its file.
    pub fn stop(&mut self, cx: &Context) -> outcome::Kind {
        if let RecorderState::Wanted = self.state {
            return outcome::Kind::Later(true);
        }
        let saved = match std::mem::replace(&mut self.state, RecorderState::Off) {
            RecorderState::Running(recording) => recording.finish(),
            RecorderState::Finished(file) => file,
            RecorderState::TooLarge => {
                return refuse(Cause::Unfit, cx.zone, "is too large to record");
            }
            RecorderState::Off | RecorderState::Wanted => {
                let why = "has no recording; it forgets one when it moves";
                return refuse(Cause::NotFound, cx.zone, why);
            }
        };
        (self.state, self.until_us) =
            (RecorderState::Finished(saved.clone()), cx.now_us() + RESEND_US);
        outcome::Kind::Done(AdminResult { saved, ..AdminResult::default() })
    }

    /// Adds a finished tick, and says whether the next tick's log is needed.
    pub(super) fn on_tick(&mut self, world: &GameWorld<G>, log: &TickLog<G>, now_us: u64) -> bool {
        self.state = match std::mem::replace(&mut self.state, RecorderState::Off) {
            _ if self.until_us <= now_us => RecorderState::Off,
            RecorderState::Wanted => {
                match Recording::start(world.engine(), world.game().map_hash()) {
                    Some(recording) => RecorderState::Running(recording),
                    None => RecorderState::TooLarge,
                }
            }
            RecorderState::Running(mut recording) => match recording.push(world.engine(), log) {
                true => RecorderState::Running(recording),
                false => RecorderState::Finished(recording.finish()),
            },
            other => other,
        };
        matches!(self.state, RecorderState::Running(_))
    }

    /// Whether it has no recording, neither running nor waiting to be fetched.
    pub fn is_idle(&self) -> bool {
        matches!(self.state, RecorderState::Off)
    }
}

fn refuse(cause: Cause, zone: ZoneId, why: &str) -> outcome::Kind {
    outcome::Kind::Refused(refusal(cause, format!("zone {zone} {why}")))
}
