//! The heroes with the most kills. Each hero keeps their own count, and the board keeps only the best.

use std::cmp::Reverse;

use zoneweave::{Name, PlayerId};

use crate::named::BOARD;
use crate::state::*;
use crate::{Entity, Zone, erasure, player, serials};

const PLACES: usize = 100;

/// Any client may subscribe to it, from the world's first kill on.
pub fn leaderboard() -> Name {
    Name::new(BOARD, "kills")
}

pub fn count_kill(zone: &mut Zone, me: &mut Entity) {
    me.private_mut().kills = me.private().kills.saturating_add(1);
    report(zone, me);
}

/// A report has the total, so one that comes late can be ignored.
pub fn report(zone: &mut Zone, me: &mut Entity) {
    let kills = me.private().kills;
    if kills > 0 && !erasure::has_begun(me) {
        let score = Score { player: player(me), name: me.public().name.clone(), kills };
        zone.post(leaderboard(), Post::Score { serial: serials::next(me), score });
    }
}

/// Of two equal scores, the one that was reached first is the better.
pub fn rank(me: &mut Entity, serial: u64, score: Score) {
    let Details::Leaderboard { best_first } = &me.public().details else { return };
    // Most reports are too low, and those leave the board unchanged.
    let is_too_low = best_first.get(PLACES - 1).is_some_and(|last| score.kills < last.kills);
    if is_too_low || !serials::hear(me, score.player, serial) {
        return;
    }
    let Details::Leaderboard { best_first } = &mut me.public_mut().details else { return };
    match best_first.iter_mut().find(|old| old.player == score.player) {
        Some(old) => *old = score,
        None => best_first.push(score),
    }
    best_first.sort_by_key(|score| Reverse(score.kills));
    if best_first.len() > PLACES
        && let Some(dropped) = best_first.pop()
    {
        serials::forget(me, dropped.player);
    }
}

pub fn remove(me: &mut Entity, hero: PlayerId) {
    if let Details::Leaderboard { best_first } = &mut me.public_mut().details {
        best_first.retain(|score| score.player != hero);
        serials::forget(me, hero);
    }
}
