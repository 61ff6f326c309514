//! Minting, picking up, dropping and giving.

use zoneweave::{EntityId, PlayerId, Vec3};
use zoneweave_arena::{COINS_PER_ZONE, Command, Input, Mail, Reply};

use crate::combat::kill;
use crate::stage::{CORNER, Stage, arena, at};

/// A stage with one pile of ten coins at the corner, dropped by a player who has since gone.
fn one_pile(rate_hz: u32) -> (Stage, EntityId) {
    let mut stage = Stage::bare(rate_hz);
    let donor = stage.join(99, CORNER);
    stage.post(donor, donor, Mail::Gift(10));
    kill(&mut stage, donor, donor);
    assert_eq!(stage.world.release(donor, false).unwrap().private().coins, 0);
    let pile = stage.piles().next().unwrap();
    assert_eq!((pile.body().pos, pile.public().loot()), (CORNER, 10));
    let pile = pile.id();
    (stage, pile)
}

#[test]
fn every_zone_mints_the_same_sum_in_a_few_piles_that_sleep() {
    for size_m in [32, 77, 256, 7000] {
        let mut stage = Stage::new(arena(1, (2, 3, size_m), 30));
        stage.populate();
        assert_eq!(stage.coins(), i64::from(6 * COINS_PER_ZONE));
        let layout = stage.game.world.layout();
        let by_a_side = |pos: &Vec3| !layout.rect(layout.zone_at(*pos)).grown(-8000).contains(*pos);
        let spots: Vec<_> = stage.piles().map(|pile| pile.body().pos).collect();
        assert!(spots.len() <= 6 * 20 && spots.iter().all(|pos| stage.game.maze.is_free(*pos)));
        assert!(spots.iter().copied().filter(by_a_side).count() * 2 >= spots.len());
        stage.wait_ms(100);
        assert_eq!(stage.world.public_world().touched(), []);
    }
}

#[test]
fn walking_over_a_pile_picks_it_up_at_any_tick_rate() {
    for (rate_hz, player) in [10, 11, 30, 128].into_iter().flat_map(|hz| [1, 2, 3].map(|p| (hz, p)))
    {
        let (mut stage, _) = one_pile(rate_hz);
        let id = stage.join(player, CORNER - at(5000, 1000));
        (0..2 * rate_hz).for_each(|_| stage.step(&[(id, Input { east: 1, ..Input::default() })]));
        assert_eq!((stage.get(id).private().coins, stage.piles().count()), (10, 0));
    }
}

#[test]
fn of_two_claims_in_one_tick_only_one_is_paid() {
    let (mut stage, _) = one_pile(30);
    // Their ids differ by the ticks between two looks, so they look together.
    let players = [0, 30].map(|player| stage.join(player, CORNER));
    stage.wait_ms(2000);
    assert!(players.iter().all(|id| stage.get(*id).hidden().looting.claimed.is_some()));
    assert_eq!(players.map(|id| stage.get(id).private().coins), [10, 0]);
}

#[test]
fn loot_that_comes_back_finds_its_pile() {
    let (mut stage, pile) = one_pile(30);
    stage.post(pile, PlayerId(404).into(), Mail::Claim);
    assert_eq!((stage.get(pile).public().loot(), stage.coins()), (0, 10));
    stage.wait_ms(100);
    assert_eq!((stage.get(pile).public().loot(), stage.coins()), (10, 10));
}

#[test]
fn a_full_outbox_delays_a_pickup_and_its_receipt_and_loses_nothing() {
    let (mut stage, pile) = one_pile(30);
    stage.room = 0;
    let id = stage.join(1, CORNER);
    stage.wait_ms(5000);
    assert_eq!(stage.get(pile).public().loot(), 10);
    assert!((4..=6).contains(&stage.world.effects().refused.sends), "one claim a second");

    stage.room = 1000;
    stage.post(pile, id, Mail::Claim);
    stage.room = 0;
    stage.wait_ms(2000);
    assert_eq!((stage.get(id).private().coins, stage.piles().count()), (10, 1));

    stage.room = 1000;
    stage.wait_ms(2000);
    assert_eq!((stage.coins(), stage.piles().count()), (10, 0));
}

#[test]
fn a_gift_arrives_comes_back_or_is_refused_with_a_reason() {
    let mut stage = Stage::bare(30);
    let (giver, friend) = (stage.join(1, CORNER), stage.join(2, at(5000, 5000)));
    assert_eq!(stage.coins(), 0);
    stage.post(giver, giver, Mail::Gift(10));
    for (to, coins, room, reply, purses) in [
        (2, 3, 9, Reply::Sent { left: 7 }, [7, 3]),
        (404, 5, 9, Reply::Sent { left: 2 }, [7, 3]),
        (2, u32::MAX, 9, Reply::TooFew { held: 7 }, [7, 3]),
        (2, 0, 9, Reply::Pointless, [7, 3]),
        (1, 1, 9, Reply::Pointless, [7, 3]),
        (2, 1, 0, Reply::Busy, [7, 3]),
        (2, 7, 9, Reply::Sent { left: 0 }, [0, 10]),
    ] {
        stage.room = room;
        let give = Command::Give { to: PlayerId(to), coins };
        assert_eq!(stage.during(|world| world.command(giver, give)), Some(Ok(reply)));
        assert_eq!(stage.coins(), 10);
        stage.wait_ms(100);
        assert_eq!([giver, friend].map(|id| stage.get(id).private().coins), purses);
    }
}

#[test]
fn the_tally_shows_a_pile_that_is_lost_or_paid_twice() {
    let (mut stage, pile) = one_pile(30);
    let id = stage.join(1, at(5000, 5000));
    stage.post(id, id, Mail::Loot(10));
    assert_eq!(stage.coins(), 20);
    stage.world.release(pile, false);
    assert_eq!(stage.coins(), 10);
}
