//! The API server accepts each way of setting the chart up.

use serde_json::json;

use crate::cluster::Kubernetes;

const REQUIRED: &str = "--set image.repository=game --set-file keys.tokenPublicKey=keys/token.pub";

/// Values, and text that they must put in the manifests.
const VARIANTS: [(&str, &str); 11] = [
    ("env.OTEL_METRIC_EXPORT_INTERVAL=5000,image.tag=v1", "value: \"5000\""),
    ("gateway.service.loadBalancerClass=example.com/udp", "type: LoadBalancer"),
    ("gateway.service.type=NodePort,gateway.service.nodePort=30433", "nodePort: 30433"),
    ("redis.outside.urlSecret=url,redis.outside.caSecret=ca", "ZONEWEAVE_REDIS_CA"),
    ("zone.autoscaling.enabled=true,gateway.autoscaling.enabled=true", "zoneweave_lag_ratio"),
    ("zone.replicas=0,gateway.replicas=3,gateway.drainDelaySeconds=0", "replicas: 0"),
    ("networkPolicy.consoleFrom[0].podSelector.matchLabels.app=shop", "shop"),
    ("backup.schedule=@daily,backup.storageClass=slow,backup.nodeSelector.pool=a", "--keep=7"),
    ("listenHost=0.0.0.0,networkPolicy.enabled=false", "--listen=0.0.0.0:4433"),
    (
        "volumes[0].name=map,volumes[0].configMap.name=map,volumeMounts[0].name=map,\
         volumeMounts[0].mountPath=/map,envFrom[0].secretRef.name=shop,serviceAccountName=game,\
         imagePullSecrets[0].name=registry,zone.nodeSelector.pool=fast,zone.podAnnotations.a=b,\
         env.OTEL_RESOURCE_ATTRIBUTES=region=eu",
        "region=eu",
    ),
    (
        "monitoring.podMonitor=true,monitoring.prometheusRule=true,monitoring.dashboard=true,\
         monitoring.labels.release=prometheus",
        "zoneweave_players",
    ),
];

/// Defines a kind of the Prometheus Operator, with any fields.
fn define(cluster: &Kubernetes, kind: &str) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    cluster.create(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.monitoring.coreos.com")},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    }));
}

#[test]
fn every_variant_is_accepted() {
    let cluster = Kubernetes::start();
    define(&cluster, "PodMonitor");
    define(&cluster, "PrometheusRule");
    cluster.ok("kubectl create namespace open");
    let dry_run = |namespace: &str, values: &str, expected: &str| {
        cluster.ok(&format!("helm lint --strict ./chart/ {REQUIRED} --set {values}"));
        let manifests = cluster.ok(&format!(
            "helm template world ./chart --dry-run=server -n {namespace} {REQUIRED} --set {values}"
        ));
        assert!(manifests.contains(expected), "{values} gives no {expected:?}");
        cluster.write("manifests.yaml", &manifests);
        // A workload whose pods would break the namespace's Pod Security level gets a warning.
        cluster.run("kubectl create --dry-run=server --warnings-as-errors -f manifests.yaml")
    };

    let host_port = "gateway.service.type=ClusterIP,gateway.hostPort=4433";
    dry_run("open", host_port, "hostPort: 4433").succeeded();
    let refusal = dry_run("default", host_port, "hostPort: 4433");
    assert!(refusal.code != Some(0) && refusal.stderr.contains("PodSecurity"), "{refusal:?}");
    for (values, expected) in VARIANTS {
        dry_run("default", values, expected).succeeded();
    }
}
