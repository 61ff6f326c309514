//! The shield of a player who has just come.

use zoneweave::{EntityId, Login, PlayerId};
use zoneweave_arena::{FULL_HEALTH, Input, Mail, RESPAWN_MS, SHIELD_MS, Weapon};

use crate::stage::{CORNER, Stage};

fn connected(data: &str) -> (Stage, EntityId) {
    let mut stage = Stage::bare(30);
    let data = format!("{data}at={},{}", CORNER.x, CORNER.y);
    let id = stage.login(&Login::new(PlayerId(1), "", data));
    stage.during(|world| world.set_connected(id, true));
    assert_eq!(stage.get(id).body().pos, CORNER);
    (stage, id)
}

fn is_harmed(stage: &mut Stage, id: EntityId) -> bool {
    let (health, attacker) = (stage.health(id), PlayerId(2).into());
    stage.post(id, attacker, Mail::Hit { attacker, weapon: Weapon::Rifle });
    stage.health(id) < health
}

#[test]
fn only_a_login_that_asks_has_a_shield() {
    for (data, harmed) in [("", true), ("shielded ", false)] {
        let (mut stage, id) = connected(data);
        assert_eq!(is_harmed(&mut stage, id), harmed);
    }
}

#[test]
fn a_shield_lasts_until_some_time_after_the_first_step() {
    let (mut stage, id) = connected("shielded ");
    stage.wait_ms(2 * SHIELD_MS);
    stage.step(&[(id, Input { east: 1, ..Input::default() })]);
    stage.wait_ms(SHIELD_MS - 200);
    assert!(!is_harmed(&mut stage, id));
    stage.wait_ms(200);
    assert!(is_harmed(&mut stage, id));
}

#[test]
fn a_shot_ends_the_shield_and_a_respawn_or_a_lost_client_raises_it() {
    let (mut stage, id) = connected("shielded ");
    stage.step(&[(id, Input { rifle: true, ..Input::default() })]);
    assert!((0..3).all(|_| is_harmed(&mut stage, id)));
    stage.wait_ms(RESPAWN_MS);
    assert!(stage.health(id) == FULL_HEALTH && !is_harmed(&mut stage, id));
    stage.step(&[(id, Input { blaster: true, ..Input::default() })]);
    assert!(is_harmed(&mut stage, id));
    stage.during(|world| world.set_connected(id, false));
    stage.step(&[(id, Input { east: 1, ..Input::default() })]);
    stage.wait_ms(2 * SHIELD_MS);
    assert!(!is_harmed(&mut stage, id));
}
