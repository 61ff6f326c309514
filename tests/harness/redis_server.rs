//! One real Redis process, set up to keep all that it acknowledges.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::{TcpListener, UdpSocket};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redis::{FromRedisValue, InfoDict, IntoConnectionInfo, RedisConnectionInfo, RedisResult};
use tempfile::TempDir;

const DURABLE: &str = "appendonly yes\nappendfsync always\nsave \"\"\nrepl-diskless-sync-delay 0";
const TIMEOUT: Duration = Duration::from_secs(40);

/// A redis-server with an append-only file that is synced on every write.
///
/// The program is the one that `REDIS_SERVER` names, or else the one on `PATH`.
pub struct RedisServer {
    process: Option<Child>,
    dir: TempDir,
    port: u16,
    tls_port: Option<u16>,
    password: Option<String>,
    sentinel: bool,
}

impl RedisServer {
    /// Starts an empty server.
    pub fn start() -> RedisServer {
        RedisServer::start_with("")
    }

    /// Starts a server with more lines of `redis.conf`, which override the usual ones.
    pub fn start_with(config: &str) -> RedisServer {
        RedisServer::stopped().launch(&format!("{DURABLE}\n{config}"))
    }

    /// Starts a replica of this server with more lines of `redis.conf`, and waits until it follows.
    pub fn start_replica(&self, config: &str) -> RedisServer {
        let before = self.replicas_online();
        let replica =
            RedisServer::start_with(&format!("replicaof 127.0.0.1 {}\n{config}", self.port));
        wait_until("the replica follows", || self.replicas_online() > before && replica.follows());
        // A master streams to a new replica only after its first acknowledgement. This stores nothing.
        self.query::<()>(&["PUBLISH", "hello", ""]);
        let offset = |server: &RedisServer| {
            server.query::<InfoDict>(&["INFO", "replication"]).get::<u64>("master_repl_offset")
        };
        let sent = offset(self);
        wait_until("the replica gets writes", || offset(&replica) >= sent);
        replica
    }

    /// Starts a server whose [`url`](Self::url) needs TLS, [`ca_file`](Self::ca_file) and a password.
    pub fn start_secure(password: &str) -> RedisServer {
        let (mut server, tls_port) = (RedisServer::stopped(), free_port());
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        fs::write(server.ca_file(), identity.cert.pem()).unwrap();
        fs::write(server.dir.path().join("key.pem"), identity.signing_key.serialize_pem()).unwrap();
        server.tls_port = Some(tls_port);
        server.password = Some(password.to_owned());
        server.launch(&format!(
            "{DURABLE}\nrequirepass \"{password}\"\ntls-port {tls_port}\ntls-auth-clients no\n\
             tls-cert-file cert.pem\ntls-key-file key.pem"
        ))
    }

    /// Starts a Sentinel with these lines of `sentinel.conf`.
    pub fn start_sentinel(config: &str) -> RedisServer {
        let mut server = RedisServer::stopped();
        server.sentinel = true;
        server.launch(config)
    }

    fn stopped() -> RedisServer {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        RedisServer { process: None, dir, port, tls_port: None, password: None, sentinel: false }
    }

    fn launch(mut self, config: &str) -> RedisServer {
        self.configure(&format!("bind 127.0.0.1\nport {}\nlogfile redis.log\n{config}", self.port));
        self.restart();
        self
    }

    /// The URL for `--redis`.
    pub fn url(&self) -> String {
        match (self.tls_port, &self.password) {
            (Some(port), Some(password)) => format!("rediss://:{password}@127.0.0.1:{port}"),
            _ => format!("redis://{}", self.address()),
        }
    }

    /// The host and port without TLS.
    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The port without TLS.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Its process id, while it runs.
    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// The certificate to trust, for a server from [`start_secure`](Self::start_secure).
    pub fn ca_file(&self) -> PathBuf {
        self.dir.path().join("cert.pem")
    }

    /// Adds lines to `redis.conf`, for the next start.
    pub fn configure(&self, config: &str) {
        let path = self.dir.path().join("redis.conf");
        let mut file = OpenOptions::new().create(true).append(true).open(path).unwrap();
        writeln!(file, "{config}").unwrap();
    }

    /// Ends the process as `kill -9` does.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Both fail only for a process that has already gone.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().expect("it is not running").cast_signed()), signal).unwrap();
    }

    /// Kills the process if it is running, and starts it again on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        let program = std::env::var_os("REDIS_SERVER").unwrap_or("redis-server".into());
        let mut command = Command::new(&program);
        command.arg("redis.conf").args(self.sentinel.then_some("--sentinel"));
        let process = command.current_dir(self.dir.path()).stdin(Stdio::null()).spawn();
        self.process = Some(process.unwrap_or_else(|error| {
            panic!(
                "cannot run {program:?}: {error}. `cargo xtask test` installs redis-server; or put \
                 it on PATH, or set REDIS_SERVER to it"
            )
        }));
        wait_until("redis-server is ready", || {
            if let Some(status) = self.process.as_mut().and_then(|p| p.try_wait().unwrap()) {
                let log = fs::read_to_string(self.dir.path().join("redis.log"));
                panic!("redis-server ended ({status}):\n{}", log.unwrap_or_default());
            }
            self.try_query::<()>(&["PING"]).is_ok()
        });
    }

    /// Runs one command on this very server, and panics if it fails.
    pub fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.try_query(words).unwrap_or_else(|error| panic!("{words:?} failed: {error}"))
    }

    /// Runs one command on this very server.
    pub fn try_query<T: FromRedisValue>(&self, words: &[&str]) -> RedisResult<T> {
        redis::Cmd::new().arg(words).query(&mut self.connect()?)
    }

    /// The keys that change in the coming time, by the server's own keyspace notifications.
    pub fn keys_written_during(&self, time: Duration) -> BTreeSet<String> {
        self.query::<()>(&["CONFIG", "SET", "notify-keyspace-events", "EA"]);
        let mut connection = self.connect().unwrap();
        let mut events = connection.as_pubsub();
        events.psubscribe("__keyevent@0__:*").unwrap();
        events.set_read_timeout(Some(Duration::from_millis(100))).unwrap();
        let (mut keys, end) = (BTreeSet::new(), Instant::now() + time);
        while Instant::now() < end {
            match events.get_message() {
                Ok(event) => _ = keys.insert(event.get_payload().unwrap()),
                Err(error) => assert!(error.is_timeout(), "{error}"),
            }
        }
        keys
    }

    fn connect(&self) -> RedisResult<redis::Connection> {
        let mut info = ("127.0.0.1", self.port).into_connection_info()?;
        if let Some(password) = &self.password {
            info = info.set_redis_settings(RedisConnectionInfo::default().set_password(password));
        }
        let connection = redis::Client::open(info)?.get_connection_with_timeout(TIMEOUT)?;
        connection.set_read_timeout(Some(TIMEOUT))?;
        Ok(connection)
    }

    /// Adds the user that `docs/redis.md` gives, and then applies more rules to it.
    pub fn add_documented_user(&self, user: &str, more: &[&str]) {
        let words = crate::redis_docs::documented_acl(user);
        self.query::<()>(&Vec::from_iter(words.iter().map(String::as_str).chain(more.to_vec())));
    }

    /// How many replicas follow this server and have caught up with it.
    pub fn replicas_online(&self) -> usize {
        let info: String = self.query(&["INFO", "replication"]);
        info.matches("state=online").count()
    }

    /// Whether this server is up, and is connected to a master.
    pub fn follows(&self) -> bool {
        let info = self.try_query::<String>(&["INFO", "replication"]);
        info.is_ok_and(|info| info.contains("master_link_status:up"))
    }

    /// Whether this server is up, and is a master.
    pub fn is_master(&self) -> bool {
        let info = self.try_query::<InfoDict>(&["INFO", "replication"]);
        info.is_ok_and(|info| info.get::<String>("role").as_deref() == Some("master"))
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback port that is free for TCP and UDP, and that this process has not handed out lately.
///
/// It is below the ports that systems give to outgoing connections, so it stays free while its
/// server restarts.
pub fn free_port() -> u16 {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    // Processes that run side by side start far apart.
    let start = std::process::id() % COUNT * 7919;
    (0..COUNT)
        .map(|_| (FIRST + (start + TAKEN.fetch_add(1, Ordering::Relaxed)) % COUNT) as u16)
        .find(|&port| {
            let address = ("127.0.0.1", port);
            TcpListener::bind(address).is_ok() && UdpSocket::bind(address).is_ok()
        })
        .expect("no loopback port is free")
}

/// Polls until `done`, and panics if that takes 40 s.
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + TIMEOUT;
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
