//! The `fight` bot. It keeps near a border, where it shoots, loots, gives coins and crosses.

use zoneweave::{Angle, Bot, EntityId, Other, PlayerId, Rng, Sight, Tick, Vec3};

use super::{Errand, Route};
use crate::places::{self, Border};
use crate::{Arena, Command, Input, Weapon};

const SURVEY_EVERY_MS: u64 = 400;
const GIVE_EVERY_MS: u64 = 3000;

/// How far from a border a fighter will go to chase a pile or an enemy.
const BEAT_MM: i32 = 30_000;

/// How many of the nearest enemies are checked for a clear shot.
const MOST_TRACED: usize = 3;

/// How far its aim strays either way: about a degree.
const WOBBLE: i32 = 200;

pub struct Fighter {
    rng: Rng,
    route: Route,
    crossing: Errand,
    survey: Survey,
    next_survey: Tick,
    next_gift: Tick,
}

/// What a fighter last found around it.
#[derive(Default)]
struct Survey {
    /// The nearest enemy who can be shot.
    target: Option<EntityId>,
    /// The nearest player who can be harmed, even if a wall is in the way.
    neighbour: Option<(PlayerId, Vec3)>,
    /// The nearest pile worth the walk.
    pile: Option<Vec3>,
}

impl Survey {
    fn of(sight: &Sight<'_, Arena>) -> Survey {
        let (arena, pos) = (sight.game, sight.me.body.pos);
        let distance = |other: &Other<'_, Arena>| (other.pos - pos).dot(other.pos - pos);
        let (mut enemies, mut piles) = (Vec::new(), Vec::new());
        for other in sight.others() {
            if other.public.is_target() {
                enemies.push(other);
            } else if other.public.loot() > 0 && on_beat(arena, other.pos) {
                piles.push(other);
            }
        }
        enemies.sort_by_key(distance);
        let target = enemies.iter().take(MOST_TRACED).find(|enemy| {
            enemy.pos.within(Weapon::Blaster.range_mm(), pos)
                && arena.maze.trace(pos, enemy.pos) == enemy.pos
        });
        Survey {
            target: target.map(|enemy| enemy.id),
            neighbour: enemies.first().and_then(|enemy| Some((enemy.id.player()?, enemy.pos))),
            pile: piles.into_iter().min_by_key(distance).map(|pile| pile.pos),
        }
    }
}

fn on_beat(arena: &Arena, pos: Vec3) -> bool {
    let border = Border::nearest(arena.world.layout(), pos);
    border.is_none_or(|border| border.depth_mm(pos).abs() <= BEAT_MM)
}

impl Fighter {
    pub fn new(rng: Rng) -> Fighter {
        Fighter {
            rng,
            route: Route::default(),
            crossing: Errand::Cross(None),
            survey: Survey::default(),
            next_survey: Tick(0),
            next_gift: Tick(0),
        }
    }

    fn walk(&mut self, sight: &Sight<'_, Arena>) -> Input {
        let (arena, pos, rng) = (sight.game, sight.me.body.pos, &mut self.rng);
        self.route.follow(sight, || {
            let enemy = self.survey.neighbour.map(|(_, at)| at).filter(|at| on_beat(arena, *at));
            match (rng.below(4), self.survey.pile.take(), enemy) {
                (0, ..) => self.crossing.goal(arena, rng, pos),
                (_, Some(pile), _) => pile,
                (_, _, Some(enemy)) => places::around(arena, rng, enemy, 8000),
                _ => {
                    let farther_on = places::around(arena, rng, pos, BEAT_MM);
                    self.crossing.goal(arena, rng, farther_on)
                }
            }
        })
    }

    /// Adds a shot to an input. The view is searched only when a weapon is ready for a target.
    fn shoot(&mut self, sight: &Sight<'_, Arena>, input: &mut Input) {
        let Some(target) = self.survey.target else { return };
        let ready = |weapon| sight.game.is_ready(weapon, sight.me.predicted, sight.tick);
        let (blaster, rifle) = (ready(Weapon::Blaster), ready(Weapon::Rifle));
        if sight.me.predicted.dead || !(blaster || rifle) {
            return;
        }
        match sight.others().find(|other| other.id == target && other.public.is_target()) {
            Some(enemy) => {
                let wobble = self.rng.between(-WOBBLE, WOBBLE) as i16;
                let aim = Angle::of(enemy.pos - sight.me.body.pos).0.wrapping_add_signed(wobble);
                *input = Input { aim: Some(Angle(aim)), blaster, rifle, ..*input };
            }
            None => self.survey.target = None,
        }
    }
}

impl Bot<Arena> for Fighter {
    fn input(&mut self, sight: &Sight<'_, Arena>) -> Input {
        if sight.tick >= self.next_survey {
            self.survey = Survey::of(sight);
            self.next_survey = sight.tick + sight.game.world.ticks(SURVEY_EVERY_MS);
        }
        let mut input = self.walk(sight);
        self.shoot(sight, &mut input);
        input
    }

    fn command(&mut self, sight: &Sight<'_, Arena>) -> Option<Command> {
        let ((to, _), held) = (self.survey.neighbour?, sight.me.private.coins);
        if held == 0 || sight.tick < self.next_gift {
            return None;
        }
        self.next_gift = sight.tick + sight.game.world.ticks(GIVE_EVERY_MS);
        Some(Command::Give { to, coins: 1 + self.rng.below(held.div_ceil(4)) })
    }
}
