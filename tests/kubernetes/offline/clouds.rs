//! Each cloud's values ask for a public load balancer with a health check that can pass. The
//! expected values are from the clouds' documentation.

use serde_json::Value;

use super::helm::{Helm, OWN_SECRETS, assert_refused, find, pod};

/// The gateway's Service, and for how many seconds a stopping gateway goes on serving.
fn gateway(cloud: &str) -> (Value, u64) {
    let helm = Helm::new();
    let flags = format!("{OWN_SECRETS} -f chart/values-{cloud}.yaml");
    let objects = helm.objects(helm.template(&flags));
    let service = find(&objects, "Service", "world-gateway").clone();
    assert_eq!(service["spec"]["type"], "LoadBalancer");
    let ports = service["spec"]["ports"].as_array().unwrap();
    let protocols = Vec::from_iter(ports.iter().map(|port| port["protocol"].as_str().unwrap()));
    // Only some GKE clusters can give one balancer both protocols.
    assert_eq!(protocols, if cloud == "gke" { &["UDP"][..] } else { &["UDP", "TCP"] });
    // Only then is there a healthCheckNodePort, and only then do players keep their addresses.
    assert_eq!(service["spec"]["externalTrafficPolicy"], "Local");
    let delay = &pod(&objects, "gateway")["containers"][0]["lifecycle"]["preStop"]["sleep"];
    (service, delay["seconds"].as_u64().unwrap())
}

fn annotation<'a>(service: &'a Value, prefix: &str, name: &str) -> &'a str {
    let name = format!("service.beta.kubernetes.io/{prefix}-load-balancer-{name}");
    service["metadata"]["annotations"][name].as_str().unwrap_or("unset")
}

#[test]
fn eks_gets_a_public_network_load_balancer() {
    let (service, delay) = gateway("eks");
    let aws = |name| annotation(&service, "aws", name);
    assert_eq!(service["spec"]["loadBalancerClass"], "service.k8s.aws/nlb");
    assert_eq!([aws("scheme"), aws("nlb-target-type")], ["internet-facing", "instance"]);
    assert_eq!(aws("enable-tcp-udp-listener"), "true");
    // With no port given, the controller checks the healthCheckNodePort of instance targets.
    assert_eq!([aws("healthcheck-protocol"), aws("healthcheck-port")], ["http", "unset"]);
    let number = |name| aws(name).parse::<u64>().unwrap();
    assert!(delay > number("healthcheck-interval") * number("healthcheck-unhealthy-threshold"));
}

#[test]
fn an_install_on_eks_without_its_values_is_refused() {
    let helm = Helm::new();
    let on_eks =
        |flags| helm.template(&format!("{OWN_SECRETS} --kube-version v1.34.1-eks-3cfe0ce {flags}"));
    assert_refused(&on_eks(""), "values-eks.yaml");
    for flags in ["-f chart/values-eks.yaml", "--set gateway.service.type=NodePort", "--is-upgrade"]
    {
        on_eks(flags).succeeded();
    }
}

#[test]
fn gke_gets_a_public_passthrough_load_balancer() {
    let (service, delay) = gateway("gke");
    let annotations = serde_json::json!({"cloud.google.com/l4-rbs": "enabled"});
    assert_eq!(service["metadata"]["annotations"], annotations);
    assert!(delay > 2 * 3, "GKE drops a machine after two checks, 3 s apart");
}

#[test]
fn aks_gets_a_public_rule_with_a_probe() {
    let (service, delay) = gateway("aks");
    let azure = |name| annotation(&service, "azure", name);
    assert_eq!(azure("internal"), "false");
    let number = |name| azure(name).parse::<u64>().unwrap();
    assert!(delay > number("health-probe-interval") * number("health-probe-num-of-probe"));
}
