//! Which login tokens a gateway accepts.

use DisconnectReason::{BadToken, TokenExpired, Unavailable};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PKCS_ECDSA_P384_SHA384, PKCS_ED25519};
use serde_json::{Value, json};

use super::*;
use crate::KeyError;

const HOUR: Duration = Duration::from_secs(3600);
const FAR_S: u64 = 1 << 40;

fn pair(algorithm: &'static rcgen::SignatureAlgorithm) -> (SigningKey, String) {
    let pair = KeyPair::generate_for(algorithm).unwrap();
    (SigningKey::from_pem(pair.serialize_pem().as_bytes()).unwrap(), pair.public_key_pem())
}

fn trusting(pem: &str) -> Jwt {
    Jwt::new(VerifyingKey::all_from_pem(pem.as_bytes()).unwrap(), Parties::default())
}

fn sign(key: &SigningKey, login: &Login, lifetime: Duration) -> Result<String, SignError> {
    super::sign(key, &Parties::default(), login, lifetime)
}

fn ada() -> Login {
    Login::new(PlayerId(u64::MAX), "Ada", "{\"class\": 3}")
}

#[track_caller]
fn assert_is_ada(login: Login) {
    assert_eq!(Login::new(login.player, login.name, login.data), ada());
}

fn validate(claims: Value, resuming: bool) -> Result<u64, DisconnectReason> {
    let (key, public) = pair(&PKCS_ED25519);
    let token = jsonwebtoken::encode(&Header::new(key.algorithm), &claims, &key.key).unwrap();
    trusting(&public).verify(&token, resuming).map(|login| login.player.0)
}

#[test]
fn every_key_of_a_file_admits_its_tokens_however_the_file_was_saved() {
    let ((ed, ed_public), (ec, ec_public)) = (pair(&PKCS_ED25519), pair(&PKCS_ECDSA_P256_SHA256));
    let mut jwt = trusting(&format!("\u{feff}{ed_public}\n\n{ec_public}").replace('\n', "\r\n"));
    for key in [ed, ec] {
        assert_is_ada(jwt.verify(&sign(&key, &ada(), HOUR).unwrap(), false).unwrap());
    }
}

#[test]
fn unusable_keys_are_refused_when_they_are_read() {
    let read = |pem: String| VerifyingKey::all_from_pem(pem.as_bytes()).err();
    let p384 = KeyPair::generate_for(&PKCS_ECDSA_P384_SHA384).unwrap();
    assert_eq!(read(p384.public_key_pem()), Some(KeyError::NotPublic));
    assert_eq!(read(p384.serialize_pem()), Some(KeyError::Private));
    assert_eq!(read(String::new()), Some(KeyError::NotPublic));
    assert_eq!(VerifyingKey::from_secret(b"").err(), Some(KeyError::EmptySecret));
}

#[test]
fn an_expired_token_resumes_but_does_not_log_in() {
    let claims = json!({"sub": "7", "exp": get_current_timestamp() - 1});
    assert_eq!(validate(claims.clone(), false), Err(TokenExpired));
    assert_eq!(validate(claims, true), Ok(7));
}

#[test]
fn a_forged_token_does_neither() {
    let token = sign(&pair(&PKCS_ED25519).0, &ada(), HOUR).unwrap();
    let mut jwt = trusting(&pair(&PKCS_ED25519).1);
    assert_eq!(
        [false, true].map(|resuming| jwt.verify(&token, resuming).err()),
        [Some(BadToken); 2]
    );
}

#[test]
fn a_token_cannot_choose_its_algorithm() {
    let (key, public) = pair(&PKCS_ED25519);
    let mut jwt = trusting(&public);
    let good = sign(&key, &ada(), HOUR).unwrap();
    // The header is {"alg":"none"}.
    let unsigned = format!("eyJhbGciOiJub25lIn0.{}.", good.split('.').nth(1).unwrap());
    assert_eq!(jwt.verify(&unsigned, false), Err(BadToken));
    let public_as_secret = SigningKey::from_secret(public.as_bytes()).unwrap();
    assert_eq!(jwt.verify(&sign(&public_as_secret, &ada(), HOUR).unwrap(), false), Err(BadToken));

    let mut jwt = Jwt::new(vec![VerifyingKey::from_secret(b"secret").unwrap()], Parties::default());
    let mut key = SigningKey::from_secret(b"secret").unwrap();
    assert_is_ada(jwt.verify(&sign(&key, &ada(), HOUR).unwrap(), false).unwrap());
    key.algorithm = jsonwebtoken::Algorithm::HS512;
    assert_eq!(jwt.verify(&sign(&key, &ada(), HOUR).unwrap(), false), Err(BadToken));
}

#[test]
fn claims_are_taken_as_backends_write_them() {
    assert_eq!(validate(json!({"sub": 7, "exp": FAR_S}), false), Ok(7));
    assert_eq!(
        validate(
            json!({"sub": "7", "exp": 1e12, "iat": 1, "jti": "x", "scope": ["play"], "name": null}),
            false
        ),
        Ok(7)
    );
}

#[test]
fn a_token_needs_a_number_an_expiry_and_to_have_begun() {
    for sub in [json!("ada"), json!("007"), json!("+7"), json!(-7), json!(7.5), json!(null)] {
        assert_eq!(validate(json!({"sub": sub, "exp": FAR_S}), false), Err(BadToken), "{sub}");
    }
    assert_eq!(validate(json!({"sub": "7"}), true), Err(BadToken));
    assert_eq!(validate(json!({"sub": "7", "exp": FAR_S, "nbf": FAR_S}), false), Err(BadToken));
}

#[test]
fn oversized_claims_and_tokens_are_refused() {
    let with = |claim: &str, bytes| json!({"sub": "7", "exp": FAR_S, claim: "x".repeat(bytes)});
    for (claim, fits, too_many) in [("name", 256, 257), ("data", 4096, 4097), ("pad", 5000, 6200)] {
        assert_eq!(validate(with(claim, fits), false), Ok(7));
        assert_eq!(validate(with(claim, too_many), false), Err(BadToken));
    }
    let login = Login::new(PlayerId(7), "x".repeat(257), "");
    let error = sign(&pair(&PKCS_ED25519).0, &login, HOUR).unwrap_err();
    assert_eq!(error.to_string(), "the name is over its limit of 256 bytes");
}

/// Why a gateway with these audiences and issuers refuses a valid token that also has the claims in
/// `more`.
fn refusal(audiences: &[Option<&str>], issuers: &[Option<&str>], more: Value) -> Option<Refusal> {
    let [audiences, issuers] =
        [audiences, issuers].map(|list| list.iter().map(|name| name.map(String::from)).collect());
    let (key, public) = pair(&PKCS_ED25519);
    // Sign with the second key, to show that the cause is not just the first key's bad signature.
    let keys = VerifyingKey::all_from_pem((pair(&PKCS_ED25519).1 + &public).as_bytes()).unwrap();
    let jwt = Jwt::new(keys, Parties { audiences, issuers, ..Parties::default() });
    let mut claims = json!({"sub": "7", "exp": FAR_S});
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let token = jsonwebtoken::encode(&Header::new(key.algorithm), &claims, &key.key).unwrap();
    let [login, resume] = [false, true].map(|resuming| jwt.validate(&token, resuming).err());
    assert_eq!(login, resume);
    login
}

#[test]
fn by_default_a_token_that_names_an_audience_or_an_issuer_is_refused() {
    for value in [json!("shop"), json!(["shop"]), json!([]), json!([null]), json!(""), json!(7)] {
        for claim in ["aud", "iss"] {
            let claims = json!({"sub": "7", "exp": FAR_S, claim: value});
            assert_eq!(validate(claims, false), Err(BadToken), "{claim}: {value}");
        }
    }
}

#[test]
fn a_token_must_name_one_of_the_audiences_and_issuers_that_are_set() {
    let validate = |more| refusal(&[Some("game"), Some("beta")], &[Some("us")], more);
    for aud in [json!("game"), json!("beta"), json!(["shop", "game"])] {
        assert_eq!(validate(json!({"aud": aud, "iss": "us"})), None);
    }
    for aud in [json!("Game"), json!("game "), json!(["shop"]), json!([]), json!([["game"]])] {
        let refused = validate(json!({"aud": aud, "iss": "us"}));
        assert_eq!(refused, Some(Refusal::Audience(aud.to_string())));
    }
    assert_eq!(validate(json!({"iss": "us"})), Some(Refusal::Audience("none".into())));
    assert_eq!(validate(json!({"aud": "game"})), Some(Refusal::Issuer("none".into())));
    let refused = validate(json!({"aud": "game", "iss": "th\nem"}));
    assert_eq!(refused, Some(Refusal::Issuer(r#""th\nem""#.into())));
}

#[test]
fn tokens_with_and_without_an_audience_can_both_be_admitted_during_a_change() {
    let admits = |more| refusal(&[Some("game"), None], &[None], more).is_none();
    let tokens = [json!({}), json!({"aud": "game"}), json!({"aud": "shop"})];
    assert_eq!(tokens.map(admits), [true, true, false]);
}

#[test]
fn a_refusal_names_the_claim_that_is_wrong() {
    for (more, cause) in [
        (json!({"sub": "ada"}), Refusal::Player("sub".into())),
        (json!({"exp": "soon"}), Refusal::NoExpiry),
        (json!({"nbf": FAR_S}), Refusal::Early),
        (json!({"name": "x".repeat(257)}), Refusal::LongClaim),
        (json!({"data": {}}), Refusal::Malformed),
    ] {
        assert_eq!(refusal(&[None], &[None], more), Some(cause));
    }
}

#[test]
fn each_cause_is_logged_once_in_ten_seconds_with_a_count_of_the_rest() {
    let (mut log, start) = (LogLimiter::default(), Instant::now());
    let mut admit = |s, refusal| log.admit(start + Duration::from_secs(s), &refusal);
    let logged = [0, 1, 9, 10, 11, 30].map(|s| admit(s, Refusal::Audience(s.to_string())));
    assert_eq!(logged, [Some(0), None, None, Some(2), None, Some(1)]);
    assert_eq!(admit(30, Refusal::Signature), Some(0));
}

#[test]
fn the_player_may_be_in_another_claim_and_sub_is_then_any_text() {
    let (key, public) = pair(&PKCS_ED25519);
    let parties = Parties { player_claim: "https://game.example/id".into(), ..Parties::default() };
    let mut jwt = Jwt::new(VerifyingKey::all_from_pem(public.as_bytes()).unwrap(), parties.clone());
    let ours = super::sign(&key, &parties, &ada(), HOUR).unwrap();
    let theirs = json!({"sub": "auth0|5f7c", "https://game.example/id": 7, "exp": FAR_S});
    let theirs = jsonwebtoken::encode(&Header::new(key.algorithm), &theirs, &key.key).unwrap();
    let only_sub = sign(&key, &ada(), HOUR).unwrap();
    let players = [ours, theirs, only_sub].map(|token| Ok(jwt.verify(&token, false)?.player.0));
    assert_eq!(players, [Ok(u64::MAX), Ok(7), Err(BadToken)]);
}

/// A signing key, and its public half as a provider would publish it.
fn published_pair(kid: &str) -> (SigningKey, Value) {
    let (key, _) = pair(&PKCS_ECDSA_P256_SHA256);
    let jwk = jsonwebtoken::jwk::Jwk::from_encoding_key(&key.key, key.algorithm).unwrap();
    let mut jwk = serde_json::to_value(jwk).unwrap();
    jwk["kid"] = kid.into();
    (key, jwk)
}

fn key_set(keys: Value) -> Result<KeySet, KeySetError> {
    KeySet::from_json(json!({ "keys": keys }).to_string().as_bytes())
}

#[test]
fn published_keys_are_chosen_by_kid_beside_those_of_a_file() {
    let [(old, old_jwk), (new, new_jwk)] = ["old", "new"].map(published_pair);
    let ((own, own_public), published) = (pair(&PKCS_ED25519), PublishedKeys::default());
    let mut jwt = trusting(&own_public).with_published(Some(published.clone()));
    let mut verify = |key: &SigningKey, kid: Option<&str>| {
        let header = Header { kid: kid.map(String::from), ..Header::new(key.algorithm) };
        let token = jsonwebtoken::encode(&header, &json!({"sub": 7, "exp": FAR_S}), &key.key);
        jwt.verify(&token.unwrap(), false).err()
    };
    let mut later = (0..).map(|hours| Instant::now() + HOUR * hours);
    let mut publish = |keys| {
        let now = later.next().unwrap();
        assert!(published.poll_fetch(now));
        published.handle_fetched(now, key_set(keys).unwrap());
    };
    publish(json!([old_jwk]));
    assert_eq!([verify(&old, Some("old")), verify(&old, None), verify(&own, Some("x"))], [None; 3]);
    assert_eq!(verify(&new, Some("old")), Some(BadToken));
    assert_eq!(verify(&SigningKey::from_secret(b"x").unwrap(), Some("old")), Some(BadToken));
    assert_eq!([verify(&new, Some("new")), verify(&new, None)], [Some(Unavailable); 2]);

    publish(json!([old_jwk, new_jwk]));
    assert_eq!([verify(&old, Some("old")), verify(&new, Some("new"))], [None; 2]);
    assert_eq!(verify(&new, None), Some(BadToken));

    publish(json!([new_jwk]));
    assert_eq!(verify(&old, Some("old")), Some(Unavailable));
    publish(json!([new_jwk]));
    assert_eq!(verify(&old, Some("old")), Some(BadToken));
}

#[test]
fn a_key_set_keeps_only_the_keys_that_can_safely_check_tokens() {
    let (_, good) = published_pair("good");
    let with = |field: &str, value: Value| {
        let mut jwk = good.clone();
        jwk[field] = value;
        jwk
    };
    let rsa = |bytes: usize| json!({"kty": "RSA", "n": "____".repeat(bytes / 3), "e": "AQAB"});
    assert!(key_set(json!([rsa(258)])).is_ok());
    for unusable in [
        with("use", json!("enc")),
        with("key_ops", json!(["encrypt"])),
        with("alg", json!("ES384")),
        with("crv", json!("P-384")),
        with("x", json!("AAAA")),
        with("y", json!("not base64!")),
        with("d", json!("AAAA")),
        json!({"kty": "OKP", "crv": "Ed25519", "x": "AAAA"}),
        json!({"kty": "oct", "k": "c2VjcmV0"}),
        rsa(0),
        rsa(255),
        rsa(513),
        json!(7),
    ] {
        assert_eq!(key_set(json!([unusable])).err(), Some(KeySetError::NoUsableKey), "{unusable}");
        assert_eq!(key_set(json!([unusable, good])).unwrap().ids(), [Some("good".into())]);
    }
    assert_eq!(key_set(json!(vec![good; 257])).err(), Some(KeySetError::TooManyKeys));
    for other in ["", "<html>", r#"{"jwks_uri": "https://id.example/keys"}"#] {
        assert_eq!(KeySet::from_json(other.as_bytes()).err(), Some(KeySetError::Malformed));
    }
}

#[test]
fn the_game_is_given_every_claim_as_text_within_a_limit() {
    let (key, public) = pair(&PKCS_ED25519);
    let verify = |claims: Value| {
        let token = jsonwebtoken::encode(&Header::new(key.algorithm), &claims, &key.key).unwrap();
        trusting(&public).verify(&token, false)
    };
    let login = verify(json!({"sub": 7, "exp": 4e12 as u64, "tier": "go\"ld", "dlc": ["a", 2]}));
    let expected =
        [("dlc", r#"["a",2]"#), ("exp", "4000000000000"), ("sub", "7"), ("tier", "go\"ld")];
    assert_eq!(Vec::from_iter(login.unwrap().claims()), expected);

    let signed = sign(&key, &ada().with_claim("tier", "gold").with_claim("sub", "1"), HOUR);
    let login = trusting(&public).verify(&signed.unwrap(), false).unwrap();
    assert_eq!((login.player, login.claim("tier")), (ada().player, Some("gold")));
    assert!(check_sizes(&ada().with_claim("pad", "x".repeat(MAX_CLAIMS_BYTES))).is_err());
}
