//! The gateway's TCP port is exposed beside its UDP port, and no upgrade patches one over the other.

use serde_json::Value;

use super::helm::{Helm, OWN_SECRETS, assert_refused, find, pod};

/// The TCP entries of the Service, the network policy and the container that are not for metrics.
fn tcp_ports(objects: &[Value]) -> [Vec<&Value>; 3] {
    let policy = &find(objects, "NetworkPolicy", "world-gateway")["spec"]["ingress"];
    let rules = policy.as_array().unwrap().iter().filter(|rule| rule["from"].is_null());
    [
        vec![&find(objects, "Service", "world-gateway")["spec"]],
        rules.collect(),
        vec![&pod(objects, "gateway")["containers"][0]],
    ]
    .map(|holders| {
        let ports = holders.into_iter().flat_map(|holder| holder["ports"].as_array().unwrap());
        ports.filter(|port| port["protocol"] == "TCP" && port["name"] != "http").collect()
    })
}

#[test]
fn tcp_has_the_numbers_that_udp_has_unless_it_is_turned_off() {
    let helm = Helm::new();
    let render = |more| {
        let ports = "gateway.service.port=443,gateway.service.nodePort=30443,gateway.hostPort=7000";
        helm.objects(helm.template(&format!("{OWN_SECRETS} --set {ports}{more}")))
    };
    let objects = render("");
    let [service, policy, container] = tcp_ports(&objects).map(|ports| ports[0]);
    let numbers = [&service["port"], &service["nodePort"], &container["hostPort"]];
    assert_eq!(numbers, [443, 30443, 7000]);
    assert_eq!([&service["targetPort"], &policy["port"], &container["containerPort"]], [4433; 3]);
    assert!(tcp_ports(&render(",gateway.websocket=false")).iter().all(Vec::is_empty));
}

#[test]
fn an_upgrade_leaves_a_service_its_protocols() {
    let helm = Helm::new();
    let flags = |websocket| format!("{OWN_SECRETS} --set gateway.websocket={websocket}");
    for had in [false, true] {
        let installed = helm.objects(helm.template(&flags(had)));
        let upgraded = helm.objects(helm.upgrade(&installed, OWN_SECRETS));
        assert_eq!(tcp_ports(&upgraded), tcp_ports(&installed));
        assert_eq!(tcp_ports(&upgraded)[0].len(), usize::from(had));
        assert_refused(&helm.upgrade(&installed, &flags(!had)), "delete that first");
    }
}

#[test]
fn an_upgrade_changes_a_port_only_if_that_has_one_protocol() {
    let helm = Helm::new();
    let before = "gateway.service.nodePort=30443,gateway.hostPort=7000";
    for has_tcp in [false, true] {
        let flags = format!("{OWN_SECRETS} --set gateway.websocket={has_tcp},{before}");
        let installed = helm.objects(helm.template(&flags));
        helm.upgrade(&installed, &flags).succeeded();
        for change in ["service.port=443", "service.nodePort=30444", "hostPort=7001"] {
            let upgrade = helm.upgrade(&installed, &format!("{flags} --set gateway.{change}"));
            match has_tcp {
                true => assert_refused(&upgrade, "delete that first"),
                false => _ = upgrade.succeeded(),
            }
        }
    }
}
