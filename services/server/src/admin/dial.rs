//! Reaches a console, and says in one line why a call to it failed.

use std::error::Error as _;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use tonic::Status;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint};
use zoneweave_proto::admin_client::AdminClient;
use zoneweave_shell::{INTERNAL_NAME, MAX_MESSAGE_BYTES};

use super::terminal::inert;

/// For connecting, and for each ping. The console puts a deadline on the call itself.
const TIMEOUT: Duration = Duration::from_secs(10);

pub async fn connect(address: &str, ca_pem: Option<Vec<u8>>) -> Result<AdminClient<Channel>> {
    let scheme = if ca_pem.is_some() { "https" } else { "http" };
    let connecting = async {
        let mut endpoint = Endpoint::from_shared(format!("{scheme}://{address}"))?
            .http2_keep_alive_interval(TIMEOUT / 2)
            .keep_alive_timeout(TIMEOUT);
        if let Some(pem) = ca_pem {
            let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem));
            endpoint = endpoint.tls_config(tls.domain_name(INTERNAL_NAME))?;
        }
        let channel = tokio::time::timeout(TIMEOUT, endpoint.connect()).await;
        anyhow::Ok(channel.map_err(|_| anyhow!("no answer in {TIMEOUT:?}"))??)
    };
    let channel = connecting.await.map_err(|error| {
        let cause = error.root_cause().to_string();
        // The TLS library's errors arrive wrapped in other types, so only their text tells them
        // apart.
        let hint = if cause.contains("certificate") {
            "; is ca.crt from the same keygen as its keys?"
        } else if cause.contains("corrupt message") {
            "; if it runs under dev or --insecure-dev, give --insecure-dev"
        } else {
            ""
        };
        anyhow!("cannot reach a console at {address}: {cause}{hint}")
    })?;
    Ok(AdminClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
}

pub fn explain(error: Error, address: &str, insecure_dev: bool) -> Error {
    match error.downcast_ref::<Status>() {
        None => error,
        // A status with no source came from the console. One with a source is a local transport
        // error.
        Some(status) if status.source().is_none() => {
            anyhow!(inert(status.message()).replace('\n', "\\n"))
        }
        Some(_) => {
            let hint =
                if insecure_dev { "; if the console has real keys, give --keys" } else { "" };
            anyhow!(
                "no answer from {address} ({}), so the call may or may not take effect{hint}",
                error.root_cause()
            )
        }
    }
}
