//! Decides which of a listener's connections to close. It has no clock and no socket.
//!
//! A connection is *untrusted* until its caller has authenticated as a peer or a backend. Untrusted
//! connections time out, and are evicted to make room for new ones. Trusted connections are exempt
//! from both, so they may fill only three quarters of the table.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

/// An untrusted connection has this long for its handshake and first request, and as long again
/// after each request or answer.
pub const TIMEOUT_US: u64 = 10_000_000;

pub type Id = u64;

#[derive(Clone, Copy)]
enum State {
    Untrusted {
        address: IpAddr,
        deadline_us: u64,
    },
    Trusted,
    /// Told to close, but still holding its file descriptor.
    Closing,
}

#[derive(Default)]
pub struct Table {
    states: BTreeMap<Id, State>,
    /// The untrusted connections of each address, ordered by deadline.
    untrusted: BTreeMap<IpAddr, BTreeSet<(u64, Id)>>,
    trusted: usize,
    last_id: Id,
}

impl Table {
    /// How many connections still hold a file descriptor.
    pub fn open(&self) -> usize {
        self.states.len()
    }

    pub fn handle_accepted(&mut self, now_us: u64, address: IpAddr) -> Id {
        self.last_id += 1;
        self.set(
            self.last_id,
            Some(State::Untrusted { address, deadline_us: now_us + TIMEOUT_US }),
        );
        self.last_id
    }

    /// A request has arrived, or has been answered.
    pub fn handle_progress(&mut self, now_us: u64, id: Id) {
        if let Some(&State::Untrusted { address, .. }) = self.states.get(&id) {
            self.set(id, Some(State::Untrusted { address, deadline_us: now_us + TIMEOUT_US }));
        }
    }

    /// The caller has authenticated. If three quarters of `capacity` is already trusted, the
    /// connection stays untrusted and only its timeout restarts.
    pub fn handle_authenticated(&mut self, now_us: u64, id: Id, capacity: usize) {
        let is_untrusted = matches!(self.states.get(&id), Some(State::Untrusted { .. }));
        if is_untrusted && self.trusted < capacity * 3 / 4 {
            self.set(id, Some(State::Trusted));
        } else {
            self.handle_progress(now_us, id);
        }
    }

    pub fn handle_closed(&mut self, id: Id) {
        self.set(id, None);
    }

    /// Picks an untrusted connection to close: the longest idle one of the address that has the
    /// most. A flood from one address therefore evicts its own connections, oldest first.
    pub fn evict(&mut self) -> Option<Id> {
        let firsts = self.untrusted.values().filter_map(|all| Some((all.len(), *all.first()?)));
        let (_, (_, id)) = firsts.min_by_key(|(count, first)| (usize::MAX - count, *first))?;
        self.set(id, Some(State::Closing));
        Some(id)
    }

    /// Marks the untrusted connections that have timed out as closing, and returns them.
    pub fn expire(&mut self, now_us: u64) -> Vec<Id> {
        let overdue = self.untrusted.values().flat_map(|all| all.range(..=(now_us, Id::MAX)));
        let overdue: Vec<_> = overdue.map(|(_, id)| *id).collect();
        overdue.iter().for_each(|id| self.set(*id, Some(State::Closing)));
        overdue
    }

    /// Every change of state goes through here, which keeps `untrusted` and `trusted` in step with
    /// `states`.
    fn set(&mut self, id: Id, state: Option<State>) {
        match self.states.remove(&id) {
            Some(State::Untrusted { address, deadline_us }) => {
                let others = self.untrusted.entry(address).or_default();
                others.remove(&(deadline_us, id));
                if others.is_empty() {
                    self.untrusted.remove(&address);
                }
            }
            Some(State::Trusted) => self.trusted -= 1,
            Some(State::Closing) | None => {}
        }
        match state {
            Some(State::Untrusted { address, deadline_us }) => {
                self.untrusted.entry(address).or_default().insert((deadline_us, id));
            }
            Some(State::Trusted) => self.trusted += 1,
            Some(State::Closing) | None => {}
        }
        if let Some(state) = state {
            self.states.insert(id, state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(number: u8) -> IpAddr {
        [192, 0, 2, number].into()
    }

    #[test]
    fn an_untrusted_caller_times_out_unless_it_makes_progress_and_a_trusted_one_never_does() {
        let mut table = Table::default();
        let [idle, active, trusted] = [(); 3].map(|()| table.handle_accepted(0, host(1)));
        table.handle_progress(5, active);
        table.handle_authenticated(5, trusted, 4);
        assert!(table.expire(TIMEOUT_US - 1).is_empty());
        assert_eq!(table.expire(TIMEOUT_US), [idle]);
        assert_eq!(table.expire(u64::MAX), [active]);
        assert_eq!(table.evict(), None);
    }

    #[test]
    fn a_flood_pushes_out_its_own_connections_and_the_oldest_first() {
        let mut table = Table::default();
        let probe = table.handle_accepted(0, host(1));
        let flood = [1, 2, 3].map(|now_us| table.handle_accepted(now_us, host(2)));
        let evicted: Vec<_> = std::iter::from_fn(|| table.evict()).collect();
        assert_eq!(evicted, [flood[0], flood[1], probe, flood[2]]);
    }

    #[test]
    fn trusted_callers_leave_a_quarter_of_the_room_to_newcomers() {
        let mut table = Table::default();
        let ids = [(); 4].map(|()| table.handle_accepted(0, host(1)));
        ids.iter().for_each(|id| table.handle_authenticated(0, *id, 4));
        assert_eq!([table.evict(), table.evict()], [Some(ids[3]), None]);

        table.handle_closed(ids[0]);
        let next = table.handle_accepted(0, host(1));
        table.handle_authenticated(0, next, 4);
        assert_eq!(table.evict(), None);
    }

    #[test]
    fn a_connection_counts_until_its_file_is_closed_and_cannot_be_revived() {
        let mut table = Table::default();
        let id = table.handle_accepted(0, host(1));
        assert_eq!(table.evict(), Some(id));
        table.handle_authenticated(1, id, 4);
        assert_eq!((table.open(), table.trusted, table.evict()), (1, 0, None));
        table.handle_closed(id);
        assert!(table.open() == 0 && table.untrusted.is_empty());
    }
}
