//! Login tokens, as JWTs that any backend can issue.
//!
//! `sub` is the player's number, as a decimal string or a JSON number, and `exp` is required.
//! `name`, `data` and `nbf` are optional. Other claims, `aud` among them, are ignored.

#[cfg(test)]
mod tests;

use std::time::Duration;

use jsonwebtoken::{DecodingKey, Header, Validation, get_current_timestamp};
use serde::{Deserialize, Serialize};
use zoneweave::{Login, PlayerId};
use zoneweave_cluster::Doorman;
use zoneweave_store::Ticket;
use zoneweave_wire::DisconnectReason;

use crate::{SigningKey, VerifyingKey};

/// A longer token is refused unread.
const MAX_TOKEN_BYTES: usize = 8 << 10;
const MAX_NAME_BYTES: usize = 256;
const MAX_DATA_BYTES: usize = 4 << 10;

#[derive(Serialize, Deserialize)]
struct Claims<Seconds> {
    sub: Subject,
    exp: Seconds,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Subject {
    Text(String),
    Number(u64),
}

/// Admits tokens that any one of its keys has signed.
pub struct Jwt {
    keys: Vec<(DecodingKey, Validation)>,
}

impl Jwt {
    /// Give it the old key and the new one while keys are being changed.
    pub fn new(keys: Vec<VerifyingKey>) -> Jwt {
        let with_rules = |VerifyingKey { key, algorithm }| {
            let mut rules = Validation::new(algorithm);
            // Expiry is judged in `verify`, as the library's leeway is wanted for `nbf` alone.
            (rules.validate_exp, rules.validate_nbf, rules.validate_aud) = (false, true, false);
            (key, rules)
        };
        Jwt { keys: keys.into_iter().map(with_rules).collect() }
    }

    fn read(&self, token: &str) -> Option<(Login, f64)> {
        let claims: Claims<f64> = self.keys.iter().find_map(|(key, rules)| {
            let decoded = jsonwebtoken::decode(token, key, rules);
            Some(decoded.inspect_err(|error| tracing::debug!(%error, "token refused")).ok()?.claims)
        })?;
        let player = match claims.sub {
            Subject::Number(number) => number,
            // "7" and "007" may be two accounts to their issuer, and must not share a player.
            Subject::Text(text) => text.parse().ok().filter(|n: &u64| n.to_string() == text)?,
        };
        let (name, data) = (claims.name.unwrap_or_default(), claims.data.unwrap_or_default());
        let login = Login::new(PlayerId(player), name, data);
        check_sizes(&login).ok().map(|()| (login, claims.exp))
    }
}

impl Doorman for Jwt {
    fn verify(&mut self, token: &str, resuming: bool) -> Result<Login, DisconnectReason> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(DisconnectReason::BadToken);
        }
        let (login, expires_s) = self.read(token.trim()).ok_or(DisconnectReason::BadToken)?;
        if !resuming && expires_s <= get_current_timestamp() as f64 {
            return Err(DisconnectReason::TokenExpired);
        }
        Ok(login)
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
    /// A gateway would refuse it.
    #[error("the {0} is over its limit of {1} bytes")]
    TooLong(&'static str, usize),
    /// The key does not work.
    #[error("cannot sign with this key: {0}")]
    Key(String),
}

/// Makes a token that is good for `lifetime`, rounded down to whole seconds.
pub fn sign(key: &SigningKey, login: &Login, lifetime: Duration) -> Result<String, SignError> {
    check_sizes(login)?;
    let optional = |text: &String| (!text.is_empty()).then(|| text.clone());
    let claims = Claims {
        sub: Subject::Text(login.player.0.to_string()),
        exp: get_current_timestamp().saturating_add(lifetime.as_secs()),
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

fn check_size(what: &'static str, text: &str, most_bytes: usize) -> Result<(), SignError> {
    if text.len() > most_bytes { Err(SignError::TooLong(what, most_bytes)) } else { Ok(()) }
}
