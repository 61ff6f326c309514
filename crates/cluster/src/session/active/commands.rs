//! A session's commands that its zone has not yet answered, in order and with no gaps.

use std::collections::VecDeque;

use zoneweave_proto::Command;
use zoneweave_wire::{COMMAND_WINDOW, DisconnectReason};

use crate::MS;

/// How long the oldest command may go unanswered before all are sent again.
const RESEND_US: u64 = 400 * MS;

#[derive(Default)]
pub struct PendingCommands {
    unanswered: VecDeque<Command>,
    /// When the commands were last sent, or one was last answered.
    progress_us: u64,
    last_number: Option<u64>,
}

impl PendingCommands {
    pub fn is_empty(&self) -> bool {
        self.unanswered.is_empty()
    }

    /// Keeps a command from the client, or gives the reason to disconnect it.
    pub fn push(&mut self, now_us: u64, command: Command) -> Result<(), DisconnectReason> {
        let Command { number, confirmed, .. } = command;
        let last = self.last_number.replace(number).unwrap_or(confirmed);
        if number <= confirmed || number - 1 != last {
            return Err(DisconnectReason::Malformed);
        }
        if number - confirmed > COMMAND_WINDOW || self.unanswered.len() >= COMMAND_WINDOW as usize {
            return Err(DisconnectReason::Flood);
        }
        if self.is_empty() {
            self.progress_us = now_us;
        }
        self.unanswered.push_back(command);
        Ok(())
    }

    /// Returns whether a reply is for the oldest command. The client must be sent no other, so that
    /// it gets each reply once and in order.
    pub fn handle_reply(&mut self, now_us: u64, number: u64) -> bool {
        let is_next = self.unanswered.pop_front_if(|command| command.number == number).is_some();
        if is_next {
            self.progress_us = now_us;
        }
        is_next
    }

    pub fn is_resend_due(&self, now_us: u64) -> bool {
        !self.is_empty() && now_us - self.progress_us >= RESEND_US
    }

    /// All the commands, which the caller is about to send again.
    pub fn resend(&mut self, now_us: u64) -> Vec<Command> {
        self.progress_us = now_us;
        self.unanswered.iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn command(number: u64, confirmed: u64) -> Command {
        Command { number, confirmed, ..Command::default() }
    }

    #[test]
    fn a_gap_a_repeat_or_too_many_commands_disconnect_the_client() {
        let last_of = |numbers: &[u64]| {
            let mut commands = PendingCommands::default();
            numbers.iter().try_for_each(|number| commands.push(0, command(*number, 0)))
        };
        assert_eq!(last_of(&[1, 2]), Ok(()));
        for wrong in [&[0][..], &[2], &[1, 1], &[1, 3]] {
            assert_eq!(last_of(wrong), Err(DisconnectReason::Malformed));
        }
        assert_eq!(last_of(&Vec::from_iter(1..=COMMAND_WINDOW + 1)), Err(DisconnectReason::Flood));
    }

    #[test]
    fn replies_count_once_and_in_order_and_the_rest_are_sent_again() {
        let mut commands = PendingCommands::default();
        commands.push(0, command(8, 7)).unwrap();
        commands.push(0, command(9, 7)).unwrap();
        assert_eq!([9, 8, 8].map(|number| commands.handle_reply(5, number)), [false, true, false]);
        assert!(!commands.is_resend_due(RESEND_US) && commands.is_resend_due(RESEND_US + 5));
        assert_eq!(commands.resend(RESEND_US + 5), [command(9, 7)]);
    }
}
