//! A game that has no avatar rules cannot use rollback or lockstep.

use zoneweave::{EnterError, Entity, Instance, Mode, Return};
use zoneweave_client::ClientEvent;
use zoneweave_cluster::recipe_record;
use zoneweave_engine::EntityExt;
use zoneweave_proto::EnterInstance;
use zoneweave_proto::admin_request::Kind;
use zoneweave_sim::internals::*;
use zoneweave_store::Request;

use super::puppet::*;

fn recipe(mode: Mode) -> Instance {
    let mut recipe = Instance::new("duel", 2);
    recipe.mode = mode;
    recipe
}

#[test]
fn a_hook_is_refused_at_once() {
    let mut stage = Stage::new(two_zones());
    join(&mut stage, 1, 10);
    let mut me =
        Entity::<Puppet>::load(player(1), &stage.entity(player(1)).unwrap().1.save()).unwrap();
    for mode in [Mode::Rollback, Mode::Lockstep] {
        assert_eq!(me.enter_instance(recipe(mode)), Err(EnterError::NoAvatar));
    }
    assert_eq!(me.spectate("duel"), Err(EnterError::NoAvatar));
    assert_eq!(me.enter_instance(recipe(Mode::State)), Ok(()));
}

#[test]
fn one_that_another_build_opened_lets_nobody_in() {
    let mut stage = Stage::new(two_zones());
    let ada = join(&mut stage, 1, 10);
    let record = recipe_record(&recipe(Mode::Lockstep));
    stage.ask_store(Request::OpenInstance("duel".into(), Some(record))).unwrap();
    let invitation = EnterInstance { instance: "duel".into(), spectator: false };
    stage.admin(WEST, Some(player(1)), Kind::Enter(invitation));
    stage.run(secs(3));
    let trips = stage.events(ada).into_iter().filter_map(|event| match event {
        ClientEvent::Returned(why) => Some(Some(why)),
        ClientEvent::EnteredInstance(_) => Some(None),
        _ => None,
    });
    assert!(trips.eq([Some(Return::Unavailable)]));
}
