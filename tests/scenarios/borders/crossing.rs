//! Handoffs, as the mover and those who watch get them.

use zoneweave::{Vec3, ZoneId};
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::watching::{blemishes, drawn, film, player, strides_mm};
use crate::lab::{
    Act, Input, Lab, Life, STEP_MM, Told, at, command, ms, run_command, secs, spawn, story, walk,
};

/// Has a client walk east and west, turning this far to either side of a line.
fn shuttle(cluster: &mut Cluster<Lab>, client: ClientId, line_m: i32, reach_mm: i32) {
    let mut x = 1;
    cluster.script(client, move |sight| {
        if (sight.me.body.pos.x - line_m * 1000) * i32::from(x) > reach_mm {
            x = -x;
        }
        Input { x, y: 0, pulse: true }
    });
}

/// Four zones on four nodes, with a watcher in the south-west, south-east and north-east ones.
fn watched_corner(link: &str) -> (Cluster<Lab>, [ClientId; 3]) {
    let mut cluster = Cluster::new(Plan::new().zones(2, 2).nodes(4).gateways(2).link(link));
    let watchers =
        [(11, "240,240"), (12, "270,240"), (13, "270,270")].map(|(id, pos)| cluster.join(id, pos));
    (cluster, watchers)
}

#[test]
fn ten_thousand_crossings_miss_no_input_and_cause_no_correction_or_flicker() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 4).nodes(8).gateways(2));
    for id in 0..50 {
        let client = cluster.join(id + 1, &format!("256,{}", 16 + id * 20));
        shuttle(&mut cluster, client, 256, 2100 + id as i32 * 10);
    }
    assert!((0..4).all(|y| cluster.node_of(ZoneId::at(0, y)) != cluster.node_of(ZoneId::at(1, y))));
    while cluster.total(|stats| stats.handoffs) < 10_000 {
        assert!(cluster.now() < secs(300));
        cluster.run(secs(1));
    }
    assert_eq!((blemishes(&cluster), cluster.count(Count::InputMissed)), ([0; 4], 0));

    // Every input pressed the button, so one that was lost or doubled would show in the sum.
    let sent = cluster.total(|stats| stats.inputs_sent);
    cluster.clients().into_iter().for_each(|client| walk(&mut cluster, client, 0, 0));
    cluster.run(secs(1));
    let pulses = cluster.entities().into_iter().map(|(_, e)| u64::from(e.predicted().pulses));
    let unscripted = sent - pulses.sum::<u64>();
    println!("{} crossings, {sent} inputs", cluster.total(|stats| stats.handoffs));
    assert_eq!(unscripted, 50, "only the input made on joining has no press");
}

#[test]
fn a_crossing_is_drawn_without_a_jump_from_every_side() {
    for link in ["rtt=20ms", "rtt=150ms,jitter=30ms"] {
        let (mut cluster, [old, new, third]) = watched_corner(link);
        let mover = cluster.join(1, "236,250");
        walk(&mut cluster, mover, 1, 0);
        cluster.run(secs(3));
        let films = film(&mut cluster, [mover, old, new, third], player(1), 180);
        assert_eq!(cluster.client(mover).stats().handoffs, 1);
        for (least, most) in films.map(|film| strides_mm(&film)) {
            println!("{link}: {least} to {most} mm a frame");
            assert!(least > STEP_MM / 2 * 88 / 100 && most < STEP_MM / 2 * 115 / 100);
        }
    }
}

#[test]
fn two_who_turn_as_they_cross_draw_each_other_without_a_jump() {
    for link in ["rtt=20ms", "rtt=150ms,jitter=30ms"] {
        let (mut cluster, [old, new, third]) = watched_corner(link);
        let [mover, other] = [1, 2].map(|id| cluster.join(id, "256,250"));
        shuttle(&mut cluster, mover, 256, 2100);
        shuttle(&mut cluster, other, 256, 2500);
        cluster.run(secs(3));
        let films = film(&mut cluster, [mover, other, old, new, third], player(1), 1800);
        assert!(cluster.client(mover).stats().handoffs > 30);
        let longest = films.map(|film| strides_mm(&film).1);
        println!("{link}: at most {longest:?} mm a frame");
        assert!(longest.iter().all(|most| *most < STEP_MM * 3 / 4));
    }
}

#[test]
fn dithering_on_a_line_causes_no_handoffs() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(2, 2).nodes(2));
    let [_, pacing] = [1, 2].map(|id| cluster.join(id, "256,256"));
    shuttle(&mut cluster, pacing, 256, 1500);
    cluster.run(secs(20));
    assert_eq!(cluster.total(|stats| stats.handoffs), 0);
    shuttle(&mut cluster, pacing, 256, 2100);
    cluster.run(secs(3));
    assert!(cluster.total(|stats| stats.handoffs) >= 2);
}

#[test]
fn other_entities_cross_smoothly_and_their_mail_follows() {
    for life in [Life::Durable, Life::Transient] {
        let (mut cluster, watchers) = watched_corner("rtt=20ms");
        let before = cluster.count(Count::Handoff);
        let drift = vec![Act::SetVel(Vec3::new(200, 100, 0))];
        let id = spawn(&mut cluster, watchers[0], at(245, 245), life, drift);
        cluster.run(ms(500));
        for entry in 0..25 {
            command(&mut cluster, watchers[0], Act::Send(id, Act::Log(entry).into()));
            for (least, most) in film(&mut cluster, watchers, id, 12).map(|film| strides_mm(&film))
            {
                assert!(least > 100 && most < 124, "{least} to {most} mm a frame");
            }
        }
        cluster.run(secs(1));
        let (zone, entity) = cluster.entity(id).unwrap();
        assert_eq!((zone, cluster.count(Count::Handoff) - before), (ZoneId::at(1, 1), 2));
        assert_eq!(entity.private().log, Vec::from_iter(0..25));
    }
}

#[test]
fn events_emitted_during_handoffs_arrive_once_and_in_order() {
    for link in ["rtt=20ms", "rtt=150ms,jitter=30ms,loss=20%"] {
        let (mut cluster, [old, new, third]) = watched_corner(link);
        let [mover, other] = [1, 2].map(|id| cluster.join(id, "256,250"));
        cluster.run(secs(2));
        command(&mut cluster, mover, Act::Every(1, vec![Act::Count]));
        shuttle(&mut cluster, mover, 256, 2100);
        shuttle(&mut cluster, other, 256, 2500);
        cluster.run(secs(20));
        command(&mut cluster, mover, Act::Every(1000, vec![]));
        walk(&mut cluster, mover, 0, 0);
        cluster.run(secs(4));
        assert!(cluster.client(mover).stats().handoffs > 20);
        let counted = cluster.entity(player(1)).unwrap().1.hidden().counted;
        assert!(counted > 500);
        for client in [mover, other, old, new, third] {
            let entered = (client != mover).then_some(Told::Entered);
            let all: Vec<_> = entered.into_iter().chain((0..counted).map(Told::Event)).collect();
            assert_eq!(story(&mut cluster, client, player(1)), all, "{link} {client:?}");
        }
    }
}

#[test]
fn a_player_teleports_to_every_zone() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(4, 4).nodes(3));
    let (client, layout) = (cluster.join(1, "10,10"), cluster.world().layout());
    cluster.run(secs(1));
    for zone in (1..=16).map(|n| n * 7 % 16).map(|n| ZoneId::at(n % 4, n / 4)) {
        let pos = layout.rect(zone).center();
        run_command(&mut cluster, client, Act::Teleport(pos));
        cluster.run(ms(200));
        assert_eq!(cluster.client(client).zone(), Some(zone));
        assert_eq!(cluster.client(client).drawn_position(), Some(pos));
    }
    assert_eq!(blemishes(&cluster), [0, 16, 0, 0]);
    assert!(cluster.audit().is_clean());
}

#[test]
fn a_teleport_is_never_drawn_in_between_and_old_inputs_do_not_undo_it() {
    // The blink is within a zone, and then over a border.
    for start in [100, 240] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().zones(4, 4).nodes(2).link("rtt=150ms"));
        let mover = cluster.join(1, &format!("{start},100"));
        let watchers =
            [(2, 10), (3, 25)].map(|(id, x)| cluster.join(id, &format!("{},90", start + x)));
        walk(&mut cluster, mover, 0, 1);
        cluster.run(secs(1));
        command(&mut cluster, mover, Act::Teleport(at(start + 30, 100)));
        for film in film(&mut cluster, [mover, watchers[0], watchers[1]], player(1), 60) {
            let mut places: Vec<_> = film.iter().map(|pos| pos.x).collect();
            places.dedup();
            assert_eq!(places, [start * 1000, (start + 30) * 1000]);
        }

        command(&mut cluster, mover, Act::Teleport(at(900, 900)));
        let mut places = vec![];
        for _ in 0..200 {
            cluster.run(ms(5));
            assert!(cluster.client(mover).stats().pending_inputs >= 5);
            places.extend(drawn(&cluster, mover, player(1)));
            let mut seen = watchers.iter().filter_map(|w| drawn(&cluster, *w, player(1)));
            assert!(seen.all(|pos| pos.x == (start + 30) * 1000));
        }
        let there = &places[places.iter().position(|pos| pos.x != (start + 30) * 1000).unwrap()..];
        assert!(there.iter().all(|pos| pos.x == 900_000) && there.is_sorted_by_key(|pos| pos.y));
        assert_eq!(cluster.client(mover).zone(), Some(ZoneId::at(3, 3)));
        assert_eq!(story(&mut cluster, watchers[0], player(1)), [Told::Entered, Told::Left]);
        assert_eq!(blemishes(&cluster), [0, 2, 0, 0]);
    }
}

#[test]
fn crossings_are_clean_at_the_lowest_and_highest_tick_rates() {
    for (hz, link) in [(10, "rtt=20ms"), (10, "rtt=150ms"), (128, "rtt=20ms"), (128, "rtt=150ms")] {
        let mut cluster =
            Cluster::<Lab>::new(Plan::new().zones(2, 1).nodes(2).tick_rate(hz).link(link));
        let [mover, watcher] = [1, 2].map(|id| cluster.join(id, "256,100"));
        shuttle(&mut cluster, mover, 256, 4000);
        cluster.run(secs(3));
        let films = film(&mut cluster, [mover, watcher], player(1), 1200);
        let stride_mm = STEP_MM * hz as i32 / 60;
        let longest = films.map(|film| strides_mm(&film).1);
        assert!(
            longest.iter().all(|most| *most < stride_mm * 5 / 4),
            "{hz} Hz {link}: {longest:?}"
        );
        assert!(cluster.client(mover).stats().handoffs >= 4);
        assert_eq!(blemishes(&cluster), [0; 4], "{hz} Hz {link}");
    }
}

#[test]
fn zones_narrower_than_the_view_are_seen_through_and_crossed() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zones(5, 5).zone_size(32).nodes(3));
    let [mover, watcher] = [(1, "30,28"), (2, "80,80")].map(|(id, pos)| cluster.join(id, pos));
    walk(&mut cluster, mover, 1, 1);
    cluster.run(secs(1));
    for film in film(&mut cluster, [mover, watcher], player(1), 1150) {
        let (least, most) = strides_mm(&film);
        assert!(least > 104 && most < 132, "{least} to {most} mm a frame");
    }
    assert_eq!(cluster.client(mover).zone(), Some(ZoneId::at(4, 4)));
    assert_eq!(story(&mut cluster, mover, player(2)), [Told::Entered]);
    assert_eq!(blemishes(&cluster), [0; 4]);
}
