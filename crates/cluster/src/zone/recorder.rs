//! Records a zone for the console, and hands each turn to those who want it.

use bytes::Bytes;
use zoneweave::Game;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, outcome};

use super::ZoneMachine;
use crate::SECOND;
use crate::admin_router::refusal;
use crate::recording::Recording;

/// How long a recording that nobody asks for is kept.
const LIFE_US: u64 = 600 * SECOND;
/// How long one is kept once it has been asked for, in case the answer is lost.
const ENCORE_US: u64 = 5 * SECOND;

pub struct Recorder<G: Game> {
    reel: Reel<G>,
    until_us: u64,
}

enum Reel<G: Game> {
    /// It begins at the end of the next tick.
    Wanted,
    Running(Recording<G>),
    Full(Bytes),
    Given(Bytes),
    TooLarge,
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn start_recording(&mut self) -> outcome::Kind {
        if !matches!(self.recorder, Some(Recorder { reel: Reel::Wanted | Reel::Running(_), .. })) {
            self.recorder = Some(Recorder { reel: Reel::Wanted, until_us: self.now_us + LIFE_US });
        }
        outcome::Kind::Done(AdminResult::default())
    }

    pub(super) fn stop_recording(&mut self) -> outcome::Kind {
        let refuse = |cause, why| {
            outcome::Kind::Refused(refusal(cause, format!("zone {} {why}", self.zone)))
        };
        let saved = match self.recorder.take_if(|r| !matches!(r.reel, Reel::Wanted)).map(|r| r.reel)
        {
            Some(Reel::Running(recording)) => recording.finish(),
            Some(Reel::Full(file) | Reel::Given(file)) => file,
            Some(_) => return refuse(Cause::Unfit, "is too large to record"),
            None if self.recorder.is_some() => return outcome::Kind::Later(true),
            None => {
                return refuse(Cause::NotFound, "has no recording; it forgets one when it moves");
            }
        };
        let (reel, until_us) = (Reel::Given(saved.clone()), self.now_us + ENCORE_US);
        self.recorder = Some(Recorder { reel, until_us });
        outcome::Kind::Done(AdminResult { saved, ..AdminResult::default() })
    }

    /// Comes after each tick, before any frame is made of it.
    pub(super) fn seal_turn(&mut self) {
        let (turn, mut running) = (self.world.take_tick_log(), false);
        self.recorder.take_if(|recorder| recorder.until_us <= self.now_us);
        if let Some(Recorder { reel, .. }) = &mut self.recorder {
            *reel = match std::mem::replace(reel, Reel::Wanted) {
                Reel::Wanted => Recording::start(&self.world, self.game.map_hash())
                    .map_or(Reel::TooLarge, Reel::Running),
                Reel::Running(mut recording) => match recording.push(&self.world, &turn) {
                    true => Reel::Running(recording),
                    false => Reel::Full(recording.finish()),
                },
                other => other,
            };
            running = matches!(reel, Reel::Running(_));
        }
        self.world.set_op_logging(running || self.source.is_some());
        if let Some(source) = &mut self.source {
            source.push(&self.world, turn);
        }
    }
}
