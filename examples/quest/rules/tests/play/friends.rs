//! Friends, and the leaderboard.

use quest::{Details, Keys, Presence, Score, leaderboard};

use crate::*;

fn presence(cluster: &mut Cluster, id: ClientId, of: u64) -> Option<Presence> {
    cluster.run(SECOND);
    private(cluster, id).friends.get(&PlayerId(of)).map(|friend| friend.presence)
}

#[test]
fn friends_see_each_other_come_and_go_once_both_have_agreed() {
    let mut cluster = Cluster::new(plan().linger(SECOND));
    let [ada, bo] = heroes(&mut cluster);
    assert_eq!(cluster.command(ada, &Order::Befriend(PlayerId(2))), DONE);
    assert_eq!(presence(&mut cluster, ada, 2), Some(Presence::Unknown));
    assert_eq!(private(&cluster, bo).friend_requests[&PlayerId(1)], "player 1 #1");
    assert_eq!(cluster.command(bo, &Order::Befriend(PlayerId(1))), DONE);
    assert_eq!(presence(&mut cluster, ada, 2), Some(Presence::Online));
    assert_eq!(presence(&mut cluster, bo, 1), Some(Presence::Online));

    cluster.client_mut(bo).leave();
    cluster.run(SECOND);
    assert_eq!(presence(&mut cluster, ada, 2), Some(Presence::Offline));
    cluster.run(2 * SECOND);
    assert_eq!(cluster.command(ada, &Order::Rename("Ada".into())), DONE);
    let bo = join(&mut cluster, 2, (0, 0));
    assert_eq!(presence(&mut cluster, ada, 2), Some(Presence::Online));
    assert_eq!(private(&cluster, bo).friends[&PlayerId(1)].name, "Ada");

    assert_eq!(cluster.command(bo, &Order::Unfriend(PlayerId(1))), DONE);
    assert_eq!(presence(&mut cluster, ada, 2), Some(Presence::Unknown));
    assert_eq!(cluster.command(ada, &Order::Befriend(PlayerId(9))), DONE);
    assert_eq!(presence(&mut cluster, ada, 9), None);
}

#[test]
fn a_kill_reaches_the_leaderboard_under_the_heros_present_name() {
    let mut cluster = Cluster::new(plan());
    let (ada, bo) = (join(&mut cluster, 1, (131, 122)), join(&mut cluster, 2, (250, 10)));
    cluster.script(ada, |_| Keys { strike: true, ..Keys::default() });
    assert!(cluster.run_until(10 * SECOND, |cluster| private(cluster, ada).kills == 1));
    assert_eq!(cluster.command(ada, &Order::Rename("Ada".into())), DONE);
    cluster.client_mut(bo).subscribe(&leaderboard()).unwrap();
    cluster.run(SECOND);
    let best_first = vec![Score { player: PlayerId(1), name: "Ada".into(), kills: 1 }];
    let board = cluster.client(bo).named(&leaderboard()).unwrap();
    assert_eq!(board.details, Details::Leaderboard { best_first });
}
