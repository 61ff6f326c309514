//! Fetches the token keys of `--token-jwks`, on a thread of its own so that a slow provider delays
//! no player. `PublishedKeys` decides when.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use reqwest::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Client, Url};
use rustls::{ClientConfig, RootCertStore};
use tokio::sync::watch;
use tracing::{info, warn};
use zoneweave_gateway::{KeySet, PublishedKeys};

/// For a whole fetch, from the lookup of the host to the last byte.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 256 << 10;
const POLL_EVERY: Duration = Duration::from_millis(50);
/// While fetches keep failing, that is logged this often.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// A provider's keys, which are kept up to date until the process ends.
pub struct Jwks {
    pub keys: PublishedKeys,
    has_keys: watch::Receiver<bool>,
}

/// Reads the flag's value. Whoever can change the keys on their way can log in as anyone, so they
/// may come in the clear only from this machine.
pub fn parse_url(text: &str) -> Result<Url, &'static str> {
    match Url::parse(text.trim()) {
        Ok(url) if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) => {
            Ok(url)
        }
        _ => Err("expected an https:// URL, or http:// on loopback"),
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

impl Jwks {
    pub fn start(url: &Url) -> Result<Jwks> {
        let (keys, (fetched, has_keys)) = (PublishedKeys::default(), watch::channel(false));
        let work = keep_fresh(client(url)?, url.clone(), keys.clone(), fetched);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("jwks".into()).spawn(move || runtime.block_on(work))?;
        Ok(Jwks { keys, has_keys })
    }

    /// Waits for the first good fetch. A gateway that was ready before that would be sent players
    /// whom it cannot let in.
    pub async fn first_keys(mut self) -> Result<()> {
        let fetched = self.has_keys.wait_for(|has_keys| *has_keys).await;
        fetched.map(drop).context("the thread that fetches --token-jwks has ended")
    }
}

fn client(url: &Url) -> Result<Client> {
    let mut roots = RootCertStore::empty();
    // Use both sets of roots: a minimal image has no system certificates, and a company's image may
    // have private ones.
    roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    #[allow(deprecated, reason = "ring is the provider that the whole workspace uses")]
    let crypto = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let client = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("zoneweave/", env!("CARGO_PKG_VERSION")))
        // A redirect could lead to a host, or a scheme, that the operator did not choose.
        .redirect(Policy::none())
        .pool_max_idle_per_host(0)
        .timeout(TIMEOUT);
    Ok(if is_loopback(url) { client.no_proxy() } else { client }.build()?)
}

async fn keep_fresh(client: Client, url: Url, keys: PublishedKeys, fetched: watch::Sender<bool>) {
    // The rest of the URL may hold a secret.
    let origin = url.origin().ascii_serialization();
    let (mut ids, mut warned) = (Vec::new(), None::<Instant>);
    loop {
        while !keys.poll_fetch(Instant::now()) {
            tokio::time::sleep(POLL_EVERY).await;
        }
        match fetch(&client, &url).await {
            Ok(set) => {
                let old_ids = std::mem::replace(&mut ids, set.ids());
                keys.handle_fetched(Instant::now(), set);
                fetched.send_replace(true);
                if warned.take().is_some() || ids != old_ids {
                    let kids = Vec::from_iter(ids.iter().flatten());
                    info!(?kids, "fetched {} token keys from {origin}", ids.len());
                }
            }
            Err(_) if warned.is_some_and(|at| at.elapsed() < WARN_EVERY) => {}
            Err(error) => {
                warned = Some(Instant::now());
                let effect = if ids.is_empty() { "not ready" } else { "keeping the old keys" };
                warn!("{effect}: cannot use --token-jwks at {origin}: {error:#}");
            }
        }
    }
}

async fn fetch(client: &Client, url: &Url) -> Result<KeySet> {
    let request =
        client.get(url.clone()).header(ACCEPT, "application/jwk-set+json, application/json");
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let status = response.status();
    ensure!(!status.is_redirection(), "it answered {status}; give the address that it leads to");
    ensure!(status.is_success(), "it answered {status}");
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= MAX_BYTES, "it is over {} KiB", MAX_BYTES >> 10);
    }
    Ok(KeySet::from_json(&body)?)
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    /// The key of RFC 8037, A.2.
    const KEYS: &str = r#"{"keys": [{"kty": "OKP", "crv": "Ed25519",
        "x": "11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"}]}"#;

    #[test]
    fn only_loopback_may_go_without_tls() {
        let good =
            ["https://id.example/k", "http://localhost:1/k", "http://[::1]", "http://127.0.0.1"];
        assert!(good.iter().all(|url| parse_url(url).is_ok()));
        for bad in
            ["http://id.example", "http://localhost@id.example", "file:///k", "id.example", ""]
        {
            assert!(parse_url(bad).is_err(), "{bad}");
        }
    }

    #[tokio::test]
    async fn an_answer_that_is_not_a_key_set_is_refused_with_its_cause() {
        let provider = Router::new()
            .route("/keys", get(KEYS))
            .route("/moved", get(async || Redirect::permanent("/keys")))
            .route("/large", get(async || format!("{KEYS}{}", " ".repeat(MAX_BYTES))))
            .route("/page", get("<html>"));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base = parse_url(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        tokio::spawn(axum::serve(listener, provider).into_future());
        let client = client(&base).unwrap();
        assert!(fetch(&client, &base.join("keys").unwrap()).await.is_ok());
        for (path, cause) in
            [("moved", "308"), ("large", "256 KiB"), ("page", "not JSON"), ("none", "404")]
        {
            let error = fetch(&client, &base.join(path).unwrap()).await.err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
