//! Values that are deep, large or forged. What cannot be read is never written.

use zoneweave::State;
use zoneweave::codec::{self, BitWriter};
use zoneweave_client::{CommandError, DisconnectReason};
use zoneweave_cluster::Count;
use zoneweave_connection::TransportEvent;
use zoneweave_sim::internals::*;
use zoneweave_wire::ClientMessage;

use super::game::{Bag, Part, Use};
use super::*;

const PARTS: [Part; 4] = [Part::Predicted, Part::Public, Part::Private, Part::Hidden];

fn depths(world: &World, id: EntityId) -> [u32; 4] {
    let me = world.entity(id).unwrap().1;
    [me.predicted(), &me.public().bag, &me.private().bag, &me.hidden().bag].map(Bag::depth)
}

fn shown_depth(world: &World, client: ClientId) -> u32 {
    world.client(client).other(player(1)).unwrap().public.bag.depth()
}

fn too_deep() -> Reply {
    Reply::Refused("a value nests over 256 deep".into())
}

#[test]
fn the_deepest_command_can_be_wrapped_and_shown_and_a_deeper_one_is_not_sent() {
    let (mut world, [actor, near, far]) = three_players(plan());
    let deeper = world.client_mut(actor).command(&Act::Show(Bag::of_depth(33)));
    assert_eq!(deeper, Err(CommandError::TooLarge));
    world.command(actor, &Act::Show(Bag::of_depth(32)));
    world.command(actor, &Act::Wrap(Part::Public, 1));
    for onlooker in [near, far] {
        assert_plays(&mut world, onlooker);
        assert_eq!(shown_depth(&world, onlooker), 33);
    }
}

#[test]
fn state_at_the_limit_is_shown_and_saved_and_a_command_that_passes_it_is_undone() {
    let (mut world, [actor, near, far]) = three_players(plan());
    world.command(actor, &Act::All(PARTS.map(|part| Act::Wrap(part, 255)).into()));
    for part in PARTS {
        let effects = [
            Act::Note(1),
            Act::Pay(player(2), nothing()),
            Act::Hatch(0, nothing()),
            Act::After(10, Act::Note(2).into()),
            Act::Warp(10),
            Act::Enter(Mode::State),
            Act::Wrap(part, 1),
        ];
        assert_eq!(
            attempt(&mut world, actor, Act::All(effects.into())),
            Err(CommandFailure::Undone)
        );
    }
    assert_eq!(world.count(Count::HookUndone), 4);
    deploy(&mut world);
    let (zone, me) = world.entity(player(1)).unwrap();
    assert_eq!((zone, me.body().pos.x, me.private().coins), (WEST, 120_000, COINS));
    assert_eq!((me.private().notes.len(), world.entities().len()), (0, 3));
    assert_eq!(depths(&world, player(1)), [256; 4]);
    assert_eq!([near, far].map(|onlooker| shown_depth(&world, onlooker)), [256; 2]);
    [actor, near, far].into_iter().for_each(|client| assert_plays(&mut world, client));
    assert_coins_conserved(&mut world);
}

#[test]
fn a_hook_that_checks_its_limits_can_refuse_in_its_own_words() {
    let (mut world, [actor, ..]) = three_players(plan());
    let mut check = |act| attempt(&mut world, actor, Act::All(vec![act, Act::Check])).unwrap();
    assert_eq!(check(Act::Wrap(Part::Hidden, 255)), Reply::Done);
    assert_eq!(check(Act::Wrap(Part::Hidden, 1)), too_deep());
    assert_eq!(check(Act::Deep(Use::Tell, 257)), too_deep());
    assert_eq!(check(Act::Deep(Use::Emit, 257)), too_deep());
    let flood = Act::Repeat(17, Act::Broadcast.into());
    assert_eq!(check(flood), Reply::Refused("too many tells or events in one tick".into()));
    assert_eq!(check(Act::Bulk(1 << 20)), Reply::Refused("a value is too large".into()));
    assert_eq!(world.count(Count::HookUndone), 0);
}

#[test]
fn every_other_kind_of_value_works_at_the_limit_and_is_refused_past_it() {
    for (how, past_it) in [
        (Use::Send, Ok(too_deep())),
        (Use::Tell, Ok(Reply::Done)),
        (Use::Emit, Ok(Reply::Done)),
        (Use::Timer, Err(CommandFailure::Undone)),
        (Use::Spawn, Err(CommandFailure::Undone)),
        (Use::Reply, Err(CommandFailure::Undone)),
    ] {
        let (mut world, [actor, near, far]) = three_players(plan());
        assert_eq!(attempt(&mut world, actor, Act::Deep(how, 257)), past_it, "{how:?}");
        let reply = attempt(&mut world, actor, Act::Deep(how, 256)).unwrap();
        world.run(ms(200));
        deploy(&mut world);
        world.run(secs(2));
        let events = world.events(far).into_iter().filter_map(|event| match event {
            ClientEvent::Event { event, .. } => Some(event.depth()),
            _ => None,
        });
        let shown = world.client(far).others().map(|other| other.public.bag.depth());
        let replied = if let Reply::Bag(bag) = reply { bag.depth() } else { 0 };
        let deep = events.chain(shown).chain([replied]).filter(|depth| *depth > 1);
        assert_eq!(deep.collect::<Vec<_>>(), [256], "{how:?}");
        assert_plays(&mut world, near);
        assert_coins_conserved(&mut world);
    }
}

#[test]
fn mail_that_would_make_its_receiver_too_deep_goes_back_or_is_kept() {
    for (to, victim) in [(2, 1), (3, 2)] {
        let (mut world, clients) = three_players(plan());
        let poison = || Act::Wrap(Part::Hidden, 256).into();
        world.command(clients[0], &Act::Pay(player(to), poison()));
        world.run(secs(1));
        assert_eq!(world.client(clients[0]).me().unwrap().private.coins, COINS);

        world.command(
            clients[0],
            &Act::All(vec![Act::OnReturn(poison()), Act::Pay(player(to), poison())]),
        );
        world.run(secs(1));
        assert_eq!(world.audit().report().dead_letters, 1);
        assert_eq!(depths(&world, player(to)), [1; 4]);
        assert_plays(&mut world, clients[victim]);
        assert_coins_conserved(&mut world);
    }
}

#[test]
fn a_timer_that_was_undone_comes_again() {
    let (mut world, [actor, ..]) = three_players(plan());
    let timer = Act::After(100, Act::All(vec![Act::Note(7), Act::Wrap(Part::Public, 1)]).into());
    world.command(actor, &Act::All(vec![Act::Wrap(Part::Public, 255), timer]));
    world.run(ms(2500));
    assert_eq!(world.count(Count::HookUndone), 3);
    world.command(actor, &Act::Show(Bag::default()));
    world.run(secs(3));
    assert_eq!(world.client(actor).me().unwrap().private.notes, [7]);
}

#[test]
fn inputs_cannot_make_the_predicted_state_too_deep() {
    let (mut world, [actor, near, _]) = three_players(plan());
    world.script(actor, |_| true);
    world.run(secs(1));
    world.script(actor, |_| false);
    deploy(&mut world);
    assert_eq!(depths(&world, player(1))[0], 241);
    assert_plays(&mut world, near);
}

#[test]
fn a_match_goes_on_with_state_at_the_limit_and_a_command_that_is_undone() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut world, [actor, near, _]) = three_players(plan());
        for client in [actor, near] {
            enter(&mut world, client, mode);
            world.command(actor, &Act::Deep(Use::Timer, 256));
        }
        world.command(actor, &Act::Wrap(Part::Hidden, 255));
        assert_eq!(
            attempt(&mut world, actor, Act::Wrap(Part::Hidden, 1)),
            Err(CommandFailure::Undone)
        );
        world.run(secs(3));
        assert_plays(&mut world, near);
        assert_eq!(shown_depth(&world, near), 256);
    }
}

#[test]
fn long_lists_of_tiny_items_cost_onlookers_nothing() {
    let (mut world, [actor, near, far]) = three_players(plan());
    for (units, flags) in [(300, 0), (5000, 0), (200, 1_100_000), (0, 0)] {
        world.command(actor, &Act::All(vec![Act::Units(units), Act::Flags(flags)]));
        for onlooker in [near, far] {
            assert_plays(&mut world, onlooker);
            let shows = |world: &mut World| {
                let shown = world.client(onlooker).other(player(1)).map(|other| other.public);
                shown.is_some_and(|p| {
                    (p.units.len(), p.flags.len()) == (units as usize, flags as usize)
                })
            };
            assert!(world.run_until(secs(20), shows), "{units} units and {flags} flags");
        }
    }
}

#[test]
fn a_reply_that_is_too_large_fails_and_later_commands_go_on() {
    let (mut world, [actor, ..]) = three_players(plan());
    let command = Act::All(vec![Act::Pay(player(2), nothing()), Act::Shout(3 << 20)]);
    assert_eq!(attempt(&mut world, actor, command), Err(CommandFailure::ReplyTooLarge));
    assert_plays(&mut world, actor);
    assert_eq!(world.client(actor).me().unwrap().private.coins, COINS - 1);
}

#[test]
fn an_entity_that_grows_far_too_large_is_set_aside_whole() {
    let (mut world, [actor, near, _]) = three_players(plan());
    let Reply::Spawned(hoarder) = world.command(actor, &Act::Hatch(0, Act::Bulk(33 << 20).into()))
    else {
        panic!("it was not spawned");
    };
    world.run(secs(1));
    assert!(world.entity(hoarder).is_none());
    assert_eq!((world.audit().report().quarantined, world.count(Count::ZonePanicked)), (1, 0));
    assert_plays(&mut world, near);
    assert_coins_conserved(&mut world);
}

#[test]
fn a_command_with_a_forged_id_ends_its_sender_and_leaves_no_letter() {
    let (mut world, [actor, near, _]) = three_players(plan());
    let pay = |zone: u32| {
        let mut out = BitWriter::default();
        out.bits(0, 5);
        ((zone, (0u32, 9u64)), nothing()).encode(&mut out);
        out.bytes().to_vec()
    };
    assert_eq!(pay(0), codec::to_wire(&Act::Pay(player(9), nothing())));
    let forged = ClientMessage::Command { number: 1, confirmed: 0, body: pay(1).into() };
    world.inject(actor, TransportEvent::Message(forged.encode()));
    world.run(secs(2));
    assert_eq!(world.collection_sizes()["mail"], 0);
    assert_eq!(world.client(actor).status(), Status::Disconnected(DisconnectReason::Malformed));
    assert_plays(&mut world, near);
}

#[test]
fn an_avatar_that_makes_a_match_too_large_to_send_is_the_one_that_is_sent_home() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let (mut world, [actor, near, _]) = three_players(plan());
        enter(&mut world, actor, mode);
        world.client_mut(actor).command(&Act::Bulk(1_100_000)).unwrap();
        if mode == Mode::Lockstep {
            // Only a client that joins is sent the whole state.
            world.run(ms(500));
        }
        enter(&mut world, near, mode);
        world.run(secs(2));
        assert_plays(&mut world, near);
        assert_eq!(
            [actor, near].map(|client| world.client(client).visit().is_some()),
            [false, true]
        );
    }
}

#[test]
fn a_value_too_deep_for_the_stack_does_not_end_the_process() {
    let (mut world, [actor, near, _]) = three_players(plan());
    let uses = [Use::Send, Use::Tell, Use::Emit, Use::Timer, Use::Spawn, Use::Reply];
    let acts = PARTS.map(|part| Act::Wrap(part, 200_000)).into_iter();
    let acts = acts.chain(uses.map(|how| Act::Deep(how, 200_000)));
    assert_eq!(attempt(&mut world, actor, Act::All(acts.collect())), Err(CommandFailure::Undone));
    assert_plays(&mut world, near);
}
