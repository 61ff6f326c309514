//! What every store must do with bans.

use zoneweave::PlayerId;
use zoneweave_store::{Account, Place, Request, Response};

use crate::cases::{Case, cases};
use crate::scans::bans;
use crate::subject::*;

pub const BAN_CASES: &[Case] = cases![
    a_ban_stops_logins_and_resumes_until_a_later_one_lifts_it,
    a_ban_needs_no_player_and_ends_at_its_time,
];

pub fn ban(player: PlayerId, until_unix_ms: u64, issued_us: u64) -> Request {
    Request::Ban { player, until_unix_ms, issued_us }
}

fn login(ticket: u8) -> Request {
    Request::Login { player: PLAYER, home: ZONE, ticket: [ticket; 16], issued_us: 0 }
}

fn a_ban_stops_logins_and_resumes_until_a_later_one_lifts_it(store: &mut dyn Subject) {
    store.login(ZONE, [1; 16]);
    store.done(ban(PLAYER, u64::MAX, 9));
    for request in [login(2), Request::Resume(PLAYER, [1; 16])] {
        assert_eq!(store.call(request), Ok(Response::Banned { until_unix_ms: u64::MAX }));
    }
    // Someone without the ticket is not told of the ban.
    assert_eq!(store.resume([2; 16]), None);
    let place = Some(Place { zone: ZONE, moves: 0 });
    let account = Account { place, session: 1, banned_until_unix_ms: Some(u64::MAX) };
    assert_eq!(store.call(Request::ReadAccount(PLAYER)), Ok(Response::Account(account)));

    store.done(ban(PLAYER, 0, 10));
    store.done(ban(PLAYER, u64::MAX, 9));
    assert_eq!(store.resume([1; 16]).map(|admission| admission.session), Some(2));
}

fn a_ban_needs_no_player_and_ends_at_its_time(store: &mut dyn Subject) {
    let now_ms = store.node_list().wall_us / 1000;
    let until_unix_ms = now_ms + u64::from(LONG_MS);
    store.done(ban(PLAYER, until_unix_ms, 1));
    store.done(ban(PlayerId(1), now_ms + 20, 1));
    assert_eq!(store.call(login(1)), Ok(Response::Banned { until_unix_ms }));
    assert_eq!(store.locate(PLAYER), None);

    store.pass(21);
    assert_eq!(bans(store, None), [(PLAYER, until_unix_ms)]);
    let account = store.call(Request::ReadAccount(PlayerId(1)));
    assert_eq!(account, Ok(Response::Account(Account::default())));
    store.done(ban(PLAYER, now_ms + 20, 2));
    assert_eq!(store.login(ZONE, [1; 16]).session, 1);
}
