//! Loads each role's keys: real ones from files, or the well-known ones of `--insecure-dev`. One
//! error names every missing file. A service's files are watched, and reloaded when they change.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use zoneweave::{Login, PlayerId};
use zoneweave_console::{Credential, Credentials};
use zoneweave_gateway::{
    Jwt, Parties, PublishedKeys, Renewal, SignError, SigningKey, VerifyingKey,
};
use zoneweave_quic::Identity;
use zoneweave_shell::{MutualTls, TlsFiles, TransportError};

use crate::rotation::Watch;
use crate::settings::{self, InternalKeys};

const DEV_SECRET: &[u8] = b"zoneweave-insecure-dev-secret-00";
const DEV_CREDENTIAL: &[u8] = b"zoneweave-insecure-dev-admin-000";
const DEV_MAP_PASSWORD: &[u8] = b"zoneweave-insecure-dev-map-00000";

/// The lifetime of the tokens of bots and of `dev`'s pages. It can be short, because a token only
/// has to be unexpired at login: a client resumes with its ticket.
pub const TOKEN_LIFE: Duration = Duration::from_secs(600);

/// A key file's name in the `--keys` directory, and the flag that gives it another path.
#[derive(Clone, Copy)]
pub struct KeyFile {
    pub name: &'static str,
    flag: &'static str,
}

pub const CA: KeyFile = KeyFile { name: "ca.crt", flag: "--ca" };
pub const INTERNAL_CERT: KeyFile = KeyFile { name: "internal.crt", flag: "--internal-cert" };
pub const INTERNAL_KEY: KeyFile = KeyFile { name: "internal.key", flag: "--internal-key" };
pub const GATEWAY_CERT: KeyFile = KeyFile { name: "gateway.crt", flag: "--gateway-cert" };
pub const GATEWAY_KEY: KeyFile = KeyFile { name: "gateway.key", flag: "--gateway-key" };
pub const TOKEN_PUBLIC: KeyFile = KeyFile { name: "token.pub", flag: "--token-public-key" };
pub const TOKEN_KEY: KeyFile = KeyFile { name: "token.key", flag: "--token-key" };
pub const ADMIN_SECRET: KeyFile = KeyFile { name: "admin.secret", flag: "--admin-secret" };
pub const MAP_SECRET: KeyFile = KeyFile { name: "map.secret", flag: "--map-secret" };

pub struct ConsoleKeys {
    pub admin: Credentials,
    /// The passwords of the live map.
    pub viewers: Credentials,
    pub tls: Option<MutualTls>,
}

/// All that a caller of the console needs.
pub struct AdminKeys {
    pub credential: Credential,
    /// The authority of the console's certificate. With `None`, calls are in the clear.
    pub ca_pem: Option<Vec<u8>>,
}

pub struct GatewayKeys {
    pub identity: Identity,
    pub authenticator: Jwt,
    pub renewals: Option<Receiver<Renewal>>,
    pub tls: Option<MutualTls>,
}

/// Makes login tokens.
#[derive(Clone)]
pub struct Signer {
    key: SigningKey,
    parties: Parties,
}

pub struct BotKeys {
    pub signer: Signer,
    /// The authority of the gateways' certificates. With `None`, any certificate is accepted, from
    /// loopback only.
    pub ca_pem: Option<Vec<u8>>,
}

impl Signer {
    pub fn sign(&self, login: &Login, lifetime: Duration) -> Result<String, SignError> {
        zoneweave_gateway::sign(&self.key, &self.parties, login, lifetime)
    }
}

impl GatewayKeys {
    pub fn well_known(parties: Parties) -> Result<GatewayKeys> {
        let authenticator = Jwt::new(vec![VerifyingKey::from_secret(DEV_SECRET)?], parties);
        Ok(GatewayKeys {
            identity: Identity::self_signed()?,
            authenticator,
            renewals: None,
            tls: None,
        })
    }

    /// With `published` keys, `token.pub` is needed only if its flag is given.
    pub fn load(
        settings: &settings::Gateway,
        published: Option<PublishedKeys>,
    ) -> Result<GatewayKeys> {
        let ([ca, cert, key], dir) = (internal_files(&settings.keys), &settings.keys.keys);
        let gateway_cert = (GATEWAY_CERT, &settings.gateway_cert);
        let gateway_key = (GATEWAY_KEY, &settings.gateway_key);
        let token = (TOKEN_PUBLIC, &settings.token_public_key);
        let is_optional = published.is_some() && settings.token_public_key.is_none();
        let (cert, key, token) = if is_optional {
            let [.., cert, key] = locate(dir, [ca, cert, key, gateway_cert, gateway_key])?;
            (cert, key, dir.as_ref().map(|dir| dir.join(TOKEN_PUBLIC.name)).unwrap_or_default())
        } else {
            let files = [ca, cert, key, gateway_cert, gateway_key, token];
            let [.., cert, key, token] = locate(dir, files)?;
            (cert, key, token)
        };
        let certificate_files = Watch::new([cert.clone(), key.clone()]);
        let token_file = Watch::new([token.clone()]);
        let (parties, (gateway, renewals)) = (settings.tokens.parties(), mpsc::channel());
        let authenticator = move |path: &Path| {
            let keys = match is_optional && !path.try_exists()? {
                true => Vec::new(),
                false => read(path, |pem| Ok(VerifyingKey::all_from_pem(&pem)?))?,
            };
            anyhow::Ok(Jwt::new(keys, parties.clone()).with_published(published.clone()))
        };
        let keys = GatewayKeys {
            renewals: Some(renewals),
            identity: Identity::from_pem_files(cert, key)?,
            authenticator: authenticator(&token)?,
            tls: Some(internal(&settings.keys)?),
        };
        // Sending fails only once the gateway has drained, and then it needs no keys.
        let renew = move |renewal| drop(gateway.send(renewal));
        let also_renew = renew.clone();
        certificate_files.start(move |[cert, key]| {
            renew(Renewal::Identity(Identity::from_pem_files(cert, key)?));
            Ok(())
        });
        token_file.start(move |[token]| {
            also_renew(Renewal::Authenticator(Box::new(authenticator(token)?)));
            Ok(())
        });
        Ok(keys)
    }
}

impl ConsoleKeys {
    pub fn well_known() -> Result<ConsoleKeys> {
        let admin = Credentials::new(Credential::parse_all(DEV_CREDENTIAL)?);
        let viewers = Credentials::new(Credential::parse_all(DEV_MAP_PASSWORD)?);
        Ok(ConsoleKeys { admin, viewers, tls: None })
    }

    pub fn load(settings: &settings::Console) -> Result<ConsoleKeys> {
        let ([ca, cert, key], dir) = (internal_files(&settings.keys), &settings.keys.keys);
        let [.., secret] = locate(dir, [ca, cert, key, (ADMIN_SECRET, &settings.admin_secret)])?;
        let admin = watch_credentials(secret, credentials)?;
        let viewers = match (&settings.map_secret, dir) {
            (Some(path), _) => watch_credentials(path.clone(), credentials)?,
            (None, Some(dir)) => watch_credentials(dir.join(MAP_SECRET.name), |path| {
                if path.try_exists()? { credentials(path) } else { Ok(Vec::new()) }
            })?,
            (None, None) => Credentials::default(),
        };
        ensure!(
            !viewers.overlaps(&admin),
            "{} and {} hold the same word, so whoever watches could change the world",
            MAP_SECRET.name,
            ADMIN_SECRET.name
        );
        if viewers.is_empty() && settings.http.is_some() {
            tracing::warn!(
                "the live map is closed until it has a password in {} ({})",
                MAP_SECRET.name,
                MAP_SECRET.flag
            );
        }
        Ok(ConsoleKeys { admin, viewers, tls: Some(internal(&settings.keys)?) })
    }
}

impl AdminKeys {
    pub fn well_known() -> Result<AdminKeys> {
        Ok(AdminKeys { credential: Credential::parse(DEV_CREDENTIAL)?, ca_pem: None })
    }

    pub fn load(settings: &settings::Admin) -> Result<AdminKeys> {
        let files = [(CA, &settings.ca), (ADMIN_SECRET, &settings.admin_secret)];
        let [ca, secret] = locate(&settings.keys, files)?;
        let credential = read(&secret, |file| Ok(Credential::parse(&file)?))?;
        Ok(AdminKeys { credential, ca_pem: Some(read(&ca, Ok)?) })
    }
}

impl BotKeys {
    pub fn well_known(parties: Parties) -> Result<BotKeys> {
        let signer = Signer { key: SigningKey::from_secret(DEV_SECRET)?, parties };
        Ok(BotKeys { signer, ca_pem: None })
    }

    pub fn load(settings: &settings::Bots) -> Result<BotKeys> {
        let files = [(TOKEN_KEY, &settings.keys.token_key), (CA, &settings.ca)];
        let [key, ca] = locate(&settings.keys.keys, files)?;
        let signer = Signer { key: signing_key(&key)?, parties: settings.tokens.parties() };
        Ok(BotKeys { signer, ca_pem: Some(read(&ca, Ok)?) })
    }
}

pub fn internal(settings: &InternalKeys) -> Result<MutualTls> {
    let paths = locate(&settings.keys, internal_files(settings))?;
    let watch = Watch::new(paths.clone());
    let tls = read_tls(&paths, MutualTls::new)?;
    let renewed = tls.clone();
    watch.start(move |paths| read_tls(paths, |files| renewed.renew(files)));
    Ok(tls)
}

fn read_tls<T>(
    [ca, cert, key]: &[PathBuf; 3],
    take: impl FnOnce(&TlsFiles) -> Result<T, TransportError>,
) -> Result<T> {
    let (ca_pem, cert_pem, key_pem) = (read(ca, Ok)?, read(cert, Ok)?, read(key, Ok)?);
    take(&TlsFiles { ca_pem, cert_pem, key_pem }).with_context(|| {
        format!("cannot use {}, {} and {}", ca.display(), cert.display(), key.display())
    })
}

/// What the `token` command prints.
pub fn token(settings: settings::Token, insecure_dev: bool) -> Result<String> {
    let key = if insecure_dev {
        SigningKey::from_secret(DEV_SECRET)?
    } else {
        let [key] = locate(&settings.keys.keys, [(TOKEN_KEY, &settings.keys.token_key)])?;
        signing_key(&key)?
    };
    let signer = Signer { key, parties: settings.tokens.parties() };
    let (name, data) = (settings.name.unwrap_or_default(), settings.login_data.unwrap_or_default());
    let login = Login::new(PlayerId(settings.player), name, data);
    let login =
        settings.claim.iter().fold(login, |login, (key, value)| login.with_claim(key, value));
    Ok(signer.sign(&login, settings.valid_for)?)
}

fn signing_key(path: &Path) -> Result<SigningKey> {
    read(path, |pem| Ok(SigningKey::from_pem(&pem)?))
}

fn credentials(path: &Path) -> Result<Vec<Credential>> {
    read(path, |file| Ok(Credential::parse_all(&file)?))
}

fn watch_credentials(
    path: PathBuf,
    load: fn(&Path) -> Result<Vec<Credential>>,
) -> Result<Credentials> {
    let watch = Watch::new([path.clone()]);
    let accepted = Credentials::new(load(&path)?);
    let renewed = accepted.clone();
    watch.start(move |[path]| load(path).map(|all| renewed.replace(all)));
    Ok(accepted)
}

fn internal_files(settings: &InternalKeys) -> [(KeyFile, &Option<PathBuf>); 3] {
    let InternalKeys { ca, internal_cert, internal_key, .. } = settings;
    [(CA, ca), (INTERNAL_CERT, internal_cert), (INTERNAL_KEY, internal_key)]
}

fn locate<const N: usize>(
    dir: &Option<PathBuf>,
    files: [(KeyFile, &Option<PathBuf>); N],
) -> Result<[PathBuf; N]> {
    let mut missing = Vec::new();
    let paths = files.map(|(file, given)| {
        let path = given.clone().or_else(|| Some(dir.as_ref()?.join(file.name)));
        match &path {
            None => missing.push(format!("{} ({})", file.flag, file.name)),
            // Other errors are left to the attempt to read the file, which explains them better.
            Some(path) if matches!(path.try_exists(), Ok(false)) => {
                missing.push(format!("{} ({} does not exist)", file.flag, path.display()));
            }
            Some(_) => {}
        }
        path.unwrap_or_default()
    });
    if !missing.is_empty() {
        bail!(
            "missing keys: {}; make them with `keygen --keys DIR` and give --keys DIR, or use \
             --insecure-dev on loopback",
            missing.join(", ")
        );
    }
    Ok(paths)
}

/// Reads and parses a key file, without the byte order mark that some editors add.
pub fn read<T>(path: &Path, parse: impl FnOnce(Vec<u8>) -> Result<T>) -> Result<T> {
    let unmarked = |file: Vec<u8>| file.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&file).to_vec();
    let bytes = std::fs::read(path).map(unmarked).map_err(anyhow::Error::from);
    bytes.and_then(parse).with_context(|| format!("cannot use {}", path.display()))
}
