//! Instances, for clients of another build or with another map.

use zoneweave::{Content, Instance, Mode, Return};
use zoneweave_cluster::Count;

use super::shed::{self, Current, Elder, Serviced};
use super::*;

fn recipe(mode: Mode) -> Instance {
    let mut recipe = Instance::new("hall", 4);
    recipe.mode = mode;
    recipe
}

/// Gives whether a client is in the instance after a while, and why it came back if it did.
fn enter<G: Game>(
    cluster: &mut Cluster<G>,
    client: ClientId,
    act: &G::Command,
) -> (bool, Vec<Return>) {
    cluster.client_mut(client).command(act).unwrap();
    cluster.run(secs(3));
    let why = |event| if let ClientEvent::Returned(why) = event { Some(why) } else { None };
    let returns = cluster.events(client).into_iter().filter_map(why).collect();
    (cluster.client(client).visit().is_some(), returns)
}

/// What [`enter`] is to give for a client that is not exactly the node's build.
fn expected(mode: Mode) -> (bool, Vec<Return>) {
    if mode == Mode::State { (true, vec![]) } else { (false, vec![Return::Unavailable]) }
}

#[test]
fn another_build_plays_in_state_sync_and_is_put_out_of_rollback_and_lockstep() {
    for mode in [Mode::State, Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Third>::new(plan());
        let mut cluster = cluster.as_build::<Second>();
        let old = cluster.join(1, "32,32");
        assert_eq!(enter(&mut cluster, old, &second::Act::Enter(recipe(mode))), expected(mode));
        assert_eq!(cluster.count(Count::OtherBuild) > 0, mode != Mode::State);
        assert_undisturbed(&cluster, &[old], secs(1));

        let mut cluster = Cluster::<Second>::new(plan());
        let mut cluster = cluster.as_build::<Third>();
        let new = cluster.join(1, "32,32");
        assert_eq!(enter(&mut cluster, new, &third::Act::Enter(recipe(mode))), expected(mode));
        assert_undisturbed(&cluster, &[new], secs(1));
    }
}

/// Each map accepts the one before it.
#[test]
fn a_map_plays_if_either_side_accepts_the_other_but_not_in_rollback() {
    let content = |world: u64, hall: u64| {
        Content::new()
            .with_setting("world", world.to_string())
            .with_setting("hall", hall.to_string())
    };
    let connect = |world, hall| {
        let plan = plan().content(content(5, 5)).client_content(content(world, hall));
        let mut cluster = Cluster::<Current>::new(plan);
        let ann = cluster.connect_as(&Login::new(PlayerId(1), "", ""));
        cluster.run(secs(2));
        (cluster, ann)
    };
    let mismatch = Status::Disconnected(DisconnectReason::MapMismatch);
    for (map, status) in [(3, mismatch), (4, Status::Playing), (6, Status::Playing), (7, mismatch)]
    {
        let (cluster, ann) = connect(map, 5);
        assert_eq!(cluster.client(ann).status(), status, "world {map}");
        assert_eq!(cluster.entity(PlayerId(1)).is_some(), status == Status::Playing);
        for mode in [Mode::State, Mode::Rollback] {
            let (mut cluster, ann) = connect(5, map);
            let outcome = enter(&mut cluster, ann, &shed::Act::Enter(recipe(mode)));
            assert_eq!(cluster.client(ann).status(), status, "hall {map}");
            assert_eq!(outcome, if status == mismatch { (false, vec![]) } else { expected(mode) });
        }
    }
}

#[test]
fn a_new_backend_command_keeps_rollback_and_lockstep_playing_even_when_it_is_used() {
    for mode in [Mode::Rollback, Mode::Lockstep] {
        let mut cluster = Cluster::<Serviced>::new(plan());
        let old = cluster.as_build::<Elder>().join(2, "");
        let outcome = enter(&mut cluster.as_build::<Elder>(), old, &shed::Act::Enter(recipe(mode)));
        assert_eq!(outcome, expected(mode));

        let mut cluster = cluster.as_build::<Current>();
        let ann = cluster.join(1, "");
        assert_eq!(enter(&mut cluster, ann, &shed::Act::Enter(recipe(mode))), (true, vec![]));
        let shed::Reply::Made(rack) = cluster.command(ann, &shed::Act::Spawn) else { panic!() };
        cluster.run(secs(1));
        order(&mut cluster.as_build::<Serviced>(), rack, shed::ServicedAct::Stock(5));
        cluster.command(ann, &shed::Act::Add(2));
        cluster.run(secs(2));
        let client = cluster.client(ann);
        assert_eq!(
            [client.me().unwrap().public.len(), client.other(rack).unwrap().public.len()],
            [2, 5]
        );
        assert!(client.visit().is_some());
        assert_undisturbed(&cluster, &[old, ann], secs(1));
    }
}
