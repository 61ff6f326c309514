//! What `load` is given, and what happens when it is slow or fails.

use std::io::ErrorKind;
use std::time::Duration;

use zoneweave::{
    AvatarRules, Body, Content, Entity, Game, Instance, Layout, LoadError, Login, Mode, PlayerId,
    Return, Side, Spawn, Tick, Vec3, WorldInfo, Zone,
};
use zoneweave_client::{ClientEvent, DisconnectReason, Status};
use zoneweave_testkit::{ClientId, Cluster, Harness, Plan};

/// Longer than every timeout of a gateway, a zone and a client.
const SLOW: Duration = Duration::from_secs(130);

/// Its map is the text of a file. The setting `fail` or `panic` names the map whose `load` does that.
#[derive(Debug)]
struct Cave {
    side: Side,
    map: String,
}

impl Game for Cave {
    const NAME: &'static str = "cave";
    const AVATAR: Option<AvatarRules<Self>> = Some(AvatarRules {
        take_in: |_, _| Spawn::new(Vec3::ZERO, String::new()),
        is_for_avatar: |_| false,
        bring_back: |_, _, _, _| {},
    });
    type Input = ();
    type Predicted = ();
    type Public = String;
    type Private = ();
    type Hidden = ();
    /// Enters a match of this mode and timeout, or with `None` leaves it.
    type Command = Option<(Mode, u64)>;
    type Reply = ();
    type Mail = ();
    type Event = String;

    fn load(world: &WorldInfo) -> Result<Cave, LoadError> {
        let content = world.content()?;
        let name = if world.instance_kind().is_some() { "cave" } else { "world" };
        assert!(content.setting("panic") != Some(name), "the {name} fell in");
        if content.setting("fail") == Some(name) {
            return Err(format!("the {name} is shut").into());
        }
        Ok(Cave { side: world.side()?, map: content.read_to_string(&format!("maps/{name}"))? })
    }

    fn map_hash(&self) -> u64 {
        self.map.matches("bats").count() as u64
    }

    fn create(&self, _: &Login) -> Spawn<Self> {
        Spawn::new(Vec3::new(9000, 9000, 0), format!("{:?} {}", self.side, self.map))
    }

    fn predict(&self, _: Tick, _: &mut Body, _: &mut (), _: &()) {}

    fn command(&self, _: &mut Zone<'_, Self>, me: &mut Entity<Self>, command: Self::Command) {
        let Some((mode, timeout_ms)) = command else { return me.leave_instance() };
        let mut recipe = Instance::new("cave", 1);
        (recipe.mode, recipe.timeout_ms, recipe.is_match) = (mode, timeout_ms, true);
        me.enter_instance(recipe).unwrap();
    }

    fn entered(&self, zone: &mut Zone<'_, Self>, _: &mut Entity<Self>) {
        zone.emit(self.map.clone());
    }
}

fn maps() -> Content {
    Content::new().with_file("maps/world", "hills").with_file("maps/cave", "bats")
}

fn plan() -> Plan {
    Plan::new().tick_rate(10).frame_rate(10).content(maps())
}

fn world() -> WorldInfo {
    WorldInfo::new(1, Layout::new(1, 1, 64).unwrap(), 30).unwrap()
}

fn connect(plan: Plan) -> (Cluster<Cave>, ClientId) {
    let mut cluster = Cluster::new(plan);
    let ann = cluster.connect_as(&Login::new(PlayerId(1), "Ann", ""));
    (cluster, ann)
}

#[track_caller]
fn wait(
    cluster: &mut Cluster<Cave>,
    ann: ClientId,
    done: fn(&zoneweave_client::Client<Cave>) -> bool,
) {
    let is_done = cluster.run_until(SLOW + Duration::from_secs(10), |c| done(c.client(ann)));
    assert!(is_done, "{:?}", cluster.client(ann).status());
}

/// Has Ann join and ask for the cave, and runs until her client is loading that.
fn load_the_cave(plan: Plan, mode: Mode) -> (Cluster<Cave>, ClientId) {
    let (mut cluster, ann) = connect(plan);
    wait(&mut cluster, ann, |client| client.me().is_some());
    cluster.command(ann, &Some((mode, 10_000)));
    wait(&mut cluster, ann, |client| client.is_loading());
    (cluster, ann)
}

#[test]
fn each_side_is_told_which_it_is_and_gets_its_own_content() {
    let (mut cluster, ann) = connect(plan().client_content(maps().with_file("maps/world", "art")));
    wait(&mut cluster, ann, |client| client.me().is_some());
    let (client, game) = (cluster.client(ann), cluster.client(ann).game().unwrap());
    assert_eq!((game.side, &*game.map), (Side::Client, "art"));
    assert_eq!(client.me().unwrap().public, "Server hills");
    assert_eq!(Harness::<Cave>::new(plan()).game().side, Side::Server);
}

#[test]
fn the_content_is_out_of_reach_after_load_even_if_that_panicked() {
    assert!(maps().load::<Cave>(&world(), Side::Server).is_ok());
    let doomed = maps().with_setting("panic", "world");
    assert!(
        std::panic::catch_unwind(|| doomed.load::<Cave>(&world(), Side::Server).is_ok()).is_err()
    );
    assert!(world().content().is_err() && world().side().is_err());
}

#[test]
fn a_directory_and_files_in_memory_read_as_one_that_no_path_leaves() {
    let outer = tempfile::tempdir().unwrap();
    let (dir, secret) = (outer.path().join("content"), outer.path().join("secret"));
    std::fs::create_dir_all(dir.join("maps")).unwrap();
    for path in
        [&secret, &dir.join("maps/cave"), &dir.join("maps/beach"), &dir.join("maps/.DS_Store")]
    {
        std::fs::write(path, "disk").unwrap();
    }
    let content = maps().with_dir(&dir);
    assert_eq!(content.list("maps").unwrap(), ["beach", "cave", "world"]);
    assert_eq!(maps().list("").unwrap(), ["maps"]);
    assert_eq!(content.read("maps/beach").unwrap(), b"disk");
    assert_eq!(content.read("maps/cave").unwrap(), b"bats");
    let missing = content.read("maps/moon").unwrap_err();
    assert!(missing.kind() == ErrorKind::NotFound && missing.to_string().contains("maps/moon"));

    let mut escapes =
        vec!["../secret", "maps/../../secret", "..\\secret", secret.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(outer.path(), dir.join("out")).unwrap();
        std::os::unix::fs::symlink("maps", dir.join("in")).unwrap();
        assert_eq!(content.read("in/beach").unwrap(), b"disk");
        escapes.extend(["out", "out/secret"]);
    }
    for path in escapes {
        let kinds =
            [content.read(path).unwrap_err().kind(), content.list(path).unwrap_err().kind()];
        assert_eq!(kinds, [ErrorKind::InvalidInput; 2], "{path}");
    }
}

#[test]
fn a_client_whose_load_fails_or_panics_has_the_message() {
    for (key, map, message) in [
        ("fail", "world", "the world is shut"),
        ("panic", "world", "`load` panicked: the world fell in"),
        ("fail", "cave", "the cave is shut"),
        ("panic", "cave", "`load` panicked: the cave fell in"),
    ] {
        let (mut cluster, ann) = connect(plan().client_content(maps().with_setting(key, map)));
        if map == "cave" {
            wait(&mut cluster, ann, |client| client.me().is_some());
            cluster.command(ann, &Some((Mode::State, 10_000)));
        }
        wait(&mut cluster, ann, |client| client.load_error().is_some());
        assert_eq!(cluster.client(ann).load_error(), Some(message));
        assert_eq!(
            cluster.client(ann).status(),
            Status::Disconnected(DisconnectReason::MapMismatch)
        );
    }
}

#[test]
fn a_client_that_loads_for_minutes_keeps_its_slot_and_holds_up_the_match() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let (mut cluster, ann) = load_the_cave(plan().client_load_time(SLOW), mode);
        cluster.events(ann);
        cluster.run(SLOW - Duration::from_secs(1));
        assert_eq!(cluster.client(ann).status(), Status::Playing, "{mode:?}");
        wait(&mut cluster, ann, |client| client.visit().is_some());
        assert_eq!(cluster.client(ann).visit().unwrap().start, None, "{mode:?}");
        wait(&mut cluster, ann, |client| client.visit().unwrap().start.is_some());
        let client = cluster.client(ann);
        assert_eq!((&*client.game().unwrap().map, client.stats().hash_mismatches), ("bats", 0));
    }
}

#[test]
fn an_event_that_comes_during_a_load_is_given_after_it_unless_the_world_is_replaced() {
    for (seconds, wanted) in [(1, (1, false)), (25, (0, true))] {
        let plan = plan().client_load_time(Duration::from_secs(seconds));
        let (mut cluster, ann) = load_the_cave(plan, Mode::State);
        wait(&mut cluster, ann, |client| client.visit().is_some());
        cluster.run(Duration::from_secs(2));
        let events = cluster.events(ann);
        let told = events.iter().filter(|event| matches!(event, ClientEvent::Event { .. })).count();
        let resynced = events.iter().any(|event| matches!(event, ClientEvent::Resynced));
        assert_eq!((told, resynced), wanted, "{seconds} s: {events:?}");
    }
}

#[test]
fn a_player_who_leaves_during_a_load_plays_on_without_waiting_for_it() {
    let (mut cluster, ann) =
        load_the_cave(plan().client_load_time(Duration::from_secs(20)), Mode::State);
    cluster.command(ann, &None);
    cluster.run(Duration::from_secs(3));
    let client = cluster.client(ann);
    assert!(!client.is_loading() && client.status() == Status::Playing && client.visit().is_none());
    let events = cluster.events(ann);
    assert!(events.iter().any(|event| matches!(event, ClientEvent::Returned(Return::Left))));
}

/// A browser runs `load` inside a poll, so its client is silent meanwhile.
#[test]
fn a_client_that_is_not_polled_while_it_loads_resumes() {
    let (mut cluster, ann) = connect(plan());
    wait(&mut cluster, ann, |client| client.game().is_some());
    cluster.freeze(ann, SLOW);
    wait(&mut cluster, ann, |client| client.me().is_some());
    cluster.command(ann, &Some((Mode::State, 2 * SLOW.as_millis() as u64)));
    wait(&mut cluster, ann, |client| client.visit().is_some());
    cluster.freeze(ann, SLOW);
    cluster.run(SLOW + Duration::from_secs(5));
    assert!(
        cluster.client(ann).status() == Status::Playing && cluster.client(ann).visit().is_some()
    );
}

/// An instance that is isolated answers no zone, as one that is loading does not.
#[test]
fn a_player_waits_for_an_instance_for_as_long_as_its_recipe_says() {
    for (timeout_ms, gets_in) in [(10_000, false), (60_000, true)] {
        let (mut cluster, ann) = connect(plan());
        wait(&mut cluster, ann, |client| client.me().is_some());
        let instance = <zoneweave::ZoneId as zoneweave::internal::ZoneIdExt>::of_instance(1);
        cluster.isolate_zone(instance, Duration::from_secs(20));
        cluster.command(ann, &Some((Mode::State, timeout_ms)));
        cluster.run(Duration::from_secs(25));
        assert_eq!(cluster.client(ann).visit().is_some(), gets_in);
    }
}

#[test]
fn a_client_is_refused_if_its_instance_moves_to_a_node_with_another_map() {
    let mismatch = Status::Disconnected(DisconnectReason::MapMismatch);
    for (next_map, status) in [("bats", Status::Playing), ("bats bats", mismatch)] {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir(dir.path().join("maps")).unwrap();
        let write = |text| std::fs::write(dir.path().join("maps/cave"), text).unwrap();
        write("bats");
        let content = Content::new().with_file("maps/world", "hills").with_dir(dir.path());
        let (mut cluster, ann) = connect(plan().nodes(2).content(content));
        wait(&mut cluster, ann, |client| client.me().is_some());
        cluster.command(ann, &Some((Mode::State, 10_000)));
        wait(&mut cluster, ann, |client| client.visit().is_some());
        write(next_map);
        cluster.drain(cluster.node_of(cluster.client(ann).zone().unwrap()).unwrap());
        cluster.run(Duration::from_secs(5));
        assert_eq!(cluster.client(ann).status(), status);
    }
}
