//! The same commands give the same replies, events and entities in a harness as in a cluster.

use std::time::Duration;

use zoneweave::{Entity, EntityId};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{Cluster, Harness, Plan};

use crate::game::{Act, Diary, Entry, ask, club, player, post, send, tell};

const SETTLE: Duration = Duration::from_secs(1);

/// All of each entity but its id, which depends on the zone that made it.
fn states(entities: Vec<&Entity<Diary>>) -> Vec<(i32, String, Vec<Entry>, usize)> {
    let state = |e: &Entity<Diary>| {
        (e.body().pos.x, e.public().clone(), e.private().clone(), e.timers().count())
    };
    let mut states: Vec<_> = entities.into_iter().map(state).collect();
    states.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    states
}

#[test]
fn hooks_do_the_same_in_a_harness_as_across_a_border_in_a_cluster() {
    let plan = Plan::new().zones(2, 1).zone_size(100).seed(3);
    let (mut harness, mut cluster) =
        (Harness::<Diary>::new(plan.clone()), Cluster::<Diary>::new(plan));
    // The second is over the border, and the third is out of reach.
    let logins = [(1, "90000"), (2, "110000"), (3, "170000")];
    let [ada, bo, cy] = logins.map(|(number, x)| harness.join(number, x));
    let [client, ..] = logins.map(|(number, x)| cluster.join(number, x));
    cluster.run(SETTLE);

    let [chess, go, party] = ["chess", "go", "transient"].map(club);
    let tell_far = |to, act: Act| Act::TellFar(to, act.into());
    let script = [
        Act::Near(100_000),
        Act::All(vec![Act::Emit(1), Act::Notify(2), Act::Broadcast(3)]),
        send(bo, send(ada, Act::Emit(4))),
        tell(bo, Act::WakeIn(3)),
        send(player(9), Act::Nothing),
        tell(player(9), Act::Nothing),
        Act::All(vec![Act::Timer(300, Act::Spawn.into()), Act::Timer(60_000, Act::Nothing.into())]),
        Act::Near(5000),
        Act::FloodMail,
        Act::All(vec![Act::Emit(5), Act::Spawn, Act::NestTooDeep]),
        send(bo, Act::NestTooDeep),
        Act::All(vec![Act::Emit(6), Act::ReplyTooMuch]),
        Act::TimeOfDay,
        send(chess.id(), Act::Nothing),
        post(&club("refused"), Act::Nothing),
        post(&club(""), Act::Nothing),
        ask(&chess, Act::All(vec![Act::Near(100_000), Act::Count])),
        ask(&chess, Act::All(vec![send(ada, Act::Notify(7)), Act::TimeOfDay])),
        ask(&chess, Act::ReplyTooMuch),
        post(&chess, Act::All(vec![Act::Timer(300, Act::Spawn.into()), Act::WakeIn(3)])),
        post(&chess, Act::All(vec![tell(cy, Act::Nothing), send(player(9), Act::Nothing)])),
        post(&chess, post(&go, Act::NestTooDeep)),
        Act::All(vec![
            tell_far(cy, tell_far(ada, Act::Notify(8))),
            tell_far(chess.id(), Act::Nothing),
        ]),
        Act::All(vec![post(&go, Act::Despawn), post(&go, Act::WakeIn(1))]),
        Act::TellNamed(party.clone(), Act::Nothing.into()),
        Act::AnswerIn(200),
        post(&chess, Act::Despawn),
    ];
    let mut failures = 0;
    for act in script {
        let shown = |harness: &Harness<Diary>| {
            let outcome = harness.outcome();
            [&outcome.emitted[..], &outcome.notified, &outcome.broadcast].concat()
        };
        let reply = harness.command(ada, act.clone()).ok();
        let mut events = shown(&harness);
        harness.run(SETTLE);
        events.extend(shown(&harness));
        failures += u32::from(reply.is_none());

        cluster.client_mut(client).command(&act).unwrap();
        cluster.run(SETTLE);
        let (mut replies, mut heard) = (Vec::new(), Vec::<(EntityId, u8)>::new());
        for event in cluster.events(client) {
            match event {
                ClientEvent::Reply(_, reply) => replies.push(Some(reply)),
                ClientEvent::Failed(..) => replies.push(None),
                ClientEvent::Event { entity, event, .. } => heard.push((entity, event)),
                _ => {}
            }
        }
        assert_eq!(replies, [reply], "{act:?}");
        assert_eq!(heard, events, "{act:?}");
        let named = [&chess, &go, &party].into_iter().filter_map(|name| cluster.named(name));
        let named: Vec<_> = named.collect();
        let in_cluster = cluster.entities().into_iter().map(|(_, entity)| entity);
        let in_cluster = in_cluster.chain(&named).collect();
        let in_harness = [harness.entities(), harness.named_entities()].concat();
        assert_eq!(states(in_cluster), states(in_harness), "{act:?}");
    }
    assert_eq!(failures, 3);
}
