//! A panic in a stand-in or in `accepts_map` costs only the client that it is for.

use zoneweave::{Content, Instance};
use zoneweave_cluster::Count;

use super::shed::{Act, BAD_MAP, Current, Elder, Reply, Tool};
use super::*;

#[test]
fn a_stand_in_that_panics_counts_as_none() {
    let mut cluster = Cluster::<Current>::new(plan());
    let new = cluster.join(2, "");
    let old = cluster.as_build::<Elder>().join(1, "");
    for marks in [0, 4] {
        cluster.as_build::<Elder>().client_mut(old).command(&Act::Show(marks)).unwrap();
    }
    assert_eq!(sounds(&mut cluster, new).len(), 4);
    assert_eq!(cluster.client(new).others().count(), 3);

    let mut cluster = cluster.as_build::<Elder>();
    let nail = Tool::Nail { rust: 0, length: 25 };
    let expected = [Err(CommandFailure::ReplyIncompatible), Ok(Reply::Shown(nail.clone()))];
    assert_eq!(answers(&mut cluster, old), expected);
    for marks in [0, 4] {
        order(&mut cluster, PlayerId(2).into(), Act::Show(marks));
    }
    assert_eq!(sounds(&mut cluster, old), [nail.clone(), nail]);
    assert_eq!(cluster.client(old).others().count(), 3, "a player, and two of four rulers");

    cluster.client_mut(old).command(&Act::HoldRuler(0)).unwrap();
    cluster.run(secs(1));
    assert_eq!(
        cluster.client(old).status(),
        Status::Disconnected(DisconnectReason::UpdateRequired)
    );
    assert_eq!(cluster.count(Count::ZonePanicked), 0);
    assert_undisturbed(&cluster, &[new], secs(1));
}

#[test]
fn a_map_about_which_the_game_panics_is_refused() {
    for map in ["world", "hall"] {
        let content = Content::new().with_setting(map, BAD_MAP.to_string());
        let mut cluster = Cluster::<Current>::new(plan().client_content(content));
        let ann = cluster.connect_as(&Login::new(PlayerId(1), "", ""));
        cluster.client_mut(ann).command(&Act::Enter(Instance::new("hall", 4))).unwrap();
        cluster.run(secs(4));
        let mismatch = Status::Disconnected(DisconnectReason::MapMismatch);
        assert_eq!(
            (cluster.client(ann).status(), cluster.count(Count::ZonePanicked)),
            (mismatch, 0),
            "{map}"
        );
    }
}
