//! Steps one zone of the arena by recorded inputs. `record` makes those natively, and the browser tests
//! run them again as wasm.

#[cfg(target_arch = "wasm32")]
mod walker;

use std::sync::Arc;

use wasm_bindgen::prelude::{JsError, wasm_bindgen};
use zoneweave::internal::Epoch;
use zoneweave::{Layout, Login, PlayerId, Tick, WorldInfo, ZoneId, codec};
use zoneweave_arena::{Arena, Input};
use zoneweave_engine::{Setting, SubTick, World};

pub const PLAYERS: u64 = 12;
/// A tick number over 32 bits, so that code which casts it to `usize` gives another result in wasm.
const FIRST_TICK: Tick = Tick(5_000_000_000);
const FIRST_PLAYER: u64 = 1 << 63;

pub fn players() -> impl Iterator<Item = PlayerId> {
    (FIRST_PLAYER..FIRST_PLAYER + PLAYERS).map(PlayerId)
}

/// A small world with its coins and players.
pub fn start() -> (Arc<Arena>, World<Arena>) {
    let layout = Layout::new(1, 1, 64).expect("a legal layout");
    let info = WorldInfo::new(u64::MAX - 7, layout, 30).expect("a legal tick rate");
    let (game, setting) = (Arc::new(Arena::new(info)), Setting::new(info, ZoneId(0), Epoch(1), 9));
    let mut world = World::new(game.clone(), setting, FIRST_TICK);
    world.begin(FIRST_TICK + 1, 0);
    world.populate();
    for player in players() {
        let entity = world.create(&Login::new(player, format!("naïve {player}"), ""));
        world.admit(entity, true, 0);
    }
    world.finish();
    (game, world)
}

/// Runs a tick with one input for each player, and gives the world's hash.
pub fn step(world: &mut World<Arena>, inputs: &[Input]) -> u64 {
    let tick = world.tick() + 1;
    world.begin(tick, 1000);
    world.deliver_queue();
    for (player, input) in players().zip(inputs) {
        world.input(player.into(), tick, input, Some(SubTick::of(tick).before(700)));
    }
    world.finish();
    world.hash()
}

/// The world's hash after each tick of a recording. The tick with the index `idle` runs with no
/// inputs.
#[wasm_bindgen]
pub fn rerun(recording: &[u8], idle: Option<usize>) -> Result<Vec<u64>, JsError> {
    let (mut ticks, (_, mut world)) = (codec::from_save::<Vec<Vec<Input>>>(recording)?, start());
    idle.and_then(|tick| ticks.get_mut(tick)).into_iter().for_each(Vec::clear);
    Ok(ticks.iter().map(|inputs| step(&mut world, inputs)).collect())
}
