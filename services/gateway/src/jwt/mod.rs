//! Login tokens, as JWTs that any backend can issue.
//!
//! `sub`, or the claim that [`Parties`] names, is the player's number, as a decimal string or a JSON
//! number. `exp` is required, and `name`, `data` and `nbf` are optional. `aud` and `iss` must be as
//! [`Parties`] says. The game is shown every claim.

mod key_set;
mod parties;
mod published;
mod refusals;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use jsonwebtoken::{Algorithm, Header, Validation, get_current_timestamp};
use serde_json::{Map, Value};
use zoneweave::{Login, PlayerId};
use zoneweave_cluster::Authenticator;
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

pub use self::key_set::{KeySet, KeySetError};
pub use self::parties::Parties;
pub use self::published::PublishedKeys;
use self::refusals::{LogLimiter, Refusal};
use crate::{SigningKey, VerifyingKey};

/// A longer token is refused unread.
const MAX_TOKEN_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 256;
const MAX_DATA_BYTES: usize = 4 << 10;
/// For all names and values, as the game sees them. A number can be longer there than in the token.
const MAX_CLAIMS_BYTES: usize = 8 << 10;

type Claims = Map<String, Value>;

/// Admits tokens that any one of its keys has signed.
pub struct Jwt {
    keys: Vec<VerifyingKey>,
    published: Option<PublishedKeys>,
    parties: Parties,
    log: LogLimiter,
}

impl Jwt {
    /// Give it both the old key and the new one during a key rotation.
    pub fn new(keys: Vec<VerifyingKey>, parties: Parties) -> Jwt {
        Jwt { keys, published: None, parties, log: LogLimiter::default() }
    }

    /// Also admits tokens that an identity provider's keys have signed.
    pub fn with_published(self, published: Option<PublishedKeys>) -> Jwt {
        Jwt { published, ..self }
    }

    fn validate(&self, token: &str, resuming: bool) -> Result<Login, Refusal> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refusal::TooLong);
        }
        let claims = self.signed_claims(token.trim())?;
        let claim = |name: &str| claims.get(name).unwrap_or(&Value::Null);
        let text = |name| match claim(name) {
            Value::Null => Ok(""),
            other => other.as_str().ok_or(Refusal::Malformed),
        };
        self.parties.check(claim("aud"), claim("iss"))?;
        let player = match claim(&self.parties.player_claim) {
            // Accept only the canonical spelling. The issuer may regard "7" and "007" as two
            // accounts, and they must not share a player.
            Value::String(text) => text.parse().ok().filter(|n: &u64| n.to_string() == *text),
            other => other.as_u64(),
        };
        let player = player.ok_or_else(|| Refusal::Player(self.parties.player_claim.clone()))?;
        let login = Login::new(PlayerId(player), text("name")?, text("data")?);
        let login = claims.iter().fold(login, |login, (name, value)| match value {
            Value::String(text) => login.with_claim(name, text),
            other => login.with_claim(name, other.to_string()),
        });
        check_sizes(&login).map_err(|_| Refusal::LongClaim)?;
        let expires_s = claim("exp").as_f64().ok_or(Refusal::NoExpiry)?;
        if !resuming && expires_s <= get_current_timestamp() as f64 {
            return Err(Refusal::Expired);
        }
        Ok(login)
    }

    fn signed_claims(&self, token: &str) -> Result<Claims, Refusal> {
        let Header { kid, alg, .. } = &jsonwebtoken::decode_header(token)?;
        let can_be_published = [Algorithm::EdDSA, Algorithm::ES256, Algorithm::RS256].contains(alg);
        let published = self.published.as_ref().filter(|_| can_be_published);
        let named = published.and_then(|keys| keys.find(kid.as_deref(), *alg));
        for VerifyingKey { key, algorithm } in named.iter().chain(&self.keys) {
            let mut rules = Validation::new(*algorithm);
            // `validate` checks `exp` and `aud` itself. The library's leeway is wanted for `nbf`
            // but not for `exp`, and the library accepts an empty `aud` list.
            (rules.validate_exp, rules.validate_nbf, rules.validate_aud) = (false, true, false);
            match jsonwebtoken::decode(token, key, &rules).map_err(Refusal::from) {
                Err(Refusal::Signature) => {}
                outcome => return outcome.map(|decoded| decoded.claims),
            }
        }
        // With no `kid`, a wrong signature is the only sign that the provider has changed its key.
        match published.filter(|_| named.is_none() || kid.is_none()) {
            Some(keys) => Err(keys.want(Instant::now(), kid.as_deref())),
            None => Err(Refusal::Signature),
        }
    }
}

impl Authenticator for Jwt {
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason> {
        self.validate(token, resuming).map_err(|refusal| {
            if let Some(unlogged) = self.log.admit(Instant::now(), &refusal) {
                tracing::warn!(unlogged, "refused a login token: {refusal}");
            }
            match refusal {
                Refusal::Expired => DisconnectReason::TokenExpired,
                Refusal::AwaitingKey => DisconnectReason::Unavailable,
                _ => DisconnectReason::BadToken,
            }
        })
    }

    fn ticket(&mut self) -> Ticket {
        let mut ticket = Ticket::default();
        getrandom::fill(&mut ticket).expect("TLS has already drawn on the system's randomness");
        ticket
    }
}

/// Why a token was not made.
#[derive(Debug, thiserror::Error)]
pub enum SignError {
    /// A claim, or the whole token, is longer than a gateway accepts.
    #[error("the {0} is over its limit of {1} bytes")]
    TooLong(&'static str, usize),
    /// The key does not work.
    #[error("cannot sign with this key: {0}")]
    Key(String),
}

/// Makes a token that is good for `lifetime`, rounded down to whole seconds.
pub fn sign(
    key: &SigningKey,
    parties: &Parties,
    login: &Login,
    lifetime: Duration,
) -> Result<String, SignError> {
    check_sizes(login)?;
    let optional = |text: &String| Value::from((!text.is_empty()).then(|| text.clone()));
    let [aud, iss] = parties.for_new_token();
    let claims = [
        (&*parties.player_claim, login.player.0.to_string().into()),
        ("exp", get_current_timestamp().saturating_add(lifetime.as_secs()).into()),
        ("aud", aud),
        ("iss", iss),
        ("name", optional(&login.name)),
        ("data", optional(&login.data)),
    ];
    let others = login.claims().map(|(name, value)| (name, Value::from(value)));
    let claims = others.chain(claims).filter(|(_, value)| !value.is_null());
    let claims = Claims::from_iter(claims.map(|(name, value)| (name.into(), value)));
    let token = jsonwebtoken::encode(&Header::new(key.algorithm), &claims, &key.key)
        .map_err(|error| SignError::Key(error.to_string()))?;
    check_size("token", &token, MAX_TOKEN_BYTES).map(|()| token)
}

fn check_sizes(login: &Login) -> Result<(), SignError> {
    check_size("name", &login.name, MAX_NAME_BYTES)?;
    check_size("data", &login.data, MAX_DATA_BYTES)?;
    let claims = String::from_iter(login.claims().flat_map(|(name, value)| [name, value]));
    check_size("set of claims", &claims, MAX_CLAIMS_BYTES)
}

fn check_size(what: &'static str, text: &str, max_bytes: usize) -> Result<(), SignError> {
    if text.len() > max_bytes { Err(SignError::TooLong(what, max_bytes)) } else { Ok(()) }
}
