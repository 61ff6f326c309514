//! Builds the OTLP exporters, over HTTP or gRPC, with or without TLS.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Uri};
use opentelemetry_otlp::{
    Compression, MetricExporter, Protocol, SpanExporter, WithExportConfig, WithHttpConfig,
    WithTonicConfig,
};
use opentelemetry_sdk::metrics::Temporality;
use reqwest::blocking::Client;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tonic::metadata::MetadataMap;
use tonic::transport::{ClientTlsConfig, Identity};

use super::variables::{MAX_MS, Variables};
use crate::keys;

/// Where and how one signal is sent.
#[derive(Debug)]
pub struct Target {
    pub protocol: Protocol,
    pub url: String,
    pub timeout: Duration,
    pub headers: HeaderMap,
    gzip: bool,
}

/// The authorities to trust, and the client certificate and key if there are any.
struct Tls {
    roots: RootCertStore,
    identity_pem: Option<(Vec<u8>, Vec<u8>)>,
}

pub fn spans(variables: &Variables) -> Result<SpanExporter> {
    let target = Target::read(variables, "TRACES")?;
    let (tls, builder) = (Tls::read(variables, "TRACES", &target)?, SpanExporter::builder());
    Ok(match target.protocol {
        Protocol::Grpc => target.grpc(builder.with_tonic(), tls).build()?,
        _ => target.http(builder.with_http(), tls)?.build()?,
    })
}

pub fn metrics(variables: &Variables) -> Result<MetricExporter> {
    let known = [
        ("cumulative", Temporality::Cumulative),
        ("delta", Temporality::Delta),
        ("lowmemory", Temporality::LowMemory),
    ];
    let temporality = variables.choice("EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", &known);
    let builder = MetricExporter::builder().with_temporality(temporality.unwrap_or_default());
    let target = Target::read(variables, "METRICS")?;
    let tls = Tls::read(variables, "METRICS", &target)?;
    Ok(match target.protocol {
        Protocol::Grpc => target.grpc(builder.with_tonic(), tls).build()?,
        _ => target.http(builder.with_http(), tls)?.build()?,
    })
}

impl Target {
    pub fn read(variables: &Variables, signal: &str) -> Result<Target> {
        let known = [("http/protobuf", Protocol::HttpBinary), ("grpc", Protocol::Grpc)];
        let protocol = variables.otlp(signal, "PROTOCOL", |name| variables.choice(name, &known));
        let protocol = protocol.unwrap_or(Protocol::HttpBinary);
        let timeout_ms =
            variables.otlp(signal, "TIMEOUT", |name| variables.number(name, 0..=MAX_MS));
        let timeout_ms = timeout_ms.map_or(10_000, |ms| if ms == 0 { MAX_MS } else { ms });
        let gzip = variables.otlp(signal, "COMPRESSION", |name| {
            let gzip = variables.choice(name, &[("gzip", true), ("none", false)])?;
            if gzip && protocol == Protocol::Grpc {
                variables.warn(name, "ignoring gzip, as only http/protobuf is compressed");
            }
            Some(gzip)
        });
        let headers = variables.otlp(signal, "HEADERS", |name| headers(variables, name));
        Ok(Target {
            protocol,
            url: url(variables, signal, protocol)?,
            timeout: Duration::from_millis(timeout_ms),
            headers: headers.unwrap_or_default(),
            gzip: gzip == Some(true),
        })
    }

    fn grpc<B: WithExportConfig + WithTonicConfig>(self, builder: B, tls: Tls) -> B {
        let mut config = ClientTlsConfig::new().trust_anchors(tls.roots.roots);
        if let Some((certificate, key)) = tls.identity_pem {
            config = config.identity(Identity::from_pem(certificate, key));
        }
        let builder = builder.with_endpoint(self.url).with_timeout(self.timeout);
        builder.with_tls_config(config).with_metadata(MetadataMap::from_headers(self.headers))
    }

    fn http<B: WithExportConfig + WithHttpConfig>(self, builder: B, tls: Tls) -> Result<B> {
        let client = Client::builder().timeout(self.timeout).default_headers(self.headers);
        let client = client.tls_backend_preconfigured(tls.for_http()?);
        // A blocking client cannot be built on a thread of the runtime.
        let client = std::thread::spawn(|| client.build()).join();
        let builder = builder
            .with_http_client(client.map_err(|_| anyhow!("the HTTP client panicked"))??)
            .with_protocol(self.protocol)
            .with_endpoint(self.url)
            .with_timeout(self.timeout);
        Ok(if self.gzip { builder.with_compression(Compression::Gzip) } else { builder })
    }
}

/// The endpoint of a signal, with its scheme in lower case. Errors leave the URL out, because it
/// may hold a password.
fn url(variables: &Variables, signal: &str, protocol: Protocol) -> Result<String> {
    let own = format!("EXPORTER_OTLP_{signal}_ENDPOINT");
    let is_own = variables.text(&own).is_some();
    let name = if is_own { &own } else { "EXPORTER_OTLP_ENDPOINT" };
    let is_grpc = protocol == Protocol::Grpc;
    let default = if is_grpc { "http://localhost:4317" } else { "http://localhost:4318" };
    let given = variables.text(name).unwrap_or(default);
    let insecure = variables.otlp(signal, "INSECURE", |name| variables.boolean(name));
    let (scheme, rest) = match given.split_once("://") {
        Some(parts) => parts,
        None if !is_grpc => ("", given),
        None if insecure == Some(true) => ("http", given),
        None => ("https", given),
    };
    let scheme = scheme.to_ascii_lowercase();
    let mut url = format!("{scheme}://{rest}");
    let has_host = url.parse::<Uri>().is_ok_and(|url| url.host().is_some_and(|h| !h.is_empty()));
    ensure!(
        has_host && ["http", "https"].contains(&&*scheme),
        "OTEL_{name} is not an http or https URL"
    );
    if !is_grpc && !is_own {
        url = format!("{}/v1/{}", url.trim_end_matches('/'), signal.to_ascii_lowercase());
    }
    Ok(url)
}

fn headers(variables: &Variables, name: &str) -> Option<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (key, value) in variables.pairs(name)? {
        match (HeaderName::try_from(key), HeaderValue::try_from(value)) {
            (Ok(key), Ok(value)) => drop(headers.insert(key, value)),
            _ => variables.warn(name, "ignoring an entry that cannot be an HTTP header"),
        }
    }
    Some(headers)
}

impl Tls {
    fn read(variables: &Variables, signal: &str, target: &Target) -> Result<Tls> {
        let mut roots = RootCertStore::empty();
        if !target.url.starts_with("https:") {
            return Ok(Tls { roots, identity_pem: None });
        }
        let file = |option| {
            let read = |name: &str| {
                let pem = keys::read(variables.text(name)?.as_ref(), Ok);
                Some(pem.with_context(|| format!("OTEL_{name}")))
            };
            variables.otlp(signal, option, read).transpose()
        };
        if let Some(pem) = file("CERTIFICATE")? {
            roots.add_parsable_certificates(CertificateDer::pem_slice_iter(&pem).flatten());
            ensure!(
                !roots.is_empty(),
                "OTEL_EXPORTER_OTLP_CERTIFICATE has no certificate in PEM form"
            );
        } else {
            // Use both sets of roots: a minimal image has no system certificates, and a company's
            // image may have private ones.
            roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let identity_pem = match (file("CLIENT_CERTIFICATE")?, file("CLIENT_KEY")?) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY need each other"),
        };
        Ok(Tls { roots, identity_pem })
    }

    fn for_http(self) -> Result<ClientConfig> {
        #[allow(deprecated, reason = "ring is the provider that the whole workspace uses")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(self.roots);
        let Some((certificate, key)) = self.identity_pem else {
            return Ok(config.with_no_client_auth());
        };
        let chain = CertificateDer::pem_slice_iter(&certificate).flatten().collect();
        let key = PrivateKeyDer::from_pem_slice(&key)
            .context("OTEL_EXPORTER_OTLP_CLIENT_KEY has no unencrypted key in PEM form")?;
        config
            .with_client_auth_cert(chain, key)
            .context("cannot use OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE with its key")
    }
}
