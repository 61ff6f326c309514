use zoneweave_wire::named::{Cursor, QUERY_WINDOW};

use super::*;
use crate::SECOND;

fn guild(key: &str) -> Name {
    Name::new("guild", key)
}

fn part(lane: u64, item: Option<Item>, bytes: &'static [u8]) -> Part {
    Part { lane, item, bytes: Bytes::from_static(bytes) }
}

#[test]
fn a_new_connection_is_told_the_cursor_after_the_last_whole_item() {
    let (mut subscriptions, mut sent) = (Subscriptions::default(), Vec::new());
    subscriptions.add(&guild("a")).unwrap();
    assert!(subscriptions.handle_part(part(1, Some(Item::Event), b"")).is_err());
    let start = Item::Start {
        cursor: Cursor { feed: 9, next: 4 },
        missed: false,
        too_large: false,
        version: 1,
    };
    assert_eq!(subscriptions.handle_part(part(1, None, b"ab")), Ok(None));
    let whole = subscriptions.handle_part(part(1, Some(start), b"c"));
    assert_eq!(whole, Ok(Some((guild("a"), start, Bytes::from_static(b"abc")))));
    subscriptions.handle_part(part(1, Some(Item::Event), b"d")).unwrap();
    subscriptions.handle_part(part(1, None, b"cut off")).unwrap();

    subscriptions.rewind();
    subscriptions.poll_messages(&mut sent);
    let cursor = Some(Cursor { feed: 9, next: 5 });
    assert_eq!(sent, [NamedMessage::Subscribe { lane: 1, name: guild("a"), cursor }]);
    let again = subscriptions.handle_part(part(1, Some(Item::Event), b"e")).unwrap().unwrap();
    assert_eq!(again.2, &b"e"[..]);
}

#[test]
fn what_still_comes_for_an_ended_subscription_does_not_reach_its_successor() {
    let (mut subscriptions, mut sent) = (Subscriptions::default(), Vec::new());
    subscriptions.add(&guild("a")).unwrap();
    subscriptions.poll_messages(&mut sent);
    subscriptions.remove(&guild("a"));
    subscriptions.add(&guild("a")).unwrap();
    subscriptions.poll_messages(&mut sent);
    let again = NamedMessage::Subscribe { lane: 2, name: guild("a"), cursor: None };
    assert_eq!(sent[1..], [NamedMessage::Unsubscribe(1), again]);
    assert_eq!(subscriptions.handle_part(part(1, Some(Item::Ended), b"")), Ok(None));
}

#[test]
fn an_item_that_never_ends_is_refused() {
    let (mut unfinished, piece) = (Unfinished::default(), part(1, None, &[0; 1024]));
    let taken = (0..2000).take_while(|_| unfinished.push(piece.clone()).is_ok()).count();
    assert_eq!(taken, 1024);
}

#[test]
fn a_query_that_times_out_keeps_its_place_in_the_window_and_is_not_answered_twice() {
    let (mut queries, mut sent) = (Queries::default(), Vec::new());
    (0..QUERY_WINDOW).for_each(|_| _ = queries.push(&guild("a"), Vec::new()));
    queries.poll_messages(Tick(7), &mut sent);
    assert_eq!(
        [0, 15 * SECOND].map(|now_us| queries.take_overdue(now_us).len()),
        [0, QUERY_WINDOW]
    );
    queries.push(&guild("a"), Vec::new()).unwrap();
    queries.poll_messages(Tick(8), &mut sent);
    assert_eq!(sent.len(), QUERY_WINDOW);

    assert_eq!(queries.handle_part(part(ANSWER_LANE, Some(Item::Reply(1)), b"")), Ok(None));
    for tick in [9, 10, 11] {
        queries.poll_messages(Tick(tick), &mut sent);
        queries.rewind();
    }
    let query = |sent_since| NamedMessage::Query {
        number: 33,
        name: guild("a"),
        sent_since,
        body: Bytes::new(),
    };
    assert_eq!(sent[QUERY_WINDOW..], [None, Some(Tick(9)), Some(Tick(9))].map(query));
}
