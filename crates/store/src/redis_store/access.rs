//! How a server is reached: TLS, the login, and what to say when those fail.

use std::path::Path;

use redis::aio::MultiplexedConnection;
use redis::cluster::{ClusterClient, ClusterClientBuilder};
use redis::{
    Client, ClientTlsConfig, ConnectionAddr, ConnectionInfo, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, TlsCertificates,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::RedisOptions;
use super::connection::{CONNECT_TIMEOUT, connect_node};
use super::pool::IS_REPLICA;
use super::url::{Host, Login, RedisUrl};

pub(super) struct Access {
    pub url: RedisUrl,
    certificates: Option<TlsCertificates>,
}

impl Access {
    pub(super) fn new(url: RedisUrl, options: &RedisOptions) -> Result<Access, String> {
        let given = options.ca_file.is_some() || options.client_files.is_some();
        if given && !url.tls {
            return Err("a certificate was given, but the URL does not start with rediss".into());
        }
        // The redis crate uses the process's default crypto provider, and rustls panics if a game
        // links two and chooses neither. Installing one fails only if one is already chosen.
        #[allow(deprecated, reason = "ring is the provider that the whole workspace uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let root_cert = options.ca_file.as_deref().map(read_pem::<CertificateDer>).transpose()?;
        let client = options.client_files.as_ref().map(|(cert, key)| client_identity(cert, key));
        let certificates = TlsCertificates {
            root_cert: root_cert.map(|(pem, _)| pem),
            client_tls: client.transpose()?,
        };
        Ok(Access { url, certificates: given.then_some(certificates) })
    }

    pub(super) fn server(&self, host: &Host) -> RedisResult<Client> {
        self.client(self.info(host, &self.url.login, self.url.database)?)
    }

    /// A connection with a short response timeout, for a few queries.
    pub(super) async fn connect_briefly(
        &self,
        host: &Host,
        login: &Login,
    ) -> RedisResult<MultiplexedConnection> {
        connect_node(&self.client(self.info(host, login, 0)?)?, Some(CONNECT_TIMEOUT)).await
    }

    pub(super) fn cluster(&self) -> RedisResult<ClusterClientBuilder> {
        let seeds = self.url.hosts.iter().map(|host| self.info(host, &self.url.login, 0));
        let builder = ClusterClient::builder(seeds.collect::<RedisResult<Vec<_>>>()?);
        Ok(match &self.certificates {
            Some(certificates) => builder.certs(certificates.clone()),
            None => builder,
        })
    }

    fn info(&self, host: &Host, login: &Login, database: u16) -> RedisResult<ConnectionInfo> {
        let mut settings = RedisConnectionInfo::default().set_db(database.into());
        if let Some(user) = &login.user {
            settings = settings.set_username(user);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        let (host, port) = host.clone();
        let address = match self.url.tls {
            true => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
            false => ConnectionAddr::Tcp(host, port),
        };
        let tcp = redis::io::tcp::TcpSettings::default().set_nodelay(true);
        Ok(address.into_connection_info()?.set_redis_settings(settings).set_tcp_settings(tcp))
    }

    fn client(&self, info: ConnectionInfo) -> RedisResult<Client> {
        match &self.certificates {
            Some(certificates) => Client::build_with_tls(info, certificates.clone()),
            None => Client::open(info),
        }
    }

    /// One line on why a connection failed, with the likely remedy.
    pub(super) fn explain(&self, error: RedisError) -> String {
        let text = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        let mentions = |word| text.to_ascii_lowercase().contains(word);
        let cut_off = !error.is_connection_refusal()
            && ["reset", "broken pipe", "end of file", "eof", "closed"].into_iter().any(mentions);
        if mentions("noauth") {
            "it needs a password".to_owned()
        } else if mentions("authentication") || mentions("wrongpass") {
            "it refused the user name or password".to_owned()
        } else if mentions("noperm") || mentions("no permissions") {
            format!("its ACL lacks something that is needed ({text})")
        } else if error.code() == Some("READONLY") {
            IS_REPLICA.to_owned()
        } else if mentions("compiling script") || mentions("unknown command") {
            format!("Redis 7.0 or newer is needed, with scripting ({text})")
        } else if mentions("peer certificate") {
            format!("{text}; check the host name and the CA file")
        } else if self.url.tls && (mentions("fatal alert") || cut_off) {
            // In TLS 1.3 a client is turned away after its handshake, so the alert can be lost.
            match self.certificates.as_ref().and_then(|given| given.client_tls.as_ref()) {
                Some(_) => format!("{text}; check that it trusts the client certificate"),
                None => format!(
                    "{text}; if it asks for a client certificate, as it does by default, give \
                     --redis-cert and --redis-key"
                ),
            }
        } else if error.is_timeout() {
            "it did not answer in time; check the address, and whether it expects TLS".to_owned()
        } else if cut_off {
            format!("{text}; check whether it expects TLS")
        } else {
            text
        }
    }
}

fn client_identity(cert_file: &Path, key_file: &Path) -> Result<ClientTlsConfig, String> {
    let (client_cert, cert) = read_pem::<CertificateDer>(cert_file)?;
    let (client_key, key) = read_pem::<PrivateKeyDer>(key_file)?;
    #[allow(deprecated, reason = "ring is the provider that the whole workspace uses")]
    let provider = rustls::crypto::ring::default_provider();
    CertifiedKey::from_der(vec![cert], key, &provider).map_err(|why| {
        format!("cannot use {} with the key in {}: {why}", cert_file.display(), key_file.display())
    })?;
    Ok(ClientTlsConfig { client_cert, client_key })
}

/// A file's text, and the first item of the wanted kind in it.
fn read_pem<T: PemObject>(path: &Path) -> Result<(Vec<u8>, T), String> {
    let file = path.display();
    let pem = std::fs::read(path).map_err(|why| format!("cannot read {file}: {why}"))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem).to_vec();
    let wrong = |_| format!("{file} holds no PEM of the right kind, or holds an encrypted key");
    let first = T::from_pem_slice(&pem).map_err(wrong)?;
    Ok((pem, first))
}
