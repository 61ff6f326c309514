//! Token keys that come from an identity provider.

use super::helm::{Helm, OWN_SECRETS, assert_refused, find, pod};

#[test]
fn a_key_sets_address_goes_to_gateways_only_and_can_take_the_place_of_a_public_key() {
    let helm = Helm::new();
    let render = |url: &str| {
        helm.template(&format!(
            "{OWN_SECRETS} --set keys.tokenJwks={url} --set-literal keys.tokenPublicKey="
        ))
    };
    let objects = helm.objects(render("https://id.example/keys"));
    let has_flag = |role| {
        let args = pod(&objects, role)["containers"][0]["args"].as_array().unwrap();
        args.contains(&"--token-jwks=https://id.example/keys".into())
    };
    assert_eq!(["gateway", "zone", "console"].map(has_flag), [true, false, false]);
    assert!(find(&objects, "ConfigMap", "world-tokens")["data"].is_null());
    assert_refused(&render("http://id.example/keys"), "tokenJwks");
    assert_refused(&render(""), "keys.tokenPublicKey or keys.tokenJwks");
}
