//! The arena's bots. Each chooses goals in its own way, and walks to them by a [`Route`].
//!
//! A bot assumes nothing about where it starts, because an earlier run may have left its player
//! anywhere. Only the bots that fight look at other entities, so hundreds of bots can share a
//! thread.

mod duellist;
mod fighter;
mod route;

use zoneweave::{Bot, BotBrief, Rng, Sight, Vec3};

use self::duellist::Duellist;
use self::fighter::Fighter;
use self::route::Route;
use crate::places::{self, Border, CROWD_SPREAD_MM};
use crate::{Arena, Input};

/// The login data that starts a bot where its pattern plays.
pub fn login(brief: &BotBrief) -> &'static str {
    match brief.pattern.as_str() {
        "border" | "fight" => "border",
        "crowd" => "crowd",
        _ => "",
    }
}

pub fn new(brief: &BotBrief) -> Option<Box<dyn Bot<Arena>>> {
    let rng = Rng::new(brief.seed);
    let errand = match brief.pattern.as_str() {
        "roam" => Errand::Roam,
        "border" => Errand::Cross(None),
        "crowd" => Errand::Crowd,
        "fight" => return Some(Box::new(Fighter::new(rng))),
        "match" => return Some(Box::new(Duellist::new(rng, Some(brief.mode)))),
        "spar" => return Some(Box::new(Duellist::new(rng, None))),
        "idle" => return Some(Box::new(Idler)),
        _ => return None,
    };
    Some(Box::new(Walker { errand, rng, route: Route::default() }))
}

struct Idler;

impl Bot<Arena> for Idler {
    fn input(&mut self, _: &Sight<'_, Arena>) -> Input {
        Input::default()
    }
}

/// Walks from one goal to the next.
struct Walker {
    errand: Errand,
    rng: Rng,
    route: Route,
}

impl Bot<Arena> for Walker {
    fn input(&mut self, sight: &Sight<'_, Arena>) -> Input {
        self.route.follow(sight, || self.errand.goal(sight.game, &mut self.rng, sight.me.body.pos))
    }
}

/// A way to choose goals.
enum Errand {
    Roam,
    Crowd,
    /// Crosses a border back and forth. It remembers which border, because near a corner the
    /// nearest one keeps changing, and the bot would turn back before each handoff.
    Cross(Option<Border>),
}

impl Errand {
    fn goal(&mut self, arena: &Arena, rng: &mut Rng, pos: Vec3) -> Vec3 {
        match self {
            Errand::Roam => places::around(arena, rng, pos, 50_000),
            Errand::Crowd => places::around(arena, rng, arena.crowd_spot(), CROWD_SPREAD_MM),
            Errand::Cross(kept) => {
                *kept = kept
                    .filter(|border| border.depth_mm(pos).abs() < 30_000)
                    .or_else(|| Border::nearest(arena.world.layout(), pos));
                let Some(border) = *kept else { return Errand::Roam.goal(arena, rng, pos) };
                let far_side = if border.depth_mm(pos) < 0 { 1 } else { -1 };
                let level = places::around(arena, rng, pos, 4000);
                arena.maze.free_spot(border.at_depth(level, far_side * rng.between(5000, 6500)))
            }
        }
    }
}
