//! Who may subscribe, and what ends a subscription.

use zoneweave_client::{CommandError, SubscribeError};

use super::*;

fn members_only(plan: Plan) -> Hall {
    let mut hall = Hall::new(plan, 2);
    hall.order(Act::All(vec![Act::Admit(PlayerId(0)), Act::Admit(PlayerId(1)), Act::Open(false)]));
    hall.run(ms(500));
    hall
}

#[test]
fn an_expelled_member_gets_neither_that_change_nor_its_events() {
    let mut hall = members_only(Plan::new());
    let updates = hall.heard[1].updates;
    hall.order(Act::All(vec![Act::Emit(1), Act::Expel(PlayerId(1))]));
    hall.talk(0, 2..4);
    let expelled = &hall.heard[1];
    assert_eq!((expelled.unsubscribed, expelled.updates, expelled.lines.len()), (1, updates, 0));
    assert_eq!((hall.state(1), &hall.heard[0].lines[..]), (None, &[1, 2, 3][..]));
    assert_eq!(hall.ask(1, Act::Emit(9)), Err(QueryFailure::Refused));
}

#[test]
fn a_member_who_was_out_while_away_is_not_replayed_that_time() {
    for is_readmitted in [false, true] {
        let mut hall = members_only(two_gateways());
        hall.cluster.break_connections(hall.members[1]);
        hall.cluster.cut_link(hall.members[1], secs(3));
        hall.order(Act::Expel(PlayerId(1)));
        hall.talk(0, 0..3);
        if is_readmitted {
            hall.order(Act::Admit(PlayerId(1)));
        }
        hall.wait(secs(10), |hall| hall.heard[1].unsubscribed + hall.heard[1].gaps.len() == 1);
        hall.talk(0, 3..5);
        let lines: &[u32] = if is_readmitted { &[3, 4] } else { &[] };
        assert_eq!((&hall.heard[1].lines[..], hall.state(1).is_some()), (lines, is_readmitted));
    }
}

#[test]
fn a_despawn_ends_subscriptions_after_its_last_event() {
    let mut hall = Hall::new(Plan::new(), 2);
    hall.order(Act::All(vec![Act::Notify(9), Act::Emit(0), Act::Despawn]));
    hall.order(Act::All(vec![Act::Open(true), Act::Emit(1)]));
    hall.run(secs(1));
    hall.assert_all_hear(0..1);
    assert!(hall.heard.iter().all(|heard| heard.unsubscribed == 1) && hall.state(1).is_none());
}

#[test]
fn a_query_that_panics_fails_and_its_entitys_quarantine_ends_subscriptions() {
    let mut hall = Hall::new(Plan::new().survive_panics(), 2);
    while hall.heard[1].unsubscribed == 0 {
        assert!(hall.cluster.now() < secs(60) && hall.ask(0, Act::Panic).is_err());
        hall.run(secs(1));
    }
    assert_eq!(hall.ask(0, Act::Read), Err(QueryFailure::Refused));
}

#[test]
fn a_closed_guild_and_a_missing_one_look_alike_and_asking_makes_none() {
    let mut hall = Hall::new(Plan::new(), 1);
    have(&mut hall.cluster, hall.members[0], &guild("closed"), Act::Set(1));
    for (count, key) in [(1, "closed"), (2, "missing")] {
        hall.guild = guild(key);
        hall.subscribe(0);
        assert_eq!(hall.ask(0, Act::Emit(1)), Err(QueryFailure::Refused));
        hall.wait(secs(1), |hall| hall.heard[0].unsubscribed == count);
    }
    assert!(hall.cluster.named(&guild("missing")).is_none());
}

#[test]
fn the_client_refuses_invalid_names_and_too_many_requests_at_once() {
    let mut hall = Hall::new(Plan::new(), 1);
    let client = hall.cluster.client_mut(hall.members[0]);
    for name in [Name::new("clan", "a"), guild(""), guild("k".repeat(257))] {
        assert!(matches!(client.subscribe(&name), Err(SubscribeError::InvalidName(_))));
        assert!(matches!(client.query(&name, &Act::Read), Err(CommandError::InvalidName(_))));
    }
    (1..64).for_each(|n| client.subscribe(&guild(format!("{n:é>128}"))).unwrap());
    assert_eq!(client.subscribe(&guild("one more")), Err(SubscribeError::TooMany));
    (0..256).for_each(|line| _ = client.query(&hall.guild, &Act::Emit(line)).unwrap());
    assert_eq!(client.query(&hall.guild, &Act::Read), Err(CommandError::Busy));
    hall.assert_all_hear(0..256);
    assert_eq!(hall.heard[0].unsubscribed, 63);
}
