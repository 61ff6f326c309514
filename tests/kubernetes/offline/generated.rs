//! The chart generates each secret once, and never replaces one unasked.

use serde_json::Value;

use super::helm::{Helm, OWN_SECRETS, assert_refused, find};

fn data(objects: &[Value], secret: &str) -> Value {
    find(objects, "Secret", secret)["data"].clone()
}

fn secrets(objects: &[Value]) -> [Value; 2] {
    ["world-keys", "world-redis"].map(|secret| data(objects, secret))
}

/// The cluster after someone has removed one file of a Secret.
fn without_file(objects: &[Value], file: &str) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for secret in objects.iter_mut().filter(|object| object["kind"] == "Secret") {
        secret["data"].as_object_mut().unwrap().remove(file);
    }
    objects
}

#[test]
fn with_no_cluster_to_ask_no_secret_is_generated() {
    let helm = Helm::new();
    for (flags, named) in [
        ("", "set keys.existingSecret and redis.passwordSecret:"),
        ("--is-upgrade", "set keys.existingSecret and redis.passwordSecret:"),
        ("--set keys.existingSecret=own", "set redis.passwordSecret:"),
        ("--set redis.passwordSecret=password", "set keys.existingSecret:"),
        ("--set redis.outside.urlSecret=url,gateway.tlsSecret=tls", "set keys.existingSecret:"),
    ] {
        assert_refused(&helm.template(flags), named);
    }
    for flags in [OWN_SECRETS, "--set keys.existingSecret=own,redis.outside.urlSecret=url"] {
        let [first, second] = [(); 2].map(|()| helm.objects(helm.template(flags)));
        assert_eq!(first, second);
        assert!(first.len() > 10 && first.iter().all(|object| object["kind"] != "Secret"));
    }
}

#[test]
fn an_upgrade_keeps_every_key_and_adds_only_what_is_new() {
    let helm = Helm::new();
    let installed = helm.objects(helm.install(&[], ""));
    assert_eq!(helm.objects(helm.upgrade(&installed, "")), installed);
    assert_ne!(secrets(&helm.objects(helm.install(&[], ""))), secrets(&installed));

    // What the chart's first release left in a cluster.
    let earlier = without_file(&installed, "map.secret");
    let files = data(&earlier, "world-keys");
    assert_eq!(
        Vec::from_iter(files.as_object().unwrap().keys().cloned()).join(" "),
        "admin.secret ca.crt gateway-ca.crt gateway-ca.key gateway.crt gateway.hosts gateway.key \
         internal.crt internal.key"
    );
    let upgraded = helm.objects(helm.upgrade(&earlier, ""));
    assert!(data(&upgraded, "world-keys")["map.secret"].is_string());
    assert_eq!(secrets(&without_file(&upgraded, "map.secret")), secrets(&earlier));
}

#[test]
fn new_host_names_change_only_the_gateways_certificate() {
    let helm = Helm::new();
    let installed = helm.objects(helm.install(&[], ""));
    let renamed = helm.objects(helm.upgrade(&installed, "--set gateway.hosts={play.example.com}"));
    let [before, after] = [&installed, &renamed].map(|objects| data(objects, "world-keys"));
    let changed = before.as_object().unwrap().keys().filter(|file| before[file] != after[file]);
    assert_eq!(Vec::from_iter(changed), ["gateway.crt", "gateway.hosts", "gateway.key"]);
}

#[test]
fn secrets_outlive_an_uninstall_and_the_next_install_uses_them() {
    let helm = Helm::new();
    let installed = helm.objects(helm.install(&[], ""));
    let mut left = installed.clone();
    left.retain(|object| object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep");
    assert_eq!(secrets(&helm.objects(helm.install(&left, ""))), secrets(&installed));
    for secret in left {
        let options = &secret["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
        assert_eq!(options, "Prune=false,Delete=false");
    }
}

#[test]
fn an_upgrade_that_would_replace_a_secret_is_refused() {
    let helm = Helm::new();
    let installed = helm.objects(helm.install(&[], ""));
    for secret in ["world-keys", "world-redis"] {
        let mut objects = installed.clone();
        objects.retain(|it| it["kind"] != "Secret" || it["metadata"]["name"] != secret);
        assert_refused(&helm.upgrade(&objects, ""), &format!("{secret} is gone"));
    }
    for file in ["internal.key", "admin.secret", "password"] {
        assert_refused(&helm.upgrade(&without_file(&installed, file), ""), &format!("no {file}"));
    }

    // The authority's key may be kept elsewhere, until there is a certificate to issue.
    let no_authority = without_file(&installed, "gateway-ca.key");
    assert_eq!(secrets(&helm.objects(helm.upgrade(&no_authority, ""))), secrets(&no_authority));
    let renamed = helm.upgrade(&no_authority, "--set gateway.hosts={play.example.com}");
    assert_refused(&renamed, "gateway-ca.key");
}

#[test]
fn an_upgrade_that_forgets_the_operators_own_secrets_is_refused() {
    let helm = Helm::new();
    let own = helm.objects(helm.template(OWN_SECRETS));
    let mut with_leftovers = helm.objects(helm.install(&[], ""));
    with_leftovers.retain(|object| object["kind"] == "Secret");
    with_leftovers.extend(own.clone());
    for objects in [own, with_leftovers] {
        let forgot_keys = helm.upgrade(&objects, "--set redis.passwordSecret=password");
        assert_refused(&forgot_keys, "set keys.existingSecret again");
        let forgot_password = helm.upgrade(&objects, "--set keys.existingSecret=own");
        assert_refused(&forgot_password, "set redis.passwordSecret again");
    }
}
