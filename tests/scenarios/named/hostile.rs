//! One hot or hostile named entity does not stall its partition.
//!
//! Virtual time does not count a hook's work, so these tests also bound the work that is done in a tick.

use std::cell::Cell;
use std::rc::Rc;

use zoneweave_cluster::records::Key;

use super::*;

/// At 30 Hz, a fifth of a tick pays for this many of the cheapest hooks.
const HOOKS_PER_TICK: u32 = 267;

/// One partition, with a guild that makes trouble and a bystander who uses two others.
struct Street {
    world: World,
    /// Player 1, who is in the same zone as the bystander. So their letters share a channel.
    actor: ClientId,
    bystander: ClientId,
    hot: Name,
}

impl Street {
    fn new(plan: Plan) -> Street {
        let (mut world, actor) = start(plan.partitions(1));
        let (bystander, hot) = (world.join(2, "110,100"), guild("hot"));
        have(&mut world, actor, &hot, Act::Read);
        Street { world, actor, bystander, hot }
    }

    /// Has the actor start the trouble. Then requires, for about 3 s, that the bystander's letters to new guilds
    /// are answered, that those guilds' timers fire on their ticks, and that what the timers send arrives.
    #[track_caller]
    fn assert_undisturbed_by(&mut self, trouble: Act, limit: Duration) {
        let Street { world, actor, bystander, .. } = self;
        world.command(*actor, &trouble);
        let end = world.now() + secs(3);
        for round in 1.. {
            let (name, began) = (guild(format!("quiet {round}")), world.now());
            let ring = Act::All(vec![Act::Log(1), post(id(2), Act::Add(1))]);
            have(
                world,
                *bystander,
                &name,
                Act::All(vec![Act::Log(0), Act::After(200, ring.into())]),
            );
            assert!(world.now() - began <= limit, "round {round} took {:?}", world.now() - began);
            wait(world, ms(200) + limit, |world| {
                world.entity(id(2)).is_some_and(|(_, me)| me.public().value == round)
            });
            let ticks = named(world, &name).hidden.log_ticks;
            assert!(limit > secs(1) || ticks[1].since(ticks[0]) == 6, "{ticks:?}");
            if world.now() >= end {
                return;
            }
        }
    }

    /// The most that the hot guild's value grows in one tick, over a third of a second.
    fn most_added_in_a_tick(&mut self) -> u32 {
        let growth = |_| {
            let before = live(&self.world, self.hot.id()).public.value;
            self.world.run(ms(33));
            live(&self.world, self.hot.id()).public.value - before
        };
        (0..10).map(growth).max().unwrap()
    }
}

const PROMPT: Duration = Duration::from_millis(300);

fn on_every_tick(times: u32, act: Act) -> Act {
    Act::Every(1, Act::Repeat(times, act.into()).into())
}

#[test]
fn a_flood_of_letters_fills_only_its_own_mailbox_and_loses_nothing() {
    let mut street = Street::new(plan());
    let pay = Act::All(vec![Act::Coins(1), Act::Pay((&street.hot).into(), 1)]);
    let flood = Act::Every(1, Act::All(vec![Act::Add(1), Act::Repeat(450, pay.into())]).into());
    // The answer to this call comes while the mailbox is full.
    street.world.serve_with(|_, request| (ms(2800), Some(request)));
    have(&mut street.world, street.actor, &street.hot, Act::Call(Act::Log(7).into()));
    street.assert_undisturbed_by(flood, PROMPT);
    let Street { world, actor, hot, .. } = &mut street;
    assert!(world.count(Count::MailboxFull) > 0);
    let Reply::Value(ticks) = world.command(*actor, &Act::All(vec![Act::Cancel, Act::Read])) else {
        panic!()
    };
    assert_coins(world, 2 * COINS_EACH + 450 * i64::from(ticks));
    await_mail(world);
    assert_eq!(named(world, hot).private.log, [7]);
}

#[test]
fn a_flood_of_tells_gets_its_share_of_each_tick() {
    let mut street = Street::new(plan());
    street.assert_undisturbed_by(on_every_tick(600, tell_far(&street.hot, Act::Add(1))), PROMPT);
    assert_eq!(street.most_added_in_a_tick(), HOOKS_PER_TICK);
    let Street { world, actor, bystander, hot } = &mut street;
    world.command(*bystander, &tell_far(&guild("quiet 1"), Act::Set(7)));
    wait(world, PROMPT, |world| named(world, &guild("quiet 1")).public.value == 7);
    // Tells leave room for letters.
    assert!(matches!(have(world, *actor, &*hot, Act::Read), Reply::Value(_)));
}

#[test]
fn a_flood_of_timers_holds_up_nobody() {
    let mut street = Street::new(plan());
    let timers = on_every_tick(120, Act::After(1, Act::Add(1).into()));
    street.assert_undisturbed_by(post(&street.hot, timers), PROMPT);
    assert!((120..=HOOKS_PER_TICK).contains(&street.most_added_in_a_tick()));
}

#[test]
fn slow_letters_tells_wakes_and_timers_each_get_a_fifth_of_the_time() {
    let (hot, work) = (guild("hot"), Act::All(vec![Act::Work(10), Act::Add(1)]));
    let sixty = |act: Act| Act::Repeat(60, act.into());
    let troubles = [
        sixty(post(&hot, work.clone())),
        sixty(tell_far(&hot, work.clone())),
        post(&hot, Act::Every(1, work.clone().into())),
        post(&hot, sixty(Act::After(300, work.into()))),
    ];
    for trouble in troubles {
        let Street { mut world, actor, .. } = Street::new(plan());
        give(&mut world, actor, trouble.clone());
        let spent_ms = |_| {
            let before = spent_ns();
            world.run(ms(33));
            (spent_ns() - before) / 1_000_000
        };
        let by_tick: Vec<_> = (0..60).map(spent_ms).collect();
        let (most, total) = (by_tick.iter().max(), by_tick.iter().sum::<u64>());
        assert!(most == Some(&10) && (300..=410).contains(&total), "{trouble:?}: {by_tick:?}");
        wait(&mut world, secs(2), |world| live(world, hot.id()).public.value >= 55);
    }
}

#[test]
fn a_mail_loop_that_doubles_stays_bounded() {
    let mut street = Street::new(plan().outbox_letters(1024));
    street.assert_undisturbed_by(post(&street.hot, Act::Loop((&street.hot).into(), 2)), PROMPT);
    let world = &mut street.world;
    assert!(world.count(Count::HookUndone) > 0 && world.collection_sizes()["mail"] < 2000);
    assert_eq!(world.count(Count::DeadLetter), 0);
}

#[test]
fn an_entity_that_writes_to_thousands_of_unknown_players_holds_up_nobody() {
    let mut street = Street::new(plan());
    let spam = Act::PostToPlayers(PlayerId(100), 3000, Act::Read.into());
    street.assert_undisturbed_by(post(&street.hot, Act::Every(15, spam.into())), PROMPT);
}

#[test]
fn a_huge_entity_that_keeps_changing_is_saved_less_often_than_the_others() {
    let mut street = Street::new(plan());
    let (saves, key) = (Rc::new(Cell::new(0)), Key::Named(street.hot.id()).text());
    let counted = Rc::clone(&saves);
    street.world.hook_store(move |store, now_us, request| {
        if let Request::Commit(commit) = &request {
            counted.update(|saves| {
                saves + commit.writes.iter().filter(|write| write.1 == key).count()
            });
        }
        store.apply(now_us, request)
    });
    // These letters have the partition commit on every tick.
    let actor = street.actor;
    street.world.command(actor, &on_every_tick(1, post(&guild("busy"), Act::Add(1))));
    let grow = Act::All(vec![Act::Bulk(7_000_000), on_every_tick(1, Act::Add(1))]);
    street.assert_undisturbed_by(post(&street.hot, grow), PROMPT);
    assert!((10..30).contains(&saves.get()), "{} saves in about 100 ticks", saves.get());
}

#[test]
fn time_in_which_a_partition_is_dormant_pays_for_slow_work() {
    let Street { mut world, actor, hot, .. } = Street::new(plan());
    let acts = vec![Act::Bulk(7_000_000), Act::Log(0), Act::After(1500, Act::Log(1).into())];
    world.command(actor, &tell_far(&hot, Act::All(acts)));
    world.run(secs(2));
    let ticks = live(&world, hot.id()).hidden.log_ticks;
    assert_eq!(ticks[1].since(ticks[0]), 45);
}

#[test]
fn an_entity_that_panics_hangs_or_is_far_too_large_is_quarantined_with_what_it_holds() {
    let (hot, soon) = (guild("hot"), |act: Act| Act::After(300, act.into()));
    let troubles = [
        (post(&hot, Act::Panic), secs(2)),
        (post(&hot, soon(Act::Panic)), secs(2)),
        (Act::Every(5, tell_far(&hot, Act::Panic).into()), secs(2)),
        (post(&hot, Act::Bulk(33 << 20)), PROMPT),
        (post(&hot, Act::Hang), secs(8)),
    ];
    for (trouble, limit) in troubles {
        let mut street = Street::new(plan().survive_panics());
        street.world.command(street.actor, &Act::Pay((&hot).into(), 10));
        await_mail(&mut street.world);
        street.assert_undisturbed_by(trouble.clone(), limit);
        let Street { world, actor, .. } = &mut street;
        assert_eq!(world.audit().report().quarantined, 1, "{trouble:?}");
        assert!(world.count(Count::ZonePanicked) + world.count(Count::ZoneHung) <= 2);
        assert_coins(world, 2 * COINS_EACH);
        // Its name makes no other entity, even on a node that never saw the trouble.
        deploy(world);
        assert_eq!(have(world, *actor, &hot, Act::Read), Reply::Refused);
    }
}

#[test]
fn a_large_entity_in_quarantine_is_not_read_again_for_each_mail_and_can_be_released() {
    let Street { mut world, actor, hot, .. } = Street::new(plan().survive_panics());
    have(&mut world, actor, &hot, Act::All(vec![Act::Set(5), Act::Bulk(100_000)]));
    assert_eq!(have(&mut world, actor, &hot, Act::Panic), Reply::Refused);
    let (reads, key) = (Rc::new(Cell::new(0)), Key::Quarantined(hot.id()).text());
    let counted = Rc::clone(&reads);
    world.hook_store(move |store, now_us, request| {
        if matches!(&request, Request::ReadCold(_, keys) if keys.contains(&key)) {
            counted.update(|reads| reads + 1);
        }
        store.apply(now_us, request)
    });
    world.command(actor, &on_every_tick(1, tell_far(&hot, Act::Read)));
    world.run(secs(1));
    assert!(reads.get() <= 1, "{} reads", reads.get());

    world.command(actor, &Act::Cancel);
    let partition = world.partition_of(&hot);
    operate(&mut world, partition, Some(hot.id()), Kind::Release(true));
    world.run(REST);
    assert_eq!(have(&mut world, actor, &hot, Act::Read), Reply::Value(5));
}

#[test]
fn a_first_letter_that_panics_goes_back_and_makes_no_entity() {
    let (trap, new, party) = (Name::new("trap", "a"), guild("new"), Name::new("party", "a"));
    for name in [trap, new, party] {
        let mut street = Street::new(plan().survive_panics());
        street.assert_undisturbed_by(post(&name, Act::Panic), secs(2));
        let world = &mut street.world;
        assert_eq!(
            (live(world, id(1)).hidden.bounced, world.count(Count::ZonePanicked)),
            (vec![name.id()], 2)
        );
        assert!(world.named(&name).is_none());
    }
}
