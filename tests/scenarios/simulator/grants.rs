//! A backend that grants numbers to players under keys, and sends old keys again at random.

use std::collections::{BTreeMap, BTreeSet};

use zoneweave::{PlayerId, Rng};
use zoneweave_testkit::{BackendCall, BackendError, Cluster};

use crate::lab::{Act, Lab, Reply};

struct Grant {
    call: BackendCall,
    player: u64,
    number: u32,
    /// The player was in the store before the call, so may not be called unknown.
    known: bool,
    /// The store may have confirmed it and forgotten it.
    excused: bool,
}

#[derive(Default)]
pub struct Grants {
    sent: Vec<Grant>,
    /// Each player's numbers, as last stored.
    stored: BTreeMap<u64, Vec<u32>>,
}

impl Grants {
    /// Now and then sends a grant to one of the players from 1 to `players`.
    pub fn send(&mut self, cluster: &mut Cluster<Lab>, rng: &mut Rng, players: u64) {
        let earlier = self.sent.get(rng.below(self.sent.len() as u32) as usize);
        let (player, number) = match (rng.below(16), earlier) {
            (0, _) => (1 + u64::from(rng.below(players as u32)), self.sent.len() as u32),
            (1, Some(earlier)) => (earlier.player, earlier.number),
            _ => return,
        };
        let call =
            cluster.backend_command(PlayerId(player), &number.to_string(), &Act::Push(number));
        let known = self.stored.contains_key(&player);
        self.sent.push(Grant { call, player, number, known, excused: false });
    }

    /// No grant is stored twice, and each that is confirmed is stored.
    pub fn check(
        &mut self,
        cluster: &Cluster<Lab>,
        stored: BTreeMap<u64, Vec<u32>>,
    ) -> Result<(), String> {
        for (player, numbers) in &stored {
            if BTreeSet::from_iter(numbers).len() < numbers.len() {
                return Err(format!("player {player} had a grant twice: {numbers:?}"));
            }
        }
        for Grant { call, player, number, known, excused } in &self.sent {
            let held = stored.get(player).is_some_and(|numbers| numbers.contains(number));
            match cluster.backend_reply(*call) {
                None => {}
                Some(Ok(Reply::Done)) if held || *excused => {}
                Some(Err(BackendError::UnknownPlayer)) if !known => {}
                Some(answer) => {
                    return Err(format!(
                        "grant {number} to {player} got {answer:?}, stored: {held}"
                    ));
                }
            }
        }
        self.stored = stored;
        Ok(())
    }

    pub fn went_back(&mut self, stored: BTreeMap<u64, Vec<u32>>) {
        for grant in &mut self.sent {
            let numbers = stored.get(&grant.player);
            grant.known &= numbers.is_some();
            grant.excused = !numbers.is_some_and(|numbers| numbers.contains(&grant.number));
        }
        self.stored = stored;
    }

    pub fn settled(&self, cluster: &Cluster<Lab>) -> Result<(), String> {
        match self.sent.iter().find(|grant| cluster.backend_reply(grant.call).is_none()) {
            Some(Grant { player, number, .. }) => {
                Err(format!("grant {number} to {player} has no answer"))
            }
            None => Ok(()),
        }
    }
}
