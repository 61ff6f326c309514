//! Logins, ended sessions and erasure, in a harness.

use zoneweave::{Login, PlayerId};
use zoneweave_testkit::{Harness, Plan};

use crate::realm::{Booking, Deed, Realm};

fn harness() -> Harness<Realm<3>> {
    Harness::empty(Plan::new().check_determinism())
}

#[test]
fn a_refused_login_changes_nothing_and_each_admitted_one_is_seen_once() {
    let (mut harness, login) = (harness(), |name| Login::new(PlayerId(1), name, ""));
    let lapsed = login("Eve").with_claim("plan", "lapsed");
    assert_eq!(harness.try_join(&lapsed), Err("é".repeat(256)));
    assert!(harness.get(PlayerId(1).into()).is_none());

    let ada = harness.join_as(&login("Ada"));
    harness.leave(ada);
    assert_eq!(harness.try_join(&lapsed), Err("Renew, Ada".into()));
    assert!(harness.entities().is_empty());
    harness.join_as(&login("Adele").with_claim("plan", "paid"));
    assert_eq!(harness.entity(ada).public(), "Adele");
    assert_eq!(*harness.entity(ada).hidden(), ["logged_in", "disconnected", "logged_in"]);
}

#[test]
fn a_hook_ends_only_a_session_that_its_entity_has() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    assert_eq!(harness.command(ada, Deed::Quit("idle".into())), Ok(()));
    assert_eq!(harness.outcome().ended_sessions, [(ada, "idle".into())]);

    harness.backend_command(ada, Deed::Quit("again".into())).unwrap();
    assert_eq!(harness.outcome().ended_sessions, []);
    harness.join(1, "");
    assert_eq!(*harness.entity(ada).hidden(), ["logged_in", "disconnected", "logged_in"]);
}

#[test]
fn a_player_is_erased_once_their_guild_has_answered_and_can_start_anew() {
    let mut harness = harness();
    let ada = harness.join(1, "");
    harness.edit(ada, |me| *me.private_mut() = 7);
    harness.erase(ada);
    assert!(harness.get(ada).is_some() && harness.outcome().recorded.is_empty());

    harness.run_ticks(5);
    assert!(harness.get(ada).is_none());
    assert_eq!(harness.outcome().entries::<Booking>(), [Booking::Sunk(7)]);
    harness.join(1, "");
    assert_eq!(*harness.entity(ada).private(), 0);
}
