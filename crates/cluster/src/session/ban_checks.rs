//! Ends the sessions of players who are banned between their welcome and their first frame.
//!
//! A ban has the player's zone end their session. But no zone knows of a client that is loading its map or
//! waiting for room, and a new player has no record in which to bar it. So the gateway reads the ban of
//! such a session now and then, and once more after its first frame.

use std::collections::BTreeMap;

use zoneweave_store::{Answer, Request, Response};

use super::{ConnectionId, Gateway, Purpose};
use crate::SECOND;
use crate::claims::ban_farewell;

const INTERVAL_US: u64 = 2 * SECOND;
/// The most reads at one timer for sessions that have had no frame, as a login queue may be long.
const MAX_EARLY_READS: usize = 16;

enum Check {
    /// When to read the ban, unless a frame comes first.
    Due(u64),
    /// The read is the last if the session had had a frame when it began.
    Reading { is_last: bool },
}

/// A connection that has closed is forgotten at the next timer.
#[derive(Default)]
pub struct BanChecks(BTreeMap<ConnectionId, Check>);

impl BanChecks {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn begin(&mut self, now_us: u64, id: ConnectionId) {
        self.0.insert(id, Check::Due(now_us + INTERVAL_US));
    }
}

impl Gateway {
    pub(super) fn pursue_ban_checks(&mut self, now_us: u64) {
        let mut due = Vec::new();
        self.ban_checks.0.retain(|id, check| {
            let Some(active) = self.sessions.get(*id).and_then(|session| session.active()) else {
                return false;
            };
            match *check {
                Check::Due(_) if active.has_had_frame() => due.push((None, *id, active.player())),
                Check::Due(due_us) if due_us <= now_us => {
                    due.push((Some(due_us), *id, active.player()))
                }
                _ => {}
            }
            true
        });
        due.sort_unstable();
        due.truncate(due.partition_point(|(due_us, ..)| due_us.is_none()) + MAX_EARLY_READS);
        for (due_us, id, player) in due {
            self.ban_checks.0.insert(id, Check::Reading { is_last: due_us.is_none() });
            self.ask(Purpose::ReadBan(id), Request::ReadAccount(player));
        }
    }

    pub(super) fn handle_ban_answer(&mut self, now_us: u64, id: ConnectionId, answer: Answer) {
        let Some(Check::Reading { is_last }) = self.ban_checks.0.remove(&id) else { return };
        let Ok(Response::Account(account)) = answer else {
            return self.ban_checks.begin(now_us, id);
        };
        match account.banned_until_unix_ms {
            Some(until_unix_ms) => self.close_with(now_us, id, ban_farewell(until_unix_ms)),
            None if is_last => {}
            None => self.ban_checks.begin(now_us, id),
        }
    }
}
