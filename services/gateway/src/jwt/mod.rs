//! Login tokens, as JWTs that any backend can issue.
//!
//! `sub` is the player's number, as a decimal string or a JSON number, and `exp` is required.
//! `name`, `data` and `nbf` are optional. `aud` and `iss` must be as [`Parties`] says, and other
//! claims are ignored.

mod parties;
mod refusals;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use jsonwebtoken::{DecodingKey, Header, Validation, get_current_timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use zoneweave::{Login, PlayerId};
use zoneweave_cluster::Authenticator;
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

pub use self::parties::Parties;
use self::refusals::{LogLimiter, Refusal};
use crate::{SigningKey, VerifyingKey};

/// A longer token is refused unread.
const MAX_TOKEN_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 256;
const MAX_DATA_BYTES: usize = 4 << 10;

/// An absent claim is read as `Null` rather than as a parse error, so that the refusal can name it.
#[derive(Serialize, Deserialize)]
struct Claims {
    #[serde(default)]
    sub: Value,
    #[serde(default)]
    exp: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    aud: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    iss: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
}

/// Admits tokens that any one of its keys has signed.
pub struct Jwt {
    keys: Vec<(DecodingKey, Validation)>,
    parties: Parties,
    log: LogLimiter,
}

impl Jwt {
    /// Give it both the old key and the new one during a key rotation.
    pub fn new(keys: Vec<VerifyingKey>, parties: Parties) -> Jwt {
        let with_rules = |VerifyingKey { key, algorithm }| {
            let mut rules = Validation::new(algorithm);
            // `validate` checks `exp` and `aud` itself. The library's leeway is wanted for `nbf`
            // but not for `exp`, and the library accepts an empty `aud` list.
            (rules.validate_exp, rules.validate_nbf, rules.validate_aud) = (false, true, false);
            (key, rules)
        };
        Jwt {
            keys: keys.into_iter().map(with_rules).collect(),
            parties,
            log: LogLimiter::default(),
        }
    }

    fn validate(&self, token: &str, resuming: bool) -> Result<Login, Refusal> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refusal::TooLong);
        }
        let claims = self.signed_claims(token.trim())?;
        self.parties.check(&claims.aud, &claims.iss)?;
        let player = match &claims.sub {
            // Accept only the canonical spelling. The issuer may regard "7" and "007" as two
            // accounts, and they must not share a player.
            Value::String(text) => text.parse().ok().filter(|n: &u64| n.to_string() == *text),
            other => other.as_u64(),
        };
        let (name, data) = (claims.name.unwrap_or_default(), claims.data.unwrap_or_default());
        let login = Login::new(PlayerId(player.ok_or(Refusal::Subject)?), name, data);
        check_sizes(&login).map_err(|_| Refusal::LongClaim)?;
        let expires_s = claims.exp.as_f64().ok_or(Refusal::NoExpiry)?;
        if !resuming && expires_s <= get_current_timestamp() as f64 {
            return Err(Refusal::Expired);
        }
        Ok(login)
    }

    fn signed_claims(&self, token: &str) -> Result<Claims, Refusal> {
        for (key, rules) in &self.keys {
            match jsonwebtoken::decode(token, key, rules).map_err(Refusal::from) {
                Err(Refusal::Signature) => {}
                outcome => return outcome.map(|decoded| decoded.claims),
            }
        }
        Err(Refusal::Signature)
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
    let optional = |text: &String| (!text.is_empty()).then(|| text.clone());
    let [aud, iss] = parties.for_new_token();
    let claims = Claims {
        sub: login.player.0.to_string().into(),
        exp: get_current_timestamp().saturating_add(lifetime.as_secs()).into(),
        aud,
        iss,
        name: optional(&login.name),
        data: optional(&login.data),
    };
    let token = jsonwebtoken::encode(&Header::new(key.algorithm), &claims, &key.key)
        .map_err(|error| SignError::Key(error.to_string()))?;
    check_size("token", &token, MAX_TOKEN_BYTES).map(|()| token)
}

fn check_sizes(login: &Login) -> Result<(), SignError> {
    check_size("name", &login.name, MAX_NAME_BYTES)?;
    check_size("data", &login.data, MAX_DATA_BYTES)
}

fn check_size(what: &'static str, text: &str, max_bytes: usize) -> Result<(), SignError> {
    if text.len() > max_bytes { Err(SignError::TooLong(what, max_bytes)) } else { Ok(()) }
}
