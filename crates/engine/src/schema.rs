//! What follows from the layout of a game's types.

use zoneweave::codec::Schema;
use zoneweave::{Game, State};

/// Hashes the game's name, its client version and the layout of every type that a client sends or receives.
pub fn fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::default();
    schema.word(G::NAME);
    // Recordings hold fingerprints, and those of version 1 do not include the number.
    if G::CLIENT_VERSION != 1 {
        schema.word(&G::CLIENT_VERSION.to_string());
    }
    G::Input::describe(&mut schema);
    G::Predicted::describe(&mut schema);
    G::Public::describe(&mut schema);
    G::Private::describe(&mut schema);
    G::Command::describe(&mut schema);
    G::Reply::describe(&mut schema);
    G::Event::describe(&mut schema);
    schema.fingerprint()
}

/// As [`fingerprint`], with the types that stay on the server too. A full-sync client and a replay step
/// a world of their own, so they must agree on those.
pub fn whole_fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::default();
    schema.word(&fingerprint::<G>().to_string());
    <(G::Hidden, G::Mail)>::describe(&mut schema);
    schema.fingerprint()
}

/// Whether a hook can make a state or a reply of any depth, so that each must be checked.
pub(crate) fn is_recursive<G: Game>() -> bool {
    let mut schema = Schema::default();
    <((G::Predicted, G::Public), (G::Private, G::Hidden))>::describe(&mut schema);
    <(G::Mail, G::Reply)>::describe(&mut schema);
    schema.is_recursive()
}
