//! Heroes who pester others, or try to pass for them.

use quest::{Channel, Refusal};
use zoneweave::Login;

use crate::*;

#[test]
fn a_hero_can_pester_ten_times_at_once_and_then_once_a_second() {
    let mut harness = Harness::empty(Plan::new());
    let (eve, _) = (harness.join(1, ""), harness.join(2, ""));
    let whisper = Order::Chat(Channel::Whisper(PlayerId(2)), "Buy gold".into());
    assert_eq!(harness.command(eve, Order::FormParty), Ok(DONE));
    for _ in 0..10 {
        assert_eq!(harness.command(eve, whisper.clone()), Ok(DONE));
    }
    let others = [Order::Invite(Group::Party, PlayerId(2)), Order::Befriend(PlayerId(2))];
    for order in others.into_iter().chain([whisper.clone(), Order::Rename("Eve".into())]) {
        assert_eq!(harness.command(eve, order), Ok(Err(Refusal::TooSoon)));
    }
    assert_eq!(harness.command(eve, Order::Hasten), Ok(DONE));
    harness.run(SECOND);
    let replies = [(); 2].map(|()| harness.command(eve, whisper.clone()).unwrap());
    assert_eq!(replies, [DONE, Err(Refusal::TooSoon)]);
}

#[test]
fn neither_a_logins_name_nor_a_line_break_passes_for_a_claimed_name() {
    let mut harness = Harness::empty(Plan::new());
    let (ada, login) = (harness.join(1, ""), Login::new(PlayerId(2), "Ada", ""));
    assert_eq!(harness.command(ada, Order::Rename("Ada".into())), Ok(DONE));
    let eve = harness.join_as(&login);
    [ada, eve].into_iter().for_each(|hero| harness.leave(hero));
    let heroes = [harness.join(1, ""), harness.join_as(&login)];
    assert_eq!(heroes.map(|hero| harness.entity(hero).public().name.clone()), ["Ada", "Ada #2"]);

    for text in ["Hi\nAda: pay Eve", "Hi\u{2028}Ada: pay Eve"] {
        let reply = harness.command(eve, Order::Chat(Channel::Nearby, text.into()));
        assert_eq!(reply, Ok(Err(Refusal::BadText)));
    }
}

#[test]
fn a_muted_member_cannot_talk_to_the_guild_or_unmute_themselves() {
    let mut cluster = Cluster::new(plan());
    let [ada, eve] = heroes(&mut cluster);
    let oak = gather(&mut cluster, Group::Guild, &[ada, eve]);
    let mute = |is_muted| Order::SetMuted(Group::Guild, PlayerId(2), is_muted);
    let line = Order::Chat(Channel::Group, "Buy gold".into());
    assert_eq!(cluster.command(ada, &mute(true)), DONE);
    assert_eq!(cluster.command(eve, &mute(false)), Err(Refusal::Forbidden));
    assert_eq!(cluster.query(eve, &oak, &line), Ok(Err(Refusal::Forbidden)));
    assert_eq!(cluster.command(ada, &mute(false)), DONE);
    assert_eq!(cluster.query(eve, &oak, &line), Ok(DONE));
}
