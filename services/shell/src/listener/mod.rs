//! Accepts TCP connections for every server of a process, and bounds how many there are and how long
//! they may idle.
//!
//! A process that runs out of file descriptors cannot reach Redis, so each listener may use only a
//! share of the limit on open files. A full listener closes an idle connection rather than refuse a
//! new one, which may be a health probe or a peer.

mod stream;
mod table;

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, oneshot};

pub use self::stream::Accepted;
use self::table::{Id, Table};
use crate::now_us;

/// A higher limit on open files is treated as this one, because connections cost memory too.
const MAX_FILES: usize = 65_536;
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// The pause after `accept` fails. Without it the loop would spin for as long as the cause lasts.
/// It is also how long an evicted connection gets to close before another is evicted.
const RETRY_PAUSE: Duration = Duration::from_millis(20);
const WARNING_INTERVAL_US: u64 = 60_000_000;

/// What a listener serves, which sets its share of the limit on open files.
#[derive(Clone, Copy)]
pub enum Serves {
    /// Gets an eighth of the limit.
    Http,
    /// Gets a quarter of the limit. `dev` has two gRPC listeners and one for HTTP, which leaves
    /// a quarter for WebSockets and an eighth for everything else.
    Grpc,
}

/// A TCP listener whose connections are capped, and time out.
pub struct Listener {
    tcp: TcpListener,
    shared: Arc<Shared>,
    next_warning_us: u64,
}

/// The state that a listener shares with its connections.
struct Shared {
    serves: Serves,
    connections: Mutex<Connections>,
    closed: Notify,
}

#[derive(Default)]
struct Connections {
    table: Table,
    /// Dropping one of these closes its connection.
    keep_open: BTreeMap<Id, oneshot::Sender<()>>,
}

/// Lets a server tell the listener what a connection's caller has done.
#[derive(Clone)]
pub struct Caller {
    shared: Arc<Shared>,
    id: Id,
}

/// Raises the process's limit on open files, the first time, and returns it.
pub fn raise_file_limit() -> usize {
    static RAISE: Once = Once::new();
    RAISE.call_once(files::raise_limit);
    files::limit().min(MAX_FILES)
}

impl Listener {
    /// Takes over a bound socket. Call it inside a tokio runtime.
    pub fn new(tcp: TcpListener, serves: Serves) -> Listener {
        raise_file_limit();
        let shared =
            Arc::new(Shared { serves, connections: Mutex::default(), closed: Notify::new() });
        tokio::spawn(sweep(Arc::downgrade(&shared)));
        Listener { tcp, shared, next_warning_us: 0 }
    }

    /// Where it listens.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }

    /// Waits for the next connection. It retries on errors, and is cancel-safe.
    pub async fn accept(&mut self) -> (Accepted, SocketAddr) {
        loop {
            // The connection that was accepted last may have taken the listener one over capacity.
            let capacity = self.shared.capacity();
            if self.shared.lock().table.open() > capacity {
                self.warn(format_args!(
                    "over {capacity} connections are open, so idle ones are closed"
                ));
                self.evict().await;
                continue;
            }
            match self.tcp.accept().await {
                Ok((tcp, peer)) => return (self.admit(tcp, peer), peer),
                // This caller gave up while in the backlog. The listener is fine, so do not pause.
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    self.warn(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }

    fn admit(&self, tcp: TcpStream, peer: SocketAddr) -> Accepted {
        let (keep_open, must_close) = oneshot::channel();
        let mut connections = self.shared.lock();
        let id = connections.table.handle_accepted(now_us(), peer.ip());
        connections.keep_open.insert(id, keep_open);
        Accepted::new(tcp, must_close, Caller { shared: self.shared.clone(), id })
    }

    /// Tells one untrusted connection to close, and waits briefly for its server to drop it.
    async fn evict(&self) {
        let closed = self.shared.closed.notified();
        let evicted = self.shared.lock().table.evict();
        if let Some(id) = evicted {
            self.shared.lock().keep_open.remove(&id);
        }
        let _ = tokio::time::timeout(RETRY_PAUSE, closed).await;
    }

    fn warn(&mut self, what: std::fmt::Arguments<'_>) {
        if now_us() >= self.next_warning_us {
            self.next_warning_us = now_us() + WARNING_INTERVAL_US;
            let port = self.local_addr().map_or(0, |address| address.port());
            tracing::warn!("on TCP port {port}, {what}");
        }
    }
}

impl Caller {
    /// Restarts the connection's idle timeout. Call it when a request arrives or is answered.
    pub fn note_progress(&self) {
        self.shared.lock().table.handle_progress(now_us(), self.id);
    }

    /// Exempts the connection from the idle timeout and from eviction. Call it once the caller has
    /// authenticated. The server must then detect a dead caller itself.
    pub fn trust(&self) {
        let capacity = self.shared.capacity();
        self.shared.lock().table.handle_authenticated(now_us(), self.id, capacity);
    }

    fn handle_closed(&self) {
        let mut connections = self.shared.lock();
        connections.table.handle_closed(self.id);
        connections.keep_open.remove(&self.id);
        self.shared.closed.notify_waiters();
    }
}

impl Shared {
    /// Reads the limit on each call, because an operator can change it while the process runs.
    fn capacity(&self) -> usize {
        match self.serves {
            Serves::Http => files::limit().min(MAX_FILES) / 8,
            Serves::Grpc => files::limit().min(MAX_FILES) / 4,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Connections> {
        self.connections.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Closes the connections that have timed out. It runs until the listener and all its connections
/// have been dropped.
async fn sweep(shared: Weak<Shared>) {
    loop {
        tokio::time::sleep(SWEEP_INTERVAL).await;
        let Some(shared) = shared.upgrade() else { return };
        let mut connections = shared.lock();
        for id in connections.table.expire(now_us()) {
            connections.keep_open.remove(&id);
        }
    }
}

#[cfg(unix)]
mod files {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, rlim_t, setrlimit};

    use super::MAX_FILES;

    /// Most systems start a process with a soft limit of 1,024, and leave it to ask for more.
    pub fn raise_limit() {
        if let Ok((soft, hard)) = getrlimit(RLIMIT_NOFILE) {
            // If the system refuses, the listeners keep within the limit as it is.
            let _ = setrlimit(RLIMIT_NOFILE, hard.min(MAX_FILES as rlim_t).max(soft), hard);
        }
    }

    pub fn limit() -> usize {
        let soft = getrlimit(RLIMIT_NOFILE).ok().and_then(|(soft, _)| soft.try_into().ok());
        soft.unwrap_or(MAX_FILES)
    }
}

/// Windows has no such limit on sockets.
#[cfg(not(unix))]
mod files {
    pub fn raise_limit() {}

    pub fn limit() -> usize {
        super::MAX_FILES
    }
}
