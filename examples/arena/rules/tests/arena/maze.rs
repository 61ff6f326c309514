//! The map, and where players start on it.

use std::collections::BTreeSet;

use zoneweave::{Angle, Game, Login, PlayerId, Rect, Rng, Vec3};
use zoneweave_arena::{CLEARING_MM, MAX_NAME_BYTES};

use crate::stage::{Stage, arena, at};

const SHAPES: [(u32, u32, u32); 6] =
    [(1, 1, 32), (1, 1, 256), (3, 1, 39), (1, 3, 47), (5, 5, 33), (4, 4, 256)];

#[test]
fn every_cell_can_be_walked_to() {
    for (seed, shape) in (0..).zip(SHAPES) {
        let game = arena(seed, shape, 30);
        let maze = &game.maze;
        let mut open = vec![maze.cell_at(Vec3::ZERO)];
        let mut reached = BTreeSet::from([open[0]]);
        while let Some(cell) = open.pop() {
            for next in maze.exits(cell).filter(|next| reached.insert(*next)) {
                let (from, to) = (maze.floor(cell).center(), maze.floor(next).center());
                assert!((0..=16).all(|part| maze.is_free(from + (to - from).scaled(part, 16))));
                open.push(next);
            }
        }
        let last = maze.cell_at(game.world.layout().bounds().max);
        assert_eq!(reached.len() as i32, (last.column + 1) * (last.row + 1), "{shape:?}");
    }
}

#[test]
fn zone_corners_are_clear_and_the_rest_is_walled() {
    for shape in SHAPES {
        let game = arena(3, shape, 30);
        let layout = game.world.layout();
        for rect in layout.zones().map(|zone| layout.rect(zone)) {
            for pos in [rect.min, rect.max, at(rect.min.x, rect.max.y), at(rect.max.x, rect.min.y)]
            {
                let clearing = Rect { min: pos, max: pos }.grown(CLEARING_MM);
                assert_eq!(game.maze.walls_in(clearing).next(), None);
            }
        }
    }
    let game = arena(3, (1, 1, 256), 30);
    assert!((450..700).contains(&game.maze.walls_in(game.world.layout().bounds()).count()));
}

#[test]
fn the_map_hash_follows_the_seed_and_the_layout() {
    let hash = |seed, shape| arena(seed, shape, 30).map_hash();
    assert_eq!(hash(1, (4, 4, 256)), hash(1, (4, 4, 256)));
    let others = [hash(2, (4, 4, 256)), hash(1, (4, 5, 256)), hash(1, (8, 8, 128))];
    assert!(!others.contains(&hash(1, (4, 4, 256))));
}

#[test]
fn a_trace_ends_at_the_first_wall_and_inside_the_world() {
    let (game, rng) = (arena(5, (1, 1, 100), 30), &mut Rng::new(5));
    let bounds = game.world.layout().bounds();
    let walled = |pos, margin| {
        game.maze.walls_in(bounds).any(|wall| wall.grown(margin).contains(pos))
            || !bounds.grown(-margin).contains(pos)
    };
    for _ in 0..300 {
        let from = game.maze.free_spot(at(rng.between(0, 100_000), rng.between(0, 100_000)));
        let to = from + Angle(rng.bits() as u16).offset(60_000);
        let end = game.maze.trace(from, to);
        assert!(bounds.contains(end) && (end == to || walled(end, 5)), "{from:?} {to:?}");
        assert!((0..=150).all(|part| !walled(from + (end - from).scaled(part, 150), -3)));
    }
}

#[test]
fn players_start_on_free_ground_where_their_login_asks() {
    for shape in SHAPES.into_iter().chain([(256, 256, 32), (256, 256, 7812)]) {
        let mut stage = Stage::new(arena(9, shape, 30));
        let game = stage.game.clone();
        let layout = game.world.layout();
        let mut start = |player, data| {
            let pos = stage.world.create(&Login::new(PlayerId(player), "", data)).body().pos;
            assert!(game.maze.is_free(pos), "{shape:?} {data}");
            pos
        };
        let mut zones = BTreeSet::new();
        for player in 0..200 {
            assert_eq!(start(player, ""), start(player, "at=nonsense"));
            assert!(start(player, "crowd").within(25_000, game.crowd_spot()));
            let pos = start(player, " Border\r\n");
            let near = layout.zones_in(Rect { min: pos, max: pos }.grown(7000)).count();
            assert!(near > 1 || shape.0 * shape.1 == 1, "{shape:?} {pos:?}");
            zones.insert(layout.zone_at(pos));
        }
        assert!(zones.len() as u32 >= (shape.0 * shape.1).min(16));
        assert_eq!(start(1, "at=1234,5678"), at(1234, 5678));
    }
}

#[test]
fn a_long_name_is_cut_between_characters() {
    let mut stage = Stage::bare(30);
    let id = stage.login(&Login::new(PlayerId(1), format!("a{}", "é".repeat(99)), ""));
    let name = &stage.get(id).public().player().unwrap().name;
    assert_eq!(*name, format!("a{}", "é".repeat((MAX_NAME_BYTES - 1) / 2)));
}

#[test]
fn a_growth_moves_no_wall_and_adds_none_to_the_old_ground() {
    for (seed, shape) in (0..).zip(SHAPES) {
        let mut old = arena(seed, shape, 30);
        for (columns, rows) in [(shape.0 + 1, shape.1), (shape.0 + 2, shape.1 + 1)] {
            let new = zoneweave_arena::Arena::new(old.world.grown_to(columns, rows).unwrap());
            let ground = old.world.layout().bounds();
            let reach = ground.grown(zoneweave_arena::PLAYER_RADIUS_MM);
            assert!(old.maze.walls_in(reach).eq(new.maze.walls_in(reach)));
            assert_eq!(old.ground_hash(ground), new.ground_hash(ground));
            assert_eq!(old.crowd_spot(), new.crowd_spot());
            let all = new.world.layout().bounds();
            assert!(new.maze.walls_in(all).count() > old.maze.walls_in(all).count());
            old = new;
        }
    }
}
