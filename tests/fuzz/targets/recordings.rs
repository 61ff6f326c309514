//! A recording with its checksum made right, or else noise laid over an honest view of a match.

#![no_main]

#[path = "../../formats/relic.rs"]
mod relic;

use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;
use zoneweave::{
    Body, Entity, Epoch, Game, Layout, LoadError, Login, Mode, PlayerId, Spawn, Tick, Vec3,
    WorldInfo, Zone, ZoneId,
};
use zoneweave_cluster::recording::replay;
use zoneweave_engine::{Setting, World};
use zoneweave_wire::full_sync::{Contents, SyncLog, SyncReceiver, SyncSender};
use zoneweave_wire::{InputAck, InstanceStatus, Missed};

use self::relic::{Diary, Look, Post, Purse, Relic};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    match input.split_first() {
        Some((2, instance_status)) => _ = InstanceStatus::from_bytes(instance_status),
        Some((0, noise)) => _ = follow(Mode::Lockstep, noise),
        Some((1, noise)) => _ = follow(Mode::Rollback, noise),
        _ => {
            let mut sealed = input.to_vec();
            let Some((body, checksum)) = sealed.split_last_chunk_mut() else { return };
            *checksum = xxh3_64(body).to_le_bytes();
            _ = replay::<Replica>(&sealed);
            assert!(
                sealed == input || replay::<Replica>(input).is_err(),
                "a wrong checksum passed"
            );
        }
    }
});

fn follow(mode: Mode, noise: &[u8]) -> Option<()> {
    let mut noise = noise.iter();
    let mut spoil =
        |bytes: &Bytes| Vec::from_iter(bytes.iter().map(|byte| byte ^ noise.next().unwrap_or(&0)));
    let info = WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap();
    let mut world =
        World::new(Arc::new(Replica), Setting::new(info, ZoneId(0), Epoch(1), 1), Tick(9));
    let (mut source, mut feed, mut follower) = (SyncLog::new(mode), None, None);
    for player in (0..6).map(PlayerId) {
        world.begin(world.tick() + 1, 100);
        let entity = world.create(&Login::new(player, "Ada", ""));
        world.admit(entity, true, 0);
        world.input(PlayerId(0).into(), world.tick(), &(), None);
        world.finish();
        let turn = world.take_tick_log();
        world.set_op_logging(true);
        source.push(&world, turn);
        let open = || SyncSender::open((0, player.into()), (&source, &world), &Missed::default());
        let feed = feed.get_or_insert_with(|| open().expect("a small world"));
        let fed = feed.write(&source, &world, (InputAck::default(), 1100));
        if let Some(opening) = fed.reliable_batch.bodies.first() {
            follower = SyncReceiver::open(0, (Arc::new(Replica), mode), &spoil(opening)).ok();
        }
        let (follower, bytes) = (follower.as_mut()?, spoil(&fed.datagrams[0]));
        _ = Contents::<Replica>::of(bytes.get(1..)?);
        _ = follower.handle_tick_log(bytes.get(1..)?);
        follower.handle_datagram(&bytes).ok()?;
        while follower.advance().ok()? {}
        if mode == Mode::Rollback {
            follower.guess(world.tick() + 1, player.into(), &());
        }
    }
    Some(())
}

/// [`Relic`] without its rules, which altered state can make panic.
struct Replica;

impl Game for Replica {
    const NAME: &'static str = Relic::NAME;
    type Input = ();
    type Predicted = ();
    type Public = Look;
    type Private = Purse;
    type Hidden = Diary;
    type Command = ();
    type Reply = ();
    type Mail = Post;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Replica, LoadError> {
        Ok(Replica)
    }

    fn create(&self, login: &Login) -> Spawn<Replica> {
        Spawn::new(Vec3::ZERO, Look { name: login.name.clone() })
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn act(&self, zone: &mut Zone<'_, Replica>, me: &mut Entity<Replica>, _: &()) {
        std::hint::black_box(zone.as_seen().near(me.body().pos, 10_000).count());
    }
}
