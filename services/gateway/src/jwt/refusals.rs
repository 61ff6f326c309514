//! Why a token is refused, and how often that is logged. A client is told only `bad_token` or
//! `token_expired`, so the log is where a studio learns the cause.

use std::collections::HashMap;
use std::mem::{Discriminant, discriminant};
use std::time::{Duration, Instant};

use jsonwebtoken::errors::ErrorKind;

/// Each cause is logged at most this often. Each has its own limit, so that a flood of junk tokens
/// cannot hide other causes.
const LOG_EVERY: Duration = Duration::from_secs(10);

/// Why a token was refused. These are logged, so no variant holds the token, or any text whose
/// signature has not been checked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("it is over 8 KiB")]
    TooLong,
    #[error("it is not a JWT, or one of its claims has the wrong type")]
    Malformed,
    #[error("none of the gateway's token keys signed it")]
    Signature,
    #[error("its key is not among those of --token-jwks, so its client is to try again")]
    AwaitingKey,
    #[error("--token-jwks has no key with its `kid` and `alg`")]
    UnknownKey,
    #[error("its `{0}` is not a player's number (--token-player-claim)")]
    Player(String),
    #[error("it has no `exp`, or one that is not a number of seconds")]
    NoExpiry,
    #[error("its `exp` has passed")]
    Expired,
    #[error("its `nbf` has not come")]
    Early,
    #[error("its `aud` is {0}, which --token-audience does not list")]
    Audience(String),
    #[error("its `iss` is {0}, which --token-issuer does not list")]
    Issuer(String),
    #[error("its `name` is over 256 bytes, its `data` over 4 KiB, or all its claims over 8 KiB")]
    LongClaim,
}

impl From<jsonwebtoken::errors::Error> for Refusal {
    fn from(error: jsonwebtoken::errors::Error) -> Refusal {
        match error.kind() {
            ErrorKind::InvalidToken
            | ErrorKind::InvalidClaimFormat(_)
            | ErrorKind::Base64(_)
            | ErrorKind::Json(_)
            | ErrorKind::Utf8(_) => Refusal::Malformed,
            ErrorKind::MissingRequiredClaim(_) => Refusal::NoExpiry,
            ErrorKind::ImmatureSignature => Refusal::Early,
            _ => Refusal::Signature,
        }
    }
}

/// For each cause, when it was last logged, and how many have not been logged since.
#[derive(Default)]
pub struct LogLimiter(HashMap<Discriminant<Refusal>, (Instant, u64)>);

impl LogLimiter {
    /// `None` if this refusal is not to be logged. Otherwise, how many with the same cause went
    /// unlogged before it.
    pub fn admit(&mut self, now: Instant, refusal: &Refusal) -> Option<u64> {
        match self.0.get_mut(&discriminant(refusal)) {
            Some((logged, unlogged)) if now < *logged + LOG_EVERY => {
                *unlogged += 1;
                None
            }
            _ => Some(self.0.insert(discriminant(refusal), (now, 0)).map_or(0, |(_, count)| count)),
        }
    }
}
