//! Compares what a real client has decoded with the trace, by brute force and without the grid.
//!
//! Entities are recognised by their seven fields, so no peer has to send an id for this check.

use crate::Result;
use crate::interest::{MAY_SEE, MUST_SEE};
use crate::trace::{Player, Trace};

/// Whether a viewer is one of the eight or so that have a real client.
pub fn is_sampled(viewer: usize, players: usize) -> bool {
    viewer.is_multiple_of(players.div_ceil(8))
}

/// An entity as a client holds it.
pub struct Decoded {
    pub state: Player,
    /// How many ticks old `state` is allowed to be.
    pub lag: usize,
}

/// Fails unless `view` has everyone within 80 m, no one beyond 85 m, and the right values.
/// The viewer itself may be in it or not.
pub fn check_view(trace: &Trace, tick: usize, viewer: usize, mut view: Vec<Decoded>) -> Result {
    let players = &trace.ticks[tick];
    let fail = |problem: String| Err(format!("tick {tick}, viewer {viewer}: {problem}").into());
    for (entity, player) in players.iter().enumerate() {
        let distance = players[viewer].distance_squared(player);
        if distance > MAY_SEE.pow(2) {
            continue;
        }
        let matches = |decoded: &Decoded| {
            let allowed = &trace.ticks[tick.saturating_sub(decoded.lag)..=tick];
            allowed.iter().any(|then| then[entity] == decoded.state)
        };
        if let Some(found) = view.iter().position(matches) {
            view.swap_remove(found);
        } else if entity != viewer && distance <= MUST_SEE.pow(2) {
            return fail(format!("player {entity} is missing or wrong; expected {player:?}"));
        }
    }
    match view.first() {
        Some(extra) => fail(format!("{:?} matches no player in range", extra.state)),
        None => Ok(()),
    }
}
