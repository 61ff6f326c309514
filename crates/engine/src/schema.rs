//! What follows from the layout of a game's types.

use zoneweave::codec::{ClientVersion, Schema};
use zoneweave::{Game, State};

/// The most client versions that one build speaks.
pub const MAX_CLIENT_VERSIONS: u32 = 64;

/// The client versions that a build speaks. Each end of a link tells the other its own.
#[derive(State, Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientVersions {
    oldest: u32,
    /// One for each version from the oldest on.
    fingerprints: Vec<u64>,
}

/// Why two builds have no client version in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disagreement {
    /// The other build's newest version is below this one's oldest.
    OtherTooOld,
    /// The other build's oldest version is above this one's newest.
    OtherTooNew,
    /// The builds have different types under one version, or are of different games.
    Layout,
}

impl ClientVersions {
    /// Those of this build of a game.
    pub fn of<G: Game>() -> ClientVersions {
        const {
            assert!(
                1 <= G::OLDEST_CLIENT_VERSION
                    && G::OLDEST_CLIENT_VERSION <= G::CLIENT_VERSION
                    && G::CLIENT_VERSION < u32::MAX - 1
                    && G::CLIENT_VERSION - G::OLDEST_CLIENT_VERSION < MAX_CLIENT_VERSIONS,
                "OLDEST_CLIENT_VERSION must be from 1 to CLIENT_VERSION, and at most 63 below it"
            );
        }
        let versions = G::OLDEST_CLIENT_VERSION..=G::CLIENT_VERSION;
        let fingerprints = versions.map(|n| fingerprint_at::<G>(n, ClientVersion(n))).collect();
        ClientVersions { oldest: G::OLDEST_CLIENT_VERSION, fingerprints }
    }

    /// The oldest that the build speaks.
    pub fn oldest(&self) -> ClientVersion {
        ClientVersion(self.oldest)
    }

    /// The build's own.
    pub fn newest(&self) -> ClientVersion {
        let later = u32::try_from(self.fingerprints.len().saturating_sub(1)).unwrap_or(u32::MAX);
        ClientVersion(self.oldest.saturating_add(later))
    }

    /// The fingerprint of a version, if the build speaks it.
    pub fn fingerprint(&self, version: ClientVersion) -> Option<u64> {
        self.fingerprints.get(version.0.checked_sub(self.oldest)? as usize).copied()
    }

    /// The version that a link speaks: the lower of the two builds' own. `other` may be anything.
    pub fn agree(&self, other: &ClientVersions) -> Result<ClientVersion, Disagreement> {
        let version = self.newest().min(other.newest());
        match (self.fingerprint(version), other.fingerprint(version)) {
            _ if other.fingerprints.is_empty() => Err(Disagreement::Layout),
            (Some(own), Some(others)) if own == others => Ok(version),
            (Some(_), Some(_)) => Err(Disagreement::Layout),
            (None, _) => Err(Disagreement::OtherTooOld),
            (_, None) => Err(Disagreement::OtherTooNew),
        }
    }
}

/// Hashes the game's name, its client version and the layout of every type that a client of that version
/// sends or receives.
pub fn fingerprint<G: Game>() -> u64 {
    fingerprint_at::<G>(G::CLIENT_VERSION, ClientVersion(G::CLIENT_VERSION))
}

fn fingerprint_at<G: Game>(number: u32, layout: ClientVersion) -> u64 {
    let mut schema = Schema::at(layout);
    schema.word(G::NAME);
    // Recordings hold fingerprints, and those of version 1 do not include the number.
    if number != 1 {
        schema.word(&number.to_string());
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

/// As [`fingerprint`], with all that stays on the server too. A replay steps a world of its own, so it
/// must agree on that.
pub fn whole_fingerprint<G: Game>() -> u64 {
    let mut schema = Schema::default();
    schema.word(&fingerprint_at::<G>(G::CLIENT_VERSION, ClientVersion::ALL).to_string());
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
