//! What the chart gives each role's pod.

use serde_json::{Value, json};
use zoneweave_tests::{RedisServer, alone};

use super::container::{Container, keys_of};
use super::helm::{Helm, OWN_SECRETS, find, pod};

const ROLES: [&str; 3] = ["zone", "gateway", "console"];

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn container(helm: &Helm, objects: &[Value], role: &str) -> Container {
    container_of(helm, objects, pod(objects, role))
}

/// Fills a pod's container as the kubelet would, from Secrets and ConfigMaps.
pub fn container_of(helm: &Helm, objects: &[Value], pod: &Value) -> Container {
    let mut container = Container::default();
    for mount in list(&pod["containers"][0]["volumeMounts"]) {
        assert!(mount["subPath"].is_null(), "a subPath mount never sees a changed key");
        let volume = list(&pod["volumes"]).iter().find(|it| it["name"] == mount["name"]).unwrap();
        if volume["persistentVolumeClaim"].is_object() {
            continue;
        }
        let sources = volume["projected"]["sources"].as_array().cloned();
        for source in sources.unwrap_or(vec![volume.clone()]) {
            let (kind, source) = match source.get("secret") {
                Some(secret) => ("Secret", secret),
                None => ("ConfigMap", &source["configMap"]),
            };
            let files = helm.files(find(objects, kind, text(&source["name"])));
            let mut add = |name: &str, file: &Value| {
                container.add_file(&format!("{}/{name}", text(&mount["mountPath"])), text(file));
            };
            if source["items"].is_null() {
                files.as_object().unwrap().iter().for_each(|(name, file)| add(name, file));
            }
            for item in list(&source["items"]) {
                match files.get(text(&item["key"])) {
                    Some(file) => add(text(&item["path"]), file),
                    None => assert_eq!(source["optional"], true, "the pod waits for {item}"),
                }
            }
        }
    }
    for variable in list(&pod["containers"][0]["env"]) {
        if let Some(value) = variable["value"].as_str() {
            container.set(text(&variable["name"]), value);
        }
    }
    container
}

#[test]
fn each_pod_gets_only_its_own_keys_and_starts_with_them() {
    let (helm, _alone, redis) = (Helm::new(), alone(), RedisServer::start());
    let objects = helm.objects(helm.install(&[], "--set settings.zones=1x1"));
    let _running = ROLES.map(|role| {
        let container = container(&helm, &objects, role);
        assert_eq!(container.keys(), keys_of(role));
        let keys = &pod(&objects, role)["volumes"][0]["projected"];
        assert_eq!(keys["defaultMode"], 0o440, "other users can read {role}'s keys");
        let arguments = list(&pod(&objects, role)["containers"][0]["args"]);
        container.start(&Vec::from_iter(arguments.iter().map(text)), &redis)
    });
}

#[test]
fn a_supplied_secret_may_hold_more_than_the_servers_need_and_no_map_password() {
    let helm = Helm::new();
    let mut objects =
        helm.objects(helm.template("--set keys.existingSecret=own,redis.outside.urlSecret=url"));
    let mut own = json!({"kind": "Secret", "metadata": {"name": "own"}});
    let files = format!("{} admin.secret token.key ca.key", keys_of("gateway"));
    files.split(' ').for_each(|file| own["data"][file] = "c2VjcmV0".into());
    objects.push(own);
    for role in ROLES {
        let expected = keys_of(role).replace(" map.secret", "");
        assert_eq!(container(&helm, &objects, role).keys(), expected);
    }
}

#[test]
fn every_server_gets_the_client_certificate_for_an_outside_redis() {
    let helm = Helm::new();
    let flags = "--set redis.outside.urlSecret=url,redis.outside.certSecret=client";
    let mut objects = helm.objects(helm.install(&[], flags));
    let data = json!({"tls.crt": "Y2VydA==", "tls.key": "a2V5"});
    objects.push(json!({"kind": "Secret", "metadata": {"name": "client"}, "data": data}));
    for role in ROLES {
        let container = container(&helm, &objects, role);
        let variables = list(&pod(&objects, role)["containers"][0]["env"]);
        let files = ["ZONEWEAVE_REDIS_CERT", "ZONEWEAVE_REDIS_KEY"].map(|name| {
            let variable = variables.iter().find(|variable| variable["name"] == name).unwrap();
            container.read(text(&variable["value"]))
        });
        assert_eq!(files, ["cert", "key"]);
    }
}

#[test]
fn a_node_gets_minutes_to_drain_unless_it_hangs() {
    let helm = Helm::new();
    // A value of null is missing, as after `helm upgrade --reuse-values` from an earlier release.
    for (value, seconds) in [("300", 300), ("null", 300), ("900", 900)] {
        let flags = format!("{OWN_SECRETS} --set zone.terminationGracePeriodSeconds={value}");
        let objects = helm.objects(helm.template(&flags));
        assert_eq!(pod(&objects, "zone")["terminationGracePeriodSeconds"], seconds);
        for role in ROLES {
            let probe = &pod(&objects, role)["containers"][0]["livenessProbe"];
            assert_eq!(probe["httpGet"]["path"], "/healthz");
            assert_eq!(probe["terminationGracePeriodSeconds"], 30);
        }
    }
}
