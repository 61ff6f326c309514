//! A state that is large, or too large to send, is never shown as something else.

use zoneweave::{Login, Mode, PlayerId};
use zoneweave_client::ClientEvent;
use zoneweave_testkit::{ClientId, Cluster, Plan};

use crate::lab::{Act, ITEMS_EACH, Lab, secs};

fn bulk(cluster: &Cluster<Lab>, client: ClientId) -> Option<usize> {
    cluster.client(client).me().map(|me| me.private.bulk.len())
}

fn warnings(cluster: &mut Cluster<Lab>, client: ClientId) -> usize {
    cluster.events(client).iter().filter(|event| matches!(event, ClientEvent::TooLarge)).count()
}

fn log_in_again(cluster: &mut Cluster<Lab>) -> ClientId {
    cluster.connect_as(&Login::new(PlayerId(1), "", ""))
}

#[test]
fn a_private_state_that_is_too_large_is_absent_until_it_is_smaller() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let ada = cluster.join(1, "10,10");
    cluster.command(ada, &Act::Bulk(1_100_000));
    cluster.run(secs(2));
    assert_eq!((bulk(&cluster, ada), warnings(&mut cluster, ada)), (None, 1));

    let ada = log_in_again(&mut cluster);
    assert!(!cluster.run_until(secs(2), |cluster| cluster.client(ada).me().is_some()));
    assert_eq!(warnings(&mut cluster, ada), 1);
    cluster.command(ada, &Act::Bulk(5));
    assert!(cluster.run_until(secs(3), |cluster| bulk(cluster, ada) == Some(5)));
}

#[test]
fn a_large_private_state_is_right_whenever_it_is_shown() {
    let mut cluster = Cluster::<Lab>::new(Plan::new().link("rtt=100ms"));
    let ada = cluster.join(1, "10,10");
    cluster.command(ada, &Act::All((0..400).map(Act::Log).collect()));
    let ada = log_in_again(&mut cluster);
    let is_in_world = |cluster: &mut Cluster<Lab>| {
        let client = cluster.client(ada);
        let me = client.me().filter(|_| client.visit().is_none());
        let lengths = me.map(|me| (me.private.log.len(), me.private.items.len() as u64));
        lengths.inspect(|lengths| assert_eq!(*lengths, (400, ITEMS_EACH))).is_some()
    };
    assert!(cluster.run_until(secs(5), is_in_world));

    let mut duel = zoneweave::Instance::new("duel", 1);
    duel.mode = Mode::Rollback;
    cluster.command(ada, &Act::Enter(duel));
    assert!(cluster.run_until(secs(5), |cluster| cluster.client(ada).visit().is_some()));
    cluster.client_mut(ada).command(&Act::Leave).unwrap();
    assert!(cluster.run_until(secs(5), is_in_world));
}

#[test]
fn a_public_state_that_is_too_large_leaves_every_view_until_it_is_smaller() {
    let mut cluster = Cluster::<Lab>::new(Plan::new());
    let [ada, bo] = [1, 2].map(|player| cluster.join(player, "10,10"));
    let mut lengths = |len| {
        cluster.command(ada, &Act::Swell(len));
        cluster.run(secs(2));
        let own = cluster.client(ada).me().map(|me| me.public.list.len());
        [own, cluster.client(bo).other(PlayerId(1).into()).map(|ada| ada.public.list.len())]
    };
    assert_eq!([1, 200_000, 2].map(&mut lengths), [[Some(1); 2], [None; 2], [Some(2); 2]]);
}
