//! Loads a game's map at a larger size, and checks that the ground which exists keeps its map.

use std::panic::{AssertUnwindSafe, catch_unwind};

use zoneweave::internal::load_map;
use zoneweave::{Content, Game, Rect, Side, WorldInfo};

/// What a node has found of the map at a larger size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MapVerdict {
    /// It has loaded, and the old ground is as it was.
    KeepsGround,
    /// It has loaded, but the old ground may differ, for this reason.
    MayChangeGround(String),
    /// It did not load, for this reason.
    Failed(String),
}

/// Runs `load` for `grown`, and compares the result with `game`, whose bounds are `ground`.
pub fn load_grown_map<G: Game>(
    game: &G,
    ground: Rect,
    content: &Content,
    grown: &WorldInfo,
) -> (Option<G>, MapVerdict) {
    let new = match load_map::<G>(content, grown, Side::Server) {
        Ok((new, _)) => new,
        Err(why) => {
            let why = format!("{} cannot load its map at that size: {why}", G::NAME);
            return (None, MapVerdict::Failed(why));
        }
    };
    let hashes = || [game, &new].map(|map| (map.ground_hash(ground), map.map_hash()));
    let compared = match catch_unwind(AssertUnwindSafe(hashes)) {
        Ok(hashes) => compare(hashes, size_of::<G>() > 0),
        Err(_) => Err("its `ground_hash` panicked"),
    };
    let verdict = match compared {
        Ok(()) => MapVerdict::KeepsGround,
        Err(why) => MapVerdict::MayChangeGround(format!(
            "{} may change the map of the ground that exists: {why}. Have `load` place that ground \
             by `WorldInfo::first_layout`, and `Game::ground_hash` show that it stays the same",
            G::NAME
        )),
    };
    (Some(new), verdict)
}

/// Takes the `ground_hash` and the `map_hash` of the old map and of the new.
pub(super) fn compare(hashes: [(Option<u64>, u64); 2], has_map: bool) -> Result<(), &'static str> {
    match hashes {
        [(old, _), (new, _)] if old != new => Err("its `ground_hash` differs at the new size"),
        [(Some(_), _), _] => Ok(()),
        [(_, old), (_, new)] if old != new => Err("its `map_hash` differs at the new size"),
        // The default `map_hash` is the same for every map, and so shows nothing.
        [(_, 0), _] if has_map => Err("it has neither a `map_hash` nor a `ground_hash`"),
        _ => Ok(()),
    }
}
