//! The chart refuses values that cannot work.

use super::helm::{Helm, OWN_SECRETS, assert_refused};

/// Flags, and what their refusal must name.
const MISTAKES: [(&str, &str); 18] = [
    ("--set image.repository=", "repository"),
    ("--set-file keys.tokenPublicKey=keys/token.key", "tokenPublicKey"),
    ("--set-file keys.tokenPublicKey=keys/ca.crt", "tokenPublicKey"),
    ("--set zones.replicas=2", "zones"),
    ("--set zone.replicas=-1", "replicas"),
    ("--set zone.replicas=2,zone.autoscaling.enabled=true", "zone.replicas"),
    ("--set zone.autoscaling.enabled=true,zone.autoscaling.minReplicas=17", "minReplicas"),
    ("--set gateway.service.type=Ingress", "type"),
    ("--set gateway.service.type=ClusterIP,gateway.service.nodePort=30433", "nodePort"),
    ("--set gateway.hostPort=70000", "hostPort"),
    ("--set gateway.hosts={play.example.com:4433}", "hosts"),
    ("--set settings.insecure-dev=true", "insecure-dev"),
    ("--set env.ZONEWEAVE_REDIS=redis://redis", "ZONEWEAVE_REDIS"),
    ("--set redis.outside.caSecret=ca", "caSecret"),
    ("--set redis.outside.certSecret=client", "certSecret"),
    ("--set redis.storage=10", "storage"),
    ("--set backup.schedule=nightly", "schedule"),
    ("--set backup.schedule=@daily,backup.keep=0", "keep"),
];

#[test]
fn every_mistake_is_named() {
    let helm = Helm::new();
    for (flags, named) in MISTAKES {
        assert_refused(&helm.template(&format!("{OWN_SECRETS} {flags}")), named);
    }
}
