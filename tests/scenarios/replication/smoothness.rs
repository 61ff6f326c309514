//! How a client hides the network: interpolation, extrapolation and corrections.

use std::time::Duration;

use zoneweave::{Angle, Vec3};
use zoneweave_arena::{Arena, Input};
use zoneweave_testkit::{Cluster, Plan};

use crate::lab::watching::{drawn, film, player, strides_mm};
use crate::lab::{Act, Lab, Life, STEP_MM, at, ms, secs, spawn, walk};

#[test]
fn the_interpolation_delay_follows_jitter_and_loss_without_a_jump() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().zone_size(1000).link("rtt=150ms"));
    let [watcher, runner] = [1, 2].map(|id| cluster.join(id, "10,10"));
    [watcher, runner].into_iter().for_each(|client| walk(&mut cluster, client, 1, 0));
    cluster.run(secs(2));
    let links =
        ["rtt=150ms", "rtt=150ms,jitter=60ms", "rtt=150ms,jitter=60ms,loss=20%", "rtt=150ms"];
    let [clean, jittery, lossy, again] = links.map(|link| {
        cluster.set_link(watcher, link);
        let [film] = film(&mut cluster, [watcher], player(2), 1200);
        let (least, most) = strides_mm(&film);
        assert!(least > 75 && most < 92, "{link}: {least} to {most} mm a frame");
        cluster.client(watcher).stats().interpolation_delay
    });
    println!("{clean:?} clean, {jittery:?} with jitter, {lossy:?} with loss too, {again:?} again");
    assert!(clean < ms(100) && again < clean + ms(10));
    assert!(jittery > clean + ms(30) && lossy > jittery + ms(20));
}

#[test]
fn without_snapshots_others_go_on_for_a_quarter_second_and_then_stand() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let watcher = cluster.join(1, "100,100");
    let drift = vec![Act::SetVel(Vec3::new(STEP_MM, 0, 0))];
    let id = spawn(&mut cluster, watcher, at(90, 100), Life::Transient, drift);
    cluster.run(secs(1));
    cluster.cut_link(watcher, secs(3));
    let last_known = cluster.entity(id).unwrap().1.body().pos;
    cluster.run(ms(500));
    let [film] = film(&mut cluster, [watcher], id, 120);
    assert_eq!(strides_mm(&film), (0, 0));
    assert!((6 * STEP_MM..8 * STEP_MM).contains(&(film[0] - last_known).x));
    cluster.run(secs(2));
    assert!(
        drawn(&cluster, watcher, id)
            .unwrap()
            .within(1000, cluster.entity(id).unwrap().1.body().pos)
    );
}

#[test]
fn a_correction_fades_within_100_ms_at_any_frame_rate() {
    for hz in [30, 60, 240] {
        let mut cluster = Cluster::<Lab>::new(Plan::new().frame_rate(hz));
        let (client, frame) =
            (cluster.join(1, "100,100"), Duration::from_micros(1_000_000 / u64::from(hz)));
        cluster.run(secs(1));
        cluster.client_mut(client).command(&Act::SetPos(at(102, 100))).unwrap();
        while cluster.client(client).stats().corrections == 0 {
            assert!(cluster.now() < secs(3));
            cluster.run(frame);
        }
        assert_eq!(cluster.client(client).me().unwrap().body.pos, at(102, 100));
        let mut errors_mm = Vec::new();
        for _ in 0..=hz / 10 {
            errors_mm.push((at(102, 100) - cluster.client(client).drawn_position().unwrap()).x);
            cluster.run(frame);
        }
        assert!(errors_mm.is_sorted_by(|a, b| a > b), "{hz} Hz: {errors_mm:?}");
        assert_eq!((errors_mm[0], errors_mm[hz as usize / 10]), (2000, 13), "{hz} Hz");
    }
}

#[test]
fn the_server_overrules_a_predicted_aim_and_cooldown() {
    let mut cluster = Cluster::<Arena>::new(Plan::new());
    let (client, aim) = (cluster.join(1, "at=6000,6000"), Angle::of(at(0, 1)));
    cluster.run(secs(1));
    cluster.cut_link(client, ms(800));
    let mut shot = Some(Input { aim: Some(aim), rifle: true, ..Input::default() });
    cluster.script(client, move |_| shot.take().unwrap_or_default());
    cluster.run(ms(50));
    let predicted = *cluster.client(client).me().unwrap().predicted;
    assert!(predicted.aim == aim && predicted.rifle_fired.is_some());

    cluster.run(secs(1));
    assert_eq!(*cluster.client(client).me().unwrap().predicted, Default::default());
    assert_eq!(cluster.client(client).stats().corrections, 1);
}
