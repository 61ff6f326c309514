//! Decides whether a zone has room for a player who logs in. Handoffs are never held up.
//!
//! The login queue itself is at the gateways, which ask again for the first few players in it. The zone
//! remembers only who has asked lately, so that whoever has waited longest gets in first, through any gateway.

use std::collections::BTreeMap;

use zoneweave::PlayerId;

use crate::throttle::{Lag, Throttle};
use crate::{SECOND, Tuning};

/// A zone admits nobody new when its ticks end this far into their period.
const LAG_LIMIT_PERCENT: u64 = 80;
/// A player who has not asked for this long no longer holds others up.
const FORGET_US: u64 = SECOND;
const MAX_REMEMBERED: usize = 256;

/// Where a login stands in its gateway's queue.
#[derive(Clone, Copy)]
pub struct QueuePlace {
    pub since_us: u64,
    pub behind_others: bool,
}

/// The order of admission: players who resume, and then the rest, each by how long they have waited.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    is_new: bool,
    since_us: u64,
    player: PlayerId,
}

pub struct Admission {
    max_players: usize,
    throttle: Throttle,
    /// The players who were turned away, and when.
    refused: BTreeMap<Rank, u64>,
}

impl Admission {
    pub fn new(tuning: &Tuning, tick_rate_hz: u32) -> Admission {
        let throttle = Throttle::new(SECOND / u64::from(tick_rate_hz) * LAG_LIMIT_PERCENT / 100);
        Admission { max_players: tuning.zone_players, throttle, refused: BTreeMap::new() }
    }

    /// Whether a player may join the `players` who are here. One who resumes needs only a free place.
    pub fn admit(
        &mut self,
        player: PlayerId,
        place: QueuePlace,
        resuming: bool,
        players: usize,
        now_us: u64,
    ) -> bool {
        self.refused.retain(|rank, at_us| rank.player != player && now_us - *at_us < FORGET_US);
        let room = self.max_players.saturating_sub(players);
        let allowance = match (resuming, place.behind_others) {
            (true, _) => room,
            (false, false) => room.min(self.throttle.allowance(players)),
            (false, true) => return false,
        };
        let rank = Rank { is_new: !resuming, since_us: place.since_us, player };
        let admitted = self.refused.range(..&rank).count() < allowance;
        if admitted {
            self.throttle.spend();
        } else {
            self.refused.insert(rank, now_us);
            if self.refused.len() > MAX_REMEMBERED {
                self.refused.pop_last();
            }
        }
        admitted
    }

    pub fn record_lag(&mut self, lag_us: u64, players: usize, now_us: u64) {
        self.throttle.record(now_us, lag_us, players);
    }

    pub fn lag(&self) -> Lag {
        self.throttle.lag()
    }
}
