//! The internal certificates, which can be replaced while a process runs.
//!
//! Each handshake uses the newest certificates. Open connections are kept, unless the new files
//! withdraw an authority. Then all connections are closed, so that every peer authenticates again.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, PoisonError, RwLock};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::TransportError;

const HTTP2: &[u8] = b"h2";

/// The contents of the three files that mutual TLS needs.
#[derive(Clone)]
pub struct TlsFiles {
    /// The certificates of one or more authorities.
    pub ca_pem: Vec<u8>,
    /// This process's certificate. A node's must be for the DNS name `zoneweave`.
    pub cert_pem: Vec<u8>,
    /// This process's private key.
    pub key_pem: Vec<u8>,
}

/// The mutual TLS configuration of a process. Clones share it, so renewing one renews all.
#[derive(Clone)]
pub struct MutualTls(Arc<RwLock<Arc<Configs>>>);

/// The rustls configurations built from one set of files.
pub(crate) struct Configs {
    pub client: Arc<ClientConfig>,
    pub server: Arc<ServerConfig>,
    /// A server configuration that asks callers for no certificate.
    pub open_server: Arc<ServerConfig>,
    /// Set when a renewal drops one of `authorities`. Connections that use these configurations
    /// then fail.
    pub withdrawn: Arc<AtomicBool>,
    authorities: Arc<RootCertStore>,
    verifier: Arc<dyn ClientCertVerifier>,
    chain: Vec<CertificateDer<'static>>,
}

impl MutualTls {
    /// Fails if the certificates or the key cannot be used.
    pub fn new(files: &TlsFiles) -> Result<MutualTls, TransportError> {
        Ok(MutualTls(Arc::new(RwLock::new(Arc::new(Configs::new(files)?)))))
    }

    /// Fails if a process with these same files would refuse this one.
    pub fn check_own_certificate(&self) -> Result<(), TransportError> {
        self.current().check_own_certificate()
    }

    /// Switches to new files. On an error, the old ones stay in force.
    pub fn renew(&self, files: &TlsFiles) -> Result<(), TransportError> {
        let mut new = Configs::new(files)?;
        let mut current = self.0.write().unwrap_or_else(PoisonError::into_inner);
        // Refuse a certificate that the new authorities do not vouch for. Otherwise, replacing the
        // files in the wrong order would cut off a working process.
        if current.check_own_certificate().is_ok() {
            new.check_own_certificate()?;
        }
        if current.authorities.roots.iter().all(|old| new.authorities.roots.contains(old)) {
            new.withdrawn = current.withdrawn.clone();
        } else {
            current.withdrawn.store(true, Relaxed);
        }
        *current = Arc::new(new);
        Ok(())
    }

    pub(crate) fn current(&self) -> Arc<Configs> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Configs {
    fn new(files: &TlsFiles) -> Result<Configs, TransportError> {
        Configs::build(files)
            .map_err(|cause| TransportError(format!("cannot set up mutual TLS: {cause}")))
    }

    fn build(files: &TlsFiles) -> Result<Configs, Box<dyn std::error::Error>> {
        let mut authorities = RootCertStore::empty();
        for authority in certificates(&files.ca_pem).ok_or("the authority is not in PEM form")? {
            authorities.add(authority)?;
        }
        let chain = certificates(&files.cert_pem).ok_or("the certificate is not in PEM form")?;
        let key = PrivateKeyDer::from_pem_slice(&files.key_pem)
            .map_err(|_| "the key is not an unencrypted private key in PEM form")?;

        let authorities = Arc::new(authorities);
        #[allow(deprecated, reason = "ring is the provider that the whole workspace uses")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let verifier =
            WebPkiClientVerifier::builder_with_provider(authorities.clone(), crypto.clone())
                .build()?;
        let server = |verifier| {
            let mut config = ServerConfig::builder_with_provider(crypto.clone())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(verifier)
                .with_single_cert(chain.clone(), key.clone_key())?;
            config.alpn_protocols = vec![HTTP2.into()];
            Ok::<_, rustls::Error>(Arc::new(config))
        };
        let mut client = ClientConfig::builder_with_provider(crypto.clone())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(authorities.clone())
            .with_client_auth_cert(chain.clone(), key.clone_key())?;
        client.alpn_protocols = vec![HTTP2.into()];
        Ok(Configs {
            client: Arc::new(client),
            server: server(verifier.clone())?,
            open_server: server(WebPkiClientVerifier::no_client_auth())?,
            withdrawn: Arc::default(),
            authorities,
            verifier,
            chain,
        })
    }

    fn check_own_certificate(&self) -> Result<(), TransportError> {
        let (own, issuers) = self.chain.split_first().expect("a chain is never empty");
        self.verifier.verify_client_cert(own, issuers, UnixTime::now()).map(drop).map_err(|cause| {
            TransportError(format!("the authority does not vouch for the certificate: {cause}"))
        })
    }
}

/// Every certificate in `pem`, or `None` if it is malformed or has none.
fn certificates(pem: &[u8]) -> Option<Vec<CertificateDer<'static>>> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    all.ok().filter(|all| !all.is_empty())
}
