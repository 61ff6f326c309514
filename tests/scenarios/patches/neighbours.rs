//! What zones of two builds show each other: ghosts, their events, and broadcasts.

use zoneweave::EntityId;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster};

use super::game::{First, Second, Third, first, second, third};
use super::*;

/// A player in the west, on the second release, and a chest just over the border, on the third.
fn player_and_chest() -> (Cluster<Second>, ClientId, EntityId) {
    let mut cluster = Cluster::<Second>::new(plan());
    let ann = cluster.join(1, "54,32");
    let second::Reply::Made(chest) = cluster.command(ann, &second::Act::Spawn(second::Kind::Chest))
    else {
        panic!("no chest was made");
    };
    order(&mut cluster, chest, second::Act::Teleport(at(74, 32)));
    split::<_, Third>(&mut cluster, &[EAST]);
    (cluster, ann, chest)
}

#[test]
fn ghosts_cross_between_builds_as_the_older_has_them() {
    use third::{Act, Kind, Order};
    let (mut cluster, ann, chest) = player_and_chest();
    let (west_node, dropped) = (cluster.node_of(WEST), cluster.count(Count::GhostFrame));
    let steps = [
        (Act::Wear(3), Some(0)),
        (Act::Do(Order::Raise(2)), Some(2)),
        (Act::Do(Order::Become(Kind::Dragon)), Some(2)),
        (Act::Do(Order::Become(Kind::Wisp)), None),
        (Act::Do(Order::Raise(1)), None),
        (Act::Do(Order::Become(Kind::Dragon)), Some(3)),
        // The older build knows no cloaks, and would show the wearer to everyone.
        (Act::Cloak(true), None),
        (Act::Cloak(false), Some(3)),
    ];
    for (act, level) in steps {
        order(&mut cluster.as_build::<Third>(), chest, act.clone());
        order(&mut cluster.as_build::<Third>(), chest, Act::Emit(third::Sound::Music));
        assert_eq!(sounds(&mut cluster, ann).len(), usize::from(level.is_some()), "{act:?}");
        let seen = cluster.client(ann).other(chest).map(|other| other.public.clone());
        let expected = level.map(|level| second::Look { kind: second::Kind::Chest, level });
        assert_eq!(seen, expected, "{act:?}");
    }

    cluster.command(ann, &second::Act::Do(second::Order::Raise(7)));
    cluster.run(secs(1));
    assert_eq!(order(&mut cluster.as_build::<Third>(), chest, Act::Survey), third::Reply::Level(7));
    assert_eq!(cluster.node_of(WEST), west_node, "ghosts move no zone");
    assert_eq!(cluster.count(Count::GhostFrame), dropped);
    assert_undisturbed(&cluster, &[ann], secs(1));
}

#[test]
fn events_and_broadcasts_cross_between_builds_with_their_stand_ins() {
    use second::{Act, Sound};
    let mut cluster = Cluster::<First>::new(plan());
    let ann = cluster.join(1, "54,32");
    split::<_, Second>(&mut cluster, &[EAST]);
    let bob = cluster.as_build::<Second>().join(2, "74,32");
    cluster.run(secs(1));

    for act in [Act::Emit, Act::Broadcast] {
        let sent = [Sound::Music, Sound::Whisper, Sound::Shout(5)];
        for sound in sent.clone() {
            cluster.as_build::<Second>().command(bob, &act(sound));
        }
        assert_eq!(sounds(&mut cluster, ann), [0, 5].map(first::Sound::Shout));
        assert_eq!(sounds(&mut cluster.as_build::<Second>(), bob), sent);
    }
    for act in [first::Act::Emit, first::Act::Broadcast] {
        cluster.command(ann, &act(first::Sound::Shout(9)));
        assert_eq!(sounds(&mut cluster.as_build::<Second>(), bob), [Sound::Shout(9)]);
    }
    assert_ne!(cluster.node_of(WEST), cluster.node_of(EAST));
}

#[test]
fn a_tell_that_an_older_zone_cannot_read_moves_it_so_that_the_next_arrives() {
    let (mut cluster, ann, chest) = player_and_chest();
    let id = cluster.client(ann).me().unwrap().id;
    let mut new = cluster.as_build::<Third>();
    for _ in 0..2 {
        order(&mut new, chest, third::Act::TellGem(id));
        new.run(secs(1));
    }
    assert_eq!(new.entity(id).unwrap().1.private().gems, 1);
}
