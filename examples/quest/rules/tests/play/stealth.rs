//! Stealth, and the two clocks.

use quest::{Keys, Look, Order};
use zoneweave::PlayerId;

use crate::*;

#[test]
fn a_sneak_is_seen_only_from_close_by_until_it_wears_off() {
    let mut cluster = Cluster::new(plan());
    let ada = join(&mut cluster, 1, (127, 76));
    let watchers = [join(&mut cluster, 2, (128, 76)), join(&mut cluster, 3, (135, 76))];
    let seen = |cluster: &Cluster| {
        watchers.map(|id| cluster.client(id).other(PlayerId(1).into()).is_some())
    };
    assert_eq!(cluster.command(ada, &Order::Sneak), DONE);
    cluster.run(7 * SECOND);
    assert_eq!(seen(&cluster), [true, false]);
    cluster.run(2 * SECOND);
    assert_eq!(seen(&cluster), [true, true]);
}

#[test]
fn a_wolf_ignores_a_sneak_until_they_strike() {
    let mut cluster = Cluster::new(plan());
    let ada = join(&mut cluster, 1, (135, 122));
    let health = |cluster: &Cluster| cluster.client(ada).me().unwrap().public.health;
    assert_eq!(cluster.command(ada, &Order::Sneak), DONE);
    cluster.script(ada, |sight| Keys {
        east: -i8::from(sight.me.body.pos.x > 121_000),
        ..Keys::default()
    });
    cluster.run(5 * SECOND);
    assert_eq!(health(&cluster), Look::FULL_HEALTH);
    cluster.script(ada, |_| Keys { strike: true, ..Keys::default() });
    cluster.run(SECOND);
    assert!(health(&cluster) < Look::FULL_HEALTH);
}

#[test]
fn resting_keeps_stealth_and_ends_a_cooldown() {
    let mut cluster = Cluster::new(plan().linger(SECOND));
    let ada = join(&mut cluster, 1, (50, 50));
    assert_eq!(cluster.command(ada, &Order::Sneak), DONE);
    cluster.client_mut(ada).leave();
    cluster.run(25 * SECOND);

    let ada = join(&mut cluster, 1, (50, 50));
    assert!(cluster.client(ada).me().unwrap().public.stealthy);
    assert_eq!(cluster.command(ada, &Order::Sneak), DONE);
}
