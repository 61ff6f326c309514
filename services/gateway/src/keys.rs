//! Keys for login tokens. Each is bound to one algorithm when it is read, so a token cannot choose
//! its own.

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey};

/// Why a key cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// It is not PEM, or is a key of another kind.
    #[error("expected an Ed25519, P-256 or RSA public key in PEM form")]
    NotPublic,
    /// It is not PEM, or is a key of another kind.
    #[error("expected an Ed25519, P-256 or RSA private key in PKCS#8 PEM form")]
    NotPrivate,
    /// The private key was given where the public one is needed.
    #[error("this is a private key, and only the public one is needed to check tokens")]
    Private,
    /// The secret is empty, so anyone could sign with it.
    #[error("the secret is empty")]
    EmptySecret,
}

/// Checks tokens.
#[derive(Clone)]
pub struct VerifyingKey {
    pub(crate) key: DecodingKey,
    pub(crate) algorithm: Algorithm,
}

impl VerifyingKey {
    /// Reads every public key in a PEM file: Ed25519 for EdDSA, P-256 for ES256, RSA for RS256.
    pub fn all_from_pem(pem: &[u8]) -> Result<Vec<VerifyingKey>, KeyError> {
        let text = String::from_utf8_lossy(pem);
        if text.contains("PRIVATE KEY-----") {
            return Err(KeyError::Private);
        }
        let blocks = text.match_indices("-----BEGIN ").map(|(at, _)| text[at..].as_bytes());
        let keys: Option<Vec<_>> = blocks.map(VerifyingKey::first_in).collect();
        keys.filter(|keys| !keys.is_empty()).ok_or(KeyError::NotPublic)
    }

    /// For HS256. Whoever can check tokens with it can also make them, so it is for development.
    pub fn from_secret(secret: &[u8]) -> Result<VerifyingKey, KeyError> {
        let key = DecodingKey::from_secret(secret).map_err(|_| KeyError::EmptySecret)?;
        Ok(VerifyingKey { key, algorithm: Algorithm::HS256 })
    }

    fn first_in(pem: &[u8]) -> Option<VerifyingKey> {
        // Check the key's length. The library parses keys of any curve, and later panics on a short
        // key or fails every token.
        let sized = |bytes| {
            move |key: &DecodingKey| key.try_get_as_bytes().is_ok_and(|key| key.len() == bytes)
        };
        let candidates = [
            (DecodingKey::from_ed_pem(pem).ok().filter(sized(32)), Algorithm::EdDSA),
            (DecodingKey::from_ec_pem(pem).ok().filter(sized(65)), Algorithm::ES256),
            (DecodingKey::from_rsa_pem(pem).ok(), Algorithm::RS256),
        ];
        candidates.into_iter().find_map(|(key, algorithm)| Some(Self { key: key?, algorithm }))
    }
}

/// Makes tokens.
#[derive(Clone)]
pub struct SigningKey {
    pub(crate) key: EncodingKey,
    pub(crate) algorithm: Algorithm,
}

impl SigningKey {
    /// Reads an Ed25519, P-256 or RSA private key.
    pub fn from_pem(pem: &[u8]) -> Result<SigningKey, KeyError> {
        if !String::from_utf8_lossy(pem).contains("PRIVATE KEY-----") {
            return Err(KeyError::NotPrivate);
        }
        let candidates = [
            (EncodingKey::from_ed_pem(pem), Algorithm::EdDSA),
            (EncodingKey::from_ec_pem(pem), Algorithm::ES256),
            (EncodingKey::from_rsa_pem(pem), Algorithm::RS256),
        ];
        let usable = |(key, algorithm): (Result<_, _>, _)| Some(Self { key: key.ok()?, algorithm });
        candidates.into_iter().find_map(usable).ok_or(KeyError::NotPrivate)
    }

    /// For HS256.
    pub fn from_secret(secret: &[u8]) -> Result<SigningKey, KeyError> {
        let key = EncodingKey::from_secret(secret).map_err(|_| KeyError::EmptySecret)?;
        Ok(SigningKey { key, algorithm: Algorithm::HS256 })
    }
}
