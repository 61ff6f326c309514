//! Runs commands and scripts on one Redis master or Cluster, and waits for its replicas.
//!
//! Requests share one pipelined connection. `INFO` follows each, to tell which master ran it and at
//! what replication offset. `WAIT` stalls the connection that it is sent on, so it uses a dedicated
//! connection, as do bulky transfers. Reports therefore never queue behind either.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use futures::future::join_all;
use redis::{Arg, Cmd, FromRedisValue, Pipeline, RedisError, Value};
use tokio::sync::{Notify, Semaphore};

use super::connection::{Connection, Source, read};
use super::cuts::ListedSeals;
use super::replicas::{Progress, Replicas};
use super::replication::Replication;
use super::scripts::{self, ScriptCall};
use super::url::show;
use super::{RedisOptions, keys};
use crate::StoreError::{self, Unavailable};

/// How many requests wait for one master's replicas at once. One wait also covers the requests that
/// are queued behind it.
const WAIT_CONNECTIONS: usize = 2;
/// That limit when a minimum of replicas is set, since each request must then do its own `WAIT`.
const COUNTING_CONNECTIONS: usize = 16;
/// How many loads and large commits are under way at once.
const BULK_CONNECTIONS: usize = 8;
/// Half of a small request's time, so that a shortfall is reported as that and not as a timeout.
const WAIT_MS: u32 = 500;

pub(super) const IS_REPLICA: &str =
    "it is a replica; give the master's address, or use redis+sentinel://";

type Result<T> = std::result::Result<T, StoreError>;

pub(super) struct ConnectionPool {
    /// Notified when a request fails, to ask for a new pool.
    pub needs_redial: Notify,
    /// Whether the store has been marked with this build's format through this pool.
    pub has_raised_format: AtomicBool,
    pub listed_seals: ListedSeals,
    source: Source,
    shared: Connection,
    /// `None` if the store only reads, or Redis does not let its replicas be waited for.
    replicas: Option<Arc<Mutex<Replicas>>>,
    min_replicas: usize,
    read_only: bool,
    /// By master, so that a stalled replica in a Cluster holds up only its own slots.
    wait_permits: Mutex<BTreeMap<String, Arc<Semaphore>>>,
    bulk_permits: Semaphore,
    idle_connections: Mutex<Vec<Connection>>,
    failed_dial: Mutex<Option<String>>,
}

impl ConnectionPool {
    pub(super) fn new(
        source: Source,
        shared: Connection,
        replicas: Option<Arc<Mutex<Replicas>>>,
        options: &RedisOptions,
    ) -> ConnectionPool {
        ConnectionPool {
            needs_redial: Notify::new(),
            has_raised_format: AtomicBool::new(false),
            listed_seals: ListedSeals::default(),
            source,
            shared,
            replicas,
            min_replicas: if options.read_only { 0 } else { options.wait_replicas as usize },
            read_only: options.read_only,
            wait_permits: Mutex::default(),
            bulk_permits: Semaphore::new(BULK_CONNECTIONS),
            idle_connections: Mutex::default(),
            failed_dial: Mutex::default(),
        }
    }

    pub(super) fn shared(&self) -> Connection {
        self.shared.clone()
    }

    /// The number of the database that it uses.
    pub(super) fn database(&self) -> i64 {
        match &self.source {
            Source::Node(client) => client.get_connection_info().redis_settings().db(),
            Source::Cluster(_) => 0,
        }
    }

    /// Records why this pool could not be replaced. Errors then give that reason, which says more
    /// than "broken pipe" does.
    pub(super) fn note_failed_dial(&self, why: String) {
        *lock(&self.failed_dial) = Some(why);
    }

    /// Runs a command that reads the key in its first argument. It fails if the master may have
    /// been replaced.
    pub(super) async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        let key = match command.args_iter().nth(1) {
            Some(Arg::Simple(key)) => key,
            _ => &[],
        };
        let (reply, master) =
            self.send(&mut self.shared(), one(command.clone()), key, true).await?;
        let reply = read(reply).map_err(|error| self.failed(error))?;
        self.replicas_to_wait_for(&master.id, 0)?;
        Ok(reply)
    }

    /// Runs a script, and waits for the replicas if the script asks for that.
    pub(super) async fn run<T: FromRedisValue>(&self, call: ScriptCall) -> Result<T> {
        let (reply, master) = if call.is_bulky() {
            let _permit = self.bulk_permits.acquire().await;
            let mut dedicated = self.dedicated().await?;
            let answer = self.evaluate(&mut dedicated, &call).await?;
            lock(&self.idle_connections).push(dedicated);
            answer
        } else {
            self.evaluate(&mut self.shared(), &call).await?
        };
        let reply = read(reply).map_err(|error| self.failed(error))?;
        if call.waits() {
            self.replicate(&master, call.first_key()).await?;
        } else if call.checks_master() {
            self.replicas_to_wait_for(&master.id, 0)?;
        }
        Ok(reply)
    }

    /// Runs scripts that wait for no replica and may be repeated, and gives their replies in order.
    pub(super) async fn run_all<T: FromRedisValue, C: Iterator<Item = ScriptCall>>(
        &self,
        calls: impl Fn() -> C,
    ) -> Result<Vec<T>> {
        if let Connection::Node(mut node) = self.shared() {
            let mut pipeline = redis::pipe();
            for call in calls() {
                pipeline.add_command(call.by_hash(self.read_only));
            }
            match pipeline.query_async(&mut node).await {
                Err(error) if error.is_io_error() => return Err(self.failed(error)),
                // Fall back to running them one by one, which sends the text of a script that Redis
                // lacks and reports any other error.
                Err(_) => {}
                Ok(replies) => return Ok(replies),
            }
        }
        // Let every script finish, so that one lost Cluster master fails only its own keys.
        join_all(calls().map(|call| self.run(call))).await.into_iter().collect()
    }

    async fn evaluate(
        &self,
        connection: &mut Connection,
        call: &ScriptCall,
    ) -> Result<(Value, Replication)> {
        let (key, ask_master) = (call.first_key().as_bytes(), call.checks_master());
        match self.send(connection, one(call.by_hash(self.read_only)), key, ask_master).await? {
            // Unlike SCRIPT LOAD, this involves only the master that has the keys.
            (Value::ServerError(error), _) if error.code() == "NOSCRIPT" => {
                self.send(connection, one(call.whole(self.read_only)), key, ask_master).await
            }
            answer => Ok(answer),
        }
    }

    /// An idle dedicated connection, or a new one. The caller puts it back only after a success,
    /// since one whose request failed or was abandoned may still be stalled.
    async fn dedicated(&self) -> Result<Connection> {
        let idle = lock(&self.idle_connections).pop();
        match idle {
            Some(dedicated) => Ok(dedicated),
            None => self.source.connect().await.map_err(|error| self.failed(error)),
        }
    }

    /// Waits until the replicas have all that `master` had written when it answered.
    ///
    /// This matters even for a script that wrote nothing, such as a read or a retried commit, since
    /// its answer may depend on writes that only the master has.
    async fn replicate(&self, master: &Replication, key: &str) -> Result<()> {
        let pending = || self.replicas_to_wait_for(&master.id, master.offset);
        let mut at_least = self.min_replicas;
        if pending()?.max(at_least) == 0 {
            return Ok(());
        }
        let limit = if at_least == 0 { WAIT_CONNECTIONS } else { COUNTING_CONNECTIONS };
        let new = || Arc::new(Semaphore::new(limit));
        let permits = lock(&self.wait_permits).entry(master.id.clone()).or_insert_with(new).clone();
        let _permit = permits.acquire().await;
        loop {
            let wanted = pending()?.max(at_least);
            if wanted == 0 {
                return Ok(());
            }
            let (acked, waited_at) = self.wait(wanted, key).await?;
            if waited_at.id != master.id {
                return Err(Unavailable("Redis has changed its master".into()));
            } else if acked < at_least {
                let why = format!("{acked} of {at_least} replicas confirmed within {WAIT_MS} ms");
                return Err(Unavailable(why));
            } else if acked < wanted
                && let Some(replicas) = &self.replicas
                && let [host, ..] =
                    &lock(replicas).timed_out(Instant::now(), &master.id, master.offset)[..]
            {
                let host = show(host);
                let why = format!("Redis's replica {host} did not confirm within {WAIT_MS} ms");
                return Err(Unavailable(why));
            }
            // WAIT also counts exempt replicas, so it can return before the required ones have
            // confirmed, and another round may be needed.
            at_least = 0;
        }
    }

    fn replicas_to_wait_for(&self, master_id: &str, offset: u64) -> Result<usize> {
        match self.replicas.as_ref().map(|replicas| lock(replicas).progress(master_id, offset)) {
            None | Some(Progress::Replicated) => Ok(0),
            Some(Progress::Wait(count)) => Ok(count),
            Some(Progress::Held(why)) => Err(Unavailable(why)),
        }
    }

    /// Makes the master of `key` ask its replicas to acknowledge, and returns how many did.
    async fn wait(&self, wanted: usize, key: &str) -> Result<(usize, Replication)> {
        let mut dedicated = self.dedicated().await?;
        let mut pipeline = one(scripts::touch(&keys::scratch_beside(key)));
        pipeline.cmd("WAIT").arg(wanted).arg(WAIT_MS);
        let (acked, master) = self.send(&mut dedicated, pipeline, key.as_bytes(), true).await?;
        lock(&self.idle_connections).push(dedicated);
        Ok((read(acked).map_err(|error| self.failed(error))?, master))
    }

    /// Returns the first error or else the last reply, and with `ask_master` the master's state.
    async fn send(
        &self,
        connection: &mut Connection,
        mut pipeline: Pipeline,
        key: &[u8],
        ask_master: bool,
    ) -> Result<(Value, Replication)> {
        let replicas = self.replicas.as_ref().filter(|_| ask_master);
        if replicas.is_some() {
            // In one pipeline, so that a Cluster's redirection moves the commands together.
            pipeline.add_command(Replication::command());
        }
        let replies = connection.pipeline(pipeline, key).await;
        let mut replies = replies.map_err(|error| self.failed(error))?;
        let mut master = Replication::default();
        if let Some(replicas) = replicas {
            let info = read(replies.pop().unwrap_or(Value::Nil));
            master = Replication::read(&info.map_err(|error| self.failed(error))?);
            if !master.is_master {
                return Err(Unavailable(format!("Redis: {IS_REPLICA}")));
            }
            lock(replicas).observe(Instant::now(), &master);
        }
        Ok((outcome(replies), master))
    }

    fn failed(&self, error: RedisError) -> StoreError {
        let text = error.to_string();
        let misread = error.kind() == redis::ErrorKind::Parse;
        let script_tripped = error.detail().is_some_and(|text| text.starts_with("user_script:"));
        if misread || script_tripped || error.code() == Some("WRONGTYPE") {
            return StoreError::Unreadable(text);
        }
        Unavailable(match &*lock(&self.failed_dial) {
            Some(why) => format!("cannot reconnect to Redis: {why}"),
            None => format!("Redis: {text}"),
        })
    }
}

fn one(command: Cmd) -> Pipeline {
    let mut pipeline = redis::pipe();
    pipeline.add_command(command);
    pipeline
}

fn outcome(replies: Vec<Value>) -> Value {
    let first_error = |kept, next| if matches!(kept, Value::ServerError(_)) { kept } else { next };
    replies.into_iter().fold(Value::Nil, first_error)
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
