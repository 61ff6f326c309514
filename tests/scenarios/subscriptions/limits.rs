//! Large states, busy entities and slow clients.

use zoneweave_client::Status;

use super::*;

fn assert_playing_smoothly(hall: &Hall, member: usize) {
    let client = hall.cluster.client(hall.members[member]);
    assert_eq!(client.status(), Status::Playing);
    assert!(client.stats().longest_stall < ms(500), "{:?}", client.stats());
}

#[test]
fn a_state_over_1_mib_is_reported_and_its_events_go_on() {
    let mut hall = Hall::new(Plan::new(), 1);
    hall.order(Act::Fill(300_000));
    hall.talk(0, 0..2);
    hall.wait(secs(5), |hall| hall.heard[0].too_large == 1);
    assert_eq!(hall.state(0), None);
    hall.order(Act::Fill(3));
    hall.wait(secs(5), |hall| hall.state(0).is_some_and(|state| state.list.len() == 3));
    hall.assert_all_hear(0..2);
}

#[test]
fn a_large_state_on_a_slow_link_holds_up_neither_snapshots_nor_other_entities() {
    let mut hall = Hall::new(Plan::new().frame_rate(30), 1);
    let (client, large) = (hall.members[0], guild("large"));
    have(&mut hall.cluster, client, &large, Act::All(vec![Act::Open(true), Act::Fill(40_000)]));
    hall.cluster.set_link(client, "rtt=60ms,rate=256kbit");
    hall.cluster.client_mut(client).subscribe(&large).unwrap();
    let (start, mut line) = (hall.cluster.now(), 0);
    while hall.cluster.client(client).named(&large).is_none() {
        let asked = hall.cluster.now();
        assert_eq!(hall.ask(0, Act::Emit(line)), Ok(Reply::Done));
        assert!(hall.cluster.now() - asked < secs(2) && asked - start < secs(30));
        line += 1;
    }
    println!("the state took {:?}, and {line} lines", hall.cluster.now() - start);
    hall.assert_all_hear(0..line);
    assert_playing_smoothly(&hall, 0);
}

#[test]
fn a_slow_client_of_a_busy_entity_stays_connected_and_is_told_what_it_missed() {
    let mut hall = Hall::new(Plan::new().frame_rate(30), 1);
    let (client, busy) = (hall.members[0], neighbours(&hall.guild).next().unwrap());
    have(&mut hall.cluster, client, &busy, Act::Open(true));
    hall.cluster.client_mut(client).subscribe(&busy).unwrap();
    hall.cluster.set_link(client, "rtt=60ms,rate=128kbit");
    let flood = Act::Every(1, Act::Repeat(250, Act::Emit(u32::MAX).into()).into());
    have(&mut hall.cluster, client, &busy, flood);
    while hall.heard[0].gaps.is_empty() {
        let asked = hall.cluster.now();
        assert_eq!(hall.ask(0, Act::Read), Ok(Reply::Value(0)));
        assert!(hall.cluster.now() - asked < secs(2) && asked < secs(60));
    }
    assert_playing_smoothly(&hall, 0);
}

#[test]
fn subscribers_are_told_when_a_tick_has_no_room_for_their_entitys_events() {
    let mut hall = Hall::new(Plan::new(), 1);
    let busy = neighbours(&hall.guild).next().unwrap();
    hall.order(Act::Every(1, Act::Repeat(10, Act::Emit(1).into()).into()));
    have(&mut hall.cluster, hall.members[0], &busy, Act::Repeat(1 << 16, Act::Emit(0).into()));
    hall.order(Act::Cancel);
    hall.run(ms(200));
    let Heard { lines, gaps, .. } = &hall.heard[0];
    assert!(lines.len() % 10 != 0 && gaps.len() == 1, "{} lines, gaps at {gaps:?}", lines.len());
}
