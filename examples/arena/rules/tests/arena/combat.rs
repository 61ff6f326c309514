//! Weapons, death and respawn.

use zoneweave::{Angle, EntityId, Vec3};
use zoneweave_arena::{Event, FULL_HEALTH, Input, Mail, Public, RESPAWN_MS, Weapon};

use crate::stage::{CORNER, Stage, at, upright_wall};

const WEAPONS: [Weapon; 2] = [Weapon::Blaster, Weapon::Rifle];

fn shot(weapon: Weapon, aim: Angle) -> Input {
    let (blaster, rifle) = (weapon == Weapon::Blaster, weapon == Weapon::Rifle);
    Input { aim: Some(aim), blaster, rifle, ..Input::default() }
}

/// Fires once to the east, and gives the damage to each target when all has landed.
fn damage(rate_hz: u32, weapon: Weapon, from: Vec3, targets: &[Vec3]) -> Vec<u8> {
    let mut stage = Stage::bare(rate_hz);
    let shooter = stage.join(0, from);
    let targets: Vec<_> = (1..).zip(targets).map(|(id, pos)| stage.join(id, *pos)).collect();
    stage.step(&[(shooter, shot(weapon, Angle(0)))]);
    stage.wait_ms(2300);
    assert!(stage.world.entities().all(|entity| *entity.public() != Public::Bolt));
    assert_eq!(stage.health(shooter), FULL_HEALTH);
    targets.iter().map(|id| FULL_HEALTH - stage.health(*id)).collect()
}

#[test]
fn a_shot_hits_only_the_first_player_in_its_way_at_any_tick_rate() {
    for (rate_hz, weapon) in [10, 30, 128].into_iter().flat_map(|hz| WEAPONS.map(|w| (hz, w))) {
        for range_mm in (700..9000).step_by(610) {
            let offsets = [at(-900, 0), at(600, 550), at(range_mm, 450), at(range_mm + 900, 0)];
            let dealt = damage(rate_hz, weapon, CORNER, &offsets.map(|offset| CORNER + offset));
            assert_eq!(dealt, [0, 0, weapon.damage(), 0], "{weapon:?} {rate_hz} Hz {range_mm}");
        }
    }
}

#[test]
fn a_wall_stops_both_weapons() {
    let wall = upright_wall(&Stage::bare(10).game).center();
    for weapon in WEAPONS {
        assert_eq!(damage(10, weapon, wall - at(3000, 0), &[wall + at(700, 0)]), [0]);
        assert_eq!(damage(10, weapon, wall - at(3000, 0), &[wall - at(700, 0)]), [weapon.damage()]);
    }
}

#[test]
fn a_shot_ends_at_its_range_or_at_the_edge_of_the_world() {
    for (rate_hz, weapon) in [10, 128].into_iter().flat_map(|hz| WEAPONS.map(|w| (hz, w))) {
        // The first row of cells has no walls.
        let (from, range_mm) = (at(1000, 2000), weapon.range_mm());
        assert_eq!(damage(rate_hz, weapon, from, &[from + at(range_mm, 0)]), [weapon.damage()]);
        assert_eq!(damage(rate_hz, weapon, from, &[from + at(range_mm + 600, 0)]), [0]);
        assert_eq!(damage(rate_hz, weapon, at(511_999, 0), &[from]), [0]);
    }
}

#[test]
fn a_held_trigger_fires_once_for_each_cooldown() {
    for weapon in WEAPONS {
        let mut stage = Stage::bare(30);
        let shooter = stage.join(1, CORNER);
        (0..120).for_each(|_| stage.step(&[(shooter, shot(weapon, Angle(99)))]));
        let shots = stage.count(|event| matches!(event, Event::Shot { .. }));
        assert_eq!(shots as u64, 4000 / weapon.cooldown_ms());
        assert_eq!(stage.get(shooter).public().player().unwrap().aim, Angle(99));
    }
}

#[test]
fn the_rifle_is_judged_against_what_the_shooter_saw() {
    for (lag_ticks, hits) in [(9, 1), (0, 0)] {
        let mut stage = Stage::bare(30);
        let (attacker, victim) = (stage.join(1, CORNER), stage.join(2, CORNER + at(8000, 0)));
        stage.lag_ticks = lag_ticks;
        (0..8).for_each(|_| stage.step(&[(victim, Input { north: 1, ..Input::default() })]));
        stage.step(&[(attacker, shot(Weapon::Rifle, Angle(0)))]);
        stage.wait_ms(100);
        let hit = Event::Hit { attacker, victim, weapon: Weapon::Rifle };
        assert_eq!(stage.count(|event| *event == hit), hits);
    }
}

pub fn kill(stage: &mut Stage, attacker: EntityId, victim: EntityId) {
    while stage.health(victim) > 0 {
        stage.post(victim, attacker, Mail::Hit { attacker, weapon: Weapon::Rifle });
    }
}

#[test]
fn the_dead_can_do_nothing_until_they_respawn_nearby() {
    let mut stage = Stage::bare(30);
    let (attacker, victim) = (stage.join(1, CORNER), stage.join(2, CORNER + at(3000, 0)));
    kill(&mut stage, attacker, victim);
    let grave = *stage.get(victim).body();
    stage.post(victim, attacker, Mail::Hit { attacker, weapon: Weapon::Rifle });
    assert_eq!(stage.events.split_off(3), [Event::Died { attacker, victim }]);

    for _ in 2..stage.game.world.ticks(RESPAWN_MS) {
        stage.step(&[(victim, Input { east: 1, ..shot(Weapon::Rifle, Angle(1 << 15)) })]);
    }
    assert_eq!((stage.health(victim), *stage.get(victim).body()), (0, grave));
    assert_eq!(stage.events.len(), 3);

    stage.step(&[]);
    let body = *stage.get(victim).body();
    assert_eq!((stage.health(victim), body.warps), (FULL_HEALTH, grave.warps + 1));
    assert!(stage.game.maze.is_free(body.pos) && body.pos.within(30_000, grave.pos));
    stage.step(&[(victim, Input { east: 1, ..Input::default() })]);
    assert_eq!(stage.get(victim).body().vel, at(167, 0));
}

#[test]
fn shots_pass_over_the_dead() {
    let mut stage = Stage::bare(30);
    let [shooter, dead, behind] = [0, 1, 2].map(|n| stage.join(n, CORNER + at(2000, 0) * n as i32));
    kill(&mut stage, shooter, dead);
    stage.step(&[(shooter, Input { blaster: true, ..shot(Weapon::Rifle, Angle(0)) })]);
    stage.wait_ms(500);
    assert_eq!(stage.health(behind), FULL_HEALTH - WEAPONS.map(Weapon::damage).iter().sum::<u8>());
}
