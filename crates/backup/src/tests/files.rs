//! The format, and the files that are refused.

use std::fs;
use std::io::Write;

use zoneweave::internal::ZoneIdExt;
use zoneweave_cluster::RECORD_FORMAT;

use super::*;
use crate::format::{Encoder, Header, MAX_FRAME_BYTES, Zone};
use crate::{StagedFile, Tally};

/// A file with good checksums, whatever it holds.
pub fn forged(like: &[u8], edit: impl FnOnce(&mut Vec<Item>)) -> Vec<u8> {
    let (mut items, mut file) = (items(like), Vec::new());
    edit(&mut items);
    let mut encoder = Encoder::start(&mut file, decode(like).unwrap().header).unwrap();
    items.into_iter().for_each(|item| encoder.put(item).unwrap());
    encoder.finish().unwrap();
    file
}

#[test]
fn files_of_format_1_are_read() {
    assert_eq!(
        check(WORLD, BUILD).unwrap().tally,
        Tally { zones: 3, records: 9, players: 3, vacant: 0 }
    );
    assert!(check(PLAYER, BUILD).unwrap().is_player());
}

#[test]
fn a_file_that_is_cut_anywhere_or_has_any_bit_wrong_is_refused() {
    for file in [WORLD, PLAYER] {
        assert_fails(check(&file[..0], BUILD), "empty");
        (1..file.len()).for_each(|size| assert_fails(check(&file[..size], BUILD), "cut short"));
        for bit in 0..file.len() * 8 {
            let mut file = file.to_vec();
            file[bit / 8] ^= 1 << (bit % 8);
            let why = match bit {
                0..64 => "not a Zoneweave export",
                64 => "no format number",
                65 => "damaged",
                66..96 => "use a newer build",
                _ => "damaged",
            };
            assert_fails(check(&file[..], BUILD), why);
        }
        assert_fails(check(&[file, b"\n"].concat()[..], BUILD), "goes on after its end");
    }
}

#[test]
fn frames_that_are_out_of_place_are_refused_though_their_checksums_are_good() {
    let edits: [fn(&mut Vec<Item>); 7] = [
        |items| drop(items.remove(0)),
        |items| items.insert(1, items[1].clone()),
        |items| items.swap(1, 2),
        |items| items.push(items[0].clone()),
        |items| items[0] = Item::Zone(Zone { id: 0, epoch: 0, ..Zone::default() }),
        |items| *items = vec![Item::Zone(Zone { id: 3, epoch: 1, ..Zone::default() })],
        |all| all.extend(items(PLAYER)),
    ];
    for edit in edits {
        assert_fails(check(&forged(WORLD, edit)[..], BUILD), "misplaced");
    }
}

#[test]
fn an_instance_is_refused_unless_it_has_a_home_of_its_own() {
    let check_zones = |zones: &[(ZoneId, Option<ZoneId>, bool)]| {
        let (mut file, header) = (Vec::new(), decode(WORLD).unwrap().header);
        let mut encoder = Encoder::start(&mut file, Header { last_instance: 3, ..header }).unwrap();
        for &(ZoneId(id), home, rests) in zones {
            let home = home.map(|home| home.0);
            encoder.put(Item::Zone(Zone { id, epoch: 1, home, rests })).unwrap();
        }
        encoder.finish().unwrap();
        check(&file[..], BUILD)
    };
    let [first, second, third] = [1, 2, 3].map(ZoneId::of_instance);
    let partition = |number| (ZoneId::of_partition(number), None, false);
    check_zones(&[(first, None, true), (third, Some(second), false), partition(15)]).unwrap();
    for zones in [
        &[(first, None, true), (third, Some(first), false)][..],
        &[(second, Some(third), false)],
        &[(second, Some(first), true)],
        &[(second, Some(ZoneId(0)), false)],
        &[(ZoneId(0), None, true)],
        &[partition(16)],
    ] {
        assert_fails(check_zones(zones), "misplaced");
    }
}

#[test]
fn a_file_of_another_game_or_of_a_newer_build_is_refused() {
    assert_fails(check(WORLD, Build { game: "chess", ..BUILD }), "\"relic\", not \"chess\"");
    let older = |version, size| Build { rank: SaveRank { version, size }, ..BUILD };
    assert_fails(check(WORLD, older(1, 10)), "save version 2, and this build reads up to 1");
    assert_fails(check(WORLD, older(2, 9)), "saves more than this one");
    let newer = forged(PLAYER, |items| {
        let Item::Player(player) = &mut items[0] else { panic!() };
        player.record_format = RECORD_FORMAT + 1;
    });
    assert_fails(check(&newer[..], BUILD), &format!("record format {}", RECORD_FORMAT + 1));
}

#[test]
fn a_frame_past_the_limit_is_neither_written_nor_read() {
    let mut encoder = Encoder::start(std::io::sink(), Default::default()).unwrap();
    let world = vec![0; MAX_FRAME_BYTES].into();
    let header = Header { world, ..Default::default() };
    assert_fails(encoder.put(Item::Header(header)), "holds none over");
    let file = [&WORLD[..12], &(MAX_FRAME_BYTES as u32 + 1).to_le_bytes()].concat();
    assert_fails(check(&file[..], BUILD), "longer than the limit");
}

#[test]
fn a_file_gets_its_name_only_when_it_is_kept_and_never_takes_another_files() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("world");
    let [first, second] = ["first", "second"].map(|text| {
        let file = StagedFile::create(&path).unwrap();
        file.writer().write_all(text.as_bytes()).unwrap();
        file
    });
    assert!(!path.exists());
    first.keep().unwrap();
    assert!(second.keep().is_err());
    assert_fails(StagedFile::create(&path).map(drop), "exists already");
    assert_eq!(fs::read_to_string(&path).unwrap(), "first");
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}
