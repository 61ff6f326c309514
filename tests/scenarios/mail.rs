//! Mail whose receiver is away, or is nobody.

use zoneweave::internal::EntityIdExt;
use zoneweave_cluster::Count;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster};

use crate::lab::steps::*;
use crate::lab::*;

#[test]
fn mail_reaches_an_offline_player_without_bringing_them_into_the_world() {
    for position in ["100,100", "500,100"] {
        let mut cluster = Cluster::<Lab>::new(two_zones().linger(secs(0)));
        let (a, b) = (settle(&mut cluster, 1, "90,100"), settle(&mut cluster, 2, position));
        cluster.client_mut(b).leave();
        cluster.run(secs(1));
        assert!(cluster.entity(id(2)).is_none());
        run_command(&mut cluster, a, Act::All(vec![Act::Give(id(2), 10), Act::Give(id(2), 11)]));
        wait(&mut cluster, secs(2), |cluster| saved(cluster, 2).items == [20, 21, 22, 10, 11]);
        assert!(cluster.entity(id(2)).is_none() && cluster.client(a).other(id(2)).is_none());

        let b = settle(&mut cluster, 2, position);
        assert_eq!(cluster.client(b).me().unwrap().private.items, [20, 21, 22, 10, 11]);
        assert_eq!(body(&cluster, 2).hidden().joins, 2);
        assert_conserved(&mut cluster, 2);
    }
}

#[test]
fn mail_to_nobody_comes_back() {
    let mut cluster = Cluster::<Lab>::new(two_zones());
    let client = settle(&mut cluster, 1, "100,100");
    let gone = spawn(
        &mut cluster,
        client,
        at(500, 9),
        Life::Durable,
        vec![Act::Every(9, vec![Act::Despawn])],
    );
    let never = zoneweave::EntityId::from_parts(
        zoneweave::ZoneId::at(9, 9),
        zoneweave::internal::Epoch(1),
        1,
    );
    cluster.run(secs(2));
    let gifts = vec![Act::Give(id(77), 10), Act::Give(gone, 11), Act::Give(never, 12)];
    assert_eq!(run_command(&mut cluster, client, Act::All(gifts)), Reply::Done);
    cluster.run(secs(2));
    assert_eq!((saved(&mut cluster, 1).items.len(), cluster.collection_sizes()["mail"]), (3, 0));
    assert_conserved(&mut cluster, 1);
}

#[test]
fn a_full_outbox_refuses_the_action_and_loses_nothing() {
    let mut cluster = Cluster::<Lab>::new(two_zones().outbox_letters(2));
    let (a, _) = (settle(&mut cluster, 1, "240,100"), settle(&mut cluster, 2, "270,100"));
    cluster.isolate_zone(EAST, secs(2));
    run_command(&mut cluster, a, Act::All(vec![Act::Send(id(2), Box::new(Act::Log(1))); 2]));
    let answers = [10, 11, 12].map(|item| run_command(&mut cluster, a, Act::Give(id(2), item)));
    assert_eq!(answers, [Reply::Done, Reply::Done, Reply::Refused]);
    assert_eq!((cluster.count(Count::OutboxFull), saved(&mut cluster, 1).items), (1, vec![12]));
    cluster.run(secs(3));
    assert_eq!(run_command(&mut cluster, a, Act::Give(id(2), 12)), Reply::Done);
    cluster.run(secs(1));
    assert_eq!(saved(&mut cluster, 2).items, [20, 21, 22, 10, 11, 12]);
    assert_conserved(&mut cluster, 2);
}

/// Player 1 has tried for 300 letters to the east, which is cut off. Player 2 is beside them.
fn flooded(outbox_letters: usize) -> (Cluster<Lab>, ClientId) {
    let plan = two_zones().zones(2, 2).nodes(4).outbox_letters(outbox_letters);
    let mut cluster = Cluster::<Lab>::new(plan);
    let [hog, other] = [1, 2].map(|player| settle(&mut cluster, player, "100,100"));
    settle(&mut cluster, 3, "400,100");
    cluster.isolate_zone(EAST, secs(60));
    for _ in 0..3 {
        run_command(
            &mut cluster,
            hog,
            Act::All(vec![Act::Send(id(3), Box::new(Act::Log(1))); 100]),
        );
    }
    (cluster, other)
}

#[test]
fn one_sender_fills_only_its_share_of_the_outbox() {
    let (mut cluster, other) = flooded(256);
    assert_eq!(cluster.count(Count::OutboxFull), 300 - 32);
    assert_eq!(run_command(&mut cluster, other, Act::Give(id(1), 20)), Reply::Done);
}

#[test]
fn an_outbox_full_of_mail_for_one_zone_stops_no_handoff_to_another() {
    let (mut cluster, other) = flooded(16);
    assert_eq!(cluster.collection_sizes()["mail"], 16);
    command(&mut cluster, other, Act::Teleport(at(100, 400)));
    wait(&mut cluster, secs(1), |c| c.client(other).zone() == Some(zoneweave::ZoneId::at(0, 1)));
}
