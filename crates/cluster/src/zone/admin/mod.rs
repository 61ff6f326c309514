//! Requests from the console. Each waits for its entity, runs inside a tick, and is answered only after
//! the commit that follows. So even a request that only reads proves that this zone is the owner.

mod dead_letters;
mod entity_actions;
mod erasure;
mod gifts;
mod idempotency;
mod inspection;
mod named_actions;
mod named_keys;
mod player_actions;
mod player_query;
mod repair;
mod request;
#[cfg(test)]
mod tests;
mod unquarantine;

use zoneweave::{EntityId, PlayerId};
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminRequest, AdminResult, Outcome, Refusal, outcome};
use zoneweave_store::Answer;

pub use self::gifts::hold_gift;
use self::named_actions::NamedDeps;
pub use self::player_query::query_players;
pub use self::request::PlayerAction;
use self::request::{Parsed, Task};
use super::context::Context;
use super::named::NamedEntities;
use super::output::AdminRequestId;
use super::persistence::{CommitNumber, Journal};
use super::residents::{Account, ResidentDeps, Residents};
use crate::admin_router::refusal;
use crate::records::Key;
use crate::{ATTEMPT_MS, Count, MS};

/// Past this many unanswered requests, new ones are told to come back later.
const MAX_PENDING: usize = 1024;
/// The same for one named entity, so that a busy one leaves room for the others.
const MAX_PENDING_FOR_A_NAME: usize = 256;
/// A named entity that has had its share of the time takes no command. But mail could use up that share on
/// every tick, so a partition makes an exception this often.
const OVERRUN_US: u64 = 250 * MS;
/// The most requests that run in one tick. The rest wait.
const PER_TICK: usize = 64;

/// `None` while a request waits for its entity or for the store.
type Progress = Option<Result<AdminResult, Refusal>>;

/// A request for the zone's recorder, which this part does not own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecorderRequest {
    Start,
    Stop,
}

struct Pending {
    id: AdminRequestId,
    entity: EntityId,
    /// If the request has not run by then, the console has given up on it.
    until_us: u64,
    stage: Stage,
}

enum Stage {
    Waiting(Task),
    /// It has run, and is answered once this commit is stored.
    Committing(CommitNumber, outcome::Kind),
}

impl Pending {
    /// The player that it waits for, and whether it will run game code for them.
    fn awaited_player(&self) -> Option<(PlayerId, bool)> {
        let Stage::Waiting(Task::Player(player, action)) = &self.stage else { return None };
        Some((*player, action.runs_a_hook()))
    }
}

#[derive(Default)]
pub struct Admin {
    pending: Vec<Pending>,
    /// A request is running game code. It stays set if that code panics.
    executing: bool,
    /// See [`OVERRUN_US`].
    next_overrun_us: u64,
}

impl Admin {
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    /// Queues or answers a request. One for the recorder is given back, for the caller to answer.
    pub fn handle_request(
        &mut self,
        id: AdminRequestId,
        request: AdminRequest,
        cx: &mut Context,
    ) -> Option<RecorderRequest> {
        match request::parse(request, cx) {
            Ok(Parsed::Task(entity, _)) if !self.has_room_for(entity) => {
                cx.counts.bump(Count::AdminRequestsFull);
                cx.answer_admin(id, outcome::Kind::Later(true));
            }
            Ok(Parsed::Task(entity, task)) => {
                let until_us = cx.now_us() + ATTEMPT_MS * MS;
                self.pending.push(Pending { id, entity, until_us, stage: Stage::Waiting(task) });
            }
            Ok(Parsed::Recorder(request)) => return Some(request),
            Err(refusal) => cx.answer_admin(id, outcome::Kind::Refused(refusal)),
        }
        None
    }

    fn has_room_for(&self, entity: EntityId) -> bool {
        let own = || self.pending.iter().filter(|pending| pending.entity == entity).count();
        self.pending.len() < MAX_PENDING && !(entity.is_named() && own() >= MAX_PENDING_FOR_A_NAME)
    }

    /// Inside a tick, runs the requests that can run.
    pub fn run(
        &mut self,
        named: &mut NamedEntities,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) {
        let now_us = deps.cx.now_us();
        self.answer(deps.cx, |pending| {
            let expired = pending.until_us <= now_us && matches!(pending.stage, Stage::Waiting(_));
            expired.then_some(outcome::Kind::Later(true))
        });
        let has_work =
            |account: &Account| account.has_gifts_due(now_us) || account.is_to_be_asked();
        let players = residents.table().players().filter(|(_, player)| has_work(player.account()));
        for player in Vec::from_iter(players.map(|(id, _)| *id)) {
            gifts::run(player, residents.table_mut(), deps);
            erasure::ask_if_due(player, residents.table_mut(), deps);
        }
        let mut room = PER_TICK;
        for index in 0..self.pending.len() {
            let Some(outcome) = self.advance(index, named, residents, deps) else { continue };
            self.pending[index].stage = Stage::Committing(deps.journal.request_commit(), outcome);
            room -= 1;
            if room == 0 {
                break;
            }
        }
    }

    fn advance(
        &mut self,
        index: usize,
        named: &mut NamedEntities,
        residents: &mut Residents,
        deps: &mut ResidentDeps<'_>,
    ) -> Option<outcome::Kind> {
        let Pending { id, entity, stage: Stage::Waiting(task), .. } = &mut self.pending[index]
        else {
            return None;
        };
        let progress = match task {
            Task::Player(player, action) => {
                let suspended = action.runs_a_hook() && deps.world.is_suspended(*entity);
                if suspended || residents.table().player(*player)?.account().is_erased() {
                    return None;
                }
                // A player whose erasure panics must come into quarantine, where it can be forced.
                self.executing = !matches!(action, PlayerAction::Erase(_));
                let result = player_actions::execute(*player, action, residents, deps);
                self.executing = false;
                Some(result)
            }
            Task::Entity(action) => {
                self.executing = true;
                let outcome = entity_actions::advance(*entity, action, residents.table_mut(), deps);
                self.executing = false;
                return outcome;
            }
            Task::Named(task) => {
                let now_us = deps.cx.now_us();
                let may_overrun = now_us >= self.next_overrun_us;
                let mut parts =
                    NamedDeps { named, residents, deps, may_overrun, written: Vec::new() };
                self.executing = true;
                let progress = task.advance(*id, &mut parts);
                self.executing = false;
                if may_overrun && !parts.may_overrun {
                    self.next_overrun_us = now_us + OVERRUN_US;
                }
                self.void_key_reads(&parts.written);
                progress
            }
            Task::Unquarantine(read) => unquarantine::advance(*id, *entity, read, residents, deps),
            Task::BodySearch(seek, read) => {
                repair::advance(*id, seek, read, residents.loader_mut(), deps)
            }
            Task::DeadLetter(action, read) => {
                let key = action.key;
                let letter = match dead_letters::take(*id, action, read, deps)? {
                    Ok(letter) => letter,
                    Err(refusal) => return Some(outcome::Kind::Refused(refusal)),
                };
                // Any other request for the same letter must now find that it has gone.
                for other in &mut self.pending {
                    if let Stage::Waiting(Task::DeadLetter(action, read)) = &mut other.stage
                        && action.key == key
                    {
                        read.void();
                    }
                }
                if let Some(letter) = letter {
                    self.executing = true;
                    deps.router().receive(letter);
                    self.executing = false;
                }
                Some(Ok(AdminResult::default()))
            }
        };
        progress.map(outcome_of)
    }

    /// Has the requests that share one of these idempotency keys find that it has been used.
    fn void_key_reads(&mut self, written: &[Key]) {
        if written.is_empty() {
            return;
        }
        for pending in &mut self.pending {
            if let Stage::Waiting(Task::Named(task)) = &mut pending.stage
                && let Some(read) = task.key_read_mut()
            {
                read.void_if_among(written);
            }
        }
    }

    /// Takes the store's answer to a read of quarantine.
    pub fn handle_quarantine_read(&mut self, id: AdminRequestId, answer: &Answer) {
        for pending in self.pending.iter_mut().filter(|pending| pending.id == id) {
            if let Stage::Waiting(Task::Unquarantine(read)) = &mut pending.stage {
                read.handle_answer(answer);
            }
        }
    }

    /// Takes the store's answer to any other read.
    pub fn handle_read(&mut self, id: AdminRequestId, answer: &Answer) {
        let Some(pending) = self.pending.iter_mut().find(|pending| pending.id == id) else {
            return;
        };
        match &mut pending.stage {
            Stage::Waiting(Task::DeadLetter(_, read) | Task::BodySearch(_, read)) => {
                read.handle_answer(answer);
            }
            Stage::Waiting(Task::Named(task)) => {
                if let Some(read) = task.key_read_mut() {
                    read.handle_answer(answer);
                }
            }
            _ => {}
        }
    }

    /// Before a commit is sealed, voids the reads of quarantine that it will make stale.
    pub fn void_stale_reads(&mut self, journal: &Journal) {
        for pending in &mut self.pending {
            if let Stage::Waiting(Task::Unquarantine(read)) = &mut pending.stage
                && unquarantine::has_unconfirmed_write(pending.entity, journal)
            {
                read.void();
            }
        }
    }

    /// Answers the requests whose commits are now stored.
    pub fn send_confirmed(&mut self, confirmed: CommitNumber, cx: &mut Context) {
        self.answer(cx, |pending| match &pending.stage {
            Stage::Committing(commit, outcome) if *commit <= confirmed => Some(outcome.clone()),
            _ => None,
        });
    }

    pub fn awaited_players(&self) -> impl Iterator<Item = PlayerId> {
        self.pending.iter().filter_map(|pending| Some(pending.awaited_player()?.0))
    }

    /// Whether a request waits for a player that does, or does not, run game code. One that does must
    /// run in the zone where the player stands.
    pub fn awaits(&self, player: PlayerId, runs_a_hook: bool) -> bool {
        self.pending.iter().any(|pending| pending.awaited_player() == Some((player, runs_a_hook)))
    }

    /// Answers the requests that wait for a player who cannot be had here.
    pub fn turn_away(&mut self, player: PlayerId, outcome: &outcome::Kind, cx: &mut Context) {
        self.answer(cx, |pending| {
            let (awaited, _) = pending.awaited_player()?;
            (awaited == player).then(|| outcome.clone())
        });
    }

    /// Offers `serve` each request that waits for a player who is not in the world. Those that it carries
    /// out are answered after the next commit.
    pub fn serve_without_entity(
        &mut self,
        player: PlayerId,
        journal: &mut Journal,
        mut serve: impl FnMut(&PlayerAction) -> Progress,
    ) {
        for pending in self.pending.iter_mut().filter(|pending| pending.entity == player.into()) {
            if let Stage::Waiting(Task::Player(_, action)) = &pending.stage
                && let Some(result) = serve(action)
            {
                pending.stage = Stage::Committing(journal.request_commit(), outcome_of(result));
            }
        }
    }

    fn answer(
        &mut self,
        cx: &mut Context,
        outcome_for: impl Fn(&Pending) -> Option<outcome::Kind>,
    ) {
        self.pending.retain(|pending| {
            let Some(outcome) = outcome_for(pending) else { return true };
            cx.answer_admin(pending.id, outcome);
            false
        });
    }

    /// After a panic: whether a request caused it, so that the entity is not to blame.
    pub fn was_executing(&self) -> bool {
        self.executing
    }

    /// After a panic, the answers to the requests for the entity whose code was running. Sending those
    /// again would only have the entity quarantined. But a request whose commit has left may have taken
    /// effect, so its sender is told to ask again.
    pub fn answers_after_panic(
        &self,
        running: Option<EntityId>,
        journal: &Journal,
    ) -> Vec<(AdminRequestId, Outcome)> {
        let answer = |pending: &Pending| {
            let why = format!("the game panicked for {}; see the node's log", pending.entity);
            let kind = match pending.stage {
                Stage::Committing(commit, _) if commit <= journal.sealed() => {
                    outcome::Kind::Later(true)
                }
                _ => outcome::Kind::Refused(refusal(Cause::Panicked, why)),
            };
            (pending.id, Outcome { kind: Some(kind) })
        };
        self.pending.iter().filter(|pending| Some(pending.entity) == running).map(answer).collect()
    }

    pub fn is_idle(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn check_invariants(&self, journal: &Journal) {
        assert!(!self.executing, "a request runs only inside a tick");
        for pending in &self.pending {
            let overdue = matches!(pending.stage, Stage::Committing(commit, _) if commit <= journal.confirmed());
            assert!(!overdue, "a request is answered as soon as its commit is stored");
        }
    }
}

fn outcome_of(result: Result<AdminResult, Refusal>) -> outcome::Kind {
    result.map_or_else(outcome::Kind::Refused, outcome::Kind::Done)
}

fn not_understood() -> Refusal {
    refusal(Cause::Unfit, "the zone's node does not know this order")
}
