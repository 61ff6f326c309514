//! Guilds and their banks, and parties.

use quest::{Channel, Goods, Keys, Rank, Refusal};

use crate::*;

const GUILD: Group = Group::Guild;

fn ranks(cluster: &mut Cluster, guild: &Name) -> Vec<(u64, Rank)> {
    cluster.run(SECOND / 2);
    let guild = cluster.named(guild).unwrap();
    guild.public().roster().unwrap().members.iter().map(|(id, it)| (id.0, it.rank)).collect()
}

#[test]
fn ranks_decide_who_may_do_what_and_a_guild_always_has_a_leader() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo, cy, di] = heroes(&mut cluster);
    let oak = gather(&mut cluster, GUILD, &[ada, bo, cy]);
    let invitation =
        Event::Invited { group: oak.clone(), title: "Oak".into(), by: "player 1 #1".into() };
    assert_eq!(heard(&mut cluster, bo), [invitation]);
    let steps = [
        (di, Order::FoundGuild("0AK".into()), Err(Refusal::Taken)),
        (di, Order::Join(oak.clone()), Err(Refusal::Forbidden)),
        (bo, Order::FoundGuild("Elm".into()), Err(Refusal::AlreadyAMember)),
        (bo, Order::Invite(GUILD, PlayerId(4)), Err(Refusal::Forbidden)),
        (ada, Order::SetRank(GUILD, PlayerId(1), Rank::Member), Err(Refusal::Forbidden)),
        (ada, Order::SetRank(GUILD, PlayerId(3), Rank::Officer), DONE),
        (cy, Order::SetRank(GUILD, PlayerId(2), Rank::Officer), Err(Refusal::Forbidden)),
        (cy, Order::Expel(GUILD, PlayerId(1)), Err(Refusal::Forbidden)),
        (cy, Order::Invite(GUILD, PlayerId(4)), DONE),
        (bo, Order::Expel(GUILD, PlayerId(4)), Err(Refusal::Forbidden)),
        (ada, Order::Expel(GUILD, PlayerId(4)), DONE),
        (di, Order::Join(oak.clone()), Err(Refusal::Forbidden)),
        (ada, Order::Leave(GUILD), DONE),
    ];
    for (id, order, reply) in steps {
        assert_eq!(cluster.command(id, &order), reply, "{order:?}");
    }
    assert_eq!(ranks(&mut cluster, &oak), [(2, Rank::Member), (3, Rank::Leader)]);
    assert_eq!(cluster.command(cy, &Order::SetRank(GUILD, PlayerId(2), Rank::Leader)), DONE);
    assert_eq!(ranks(&mut cluster, &oak), [(2, Rank::Leader), (3, Rank::Officer)]);
}

#[test]
fn a_member_follows_the_guild_until_they_are_expelled() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo] = heroes(&mut cluster);
    let oak = gather(&mut cluster, GUILD, &[ada, bo]);
    cluster.client_mut(bo).subscribe(&oak).unwrap();
    assert_eq!(cluster.command(ada, &Order::Rename("Ada".into())), DONE);
    cluster.run(SECOND);
    let roster = cluster.client(bo).named(&oak).unwrap().roster().unwrap();
    assert_eq!(roster.members[&PlayerId(1)].name, "Ada");

    assert_eq!(cluster.command(ada, &Order::Expel(GUILD, PlayerId(2))), DONE);
    let line = Order::Chat(Channel::Group, "Is he gone?".into());
    assert_eq!(cluster.query(ada, &oak, &line), Ok(DONE));
    assert_eq!(cluster.query(bo, &oak, &line), Ok(Err(Refusal::NotAMember)));
    cluster.run(SECOND);
    assert_eq!(published(&mut cluster, bo), []);
    assert_eq!(
        (cluster.client(bo).named(&oak), &private(&cluster, bo).claims.guild),
        (None, &None)
    );
}

#[test]
fn the_bank_pays_only_officers_and_goes_to_the_last_member() {
    let mut cluster = Cluster::new(plan());
    let [ada, bo] = heroes(&mut cluster);
    let oak = gather(&mut cluster, GUILD, &[ada, bo]);
    let sword = || Goods::item(plain("sword"));
    let steps = [
        (bo, Order::Deposit(Goods::coins(u64::MAX)), Err(Refusal::NotYours)),
        (bo, Order::Deposit(Goods { coins: 30, ..sword() }), DONE),
        (bo, Order::Withdraw(sword()), Err(Refusal::Forbidden)),
        (ada, Order::Withdraw(Goods { coins: 31, ..sword() }), Err(Refusal::NotFound)),
        (ada, Order::Withdraw(Goods { coins: 10, ..sword() }), DONE),
        (ada, Order::Withdraw(sword()), Err(Refusal::NotFound)),
        (ada, Order::Leave(GUILD), DONE),
    ];
    for (id, order, reply) in steps {
        assert_eq!(cluster.command(id, &order), reply, "{order:?}");
    }
    cluster.run(SECOND);
    assert_eq!(cluster.command(bo, &Order::Leave(GUILD)), DONE);
    cluster.run(SECOND);
    assert_eq!([ada, bo].map(|id| private(&cluster, id).coins), [110, 90]);
    assert_eq!(bag(&cluster, ada), ["sword", "bread", "sword"]);
    assert!(cluster.named(&oak).is_none());
}

#[test]
fn a_party_takes_five() {
    let mut cluster = Cluster::new(plan());
    let ids = heroes::<6>(&mut cluster);
    let party = gather(&mut cluster, Group::Party, &ids[..5]);
    assert_eq!(cluster.command(ids[0], &Order::Invite(Group::Party, PlayerId(6))), DONE);
    assert_eq!(cluster.command(ids[5], &Order::Join(party)), Err(Refusal::Full));
}

#[test]
fn a_party_sees_a_wound_from_afar_at_once_and_stores_nothing() {
    let mut cluster = Cluster::new(plan());
    let (ada, bo) = (join(&mut cluster, 1, (120, 105)), join(&mut cluster, 2, (250, 10)));
    let party = gather(&mut cluster, Group::Party, &[ada, bo]);
    cluster.client_mut(bo).subscribe(&party).unwrap();
    let health = |health| Event::Health { member: PlayerId(1), health };
    cluster.run(3 * SECOND);
    assert!(published(&mut cluster, bo).contains(&health(100)));

    let commits = cluster.commits_of(cluster.partition_of(&party));
    cluster.script(ada, |_| Keys { north: 1, ..Keys::default() });
    let is_hurt = |cluster: &mut Cluster| cluster.client(ada).me().unwrap().public.health < 100;
    assert!(cluster.run_until(5 * SECOND, is_hurt));
    cluster.run(SECOND / 4);
    assert!(published(&mut cluster, bo).contains(&health(80)));
    cluster.run(2 * SECOND);
    assert_eq!(cluster.commits_of(cluster.partition_of(&party)), commits);
}
