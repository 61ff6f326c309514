//! Which node surveys the world, and when. One is enough, and a second does no harm.

use zoneweave::ZoneId;

use super::outbox::Purpose;
use super::{Node, NodeOutput};
use crate::survey::{Goal, SurveyStep};

impl Node {
    /// Takes the result of a [`NodeOutput::Trial`], and how long it took.
    pub fn handle_trial(&mut self, now_us: u64, active: &[ZoneId], took_us: u64) {
        self.survey.handle_trial(self.world_us(now_us), active, took_us);
        self.continue_survey(now_us);
    }

    pub(super) fn continue_survey(&mut self, now_us: u64) {
        if !self.is_surveyor(now_us) {
            return;
        }
        let (content_version, layout) = (self.content_version, self.layout);
        let goal = Goal { content_version, layout, unloads: self.unloads() };
        match self.survey.poll(self.world_us(now_us), goal) {
            Some(SurveyStep::Ask(request)) => self.outbox.ask(Purpose::Survey, request),
            Some(SurveyStep::Try(zones)) => self.outbox.push(NodeOutput::Trial(zones)),
            None => {}
        }
    }

    pub(super) fn world_us(&self, now_us: u64) -> u64 {
        self.cluster_view.clock().world_us(now_us)
    }

    /// The survey waits out a deploy, as an older build could load a zone and leave it unpatched.
    fn is_surveyor(&self, now_us: u64) -> bool {
        let view = &self.cluster_view;
        view.verdict().serving_nodes().next() == Some(&self.name)
            && !self.is_draining()
            && self.lease.is_live(now_us)
            && view.nodes().values().all(|node| node.content_version == self.content_version)
    }
}
