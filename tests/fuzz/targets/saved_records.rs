//! All that is read from the store. The first byte says what the rest is.

#![no_main]

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{
    Body, Entity, EntityId, Game, Layout, LoadError, Login, OldSave, Part, PlayerId, Spawn, State,
    Tick, Vec3, WorldInfo, ZoneId, codec,
};
use zoneweave_arena::{Arena, Mail};
use zoneweave_cluster::records::{self, Key};
use zoneweave_cluster::{Start, Tuning, WorldSpec, ZoneMachine, ZoneMaps};
use zoneweave_engine::EntityExt;
use zoneweave_fuzz::{Tree, pieces};
use zoneweave_store::Snapshot;

/// The world's age, which is past the ticks of the seeds.
const NOW_US: u64 = 60_000_000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((kind, bytes)) = input.split_first() else { return };
    match kind % 5 {
        0 => run_zone(bytes),
        1 => {
            if let Ok(spec) = WorldSpec::decode(bytes) {
                assert_eq!(WorldSpec::decode(&spec.encode()), Ok(spec));
            }
        }
        2 => {
            let load = |bytes: &[u8]| Entity::<Arena>::load(PlayerId(1).into(), bytes);
            if let Ok(saved) = load(bytes).map(|entity| entity.save()) {
                assert_eq!(load(&saved).map(|entity| entity.save()), Ok(saved));
            }
        }
        3 => check_save::<Mail>(bytes),
        _ => check_save::<Tree>(bytes),
    }
});

fn check_save<T: State>(bytes: &[u8]) {
    let (lenient, strict) = (codec::from_save::<T>(bytes), codec::from_whole_save::<T>(bytes));
    if strict.is_ok() {
        assert_eq!(strict, lenient);
    }
    if let Ok(value) = lenient {
        assert_eq!(codec::from_whole_save(&codec::to_save(&value)), Ok(value));
    }
}

/// Loads a zone with one record for each piece, runs a few ticks and asks it to stop.
fn run_zone(input: &[u8]) {
    // Each goes under its own key, as a fuzzer would seldom change both alike.
    let mut stored = BTreeMap::new();
    for bytes in pieces(input).map(Bytes::copy_from_slice) {
        let key = records::decode(&bytes).ok().as_ref().and_then(Key::of);
        stored.insert(key.map(Key::text).unwrap_or_default(), bytes);
    }
    let snapshot = Snapshot { number: 1, records: stored.into_iter().collect(), home: None };
    let start = Start {
        zone: ZoneId(0),
        epoch: Epoch(3),
        snapshot,
        quarantine: Vec::new(),
        makers: Vec::new(),
        hang: None,
        recent_panics: 0,
        down_us: 0,
    };
    let info = WorldInfo::new(1, Layout::new(2, 1, 256).unwrap(), 30).unwrap();
    let spec = WorldSpec {
        game: Heir::NAME.into(),
        info,
        salt: 1,
        made_unix_ms: 0,
        partitions: Default::default(),
    };
    let maps = ZoneMaps::load(Arc::new(Heir), &Default::default(), &spec, &start);
    let Ok(mut machine) = ZoneMachine::load(maps, &spec, Tuning::default(), start, NOW_US) else {
        return;
    };
    for tick in 0..3 {
        machine.handle_time(NOW_US + tick * 34_000);
        while machine.poll_call().is_some() {}
    }
    machine.stop(NOW_US + 100_000);
}

/// Opens the saves of both games in `tests/formats`. It has no rules, so that
/// every panic is the framework's.
struct Heir;

#[derive(State, Clone, Debug, Default, PartialEq)]
struct Look {
    name: String,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Purse {
    coins: u32,
    gifts: Vec<String>,
    friend: Option<EntityId>,
}

#[derive(State, Clone, Debug, PartialEq)]
struct Diary {
    wakes: u32,
}

#[derive(State, Clone, Debug, PartialEq)]
enum Post {
    Coins(u32),
    Gift { name: String, coins: u32 },
}

impl Game for Heir {
    const NAME: &'static str = "heir";
    const SAVE_VERSION: u32 = 2;
    type Input = ();
    type Predicted = ();
    type Public = Look;
    type Private = Purse;
    type Hidden = Diary;
    type Command = ();
    type Reply = ();
    type Mail = Post;
    type Event = ();

    fn load(_: &WorldInfo) -> Result<Heir, LoadError> {
        Ok(Heir)
    }

    fn create(&self, _: &Login) -> Spawn<Heir> {
        Spawn::new(Vec3::ZERO, Look::default())
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn migrate(&self, old: &mut OldSave<'_>) -> Result<(), LoadError> {
        if old.read::<String>(Part::Public).is_ok() {
            old.convert(Part::Public, |name| Look { name })?;
        }
        Ok(())
    }
}
