//! The console's part in a growth. Each attempt starts from the store, so the call can be repeated, and
//! taken over by another console.

use bytes::Bytes;
use zoneweave::internal::WorldInfoExt;
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, PrepareGrowth, outcome};
use zoneweave_store::{Answer, NodeList, Request, Response};

use super::runs_everywhere;
use crate::admin_router::refusal;
use crate::{AdminCall, AdminStep, ClusterView, MS, WorldSpec};

const PAUSE_US: u64 = 100 * MS;

/// Grows the world to a size. It is over when every node runs that size.
pub struct GrowthCall {
    columns: u32,
    rows: u32,
    round: Option<Round>,
}

/// One attempt to find every node prepared.
struct Round {
    request: PrepareGrowth,
    old_record: Bytes,
    new_record: Bytes,
    /// The addresses of the nodes that have yet to be asked.
    unasked: Vec<String>,
    all_prepared: bool,
}

impl GrowthCall {
    /// To so many columns and rows.
    pub fn new(columns: u32, rows: u32) -> GrowthCall {
        GrowthCall { columns, rows, round: None }
    }

    fn handle_node_list(&mut self, node_list: NodeList) -> AdminStep {
        let old_record = node_list.world.clone().unwrap_or_default();
        let Ok(stored) = WorldSpec::decode(&old_record) else { return AdminStep::Pause(PAUSE_US) };
        let (columns, rows, layout) = (self.columns, self.rows, stored.info.layout());
        let wanted = match stored.grown_to(columns, rows) {
            Ok(wanted) => wanted,
            Err(why) => {
                let now = format!("{}x{}", layout.columns(), layout.rows());
                let why = format!("the world is {now}, and cannot become {columns}x{rows}: {why}");
                return AdminStep::Over(Err(refusal(Cause::Invalid, why)));
            }
        };
        let mut view = ClusterView::default();
        view.handle_node_list((0, 0), node_list);
        if wanted == stored && runs_everywhere(&stored.info, &view) {
            return AdminStep::Over(Ok(AdminResult::default()));
        }
        if wanted == stored {
            return AdminStep::Pause(PAUSE_US);
        }
        if view.nodes().is_empty() {
            let why = "no node is running, and it takes one to check the larger map";
            return AdminStep::Over(Err(refusal(Cause::NotFound, why)));
        }
        self.round = Some(Round {
            request: PrepareGrowth { columns, rows, grown_zones: stored.info.grown_zones() },
            old_record,
            new_record: wanted.encode(),
            unasked: view.nodes().values().map(|node| node.address.clone()).collect(),
            all_prepared: true,
        });
        self.continue_round()
    }

    /// Asks every node even after one has said to wait, so that they all load at the same time.
    fn continue_round(&mut self) -> AdminStep {
        if let Some(round) = &mut self.round
            && let Some(address) = round.unasked.pop()
        {
            let kind = Some(Kind::PrepareGrowth(round.request));
            return AdminStep::Send(address, AdminRequest { kind, ..AdminRequest::default() });
        }
        match self.round.take() {
            Some(Round { old_record: old, new_record: new, all_prepared: true, .. }) => {
                AdminStep::Store(Request::GrowWorld { old, new })
            }
            _ => AdminStep::Pause(PAUSE_US),
        }
    }
}

impl AdminCall for GrowthCall {
    fn begin(&mut self) -> AdminStep {
        AdminStep::Store(Request::NodeList)
    }

    fn handle_store(&mut self, answer: Answer) -> AdminStep {
        match answer {
            Ok(Response::NodeList(node_list)) => self.handle_node_list(node_list),
            _ => AdminStep::Pause(PAUSE_US),
        }
    }

    fn handle_store_all(&mut self, _: Vec<Answer>) -> AdminStep {
        unreachable!("a growth asks one thing at a time")
    }

    fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep {
        match (outcome.and_then(|outcome| outcome.kind), &mut self.round) {
            (Some(outcome::Kind::Refused(refusal)), _) => return AdminStep::Over(Err(refusal)),
            (Some(outcome::Kind::Done(_)), _) | (_, None) => {}
            (_, Some(round)) => round.all_prepared = false,
        }
        self.continue_round()
    }
}
