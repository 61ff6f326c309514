//! A client's commands. Each is carried out once, in order, and answered only when its effects are stored.
//!
//! The cursor and the recent replies are saved with the entity. So whichever zone has the player can
//! tell a repeat from a new command, and can answer it again.
//!
//! A reply may be *deferred* until a later hook gives it. Later commands still run, but replies are sent in
//! order, so theirs wait too.

use std::collections::VecDeque;

use zoneweave::codec::Decoded;
use zoneweave::{EntityId, Tick};
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{Command, CommandCursor, DeferredReply, FailedCommand, Reply};
use zoneweave_wire::COMMAND_WINDOW;
use zoneweave_wire::forms::{ClientLink, ClientRange};

use crate::zone::context::Context;
use crate::zone::persistence::{CommitNumber, Journal};
use crate::zone::world::AnyWorld;
use crate::{Count, SECOND};

/// The most commands of one player in one tick. The rest wait.
const PER_TICK: usize = 8;
/// In lockstep every client is sent every command, so one player's take about this much a tick.
const LOCKSTEP_BYTES_PER_TICK: usize = 256;

/// A deferred reply holds up all later ones, so it is given up after this long.
const DEFERRED_REPLY_US: u64 = 30 * SECOND;

pub struct CommandQueue {
    link: ClientLink,
    /// In order of number, without repeats.
    commands: VecDeque<Command>,
    /// Each with the commit that must be stored first.
    replies: VecDeque<(CommitNumber, Reply)>,
}

impl CommandQueue {
    pub fn new(link: ClientLink) -> CommandQueue {
        CommandQueue { link, commands: VecDeque::new(), replies: VecDeque::new() }
    }

    /// The gateway sends again whatever does not fit.
    pub fn extend(&mut self, commands: Vec<Command>) {
        for command in commands {
            let found = self.commands.binary_search_by_key(&command.number, |queued| queued.number);
            if let Err(index) = found {
                self.commands.insert(index, command);
                self.commands.truncate(COMMAND_WINDOW as usize);
            }
        }
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// Runs this tick's share of the commands. It fails if one of them cannot be decoded.
    pub fn run(
        &mut self,
        player: EntityId,
        cursor: &mut CommandCursor,
        lockstep: bool,
        world: &mut dyn AnyWorld,
        journal: &mut Journal,
        cx: &mut Context,
    ) -> Decoded<()> {
        // The gateway repeats an unanswered command, so this is reached for as long as a client waits.
        while let Some(&DeferredReply { ticket, since_us, .. }) = cursor.deferred.first()
            && cx.now_us().saturating_sub(since_us) >= DEFERRED_REPLY_US
        {
            cx.counts.bump(Count::Unanswered);
            if let Some(number) = give_deferred_reply(cursor, ticket, Err(Failure::Unanswered)) {
                self.queue_replies_from(number, cursor, journal);
            }
            world.mark_dirty(player);
        }
        let (tick, mut spent_bytes, mut room) = (world.tick(), 0, PER_TICK);
        while room > 0 && !world.is_suspended(player) {
            let is_due = |command: &mut _| !lockstep || fits_lockstep(tick, spent_bytes, command);
            let Some(Command { number, confirmed, body }) = self.commands.pop_front_if(is_due)
            else {
                break;
            };
            spent_bytes += body.len();
            // The cursor is behind what the client has had confirmed only if the store has lost writes.
            // Those commands are not run again.
            if confirmed > cursor.done {
                cursor.done = confirmed;
                (cursor.replies, cursor.failed, cursor.deferred) = Default::default();
            }
            if number.checked_sub(1) == Some(cursor.done) {
                let Some(mut reply) = world.command(player, &body, self.link)? else { break };
                if let Some(ticket) = world.take_deferred_reply() {
                    cursor.deferred.push(DeferredReply { number, ticket, since_us: cx.now_us() });
                    reply = Ok(Vec::new());
                    journal.request_commit();
                }
                cx.counts.add(Count::TooLarge, (reply == Err(Failure::ReplyTooLarge)).into());
                save_reply(cursor, reply);
                forget_confirmed(cursor, confirmed);
                room -= 1;
            }
            self.queue_reply(number, cursor, journal);
        }
        Ok(())
    }

    /// A deferred reply has come. Has it sent, and the later ones that waited for it.
    pub fn queue_replies_from(
        &mut self,
        first: u64,
        cursor: &CommandCursor,
        journal: &mut Journal,
    ) {
        for number in first..=cursor.done {
            self.queue_reply(number, cursor, journal);
        }
    }

    fn queue_reply(&mut self, number: u64, cursor: &CommandCursor, journal: &mut Journal) {
        let is_queued = self.replies.iter().any(|(_, reply)| reply.number == number);
        if !is_queued && let Some(reply) = saved_reply(cursor, number) {
            self.replies.push_back((journal.request_commit(), reply));
        }
        // A client that keeps to its window never has more. It asks again for any that are dropped.
        self.replies.truncate(2 * COMMAND_WINDOW as usize);
    }

    pub(super) fn pop_confirmed_reply(&mut self, confirmed: CommitNumber) -> Option<Reply> {
        self.replies.pop_front_if(|(commit, _)| *commit <= confirmed).map(|(_, reply)| reply)
    }

    pub(super) fn check_invariants(&self) {
        let numbers = self.commands.iter().map(|command| command.number);
        assert!(numbers.is_sorted_by(|a, b| a < b), "commands are queued in order, and once");
        let commits = self.replies.iter().map(|(commit, _)| commit);
        assert!(commits.is_sorted(), "replies wait in order of commit");
    }
}

/// The link that a cursor's client has to this zone, or will have once it attaches.
pub fn expected_link(cursor: &CommandCursor, cx: &Context) -> Option<ClientLink> {
    let (oldest, newest) = (cursor.oldest_client_version, cursor.newest_client_version);
    ClientLink::expected(&cx.build.versions, ClientRange { oldest, newest })
}

/// Whether a command's turn has come in lockstep. One that is worth N ticks of bytes waits for a tick
/// that is a multiple of N, and is the player's only command in that tick.
fn fits_lockstep(tick: Tick, spent_bytes: usize, command: &Command) -> bool {
    let ticks = command.body.len().div_ceil(LOCKSTEP_BYTES_PER_TICK).max(1) as u64;
    spent_bytes + command.body.len() <= LOCKSTEP_BYTES_PER_TICK
        || (spent_bytes == 0 && tick.0.is_multiple_of(ticks))
}

/// Counts the next command as done, and keeps its reply.
fn save_reply(cursor: &mut CommandCursor, reply: Result<Vec<u8>, Failure>) {
    cursor.done += 1;
    if let Err(failure) = reply {
        cursor.failed.push(FailedCommand { number: cursor.done, failure: failure.into() });
    }
    cursor.replies.push(reply.unwrap_or_default().into());
}

/// Keeps a reply that was deferred, and returns its command's number. Gives `None` if no command waits
/// under that ticket.
pub fn give_deferred_reply(
    cursor: &mut CommandCursor,
    ticket: u64,
    reply: Result<Vec<u8>, Failure>,
) -> Option<u64> {
    let index = cursor.deferred.iter().position(|deferred| deferred.ticket == ticket)?;
    let number = cursor.deferred.remove(index).number;
    let kept = cursor.replies.iter_mut().rev().nth(cursor.done.checked_sub(number)? as usize)?;
    match reply {
        Ok(body) => *kept = body.into(),
        Err(failure) => cursor.failed.push(FailedCommand { number, failure: failure.into() }),
    }
    Some(number)
}

/// Keeps the replies to the commands after `confirmed`, and no more than a window of them.
fn forget_confirmed(cursor: &mut CommandCursor, confirmed: u64) {
    let kept = cursor.done.saturating_sub(confirmed).min(COMMAND_WINDOW);
    cursor.replies.drain(..cursor.replies.len().saturating_sub(kept as usize));
    cursor.failed.retain(|failed| failed.number > cursor.done - kept);
    cursor.deferred.retain(|deferred| deferred.number > cursor.done - kept);
}

/// A command's reply, unless that or an earlier one is still deferred.
fn saved_reply(cursor: &CommandCursor, number: u64) -> Option<Reply> {
    if cursor.deferred.first().is_some_and(|deferred| deferred.number <= number) {
        return None;
    }
    let body = cursor.replies.iter().rev().nth(cursor.done.checked_sub(number)? as usize)?.clone();
    let failed = cursor.failed.iter().find(|failed| failed.number == number);
    Some(Reply { number, body, failure: failed.map_or(0, |failed| failed.failure) })
}
