//! The cases for eras, guards and halts.

use zoneweave::PlayerId;
use zoneweave_store::{Era, Guard, History, Request, Response, Stamp};

use crate::cases::Case;
use crate::subject::*;

pub const HISTORY_CASES: &[Case] = &[
    ("an_era_begins_only_on_the_world_and_era_expected", an_era_begins_only_where_expected),
    ("a_guard_needs_its_era_and_every_write_that_it_names", a_guard_needs_its_era_and_writes),
    ("no_guard_passes_while_the_world_is_halted", no_guard_passes_while_halted),
];

const FIRST: Era = Era { id: u64::MAX, keyed: false };
const SECOND: Era = Era { id: u64::MAX - 1, keyed: true };

fn begin(store: &mut dyn Subject, world: &'static [u8], old: Option<Era>, new: Era) -> History {
    match store.call(Request::BeginEra { world: world.into(), old, new }) {
        Ok(Response::History(history)) => history,
        other => panic!("{other:?}"),
    }
}

fn guarded(
    store: &mut dyn Subject,
    (era, writer): (Era, u64),
    after: &[(u64, u64)],
    request: Request,
) -> Response {
    let after = after.iter().map(|&(writer, serial)| Stamp { writer, serial }).collect();
    store.call(Request::Guarded(Guard { era, writer, after }, Box::new(request))).unwrap()
}

/// Has a writer read the node list, and returns that write's serial number.
fn serial(store: &mut dyn Subject, writer: u64, after: &[(u64, u64)]) -> Option<u64> {
    match guarded(store, (FIRST, writer), after, Request::NodeList) {
        Response::Guarded(serial, answer) if matches!(*answer, Response::NodeList(_)) => {
            Some(serial.expect("the node list is kept with the history"))
        }
        Response::Diverged => None,
        other => panic!("{other:?}"),
    }
}

fn an_era_begins_only_where_expected(store: &mut dyn Subject) {
    assert_eq!(store.call(Request::ReadHistory), Ok(Response::History(History::default())));
    assert_eq!(begin(store, b"ours", None, FIRST), History::default());
    store.create_world(b"ours");
    assert_eq!(begin(store, b"theirs", None, FIRST).era, None);
    assert_eq!(begin(store, b"ours", None, FIRST).era, Some(FIRST));
    assert_eq!(begin(store, b"ours", None, SECOND).era, Some(FIRST));
    let history = History { world: Some(b"ours"[..].into()), era: Some(SECOND), halt: None };
    assert_eq!(begin(store, b"ours", Some(FIRST), SECOND), history);
    assert_eq!(store.call(Request::ReadHistory), Ok(Response::History(history)));
}

fn a_guard_needs_its_era_and_writes(store: &mut dyn Subject) {
    let (one, other) = (u64::MAX, u64::MAX - 1);
    assert_eq!(serial(store, one, &[]), None);
    store.create_world(b"ours");
    begin(store, b"ours", None, FIRST);
    assert_eq!(serial(store, one, &[]), Some(1));
    assert_eq!(serial(store, other, &[(one, 1)]), Some(2));
    assert_eq!(serial(store, other, &[(other, 2)]), Some(3));
    // The count has passed 2, but not by a write of that writer.
    assert_eq!(serial(store, other, &[(other, 3), (one, 2)]), None);
    assert_eq!(serial(store, other, &[(7, 1)]), None);

    let place = || Request::Place(PlayerId(1), zoneweave_store::Place { zone: ZONE, moves: 1 });
    assert_eq!(guarded(store, (SECOND, one), &[], place()), Response::Diverged);
    assert_eq!(guarded(store, (FIRST, one), &[(one, 2)], place()), Response::Diverged);
    assert_eq!(store.call(Request::Locate(PlayerId(1))), Ok(Response::Located(None)));
    let passed = guarded(store, (FIRST, one), &[(one, 1)], place());
    assert!(matches!(passed, Response::Guarded(_, answer) if *answer == Response::Done));
    assert_ne!(store.call(Request::Locate(PlayerId(1))), Ok(Response::Located(None)));
    let refused = guarded(store, (FIRST, one), &[], Request::Resume(PlayerId(1), [0; 16]));
    assert!(matches!(refused, Response::Guarded(_, answer) if *answer == Response::Admitted(None)));
}

fn no_guard_passes_while_halted(store: &mut dyn Subject) {
    store.done(Request::SetHalt(Some("there is no world".into())));
    store.create_world(b"ours");
    assert_eq!(begin(store, b"ours", None, FIRST).halt, None);
    store.done(Request::SetHalt(Some("first".into())));
    store.done(Request::SetHalt(Some("second".into())));
    assert_eq!(serial(store, 1, &[]), None);
    assert_eq!(begin(store, b"ours", Some(FIRST), FIRST).halt.as_deref(), Some("first"));
    store.done(Request::SetHalt(None));
    assert_eq!(serial(store, 1, &[]), Some(1));
}
