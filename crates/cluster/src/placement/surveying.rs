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
        let view = &self.cluster_view;
        if view.verdict().serving_nodes().next() != Some(&self.name) {
            return self.survey.hand_over();
        }
        if self.is_draining() || !self.lease.is_live(now_us) {
            return;
        }
        let versions = || view.nodes().values().map(|node| node.content_version);
        let content_version = versions().fold(self.content_version, u32::min);
        let is_deploying = versions().any(|version| version > content_version);
        let (layout, unloads) = (self.layout, self.unloads());
        let goal = Goal { content_version, is_deploying, layout, unloads };
        match self.survey.poll(self.world_us(now_us), goal) {
            Some(SurveyStep::Ask(request)) => self.outbox.ask(Purpose::Survey, request),
            Some(SurveyStep::Try(zones)) => self.outbox.push(NodeOutput::Trial(zones)),
            None => {}
        }
    }

    pub(super) fn world_us(&self, now_us: u64) -> u64 {
        self.cluster_view.clock().world_us(now_us)
    }
}
