//! What server and client agree on: the replicated components and the app's plugins.
//!
//! Replicon sends a changed component whole, and visits each component once for every client.
//! So the position, which changes on most ticks, is one component and the rest is another.

use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy::time::{TimePlugin, TimeUpdateStrategy};
use bevy_replicon::bytes::Bytes;
use bevy_replicon::prelude::*;
use serde::{Deserialize, Serialize};
use zoneweave_peers::TICK;
use zoneweave_peers::trace::Player;

#[derive(Component, PartialEq, Serialize, Deserialize)]
pub struct Position {
    x: i32,
    y: i32,
}

#[derive(Component, PartialEq, Serialize, Deserialize)]
pub struct Status {
    vx: i16,
    vy: i16,
    facing: u8,
    hp: u8,
    action: u8,
}

pub fn split(&Player { x, y, vx, vy, facing, hp, action }: &Player) -> (Position, Status) {
    (Position { x, y }, Status { vx, vy, facing, hp, action })
}

pub fn join(&Position { x, y }: &Position, status: &Status) -> Player {
    let &Status { vx, vy, facing, hp, action } = status;
    Player { x, y, vx, vy, facing, hp, action }
}

/// What the server hands to its transport.
pub struct Message {
    pub channel: usize,
    pub bytes: Bytes,
}

/// An app for either side, in which one update is one tick.
pub fn app() -> App {
    let replicon = RepliconPlugins
        .set(RepliconSharedPlugin { auth_method: AuthMethod::None })
        .set(ServerPlugin::new(PostUpdate));
    let mut app = App::new();
    app.add_plugins((TimePlugin, StatesPlugin, replicon))
        .insert_resource(TimeUpdateStrategy::ManualDuration(TICK))
        .replicate::<Position>()
        .replicate::<Status>()
        .finish();
    app
}
