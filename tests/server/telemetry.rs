//! Traces, metrics and logs, as a collector and an operator get them.

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::process::Command;

use serde_json::Value;
use zoneweave_tests::{Cluster, Process, RedisServer, Service, Workdir, alone, wait_until};

use crate::TWO_ZONES;
use crate::collector::{Collector, Sender};

const REFERENCE: &str = include_str!("../../docs/observability.md");
const DASHBOARD: &str = include_str!("../../deploy/helm/zoneweave/files/dashboard.json");
const ALERTS: &str = include_str!("../../deploy/helm/zoneweave/files/alerts.yaml");
const OPERATIONS: &str = include_str!("../../docs/operations.md");
const RUNBOOK: &str = include_str!("../../docs/runbook.md");
const HEALTH: &str = include_str!("../../docs/health.md");
const SERVER_LIMITS: &str = include_str!("../../docs/server-limits.md");

fn reporting(url: &str, protocol: &str, sampled: &str) -> Cluster {
    let mut dir = Workdir::default();
    dir.set("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    dir.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
    dir.set("OTEL_TRACES_SAMPLER", "parentbased_traceidratio");
    dir.set("OTEL_TRACES_SAMPLER_ARG", sampled);
    dir.set("OTEL_BSP_SCHEDULE_DELAY", "100");
    dir.set("OTEL_METRIC_EXPORT_INTERVAL", "500");
    let settings = format!(
        "insecure-dev = true\n{TWO_ZONES}\n[zone]\nlog = 'info,game=debug'\n[gateway]\nlog-format = 'json'"
    );
    Cluster::launch(dir, RedisServer::start, 2, 2, &settings)
}

/// By trace id, who sent each span of the traces that have a root. The others must be its children.
fn traces(collector: &Collector) -> BTreeMap<String, BTreeMap<String, Sender>> {
    let spans = &collector.received().spans;
    let roots = spans.iter().filter(|(_, span)| span.parent_span_id.is_empty());
    let traces = roots.map(|(_, root)| {
        let members = spans.iter().filter(|(_, span)| span.trace_id == root.trace_id);
        let members = members.map(|(sender, span)| {
            assert!(span == root || span.parent_span_id == root.span_id, "{span:?} under {root:?}");
            (span.name.clone(), sender.clone())
        });
        (root.trace_id.iter().map(|byte| format!("{byte:02x}")).collect(), members.collect())
    });
    traces.collect()
}

fn wait_for_trace(collector: &Collector, names: &[&str]) -> (String, BTreeMap<String, Sender>) {
    let mut found = None;
    wait_until(&format!("one trace has {names:?}"), || {
        found = traces(collector).into_iter().find(|(_, spans)| spans.keys().eq(names));
        found.is_some()
    });
    found.unwrap()
}

/// The metrics that a text names.
fn named(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let crates = ["zoneweave_testkit", "zoneweave_shell"];
    let names = words.filter(|word| word.starts_with("zoneweave_") && !crates.contains(word));
    let parts = ["_bucket", "_sum", "_count"];
    names
        .map(|name| parts.iter().find_map(|part| name.strip_suffix(part)).unwrap_or(name))
        .collect()
}

/// The values that a text gives the labels of metrics, as in `reason=~"a|b"`.
fn label_values(text: &str) -> BTreeSet<String> {
    let text = text.replace('\\', "").replace("=~\"", "=\"").replace("!~\"", "=\"");
    let labels = ["reason=\"", "step=\"", "code=\"", "direction=\""];
    let lists = labels.iter().flat_map(|label| text.split(label).skip(1));
    lists.flat_map(|rest| rest.split('"').next().unwrap().split('|')).map(String::from).collect()
}

#[test]
fn one_trace_follows_a_login_a_handoff_or_a_reconnect_across_processes() {
    let collector = Collector::start("grpc");
    let mut cluster = reporting(&collector.url, "grpc", "1");
    let mut bots = cluster.bots(10, "--pattern border");
    bots.wait_until_playing();

    let (_, handoff) = wait_for_trace(&collector, &["arrive", "depart", "handoff", "reroute"]);
    assert_eq!(handoff["handoff"], handoff["depart"]);
    assert_ne!(handoff["handoff"].instance, handoff["arrive"].instance);
    assert_eq!(handoff["arrive"].service, "zoneweave-zone");
    assert_eq!(handoff["reroute"].service, "zoneweave-gateway");

    let (trace_id, login) = wait_for_trace(&collector, &["admit", "login", "seat"]);
    assert_ne!(login["login"].service, login["seat"].service);
    let log: String = cluster.gateways.iter().map(|gateway| gateway.process.log()).collect();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().any(|line| line["trace_id"] == trace_id && line["message"] == "login"));

    cluster.gateways.pop().unwrap().process.terminate();
    wait_for_trace(&collector, &["admit", "reconnect", "seat"]);
    bots.stop().unharmed(10);
}

#[test]
fn sampled_traces_are_whole_and_every_metric_that_is_named_is_exported() {
    let collector = Collector::start("http/protobuf");
    let mut cluster = reporting(&collector.url, "http/protobuf", "0.5");
    let mut bots = cluster.bots(40, "--pattern border");
    bots.wait_until_playing();
    cluster.wait_for_handoffs(5);
    bots.stop().unharmed(40);

    let services = cluster.nodes.iter().chain(&cluster.gateways);
    let pages: String = services.map(|service| service.get("/metrics").unwrap().1).collect();
    let (exported, values) = (named(&pages), label_values(&pages));
    assert_eq!(named(REFERENCE), exported);
    for text in [DASHBOARD, ALERTS, OPERATIONS, RUNBOOK, HEALTH, SERVER_LIMITS] {
        assert_eq!(named(text).difference(&exported).next(), None, "it is not exported");
        assert_eq!(label_values(text).difference(&values).next(), None, "no series has it");
    }
    assert!(!named(DASHBOARD).is_empty() && !label_values(ALERTS).is_empty());
    for line in pages.lines().filter(|line| line.starts_with("zoneweave_dropped_total")) {
        let reason = format!("`{}`", label_values(line).first().unwrap());
        assert!(REFERENCE.contains(&reason), "{reason} is not documented");
    }
    for alert in ALERTS.split("- alert: ").skip(1).map(|rest| rest.lines().next().unwrap()) {
        assert!(RUNBOOK.contains(&format!("`{alert}`")), "{alert} is not documented");
    }
    let busy = |code| {
        cluster.nodes[0].metrics()[&format!("zoneweave_busy_seconds_total{{code=\"{code}\"}}")]
    };
    assert!(busy("game") > 0.0 && busy("framework") > 0.0);
    let counted = |node: &Service| node.metrics().get("zoneweave_game_connections_total").copied();
    assert!(cluster.nodes.iter().filter_map(counted).sum::<f64>() >= 40.0);
    let log: String = cluster.nodes.iter().map(|node| node.process.log()).collect();
    assert!(log.contains(r#"a player has connected from="game" zone="#), "{log}");

    // An exit sends what is left.
    cluster.assert_sound(40);
    for service in cluster.gateways.drain(..).chain(cluster.nodes.drain(..)) {
        service.process.terminate();
    }
    let pushed = exported.iter().map(|name| name.trim_end_matches("_total").to_owned());
    assert_eq!(collector.received().metrics, pushed.collect());
    let traces = traces(&collector);
    let logins = traces.values().filter(|spans| spans.contains_key("login"));
    assert!((3..38).contains(&logins.count()), "half of 40 logins were to be kept");
    let spans = &collector.received().spans;
    let ids: BTreeSet<_> = spans.iter().map(|(_, span)| &span.trace_id).collect();
    assert_eq!(ids.len(), traces.len(), "a span was kept without its root");
}

#[test]
fn a_collector_that_never_answers_holds_up_neither_play_nor_an_exit() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut dir = Workdir::default();
    dir.set("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", silent.local_addr().unwrap()));
    // Whatever waited for an export would now wait for an hour.
    dir.set("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000");
    dir.set("OTEL_BSP_MAX_QUEUE_SIZE", "2");
    dir.set("OTEL_METRIC_EXPORT_INTERVAL", "100");
    let settings = format!("insecure-dev = true\n{TWO_ZONES}");
    let mut cluster = Cluster::launch(dir, RedisServer::start, 1, 1, &settings);
    let bots = cluster.bots(10, "--pattern border");
    wait_until("spans are dropped", || cluster.nodes[0].process.log().contains("dropped a Span"));
    cluster.wait_for_handoffs(10);
    bots.stop().unharmed(10);
    cluster.nodes.remove(0).process.terminate();
}

fn dev(dir: &Workdir) -> Service {
    Service::start(dir, "dev --console-listen 127.0.0.1:0 --zones 1x1 --bots 1")
}

/// Puts Node's TLS before a collector, and gives its URL. It shows `keys/gateway.crt`, and wants a
/// certificate from the same authority.
fn behind_tls(collector: &Collector, dir: &Workdir, alpn: &str) -> (Process, String) {
    const PROXY: &str = r#"
        const [port, alpn] = process.argv.slice(1), read = (name) => fs.readFileSync(`keys/${name}`);
        const keys = { cert: read("gateway.crt"), key: read("gateway.key"), ca: read("ca.crt") };
        const server = tls.createServer({ ...keys, requestCert: true, ALPNProtocols: [alpn] }, (client) =>
          stream.pipeline(client, net.connect(Number(port), "127.0.0.1"), client, () => {}));
        server.on("tlsClientError", () => console.error("refused"));
        server.listen(0, "127.0.0.1", () => console.error(`https://127.0.0.1:${server.address().port}`));
    "#;
    let port = collector.url.rsplit(':').next().unwrap();
    let mut node = Command::new("node");
    let proxy =
        Process::start(node.args(["-e", PROXY, port, alpn]).current_dir(dir.path()), "node");
    wait_until("the proxy listens", || proxy.log().ends_with('\n'));
    let url = proxy.log().trim().to_owned();
    (proxy, url)
}

#[test]
fn an_https_collector_is_verified_and_is_shown_a_certificate_and_headers() {
    let _alone = alone();
    for (protocol, alpn) in [("", "http/1.1"), ("grpc", "h2")] {
        let (mut dir, collector) = (Workdir::default(), Collector::start(protocol));
        dir.run("keygen --keys keys").succeeded();
        let (proxy, url) = behind_tls(&collector, &dir, alpn);
        dir.set("OTEL_EXPORTER_OTLP_ENDPOINT", &url);
        dir.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
        dir.set("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", "keys/internal.crt");
        dir.set("OTEL_EXPORTER_OTLP_CLIENT_KEY", "keys/internal.key");
        dir.set("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20word");
        dir.set("OTEL_EXPORTER_OTLP_METRICS_HEADERS", "");
        dir.set("OTEL_BSP_SCHEDULE_DELAY", "100");
        dir.set("OTEL_METRIC_EXPORT_INTERVAL", "100");
        let distrustful = dev(&dir);
        wait_until("an unknown authority is refused", || proxy.log().contains("refused"));
        distrustful.process.kill();
        assert!(collector.received().metrics.is_empty());

        dir.set("OTEL_EXPORTER_OTLP_CERTIFICATE", "keys/ca.crt");
        let _dev = dev(&dir);
        wait_until("both signals arrive", || {
            let received = collector.received();
            !received.spans.is_empty() && !received.metrics.is_empty()
        });
        assert_eq!(collector.received().authorizations, ["Bearer word".into()].into());
    }
}

#[test]
fn every_exporter_of_a_list_runs_and_values_that_are_not_understood_only_warn() {
    let (_alone, mut dir, collector) = (alone(), Workdir::default(), Collector::start(""));
    let wrong = [
        ("OTEL_TRACES_EXPORTER", "OTLP, zipkin,console"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "brotli"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "10s"),
        ("OTEL_EXPORTER_OTLP_METRICS_ENDPOINT", "no url"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0"),
        ("OTEL_SDK_DISABLED", "yes"),
    ];
    for (name, value) in wrong {
        dir.set(name, value);
    }
    dir.set("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url);
    dir.set("OTEL_BSP_SCHEDULE_DELAY", "100");
    let dev = dev(&dir);
    let (trace_id, _) = wait_for_trace(&collector, &["admit", "login", "seat"]);
    let output = dev.process.terminate();
    assert!(output.stdout.contains(&trace_id), "{}", output.stdout);
    for (name, _) in wrong {
        assert!(output.stderr.contains(name), "{name} is not named in {}", output.stderr);
    }
}
