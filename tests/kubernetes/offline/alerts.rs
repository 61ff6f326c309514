//! The alerts fire when they should, and promtool accepts the dashboard's queries.

use std::fs;

use serde_json::{Value, json};
use zoneweave_tests::Workdir;

use super::tool;
use crate::cluster::{DEPLOY, finish};

#[test]
fn promtool_accepts_the_alerts_and_the_dashboards_queries() {
    let (dir, files) = (Workdir::default(), format!("{DEPLOY}/helm/zoneweave/files"));
    let read = |name| fs::read_to_string(format!("{files}/{name}")).unwrap();
    let check = |rules: &str| {
        fs::write(dir.path().join("rules"), rules).unwrap();
        finish(tool("promtool", &dir).args(["check", "rules", "rules"]))
    };
    check(&read("alerts.yaml")).succeeded();
    let cases = format!("{DEPLOY}/../tests/kubernetes/alerts-test.yaml");
    finish(tool("promtool", &dir).args(["test", "rules", &cases])).succeeded();

    let dashboard = read("dashboard.json").replace("$__rate_interval", "1m");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap();
    let queries = panels.iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    let rule =
        |(n, query): (usize, &Value)| json!({"record": format!("q{n}"), "expr": query["expr"]});
    let rules: Vec<_> = queries.enumerate().map(rule).collect();
    assert!(rules.len() > 10);
    let rules = json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string();
    check(&rules).succeeded();
    assert_ne!(check(&rules.replace("rate(", "rat(")).code, Some(0));
}
