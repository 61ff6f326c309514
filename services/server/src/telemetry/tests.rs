//! Tests how the `OTEL_*` variables are read. The exports themselves are tested on real processes.

use opentelemetry_otlp::Protocol;

use super::otlp::Target;
use super::variables::Exporter::{Console, Otlp};
use super::*;

/// From lines of `NAME=value`, where `~` stands for `EXPORTER_OTLP_`.
fn variables(lines: &str) -> Variables {
    let pairs = lines.lines().map(|line| line.split_once('=').unwrap());
    let full = |name: &str| format!("OTEL_{}", name.replace('~', "EXPORTER_OTLP_"));
    Variables::new(pairs.map(|(name, value)| (full(name), value.into())))
}

#[test]
fn exporters_are_a_list_in_any_case_whose_unknown_words_warn() {
    for (list, expected, warnings) in [
        ("otlp,console", &[Otlp, Console][..], 0),
        (" Console , OTLP,otlp,", &[Otlp, Console], 0),
        ("zipkin,console", &[Console], 1),
        ("zipkin", &[Otlp], 1),
        ("", &[Otlp], 0),
        ("NONE", &[], 0),
    ] {
        let variables = variables(&format!("~ENDPOINT=http://c\nTRACES_EXPORTER={list}"));
        assert_eq!(Vec::from_iter(variables.exporters("TRACES")), expected, "{list}");
        assert_eq!(variables.into_warnings().len(), warnings, "{list}");
    }
    for (lines, expected) in [
        ("~ENDPOINT= ", &[][..]),
        ("~TRACES_ENDPOINT=http://c", &[]),
        ("METRICS_EXPORTER=prometheus,otlp", &[Otlp]),
        ("METRICS_EXPORTER=otlp\nSDK_DISABLED=True", &[]),
        ("METRICS_EXPORTER=otlp\nSDK_DISABLED=1", &[Otlp]),
    ] {
        assert_eq!(Vec::from_iter(variables(lines).exporters("METRICS")), expected, "{lines}");
    }
}

#[test]
fn an_endpoint_gets_its_path_and_its_scheme_as_the_protocol_needs() {
    for (lines, expected) in [
        ("", Some("http://localhost:4318/v1/traces")),
        ("~ENDPOINT=HTTPS://c/otlp/\n~TRACES_ENDPOINT=", Some("https://c/otlp/v1/traces")),
        ("~ENDPOINT=http://a\n~TRACES_ENDPOINT=https://b/in/", Some("https://b/in/")),
        ("~PROTOCOL=GRPC", Some("http://localhost:4317")),
        ("~PROTOCOL=grpc\n~ENDPOINT=c:4317", Some("https://c:4317")),
        ("~PROTOCOL=grpc\n~ENDPOINT=c:1\n~INSECURE=TRUE\n~TRACES_INSECURE=", Some("http://c:1")),
        ("~PROTOCOL=grpc\n~ENDPOINT=https://c\n~INSECURE=true", Some("https://c")),
        ("~ENDPOINT=c:4318", None),
        ("~ENDPOINT=ftp://c", None),
        ("~ENDPOINT=http://", None),
    ] {
        let url = Target::read(&variables(lines), "TRACES").ok().map(|target| target.url);
        assert_eq!(url.as_deref(), expected, "{lines}");
    }
}

#[test]
fn a_signals_own_option_that_is_empty_or_wrong_gives_way_to_the_shared_one() {
    let variables = variables(
        "~PROTOCOL=grpc\n~TRACES_PROTOCOL=udp\n~TIMEOUT=250\n~TRACES_TIMEOUT=-1\n\
         ~HEADERS=Authorization=Basic%20YQ==, hunter2\n~TRACES_HEADERS=",
    );
    let target = Target::read(&variables, "TRACES").unwrap();
    assert_eq!((target.protocol, target.timeout.as_millis()), (Protocol::Grpc, 250));
    assert_eq!(target.headers["authorization"], "Basic YQ==");
    let warnings = variables.into_warnings();
    assert!(warnings.len() == 3 && !format!("{warnings:?}").contains("hunter2"), "{warnings:?}");
}

#[test]
fn a_timeout_of_zero_is_no_limit() {
    let target = Target::read(&variables("~TIMEOUT=0"), "TRACES").unwrap();
    assert!(target.timeout > Duration::from_secs(86_400));
}

#[test]
fn a_sampler_is_named_in_any_case_and_a_wrong_ratio_keeps_every_trace() {
    for (sampler, ratio, expected) in [
        ("ALWAYS_OFF", "", "AlwaysOff"),
        ("ParentBased_TraceIdRatio", " 0.25", "TraceIdRatioBased(0.25)"),
        ("traceidratio", "-1", "TraceIdRatioBased(1.0)"),
        ("traceidratio", "NaN", "TraceIdRatioBased(1.0)"),
        ("xray", "0", "AlwaysOn"),
    ] {
        let variables = variables(&format!("TRACES_SAMPLER={sampler}\nTRACES_SAMPLER_ARG={ratio}"));
        assert_eq!(format!("{:?}", variables.sampler()), expected);
    }
}

#[test]
fn resource_attributes_are_decoded_and_the_service_name_wins() {
    let lines = "RESOURCE_ATTRIBUTES=service.name=a, team=x%2Cy\nSERVICE_NAME=b";
    let resource = resource("zone", &variables(lines)).unwrap();
    let values = ["service.name", "team"].map(|key| resource.get(&key.into()).unwrap().to_string());
    assert_eq!(values, ["b", "x,y"]);
}
