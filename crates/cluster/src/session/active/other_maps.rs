//! The maps, other than its own, with which a session's client plays.
//!
//! A zone that does not accept the client's map says which it has. The client's game may accept that one,
//! as a new client does on an old node, and the session then attaches again.

/// More than a rollout has at once. One that is forgotten is asked about again.
const MAX_ACCEPTED: usize = 4;

#[derive(Default)]
pub struct OtherMaps {
    /// The map that the client has yet to answer for.
    asked: Option<u64>,
    accepted: Vec<u64>,
}

impl OtherMaps {
    pub fn accepted(&self) -> &[u64] {
        &self.accepted
    }

    /// Returns whether the client is to be asked about a zone's map.
    pub fn handle_offer(&mut self, map_hash: u64) -> bool {
        !self.accepted.contains(&map_hash) && self.asked.replace(map_hash) != Some(map_hash)
    }

    /// Returns whether the session was waiting for this, and so is to attach again.
    pub fn handle_accepted(&mut self, map_hash: u64) -> bool {
        let was_asked = self.asked.take_if(|asked| *asked == map_hash).is_some();
        if was_asked {
            self.accepted.insert(0, map_hash);
            self.accepted.truncate(MAX_ACCEPTED);
        }
        was_asked
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_is_asked_once_and_an_answer_to_no_question_does_nothing() {
        let mut maps = OtherMaps::default();
        assert_eq!([7, 7].map(|hash| maps.handle_offer(hash)), [true, false]);
        assert_eq!([8, 7, 7].map(|hash| maps.handle_accepted(hash)), [false, true, false]);
        assert!(!maps.handle_offer(7) && maps.accepted() == [7]);
    }
}
