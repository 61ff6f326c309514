//! Decides whether a zone has room for a player who logs in. Handoffs are never held up.
//!
//! The queue itself is at the gateways, which ask again for the first few in it. The zone remembers only
//! who has asked lately, so that the one who has waited longest gets in first, through whichever gateway.

use std::collections::BTreeMap;

use zoneweave::{Game, PlayerId};
use zoneweave_proto::{Attach, down};

use super::ZoneMachine;
use crate::throttle::{Lag, Throttle};
use crate::{SECOND, Tuning};

/// A zone admits nobody new when its ticks end this far into their period.
const LAG_LIMIT_PERCENT: u64 = 80;
/// One who has not asked for this long no longer holds others up.
const FORGET_US: u64 = SECOND;
const MAX_REMEMBERED: usize = 256;

/// Players who resume come first, and then the time since which each has waited.
type Rank = (bool, u64, PlayerId);

pub struct Admission {
    max_players: usize,
    throttle: Throttle,
    /// Those who were turned away, and when.
    refused: BTreeMap<Rank, u64>,
}

impl Admission {
    pub fn new(tuning: &Tuning, tick_rate_hz: u32) -> Admission {
        let throttle = Throttle::new(SECOND / u64::from(tick_rate_hz) * LAG_LIMIT_PERCENT / 100);
        Admission { max_players: tuning.zone_players, throttle, refused: BTreeMap::new() }
    }

    /// Whether a player may join the `players` who are here. One who resumes needs only a free place.
    fn admit(
        &mut self,
        now_us: u64,
        (player, attach, resuming): (PlayerId, &Attach, bool),
        players: usize,
    ) -> bool {
        self.refused.retain(|rank, at_us| rank.2 != player && now_us - *at_us < FORGET_US);
        let room = self.max_players.saturating_sub(players);
        let allowance = match (resuming, attach.behind_others) {
            (true, _) => room,
            (false, false) => room.min(self.throttle.allowance(players)),
            (false, true) => return false,
        };
        let rank = (!resuming, attach.since_us, player);
        let admitted = self.refused.range(..rank).count() < allowance;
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
}

impl<G: Game> ZoneMachine<G> {
    /// Says when the tick that [`handle_time`](ZoneMachine::handle_time) has just run was over.
    pub fn handle_tick_end(&mut self, end_us: u64) {
        let lag_us = end_us.saturating_sub(self.info.due_us(self.world.tick()));
        self.admission.throttle.record(self.now_us, lag_us, self.players.len());
    }

    /// The lag that it admits logins by: how long after they were due its ticks end.
    pub fn lag(&self) -> Lag {
        self.admission.throttle.lag()
    }

    /// Sends a seated player back to their gateway's queue unless there is room, and says whether it did.
    /// `last_login` is the one under which their body last played, so only a real resume goes first.
    pub(super) fn turn_away(&mut self, player: PlayerId, last_login: Option<u64>) -> bool {
        let Some(attach) = self.seats.get(&player).map(|seat| &seat.attach) else { return false };
        let resuming = last_login == Some(attach.login);
        let admitted =
            self.admission.admit(self.now_us, (player, attach, resuming), self.players.len());
        if !admitted {
            self.unseat(player, Some(down::Kind::NoRoom(resuming)));
        }
        !admitted
    }
}
