//! Identities and trust.

use super::*;

/// A certificate and key for `name`, as a Windows editor would save them.
pub(super) fn pem_pair(name: &str) -> (String, String) {
    let made = rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let saved =
        |pem: String| format!("\u{feff}{}\r\n", pem.replace("\r\n", "\n").replace('\n', "\r\n"));
    (saved(made.cert.pem()), saved(made.signing_key.serialize_pem()))
}

pub(super) fn load(certificate: &str, key: &str) -> Result<Identity, IdentityError> {
    let dir = tempfile::tempdir().unwrap();
    let paths = [dir.path().join("cert.pem"), dir.path().join("key.pem")];
    std::fs::write(&paths[0], certificate).unwrap();
    std::fs::write(&paths[1], key).unwrap();
    Identity::from_pem_files(&paths[0], &paths[1])
}

#[test]
fn a_new_certificate_serves_new_clients_and_keeps_the_old() {
    let mut rig = Rig::new();
    let old = rig.connect();
    let (certificate, key) = pem_pair("localhost");
    rig.server.set_identity(load(&certificate, &key).unwrap());
    rig.assert_talks(old);
    rig.dialer = Dialer::new(Trust::Pem(certificate.into())).unwrap();
    rig.events.clear();
    let new = rig.connect();
    rig.assert_talks(new);
}

#[test]
fn a_certificate_from_a_stranger_or_for_another_name_is_refused() {
    let (certificate, key) = pem_pair("other.example");
    let stranger = pem_pair("localhost").0;
    for trust in
        [Trust::PublicRoots, Trust::Pem(stranger.into()), Trust::Pem(certificate.clone().into())]
    {
        let mut rig = Rig::new();
        rig.server.set_identity(load(&certificate, &key).unwrap());
        rig.dialer = Dialer::new(trust).unwrap();
        rig.dial().send_message(pattern(5)).unwrap();
        let reason = rig.client_close_reason();
        assert!(
            matches!(&reason, CloseReason::Tls(text) if text.contains("certificate")),
            "{reason}"
        );
        rig.until(|rig| rig.server.counters().handshakes_failed == 1);
        assert_eq!(rig.events, []);
    }
}

#[test]
fn unusable_files_are_explained() {
    let (certificate, key) = pem_pair("localhost");
    let problem = |certificate, key| load(certificate, key).unwrap_err().to_string();
    assert!(problem(&key, &key).contains("cert.pem: it holds no certificate"));
    assert!(problem(&certificate, "").contains("key.pem: it holds no unencrypted private key"));
    assert!(problem(&certificate, &pem_pair("localhost").1).contains("with this key"));
    assert!(matches!(Dialer::new(Trust::Pem(key.into())), Err(DialError::Trust(_))));
}

#[test]
fn unchecked_certificates_are_for_loopback_alone() {
    let dialer = Dialer::new(Trust::InsecureLoopback).unwrap();
    for address in ["192.0.2.1:4433", "[2001:db8::1]:4433", "0.0.0.0:4433"] {
        assert!(matches!(dialer.permit(address.parse().unwrap()), Err(DialError::NotLoopback(_))));
    }
}
