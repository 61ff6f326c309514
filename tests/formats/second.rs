//! Format 2, which added avatars, entities that were left behind, and vacant records.

use zoneweave::{EntityId, Mode, PlayerId};
use zoneweave_cluster::recording::replay;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{Cluster, Plan};

use super::relic::Relic;
use super::{WEST, secs, store_from};

#[test]
fn a_world_in_the_second_format_opens_with_everything_in_it() {
    let text = include_str!("fixtures/format-2.txt");
    let mut cluster = Cluster::<Relic>::reopen(Plan::new(), store_from(text, |_| {}));
    let mut chests = Vec::<EntityId>::new();
    let audit = cluster.audit_with(|entity| {
        chests.extend(entity.id().player().is_none().then_some(entity.id()));
    });
    assert!(audit.is_clean(), "{audit:?}");
    assert_eq!((audit.totals().get("coins"), audit.report().quarantined), (2 * (5 + 32), 1));

    let [playing, vacant] = [2, 3].map(|player| cluster.join(player, ""));
    let coins =
        |cluster: &Cluster<Relic>, client| cluster.client(client).me().unwrap().private.coins;
    assert_eq!(cluster.client(playing).visit().map(|visit| visit.mode), Some(Mode::Lockstep));
    assert_eq!([playing, vacant].map(|client| coins(&cluster, client)), [5, 0]);

    cluster.admin(WEST, Some(PlayerId(2).into()), Kind::Kick(true));
    assert!(cluster.run_until(secs(10), |cluster| cluster.instances().is_empty()));
    let players = [1, 2].map(|player| cluster.join(player, ""));
    assert_eq!(players.map(|client| coins(&cluster, client)), [5, 5]);
    chests.iter().for_each(|id| _ = cluster.admin(WEST, Some(*id), Kind::Release(true)));
    cluster.run(secs(2));
    let held = chests.iter().map(|id| cluster.entity(*id).unwrap().1.private().coins);
    assert!(held.eq([32, 32]) && cluster.audit().is_clean());
}

#[test]
fn a_recording_in_the_second_format_replays() {
    assert!(
        replay::<Relic>(&Default::default(), include_bytes!("fixtures/format-2.zwr"))
            .unwrap()
            .hashes
            > 30
    );
}
