//! Reads a JSON Web Key Set (RFC 7517), as an identity provider publishes it.

use jsonwebtoken::{Algorithm, DecodingKey, DecodingKeyKind};
use serde::Deserialize;
use serde_json::Value;

use crate::VerifyingKey;

const MAX_KEYS: usize = 256;
/// RFC 7518, 3.3 asks for at least 2,048 bits. Larger keys than this take too long to check.
const RSA_BITS: std::ops::RangeInclusive<usize> = 2048..=4096;

/// Why a document is not a usable key set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeySetError {
    /// It is something else, such as a web page or an OpenID configuration.
    #[error("it is not JSON with a list `keys`; an OpenID configuration names that as `jwks_uri`")]
    Malformed,
    /// It has more keys than any provider needs.
    #[error("it has over {MAX_KEYS} keys")]
    TooManyKeys,
    /// None of its keys can check a token.
    #[error("it has no public signing key of Ed25519, P-256, or RSA of 2,048 to 4,096 bits")]
    NoUsableKey,
}

/// The keys of a set that can check tokens, each with its `kid`.
#[derive(Clone, Default)]
pub struct KeySet(Vec<(Option<String>, VerifyingKey)>);

#[derive(Deserialize)]
struct Document {
    keys: Vec<Value>,
}

/// The library's own type takes any curve for any key type, and does not show a private part.
#[derive(Deserialize)]
struct Jwk {
    kty: String,
    kid: Option<String>,
    alg: Option<String>,
    #[serde(rename = "use")]
    purpose: Option<String>,
    key_ops: Option<Vec<String>>,
    crv: Option<String>,
    x: Option<String>,
    y: Option<String>,
    n: Option<String>,
    e: Option<String>,
    d: Option<Value>,
}

impl KeySet {
    /// Keys of other kinds, and for other uses, are left out, as RFC 7517, 5 asks.
    pub fn from_json(json: &[u8]) -> Result<KeySet, KeySetError> {
        let json = json.strip_prefix(b"\xef\xbb\xbf").unwrap_or(json);
        let Document { keys } = serde_json::from_slice(json).map_err(|_| KeySetError::Malformed)?;
        if keys.len() > MAX_KEYS {
            return Err(KeySetError::TooManyKeys);
        }
        let usable = |jwk| {
            let jwk: Jwk = serde_json::from_value(jwk).ok()?;
            jwk.verifying_key().map(|key| (jwk.kid, key))
        };
        let keys = Vec::from_iter(keys.into_iter().filter_map(usable));
        if keys.is_empty() { Err(KeySetError::NoUsableKey) } else { Ok(KeySet(keys)) }
    }

    /// Each key's `kid`.
    pub fn ids(&self) -> Vec<Option<String>> {
        self.0.iter().map(|(kid, _)| kid.clone()).collect()
    }

    /// The key that a token's header names. A token needs no `kid` if only one key has its
    /// algorithm. There is never more than one, so a forged token costs one check.
    pub(super) fn find(&self, kid: Option<&str>, algorithm: Algorithm) -> Option<&VerifyingKey> {
        let mut keys = self.0.iter().filter(|(_, key)| key.algorithm == algorithm);
        let found = match kid {
            Some(kid) => keys.find(|(own, _)| own.as_deref() == Some(kid)),
            None => keys.next().filter(|_| keys.next().is_none()),
        };
        found.map(|(_, key)| key)
    }
}

impl Jwk {
    fn verifying_key(&self) -> Option<VerifyingKey> {
        let verifies = self.purpose.as_ref().is_none_or(|purpose| purpose == "sig")
            && self.key_ops.as_ref().is_none_or(|ops| ops.iter().any(|op| op == "verify"));
        // If the private part is published too, anyone can sign with the key.
        if !verifies || self.d.is_some() {
            return None;
        }
        let [x, y, n, e] = [&self.x, &self.y, &self.n, &self.e].map(Option::as_deref);
        let (key, algorithm, names): (_, _, &[&str]) = match (&*self.kty, self.crv.as_deref()) {
            ("OKP", Some("Ed25519")) => {
                (DecodingKey::from_ed_components(x?), Algorithm::EdDSA, &["EdDSA", "Ed25519"])
            }
            ("EC", Some("P-256")) => {
                (DecodingKey::from_ec_components(x?, y?), Algorithm::ES256, &["ES256"])
            }
            ("RSA", _) => (DecodingKey::from_rsa_components(n?, e?), Algorithm::RS256, &["RS256"]),
            _ => return None,
        };
        let key = key.ok().filter(|key| has_right_size(key, algorithm))?;
        let is_for_algorithm = self.alg.as_deref().is_none_or(|alg| names.contains(&alg));
        is_for_algorithm.then_some(VerifyingKey { key, algorithm })
    }
}

/// The library takes a key of any length, and later panics on a short one.
fn has_right_size(key: &DecodingKey, algorithm: Algorithm) -> bool {
    match key.kind() {
        DecodingKeyKind::SecretOrDer(point) => {
            point.len() == if algorithm == Algorithm::EdDSA { 32 } else { 65 }
        }
        DecodingKeyKind::RsaModulusExponent { n, e } => {
            // Some providers put a zero before the modulus, as in a signed integer.
            let n = n.strip_prefix(&[0]).unwrap_or(n);
            let bits = n.first().map_or(0, |first| n.len() * 8 - first.leading_zeros() as usize);
            RSA_BITS.contains(&bits) && (1..=4).contains(&e.len())
        }
    }
}
