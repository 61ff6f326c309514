//! The ways in which a session ends. Each travels as the code of a QUIC close.

/// The most bytes of text in a [`Farewell`].
const MAX_FAREWELL_BYTES: usize = 512;

/// Why a session ends, when a close code cannot say it all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Farewell {
    /// The reason.
    pub reason: DisconnectReason,
    /// For the player to read. It may be empty.
    pub text: String,
    /// When a ban ends, if it does.
    pub until_unix_ms: Option<u64>,
}

impl Farewell {
    /// Keeps as many whole characters of the text as fit 512 bytes.
    pub fn new(reason: DisconnectReason, text: &str, until_unix_ms: Option<u64>) -> Farewell {
        let text = text[..text.floor_char_boundary(MAX_FAREWELL_BYTES)].to_owned();
        Farewell { reason, text, until_unix_ms }
    }
}

macro_rules! reasons {
    ($($(#[$doc:meta])* $code:literal $variant:ident $name:literal $text:literal,)*) => {
        /// Why a session ended.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
        #[non_exhaustive]
        pub enum DisconnectReason {
            $($(#[$doc])* #[doc = $text] #[error($text)] $variant,)*
        }

        impl DisconnectReason {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its number on the wire.
            #[doc(hidden)]
            pub fn code(self) -> u32 {
                match self { $(Self::$variant => $code,)* }
            }

            /// The reason with this number.
            #[doc(hidden)]
            pub fn from_code(code: u64) -> Self {
                match code { $($code => Self::$variant,)* _ => Self::Unknown }
            }

            /// Its name in metrics and logs.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}

reasons! {
    0 Unknown "unknown" "the server gave a reason that this client does not know",
    1 Left "left" "the player logged out",
    2 BadToken "bad_token" "the login token is malformed or not signed by a trusted key",
    3 TokenExpired "token_expired" "the login token has expired",
    4 UpdateRequired "update_required" "the client is too old for the server, or is of another game",
    5 MapMismatch "map_mismatch" "the client's map differs from the server's, or did not load",
    6 Replaced "replaced" "the player logged in from somewhere else",
    7 Full "full" "the server has no room, not even in its login queue",
    8 TooSlow "too_slow" "the client fell too far behind with reliable data",
    9 Flood "flood" "the client sent far more than the protocol allows",
    10 Malformed "malformed" "a reliable message could not be decoded",
    11 Quarantined "quarantined" "the player's entity harmed its zone and was set aside",
    12 Silent "silent" "the gateway heard nothing from the client for too long",
    13 Unavailable "unavailable" "the gateway cannot reach the store",
    14 Moved "moved" "the session goes on over another connection",
    15 Unreachable "unreachable" "no gateway answered in time",
    16 Untrusted "untrusted" "the gateway's certificate is not trusted",
    17 Kicked "kicked" "an operator ended the login",
    18 Banned "banned" "an operator has banned the player",
    19 Refused "refused" "the game refused the login",
    20 Ended "ended" "the game ended the session",
    21 Deleted "deleted" "an operator has deleted the player",
    22 ServerOutdated "server_outdated" "the server is older than any that this client can play on",
}

impl DisconnectReason {
    /// Whether the reason is temporary, so that a client reconnects by itself.
    #[doc(hidden)]
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Silent | Self::Unavailable | Self::Moved | Self::Unreachable)
    }
}
