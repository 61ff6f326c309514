//! Which zone a session is routed to, and when to look for its player in another.

use zoneweave::ZoneId;
use zoneweave_store::Place;

use crate::{MS, SECOND};

/// A zone that has sent no frame for this long is silent, and the session attaches again this
/// often.
pub const SILENT_US: u64 = 200 * MS;
/// After this long with no frame, the session reads the directory, and then again this often.
const LOCATE_US: u64 = SECOND;
/// The least time between two attaches, or two directory reads, that a zone's answers cause.
const MIN_RETRY_US: u64 = 30 * MS;

/// How to look for a player whose zone sends no frames.
#[derive(Debug, PartialEq, Eq)]
pub enum Search {
    /// Read the directory, and pass this generation back with the answer.
    Locate(u32),
    Attach,
}

/// What says that the player is in the route's zone.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Directory { moves: u64 },
    Handoff,
}

pub struct Route {
    zone: ZoneId,
    origin: Origin,
    /// The zone has said that it does not have the player.
    lost: bool,
    /// Counts changes of route, so that a directory read from before a handoff is not followed.
    generation: u32,
    frame_us: u64,
    attach_us: u64,
    /// When the directory was last read, or `None` while it is being read.
    located_us: Option<u64>,
}

impl Route {
    /// `place` is the directory entry that the login has just read.
    pub fn new(now_us: u64, place: Place) -> Route {
        Route {
            zone: place.zone,
            origin: Origin::Directory { moves: place.moves },
            lost: false,
            generation: 0,
            frame_us: now_us,
            attach_us: now_us,
            located_us: Some(now_us),
        }
    }

    pub fn zone(&self) -> ZoneId {
        self.zone
    }

    /// Whether the player has never left the zone of their first login, and so may have no body
    /// yet.
    pub fn is_at_home(&self) -> bool {
        self.origin == Origin::Directory { moves: 0 }
    }

    pub fn is_from_handoff(&self) -> bool {
        self.origin == Origin::Handoff
    }

    pub fn is_silent(&self, now_us: u64) -> bool {
        now_us - self.frame_us >= SILENT_US
    }

    /// Whether an answer from the zone may cause another attach yet.
    pub fn may_attach(&self, now_us: u64) -> bool {
        now_us - self.attach_us >= MIN_RETRY_US
    }

    pub fn record_attach(&mut self, now_us: u64) {
        self.attach_us = now_us;
    }

    pub fn record_frame(&mut self, now_us: u64) {
        (self.frame_us, self.lost) = (now_us, false);
    }

    /// Measures the zone's silence from now, as no frames were expected until now.
    pub fn reset_silence(&mut self, now_us: u64) {
        self.frame_us = now_us;
    }

    /// The zone has said that it does not have the player.
    pub fn mark_lost(&mut self) {
        self.lost = true;
    }

    pub fn follow_handoff(&mut self, zone: ZoneId) {
        self.change(zone, Origin::Handoff);
    }

    /// What is due for a session that gets no frames.
    pub fn poll_search(&mut self, now_us: u64) -> Option<Search> {
        let interval_us = if self.lost { MIN_RETRY_US } else { LOCATE_US };
        let overdue = self.lost || now_us - self.frame_us >= LOCATE_US;
        if self.located_us.take_if(|at_us| overdue && now_us - *at_us >= interval_us).is_some() {
            return Some(Search::Locate(self.generation));
        }
        (now_us - self.attach_us >= SILENT_US).then_some(Search::Attach)
    }

    /// Takes the result of a directory read, and returns whether the route now follows it. It does
    /// not if the route has changed, or frames have come, since the read began.
    pub fn handle_located(&mut self, now_us: u64, generation: u32, place: Option<Place>) -> bool {
        self.located_us = Some(now_us);
        let wanted = (self.lost || self.is_silent(now_us)) && generation == self.generation;
        let Some(Place { zone, moves }) = place.filter(|_| wanted) else { return false };
        self.change(zone, Origin::Directory { moves });
        true
    }

    fn change(&mut self, zone: ZoneId, origin: Origin) {
        (self.zone, self.origin, self.lost) = (zone, origin, false);
        self.generation = self.generation.wrapping_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOME: Place = Place { zone: ZoneId(1), moves: 0 };

    #[test]
    fn a_silent_zone_is_asked_again_before_the_directory_is_and_one_read_is_in_flight() {
        let mut route = Route::new(0, HOME);
        assert_eq!(route.poll_search(SILENT_US - 1), None);
        assert_eq!(route.poll_search(SILENT_US), Some(Search::Attach));
        assert_eq!(route.poll_search(LOCATE_US), Some(Search::Locate(0)));
        assert_eq!(route.poll_search(5 * LOCATE_US), Some(Search::Attach));
    }

    #[test]
    fn a_directory_read_from_before_a_handoff_is_not_followed() {
        let mut route = Route::new(0, HOME);
        route.mark_lost();
        assert_eq!(route.poll_search(MIN_RETRY_US), Some(Search::Locate(0)));
        route.follow_handoff(ZoneId(2));
        assert!(!route.handle_located(SECOND, 0, Some(HOME)));
        assert!(route.zone() == ZoneId(2) && route.is_from_handoff());
        assert!(route.handle_located(SECOND, 1, Some(HOME)) && route.is_at_home());
    }
}
