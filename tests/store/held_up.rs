//! A process whose requests to Redis can be held up between their scripts.

use std::pin::Pin;

use tokio::runtime::{Builder, Runtime};
use zoneweave::ZoneId;
use zoneweave::internal::{Epoch, ZoneIdExt};
use zoneweave_store::{Answer, RedisOptions, RedisStore, Request, Store};

/// Its runtime has no thread of its own. So no reply arrives during a poll, and each poll of a call
/// sends exactly one script.
pub struct SlowProcess {
    store: RedisStore,
    runtime: Runtime,
}

pub struct HeldCall<'a>(&'a Runtime, Pin<Box<dyn Future<Output = Answer> + Send + 'a>>);

impl SlowProcess {
    pub fn connect(url: &str) -> SlowProcess {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let store = runtime.block_on(RedisStore::connect(url, RedisOptions::default())).unwrap();
        // This writes nothing, and gets the script that marks the format out of the way.
        let unknown = ZoneId::of_instance(9999);
        runtime.block_on(store.call(Request::RaiseEpoch(unknown, Epoch(1)))).unwrap();
        SlowProcess { store, runtime }
    }

    /// Carries out so many of a request's scripts. Each must go to the master that has the world.
    pub fn start(&self, request: Request, steps: usize) -> HeldCall<'_> {
        let mut call = self.store.call(request);
        self.runtime.block_on(async {
            for _ in 0..steps {
                assert!(futures::poll!(&mut call).is_pending());
                // The script has been answered once a later request has been.
                self.store.call(Request::ReadWorld).await.unwrap();
            }
        });
        HeldCall(&self.runtime, call)
    }
}

impl HeldCall<'_> {
    pub fn finish(self) -> Answer {
        self.0.block_on(self.1)
    }
}
