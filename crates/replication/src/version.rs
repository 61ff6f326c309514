//! Names for the versions of state that a client has, or is being sent.

use zoneweave_wire::reliable::HeldState;

/// What a client has of an entity, or is sent for it, in one word. An odd tag holds the low bits of a
/// version's number. The even ones are the constants below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionTag(pub u32);

impl VersionTag {
    /// In view, and never yet sent.
    pub const UNSENT: VersionTag = VersionTag(0);
    /// Sent, and never yet acknowledged.
    pub const UNACKED: VersionTag = VersionTag(2);
    /// Out of view, and the client has not yet acknowledged the removal.
    pub const LEAVING: VersionTag = VersionTag(4);
    /// The net id is not in use.
    pub const VACANT: VersionTag = VersionTag(6);

    #[inline]
    pub fn of(version: u32) -> VersionTag {
        VersionTag(version << 1 | 1)
    }

    /// The number of the version that the tag holds, if any. `later` is the number of the same or a
    /// later version, and supplies the top bit.
    #[inline]
    pub fn version(self, later: u32) -> Option<u32> {
        let age = VersionTag::of(later).0.wrapping_sub(self.0) >> 1;
        (self.0 & 1 == 1).then(|| later.wrapping_sub(age))
    }

    /// Whether the entity is in view and the client may have nothing of it.
    #[inline]
    pub fn is_missing(self) -> bool {
        self == VersionTag::UNSENT || self == VersionTag::UNACKED
    }
}

/// The version of a state that a reliable message carries.
#[derive(Clone, Copy, Debug)]
pub enum StateVersion {
    /// The public state of the entity with this net id.
    Entity(u16, VersionTag),
    /// The client's own body and predicted state.
    Motion(u32),
    /// The client's private state.
    Private(u32),
}

impl StateVersion {
    pub fn state(self) -> HeldState {
        match self {
            StateVersion::Entity(net_id, _) => HeldState::Entity(net_id),
            StateVersion::Motion(_) => HeldState::Motion,
            StateVersion::Private(_) => HeldState::Private,
        }
    }

    pub fn of(state: HeldState, number: u32) -> StateVersion {
        match state {
            HeldState::Entity(net_id) => StateVersion::Entity(net_id, VersionTag::of(number)),
            HeldState::Motion => StateVersion::Motion(number),
            HeldState::Private => StateVersion::Private(number),
        }
    }
}
