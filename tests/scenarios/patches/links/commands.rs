//! Commands, replies and events that are on their way while a link changes version.

use std::time::Duration;

use zoneweave_client::CommandError;

use super::*;

#[test]
fn a_command_that_the_node_lacks_fails_and_later_ones_run() {
    use second::{Act, Order, Reply, Sound};
    let mut cluster = Cluster::<First>::new(plan());
    let mut cluster = cluster.as_build::<Second>();
    let ann = cluster.join(1, "32,32");
    // A stand-in is for what a client is shown, and never changes what it asks for.
    for act in [Act::Dance, Act::Emit(Sound::Music), Act::Do(Order::Raise(1))] {
        cluster.client_mut(ann).command(&act).unwrap();
    }
    assert_eq!(cluster.client_mut(ann).command(&Act::Tune), Err(CommandError::NotForClients));
    cluster.run(secs(1));
    let failed = Err(CommandFailure::Incompatible);
    assert_eq!(answers(&mut cluster, ann), [failed.clone(), failed, Ok(Reply::Level(1))]);
    assert_eq!(cluster.client(ann).stats().commands_failed, 2);
}

#[test]
fn a_reply_with_no_form_is_a_failure_of_a_command_that_ran() {
    let mut cluster = Cluster::<shed::Current>::new(plan());
    let old = cluster.as_build::<shed::Elder>().join(1, "");
    cluster.as_build::<shed::Elder>().client_mut(old).command(&shed::Act::Add(0)).unwrap();
    cluster.run(secs(1));
    let answers = answers(&mut cluster.as_build::<shed::Elder>(), old);
    assert_eq!(answers, [Err(CommandFailure::ReplyIncompatible)]);
}

/// A player crosses between an old and a new node, and their zones change nodes, while they give a command
/// every 50 ms over a lossy link. The commands are laid out differently in the two versions.
#[test]
fn every_command_runs_once_and_every_event_comes_once_as_the_version_goes_up_and_down() {
    use second::{Act, Order, Reply, Sound};
    let mut cluster = Cluster::<First>::new(plan().link("rtt=60ms,jitter=20ms,loss=5%"));
    let (old, new) = (cluster.nodes()[0], split::<_, Second>(&mut cluster, &[EAST]));
    let mut cluster = cluster.as_build::<Second>();
    let ann = cluster.join(1, "62,32");
    cluster.script(ann, |sight| second::Steer {
        dx: if sight.tick.0 / 45 % 2 == 0 { 1 } else { -1 },
        dy: 0,
        sprint: false,
    });
    cluster.command(ann, &Act::Teleport(at(64, 32)));
    cluster.events(ann);
    let mut sent = Vec::new();
    for step in 0..320 {
        let act = match step % 16 {
            15 => Act::Teleport(at(if step % 32 == 15 { 54 } else { 74 }, 32)),
            3 | 11 => Act::At(game::guild("a"), Order::Raise(1)),
            1 | 5 | 9 | 13 => Act::Emit(Sound::Shout(step)),
            2 | 6 | 10 | 14 => Act::Dance,
            _ => Act::Do(Order::Raise(1)),
        };
        cluster.client_mut(ann).command(&act).unwrap();
        sent.push(act);
        cluster.run(Duration::from_millis(50));
        match step {
            100 => place(&mut cluster, WEST, new),
            150 => cluster.break_connections(ann),
            200 => place(&mut cluster, EAST, old),
            _ => {}
        }
    }
    cluster.run(secs(5));

    let (mut answered, mut heard) = (Vec::new(), Vec::new());
    for event in cluster.events(ann) {
        match event {
            ClientEvent::Reply(_, reply) => answered.push(Ok(reply)),
            ClientEvent::Failed(_, failure) => answered.push(Err(failure)),
            ClientEvent::Event { event, .. } => heard.push(event),
            _ => {}
        }
    }
    assert_eq!(answered.len(), sent.len());
    let (mut level, mut guild_level, mut emitted, mut failed) = (0, 0, Vec::new(), 0);
    for (act, answer) in sent.into_iter().zip(answered) {
        match (act, answer) {
            (Act::Do(_), Ok(Reply::Level(now))) if now == level + 1 => level = now,
            (Act::At(..), Ok(Reply::Level(_))) => guild_level += 1,
            (Act::Emit(sound), Ok(Reply::Done)) => emitted.push(sound),
            (Act::Dance, Ok(Reply::Danced)) => emitted.push(Sound::Music),
            (Act::Dance, Err(CommandFailure::Incompatible)) => failed += 1,
            (Act::Teleport(_), Ok(Reply::Done)) => {}
            wrong => panic!("{wrong:?}"),
        }
    }
    assert!((10..=70).contains(&failed), "{failed} of 80 dances were on the old node");
    let guild = cluster.query(ann, &game::guild("a"), &Act::Survey);
    assert_eq!(guild, Ok(Reply::Level(guild_level)));
    // Music that reaches the player through the old node is its stand-in.
    let numbers = |sounds: Vec<Sound>| {
        let number = |sound| if let Sound::Shout(number) = sound { number } else { 0 };
        let mut numbers = Vec::from_iter(sounds.into_iter().map(number));
        numbers.sort_unstable();
        numbers
    };
    assert_eq!(numbers(heard), numbers(emitted));
    assert!(cluster.client(ann).stats().handoffs >= 10);
    assert_undisturbed(&cluster, &[ann], secs(3));
}
