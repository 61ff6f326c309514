//! A read-only stand-in for a Kubernetes API server, which answers Helm's `lookup`.

use axum::Json;
use axum::http::{StatusCode, Uri};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

/// Each API group's version and kinds, as far as these tests have the chart use them.
const GROUPS: [(&str, &[&str]); 5] = [
    ("v1", &["ConfigMap", "PersistentVolumeClaim", "Secret", "Service"]),
    ("batch/v1", &["CronJob"]),
    ("apps/v1", &["Deployment", "StatefulSet"]),
    ("networking.k8s.io/v1", &["NetworkPolicy"]),
    ("policy/v1", &["PodDisruptionBudget"]),
];

/// Serves until it is dropped.
pub struct Api {
    pub url: String,
    _runtime: Runtime,
}

impl Api {
    /// Serves `objects` as the release `world` would have left them.
    pub fn start(objects: &[Value]) -> Api {
        let mut objects = objects.to_vec();
        for object in &mut objects {
            let annotations = &mut object["metadata"]["annotations"];
            annotations["meta.helm.sh/release-name"] = "world".into();
            annotations["meta.helm.sh/release-namespace"] = "default".into();
        }
        let routes = axum::Router::new().fallback(async move |uri: Uri| {
            let missing = json!({"apiVersion": "v1", "kind": "Status", "status": "Failure",
                "reason": "NotFound", "code": 404});
            answer(&objects, uri.path()).map(Json).ok_or((StatusCode::NOT_FOUND, Json(missing)))
        });
        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, routes).into_future());
        Api { url, _runtime: runtime }
    }
}

fn plural(kind: &str) -> String {
    format!("{}s", kind.to_lowercase()).replace("ys", "ies")
}

fn answer(objects: &[Value], path: &str) -> Option<Value> {
    let group = |(version, _): &(&str, &[&str])| {
        let only = json!({"groupVersion": version, "version": "v1"});
        json!({"name": version.trim_end_matches("/v1"), "versions": [only], "preferredVersion": only})
    };
    match path {
        "/version" => return Some(json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0"})),
        "/api" => return Some(json!({"kind": "APIVersions", "versions": ["v1"]})),
        "/apis" => return Some(json!({"groups": Vec::from_iter(GROUPS[1..].iter().map(group))})),
        _ => {}
    }
    let path = path.strip_prefix("/apis/").or(path.strip_prefix("/api/"))?;
    let (version, kinds) = GROUPS.iter().find(|(version, _)| path.starts_with(version))?;
    let Some(path) = path[version.len()..].strip_prefix("/namespaces/default/") else {
        let resource = |kind: &&str| json!({"name": plural(kind), "kind": kind, "namespaced": true, "verbs": ["get", "list"]});
        let resources: Vec<_> = kinds.iter().map(resource).collect();
        return Some(json!({"groupVersion": version, "resources": resources}));
    };
    let (collection, name) = path.split_once('/').unwrap_or((path, ""));
    let kind = kinds.iter().find(|kind| plural(kind) == collection)?;
    let mut items = objects.iter().filter(|object| object["kind"] == *kind);
    if name.is_empty() {
        let items: Vec<_> = items.collect();
        return Some(json!({"apiVersion": version, "kind": format!("{kind}List"), "items": items}));
    }
    items.find(|object| object["metadata"]["name"] == name).cloned()
}
