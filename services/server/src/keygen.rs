//! The `keygen` command. It writes a whole set of keys or none, and never replaces a file.
//! Secrets are readable by their owner alone, and git is told to ignore them.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use zoneweave_shell::{INTERNAL_NAME, MutualTls, TlsFiles};

use crate::settings::Keygen;
use crate::{keys, output};

const CA_KEY: &str = "ca.key";
/// An Ed25519 private key in PKCS#8 version 1, up to its 32 bytes (RFC 8410, section 7).
const ED25519_PKCS8_PREFIX: [u8; 16] = [
    0x30, 0x2e, 0x02, 0x01, 0x00, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x04, 0x22, 0x04, 0x20,
];

pub fn run(settings: &Keygen) -> Result<()> {
    let (dir, hosts) = (&settings.keys, &settings.hosts);
    write_all(dir, &generate(hosts, settings.authority.as_deref())?)?;
    output::line(format_args!(
        "Wrote keys to {}, for gateways at {}.\n\
         Give each role its own files and no others, as --keys DIR:\n  \
           zone     ca.crt internal.crt internal.key\n  \
           gateway  the same, and gateway.crt gateway.key token.pub\n  \
           console  the same as a zone, and admin.secret map.secret\n  \
           admin    ca.crt admin.secret\n\
         Clients trust ca.crt, and map.secret is the live map's password.\n\
         Whoever has token.key can log in as anyone, and no server needs it or ca.key.",
        dir.display(),
        hosts.join(", "),
    ))
}

/// Returns each key file's name and text. The certificate authority is read from the directory
/// `earlier`, or is new if that is `None`.
fn generate(hosts: &[String], earlier: Option<&Path>) -> Result<[(&'static str, String); 10]> {
    let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "Zoneweave authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let (authority_pem, key) = match earlier {
        Some(dir) => {
            let text = |file: Vec<u8>| Ok(String::from_utf8(file)?);
            let key = keys::read(&dir.join(CA_KEY), |file| Ok(KeyPair::from_pem(&text(file)?)?))?;
            (keys::read(&dir.join(keys::CA.name), text)?, key)
        }
        None => {
            let key = new_key()?;
            (authority.self_signed(&key)?.pem(), key)
        }
    };
    let authority = Issuer::new(authority, key);

    let issue = |role: &str, names: Vec<String>, uses| -> Result<_> {
        let (key, mut params) = (new_key()?, CertificateParams::new(names)?);
        params.distinguished_name.push(DnType::CommonName, format!("Zoneweave {role}"));
        params.extended_key_usages = uses;
        params.use_authority_key_identifier_extension = true;
        Ok((params.signed_by(&key, &authority)?.pem(), key.serialize_pem()))
    };
    let internal = issue("internal", vec![INTERNAL_NAME.into()], vec![ServerAuth, ClientAuth])?;
    // The gateway's public-facing certificate is not valid for client authentication, so its key
    // cannot open a stream to a node.
    let gateway = issue("gateway", hosts.to_vec(), vec![ServerAuth])?;
    let [ca_pem, cert_pem, key_pem] =
        [&authority_pem, &internal.0, &internal.1].map(|pem| pem.clone().into_bytes());
    MutualTls::new(&TlsFiles { ca_pem, cert_pem, key_pem })
        .and_then(|tls| tls.check_own_certificate())
        .context("--authority needs the ca.crt and ca.key of one run of keygen")?;
    // Build the key by hand. rcgen would write PKCS#8 version 2, which OpenSSL 3.0, Node and Python
    // cannot read.
    let token = KeyPair::try_from([&ED25519_PKCS8_PREFIX[..], &random()?].concat())?;
    let word = || anyhow::Ok(random()?.map(|byte| format!("{byte:02x}")).concat() + "\n");
    Ok([
        (keys::CA.name, authority_pem),
        (CA_KEY, authority.key().serialize_pem()),
        (keys::INTERNAL_CERT.name, internal.0),
        (keys::INTERNAL_KEY.name, internal.1),
        (keys::GATEWAY_CERT.name, gateway.0),
        (keys::GATEWAY_KEY.name, gateway.1),
        (keys::TOKEN_PUBLIC.name, token.public_key_pem()),
        (keys::TOKEN_KEY.name, token.serialize_pem()),
        (keys::ADMIN_SECRET.name, word()?),
        (keys::MAP_SECRET.name, word()?),
    ])
}

fn random() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes)?;
    Ok(bytes)
}

fn write_all(dir: &Path, files: &[(&str, String)]) -> Result<()> {
    let mut paths = files.iter().map(|(name, _)| dir.join(name));
    if let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
        bail!("{} exists already, and keygen replaces nothing", path.display());
    }
    fs::create_dir_all(dir).with_context(|| format!("cannot make {}", dir.display()))?;
    hide_from_git(dir, files.iter().map(|(name, _)| *name))
        .with_context(|| format!("cannot write {}", dir.join(".gitignore").display()))?;
    let mut made = Vec::new();
    let mut write = |name: &str, pem: &str| -> io::Result<()> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        if name.ends_with(".key") || name.ends_with(".secret") {
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let mut file = options.write(true).create_new(true).open(dir.join(name))?;
        made.push(dir.join(name));
        file.write_all(pem.as_bytes())
    };
    let written = files.iter().try_for_each(|(name, pem)| write(name, pem));
    if written.is_err() {
        made.iter().for_each(|path| _ = fs::remove_file(path));
    }
    written.with_context(|| format!("cannot write keys to {}", dir.display()))
}

/// Writes a `.gitignore`. An empty directory is ignored whole, which also covers keys that are
/// copied there later. In a directory with other files, only the keys are ignored.
fn hide_from_git<'a>(dir: &Path, names: impl Iterator<Item = &'a str>) -> io::Result<()> {
    let rules = match fs::read_dir(dir)?.next() {
        None => "*\n".to_owned(),
        // Start with a line break, because an existing `.gitignore` may not end with one.
        Some(_) => names.map(|name| format!("\n/{name}")).collect::<String>() + "\n",
    };
    let mut file = OpenOptions::new().append(true).create(true).open(dir.join(".gitignore"))?;
    file.write_all(rules.as_bytes())
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use zoneweave::PlayerId;
    use zoneweave_cluster::Authenticator;

    use super::*;
    use crate::keys::GatewayKeys;
    use crate::settings::{Command, Settings};

    fn command(line: &str, dir: &Path) -> Command {
        let words = ["zoneweave"].into_iter().chain(line.split(' '));
        Settings::parse_from(words.chain(["--keys", dir.to_str().unwrap()])).command
    }

    fn keygen(dir: &Path) -> Result<()> {
        write_all(dir, &generate(&["localhost".into(), "::1".into()], None)?)
    }

    fn gateway_keys(dir: &Path) -> Result<GatewayKeys> {
        let Command::Gateway(settings) = command("gateway --redis r", dir) else { panic!() };
        GatewayKeys::load(&settings, None)
    }

    fn token(dir: &Path, insecure_dev: bool) -> String {
        let Command::Token(settings) = command("token --player 7", dir) else { panic!() };
        keys::token(settings, insecure_dev).unwrap()
    }

    #[test]
    fn a_gateway_admits_the_tokens_of_its_own_keys_and_no_others() {
        let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        keygen(ours.path()).and_then(|()| keygen(theirs.path())).unwrap();
        let mut authenticator = gateway_keys(ours.path()).unwrap().authenticator;
        assert_eq!(
            authenticator.verify(&token(ours.path(), false), false).unwrap().player,
            PlayerId(7)
        );
        assert!(authenticator.verify(&token(theirs.path(), false), false).is_err());
        assert!(authenticator.verify(&token(ours.path(), true), false).is_err());
    }

    #[test]
    fn keys_that_an_editor_has_marked_are_read_like_clean_ones() {
        let dir = tempfile::tempdir().unwrap();
        let files = generate(&["localhost".into()], None).unwrap();
        write_all(dir.path(), &files.map(|(name, pem)| (name, format!("\u{feff}{pem}")))).unwrap();
        let mut authenticator = gateway_keys(dir.path()).unwrap().authenticator;
        assert!(authenticator.verify(&token(dir.path(), false), false).is_ok());
        generate(&["localhost".into()], Some(dir.path())).unwrap();
    }

    #[test]
    fn nothing_is_written_beside_a_key_that_exists() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("token.key"), "mine").unwrap();
        assert!(keygen(dir.path()).unwrap_err().to_string().contains("token.key exists"));
        assert_eq!(fs::read_to_string(dir.path().join("token.key")).unwrap(), "mine");
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_authority_whose_two_files_do_not_match_issues_nothing() {
        let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        keygen(ours.path()).and_then(|()| keygen(theirs.path())).unwrap();
        fs::copy(theirs.path().join(CA_KEY), ours.path().join(CA_KEY)).unwrap();
        let said = generate(&["localhost".into()], Some(ours.path())).unwrap_err().to_string();
        assert!(said.contains("--authority"), "{said}");
    }

    #[test]
    fn every_missing_key_is_named() {
        let dir = tempfile::tempdir().unwrap();
        keygen(dir.path()).unwrap();
        let gone = ["internal.key", "gateway.crt", "token.pub"];
        gone.iter().for_each(|name| fs::remove_file(dir.path().join(name)).unwrap());
        let said = gateway_keys(dir.path()).err().unwrap().to_string();
        assert!(gone.iter().all(|name| said.contains(name)) && !said.contains("ca.crt"), "{said}");
    }

    #[cfg(unix)]
    #[test]
    fn only_their_owner_can_read_private_keys() {
        use std::os::unix::fs::PermissionsExt;

        let dir = tempfile::tempdir().unwrap();
        keygen(dir.path()).unwrap();
        let paths = fs::read_dir(dir.path()).unwrap().map(|entry| entry.unwrap().path());
        let private = paths.filter(|path| fs::read_to_string(path).unwrap().contains("PRIVATE"));
        let private =
            private.chain(["admin.secret", "map.secret"].map(|name| dir.path().join(name)));
        let modes = private.map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
        assert_eq!(modes.collect::<Vec<_>>(), [0o600; 6]);
    }
}
