use std::collections::BTreeSet;

use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave::{Name, Tick, ZoneId};
use zoneweave_proto::named_notice::Kind;
use zoneweave_proto::{
    Down, FeedCursor, NamedNotice, PartitionUp, QueryRequest, Requester, SubscribeRequest, down,
};
use zoneweave_wire::EventId;

use super::*;
use crate::zone::context::Build;
use crate::zone::output::ZoneOutput;
use crate::zone::tests::{Tally, spec, start};
use crate::{MS, Partitions, Tuning};

/// Every entity exists and has an empty state. A query's reply is how many have run, and each
/// counts as having emitted an event.
struct Fake {
    cx: Context,
    barred: BTreeSet<PlayerId>,
    throttled: Option<EntityId>,
    queries: u8,
    /// All the time that was counted against the work for clients.
    spent_ns: u64,
}

impl Entities for Fake {
    fn cx(&mut self) -> &mut Context {
        &mut self.cx
    }
    fn look_up(&mut self, _: EntityId) -> Lookup {
        Lookup::Awake
    }
    fn contains(&self, _: EntityId) -> bool {
        true
    }
    fn is_throttled(&self, id: EntityId) -> bool {
        self.throttled == Some(id)
    }
    fn charge(&mut self, _: EntityId, work: Work, cost_ns: u64) {
        self.spent_ns += if work == Work::Clients { cost_ns } else { 0 };
    }
    fn emitted(&mut self) -> usize {
        self.queries.into()
    }
    fn take_dropped(&mut self) -> Vec<EntityId> {
        Vec::new()
    }
    fn query(&mut self, _: EntityId, _: PlayerId, _: &[u8], _: ClientLink) -> (Status, Bytes) {
        self.queries += 1;
        (Status::Replied, vec![self.queries].into())
    }
    fn forms(&self, version: ClientVersion) -> FeedForms {
        FeedForms::of::<Tally>(version)
    }
    fn refused(&mut self, _: EntityId, players: &[PlayerId]) -> Vec<PlayerId> {
        players.iter().copied().filter(|player| self.barred.contains(player)).collect()
    }
    fn whole(&mut self, _: EntityId) -> Option<Bytes> {
        Some(Bytes::new())
    }
    fn delta(&self, _: EntityId, _: &[u8]) -> Option<Bytes> {
        None
    }
    fn is_dirty(&self, _: EntityId) -> bool {
        false
    }
    fn commit_of(&mut self, _: EntityId) -> CommitNumber {
        CommitNumber::default()
    }
    fn commit_of_hooks(&mut self, _: EntityId) -> Option<CommitNumber> {
        None
    }
}

/// A partition that started its epoch 3 at 1 s, and one gateway.
struct Rig {
    subscriptions: Subscriptions,
    fake: Fake,
    sent: u64,
    received: u64,
}

fn entity(number: u32) -> EntityId {
    Name::new("guild", number.to_string()).id()
}

fn subscribe(cursor: Option<FeedCursor>) -> named_request::Kind {
    named_request::Kind::Subscribe(SubscribeRequest { cursor, complete_epoch: 0 })
}

fn query(sent_since: Option<u64>) -> named_request::Kind {
    let query = QueryRequest { expires_us: 100 * SECOND, sent_since, ..QueryRequest::default() };
    named_request::Kind::Query(query)
}

impl Rig {
    fn new() -> Rig {
        Rig::at(10 * SECOND)
    }

    fn at(now_us: u64) -> Rig {
        let (start, build) = (start(ZoneId::of_partition(0)), Build::of(Tally.into()));
        let mut cx = Context::new(&spec(), Tuning::default(), &start, build, SECOND);
        cx.partitions = Partitions::new(1).unwrap();
        cx.epoch = Epoch(3);
        cx.advance_to(now_us);
        let fake = Fake { cx, barred: BTreeSet::new(), throttled: None, queries: 0, spent_ns: 0 };
        Rig { subscriptions: Subscriptions::default(), fake, sent: 0, received: 0 }
    }

    /// A request from the player's first session, whose connection has the player's number.
    fn request(&self, player: u64, number: u64, kind: named_request::Kind) -> NamedRequest {
        NamedRequest {
            entity: records::id_to_proto(entity(0)),
            requester: Some(Requester { connection: player, number }),
            player,
            session: 1,
            client_versions: zoneweave::codec::to_wire(&self.fake.cx.build.versions).into(),
            kind: Some(kind),
        }
    }

    fn send(&mut self, requests: Vec<NamedRequest>) {
        let (first, received) = (self.sent, self.received);
        self.sent += requests.len() as u64;
        let up = PartitionUp { epoch: 3, first, received, requests, ..PartitionUp::default() };
        let up = Up { partition: Some(up.into()), ..Up::default() };
        self.subscriptions.handle_up(0, up, &mut self.fake.cx);
    }

    /// Runs a tick in which these entities change and emit this. Returns the notices that are new.
    fn tick(&mut self, emitters: &[EntityId], body: &Bytes) -> Vec<Kind> {
        let event = |&entity: &EntityId| {
            let id = EventId { tick: Tick(0), index: 0, entity };
            EncodedEvent { id, audience: Audience::Observers, body: body.clone() }
        };
        self.fake.cx.advance_to(self.fake.cx.now_us() + MS);
        self.subscriptions.run(&mut self.fake);
        self.subscriptions.publish(
            &Vec::from_iter(emitters.iter().map(event)),
            emitters,
            &mut self.fake,
        );
        self.subscriptions.flush(CommitNumber::default(), &mut self.fake.cx);
        self.subscriptions.check_invariants();
        let mut notices: Vec<NamedNotice> = Vec::new();
        while let Some(ZoneOutput::Down(_, Down { kind: Some(down::Kind::Partition(down)), .. })) =
            self.fake.cx.poll_output()
        {
            notices.extend(down.notices.into_iter().skip((self.received - down.first) as usize));
        }
        self.received += notices.len() as u64;
        notices.into_iter().filter_map(|notice| notice.kind).collect()
    }

    fn exchange(&mut self, request: NamedRequest) -> Vec<Kind> {
        self.send(vec![request]);
        self.tick(&[], &Bytes::new())
    }

    fn ask(&mut self, player: u64, number: u64, kind: named_request::Kind) -> Vec<Kind> {
        self.exchange(self.request(player, number, kind))
    }

    fn answer(&mut self, number: u64, sent_since: Option<u64>) -> (Status, Vec<u8>) {
        let [Kind::Answer(answer)] = &self.ask(1, number, query(sent_since))[..] else { panic!() };
        (answer.status(), answer.body.to_vec())
    }

    fn emit(&mut self) -> Vec<Kind> {
        self.tick(&[entity(0)], &Bytes::from_static(b"line"))
    }
}

#[test]
fn a_made_up_cursor_reaches_nothing_from_before_its_player_subscribed() {
    let mut rig = Rig::new();
    let [Kind::Start(first)] = &rig.ask(1, 1, subscribe(None))[..] else { panic!() };
    rig.emit();
    for attempt in [1, 2] {
        let notices = rig.ask(2, attempt, subscribe(first.cursor));
        assert!(matches!(&notices[0], Kind::Start(start) if start.cursor.unwrap().next == 1));
        assert!(!notices.iter().any(|notice| matches!(notice, Kind::Entries(_))));
    }
    let own = rig.ask(1, 2, subscribe(first.cursor));
    assert!(matches!(&own[..2], [Kind::Start(start), Kind::Entries(_)] if start.resumes));
}

#[test]
fn events_from_just_after_a_move_are_kept_for_those_who_had_all_of_the_epoch_before() {
    let is_seamless = |rig: &mut Rig, player, complete_epoch| {
        let request = SubscribeRequest { cursor: None, complete_epoch };
        match &rig.ask(player, 1, named_request::Kind::Subscribe(request))[..] {
            [Kind::Start(start), Kind::Entries(past)] if start.seamless => past.entries.len() == 1,
            [Kind::Start(start)] if !start.seamless => false,
            other => panic!("{other:?}"),
        }
    };
    let mut rig = Rig::at(SECOND);
    assert_eq!(rig.emit(), []);
    let seamless = [0, 1, 2].map(|epoch| is_seamless(&mut rig, epoch.into(), epoch));
    assert_eq!(seamless, [false, false, true]);
    rig.fake.cx.advance_to(7 * SECOND);
    assert!(!is_seamless(&mut rig, 3, 2));
}

#[test]
fn a_late_request_of_an_older_session_does_not_displace_the_newer_one() {
    let mut rig = Rig::new();
    let newer = Requester { connection: 9, number: 1 };
    rig.exchange(NamedRequest {
        session: 2,
        requester: Some(newer),
        ..rig.request(1, 1, subscribe(None))
    });
    assert_eq!(
        rig.ask(1, 1, subscribe(None)),
        [Kind::Ended(Requester { connection: 1, number: 1 })]
    );
    rig.ask(1, 1, named_request::Kind::Unsubscribe(false));
    rig.fake.barred.insert(PlayerId(1));
    assert_eq!(rig.emit(), [Kind::Ended(newer)]);
}

#[test]
fn a_client_of_another_build_is_sent_no_reply_and_its_subscription_waits() {
    let mut rig = Rig::new();
    let [subscribed, queried] = [subscribe(None), query(None)].map(|kind| {
        rig.exchange(NamedRequest { client_versions: Bytes::new(), ..rig.request(1, 1, kind) })
    });
    assert!(matches!(subscribed[..], [Kind::Retry(_)]) && rig.fake.queries == 0);
    assert!(
        matches!(&queried[..], [Kind::Answer(answer)] if answer.status() == Status::Incompatible)
    );
}

#[test]
fn a_query_runs_only_if_it_surely_has_not_and_has_not_been_overtaken() {
    let (mut rig, unavailable) = (Rig::new(), (Status::Unavailable, Vec::new()));
    assert_eq!([rig.answer(2, None), rig.answer(2, Some(299))].map(|(_, body)| body), [[1], [1]]);
    assert_eq!(rig.answer(1, None), unavailable, "it was overtaken");
    assert_eq!(rig.answer(3, Some(29)), unavailable, "the owner before may have run it");
    assert_eq!(rig.answer(4, Some(299)), (Status::Replied, vec![2]));
    rig.fake.cx.advance_to(50 * SECOND);
    assert_eq!(rig.answer(4, Some(299)), unavailable, "it has been forgotten");
    rig.fake.cx.advance_to(100 * SECOND);
    rig.ask(1, 5, query(None));
    assert_eq!(rig.fake.queries, 2, "it has expired");
}

#[test]
fn an_entity_with_too_many_requests_refuses_more_and_holds_up_no_other() {
    let mut rig = Rig::new();
    rig.fake.throttled = Some(entity(0));
    rig.send((1..=4096).map(|number| rig.request(1, number, query(None))).collect());
    assert_eq!(rig.answer(4097, None).0, Status::Busy);
    assert!(matches!(rig.ask(2, 1, subscribe(None))[..], [Kind::Retry(_)]));
    let other = records::id_to_proto(entity(1));
    rig.exchange(NamedRequest { entity: other, ..rig.request(1, 4098, query(None)) });
    assert_eq!(rig.fake.queries, 1);
}

#[test]
fn a_line_counts_against_its_entitys_time_for_each_subscriber() {
    let mut rig = Rig::new();
    rig.send((1..=1000).map(|player| rig.request(player, 1, subscribe(None))).collect());
    rig.tick(&[], &Bytes::new());
    rig.answer(1, None);
    assert_eq!(rig.fake.spent_ns, 250_000);
}

#[test]
fn busy_entities_and_a_gateway_that_takes_nothing_cost_bounded_memory() {
    let (mut rig, body) = (Rig::new(), Bytes::from(vec![0; 200_000]));
    let entities = Vec::from_iter((0..50).map(entity));
    for (number, id) in (1..).zip(&entities) {
        let entity = records::id_to_proto(*id);
        rig.exchange(NamedRequest { entity, ..rig.request(1, number, subscribe(None)) });
    }
    // Each tick checks the logs against their limit.
    let mut notices = Vec::from_iter((0..40).flat_map(|_| rig.tick(&entities, &body)));
    while !rig.subscriptions.is_idle() {
        rig.send(Vec::new());
        notices.extend(rig.tick(&[], &body));
    }
    let paused = notices.iter().filter(|notice| matches!(notice, Kind::Retry(_))).count();
    assert!(paused == 50 && (notices.len() - paused) * body.len() < 36 << 20, "{}", notices.len());
}
