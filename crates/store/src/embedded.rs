//! The store in one file, for a world that runs in one process.
//!
//! One thread applies the shared rules. It takes all the requests that are waiting as one
//! transaction, and answers none of them until that is on disk. Scans read a snapshot beside it.
//!
//! After an I/O error redb refuses everything until its file is opened again. So the file is
//! closed, calls fail, and it is reopened once the disk takes writes.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::{Arc, PoisonError, RwLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use redb::{Database, Durability, ReadableDatabase, ReadableTable, TableDefinition};
use tokio::sync::{mpsc, oneshot};

use crate::limits::{self, Limiter};
use crate::table::{Entries, FORMAT, LEASES, REPORTS, Table};
use crate::{Answer, MAX_CALLS, OpenError, Request, STORE_FORMAT, Store, StoreError, rules};

const FILE_NAME: &str = "store.redb";
/// Locked while the store is in use, even while its file is closed.
const LOCK_NAME: &str = "store.lock";
/// Holds a new store until it is complete, and is also written to test for free space.
const SCRATCH_NAME: &str = "store.partial";
const ROWS: TableDefinition<Raw, Raw> = TableDefinition::new("rows");
/// Bounds a transaction, so that the first requests of a burst do not wait for all the rest.
const MAX_BATCH: usize = 1024;
const CACHE_BYTES: usize = 64 << 20;
const REOPEN_PAUSE: Duration = Duration::from_millis(500);
/// The free space that is needed to reopen. With less, small writes would pass while commits
/// failed.
const ROOM_BYTES: u64 = 4 << 20;

type Raw = &'static [u8];
/// The open file, or why it is closed.
type Shared = Arc<RwLock<Result<Arc<Database>, StoreError>>>;
type Job = (Request, oneshot::Sender<Answer>);

/// A store in a directory that this process alone uses. Dropping it waits for the file to close.
pub struct EmbeddedStore {
    limiter: Limiter,
    database: Shared,
    // Fields drop in order: closing the queue is what lets the writer end.
    jobs: mpsc::Sender<Job>,
    _writer: Writer,
}

struct Writer(Option<JoinHandle<()>>);

impl Drop for Writer {
    fn drop(&mut self) {
        // A panic on that thread has been printed, and has failed every call since.
        let _ = self.0.take().map(JoinHandle::join);
    }
}

impl EmbeddedStore {
    /// Opens the store in `dir`, making both if need be. It blocks while it checks the whole file.
    pub fn open(dir: impl AsRef<Path>) -> Result<EmbeddedStore, OpenError> {
        let dir = dir.as_ref();
        let refuse = |why| OpenError(format!("cannot open the store in {}: {why}", dir.display()));
        let lock = lock_directory(dir).map_err(|error| refuse(reason(error)))?;
        let database = create_and_open(dir).map_err(|error| refuse(reason(error)))?;

        let database = Arc::new(RwLock::new(Ok(Arc::new(database))));
        let (jobs, queue) = mpsc::channel(MAX_CALLS);
        let file = StoreFile { dir: dir.into(), database: database.clone(), tried: Instant::now() };
        let writer = thread::Builder::new()
            .name("store".to_owned())
            .spawn(move || {
                serve(file, queue);
                drop(lock);
            })
            .map_err(|error| refuse(error.to_string()))?;
        Ok(EmbeddedStore { limiter: Limiter::new(), database, jobs, _writer: Writer(Some(writer)) })
    }

    /// Whether the store can save. After a failed write it cannot, until the disk takes writes
    /// again.
    pub fn is_working(&self) -> bool {
        current(&self.database).is_ok()
    }

    async fn answer(&self, request: Request) -> Answer {
        let stopped = || StoreError::Unavailable("its thread has stopped".to_owned());
        if matches!(request, Request::ScanCold(_) | Request::ScanDirectory) || is_page(&request) {
            let database = current(&self.database)?;
            let scan = move || {
                let rows = database.begin_read().map_err(failed)?.open_table(ROWS);
                rules::apply(&mut rows.map_err(failed)?, wall_us(), request)
            };
            return tokio::task::spawn_blocking(scan).await.map_err(|_| stopped())?;
        }
        let (reply, answer) = oneshot::channel();
        if let Err(mpsc::error::TrySendError::Full(_)) = self.jobs.try_send((request, reply)) {
            return Err(limits::too_many());
        }
        answer.await.map_err(|_| stopped())?
    }
}

impl Store for EmbeddedStore {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        Box::pin(self.limiter.run(request, |request| self.answer(request)))
    }
}

fn current(database: &Shared) -> Result<Arc<Database>, StoreError> {
    database.read().unwrap_or_else(PoisonError::into_inner).clone()
}

fn lock_directory(dir: &Path) -> Result<File, StoreError> {
    fs::create_dir_all(dir).map_err(failed)?;
    let lock = File::create(dir.join(LOCK_NAME)).map_err(failed)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => Err(failed(redb::Error::DatabaseAlreadyOpen)),
        Err(TryLockError::Error(error)) => Err(failed(error)),
    }
}

fn builder() -> redb::Builder {
    let mut builder = Database::builder();
    builder.set_cache_size(CACHE_BYTES).set_check_integrity_on_open(true);
    builder
}

/// A new file is renamed into place only when it is complete, so a crash leaves a valid store or
/// none.
fn create_and_open(dir: &Path) -> Result<Database, StoreError> {
    let (path, scratch) = (dir.join(FILE_NAME), dir.join(SCRATCH_NAME));
    if !path.try_exists().map_err(failed)? {
        File::create(&scratch).map_err(failed)?;
        builder().create(&scratch).and_then(Database::close).map_err(failed)?;
        fs::rename(&scratch, &path).map_err(failed)?;
        #[cfg(unix)]
        File::open(dir).and_then(|dir| dir.sync_all()).map_err(failed)?;
    }
    let database = builder().create(path).map_err(failed)?;
    transact(&database, Durability::Immediate, prepare)?;
    Ok(database)
}

/// The writer thread's handle on the file, which it reopens after an error.
struct StoreFile {
    dir: PathBuf,
    database: Shared,
    /// When the file was last opened or closed, or an attempt to open it failed.
    tried: Instant,
}

impl StoreFile {
    fn get(&mut self) -> Result<Arc<Database>, StoreError> {
        if current(&self.database).is_err() && self.tried.elapsed() >= REOPEN_PAUSE {
            self.set(self.reopen().map(Arc::new));
        }
        current(&self.database)
    }

    fn reopen(&self) -> Result<Database, StoreError> {
        let scratch = self.dir.join(SCRATCH_NAME);
        let room = File::create(&scratch).and_then(|mut file| {
            io::copy(&mut io::repeat(1).take(ROOM_BYTES), &mut file)?;
            file.sync_all()
        });
        room.and(fs::remove_file(&scratch)).map_err(failed)?;
        builder().open(self.dir.join(FILE_NAME)).map_err(failed)
    }

    fn set(&mut self, database: Result<Arc<Database>, StoreError>) {
        *self.database.write().unwrap_or_else(PoisonError::into_inner) = database;
        self.tried = Instant::now();
    }
}

/// Checks the format, and deletes all leases and reports. This process has the directory's lock, so
/// their holders are gone.
fn prepare(rows: &mut redb::Table<Raw, Raw>) -> Result<(), StoreError> {
    match rows.read(FORMAT)? {
        Some(mark) => limits::check_format(&mark).map_err(StoreError::Unreadable)?,
        None => rows.write(FORMAT.to_vec(), Some(STORE_FORMAT.to_string().into()))?,
    }
    for kind in [LEASES, REPORTS] {
        for (name, _) in rows.scan(kind)? {
            rows.write([kind, &name].concat(), None)?;
        }
    }
    Ok(())
}

fn serve(mut file: StoreFile, mut queue: mpsc::Receiver<Job>) {
    let mut batch = Vec::new();
    while queue.blocking_recv_many(&mut batch, MAX_BATCH) > 0 {
        let (requests, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
        let lasting = requests.iter().any(must_outlive_the_process);
        let durability = if lasting { Durability::Immediate } else { Durability::None };
        let answers = file.get().and_then(|database| {
            let answers = transact(&database, durability, |rows| {
                // A request that failed may be half applied, so it fails the whole transaction.
                let apply = |request| rules::apply(rows, wall_us(), request).map(Ok);
                requests.into_iter().map(apply).collect()
            });
            if let Err(error @ StoreError::Unavailable(_)) = &answers {
                file.set(Err(error.clone()));
            }
            answers
        });
        let answers = answers.unwrap_or_else(|error| vec![Err(error); replies.len()]);
        for (reply, answer) in replies.into_iter().zip(answers) {
            // The caller may have given up.
            let _ = reply.send(answer);
        }
    }
}

/// Whether a request reads a page, whose damage must not fail the writes that are waiting.
fn is_page(request: &Request) -> bool {
    matches!(request, Request::ScanRecords { .. } | Request::ReadLedger { .. })
}

fn must_outlive_the_process(request: &Request) -> bool {
    use Request::*;
    match request {
        CreateWorld(_) | Acquire { .. } | Commit(_) | Login { .. } | Resume(..) | Place(..) => true,
        RaiseEpoch(..) | RaiseSession(..) | ReplaceWorld { .. } | GrowWorld { .. } => true,
        OpenInstance(..) | FreeName(..) | CloseInstance(..) | RestoreInstance(..) => true,
        RestInstance(..) | WakeInstance(_) | RestoreHome { .. } => true,
        IndexZone { .. } | WantZones(_) | SetSurvey(_) | RestoreDowntime { .. } => true,
        Guarded(..) | BeginEra { .. } | SetHalt(_) => true,
        Ban { .. } | Compact { .. } | BeginCut { .. } | EndCut(_) => true,
        AppendLedger { .. } | TrimLedger { .. } => true,
        RestoreLedger { .. } | RestoreLedgerMark(..) => true,
        ReadAccount(_) | ReadLedger { .. } | RenewCut(_) | ScanLedgerMarks { .. } => false,
        ScanRecords { .. } | ScanInstances { .. } | ScanPlayers { .. } | ScanBans { .. } => false,
        ReadHistory | ReadDue { .. } | ReadHomes | ReadSurvey | FindStored(_) => false,
        HighestIndexedEpoch => false,
        Report { .. } | Release(..) | ReadFence(_) | ReadInstances => false,
        ReadWorld | NodeList | Load(_) | ReadCold(..) | ScanCold(_) | Locate(_) | ScanDirectory => {
            false
        }
    }
}

fn transact<T>(
    database: &Database,
    durability: Durability,
    work: impl FnOnce(&mut redb::Table<Raw, Raw>) -> Result<T, StoreError>,
) -> Result<T, StoreError> {
    let mut transaction = database.begin_write().map_err(failed)?;
    transaction.set_durability(durability).map_err(failed)?;
    let result = work(&mut transaction.open_table(ROWS).map_err(failed)?)?;
    transaction.commit().map_err(failed)?;
    Ok(result)
}

fn wall_us() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_micros() as u64)
}

fn failed(error: impl Into<redb::Error>) -> StoreError {
    let damaged = |detail: &dyn std::fmt::Display| {
        StoreError::Unreadable(format!(
            "{FILE_NAME} is damaged ({detail}); restore it from a copy, or move it away to start \
             a new world"
        ))
    };
    match error.into() {
        redb::Error::DatabaseAlreadyOpen => StoreError::Unavailable(
            "another process is using it; stop that one or choose another directory".to_owned(),
        ),
        redb::Error::Corrupted(detail) => damaged(&detail),
        redb::Error::Io(error)
            if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) =>
        {
            damaged(&error)
        }
        error => StoreError::Unavailable(error.to_string()),
    }
}

fn reason(error: StoreError) -> String {
    let (StoreError::Unavailable(why) | StoreError::Unreadable(why)) = error;
    why
}

fn read(rows: &impl ReadableTable<Raw, Raw>, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
    Ok(rows.get(key).map_err(failed)?.map(|value| Bytes::copy_from_slice(value.value())))
}

fn range(
    rows: &impl ReadableTable<Raw, Raw>,
    prefix: &[u8],
    from: &[u8],
    limit: usize,
) -> Result<Entries, StoreError> {
    let (mut found, start) = (Vec::new(), [prefix, from].concat());
    for entry in rows.range(&start[..]..).map_err(failed)?.take(limit) {
        let (key, value) = entry.map_err(failed)?;
        let Some(name) = key.value().strip_prefix(prefix) else { break };
        found.push((name.to_vec(), Bytes::copy_from_slice(value.value())));
    }
    Ok(found)
}

impl Table for redb::Table<'_, Raw, Raw> {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        read(self, key)
    }

    fn write(&mut self, key: Vec<u8>, value: Option<Bytes>) -> Result<(), StoreError> {
        match value {
            Some(value) => self.insert(&key[..], &value[..]).map_err(failed)?,
            None => self.remove(&key[..]).map_err(failed)?,
        };
        Ok(())
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries, StoreError> {
        range(self, prefix, from, limit)
    }
}

impl Table for redb::ReadOnlyTable<Raw, Raw> {
    fn read(&self, key: &[u8]) -> Result<Option<Bytes>, StoreError> {
        read(self, key)
    }

    fn write(&mut self, _: Vec<u8>, _: Option<Bytes>) -> Result<(), StoreError> {
        Err(StoreError::Unavailable("a scan tried to write".to_owned()))
    }

    fn range(&self, prefix: &[u8], from: &[u8], limit: usize) -> Result<Entries, StoreError> {
        range(self, prefix, from, limit)
    }
}
