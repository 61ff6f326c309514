use bytes::Bytes;
use zoneweave_store::{Era, History, StoreError};

use super::*;

/// The part of a store that a survey uses, and what surveys have done with it.
struct Site {
    mark: Option<Bytes>,
    era: u64,
    stored: BTreeSet<ZoneId>,
    visited: BTreeSet<ZoneId>,
    wanted: Vec<ZoneId>,
    tried: Vec<ZoneId>,
    now_us: u64,
}

const ACTIVE: ZoneId = ZoneId(2);
const TRIAL_US: u64 = 10 * MS;

fn goal(content_version: u32, side: u32) -> Goal {
    let layout = Layout::new(side, side, 256).unwrap();
    Goal { content_version, is_deploying: false, layout, unloads: true }
}

impl Site {
    fn new(mark: Option<Bytes>) -> Site {
        let (stored, visited) = Default::default();
        Site { mark, era: 7, stored, visited, wanted: Vec::new(), tried: Vec::new(), now_us: 0 }
    }

    /// Runs a new survey to its end. Each request fails once.
    fn survey(&mut self, goal: Goal) {
        self.run(&mut Survey::default(), goal, u64::MAX);
    }

    fn run(&mut self, survey: &mut Survey, goal: Goal, until_us: u64) {
        (self.wanted, self.tried) = (Vec::new(), Vec::new());
        let mut fails = false;
        while self.now_us < until_us
            && let Some(step) = survey.poll(self.now_us, goal)
        {
            assert_eq!(survey.poll(self.now_us, goal), None, "one step is in flight at a time");
            match step {
                SurveyStep::Ask(request) => {
                    fails = !fails;
                    let down = Err(StoreError::Unavailable("down".into()));
                    let answer = if fails { down } else { Ok(self.apply(request)) };
                    survey.handle_answer(self.now_us, answer);
                }
                SurveyStep::Try(zones) => {
                    let active = Vec::from_iter(zones.contains(&ACTIVE).then_some(ACTIVE));
                    survey.handle_trial(self.now_us, &active, TRIAL_US);
                    self.tried.extend(zones);
                }
            }
            self.now_us = self.now_us.max(survey.resume_us);
        }
    }

    fn apply(&mut self, request: Request) -> Response {
        match request {
            Request::ReadHistory => {
                let era = Some(Era { id: self.era, keyed: false });
                return Response::History(History { era, ..History::default() });
            }
            Request::FindStored(mut zones) => {
                zones.retain(|zone| self.stored.contains(zone));
                return Response::Stored(zones);
            }
            Request::ReadSurvey => {
                let visited = self.visited.iter().copied().collect();
                return Response::Survey { mark: self.mark.clone(), visited };
            }
            Request::SetSurvey(mark) => self.mark = Some(mark),
            Request::WantZones(zones) => {
                self.wanted.extend(zones.iter().map(|(zone, _)| *zone));
                self.visited.extend(&self.wanted);
            }
            other => panic!("{other:?}"),
        }
        Response::Done
    }
}

#[test]
fn a_world_is_surveyed_once_for_each_size_and_content_version() {
    let mut site = Site::new(Some(Bytes::new()));
    site.visited.insert(ZoneId(1));
    site.survey(goal(1, 10));
    assert_eq!((site.tried.len(), &site.wanted[..]), (99, &[ACTIVE][..]));
    site.survey(goal(1, 10));
    assert_eq!((site.tried.len(), site.wanted.len()), (0, 0));
    site.survey(goal(1, 12));
    assert_eq!((site.tried.len(), site.wanted.len()), (44, 0));
    site.survey(goal(2, 12));
    assert_eq!((site.tried.len(), &site.wanted[..]), (142, &[ZoneId(1), ACTIVE][..]));
}

#[test]
fn zones_that_an_older_build_may_have_populated_are_patched_when_it_has_gone() {
    for is_deploying in [false, true] {
        let (mut site, mut first) = (Site::new(Some(Bytes::new())), Survey::default());
        site.run(&mut first, goal(2, 4), u64::MAX);
        first.hand_over();
        site.survey(Goal { is_deploying, ..goal(1, 4) });
        assert_eq!((site.tried.is_empty(), site.wanted.len()), (is_deploying, 0));
        site.visited.insert(ZoneId(1));
        site.run(&mut first, goal(2, 4), u64::MAX);
        assert_eq!(site.wanted, [ZoneId(1), ACTIVE]);
    }
}

#[test]
fn nothing_is_loaded_for_a_patch_until_its_deploy_is_over() {
    let mut site = Site::new(Some(Bytes::new()));
    site.visited.insert(ZoneId(1));
    site.survey(Goal { is_deploying: true, ..goal(1, 2) });
    assert_eq!((site.tried.len(), site.wanted.len()), (0, 0));
    site.survey(goal(2, 2));
    assert_eq!(site.wanted, [ZoneId(1)]);
}

#[test]
fn a_long_survey_ends_although_no_node_lasts_as_long() {
    let (mut site, mut tried) = (Site::new(Some(Bytes::new())), BTreeSet::new());
    site.survey(goal(1, 30));
    tried.extend(site.tried.clone());
    for _ in 0..10 {
        site.run(&mut Survey::default(), goal(1, 250), site.now_us + 100 * SECOND);
        tried.extend(site.tried.clone());
    }
    assert_eq!((tried.len(), site.tried.len()), (250 * 250, 0));
}

#[test]
fn every_stored_zone_is_loaded_once_after_an_older_format_or_a_new_era() {
    let mut site = Site::new(None);
    site.stored.extend(goal(1, 70).layout.zones());
    site.survey(goal(1, 70));
    assert_eq!((site.tried.len(), site.wanted.len()), (0, 4900));
    site.survey(goal(1, 70));
    assert_eq!(site.wanted, []);
    site.era += 1;
    site.survey(Goal { is_deploying: true, ..goal(1, 70) });
    assert_eq!(site.wanted.len(), 4900);
}

#[test]
fn a_world_that_keeps_its_zones_loaded_is_tried_only_once_it_unloads() {
    let mut site = Site::new(Some(Bytes::new()));
    site.survey(Goal { unloads: false, ..goal(1, 4) });
    assert_eq!(site.tried, []);
    site.survey(goal(1, 4));
    assert_eq!(site.tried.len(), 16);
}

#[test]
fn a_large_survey_takes_a_small_share_of_a_core() {
    let mut site = Site::new(Some(Bytes::new()));
    site.survey(goal(1, 256));
    let busy_us = (site.tried.len() / ZONES_PER_TRIAL) as u64 * TRIAL_US;
    assert!(busy_us * 45 < site.now_us, "{busy_us} µs of {}", site.now_us);
}
