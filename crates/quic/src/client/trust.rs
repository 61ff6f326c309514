//! Which server certificates a client accepts.

use std::sync::Arc;

use quinn_proto::crypto::rustls::QuicClientConfig;
use rustls::{
    DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};

use super::DialError;
use crate::framed::tuning;

/// Which certificates a client accepts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trust {
    /// Certificates from the public authorities that browsers trust.
    PublicRoots,
    /// The certificates in this PEM text, and those that they issued.
    Pem(Vec<u8>),
    /// Any certificate, but only from a loopback address. For development.
    InsecureLoopback,
}

impl Trust {
    pub(crate) fn tls(&self, protocol: &[u8]) -> Result<QuicClientConfig, DialError> {
        self.rustls(protocol)?.try_into().map_err(bad_trust)
    }

    pub(super) fn rustls(&self, protocol: &[u8]) -> Result<rustls::ClientConfig, DialError> {
        let provider = tuning::crypto();
        let algorithms = provider.signature_verification_algorithms;
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(bad_trust)?;
        let builder = match self {
            Self::PublicRoots => builder.with_root_certificates(RootCertStore {
                roots: webpki_roots::TLS_SERVER_ROOTS.to_vec(),
            }),
            Self::Pem(pem) => builder.with_root_certificates(roots(pem)?),
            Self::InsecureLoopback => builder
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms))),
        };
        let mut tls = builder.with_no_client_auth();
        tls.alpn_protocols = vec![protocol.to_vec()];
        Ok(tls)
    }
}

fn roots(pem: &[u8]) -> Result<RootCertStore, DialError> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(tuning::without_bom(pem)) {
        roots.add(certificate.map_err(bad_trust)?).map_err(bad_trust)?;
    }
    if roots.is_empty() {
        return Err(bad_trust("there is no certificate in PEM form, as UTF-8 text"));
    }
    Ok(roots)
}

fn bad_trust(cause: impl ToString) -> DialError {
    DialError::Trust(cause.to_string())
}

#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _certificate: &CertificateDer<'_>,
        _intermediates: &[CertificateDer<'_>],
        _name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
