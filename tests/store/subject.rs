//! A store under test, behind blocking calls, so that a case reads the same for every store.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::runtime::Runtime;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_store::*;
use zoneweave_tests::{RedisServer, wait_until};

pub const ZONE: ZoneId = ZoneId::at(1, 2);
pub const OTHER_ZONE: ZoneId = ZoneId::at(2, 2);
pub const PLAYER: PlayerId = PlayerId(u64::MAX - 1);
/// Outlasts any case.
pub const LONG_MS: u32 = 600_000;

pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// Takes the payload out of the response that a request must get.
macro_rules! expect {
    ($subject:expr, $request:expr, $variant:ident) => {
        match $subject.call($request) {
            Ok(Response::$variant(payload)) => payload,
            other => panic!("expected {}, got {other:?}", stringify!($variant)),
        }
    };
}

pub trait Subject {
    fn call(&mut self, request: Request) -> Answer;

    /// Lets at least this much time go by.
    fn pass(&mut self, time_ms: u64) {
        std::thread::sleep(Duration::from_millis(time_ms));
    }

    /// Sets the store's wall clock forward or back.
    fn step_clock(&mut self, _by_ms: i64) {
        panic!("this store's clock cannot be set");
    }

    fn done(&mut self, request: Request) {
        assert_eq!(self.call(request), Ok(Response::Done));
    }

    /// As `done` for each, in any order.
    fn all_done(&mut self, requests: Vec<Request>) {
        requests.into_iter().for_each(|request| self.done(request));
    }

    fn create_world(&mut self, shape: &'static [u8]) -> Option<Bytes> {
        expect!(self, Request::CreateWorld(shape.into()), World)
    }

    fn open(&mut self, name: &str, recipe: Option<&'static [u8]>) -> Option<ZoneId> {
        expect!(self, Request::OpenInstance(name.into(), recipe.map(Bytes::from)), Instance)
    }

    fn node_list(&mut self) -> NodeList {
        expect!(self, Request::NodeList, NodeList)
    }

    fn report(&mut self, node: &str, report: &'static [u8], ttl_ms: u32) -> NodeList {
        let (node, report) = (node.into(), report.into());
        expect!(self, Request::Report { node, report, ttl_ms, clock_us: 0 }, NodeList)
    }

    fn report_clock(&mut self, clock_us: u64) -> u64 {
        let (node, report) = ("a".into(), Bytes::new());
        expect!(self, Request::Report { node, report, ttl_ms: LONG_MS, clock_us }, NodeList)
            .clock_us
    }

    fn acquire(&mut self, zone: ZoneId, node: &str, lease_ms: u32) -> Option<u32> {
        expect!(self, Request::Acquire { zone, node: node.into(), lease_ms }, Acquired).map(|e| e.0)
    }

    fn commit(&mut self, epoch: u32, number: u64, writes: &[Write]) -> CommitResult {
        expect!(self, commit(epoch, number, writes), Committed)
    }

    fn store(&mut self, commit: Commit) -> CommitResult {
        expect!(self, Request::Commit(commit), Committed)
    }

    fn wake(&mut self, home: ZoneId) -> Wake {
        expect!(self, Request::WakeInstance(home), Woken)
    }

    fn load(&mut self, zone: ZoneId) -> Snapshot {
        expect!(self, Request::Load(zone), Loaded)
    }

    fn read_cold(&mut self, names: &[&str]) -> Vec<Option<Bytes>> {
        expect!(self, Request::ReadCold(ZONE, names.iter().map(|&n| n.into()).collect()), Records)
    }

    fn scan_cold(&mut self, zone: ZoneId) -> Vec<(String, Bytes)> {
        expect!(self, Request::ScanCold(zone), Cold)
    }

    fn read_due(&mut self, zone: ZoneId, from: u64, limit: u32) -> Vec<(u64, String)> {
        expect!(self, Request::ReadDue { zone, from, limit }, Due)
    }

    fn login(&mut self, home: ZoneId, ticket: Ticket) -> Admission {
        self.login_at(home, ticket, 0).unwrap()
    }

    fn login_at(&mut self, home: ZoneId, ticket: Ticket, issued_us: u64) -> Option<Admission> {
        expect!(self, Request::Login { player: PLAYER, home, ticket, issued_us }, Admitted)
    }

    fn resume(&mut self, ticket: Ticket) -> Option<Admission> {
        expect!(self, Request::Resume(PLAYER, ticket), Admitted)
    }

    fn locate(&mut self, player: PlayerId) -> Option<Place> {
        expect!(self, Request::Locate(player), Located)
    }

    /// Repeats a request until it is answered, as the machines do.
    fn insist(&mut self, request: Request) -> Response {
        let mut response = None;
        wait_until("the store answers", || {
            response = self.call(request.clone()).ok();
            response.is_some()
        });
        response.unwrap()
    }
}

pub type Write = (Tier, String, Option<Bytes>);

pub fn commit(epoch: u32, number: u64, writes: &[Write]) -> Request {
    Request::Commit(Commit::new(ZONE, Epoch(epoch), number, writes.to_vec()))
}

pub fn live(name: &str, value: &'static [u8]) -> Write {
    (Tier::Live, name.into(), Some(value.into()))
}

pub fn cold(name: &str, value: &'static [u8]) -> Write {
    (Tier::Cold, name.into(), Some(value.into()))
}

pub fn named(entries: &[(&str, &'static [u8])]) -> Vec<(String, Bytes)> {
    entries.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

pub fn snapshot(number: u64, records: &[(&str, &'static [u8])]) -> Snapshot {
    Snapshot { number, records: named(records), home: None }
}

pub struct Memory {
    store: MemoryStore,
    now_us: u64,
}

impl Memory {
    pub fn new() -> Memory {
        Memory { store: MemoryStore::default(), now_us: 1_800_000_000_000_000 }
    }

    pub fn rows(&self) -> usize {
        self.store.rows()
    }
}

impl Subject for Memory {
    fn call(&mut self, request: Request) -> Answer {
        self.store.apply(self.now_us, request)
    }

    fn pass(&mut self, time_ms: u64) {
        self.now_us += time_ms * 1000;
    }

    fn step_clock(&mut self, by_ms: i64) {
        self.now_us = self.now_us.strict_add_signed(by_ms * 1000);
    }
}

/// A real store. `masters` are its Redis servers, which are needed only to step its clock.
pub struct Real<'a> {
    pub store: Arc<dyn Store>,
    pub masters: &'a [RedisServer],
}

impl Real<'_> {
    pub fn new(store: impl Store) -> Real<'static> {
        Real { store: Arc::new(store), masters: &[] }
    }

    pub fn redis(url: &str, wait_replicas: u32) -> Real<'static> {
        Real::new(connect(url, RedisOptions { wait_replicas, ..RedisOptions::default() }).unwrap())
    }
}

pub fn connect(url: &str, options: RedisOptions) -> Result<RedisStore, String> {
    RUNTIME.block_on(RedisStore::connect(url, options)).map_err(|error| error.to_string())
}

impl Subject for Real<'_> {
    fn call(&mut self, request: Request) -> Answer {
        RUNTIME.block_on(self.store.call(request))
    }

    /// Requests that are sent together share a sync of the disk.
    fn all_done(&mut self, requests: Vec<Request>) {
        for batch in requests.chunks(64) {
            let calls = batch.iter().map(|request| self.store.call(request.clone()));
            for answer in RUNTIME.block_on(async { futures::future::join_all(calls).await }) {
                assert_eq!(answer, Ok(Response::Done));
            }
        }
    }

    /// Redis's clock is the machine's, so this moves every stored time the other way.
    fn step_clock(&mut self, by_ms: i64) {
        assert!(!self.masters.is_empty(), "this store's clock cannot be set");
        for master in self.masters {
            let keys: Vec<String> = master.query(&["KEYS", "zw:*"]);
            for key in
                keys.into_iter().filter(|key| !key.ends_with(":format") && !key.ends_with(":due"))
            {
                for (field, value) in master.query::<BTreeMap<String, String>>(&["HGETALL", &key]) {
                    let at = match (key.rsplit(':').next().unwrap(), field.as_str()) {
                        ("state", "wall_us" | "since_us") | ("reports", _) => 0,
                        ("logins", field) if field != "wait" => 2,
                        _ => continue,
                    };
                    let mut words: Vec<String> = value.split(' ').map(String::from).collect();
                    words[at] = (words[at].parse::<i64>().unwrap() - by_ms * 1000).to_string();
                    master.query::<()>(&["HSET", &key, &field, &words.join(" ")]);
                }
            }
        }
    }
}
