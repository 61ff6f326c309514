//! Who the bots of a run are, and when and where each joins.
//!
//! A bot's player id has its top bit set, so that it cannot collide with a real player's. The next
//! bit marks the bots of `dev`, the next 42 come from the seed, and the last 20 are the bot's index
//! in its run.

use std::time::{Duration, Instant};

use zoneweave::{BotBrief, Content, Mode, PlayerId, Rng};
use zoneweave_client::Options;

use crate::keys::BotKeys;
use crate::settings::MAX_BOTS;

pub const DEFAULT_PATTERN: &str = "roam";

const JOIN_GAP: Duration = Duration::from_millis(5);
const JOINS_WITHIN: Duration = Duration::from_secs(2);

/// The range of player ids that a run's bots use.
#[derive(Clone, Copy, Debug)]
pub enum BotIdSpace {
    Dev,
    Seeded(u64),
}

impl BotIdSpace {
    pub fn player(self, index: u32) -> PlayerId {
        let run = match self {
            BotIdSpace::Dev => 1 << 42,
            // An odd modulus makes every bit of a large seed affect the result.
            BotIdSpace::Seeded(seed) => seed % ((1 << 42) - 1),
        };
        PlayerId((1 << 63) + run * u64::from(MAX_BOTS) + u64::from(index))
    }
}

pub struct Plan {
    pub ids: BotIdSpace,
    pub count: u32,
    /// Assigned to the bots in rotation.
    pub patterns: Vec<String>,
    pub mode: Mode,
    pub gateways: Vec<String>,
    pub keys: BotKeys,
    pub content: Content,
    pub impairment: Option<String>,
    pub outage: Option<Duration>,
    /// How long the run lasts. With `None`, the bots play until they are stopped.
    pub length: Option<Duration>,
}

impl Plan {
    pub fn brief(&self, index: u32) -> BotBrief {
        let pattern = &self.patterns[index as usize % self.patterns.len()];
        let mut brief = BotBrief::new(pattern, Rng::new(self.ids.player(index).0).bits());
        brief.mode = self.mode;
        brief
    }

    pub fn joins_after(&self, index: u32) -> Duration {
        let most = self.length.map_or(JOINS_WITHIN, |length| JOINS_WITHIN.min(length / 4));
        JOIN_GAP.min(most / self.count) * index
    }

    pub fn options(&self, index: u32, start: Instant) -> Options {
        let options = Options::new(&self.gateways).first_gateway(index as usize);
        let mut options = match &self.keys.ca_pem {
            Some(pem) => options.trust_pem(pem.clone()),
            None => options.insecure_dev(),
        };
        if let Some(impairment) = &self.impairment {
            options = options.impair(impairment, self.ids.player(index).0);
        }
        if let (Some(outage), Some(length)) = (self.outage, self.length) {
            options = options.outage(start + length / 3..start + length / 3 + outage);
        }
        options
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_two_id_spaces_share_a_player() {
        let seeded = [0, 1, 2, 1 << 50, u64::MAX].map(BotIdSpace::Seeded);
        let id_spaces = seeded.into_iter().chain([BotIdSpace::Dev]);
        let players: BTreeSet<_> =
            id_spaces.flat_map(|ids| [0, 1, MAX_BOTS - 1].map(|index| ids.player(index))).collect();
        assert_eq!(players.len(), 18);
        assert!(players.iter().all(|player| player.0 >= 1 << 63));
    }
}
