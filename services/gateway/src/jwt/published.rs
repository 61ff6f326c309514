//! The keys that an identity provider has published, and when to fetch them again.
//!
//! Nothing here waits for the provider. A token that names an unknown key is put off: its client is
//! told to try again, and meanwhile another thread fetches the keys. The token is refused only once
//! a fetch that began after it was seen has not brought its key.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::mem::take;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jsonwebtoken::Algorithm;

use super::KeySet;
use super::refusals::Refusal;
use crate::VerifyingKey;

/// How long a key that the provider has withdrawn may still be trusted.
const REFRESH_EVERY: Duration = Duration::from_secs(300);
/// The least time between the starts of two fetches, whatever tokens come.
const MIN_GAP: Duration = Duration::from_secs(5);
/// How long a fetch shows that a key does not exist. It is longer than a client's longest pause
/// between two tries.
const ABSENT_FOR: Duration = Duration::from_secs(10);
/// The most unknown keys that are remembered. Tokens that name others are put off again.
const MAX_WANTED: usize = 1024;

/// Shared by a gateway and the thread that fetches for it. Clones are the same keys.
#[derive(Clone, Default)]
pub struct PublishedKeys(Arc<Mutex<State>>);

/// Unknown keys are kept as hashes, because anyone can send a `kid` of several kilobytes.
#[derive(Default)]
struct State {
    keys: KeySet,
    hasher: RandomState,
    /// The unknown keys that tokens have named since the last fetch began.
    wanted: HashSet<u64>,
    /// Those that were wanted when it began.
    sought: HashSet<u64>,
    /// Those that the last good fetch sought, and when it ended.
    absent: Option<(HashSet<u64>, Instant)>,
    /// When the last fetch began, and whether it has succeeded.
    last_fetch: Option<(Instant, bool)>,
}

impl PublishedKeys {
    /// Returns whether to fetch now. If so, call [`handle_fetched`](Self::handle_fetched) when that
    /// succeeds. A failure needs no call, and leaves the last good keys in force.
    pub fn poll_fetch(&self, now: Instant) -> bool {
        let mut state = self.state();
        let is_due = state.last_fetch.is_none_or(|(began, succeeded)| {
            now >= began
                + if succeeded && state.wanted.is_empty() { REFRESH_EVERY } else { MIN_GAP }
        });
        if is_due {
            state.sought = take(&mut state.wanted);
            state.last_fetch = Some((now, false));
        }
        is_due
    }

    /// Replaces the keys.
    pub fn handle_fetched(&self, now: Instant, keys: KeySet) {
        let mut state = self.state();
        state.keys = keys;
        state.absent = Some((take(&mut state.sought), now));
        state.last_fetch = state.last_fetch.map(|(began, _)| (began, true));
    }

    /// The key that a token's header names.
    pub(super) fn find(&self, kid: Option<&str>, algorithm: Algorithm) -> Option<VerifyingKey> {
        self.state().keys.find(kid, algorithm).cloned()
    }

    /// Asks for a fetch, because a token names a key that is unknown. Returns what to tell its
    /// client meanwhile.
    pub(super) fn want(&self, now: Instant, kid: Option<&str>) -> Refusal {
        let mut state = self.state();
        let hash = state.hasher.hash_one(kid);
        if state.wanted.len() < MAX_WANTED {
            state.wanted.insert(hash);
        }
        match &state.absent {
            Some((absent, at)) if absent.contains(&hash) && now < *at + ABSENT_FOR => {
                Refusal::UnknownKey
            }
            _ => Refusal::AwaitingKey,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which it fetches. `each_second` runs before each poll.
    fn fetches(seconds: u64, up: bool, each_second: impl Fn(&PublishedKeys, Instant)) -> Vec<u64> {
        let (keys, start) = (PublishedKeys::default(), Instant::now());
        let fetches_at = |s: &u64| {
            let now = start + Duration::from_secs(*s);
            each_second(&keys, now);
            let is_due = keys.poll_fetch(now);
            if is_due && up {
                keys.handle_fetched(now, KeySet::default());
            }
            let state = keys.state();
            assert!(state.sought.len().max(state.wanted.len()) <= MAX_WANTED);
            is_due
        };
        (0..seconds).filter(fetches_at).collect()
    }

    #[test]
    fn keys_are_fetched_on_a_timer_and_sooner_after_a_failure() {
        assert_eq!(fetches(700, true, |_, _| {}), [0, 300, 600]);
        assert_eq!(fetches(12, false, |_, _| {}), [0, 5, 10]);
    }

    #[test]
    fn many_unknown_keys_cause_one_fetch_in_five_seconds() {
        let many = |keys: &PublishedKeys, now| {
            for n in 0..500 {
                keys.want(now, Some(&format!("{now:?}{n}")));
            }
        };
        assert_eq!(fetches(12, true, many), [0, 5, 10]);
    }

    #[test]
    fn a_key_is_unknown_only_after_a_recent_good_fetch_that_began_after_it_was_named() {
        let (keys, start) = (PublishedKeys::default(), Instant::now());
        let at = |s| start + Duration::from_secs(s);
        let want = |s| keys.want(at(s), Some("new"));
        assert!(keys.poll_fetch(at(0)));
        assert_eq!(want(1), Refusal::AwaitingKey);
        keys.handle_fetched(at(2), KeySet::default());
        assert_eq!(want(3), Refusal::AwaitingKey);
        // This fetch fails.
        assert!(keys.poll_fetch(at(5)));
        assert_eq!(want(6), Refusal::AwaitingKey);
        assert!(keys.poll_fetch(at(10)));
        keys.handle_fetched(at(11), KeySet::default());
        assert_eq!([want(12), want(21)], [Refusal::UnknownKey, Refusal::AwaitingKey]);
    }
}
