//! The forms of commands, inputs and replies, between builds that speak different versions.

use zoneweave::State;
use zoneweave::codec::{self, ClientVersion, DecodeError};
use zoneweave_engine::ClientVersions;
use zoneweave_wire::forms::{ClientLink, ClientRange, FormWriter, Unsendable};
use zoneweave_wire::{
    DisconnectReason, Farewell, MAX_COMMAND, MAX_COMMAND_FORMS, MAX_INPUT, MAX_INPUT_FORMS,
    MAX_VERSIONS_BYTES,
};

/// Each version from 2 to 6 moves the bits of `Text`.
#[derive(State, Clone, Debug, PartialEq)]
enum Act {
    #[state(since = 2)]
    Two,
    #[state(since = 3)]
    Three,
    #[state(since = 4)]
    Four,
    #[state(since = 5)]
    Five,
    #[state(since = 6)]
    Six,
    Text(Vec<u8>),
    #[state(until = 3)]
    Old,
    Give {
        count: u8,
        #[state(since = 4)]
        wrapped: bool,
    },
    #[state(backend)]
    Mint,
}

const CLIENT: ClientRange = ClientRange { oldest: 1, newest: 64 };

/// What a build says of itself if each version's fingerprint is its number.
fn versions(oldest: u32, newest: u32) -> Vec<u8> {
    codec::to_wire(&(oldest, Vec::from_iter((oldest..=newest).map(u64::from))))
}

fn agree(node: [u32; 2], client: &[u8]) -> Result<ClientLink, DisconnectReason> {
    let node: ClientVersions = codec::from_wire(&versions(node[0], node[1])).unwrap();
    ClientLink::agree(&node, client)
}

fn link(version: u32) -> ClientLink {
    agree([1, version], &versions(CLIENT.oldest, CLIENT.newest)).unwrap()
}

/// The versions from 1 to 7 that can read a command.
fn readers(act: &Act) -> Vec<u32> {
    let body = FormWriter::of::<Act>(CLIENT).command(act).unwrap();
    assert!(body.len() <= MAX_COMMAND_FORMS);
    let reads = |version: &u32| {
        let read = link(*version).read_command::<Act>(&body).unwrap();
        read.inspect(|read| assert_eq!(read, act)).is_some()
    };
    (1..=7).filter(reads).collect()
}

#[test]
fn a_link_has_the_lower_version_or_a_reason() {
    let outcome = |client: &[u8]| agree([3, 5], client).map(|link| link.version().0);
    assert_eq!([versions(1, 4), versions(5, 9)].map(|client| outcome(&client)), [Ok(4), Ok(5)]);
    assert_eq!(outcome(&versions(1, 2)), Err(DisconnectReason::UpdateRequired));
    assert_eq!(outcome(&versions(6, 7)), Err(DisconnectReason::ServerOutdated));
    assert_eq!(
        outcome(&codec::to_wire(&(4u32, vec![0u64]))),
        Err(DisconnectReason::UpdateRequired)
    );
    assert_eq!(outcome(&[]), Err(DisconnectReason::Malformed));
    assert!(codec::to_wire(&(u32::MAX, vec![u64::MAX; 64])).len() <= MAX_VERSIONS_BYTES);
}

#[test]
fn a_command_is_read_whole_or_not_at_all() {
    assert_eq!(readers(&Act::Text(vec![1])), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(readers(&Act::Five), [5, 6, 7]);
    assert_eq!(readers(&Act::Old), [1, 2]);
    assert_eq!(readers(&Act::Give { count: 1, wrapped: false }), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(readers(&Act::Give { count: 1, wrapped: true }), [4, 5, 6, 7]);
    assert_eq!(FormWriter::of::<Act>(CLIENT).command(&Act::Mint), Err(Unsendable::NoForm));
}

#[test]
fn a_large_command_keeps_its_newest_forms() {
    assert_eq!(readers(&Act::Text(vec![7; MAX_COMMAND - 8])), [4, 5, 6, 7]);
    let too_large = FormWriter::of::<Act>(CLIENT).command(&Act::Text(vec![7; MAX_COMMAND]));
    assert_eq!(too_large, Err(Unsendable::TooLarge));
}

#[test]
fn an_input_is_read_in_the_layouts_beside_its_links_if_those_fit() {
    let readers = |bytes: usize| {
        let input = Act::Text(vec![7; bytes]);
        let body = FormWriter::of::<Act>(CLIENT).input(&input, ClientVersion(3))?;
        assert!(body.len() <= MAX_INPUT_FORMS);
        let reads = |version: &u32| link(*version).read_input(&body) == Ok(Some(input.clone()));
        Some(Vec::from_iter((1..=7).filter(reads)))
    };
    assert_eq!(
        [2, MAX_INPUT - 2, MAX_INPUT].map(readers),
        [Some(vec![2, 3, 4]), Some(vec![3]), None]
    );
}

#[test]
fn a_reply_names_its_version() {
    let read = |version, act| Some(CLIENT.read_reply::<Act>(&link(version).write_reply(act)?));
    assert_eq!([read(1, Act::Old), read(3, Act::Old)], [Some(Ok(Act::Old)), None]);
    assert_eq!(read(64, Act::Six), Some(Ok(Act::Six)));
}

#[test]
fn no_body_makes_a_backend_variant_or_a_panic() {
    let single = agree([1, 6], &versions(6, 6)).unwrap();
    for bytes in (0..=u16::MAX).map(u16::to_le_bytes) {
        for (link, body) in [(single, &bytes[..1]), (link(64), &bytes[..])] {
            assert_ne!(link.read_command(body), Ok(Some(Act::Mint)));
        }
    }
    let long = codec::to_wire_at(&Act::Text(vec![0; MAX_INPUT]), ClientVersion(6));
    assert_eq!(single.read_input::<Act>(&long), Err(DecodeError::TooLarge));
}

#[test]
fn a_farewell_is_cut_between_characters() {
    assert_eq!(
        Farewell::new(DisconnectReason::Ended, &"€".repeat(200), None).text,
        "€".repeat(170)
    );
}
