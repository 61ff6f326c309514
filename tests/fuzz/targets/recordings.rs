//! A recording with its checksum made right, or else noise laid over an honest view of a match.

#![no_main]

#[path = "../../formats/relic.rs"]
mod relic;

use std::sync::Arc;

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64;
use zoneweave::internal::Epoch;
use zoneweave::{
    Body, Entity, Game, Layout, LoadError, Login, Mode, PlayerId, Spawn, Tick, Vec3, WorldInfo,
    Zone, ZoneId,
};
use zoneweave_cluster::recording::replay;
use zoneweave_engine::{Setting, World};
use zoneweave_mirror::SyncReceiver;
use zoneweave_replication::{SyncLog, SyncSender};
use zoneweave_wire::full_sync::SyncMessage;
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
            _ = replay::<RelicTypes>(&Default::default(), &sealed);
            assert!(
                sealed == input || replay::<RelicTypes>(&Default::default(), input).is_err(),
                "a wrong checksum passed"
            );
        }
    }
});

fn follow(mode: Mode, noise: &[u8]) -> Option<()> {
    let mut noise = noise.iter();
    let mut corrupt =
        |bytes: &Bytes| Vec::from_iter(bytes.iter().map(|byte| byte ^ noise.next().unwrap_or(&0)));
    let info = WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap();
    let mut world =
        World::new(Arc::new(RelicTypes), Setting::new(info, ZoneId(0), Epoch(1), 1), Tick(9));
    let (mut log, mut sender, mut receiver) = (SyncLog::new(mode), None, None);
    for player in (0..6).map(PlayerId) {
        world.begin(world.tick() + 1, 100);
        let entity = world.create(&Login::new(player, "Ada", ""));
        world.admit(entity, true, 0);
        world.input(PlayerId(0).into(), world.tick(), &(), None);
        world.finish();
        let tick_log = world.take_tick_log();
        world.set_op_logging(true);
        log.push(&world, tick_log);
        let open = || SyncSender::open(0, player.into(), &log, &world, &Missed::default());
        let sender = sender.get_or_insert_with(|| open().expect("a small world"));
        let output = sender.write(&log, &world, InputAck::default(), 1100);
        if let Some(opening) = output.reliable_batch.bodies.first() {
            receiver = SyncReceiver::open(0, Arc::new(RelicTypes), mode, &corrupt(opening)).ok();
        }
        let (receiver, bytes) = (receiver.as_mut()?, corrupt(&output.datagrams[0]));
        _ = SyncMessage::<RelicTypes>::decode(bytes.get(1..)?);
        _ = receiver.handle_tick_log(bytes.get(1..)?);
        receiver.handle_datagram(&bytes).ok()?;
        while receiver.advance().ok()? {}
        if mode == Mode::Rollback {
            receiver.predict(world.tick() + 1, player.into(), &());
        }
    }
    Some(())
}

/// [`Relic`] without its rules, which altered state can make panic.
struct RelicTypes;

impl Game for RelicTypes {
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

    fn load(_: &WorldInfo) -> Result<RelicTypes, LoadError> {
        Ok(RelicTypes)
    }

    fn create(&self, login: &Login) -> Spawn<RelicTypes> {
        Spawn::new(Vec3::ZERO, Look { name: login.name.clone() })
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn act(&self, zone: &mut Zone<'_, RelicTypes>, me: &mut Entity<RelicTypes>, _: &()) {
        std::hint::black_box(zone.as_seen().near(me.body().pos, 10_000).count());
    }
}
