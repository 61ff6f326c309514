//! Commands: each is carried out once, in order, and confirmed only when its effects are stored.
//!
//! The cursor and the recent replies are saved with the entity. So whichever zone has the player
//! can tell a repeat from a new command, and can answer it again.

use zoneweave::{Game, Mode, PlayerId, Tick, codec};
use zoneweave_engine::MAX_VALUE_BYTES;
use zoneweave_proto::failed_command::Failure;
use zoneweave_proto::{Command, CommandCursor, FailedCommand, Reply, down};
use zoneweave_wire::{COMMAND_WINDOW, DisconnectReason};

use super::ZoneMachine;
use super::seats::Seat;
use crate::Count;

/// The most commands of one player in one tick. The rest wait.
const PER_TICK: usize = 8;
/// In lockstep every client is sent every command, so one player's take about this much a tick.
const LOCKSTEP_BYTES_PER_TICK: usize = 256;

/// Whether a command's turn has come in lockstep. A large one waits for a tick that is a multiple of the
/// ticks that it is worth, and is alone in it.
fn fits_lockstep(tick: Tick, spent_bytes: usize, command: &Command) -> bool {
    let ticks = command.body.len().div_ceil(LOCKSTEP_BYTES_PER_TICK).max(1) as u64;
    spent_bytes + command.body.len() <= LOCKSTEP_BYTES_PER_TICK
        || (spent_bytes == 0 && tick.0.is_multiple_of(ticks))
}

impl<G: Game> Seat<G> {
    /// Keeps the queue in order and without repeats. What does not fit, the gateway sends again.
    pub(super) fn queue_command(&mut self, command: Command) {
        if let Err(index) =
            self.commands.binary_search_by_key(&command.number, |queued| queued.number)
        {
            self.commands.insert(index, command);
            self.commands.truncate(COMMAND_WINDOW as usize);
        }
    }
}

/// Counts the next command as done, and keeps its reply.
fn save_reply(cursor: &mut CommandCursor, reply: Result<Vec<u8>, Failure>) {
    cursor.done += 1;
    if let Err(failure) = reply {
        cursor.failed.push(FailedCommand { number: cursor.done, failure: failure.into() });
    }
    cursor.replies.push(reply.unwrap_or_default().into());
}

/// Keeps the replies to the commands after `confirmed`, and no more than a window of them.
fn forget_confirmed(cursor: &mut CommandCursor, confirmed: u64) {
    let kept = cursor.done.saturating_sub(confirmed).min(COMMAND_WINDOW);
    cursor.replies.drain(..cursor.replies.len().saturating_sub(kept as usize));
    cursor.failed.retain(|failed| failed.number > cursor.done - kept);
}

fn saved_reply(cursor: &CommandCursor, number: u64) -> Option<Reply> {
    let body = cursor.replies.iter().rev().nth(cursor.done.checked_sub(number)? as usize)?.clone();
    let failed = cursor.failed.iter().find(|failed| failed.number == number);
    Some(Reply { number, body, failure: failed.map_or(0, |failed| failed.failure) })
}

impl<G: Game> ZoneMachine<G> {
    pub(super) fn run_commands(&mut self) {
        let busy = self.seats.iter().filter(|(_, seat)| !seat.commands.is_empty());
        for player in busy.map(|(player, _)| *player).collect::<Vec<_>>() {
            if self.run_commands_of(player).is_err() {
                self.refuse(player, DisconnectReason::Malformed);
            }
        }
    }

    fn run_commands_of(&mut self, player: PlayerId) -> codec::Decoded<()> {
        let (Some(seat), Some(state)) =
            (self.seats.get_mut(&player), self.players.get_mut(&player))
        else {
            return Ok(());
        };
        let (cursor, tick, mut spent_bytes) = (&mut state.cursor, self.world.tick(), 0);
        let lockstep = self.lodge.as_ref().is_some_and(|lodge| lodge.recipe.mode == Mode::Lockstep);
        for _ in 0..PER_TICK {
            if self.world.is_suspended(player.into()) {
                break;
            }
            let is_due = |command: &mut _| !lockstep || fits_lockstep(tick, spent_bytes, command);
            let Some(Command { number, confirmed, body }) = seat.commands.pop_front_if(is_due)
            else {
                break;
            };
            spent_bytes += body.len();
            // Only a store that has lost writes is behind what it confirmed. Those are not redone.
            if confirmed > cursor.done {
                (cursor.done, cursor.replies) = (confirmed, Vec::new());
            }
            if number.checked_sub(1) == Some(cursor.done) {
                let Some(reply) = self.world.command(player.into(), codec::from_client(&body)?)
                else {
                    break;
                };
                let reply = match reply.as_ref().map(codec::to_wire) {
                    Ok(body) if body.len() <= MAX_VALUE_BYTES => Ok(body),
                    Ok(_) => Err(Failure::ReplyTooLarge),
                    Err(_) => Err(Failure::Undone),
                };
                self.counts.add(Count::TooLarge, (reply == Err(Failure::ReplyTooLarge)).into());
                save_reply(cursor, reply);
                forget_confirmed(cursor, confirmed);
            }
            let answered = seat.replies.iter().any(|(_, reply)| reply.number == number);
            if let Some(reply) = saved_reply(cursor, number).filter(|_| !answered) {
                seat.replies.push_back((self.journal.hurry(), reply));
            }
            // A client that keeps to its window never has more. Dropped ones are asked for again.
            seat.replies.truncate(2 * COMMAND_WINDOW as usize);
        }
        Ok(())
    }

    /// Sends the replies whose commits are now stored.
    pub(super) fn confirm_commands(&mut self) {
        let (confirmed, mut ready) = (self.journal.confirmed(), Vec::new());
        for (player, seat) in &mut self.seats {
            while let Some((_, reply)) =
                seat.replies.pop_front_if(|(commit, _)| *commit <= confirmed)
            {
                ready.push(((seat.gateway, *player, seat.session), reply));
            }
        }
        ready.into_iter().for_each(|(to, reply)| self.send_down(to, down::Kind::Reply(reply)));
    }
}
