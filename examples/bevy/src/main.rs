//! The arena in Bevy. W, A, S and D walk, and Space fires the way that you last walked.
//!
//! Its arguments are a login token, and the gateway of `dev` if that is not the usual one.

use std::collections::BTreeMap;
use std::time::Duration;

use bevy::platform::cell::SyncCell;
use bevy::prelude::*;
use zoneweave::{self as zw, EntityId};
use zoneweave_arena::{Arena, Input, Public};
use zoneweave_client::{Client, ClientEvent, Options};

const PIXELS_PER_MM: f32 = 0.02;
/// Walls are drawn this far from the player.
const WALLS_MM: i32 = 60_000;

/// A client is `Send` but not `Sync`, which a resource must be.
#[derive(Resource)]
struct Connection(SyncCell<Client<Arena>>);

/// The Bevy entity that shows each of the game's entities.
#[derive(Resource, Default)]
struct Shown(BTreeMap<EntityId, Entity>);

#[derive(Component)]
struct Wall;

fn main() -> Result<AppExit> {
    let mut args = std::env::args().skip(1);
    let token = args.next().ok_or("give a token, from `zoneweave token --insecure-dev`")?;
    let gateway = args.next().unwrap_or("127.0.0.1:4433".into());
    let client = Client::connect(&Options::new([gateway]).insecure_dev(), token)?;
    Ok(App::new()
        .add_plugins(DefaultPlugins)
        .insert_resource(Connection(SyncCell::new(client)))
        .init_resource::<Shown>()
        .add_systems(Startup, |mut commands: Commands| _ = commands.spawn(Camera2d))
        .add_systems(Update, (poll, read_events, show_entities, follow_player, show_walls).chain())
        .add_systems(Last, log_out.run_if(on_message::<AppExit>))
        .run())
}

/// A poll may run no tick or several, so a press is kept in `input` until a tick has taken it.
fn poll(
    mut connection: ResMut<Connection>,
    time: Res<Time<Real>>,
    keys: Res<ButtonInput<KeyCode>>,
    mut input: Local<Input>,
) {
    let axis = |less, more| i8::from(keys.pressed(more)) - i8::from(keys.pressed(less));
    input.east = axis(KeyCode::KeyA, KeyCode::KeyD);
    input.north = axis(KeyCode::KeyS, KeyCode::KeyW);
    let heading = zw::Vec3::new(input.east.into(), input.north.into(), 0);
    input.aim = (heading != zw::Vec3::ZERO).then(|| zw::Angle::of(heading));
    input.blaster |= keys.just_pressed(KeyCode::Space);
    connection
        .0
        .get()
        .poll(time.elapsed(), |_| Input { blaster: std::mem::take(&mut input.blaster), ..*input });
}

fn read_events(
    mut connection: ResMut<Connection>,
    mut shown: ResMut<Shown>,
    mut commands: Commands,
    mut exit: MessageWriter<AppExit>,
) {
    while let Some(event) = connection.0.get().next_event() {
        match event {
            ClientEvent::Joined => info!("joined the world"),
            ClientEvent::Left(id) => {
                if let Some(entity) = shown.0.remove(&id) {
                    commands.entity(entity).despawn();
                }
            }
            ClientEvent::Disconnected(reason) => {
                error!("disconnected: {reason}");
                exit.write(AppExit::error());
            }
            _ => {}
        }
    }
}

fn show_entities(
    mut connection: ResMut<Connection>,
    mut shown: ResMut<Shown>,
    mut commands: Commands,
) {
    let client = &*connection.0.get();
    let me = client.me().zip(client.drawn_position());
    let me = me.map(|(me, pos)| (me.id, pos, sprite(me.public, true)));
    let others = client.others().map(|other| (other.id, other.pos, sprite(other.public, false)));
    for (id, pos, sprite) in others.chain(me) {
        let entity = *shown.0.entry(id).or_insert_with(|| commands.spawn_empty().id());
        commands
            .entity(entity)
            .insert((sprite, Transform::from_translation(pixels(pos).extend(1.0))));
    }
}

fn sprite(public: &Public, is_me: bool) -> Sprite {
    let (color, size_mm) = match public {
        Public::Player(_) if !public.is_alive() => (Color::srgb(0.3, 0.3, 0.3), 800.0),
        Public::Player(_) if is_me => (Color::srgb(0.3, 0.8, 1.0), 800.0),
        Public::Player(_) => (Color::srgb(1.0, 0.4, 0.3), 800.0),
        Public::Bolt => (Color::WHITE, 250.0),
        Public::Pile { coins: 0 } => (Color::NONE, 0.0),
        Public::Pile { .. } => (Color::srgb(1.0, 0.8, 0.2), 500.0),
    };
    Sprite::from_color(color, Vec2::splat(size_mm * PIXELS_PER_MM))
}

fn follow_player(
    mut connection: ResMut<Connection>,
    mut camera: Single<&mut Transform, With<Camera2d>>,
) {
    if let Some(pos) = connection.0.get().drawn_position() {
        camera.translation = pixels(pos).extend(0.0);
    }
}

/// Draws the walls anew when the player has gone far from where that was last done.
fn show_walls(
    mut connection: ResMut<Connection>,
    walls: Query<Entity, With<Wall>>,
    mut commands: Commands,
    mut drawn_at: Local<Option<zw::Vec3>>,
) {
    let client = connection.0.get();
    let Some((arena, pos)) = client.game().zip(client.drawn_position()) else { return };
    if drawn_at.is_some_and(|at| at.within(WALLS_MM / 3, pos)) {
        return;
    }
    *drawn_at = Some(pos);
    walls.iter().for_each(|wall| commands.entity(wall).despawn());
    for wall in arena.maze.walls_in(zw::Rect { min: pos, max: pos }.grown(WALLS_MM)) {
        let sprite = Sprite::from_color(Color::srgb(0.4, 0.45, 0.55), pixels(wall.max - wall.min));
        commands.spawn((
            Wall,
            sprite,
            Transform::from_translation(pixels(wall.center()).extend(0.0)),
        ));
    }
}

fn log_out(mut connection: ResMut<Connection>) {
    connection.0.get().leave_and_wait(Duration::from_secs(1));
}

/// The game has millimetres, with x east and y north, as Bevy's 2D axes are.
fn pixels(pos: zw::Vec3) -> Vec2 {
    Vec2::new(pos.x as f32, pos.y as f32) * PIXELS_PER_MM
}
