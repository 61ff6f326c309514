//! Subscribers of different versions to one named entity.

use zoneweave::Name;
use zoneweave_client::QueryFailure;

use super::game::guild;
use super::*;

/// Runs for a second, and takes what was published. Requires that nothing was missed.
fn published<G: Game>(cluster: &mut Cluster<G>, client: ClientId) -> Vec<G::Event> {
    cluster.run(secs(1));
    let event = |event| match event {
        ClientEvent::Published { event, .. } => Some(event),
        ClientEvent::PublishedMissed(_) => panic!("events were missed"),
        _ => None,
    };
    cluster.events(client).into_iter().filter_map(event).collect()
}

/// Makes a named entity, by giving it any command.
fn found<G: Game>(cluster: &mut Cluster<G>, name: &Name, act: &G::Command) {
    let call = cluster.backend_command_named(name, "found", act);
    assert!(cluster.run_until(secs(5), |cluster| cluster.backend_reply(call).is_some()));
}

fn subscriber<G: Game>(cluster: &mut Cluster<G>, player: u64, name: &Name) -> ClientId {
    let client = cluster.join(player, "32,32");
    cluster.client_mut(client).subscribe(name).unwrap();
    cluster.run(secs(1));
    client
}

#[test]
fn each_subscriber_has_the_state_in_its_version_until_that_has_no_form() {
    use third::{Act, Kind, Order};
    let (mut cluster, name) = (Cluster::<Third>::new(plan()), guild("a"));
    found(&mut cluster, &name, &Act::Do(Order::Raise(0)));
    let old = subscriber(&mut cluster.as_build::<Second>(), 1, &name);
    let new = subscriber(&mut cluster, 2, &name);
    let look = |kind, level| Some(second::Look { kind, level });
    let steps = [
        (Act::Do(Order::Raise(2)), look(second::Kind::Guild, 2)),
        (Act::Wear(3), look(second::Kind::Guild, 2)),
        (Act::Do(Order::Become(Kind::Dragon)), look(second::Kind::Chest, 2)),
        (Act::Do(Order::Raise(900)), look(second::Kind::Chest, 902)),
        (Act::Do(Order::Become(Kind::Wisp)), None),
    ];
    for (step, (act, expected)) in steps.into_iter().enumerate() {
        // The old client gets every other change from the log, as it resumes.
        if step % 2 == 1 {
            cluster.break_connections(old);
        }
        order(&mut cluster, name.id(), act);
        cluster.run(secs(3));
        let entity = cluster.named(&name).unwrap();
        assert_eq!(cluster.client(new).named(&name), Some(entity.public()));
        assert_eq!(cluster.as_build::<Second>().client(old).named(&name), expected.as_ref());
    }
    let mut cluster = cluster.as_build::<Second>();
    cluster.client_mut(old).subscribe(&name).unwrap();
    cluster.run(secs(1));
    let events = cluster.events(old);
    let ends = events.iter().filter(|event| matches!(event, ClientEvent::Unsubscribed(_)));
    assert_eq!(ends.count(), 2);
}

#[test]
fn a_subscription_misses_nothing_as_its_partition_changes_version() {
    use second::{Act, Sound};
    let (mut cluster, name) = (Cluster::<First>::new(plan()), guild("a"));
    found(&mut cluster, &name, &first::Act::Do(first::Order::Raise(0)));
    let (old_node, new_node) = (cluster.nodes()[0], split::<_, Second>(&mut cluster, &[]));
    let (partition, old) = (cluster.partition_of(&name), subscriber(&mut cluster, 1, &name));
    let mut cluster = cluster.as_build::<Second>();
    let new = subscriber(&mut cluster, 2, &name);
    for (node, is_new) in [(new_node, true), (old_node, false), (new_node, true)] {
        cluster.client_mut(new).query(&name, &Act::Emit(Sound::Shout(1))).unwrap();
        place(&mut cluster, partition, node);
        let outcomes = [Sound::Whisper, Sound::Music, Sound::Shout(2)]
            .map(|sound| cluster.query(new, &name, &Act::Emit(sound)).err());
        let failure = (!is_new).then_some(QueryFailure::Incompatible);
        assert_eq!(outcomes, [failure, failure, None]);

        let all = vec![Sound::Shout(1), Sound::Whisper, Sound::Music, Sound::Shout(2)];
        let (for_new, for_old) = if is_new {
            (all, vec![1, 0, 2])
        } else {
            ([1, 2].map(Sound::Shout).into(), vec![1, 2])
        };
        assert_eq!(published(&mut cluster, new), for_new);
        let for_old = Vec::from_iter(for_old.into_iter().map(first::Sound::Shout));
        assert_eq!(published(&mut cluster.as_build::<First>(), old), for_old);
    }
}

#[test]
fn a_query_whose_reply_has_no_form_fails_as_such() {
    use shed::{Act, Current, Elder, Reply, Tool};
    let (mut cluster, name) = (Cluster::<Current>::new(plan()), Name::new("rack", "a"));
    found(&mut cluster, &name, &Act::Add(1));
    let new = cluster.join(2, "");
    assert_eq!(cluster.query(new, &name, &Act::Add(0)), Ok(Reply::NothingToAdd));

    let mut cluster = cluster.as_build::<Elder>();
    let old = cluster.join(1, "");
    let answers =
        [Act::Add(0), Act::Show(0), Act::Show(4)].map(|act| cluster.query(old, &name, &act));
    let failed = Err(QueryFailure::ReplyIncompatible);
    let nail = Reply::Shown(Tool::Nail { rust: 0, length: 25 });
    assert_eq!(answers, [failed.clone(), failed, Ok(nail)]);
}

#[test]
fn a_kind_that_the_partition_lacks_has_no_entities_until_a_newer_zone_writes_to_one() {
    use third::{Act, Order, Reply};
    let (mut cluster, name) = (Cluster::<Second>::new(plan()), Name::new("vault", "royal"));
    split::<_, Third>(&mut cluster, &[EAST]);
    let mut cluster = cluster.as_build::<Third>();
    let ann = cluster.join(1, "120,32");
    cluster.client_mut(ann).subscribe(&name).unwrap();
    cluster.run(secs(1));
    let is_end = |event: &ClientEvent<Third>| matches!(event, ClientEvent::Unsubscribed(_));
    assert!(cluster.events(ann).iter().any(is_end));
    assert_eq!(cluster.query(ann, &name, &Act::Survey), Err(QueryFailure::Refused));

    assert_eq!(cluster.command(ann, &Act::At(name.clone(), Order::Raise(3))), Reply::Level(3));
    cluster.client_mut(ann).subscribe(&name).unwrap();
    cluster.run(secs(1));
    assert_eq!(cluster.client(ann).named(&name).map(|look| look.level), Some(3));
}
