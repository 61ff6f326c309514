//! Takes a player's erasure through the steps that [`AccountCall::erase`](super::AccountCall::erase) lists.

use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{
    AdminResult, DeadLetter, DeadLetterAction, Erase, EraseProgress, Refusal, record,
};
use zoneweave_store::{Request, Response, Tier};

use super::traces::{self, Trace};
use super::{CallResult, Job, Step};
use crate::{AdminRouter, MS, SECOND, WorldSpec, records};

/// How long one stage waits for the game or for mail, before the caller is told what it waits for.
const PATIENCE_US: u64 = 10 * SECOND;
/// How long a forced erasure waits for mail, and any erasure for the letters of others.
const BRIEF_US: u64 = 2 * SECOND;
const FIRST_PAUSE_US: u64 = 50 * MS;
const MAX_PAUSE_US: u64 = 500 * MS;

/// Until the player is erased, the order is `Mark`, `Instances`, `DeadLetters`, `Settle`, `Mail`, `Finish`.
/// From then on it is the order here.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Mark,
    Settle,
    Finish,
    /// Has the zone and its node stop suspecting the number of panics.
    Absolve,
    VoidTicket,
    Instances,
    Mail,
    DeadLetters,
    Compact,
}

pub struct Erasure {
    player: PlayerId,
    force: bool,
    /// The player's session number when the call began.
    session: u64,
    stage: Stage,
    is_erased: bool,
    /// `Some` once the player has been asked out of quarantine, and true while that is under way.
    releasing: Option<bool>,
    /// The zones of the grid and the partitions.
    permanent: Vec<ZoneId>,
    /// Each instance's home, and whether it is open.
    instances: Vec<(ZoneId, bool)>,
    /// The zones that the stage has yet to go through. It is at the last.
    unvisited: Vec<ZoneId>,
    /// What that walk has found that the erasure must wait for most.
    trace: Option<(Trace, ZoneId)>,
    dead_letters: Vec<(ZoneId, DeadLetterAction)>,
    /// How long the stage has paused in all.
    waited_us: u64,
}

impl Erasure {
    pub fn new(player: PlayerId, force: bool) -> Erasure {
        Erasure {
            player,
            force,
            session: 0,
            stage: Stage::Mark,
            is_erased: false,
            releasing: None,
            permanent: Vec::new(),
            instances: Vec::new(),
            unvisited: Vec::new(),
            trace: None,
            dead_letters: Vec::new(),
            waited_us: 0,
        }
    }

    fn enter(&mut self, stage: Stage) -> Step {
        (self.stage, self.waited_us) = (stage, 0);
        self.first_step()
    }

    fn first_step(&mut self) -> Step {
        let (player, through, force) = (self.player, self.session, self.force);
        match self.stage {
            Stage::Mark | Stage::Settle | Stage::Finish => {
                let finish = self.stage == Stage::Finish;
                Step::for_player(player, Kind::Erase(Erase { through, finish, force, moves: 0 }))
            }
            Stage::Absolve => Step::for_player(player, Kind::Release(true)),
            Stage::VoidTicket => {
                Step::Store(Request::RaiseSession(player, through.saturating_add(1)))
            }
            Stage::Instances => {
                self.instances.clear();
                Step::Store(Request::ScanInstances { cut: None, cursor: String::new() })
            }
            Stage::Mail | Stage::DeadLetters | Stage::Compact => {
                // An instance keeps no dead letters, and its mail does not move while it rests.
                let instances = self.instances.iter().filter(|(_, is_open)| match self.stage {
                    Stage::Mail => *is_open,
                    stage => stage == Stage::Compact,
                });
                self.unvisited =
                    instances.map(|(home, _)| *home).chain(self.permanent.clone()).collect();
                self.trace = None;
                self.visit(String::new())
            }
        }
    }

    /// Takes the stage from its start again, after a pause that grows.
    fn again(&mut self) -> Step {
        let pause_us = self.waited_us.clamp(FIRST_PAUSE_US, MAX_PAUSE_US);
        self.waited_us += pause_us;
        Step::Later(pause_us, Box::new(self.first_step()))
    }

    /// Goes to the next page of a walk through the zones, or to the next zone if there is none.
    fn walk_on(&mut self, next: Option<String>) -> Step {
        if next.is_none() {
            self.unvisited.pop();
        }
        self.visit(next.unwrap_or_default())
    }

    fn visit(&mut self, cursor: String) -> Step {
        match (self.unvisited.last().copied(), self.stage) {
            (Some(home), Stage::Compact) => Step::Store(Request::Compact { home, cursor }),
            (Some(home), stage) => {
                let tier = if stage == Stage::Mail { Tier::Live } else { Tier::Cold };
                Step::Store(Request::ScanRecords { cut: None, home, tier, cursor })
            }
            (None, Stage::Mail) => self.after_mail(),
            (None, Stage::DeadLetters) => self.next_dead_letter(),
            (None, _) => Step::done(AdminResult::default()),
        }
    }

    fn note_record(&mut self, zone: ZoneId, record: record::Kind) {
        let player = self.player.into();
        if let record::Kind::DeadLetter(DeadLetter { epoch, index, letter: Some(letter) }) = &record
        {
            if traces::of_letter(letter, player).is_some() {
                let to = records::id_to_proto(player).filter(|_| !self.is_erased);
                self.dead_letters
                    .push((zone, DeadLetterAction { epoch: *epoch, index: *index, to }));
            }
        } else {
            self.trace =
                self.trace.max(traces::of_record(&record, player).map(|trace| (trace, zone)));
        }
    }

    fn next_dead_letter(&mut self) -> Step {
        match self.dead_letters.pop() {
            Some((zone, action)) => {
                Step::Route(Box::new(AdminRouter::new(zone, None, Kind::DeadLetter(action))))
            }
            None => self.enter(if self.is_erased { Stage::Compact } else { Stage::Settle }),
        }
    }

    fn after_mail(&mut self) -> Step {
        let may_skip = |trace| trace == Trace::LetterTo || (self.force && !self.is_erased);
        match self.trace.filter(|(trace, _)| !(may_skip(*trace) && self.waited_us >= BRIEF_US)) {
            None => self.enter(if self.is_erased { Stage::DeadLetters } else { Stage::Finish }),
            Some((trace, zone)) => {
                self.wait_for(&format!("zone {zone} still holds {}", trace.describe()))
            }
        }
    }

    fn wait_for(&mut self, what: &str) -> Step {
        if self.waited_us < PATIENCE_US {
            return self.again();
        }
        let player = self.player;
        Step::refuse(
            Cause::Unfit,
            match self.is_erased {
                true => {
                    format!("player {player} is erased, but {what}; delete them again to finish")
                }
                false => format!(
                    "player {player} is locked out but not yet erased, as {what}; delete them again later, \
                 or with --force"
                ),
            },
        )
    }

    /// The zone has answered an [`Erase`].
    fn on_progress(&mut self, progress: EraseProgress) -> Step {
        match (progress, self.stage) {
            (EraseProgress::Erased, _) => {
                self.is_erased = true;
                self.enter(Stage::Absolve)
            }
            (_, Stage::Mark) => self.enter(Stage::Instances),
            (EraseProgress::Settled, Stage::Settle) => self.enter(Stage::Mail),
            (EraseProgress::Settled, _) => {
                self.wait_for("the game's `erased` hook has not been able to run")
            }
            (EraseProgress::Settling, _) => self.wait_for("the game's `erasing` hook still waits"),
        }
    }

    /// The zone has refused an [`Erase`]. A quarantined player is released, so that the game can settle.
    fn on_refusal(&mut self, refusal: Refusal) -> Step {
        match refusal.cause() {
            Cause::Unfit if self.releasing.is_none() => {
                self.releasing = Some(true);
                Step::for_player(self.player, Kind::Release(true))
            }
            cause @ (Cause::Unfit | Cause::Panicked) => {
                let hint = "--force erases a quarantined or unreadable player with no hook";
                Step::refuse(cause, format!("{}; {hint}", refusal.why))
            }
            cause => Step::refuse(cause, refusal.why),
        }
    }
}

impl Job for Erasure {
    fn start(&mut self, world: &WorldSpec) -> Step {
        self.permanent = world.info.layout().zones().chain(world.partitions.zones()).collect();
        Step::Store(Request::ReadAccount(self.player))
    }

    fn on_response(&mut self, response: Response) -> Step {
        match response {
            Response::Account(account) => {
                self.session = account.session;
                self.enter(Stage::Mark)
            }
            Response::Done => self.enter(Stage::Instances),
            Response::StoredInstances(page) => {
                self.instances.extend(page.items.iter().map(|one| (one.home, one.run.is_some())));
                match page.next {
                    Some(cursor) => Step::Store(Request::ScanInstances { cut: None, cursor }),
                    None => {
                        self.enter(if self.is_erased { Stage::Mail } else { Stage::DeadLetters })
                    }
                }
            }
            Response::RecordPage { page, .. } => {
                let zone = *self.unvisited.last().expect("a zone was asked for");
                for record in page.items.iter().filter_map(|(_, bytes)| records::decode(bytes).ok())
                {
                    self.note_record(zone, record);
                }
                self.walk_on(page.next)
            }
            Response::Compacted { next } => self.walk_on(next),
            _ => Step::unexpected_response(),
        }
    }

    fn on_result(&mut self, result: CallResult) -> Step {
        match (self.stage, result) {
            // If the release has failed, the next refusal says why.
            _ if self.releasing == Some(true) => {
                self.releasing = Some(false);
                self.first_step()
            }
            (Stage::Absolve, _) => self.enter(Stage::VoidTicket),
            (Stage::DeadLetters, Err(refusal))
                if self.is_erased && refusal.cause() != Cause::NotFound =>
            {
                Step::refuse(refusal.cause(), refusal.why)
            }
            // A letter that cannot be delivered is found again afterwards, and dropped.
            (Stage::DeadLetters, _) => self.next_dead_letter(),
            (_, Ok(result)) => self.on_progress(result.erase_progress()),
            (_, Err(refusal)) => self.on_refusal(refusal),
        }
    }
}
