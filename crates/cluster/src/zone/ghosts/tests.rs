use zoneweave::ZoneId;
use zoneweave_proto::GhostFrame;

use super::owners::{Claim, GhostOwners};
use super::{GhostMirrors, Shown};
use crate::SECOND;
use crate::zone::residents::Residents;
use crate::zone::tests::{ANN, Bench, EAST, WEST};
use crate::zone::world::AnyWorld;

/// The first frame of a zone that has one player near its border.
fn frame_with_ann() -> GhostFrame {
    let mut west = Bench::new(WEST);
    west.add_player(ANN, &mut Residents::default());
    west.finish_tick();
    let (ghosts, world) = (west.ghosts.as_mut().unwrap(), west.world.engine().public_world());
    let shown = Shown { world, events: &[], moves: |_| 0, concealed: &|_| false, sight_mm: &|_| 0 };
    ghosts.send_frames(shown, false, &mut west.peers, &mut west.cx);
    west.messages().remove(0).ghosts.unwrap()
}

/// Applies what is due, and says whether the player is then a ghost.
fn apply(east: &mut Bench, mirrors: &mut GhostMirrors<u32>) -> bool {
    let (ghosts, world) =
        (east.ghosts.as_mut().unwrap(), east.world.engine_mut().public_world_mut());
    ghosts.apply_frames(mirrors, world, false, &mut east.peers, &mut east.cx);
    ghosts.check_invariants();
    east.finish_tick();
    east.begin_next_tick();
    east.world.is_visible(ANN.into())
}

#[test]
fn a_ghost_appears_on_the_tick_after_its_frame_and_goes_when_its_zone_falls_silent() {
    let (mut east, mut mirrors) = (Bench::new(EAST), GhostMirrors::new());
    east.ghosts.as_mut().unwrap().handle_peer(
        WEST,
        Some(frame_with_ann()),
        false,
        &mut east.peers,
        &mut east.cx,
    );
    assert!(!apply(&mut east, &mut mirrors));
    assert!(apply(&mut east, &mut mirrors));
    assert_eq!(east.ghosts.as_ref().unwrap().owners().owner(ANN.into()), Some(WEST));

    east.cx.advance_to(east.cx.now_us() + 7 * SECOND);
    assert!(!apply(&mut east, &mut mirrors));
}

#[test]
fn a_gap_in_the_frames_has_the_feed_started_over() {
    let mut east = Bench::new(EAST);
    for number in [0, 2] {
        let frame = GhostFrame { number, ..frame_with_ann() };
        east.ghosts.as_mut().unwrap().handle_peer(
            WEST,
            Some(frame),
            false,
            &mut east.peers,
            &mut east.cx,
        );
    }
    apply(&mut east, &mut GhostMirrors::new());
    assert!(east.messages()[0].ghost_reset);
}

#[test]
fn the_claim_with_more_moves_wins() {
    let mut owners = GhostOwners::default();
    let claims = [(1, 2), (2, 1), (3, 3)];
    let accepted =
        claims.map(|(zone, moves)| owners.claim(ANN.into(), Claim { zone: ZoneId(zone), moves }));
    assert_eq!((accepted, owners.owner(ANN.into())), ([true, false, true], Some(ZoneId(3))));
}
