//! What clients of different versions see of one zone.

use zoneweave::codec::{self, ClientVersion};

use super::shed::{self, Current, Elder};
use super::*;

/// A zone of the third release, with a client of the second and one of its own.
fn old_and_new() -> (Cluster<Third>, ClientId, ClientId) {
    let mut cluster = Cluster::<Third>::new(plan());
    let old = cluster.as_build::<Second>().join(1, "30,32");
    let new = cluster.join(2, "34,32");
    (cluster, old, new)
}

#[test]
fn each_client_sees_an_entity_and_its_events_as_its_version_has_them() {
    use third::{Act, Kind, Order};
    let (mut cluster, old, new) = old_and_new();
    let third::Reply::Made(id) = cluster.command(new, &Act::Spawn(Kind::Wisp)) else { panic!() };
    let steps = [
        (Act::Do(Order::Raise(1)), None),
        (Act::Do(Order::Become(Kind::Dragon)), Some(1)),
        (Act::Wear(3), Some(1)),
        (Act::Do(Order::Raise(1)), Some(2)),
        (Act::Do(Order::Become(Kind::Wisp)), None),
        (Act::Cloak(true), None),
        (Act::Cloak(false), None),
        (Act::Cloak(true), None),
        (Act::Do(Order::Become(Kind::Chest)), None),
        (Act::Cloak(false), Some(2)),
    ];
    for (act, level) in steps {
        order(&mut cluster, id, act.clone());
        order(&mut cluster, id, Act::Emit(third::Sound::Shout(1)));
        let look =
            Some(cluster.entity(id).unwrap().1.public().clone()).filter(|look| !look.cloaked);
        assert_eq!(sounds(&mut cluster, new).len(), usize::from(look.is_some()), "{act:?}");
        assert_eq!(cluster.client(new).other(id).map(|other| other.public.clone()), look);

        let mut cluster = cluster.as_build::<Second>();
        assert_eq!(sounds(&mut cluster, old).len(), usize::from(level.is_some()), "{act:?}");
        let look = level.map(|level| second::Look { kind: second::Kind::Chest, level });
        assert_eq!(
            cluster.client(old).other(id).map(|other| other.public.clone()),
            look,
            "{act:?}"
        );
    }
    assert_undisturbed(&cluster, &[old, new], secs(1));
}

#[test]
fn the_first_old_client_to_come_is_not_shown_what_was_there_with_no_form() {
    let mut cluster = Cluster::<Third>::new(plan());
    let new = cluster.join(2, "34,32");
    for kind in [third::Kind::Wisp, third::Kind::Dragon] {
        cluster.command(new, &third::Act::Spawn(kind));
    }
    let mut cluster = cluster.as_build::<Second>();
    let old = cluster.join(1, "30,32");
    cluster.run(secs(1));
    let kinds = Vec::from_iter(cluster.client(old).others().map(|other| other.public.kind));
    assert_eq!(kinds.len(), 2);
    assert!(kinds.contains(&second::Kind::Player) && kinds.contains(&second::Kind::Chest));
}

#[test]
fn an_old_client_gets_an_events_stand_in_or_nothing() {
    use second::{Act, Sound};
    let mut cluster = Cluster::<Second>::new(plan());
    let old = cluster.as_build::<First>().join(1, "30,32");
    let new = cluster.join(2, "34,32");
    let emitted = [Sound::Music, Sound::Whisper, Sound::Shout(7)];
    for act in [Act::Emit, Act::Broadcast] {
        emitted.iter().for_each(|sound| _ = cluster.command(new, &act(sound.clone())));
        assert_eq!(sounds(&mut cluster, new), emitted);
        assert_eq!(sounds(&mut cluster.as_build::<First>(), old), [0, 7].map(first::Sound::Shout));
    }
    assert_undisturbed(&cluster, &[old, new], secs(1));
}

#[test]
fn a_client_whose_own_state_has_no_form_must_update() {
    let must_update = Status::Disconnected(DisconnectReason::UpdateRequired);
    let (mut cluster, old, new) = old_and_new();
    for player in [1, 2] {
        let wisp = third::Act::Do(third::Order::Become(third::Kind::Wisp));
        order(&mut cluster, PlayerId(player).into(), wisp);
    }
    cluster.run(secs(1));
    assert_eq!(
        [old, new].map(|id| cluster.sim().client(id).status()),
        [must_update, Status::Playing]
    );

    let mut cluster = Cluster::<Current>::new(plan());
    let mut cluster = cluster.as_build::<Elder>();
    let old = cluster.join(1, "");
    cluster.client_mut(old).command(&shed::Act::HoldSaw).unwrap();
    cluster.run(secs(1));
    assert_eq!(cluster.client(old).status(), must_update);
}

#[test]
fn a_new_client_predicts_with_the_input_that_its_zone_reads() {
    let mut cluster = Cluster::<First>::new(plan());
    split::<_, Second>(&mut cluster, &[EAST]);
    let mut cluster = cluster.as_build::<Second>();
    let ann = cluster.join(1, "40,32");
    cluster.run(secs(1));
    cluster.script(ann, |_| second::Steer { dx: 1, dy: 0, sprint: true });
    let speed = |cluster: &Cluster<Second>| cluster.client(ann).me().unwrap().body.vel.x;
    cluster.run(secs(2));
    assert_eq!((speed(&cluster), cluster.client(ann).stats().corrections), (200, 0));
    cluster.run(secs(4));
    assert_eq!((speed(&cluster), cluster.client(ann).zone()), (400, Some(EAST)));
    cluster.script(ann, |_| second::Steer { dx: -1, dy: 0, sprint: true });
    assert!(cluster.run_until(secs(8), |cluster| cluster.client(ann).zone() == Some(WEST)));
    cluster.run(secs(1));
    assert_eq!((speed(&cluster), cluster.count(zoneweave_cluster::Count::InvalidInput)), (-200, 0));
}

/// The lists grow from a datagram's size to that of reliable messages, whole and as deltas.
#[test]
fn large_states_reach_each_version_over_a_lossy_link() {
    let mut cluster = Cluster::<Current>::new(plan().link("rtt=60ms,jitter=20ms,loss=5%"));
    let old = cluster.as_build::<Elder>().join(1, "");
    let new = cluster.join(2, "");
    for count in [3, 40, 2000, 1, 2, 2, 700, 1] {
        cluster.command(new, &shed::Act::Add(count));
        cluster.as_build::<Elder>().command(old, &shed::Act::Add(count));
    }
    cluster.run(secs(5));
    let tools = cluster.entity(PlayerId(1)).unwrap().1.public().clone();
    let nails = codec::downgrade(&tools, ClientVersion(1)).unwrap();
    assert!(tools.len() == 2749 && nails.len() < 1400);
    assert_eq!(cluster.client(new).other(PlayerId(1).into()).unwrap().public, &tools);
    assert_undisturbed(&cluster, &[old, new], secs(2));

    let cluster = cluster.as_build::<Elder>();
    let (me, other) =
        (cluster.client(old).me().unwrap(), cluster.client(old).other(PlayerId(2).into()));
    assert!([me.public, &me.private.0, other.unwrap().public] == [&nails; 3]);
}
