//! Takes a player's erasure through the steps that [`AccountCall::erase`](super::AccountCall::erase) lists.

use std::collections::BTreeMap;

use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{
    AdminResult, DeadLetter, DeadLetterAction, Erase, EraseProgress, Refusal, record,
};
use zoneweave_store::{Request, Response, Tier};

use super::traces::{self, Trace};
use super::{CallResult, Job, Step};
use crate::{AdminRouter, MS, SECOND, WorldSpec, records, used_zones};

/// How long one stage waits for the game or for mail, before the caller is told what it waits for.
const PATIENCE_US: u64 = 10 * SECOND;
/// How long a forced erasure waits for mail, and any erasure for the letters of others.
const BRIEF_US: u64 = 2 * SECOND;
const FIRST_PAUSE_US: u64 = 50 * MS;
const MAX_PAUSE_US: u64 = 500 * MS;
/// How many zones a walk reads side by side.
const ZONES_AT_ONCE: usize = 16;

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
    world: Option<WorldSpec>,
    /// Each instance's home, and whether it is open.
    instances: Vec<(ZoneId, bool)>,
    /// The zones that the stage has yet to go through, each with its cursor. The last are being read.
    unvisited: Vec<(ZoneId, String)>,
    /// What that walk has found in each zone that the erasure must wait for most.
    traces: BTreeMap<ZoneId, Trace>,
    /// The walk goes only through the zones in which the one before found something.
    is_partial: bool,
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
            world: None,
            instances: Vec::new(),
            unvisited: Vec::new(),
            traces: BTreeMap::new(),
            is_partial: false,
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
            // The zones are listed for each walk, since mail may have led to one that was never used.
            Stage::Mail | Stage::DeadLetters | Stage::Compact => Step::Store(Request::ReadSurvey),
        }
    }

    fn walk_all(&mut self, survey: Response) -> Step {
        let world = self.world.as_ref().expect("a job begins with the world");
        let Some(grid) = used_zones(world.info.layout(), survey) else {
            return Step::unexpected_response();
        };
        // An instance keeps no dead letters, and its mail does not move while it rests.
        let instances = self.instances.iter().filter(|(_, is_open)| match self.stage {
            Stage::Mail => *is_open,
            stage => stage == Stage::Compact,
        });
        let zones = instances.map(|(home, _)| *home).chain(grid).chain(world.partitions.zones());
        self.walk(zones.collect(), false)
    }

    /// Takes the stage from its start again, after a pause that grows.
    fn again(&mut self) -> Step {
        let pause_us = self.waited_us.clamp(FIRST_PAUSE_US, MAX_PAUSE_US);
        self.waited_us += pause_us;
        let step = match self.stage {
            Stage::Mail => self.walk(self.traces.keys().copied().collect(), true),
            _ => self.first_step(),
        };
        Step::Later(pause_us, Box::new(step))
    }

    fn walk(&mut self, zones: Vec<ZoneId>, is_partial: bool) -> Step {
        self.unvisited = zones.into_iter().map(|zone| (zone, String::new())).collect();
        (self.traces, self.is_partial) = (BTreeMap::new(), is_partial);
        self.next_pages()
    }

    fn next_pages(&mut self) -> Step {
        let request = |(home, cursor): (ZoneId, String)| match self.stage {
            Stage::Compact => Request::Compact { home, cursor },
            Stage::Mail => Request::ScanRecords { cut: None, home, tier: Tier::Live, cursor },
            _ => Request::ScanRecords { cut: None, home, tier: Tier::Cold, cursor },
        };
        let zones = self.unvisited.iter().rev().take(ZONES_AT_ONCE);
        let requests = Vec::from_iter(zones.cloned().map(request));
        match self.stage {
            _ if !requests.is_empty() => Step::StoreAll(requests),
            Stage::Mail => self.after_mail(),
            Stage::DeadLetters => self.next_dead_letter(),
            _ => Step::done(AdminResult::default()),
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
        } else if let Some(trace) = traces::of_record(&record, player) {
            let firmest = self.traces.entry(zone).or_insert(trace);
            *firmest = trace.max(*firmest);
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
        let firmest = self.traces.iter().map(|(zone, trace)| (*trace, *zone)).max();
        match firmest.filter(|(trace, _)| !(may_skip(*trace) && self.waited_us >= BRIEF_US)) {
            // The mail may have moved on to another zone.
            None if self.is_partial => self.first_step(),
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
        self.world = Some(world.clone());
        Step::Store(Request::ReadAccount(self.player))
    }

    fn on_response(&mut self, response: Response) -> Step {
        match response {
            Response::Account(account) => {
                self.session = account.session;
                self.enter(Stage::Mark)
            }
            Response::Done => self.enter(Stage::Instances),
            survey @ Response::Survey { .. } => self.walk_all(survey),
            Response::StoredInstances(page) => {
                self.instances.extend(page.items.iter().map(|one| (one.home, one.run.is_some())));
                match page.next {
                    Some(cursor) => Step::Store(Request::ScanInstances { cut: None, cursor }),
                    None => {
                        self.enter(if self.is_erased { Stage::Mail } else { Stage::DeadLetters })
                    }
                }
            }
            _ => Step::unexpected_response(),
        }
    }

    fn on_responses(&mut self, responses: Vec<Response>) -> Step {
        let asked = self.unvisited.split_off(self.unvisited.len() - responses.len());
        for ((zone, _), response) in asked.into_iter().rev().zip(responses) {
            let next = match response {
                Response::RecordPage { page, .. } => {
                    for record in
                        page.items.iter().filter_map(|(_, bytes)| records::decode(bytes).ok())
                    {
                        self.note_record(zone, record);
                    }
                    page.next
                }
                Response::Compacted { next } => next,
                _ => return Step::unexpected_response(),
            };
            self.unvisited.extend(next.map(|cursor| (zone, cursor)));
        }
        self.next_pages()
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
