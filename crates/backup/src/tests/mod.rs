//! Export and import on the memory store, starting from the files of format 1.
//!
//! The fixtures are never rewritten. The world has three zones in a row. The first has player 1
//! awake, player 3 resting, and player 2 in the mail to the second. The third was leased and never
//! saved. The other file holds player 3.

mod files;
mod folders;
mod players;
mod running;
mod vast;
mod worlds;

use std::fmt::Debug;
use std::pin::Pin;
use std::sync::Mutex;

use anyhow::Result;
use zoneweave::{PlayerId, ZoneId};
use zoneweave_cluster::records::{self, Key};
use zoneweave_engine::SaveRank;
use zoneweave_proto::record::Kind;
use zoneweave_store::{Answer, Commit, MemoryStore, Request, Response, Store, StoreError};

use crate::decode::decode;
use crate::format::Item;
use crate::{Build, check, export_world, import_world};

const WORLD: &[u8] = include_bytes!("world-1.zwb");
const PLAYER: &[u8] = include_bytes!("player-1.zwb");
const BUILD: Build =
    Build { game: "relic", rank: SaveRank { version: 2, size: 10 }, content_version: 1 };

type Hook = Box<dyn FnMut(&mut MemoryStore, &Request) -> Option<Answer> + Send>;

/// A store whose clock stands still. A hook may act before each request, or answer it.
#[derive(Default)]
struct Memory {
    rows: Mutex<MemoryStore>,
    hook: Mutex<Option<Hook>>,
}

impl Store for Memory {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Answer> + Send + '_>> {
        let (mut rows, mut hook) = (self.rows.lock().unwrap(), self.hook.lock().unwrap());
        let hooked = hook.as_mut().and_then(|hook| hook(&mut rows, &request));
        Box::pin(std::future::ready(hooked.unwrap_or_else(|| rows.apply(0, request))))
    }
}

impl Memory {
    async fn with_world() -> Memory {
        let store = Memory::default();
        store.import(WORLD).await.unwrap();
        store
    }

    fn ask(&self, request: Request) -> Response {
        self.rows.lock().unwrap().apply(0, request).unwrap()
    }

    fn hook(
        &self,
        hook: impl FnMut(&mut MemoryStore, &Request) -> Option<Answer> + Send + 'static,
    ) {
        *self.hook.lock().unwrap() = Some(Box::new(hook));
    }

    /// Fails every request after so many.
    fn fail_after(&self, mut requests: usize) {
        self.hook(move |_, _| {
            let failed = requests == 0;
            requests = requests.saturating_sub(1);
            failed.then(|| Err(StoreError::Unreadable("gone".into())))
        });
    }

    fn start_node(&self) {
        self.ask(Request::Report {
            node: "node".into(),
            report: "".into(),
            ttl_ms: 1000,
            clock_us: 0,
        });
    }

    fn write(&self, zone: u32, writes: Vec<(Key, Option<Kind>)>) {
        let zone = ZoneId(zone);
        let Response::Fence(epoch, last) = self.ask(Request::ReadFence(zone)) else { panic!() };
        let write =
            |(key, kind): (Key, Option<Kind>)| (key.tier(), key.text(), kind.map(records::encode));
        let writes = writes.into_iter().map(write).collect();
        self.ask(Request::Commit(Commit::new(zone, epoch, last + 1, writes)));
    }

    fn next_session(&self, player: u64) -> u64 {
        let login = Request::Login {
            player: PlayerId(player),
            home: ZoneId(0),
            ticket: [0; 16],
            issued_us: 0,
        };
        let Response::Admitted(Some(admission)) = self.ask(login) else { panic!() };
        admission.session
    }

    async fn import(&self, file: &[u8]) -> Result<()> {
        import_world(self, &check(file, BUILD)?, file).await
    }

    async fn export(&self) -> Result<Vec<u8>> {
        let mut file = Vec::new();
        export_world(self, &mut file).await?;
        Ok(file)
    }

    /// Requires that the work fails for this reason, and leaves every row as it was.
    async fn refuses<T: Debug>(&self, why: &str, work: impl Future<Output = Result<T>>) {
        let rows = || format!("{:?}", self.rows.lock().unwrap());
        let before = rows();
        assert_fails(work.await, why);
        assert_eq!(rows(), before);
    }
}

#[track_caller]
fn assert_fails<T: Debug>(outcome: Result<T>, why: &str) {
    let said = format!("{:#}", outcome.unwrap_err());
    assert!(said.contains(why), "{said}");
}

fn items(file: &[u8]) -> Vec<Item> {
    let mut file = decode(file).unwrap();
    std::iter::from_fn(|| file.next_item().unwrap()).collect()
}
