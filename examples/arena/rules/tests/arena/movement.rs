//! Walking, and the rules for inputs.

use zoneweave::{Angle, Body, Game, Rng, Tick, Vec3};
use zoneweave_arena::{Arena, Input, PLAYER_RADIUS_MM, Predicted};

use crate::stage::{CORNER, arena, at, upright_wall};

fn walk(game: &Arena, from: Vec3, (east, north): (i8, i8), ticks: u32) -> Body {
    let mut body = Body::new(from, Vec3::ZERO);
    let input = Input { east, north, ..Input::default() };
    (0..ticks).for_each(|_| game.predict(Tick(1), &mut body, &mut Predicted::default(), &input));
    body
}

#[test]
fn all_eight_directions_cover_five_metres_a_second_at_any_tick_rate() {
    for rate_hz in 10..=128 {
        let game = arena(1, (2, 2, 256), rate_hz);
        for keys in [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)] {
            let moved = walk(&game, CORNER, keys, rate_hz).pos - CORNER;
            assert!((4900..5100).contains(&moved.length()), "{rate_hz} Hz: {moved:?}");
            assert_eq!((moved.x.signum() as i8, moved.y.signum() as i8), keys);
        }
    }
}

#[test]
fn a_wall_stops_a_player_who_then_slides_along_it() {
    let game = arena(1, (2, 2, 256), 30);
    let wall = upright_wall(&game);
    let stopped = walk(&game, wall.center() - at(2000, 0), (1, 0), 60);
    assert_eq!(stopped.pos, at(wall.min.x - PLAYER_RADIUS_MM, wall.center().y));
    assert_eq!(stopped.vel, Vec3::ZERO);
    assert_eq!(walk(&game, stopped.pos, (1, 1), 1).vel, at(0, 118));
}

#[test]
fn a_player_put_inside_a_wall_can_walk_out() {
    let game = arena(1, (2, 2, 256), 30);
    let inside = upright_wall(&game).center();
    assert!(!game.maze.is_free(inside));
    assert!(game.maze.is_free(walk(&game, inside, (1, 0), 10).pos));
}

#[test]
fn random_walks_stay_on_free_ground_and_report_their_true_velocity() {
    for (shape, rate_hz) in [((1, 1, 32), 10), ((2, 1, 77), 30), ((256, 256, 7812), 128)] {
        let (game, rng) = (arena(2, shape, rate_hz), &mut Rng::new(4));
        let mut pos = game.maze.free_spot(game.world.layout().bounds().max);
        let mut blocked = 0;
        for _ in 0..400 {
            let keys = (rng.between(-1, 2) as i8, rng.between(-1, 2) as i8);
            for _ in 0..rng.below(4 * rate_hz) {
                let body = walk(&game, pos, keys, 1);
                assert!(game.maze.is_free(body.pos), "{body:?}");
                assert_eq!(body.vel, body.pos - pos);
                blocked += u32::from(keys != (0, 0) && body.vel == Vec3::ZERO);
                pos = body.pos;
            }
        }
        assert!(blocked > 0);
    }
}

#[test]
fn the_zero_input_changes_nothing() {
    let game = arena(1, (2, 2, 256), 30);
    let before = (Body::new(CORNER, Vec3::ZERO), Predicted { aim: Angle(9), ..Default::default() });
    let (mut body, mut predicted) = before;
    game.predict(Tick(5), &mut body, &mut predicted, &zoneweave::State::zero());
    assert_eq!((body, predicted), before);
}

#[test]
fn buttons_are_not_held_but_are_carried_and_speed_cannot_be_claimed() {
    let game = arena(1, (1, 1, 32), 30);
    let pressed = Input { east: 1, north: -1, aim: Some(Angle(7)), blaster: true, rifle: true };
    assert_eq!(game.held(&pressed), Input { blaster: false, rifle: false, ..pressed });
    let mut next = Input::default();
    game.carry(&pressed, &mut next);
    assert_eq!(next, Input { east: 0, north: 0, ..pressed });
    assert!(game.valid(&pressed));
    assert!(!game.valid(&Input { east: 2, ..pressed }));
    assert!(!game.valid(&Input { north: i8::MIN, ..pressed }));
}
