//! The connections that have sent a token and are not yet logged in.
//!
//! A connection waits here for its token to be checked at most once at a time. A player has at most
//! one login and one resume in the gateway's line.

use std::collections::{BTreeMap, VecDeque};

use sha2::{Digest, Sha256};
use zoneweave::{Login, PlayerId};
use zoneweave_proto::Birth;
use zoneweave_store::Ticket;
use zoneweave_wire::Resume;

use super::ConnectionId;
use crate::claims::claims_of;

/// A ticket has this many random bytes. The rest say which token its login began with.
const RANDOM_BYTES: usize = 12;

/// How many view numbers a resumed session skips. The old connection may have opened views that its
/// client never saw.
const SKIPPED_VIEWS: u8 = 16;

/// A hello or a peek whose token has yet to be checked.
pub enum Unchecked {
    Hello { token: String, resume: Option<Resume> },
    Peek { token: String, resuming: bool },
}

/// A hello whose token is valid. It stays valid however long the connection waits.
pub struct Hello {
    login: Login,
    token: String,
    ticket: Ticket,
    first_view: u8,
    newcomer: bool,
    is_stale: bool,
}

fn ticket_for(token: &str, mut random: Ticket) -> Ticket {
    let hash = Sha256::new().chain_update(&random[..RANDOM_BYTES]).chain_update(token).finalize();
    random[RANDOM_BYTES..].copy_from_slice(&hash[..size_of::<Ticket>() - RANDOM_BYTES]);
    random
}

impl Hello {
    /// A new login, whose ticket is made from `random`.
    pub fn new(login: Login, token: String, random: Ticket) -> Hello {
        let ticket = ticket_for(&token, random);
        Hello { login, token, ticket, first_view: 0, newcomer: true, is_stale: false }
    }

    pub fn resuming(login: Login, token: String, Resume { ticket, view }: Resume) -> Hello {
        Hello {
            login,
            token,
            ticket,
            first_view: view.wrapping_add(SKIPPED_VIEWS),
            newcomer: false,
            is_stale: false,
        }
    }

    /// Whether its token is the one that the login began with. A client may resume with another.
    pub fn has_first_token(&self) -> bool {
        self.ticket == ticket_for(&self.token, self.ticket)
    }

    /// Its token is another, and has expired. So its claims may be years old, and no hook is to see them.
    pub fn mark_stale(&mut self) {
        self.is_stale = true;
    }

    pub fn claims(&self) -> Birth {
        Birth { is_stale: self.is_stale, ..claims_of(&self.login) }
    }

    pub fn login(&self) -> &Login {
        &self.login
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    pub fn ticket(&self) -> Ticket {
        self.ticket
    }

    pub fn first_view(&self) -> u8 {
        self.first_view
    }

    /// Whether it is a new login, and not a resume.
    pub fn is_newcomer(&self) -> bool {
        self.newcomer
    }

    fn key(&self) -> QueuedKey {
        QueuedKey { player: self.login.player, newcomer: self.newcomer }
    }
}

/// A resume is kept apart from a login, because its ticket is not checked until it leaves the line.
/// Otherwise an expired token and a made-up ticket could displace a valid login.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct QueuedKey {
    player: PlayerId,
    newcomer: bool,
}

#[derive(Default)]
pub struct PendingLogins {
    unchecked_resumes: VecDeque<(ConnectionId, Unchecked)>,
    unchecked_others: VecDeque<(ConnectionId, Unchecked)>,
    /// The connections that wait in the gateway's line.
    queued: BTreeMap<QueuedKey, ConnectionId>,
}

impl PendingLogins {
    pub fn len(&self) -> usize {
        self.unchecked_resumes.len() + self.unchecked_others.len() + self.queued.len()
    }

    pub fn has_unchecked(&self) -> bool {
        !self.unchecked_resumes.is_empty() || !self.unchecked_others.is_empty()
    }

    pub fn push_unchecked(&mut self, id: ConnectionId, unchecked: Unchecked) {
        let queue = match unchecked {
            Unchecked::Hello { resume: Some(_), .. } => &mut self.unchecked_resumes,
            _ => &mut self.unchecked_others,
        };
        queue.push_back((id, unchecked));
    }

    /// The next token to check. Resumes go first, as their players are already in the world.
    pub fn pop_unchecked(&mut self) -> Option<(ConnectionId, Unchecked)> {
        self.unchecked_resumes.pop_front().or_else(|| self.unchecked_others.pop_front())
    }

    /// The connection that waits in the line with a player's new login, or else with their resume.
    pub fn queued(&self, player: PlayerId, newcomer: bool) -> Option<ConnectionId> {
        self.queued.get(&QueuedKey { player, newcomer }).copied()
    }

    pub fn insert_queued(&mut self, id: ConnectionId, hello: &Hello) {
        self.queued.insert(hello.key(), id);
    }

    /// Does nothing if another connection has taken this one's place.
    pub fn remove_queued(&mut self, id: ConnectionId, hello: &Hello) {
        if self.queued.get(&hello.key()) == Some(&id) {
            self.queued.remove(&hello.key());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESUME: Resume = Resume { ticket: [0; 16], view: 0 };

    #[test]
    fn resumes_are_checked_before_logins_and_peeks() {
        let mut pending = PendingLogins::default();
        pending.push_unchecked(1, Unchecked::Hello { token: String::new(), resume: None });
        pending.push_unchecked(2, Unchecked::Peek { token: String::new(), resuming: true });
        pending.push_unchecked(3, Unchecked::Hello { token: String::new(), resume: Some(RESUME) });
        let order = std::iter::from_fn(|| pending.pop_unchecked().map(|(id, _)| id));
        assert_eq!(Vec::from_iter(order), [3, 1, 2]);
    }

    #[test]
    fn a_queued_login_is_displaced_neither_by_a_resume_nor_by_the_end_of_an_older_connection() {
        let (mut pending, login) = (PendingLogins::default(), Login::new(PlayerId(7), "", ""));
        let hello = Hello::new(login.clone(), String::new(), [1; 16]);
        pending.insert_queued(2, &hello);
        pending.insert_queued(3, &Hello::resuming(login, String::new(), RESUME));
        pending.remove_queued(1, &hello);
        assert_eq!([true, false].map(|new| pending.queued(PlayerId(7), new)), [Some(2), Some(3)]);
    }
}
