use zoneweave::{Name, PlayerId};
use zoneweave_proto::named_request::Kind as Ask;
use zoneweave_proto::{FeedCursor, FeedEntries, FeedEntry, FeedStart, NamedNotice};
use zoneweave_wire::named::{Item, MAX_SUBSCRIPTIONS, Part, QUERY_WINDOW, QueryFailure};

use super::*;

/// The partition has run since tick 20.
const PLAYING: Pace = Pace { last_frame: Some(Tick(21)), rate: None };

fn hall() -> Name {
    Name::new("guild", "hall")
}

fn subscribe(lane: u64, name: Name) -> NamedMessage {
    NamedMessage::Subscribe { lane, name, cursor: None }
}

fn query(number: u64) -> NamedMessage {
    NamedMessage::Query { number, name: hall(), sent_since: None, body: Bytes::new() }
}

fn start(attempt: u64, next: u64, resumes: bool) -> Kind {
    let (requesters, cursor) =
        (vec![Requester { connection: 1, number: attempt }], Some(FeedCursor { feed: 1, next }));
    let state = (!resumes).then(Bytes::new);
    Kind::Start(FeedStart { requesters, cursor, resumes, state, ..FeedStart::default() })
}

/// Events of so many bytes each.
fn events(numbers: std::ops::Range<u64>, bytes: usize) -> Kind {
    let first = Some(FeedCursor { feed: 1, next: numbers.start });
    let entries = numbers.map(|n| FeedEntry { kind: 0, body: vec![n as u8; bytes].into() });
    Kind::Entries(FeedEntries { first, entries: entries.collect(), client_version: 0 })
}

/// A relay with one client, and a partition that acknowledges everything.
struct Rig {
    relay: NamedRelay,
    now_us: u64,
    pace: Pace,
    /// The partition's channel, and how many notices and requests have gone over it.
    channel: (u64, u64, u64),
    asked: Vec<Ask>,
    parts: Vec<Part>,
    messages: u64,
}

impl Rig {
    fn new() -> Rig {
        let (channel, asked, parts, messages) = Default::default();
        let (relay, pace) = (NamedRelay::new(Partitions::default(), 0), PLAYING);
        Rig { relay, now_us: SECOND, pace, channel, asked, parts, messages }
    }

    fn send(&mut self, message: NamedMessage) -> Result<(), DisconnectReason> {
        let now = Now { local_us: self.now_us, world_us: self.now_us, tick: Tick(30) };
        let identity = Identity {
            connection: 1,
            player: PlayerId(7),
            login: 1,
            session: 1,
            versions: Bytes::new(),
        };
        self.relay.handle_message(now, identity, message)?;
        self.poll();
        Ok(())
    }

    fn notify(&mut self, kinds: Vec<Kind>) {
        let (channel, first, received) = self.channel;
        self.channel.1 += kinds.len() as u64;
        let entity = records::id_to_proto(hall().id());
        let notices =
            kinds.into_iter().map(|kind| NamedNotice { entity, kind: Some(kind) }).collect();
        let from = (Partitions::default().of(hall().id()), Epoch(0));
        self.relay.handle_down(
            self.now_us,
            from,
            PartitionDown { channel, unknown: false, received, first, notices, started: 20 },
        );
        self.poll();
    }

    fn poll(&mut self) {
        for (_, message) in self.relay.poll_messages(self.now_us, &|_| self.pace) {
            let Ok(ServerMessage::Parts(parts)) = ServerMessage::decode(&message) else { panic!() };
            self.parts.extend(parts);
            self.messages += 1;
        }
        let ups = self.relay.poll_ups(self.now_us, &ClusterView::default());
        let partition = Partitions::default().of(hall().id());
        if let Some(up) =
            ups.into_iter().find(|up| up.zone == partition.0).and_then(|up| up.partition)
        {
            if up.channel != self.channel.0 {
                self.channel = (up.channel, 0, 0);
            }
            self.channel.2 += up.requests.len() as u64;
            self.asked.extend(up.requests.into_iter().filter_map(|request| request.kind));
            self.notify(Vec::new());
        }
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis / 50 {
            self.now_us += 50 * MS;
            self.relay.handle_time(self.now_us, &ClusterView::default());
            self.poll();
        }
    }

    fn items(&self) -> Vec<Item> {
        self.parts.iter().filter_map(|part| part.item).collect()
    }
}

#[test]
fn a_client_that_reads_nothing_is_paused_and_goes_on_from_its_cursor() {
    let mut rig = Rig::new();
    rig.send(subscribe(1, hall())).unwrap();
    rig.notify(vec![start(1, 0, false), events(0..2000, 1000)]);
    rig.run(1000);
    assert_eq!(rig.asked[1..], [Ask::Unsubscribe(true)]);
    assert!(rig.parts.len() < 40 && rig.relay.clients[&1].lanes.bytes() < 520 << 10);

    while rig.asked.len() < 3 {
        rig.send(NamedMessage::Received(rig.messages)).unwrap();
    }
    let Ask::Subscribe(again) = rig.asked[2] else { panic!() };
    let next = again.cursor.unwrap().next;
    rig.notify(vec![start(2, next, true), events(next - 5..next + 10, 1000)]);
    (0..10).for_each(|_| rig.send(NamedMessage::Received(rig.messages)).unwrap());
    let lines = Vec::from_iter(rig.parts[1..].iter().map(|part| part.bytes[0]));
    assert_eq!(lines, Vec::from_iter((0..next + 10).map(|n| n as u8)));
}

#[test]
fn a_grant_for_an_earlier_attempt_starts_no_later_one() {
    let mut rig = Rig::new();
    for message in [subscribe(1, hall()), NamedMessage::Unsubscribe(1), subscribe(2, hall())] {
        rig.send(message).unwrap();
    }
    rig.notify(vec![start(1, 0, false), events(0..3, 1)]);
    rig.notify(vec![Kind::Ended(Requester { connection: 1, number: 2 }), events(3..6, 1)]);
    assert_eq!((rig.items(), rig.relay.subscribers.len()), (vec![Item::Ended], 0));
}

#[test]
fn a_subscription_that_is_put_off_is_asked_for_less_and_less_often() {
    let mut rig = Rig::new();
    rig.send(subscribe(1, hall())).unwrap();
    let waits_ms = [1, 2, 3, 4, 5, 6].map(|number| {
        let began_us = rig.now_us;
        rig.notify(vec![Kind::Retry(Requester { connection: 1, number })]);
        while rig.asked.len() as u64 == number {
            rig.run(50);
        }
        (rig.now_us - began_us) / MS
    });
    assert_eq!((waits_ms, rig.items()), ([250, 500, 1000, 2000, 4000, 4000], Vec::new()));
}

#[test]
fn a_limited_link_is_sent_no_more_than_its_rate() {
    let mut rig = Rig { pace: Pace { rate: Some(5000), ..PLAYING }, ..Rig::new() };
    rig.send(subscribe(1, hall())).unwrap();
    rig.notify(vec![start(1, 0, false), events(0..1, 100_000)]);
    rig.run(2000);
    assert!((9..=12).contains(&rig.parts[1..].len()), "{}", rig.parts.len());
}

#[test]
fn requests_wait_until_the_zone_has_let_the_client_in_and_then_keep_to_a_rate() {
    let mut rig = Rig { pace: Pace::default(), ..Rig::new() };
    rig.send(query(1)).unwrap();
    rig.run(10_000);
    assert_eq!(
        (rig.asked.len(), rig.items()),
        (0, vec![Item::Failed(1, QueryFailure::Unavailable)])
    );

    rig.pace = PLAYING;
    for lane in 1..=1000 {
        rig.send(subscribe(lane, hall())).unwrap();
        rig.send(NamedMessage::Unsubscribe(lane)).unwrap();
    }
    assert_eq!(rig.asked.iter().filter(|ask| matches!(ask, Ask::Subscribe(_))).count(), 200);
}

#[test]
fn a_query_is_sent_again_as_a_possible_repeat_unless_the_partition_stopped_on_purpose() {
    let mut rig = Rig::new();
    rig.send(query(1)).unwrap();
    rig.notify(vec![Kind::Stopped(true)]);
    rig.now_us += 5 * SECOND;
    rig.run(50);
    let since = |ask: &Ask| if let Ask::Query(query) = ask { query.sent_since } else { panic!() };
    assert_eq!(Vec::from_iter(rig.asked.iter().map(since)), [None, None, Some(30)]);
}

#[test]
fn a_session_that_may_have_been_replaced_before_the_partition_started_sends_it_no_query() {
    let mut rig = Rig { pace: Pace { last_frame: Some(Tick(20)), rate: None }, ..Rig::new() };
    rig.send(query(1)).unwrap();
    rig.run(1000);
    assert_eq!(rig.asked, []);
    rig.pace = PLAYING;
    rig.run(50);
    assert_eq!(rig.asked.len(), 1);
}

#[test]
fn a_client_that_breaks_a_rule_is_disconnected() {
    let last = |messages: Vec<NamedMessage>| {
        let mut rig = Rig::new();
        let results = Vec::from_iter(messages.into_iter().map(|message| rig.send(message)));
        assert!(results[..results.len() - 1].iter().all(Result::is_ok));
        results[results.len() - 1].unwrap_err()
    };
    let other = |lane| subscribe(lane, Name::new("guild", lane.to_string()));
    for flood in [
        (1..=MAX_SUBSCRIPTIONS as u64 + 1).map(other).collect(),
        (1..=QUERY_WINDOW as u64 + 1).map(query).collect(),
        vec![NamedMessage::Received(u64::MAX); 20_001],
    ] {
        assert_eq!(last(flood), DisconnectReason::Flood);
    }
    for malformed in [
        vec![subscribe(1, hall()), subscribe(2, hall())],
        vec![other(2), other(1)],
        vec![other(0)],
        vec![query(2), query(2)],
        vec![NamedMessage::Unsubscribe(ANSWER_LANE)],
    ] {
        assert_eq!(last(malformed), DisconnectReason::Malformed);
    }
}

#[test]
fn nothing_is_left_of_a_client_that_has_gone() {
    let mut rig = Rig::new();
    rig.send(subscribe(1, hall())).unwrap();
    rig.run(30_000);
    rig.relay.remove(1, false);
    rig.run(13_000);
    assert_eq!((&rig.asked[1..], rig.relay.len()), (&[Ask::Unsubscribe(false)][..], 0));
}
