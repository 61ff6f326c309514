//! Finds the zones that must be loaded although no player, letter or stored timer asks for them.
//!
//! - Stored zones that lack a content patch.
//! - Stored zones that the zone index may have missed: an older format had no index, and on Redis Cluster the
//!   index can lose writes that the zones keep, which begins a new era.
//! - Zones never yet loaded whose first entities would have a wake, a timer, motion or mail.
//!
//! One node surveys a world once for each era, content version and size. Every step is safe to repeat, so
//! another node can take over at any point. It goes on from the mark in the store.

#[cfg(test)]
mod tests;
mod trial;

use std::collections::{BTreeSet, VecDeque};

use prost::Message;
use zoneweave::{Layout, ZoneId};
use zoneweave_proto::SurveyMark;
use zoneweave_store::{Answer, MAX_ZONES_A_REQUEST, Request, Response};

pub use self::trial::active_zones;
use crate::{MS, SECOND};

const ZONES_PER_TRIAL: usize = 64;
/// So many zones are tried without a pause, so that a world of a modest size is whole at once.
const UNPACED_ZONES: usize = 1024;
/// After those, trials take one part in so many of a core.
const PACE: u64 = 50;
/// The time between the loads that the survey causes.
const STAGGER_US: u64 = 2 * MS;
const RETRY_US: u64 = SECOND;
/// How often the mark is raised during trials. Those can take hours, which no node need last.
const CHECKPOINT_US: u64 = 60 * SECOND;

/// What a world is to be surveyed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Goal {
    /// The lowest that any node has.
    pub content_version: u32,
    /// Some node has a higher one. Patches and trials then wait, as an older build could load a zone
    /// and leave it unpatched.
    pub is_deploying: bool,
    pub layout: Layout,
    /// Otherwise every zone is loaded anyway, and none need be tried.
    pub unloads: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SurveyStep {
    /// Ask the store, and pass its answer to [`Survey::handle_answer`].
    Ask(Request),
    /// Give the zones to [`active_zones`], and pass its result to [`Survey::handle_trial`].
    Try(Vec<ZoneId>),
}

#[derive(Default)]
pub struct Survey {
    /// What `steps` lead to.
    goal: Option<Goal>,
    /// The first may be in flight.
    steps: VecDeque<SurveyStep>,
    is_in_flight: bool,
    resume_us: u64,
    zones_tried: usize,
    era: u64,
    /// The mark from which the trials began.
    mark: SurveyMark,
    checkpoint_us: u64,
    /// When the last zone that the survey has wanted is due.
    last_due_us: u64,
}

impl Survey {
    /// The next step, if one is due. Times are the world's age.
    pub fn poll(&mut self, now_us: u64, goal: Goal) -> Option<SurveyStep> {
        if self.is_in_flight || now_us < self.resume_us {
            return None;
        }
        if self.goal.replace(goal) != Some(goal) {
            self.steps = [Request::ReadHistory, Request::ReadSurvey].map(SurveyStep::Ask).into();
            self.zones_tried = 0;
        }
        let step = self.steps.front()?.clone();
        self.is_in_flight = true;
        Some(step)
    }

    /// Another node surveys now, and may change the mark. So it is read again before any further step.
    pub fn hand_over(&mut self) {
        (self.goal, self.steps) = (None, VecDeque::new());
    }

    pub fn handle_answer(&mut self, now_us: u64, answer: Answer) {
        self.is_in_flight = false;
        let (Ok(response), Some(goal)) = (answer, self.goal) else {
            self.resume_us = now_us + RETRY_US;
            return;
        };
        self.steps.pop_front();
        match response {
            Response::History(history) => self.era = history.era.map_or(0, |era| era.id),
            Response::Survey { mark, visited } => {
                // A mark that cannot be read counts as none, which costs only time.
                let mark = mark.and_then(|mark| SurveyMark::decode(mark).ok());
                self.plan(now_us, goal, mark, &visited);
            }
            Response::Stored(zones) => self.want(now_us, &zones),
            _ => {}
        }
    }

    /// Takes the zones that a trial found to be active, and how long it took.
    pub fn handle_trial(&mut self, now_us: u64, active: &[ZoneId], took_us: u64) {
        self.is_in_flight = false;
        let Some(goal) = self.goal else { return };
        self.steps.pop_front();
        self.zones_tried += ZONES_PER_TRIAL;
        self.checkpoint(now_us, goal.layout);
        self.want(now_us, active);
        if self.zones_tried >= UNPACED_ZONES {
            self.resume_us = self.last_due_us.max(now_us + took_us * PACE);
        }
    }

    fn plan(&mut self, now_us: u64, goal: Goal, stored: Option<SurveyMark>, visited: &[ZoneId]) {
        let (Goal { content_version, is_deploying, layout, unloads }, era) = (goal, self.era);
        // A new or imported world has an empty mark, and what it has stored is indexed already.
        let is_new = stored == Some(SurveyMark::default());
        let is_indexed = is_new || stored.is_some_and(|mark| mark.era == era);
        let mut mark = stored.unwrap_or_default();
        // An older build leaves the zones that it populates unpatched, so it lowers the mark.
        if is_indexed && (is_new || mark.content_version > content_version) {
            mark = SurveyMark { content_version, columns: 0, rows: 0, era };
            self.set_mark(mark);
        }
        if !is_indexed {
            let zones = Vec::from_iter(layout.zones());
            let find = |some: &[ZoneId]| SurveyStep::Ask(Request::FindStored(some.to_vec()));
            self.steps.extend(zones.chunks(MAX_ZONES_A_REQUEST).map(find));
            self.set_mark(SurveyMark { content_version, columns: 0, rows: 0, era });
            return self.steps.push_back(SurveyStep::Ask(Request::ReadSurvey));
        }
        if is_deploying {
            return;
        }
        if mark.content_version < content_version {
            self.want(now_us, visited);
            mark = SurveyMark { content_version, columns: 0, rows: 0, era };
            self.set_mark(mark);
        }
        let (columns, rows) = (layout.columns(), layout.rows());
        if unloads && (mark.columns < columns || mark.rows < rows) {
            (self.mark, self.checkpoint_us) = (mark, now_us + CHECKPOINT_US);
            let visited = BTreeSet::from_iter(visited);
            let is_untried = |zone: &ZoneId| {
                (zone.column() >= mark.columns || zone.row() >= mark.rows)
                    && !visited.contains(zone)
            };
            let zones = Vec::from_iter(layout.zones().filter(is_untried));
            let trial = |some: &[ZoneId]| SurveyStep::Try(some.to_vec());
            self.steps.extend(zones.chunks(ZONES_PER_TRIAL).map(trial));
            self.set_mark(SurveyMark { columns, rows, ..mark });
        }
    }

    /// Makes that the last step.
    fn set_mark(&mut self, mark: SurveyMark) {
        self.steps.push_back(step_to_set(mark));
    }

    /// If it is time to, makes it the next step to store how many whole rows have been tried.
    fn checkpoint(&mut self, now_us: u64, layout: Layout) {
        if let Some(SurveyStep::Try(zones)) = self.steps.front()
            && let Some(rows) = zones.first().map(|next| next.row())
            && rows >= self.mark.rows
            && now_us >= self.checkpoint_us
        {
            self.checkpoint_us = now_us + CHECKPOINT_US;
            let mark = SurveyMark { columns: layout.columns(), rows, ..self.mark };
            self.steps.push_front(step_to_set(mark));
        }
    }

    /// Makes it the next step to have these zones loaded, one after another.
    fn want(&mut self, now_us: u64, zones: &[ZoneId]) {
        for some in zones.chunks(MAX_ZONES_A_REQUEST) {
            let with_time = |zone: &ZoneId| {
                self.last_due_us = now_us.max(self.last_due_us + STAGGER_US);
                (*zone, self.last_due_us)
            };
            let wants = some.iter().map(with_time).collect();
            self.steps.push_front(SurveyStep::Ask(Request::WantZones(wants)));
        }
    }
}

fn step_to_set(mark: SurveyMark) -> SurveyStep {
    SurveyStep::Ask(Request::SetSurvey(mark.encode_to_vec().into()))
}
