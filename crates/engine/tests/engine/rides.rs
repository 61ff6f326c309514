//! A copy of a world with carriers and riders goes on as the original does, whichever way it is sent.

use std::sync::Arc;

use proptest::prelude::*;
use zoneweave::codec::{BitReader, BitWriter};
use zoneweave::internal::Frame;
use zoneweave::{
    Angle, Body, Deck, Entity, Game, LoadError, Login, PlayerId, Rng, Spawn, Tick, Vec3, WorldInfo,
    Zone,
};
use zoneweave_engine::{SubTick, TickLog, World, WorldSnapshot};

use crate::sandbox::{HOME, at, player, setting};

/// Every entity does something at random on most ticks. One with a heading is a raft.
struct Rafts;

impl Game for Rafts {
    const NAME: &'static str = "rafts";
    type Input = Vec3;
    type Predicted = ();
    type Public = Option<Angle>;
    type Private = ();
    type Hidden = i64;
    type Command = ();
    type Reply = ();
    type Mail = ();
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Self, LoadError> {
        Ok(Rafts)
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(HOME, None)
    }

    fn carrier(&self, heading: &Option<Angle>) -> Option<Deck> {
        heading.map(|yaw| Deck::new(5000, yaw))
    }

    fn predict(&self, _: Tick, body: &mut Body, (): &mut (), step: &Vec3) {
        (body.pos, body.vel) = (body.pos + *step, *step);
    }

    fn act(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>, _: &Vec3) {
        let seen = zone.as_seen().near(me.body().pos, 30_000);
        *me.hidden_mut() ^= seen.map(|other| other.pos.dot(other.vel + HOME)).sum::<i64>();
        self.wake(zone, me);
    }

    fn wake(&self, zone: &mut Zone<'_, Self>, me: &mut Entity<Self>) {
        let (tick, step) = (zone.tick(), step(zone.rng()));
        let raft = zone.near(me.body().pos, 60_000).find(|other| other.deck().is_some());
        match zone.rng().below(30) {
            0..4 => _ = raft.map(|raft| zone.board(me, raft.id, step * 9)),
            4 => me.step_off(),
            5 => me.body_mut().teleport(HOME + step),
            6..9 => me.body_mut().vel = step,
            9 => me.body_mut().pos += step,
            10..13 => *me.public_mut() = Some(Angle(zone.rng().bits() as u16)),
            13..16 => *me.public_mut() = None,
            16 => me.despawn(),
            17 if me.id().player().is_some() => {
                _ = zone.spawn(Spawn::new(HOME, None).wake_at(tick))
            }
            _ => {}
        }
        me.wake_at(tick + 2);
    }
}

fn step(rng: &mut Rng) -> Vec3 {
    at(rng.between(-300, 300), rng.between(-300, 300))
}

fn started() -> World<Rafts> {
    let mut world = World::new(Arc::new(Rafts), setting(), Tick(100));
    world.begin(Tick(101), 10);
    for number in 0..3 {
        let entity = world.create(&Login::new(PlayerId(number), "", ""));
        world.admit(entity, true, 0);
    }
    world.finish();
    world
}

/// Ghost 10 is a raft, and ghost 11 sometimes rides it.
fn random_tick(world: &mut World<Rafts>, rng: &mut Rng) {
    let now = world.tick() + 1;
    world.begin(now, 10);
    let deck = Frame::Carrier(Deck::new(5000, Angle(rng.bits() as u16)));
    for (ghost, frame) in [(player(10), deck), (player(11), Frame::Rider(player(10)))] {
        let mut body = Body::new(HOME + step(rng), step(rng));
        if rng.chance(3, 4) {
            body.frame = frame;
            body.pos = if frame.deck().is_some() { body.pos } else { step(rng) };
        }
        if rng.chance(1, 4) {
            world.public_world_mut().show(ghost, false, now - 1, body, &None);
        }
    }
    for id in (0..3).map(player) {
        world.input(id, now, &step(rng), Some(SubTick::of(now).before(rng.below(2000).into())));
    }
    world.finish();
}

fn through_the_wire<T>(
    write: impl FnOnce(&mut BitWriter),
    read: impl FnOnce(&mut BitReader) -> T,
) -> T {
    let mut out = BitWriter::default();
    write(&mut out);
    read(&mut BitReader::new(out.bytes()))
}

proptest! {
    #![proptest_config(crate::seeded(12))]

    #[test]
    fn saves_snapshots_and_tick_logs_keep_every_ride(seed: u64) {
        let (mut world, rng, game) = (started(), &mut Rng::new(seed), Arc::new(Rafts));
        let mut copy = World::restore(game.clone(), setting(), &world.save()).unwrap();
        let (mut last_log, mut rides) = (TickLog::default(), 0);
        world.set_op_logging(true);
        for _ in 0..80 {
            let base = rng.chance(2, 3).then(|| world.snapshot());
            random_tick(&mut world, rng);
            rides += world.entities().filter(|entity| entity.ride().is_some()).count();

            let log = world.take_tick_log();
            let sent = through_the_wire(|out| log.write(&last_log, out), |input| TickLog::read(&last_log, input));
            copy.apply(&sent.unwrap()).unwrap();
            prop_assert_eq!(copy.hash(), world.hash());
            last_log = log;

            copy = if rng.chance(1, 2) {
                World::restore(game.clone(), setting(), &world.save()).unwrap()
            } else {
                let write = |out: &mut BitWriter| world.snapshot().write(base.as_ref(), out);
                let sent = through_the_wire(write, |input| WorldSnapshot::<Rafts>::read(base.as_ref(), input));
                sent.unwrap().to_world(game.clone(), setting()).unwrap()
            };
            prop_assert_eq!(copy.hash(), world.hash());
        }
        prop_assert!(rides > 0);
    }
}

#[test]
fn an_entity_that_rides_nothing_saves_no_ride() {
    use zoneweave_engine::EntityExt;
    let has_ride = |entity: &Entity<Rafts>| entity.save().windows(4).any(|name| name == b"ride");
    let (mut world, rng, mut seen) = (started(), &mut Rng::new(1), [false; 2]);
    for _ in 0..100 {
        random_tick(&mut world, rng);
        for entity in world.entities() {
            assert_eq!(has_ride(entity), entity.ride().is_some());
            seen[usize::from(has_ride(entity))] = true;
        }
    }
    assert_eq!(seen, [true; 2]);
}
