//! A large guild's chat.

use std::collections::BTreeSet;

use quest::{Channel, Keys, Rank};
use zoneweave::Login;

use crate::*;

const MEMBERS: u64 = 200;
const SPEAKERS: usize = 10;

/// 200 members on three nodes, who all follow the guild. The last stands 9 m west of a border.
/// They are out of each other's way, and tick slowly, to keep the test quick.
fn large_guild() -> (Cluster, Vec<ClientId>, Name) {
    let plan = Plan::new().zones(3, 1).zone_size(1024).nodes(3).gateways(2);
    let mut cluster = Cluster::new(plan.tick_rate(10).frame_rate(10));
    let mut connect = |n: u64| {
        let (x, y) = if n == MEMBERS { (1015, 5) } else { (50 + n % 30 * 100, 100 + n / 30 * 100) };
        let spot = format!("{},{}", x * 1000, y * 1000);
        cluster.connect_as(&Login::new(PlayerId(n), format!("player {n}"), spot))
    };
    let ids: Vec<_> = (1..=MEMBERS).map(&mut connect).collect();
    let all = |cluster: &mut Cluster, ids: &[ClientId], holds: &dyn Fn(&Client) -> bool| {
        assert!(cluster.run_until(20 * SECOND, |it| ids.iter().all(|id| holds(it.client(*id)))));
    };
    all(&mut cluster, &ids, &|client| client.me().is_some());

    let oak = gather(&mut cluster, Group::Guild, &ids[..1]);
    // One hero may invite only so many at once, so the newest members are made officers, and invite more.
    let mut joined = 1;
    while joined < ids.len() {
        let guests = &ids[joined..ids.len().min(joined + (joined * 5).min(50))];
        for (&host, guests) in ids[..joined].iter().rev().zip(guests.chunks(5)) {
            if host != ids[0] {
                let promote = Order::SetRank(Group::Guild, player(&cluster, host), Rank::Officer);
                assert_eq!(cluster.command(ids[0], &promote), DONE);
            }
            for &guest in guests {
                let invite = Order::Invite(Group::Guild, player(&cluster, guest));
                cluster.client_mut(host).command(&invite).unwrap();
            }
        }
        cluster.run(SECOND);
        joined += guests.len();
        for &guest in guests {
            cluster.client_mut(guest).command(&Order::Join(oak.clone())).unwrap();
        }
        all(&mut cluster, guests, &|client| client.me().unwrap().private.claims.guild.is_some());
    }
    ids.iter().for_each(|id| cluster.client_mut(*id).subscribe(&oak).unwrap());
    all(&mut cluster, &ids, &|client| client.named(&oak).is_some());
    let zones: BTreeSet<_> = ids.iter().map(|id| cluster.client(*id).zone().unwrap()).collect();
    let nodes: BTreeSet<_> = zones.into_iter().map(|zone| cluster.node_of(zone)).collect();
    assert_eq!(nodes.len(), 3);
    (cluster, ids, oak)
}

type Client = zoneweave_client::Client<Quest>;

fn speak_at_once(cluster: &mut Cluster, ids: &[ClientId], guild: &Name, round: u32) {
    for id in ids.iter().step_by(ids.len() / SPEAKERS) {
        let line = Order::Chat(Channel::Group, format!("round {round}"));
        cluster.client_mut(*id).query(guild, &line).unwrap();
    }
}

/// Checks that all have heard the same lines in the same order, and that no line is there twice.
fn lines_heard_by_each(cluster: &mut Cluster, ids: &[ClientId]) -> usize {
    let lines = published(cluster, ids[0]);
    for id in &ids[1..] {
        assert_eq!(published(cluster, *id), lines, "{id:?}");
    }
    assert!(lines.iter().enumerate().all(|(at, line)| !lines[..at].contains(line)));
    lines.len()
}

#[test]
fn every_member_hears_every_line_in_one_order_and_nothing_is_stored() {
    let (mut cluster, ids, oak) = large_guild();
    cluster.run(2 * SECOND);

    // The wolves think, so their zones commit all the time. Only the guild's partition could store a line.
    let partition = cluster.partition_of(&oak);
    let commits = cluster.commits_of(partition);
    assert!(commits > 0);
    speak_at_once(&mut cluster, &ids, &oak, 0);
    cluster.run(SECOND);
    assert_eq!(lines_heard_by_each(&mut cluster, &ids) * ids.len(), 2000);

    let (away, walker) = (ids[1], ids[ids.len() - 1]);
    assert_eq!(cluster.client(walker).zone(), Some(WEST));
    cluster.script(walker, |_| Keys { east: 1, ..Keys::default() });
    cluster.cut_link(away, 3 * SECOND);
    for round in 1..=16 {
        speak_at_once(&mut cluster, &ids, &oak, round);
        cluster.run(SECOND / 4);
    }
    assert_eq!(cluster.client(walker).zone(), Some(EAST), "it crossed while the others spoke");
    cluster.run(2 * SECOND);
    assert_eq!(lines_heard_by_each(&mut cluster, &ids), 16 * SPEAKERS);
    assert_eq!(cluster.commits_of(partition), commits);
}
