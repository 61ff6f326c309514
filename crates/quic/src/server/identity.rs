//! The server's certificate and key. An `Identity` that exists is one that TLS accepts.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, UNIX_EPOCH},
};

use quinn_proto::crypto::rustls::QuicServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use super::web;
use crate::{ALPN, framed::tuning, websocket};

const DAY: Duration = Duration::from_secs(86_400);

/// A certificate chain with its private key.
#[derive(Clone)]
pub struct Identity {
    pub(super) tls: Arc<QuicServerConfig>,
    pub(super) websocket_tls: Arc<rustls::ServerConfig>,
    sha256: String,
}

/// Why there is no [`Identity`].
#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    /// A file is unreadable, or does not hold what it should.
    #[error("cannot use {}: {problem}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// TLS refuses the pair, most often because the key belongs to another certificate.
    #[error("cannot use this certificate with this key: {0}")]
    Unusable(String),
}

impl Identity {
    /// Reads a chain, the server's own certificate first, and an unencrypted key.
    pub fn from_pem_files(
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, IdentityError> {
        let chain = read(certificate.as_ref(), "certificate", |pem| {
            let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
            chain.ok().filter(|chain| !chain.is_empty())
        })?;
        let key = read(key.as_ref(), "unencrypted private key", |pem| {
            PrivateKeyDer::from_pem_slice(pem).ok()
        })?;
        Self::new(chain, key)
    }

    /// A new self-signed certificate for `localhost`, for development. It lasts twelve days,
    /// because a browser accepts a certificate by its hash only if it is valid for under two weeks.
    pub fn self_signed() -> Result<Self, IdentityError> {
        // The default is P-384, which costs many times as much for each handshake.
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(unusable)?;
        let mut params = rcgen::CertificateParams::new(["localhost".into()]).map_err(unusable)?;
        let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().map_err(unusable)?;
        (params.not_before, params.not_after) = (now - DAY, now + 12 * DAY);
        let certificate = params.self_signed(&key).map_err(unusable)?;
        Self::new(vec![certificate.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))
    }

    /// The SHA-256 of the server's own certificate, in hexadecimal.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    fn new(
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, IdentityError> {
        let own = chain.first().map_or(&[][..], |own| own);
        let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, own));
        let mut tls = rustls::ServerConfig::builder_with_provider(tuning::crypto())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
            .map_err(unusable)?;
        tls.alpn_protocols = vec![ALPN.to_vec(), web::ALPN.to_vec()];
        // Send no TLS session tickets. A returning client usually reaches another process, which
        // could not use them.
        tls.send_tls13_tickets = 0;
        let mut websocket_tls = tls.clone();
        websocket_tls.alpn_protocols = vec![websocket::ALPN.to_vec()];
        let tls = Arc::new(tls.try_into().map_err(unusable)?);
        Ok(Self { tls, websocket_tls: Arc::new(websocket_tls), sha256 })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Identity").finish_non_exhaustive()
    }
}

fn read<T>(path: &Path, what: &str, parse: fn(&[u8]) -> Option<T>) -> Result<T, IdentityError> {
    let error = |problem| IdentityError::File { path: path.to_owned(), problem };
    let pem = std::fs::read(path).map_err(|cause| error(cause.to_string()))?;
    parse(tuning::without_bom(&pem))
        .ok_or_else(|| error(format!("it holds no {what} in PEM form, as UTF-8 text")))
}

fn unusable(cause: impl fmt::Display) -> IdentityError {
    IdentityError::Unusable(cause.to_string())
}
