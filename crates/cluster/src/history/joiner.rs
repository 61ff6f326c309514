//! A process that is to join its world, at its start or after a guard has failed.

use zoneweave_store::{Answer, Era, History, Request, Response, StoreError};

use super::HistoryChecker;
use crate::WorldSpec;

/// Why a process cannot run its world for now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Absence {
    /// The store holds no world, or is being imported into.
    Gone,
    /// The store holds another world.
    Replaced,
    /// The world is halted, for this reason.
    Halted(String),
}

impl std::fmt::Display for Absence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Absence::Gone => f.write_str("the world is gone from the store; restore it"),
            Absence::Replaced => f.write_str(
                "the world is gone from the store, which holds another; restore it, or restart \
                 this process to join that one",
            ),
            Absence::Halted(why) => {
                write!(f, "the world is halted: {why}; restore it, or run `repair`")
            }
        }
    }
}

/// What a joiner's shell is to do next.
#[derive(Debug)]
pub enum JoinStep {
    /// Ask the store, and pass its answer to [`Joiner::handle_store`].
    Store(Request),
    /// The store did not answer. Begin again later.
    Failed(StoreError),
    /// Report the reason, and begin again later.
    Absent(Absence),
    /// The process may never join. Exit with this reason.
    Refused(&'static str),
    /// The process has joined.
    Joined(HistoryChecker),
}

/// A process that has not joined its world. It may write only a new era, and a growth that the store
/// has forgotten.
#[derive(Clone, Debug)]
pub struct Joiner {
    spec: WorldSpec,
    /// The era that the process would begin. Its id also names the process as a writer.
    own: Era,
    /// The era in which the process's guard failed.
    failed_era: Option<Era>,
    /// The request that takes a world over from `--insecure-dev`. It is kept here while the node
    /// list is read, to check that no such node is still running.
    takeover: Option<Request>,
}

impl Joiner {
    /// `random` must differ for every joiner. `failed_era` is the era in which a guard has failed,
    /// if one has.
    pub fn new(spec: WorldSpec, keyed: bool, random: u64, failed_era: Option<Era>) -> Joiner {
        Joiner { spec, own: Era { id: random, keyed }, failed_era, takeover: None }
    }

    /// Whether the process has run before, so that joining means that it has rolled back.
    pub fn is_returning(&self) -> bool {
        self.failed_era.is_some()
    }

    /// The first step of an attempt.
    pub fn begin(&self) -> JoinStep {
        JoinStep::Store(Request::ReadHistory)
    }

    /// Takes the store's answer.
    pub fn handle_store(&mut self, answer: Answer) -> JoinStep {
        match (answer, self.takeover.take()) {
            (Ok(Response::History(history)), _) => self.handle_history(history),
            (Ok(Response::World(_)), _) => self.begin(),
            (Ok(Response::NodeList(node_list)), Some(takeover)) if node_list.nodes.is_empty() => {
                JoinStep::Store(takeover)
            }
            (Ok(Response::NodeList(_)), Some(_)) => JoinStep::Refused(
                "this world's nodes run with --insecure-dev, and this process has real keys; stop \
                 them first",
            ),
            (Ok(_), _) => JoinStep::Failed(StoreError::Unreadable("an odd answer".into())),
            (Err(error), _) => JoinStep::Failed(error),
        }
    }

    fn handle_history(&mut self, History { world, era, halt }: History) -> JoinStep {
        let Some(world) = world.filter(|world| !world.starts_with(WorldSpec::IMPORTING)) else {
            return JoinStep::Absent(Absence::Gone);
        };
        let has_shrunk = match WorldSpec::decode(&world) {
            Ok(stored) if self.spec.grows_into(&stored) => false,
            Ok(stored) if stored.grows_into(&self.spec) => true,
            _ => return JoinStep::Absent(Absence::Replaced),
        };
        let begin = Request::BeginEra { world: world.clone(), old: era, new: self.own };
        match (era, halt) {
            (Some(era), _) if era.keyed && !self.own.keyed => JoinStep::Refused(
                "this world is run with real keys, so --insecure-dev may not join it; give --keys, \
                 or export the world and import it into another store",
            ),
            (_, Some(why)) => JoinStep::Absent(Absence::Halted(why)),
            // Running nodes and clients have the larger map, and cannot go back to a smaller one.
            _ if has_shrunk => {
                JoinStep::Store(Request::GrowWorld { old: world, new: self.spec.encode() })
            }
            (Some(era), None) if !era.keyed && self.own.keyed => {
                self.takeover = Some(begin);
                JoinStep::Store(Request::NodeList)
            }
            (Some(era), None) if Some(era) != self.failed_era => {
                JoinStep::Joined(HistoryChecker::new(era, self.own.id))
            }
            _ => JoinStep::Store(begin),
        }
    }
}
