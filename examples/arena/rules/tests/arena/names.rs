//! Who may change a player's name.

use zoneweave_arena::{Command, MAX_NAME_BYTES, Reply};

use crate::stage::{CORNER, Stage};

#[test]
fn the_backend_can_rename_a_player_and_their_client_cannot() {
    let mut stage = Stage::bare(30);
    let me = stage.join(1, CORNER);
    let rename = || Command::Rename { name: "é".repeat(MAX_NAME_BYTES) };
    let name = |stage: &Stage| stage.get(me).public().player().unwrap().name.clone();

    assert_eq!(stage.during(|world| world.command(me, rename())), Some(Ok(Reply::Forbidden)));
    assert_eq!(name(&stage), "");
    assert_eq!(stage.during(|world| world.backend_command(me, rename())), Some(Ok(Reply::Renamed)));
    assert_eq!(name(&stage), "é".repeat(MAX_NAME_BYTES / 2));
}
