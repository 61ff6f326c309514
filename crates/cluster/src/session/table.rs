//! A gateway's sessions, by connection and by player.
//!
//! A player is in the index exactly while they have an active session, and has at most one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use zoneweave::PlayerId;

use super::ConnectionId;
use super::active::ActiveSession;
use super::connection::{Session, SessionState};

#[derive(Default)]
pub struct SessionTable {
    sessions: BTreeMap<ConnectionId, Session>,
    by_player: FxHashMap<PlayerId, ConnectionId>,
}

impl SessionTable {
    pub fn len(&self) -> usize {
        self.sessions.len()
    }

    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// How many sessions are active.
    pub fn active_len(&self) -> usize {
        self.by_player.len()
    }

    pub fn get(&self, id: ConnectionId) -> Option<&Session> {
        self.sessions.get(&id)
    }

    pub fn get_mut(&mut self, id: ConnectionId) -> Option<&mut Session> {
        self.sessions.get_mut(&id)
    }

    pub fn active_mut(&mut self, id: ConnectionId) -> Option<&mut ActiveSession> {
        self.get_mut(id)?.active_mut()
    }

    /// The connection of a player's active session.
    pub fn connection_of(&self, player: PlayerId) -> Option<ConnectionId> {
        self.by_player.get(&player).copied()
    }

    /// All sessions, in order of connection.
    pub fn iter(&self) -> impl Iterator<Item = (ConnectionId, &Session)> {
        self.sessions.iter().map(|(id, session)| (*id, session))
    }

    /// The active sessions, in order of connection.
    pub fn iter_active_mut(&mut self) -> impl Iterator<Item = &mut ActiveSession> {
        self.sessions.values_mut().filter_map(Session::active_mut)
    }

    /// The connections whose sessions pass a test, in order.
    pub fn select(&self, test: impl Fn(&Session) -> bool) -> Vec<ConnectionId> {
        self.iter().filter(|(_, session)| test(session)).map(|(id, _)| id).collect()
    }

    pub fn open(&mut self, now_us: u64, id: ConnectionId) {
        self.sessions.insert(id, Session::new(now_us));
    }

    /// Makes a session active. Any other active session of its player must have been removed.
    pub fn activate(&mut self, id: ConnectionId, active: ActiveSession) {
        let older = self.by_player.insert(active.player(), id);
        assert!(older.is_none(), "a player has one active session at a gateway");
        let session = self.get_mut(id).expect("only an open connection is admitted");
        session.set_state(SessionState::Active(Box::new(active)));
    }

    pub fn remove(&mut self, id: ConnectionId) -> Option<Session> {
        let session = self.sessions.remove(&id)?;
        if let Some(active) = session.active() {
            self.by_player.remove(&active.player());
        }
        Some(session)
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::{Login, ZoneId};
    use zoneweave_store::{Admission, Place};

    use super::*;
    use crate::session::active::BandwidthEstimator;
    use crate::session::pending::Hello;

    const PLAYER: PlayerId = PlayerId(7);

    fn log_in(table: &mut SessionTable, id: ConnectionId) {
        let hello = Hello::new(Login::new(PLAYER, "", ""), String::new(), [0; 16]);
        let place = Place { zone: ZoneId(0), moves: 0 };
        let admission = Admission { place, session: id, login: id };
        let bandwidth = BandwidthEstimator::new(1100, 30);
        table.open(0, id);
        table.activate(id, ActiveSession::new(0, 0, 0, &hello, admission, bandwidth));
    }

    #[test]
    fn a_player_is_found_exactly_while_their_session_is_active() {
        let mut table = SessionTable::default();
        table.open(0, 1);
        log_in(&mut table, 2);
        table.remove(1);
        assert_eq!(table.connection_of(PLAYER), Some(2));
        table.remove(2);
        assert!(table.connection_of(PLAYER).is_none() && table.is_empty());
    }

    #[test]
    #[should_panic(expected = "one active session")]
    fn a_second_active_session_of_one_player_is_a_bug() {
        let mut table = SessionTable::default();
        log_in(&mut table, 1);
        log_in(&mut table, 2);
    }
}
