//! Each pattern, played for minutes.

use zoneweave::internal::{OtherExt, OwnExt, SightExt};
use zoneweave::{Bot, BotBrief, EntityId, Game, Login, Other, Own, PlayerId, Rng, Sight, Vec3};
use zoneweave_arena::{Arena, COINS_PER_ZONE, Event, Reply, Weapon};

use crate::stage::{Stage, arena};

struct Troupe {
    stage: Stage,
    bots: Vec<(EntityId, Box<dyn Bot<Arena>>)>,
    replies: Vec<Reply>,
}

impl Troupe {
    /// Bots that start where they ask to, or else anywhere, as if an earlier run had left them.
    fn new(game: Arena, pattern: &str, count: u64, start_anywhere: bool) -> Troupe {
        let mut stage = Stage::new(game);
        let bots = (0..count).map(|seed| {
            let brief = BotBrief::new(pattern, seed);
            let data = if start_anywhere { String::new() } else { Arena::bot_login(&brief) };
            (stage.login(&Login::new(PlayerId(seed), "", data)), stage.game.bot(&brief).unwrap())
        });
        Troupe { bots: bots.collect(), stage, replies: vec![] }
    }

    fn step(&mut self) {
        let (mut inputs, mut commands) = (vec![], vec![]);
        let stage = &self.stage;
        for (id, bot) in &mut self.bots {
            let me = stage.get(*id);
            let others = || -> Box<dyn Iterator<Item = Other<'_, Arena>>> {
                let all = stage.world.entities().filter(|other| other.id() != me.id());
                let near = all.filter(|other| other.body().pos.within(80_000, me.body().pos));
                Box::new(near.map(|e| Other::new(e.id(), e.body().pos, e.body().vel, e.public())))
            };
            let own = Own::new(*id, *me.body(), me.predicted(), me.public(), me.private());
            let sight = Sight::new(&*stage.game, stage.world.tick() + 1, own, &others);
            inputs.push((*id, bot.input(&sight)));
            commands.extend(bot.command(&sight).map(|command| (*id, command)));
        }
        self.stage.step(&inputs);
        for (id, command) in commands {
            self.replies.extend(self.stage.during(|world| world.command(id, command)?.ok()));
        }
    }

    /// Plays, and gives each bot's position at every tick.
    fn play(&mut self, seconds: u64) -> Vec<Vec<Vec3>> {
        let mut paths = vec![vec![]; self.bots.len()];
        for _ in 0..self.stage.game.world.ticks(seconds * 1000) {
            self.step();
            for (path, (id, _)) in paths.iter_mut().zip(&self.bots) {
                path.push(self.stage.get(*id).body().pos);
            }
        }
        paths
    }

    /// The ticks at which a path gets 4 m past its zone, which is twice what a handoff takes.
    fn crossings(&self, path: &[Vec3]) -> Vec<usize> {
        let layout = self.stage.game.world.layout();
        let mut zone = layout.zone_at(path[0]);
        let crosses = |tick: &usize| {
            let left = !layout.rect(zone).grown(4000).contains(path[*tick]);
            zone = if left { layout.zone_at(path[*tick]) } else { zone };
            left
        };
        (0..path.len()).filter(crosses).collect()
    }
}

fn walked_m(path: &[Vec3]) -> i32 {
    path.windows(2).map(|step| (step[1] - step[0]).length()).sum::<i32>() / 1000
}

#[test]
fn there_is_a_bot_for_each_pattern_and_no_other() {
    let game = arena(1, (1, 1, 32), 30);
    let patterns = ["roam", "border", "crowd", "fight", "idle", "match", "spar"];
    assert!(patterns.iter().all(|pattern| game.bot(&BotBrief::new(*pattern, 1)).is_some()));
    assert!(game.bot(&BotBrief::new("dance", 1)).is_none());
}

#[test]
fn border_bots_cross_every_few_seconds() {
    for (shape, rate_hz) in
        [((4, 4, 256), 30), ((2, 1, 39), 10), ((1, 2, 100), 128), ((256, 256, 7812), 20)]
    {
        let mut troupe = Troupe::new(arena(1, shape, rate_hz), "border", 40, false);
        let paths = troupe.play(120);
        let mut total = 0;
        for path in &paths {
            let ticks = [vec![0], troupe.crossings(path), vec![path.len()]].concat();
            let longest = ticks.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
            assert!(longest < 25 * rate_hz as usize, "{shape:?}: {longest} ticks");
            total += ticks.len() - 2;
        }
        assert!(total > 40 * 120 / 5, "{shape:?}: {total} crossings");
        assert_eq!(troupe.stage.events, []);
    }
}

#[test]
fn border_bots_find_a_border_from_anywhere() {
    let mut troupe = Troupe::new(arena(2, (2, 2, 256), 10), "border", 40, true);
    assert!(troupe.play(120).iter().all(|path| troupe.crossings(path).len() >= 3));
}

#[test]
fn a_crowd_gathers_from_anywhere_and_keeps_moving() {
    let mut troupe = Troupe::new(arena(3, (4, 4, 256), 10), "crowd", 40, true);
    troupe.play(360);
    for path in troupe.play(30) {
        assert!(path.iter().all(|pos| pos.within(45_000, troupe.stage.game.crowd_spot())));
        assert!(walked_m(&path) > 140);
    }
    assert_eq!(troupe.stage.events, []);
}

#[test]
fn in_a_single_zone_walkers_keep_walking_and_idlers_stand() {
    for (pattern, size_m) in [("roam", 32), ("roam", 256), ("border", 256), ("idle", 32)] {
        let mut troupe = Troupe::new(arena(4, (1, 1, size_m), 30), pattern, 20, false);
        let expected_m = if pattern == "idle" { 0..1 } else { 280..305 };
        for walked_m in troupe.play(60).iter().map(|path| walked_m(path)) {
            assert!(expected_m.contains(&walked_m), "{pattern}: {walked_m} m");
        }
        assert_eq!(troupe.stage.events, []);
    }
}

#[test]
fn coins_are_conserved_at_every_tick_of_a_long_fight() {
    for (shape, rate_hz) in [((2, 2, 256), 30), ((3, 3, 32), 10), ((1, 1, 64), 60)] {
        let mut troupe = Troupe::new(arena(5, shape, rate_hz), "fight", 24, false);
        troupe.stage.populate();
        let mut rng = Rng::new(5);
        for _ in 0..300 * rate_hz {
            troupe.stage.room = if rng.chance(1, 5) { 0 } else { 1000 };
            troupe.step();
            assert_eq!(troupe.stage.coins(), i64::from(shape.0 * shape.1 * COINS_PER_ZONE));
        }
        for used in [Weapon::Blaster, Weapon::Rifle] {
            let hit = |event: &Event| matches!(event, Event::Hit { weapon, .. } if *weapon == used);
            assert!(troupe.stage.count(hit) > 100, "{shape:?} {used:?}");
        }
        assert!(troupe.stage.count(|event| matches!(event, Event::Died { .. })) > 50);
        assert!(troupe.replies.iter().filter(|r| matches!(r, Reply::Sent { .. })).count() > 50);
        assert!(troupe.replies.contains(&Reply::Busy));
        assert!(troupe.stage.piles().count() < 200, "emptied piles must go");
        let paths = troupe.play(60);
        let crossed = paths.iter().filter(|path| !troupe.crossings(path).is_empty()).count();
        assert!(crossed >= 20 || shape.0 == 1, "{shape:?}: {crossed}");
    }
}
