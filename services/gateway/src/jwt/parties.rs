//! Who issues tokens (`iss`) and whom they are for (`aud`), as in RFC 7519, 4.1.1 and 4.1.3,
//! and which claim names the player.

use serde_json::Value;

use super::refusals::Refusal;

/// A log line shows at most this many characters of a claim.
const SHOWN_CHARS: usize = 200;

/// The values that each claim may have. `None` stands for a token without the claim. New tokens
/// get the first of each list.
#[derive(Clone, Debug)]
pub struct Parties {
    /// For `aud`.
    pub audiences: Vec<Option<String>>,
    /// For `iss`.
    pub issuers: Vec<Option<String>>,
    /// The name of the claim that holds the player's number.
    pub player_claim: String,
}

/// By default a token may have neither claim: one that names an audience or an issuer may be meant
/// for another service that shares the key.
impl Default for Parties {
    fn default() -> Parties {
        Parties { audiences: vec![None], issuers: vec![None], player_claim: "sub".into() }
    }
}

impl Parties {
    /// A claim that is absent is `Null`.
    pub(super) fn check(&self, aud: &Value, iss: &Value) -> Result<(), Refusal> {
        let is_ours = match aud {
            Value::Array(list) => {
                list.iter().any(|one| one.is_string() && has(&self.audiences, one))
            }
            one => has(&self.audiences, one),
        };
        if !is_ours {
            return Err(Refusal::Audience(show(aud)));
        }
        if !has(&self.issuers, iss) {
            return Err(Refusal::Issuer(show(iss)));
        }
        Ok(())
    }

    pub(super) fn for_new_token(&self) -> [Value; 2] {
        [&self.audiences, &self.issuers].map(|list| list.first().cloned().flatten().into())
    }
}

fn has(allowed: &[Option<String>], claim: &Value) -> bool {
    allowed.iter().any(|name| match name {
        Some(name) => claim == name,
        None => claim.is_null(),
    })
}

/// A claim as JSON, which escapes line breaks so that it cannot forge a log line.
fn show(claim: &Value) -> String {
    if claim.is_null() {
        "none".into()
    } else {
        claim.to_string().chars().take(SHOWN_CHARS).collect()
    }
}
