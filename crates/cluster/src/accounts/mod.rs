//! The admin calls that take several steps for a player's account: ban, list and erase.
//!
//! Each is a [`Job`], which says what to do next. [`AccountCall`] repeats each step until it is answered.
//! A job keeps nothing that matters, so a call that was cut off is simply made again.

mod ban;
mod erasure;
mod listing;
mod traces;

use zoneweave::{PlayerId, ZoneId};
use zoneweave_proto::admin_request::Kind;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, Outcome, Refusal};
use zoneweave_store::{Answer, Request, Response, StoreError};

use self::ban::{Ban, Term};
use self::erasure::Erasure;
use self::listing::Listing;
use crate::admin_router::refusal;
use crate::{AdminCall, AdminRouter, AdminStep, MS, WorldSpec};

/// How long a request waits after the store has failed to answer it.
const RETRY_US: u64 = 100 * MS;

type CallResult = Result<AdminResult, Refusal>;

enum Step {
    Store(Request),
    StoreAll(Vec<Request>),
    Route(Box<AdminRouter>),
    /// The step, after so many microseconds.
    Later(u64, Box<Step>),
    Over(Box<CallResult>),
}

impl Step {
    fn for_player(player: PlayerId, kind: Kind) -> Step {
        Step::Route(Box::new(AdminRouter::new(ZoneId(0), Some(player.into()), kind)))
    }

    fn done(result: AdminResult) -> Step {
        Step::Over(Box::new(Ok(result)))
    }

    fn refuse(cause: Cause, why: impl Into<String>) -> Step {
        Step::Over(Box::new(Err(refusal(cause, why))))
    }

    fn unexpected_response() -> Step {
        Step::refuse(Cause::Unfit, "the store gave an answer of the wrong kind")
    }
}

trait Job: Send {
    fn start(&mut self, world: &WorldSpec) -> Step;
    fn on_response(&mut self, response: Response) -> Step;
    fn on_result(&mut self, result: CallResult) -> Step;

    /// Takes the responses to a [`Step::StoreAll`].
    fn on_responses(&mut self, _: Vec<Response>) -> Step {
        Step::unexpected_response()
    }
}

/// One such call. Its shell may drop it at any step.
pub struct AccountCall {
    job: Box<dyn Job>,
    step: Step,
}

impl AccountCall {
    fn new(job: impl Job + 'static) -> AccountCall {
        AccountCall { job: Box::new(job), step: Step::Store(Request::ReadWorld) }
    }

    /// Bans a player for so many seconds, or for good. The result has `banned_until_unix_ms`.
    pub fn ban(player: PlayerId, seconds: Option<u64>) -> AccountCall {
        AccountCall::new(Ban::new(player, seconds.map_or(Term::ForGood, Term::Seconds)))
    }

    /// Lifts a player's ban, if they have one.
    pub fn unban(player: PlayerId) -> AccountCall {
        AccountCall::new(Ban::new(player, Term::Lifted))
    }

    /// Reads one page of the players. The result has `players`.
    pub fn list(page: String, limit: u32) -> AccountCall {
        AccountCall::new(Listing::new(page, limit))
    }

    /// Erases a player:
    ///
    /// 1. Their zone marks them, which ends their session and bars their logins.
    /// 2. The dead letters that they sent or were sent are delivered to them.
    /// 3. It waits until the game has settled, and then until their mail has arrived or come back.
    /// 4. Their zone runs the last hook, and leaves a vacant record in place of theirs.
    /// 5. It voids their ticket, and waits until no zone has a copy of their mail or their handoffs.
    /// 6. It drops what dead letters of theirs remain, and has the store fold every chain of diffs.
    pub fn erase(player: PlayerId, force: bool) -> AccountCall {
        AccountCall::new(Erasure::new(player, force))
    }

    fn take(&mut self, step: Step) -> AdminStep {
        match step {
            Step::Later(pause_us, step) => {
                self.step = *step;
                AdminStep::Pause(pause_us)
            }
            step => {
                self.step = step;
                self.begin()
            }
        }
    }

    fn on_error(&mut self, error: StoreError) -> AdminStep {
        match error {
            StoreError::Unavailable(_) => AdminStep::Pause(RETRY_US),
            error => self.take(Step::refuse(Cause::Unfit, error.to_string())),
        }
    }

    /// Passes on what the router asks for, until it has a result.
    fn follow(&mut self, step: AdminStep) -> AdminStep {
        let AdminStep::Over(result) = step else { return step };
        let step = self.job.on_result(result);
        self.take(step)
    }
}

impl AdminCall for AccountCall {
    fn begin(&mut self) -> AdminStep {
        match &self.step {
            Step::Store(request) => AdminStep::Store(request.clone()),
            Step::StoreAll(requests) => AdminStep::StoreAll(requests.clone()),
            Step::Route(router) => AdminRouter::begin(router),
            Step::Over(result) => AdminStep::Over((**result).clone()),
            Step::Later(..) => unreachable!("a pause is never kept as the step"),
        }
    }

    fn handle_store(&mut self, answer: Answer) -> AdminStep {
        let step = match (&mut self.step, answer) {
            (Step::Route(router), answer) => {
                let step = AdminRouter::handle_store(router, answer);
                return self.follow(step);
            }
            (_, Err(error)) => return self.on_error(error),
            (_, Ok(Response::World(None))) => Step::refuse(Cause::Unfit, "there is no world yet"),
            (_, Ok(Response::World(Some(record)))) => match WorldSpec::decode(&record) {
                Ok(world) => self.job.start(&world),
                Err(why) => Step::refuse(Cause::Unfit, why.to_string()),
            },
            (_, Ok(response)) => self.job.on_response(response),
        };
        self.take(step)
    }

    fn handle_store_all(&mut self, answers: Vec<Answer>) -> AdminStep {
        let step = match answers.into_iter().collect() {
            Ok(responses) => self.job.on_responses(responses),
            Err(error) => return self.on_error(error),
        };
        self.take(step)
    }

    fn handle_outcome(&mut self, outcome: Option<Outcome>) -> AdminStep {
        let Step::Route(router) = &mut self.step else { unreachable!("only a router sends") };
        let step = AdminRouter::handle_outcome(router, outcome);
        self.follow(step)
    }
}
