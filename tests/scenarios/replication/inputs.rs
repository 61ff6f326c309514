//! What a zone does on a tick whose input has not come.

use zoneweave::Tick;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};
use zoneweave_wire::{InputPacket, expand_tick};

use crate::lab::tap::{pass, server_tick, trace};
use crate::lab::{Input, Lab, STEP_MM, ms, secs};

/// A player walks east and presses the button on the returned tick. `delay_ms` is given how many ticks
/// after that a packet is made, and says how late it is or that it is lost. Each comes twice.
fn press(delay_ms: fn(i64) -> Option<u64>) -> (Cluster<Lab>, Tick) {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let client = cluster.join(1, "100,100");
    cluster.run(secs(10));
    let press = server_tick(&cluster) + 20;
    cluster.script(client, move |sight| Input { x: 1, y: 0, pulse: sight.tick == press });
    cluster.tamper(client, move |way, bytes| {
        if way == Way::Down {
            return pass(bytes);
        }
        let last = expand_tick(InputPacket::decode(&bytes).unwrap().last_tick, press);
        let twice = |delay| vec![(ms(delay), bytes.clone()), (ms(delay + 70), bytes)];
        delay_ms(last.0 as i64 - press.0 as i64).map(twice).unwrap_or_default()
    });
    (cluster, press)
}

#[test]
fn the_last_input_is_held_for_six_ticks_without_its_button_and_then_is_neutral() {
    let (mut cluster, press) = press(|after| (after <= 0).then_some(0));
    let trace = trace(&mut cluster, 40);
    for after in 0..20 {
        let (body, predicted) = &trace[&(press + after)];
        assert_eq!(body.vel.x, if after <= 6 { STEP_MM } else { 0 }, "{after} ticks after");
        assert_eq!(predicted.pulses, 1);
    }
    assert!(cluster.count(Count::InputMissed) >= 19);
}

#[test]
fn a_late_button_is_carried_forward_once() {
    // The link stalls for five ticks, and then delivers all that it held.
    let (mut cluster, press) =
        press(|after| Some(if (0..5).contains(&after) { 33 * (5 - after as u64) } else { 0 }));
    let trace = trace(&mut cluster, 80);
    assert_eq!(trace[&press].1.pulses, 0, "it was not late");
    assert!(trace.range(press + 6..).all(|(_, (_, predicted))| predicted.pulses == 1));
    assert!(trace.range(press..).all(|(_, (body, _))| body.vel.x == STEP_MM));
    assert_eq!(cluster.client(cluster.clients()[0]).me().unwrap().predicted.pulses, 1);
}

#[test]
fn one_lost_packet_costs_nothing() {
    let (mut cluster, press) = press(|after| (after != 0).then_some(0));
    assert_eq!(trace(&mut cluster, 40)[&press].1.pulses, 1);
    assert_eq!(cluster.total(|stats| stats.corrections), 0);
}
