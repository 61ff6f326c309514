//! The threads on which zones run.
//!
//! They are a tokio runtime separate from the node's. Game code that never returns therefore cannot
//! stop the node's reports, streams or store requests, and the node can restart the zone on new
//! threads.

use tokio::runtime::{Builder, Handle, Runtime};

/// A runtime that does not wait for its threads when it is dropped, because one may be stuck.
struct Detached(Option<Runtime>);

impl Drop for Detached {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub struct ZoneThreads {
    /// New zones start on the last runtime. Each earlier one has a thread stuck in game code, and
    /// keeps running its other zones.
    runtimes: Vec<Detached>,
}

impl ZoneThreads {
    /// Starts as many threads as the current runtime has.
    pub fn new() -> std::io::Result<ZoneThreads> {
        let mut threads = ZoneThreads { runtimes: Vec::new() };
        threads.renew()?;
        Ok(threads)
    }

    /// Starts a new runtime, on which zones start from now on.
    pub fn renew(&mut self) -> std::io::Result<()> {
        let workers = Handle::current().metrics().num_workers();
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(workers).thread_name("zones").enable_all().build()?;
        self.runtimes.push(Detached(Some(runtime)));
        Ok(())
    }

    fn handles(&self) -> impl DoubleEndedIterator<Item = &Handle> {
        self.runtimes.iter().filter_map(|runtime| Some(runtime.0.as_ref()?.handle()))
    }

    /// Where to start a zone.
    pub fn handle(&self) -> &Handle {
        self.handles().next_back().expect("`new` makes a runtime")
    }

    /// Wakes an idle thread of each runtime. A stuck thread may have been driving tokio's timers,
    /// and the others do not take that over while they sleep.
    pub fn wake(&self) {
        self.handles().for_each(|handle| drop(handle.spawn(async {})));
    }

    /// How many tasks are alive.
    pub fn tasks(&self) -> usize {
        self.handles().map(|handle| handle.metrics().num_alive_tasks()).sum()
    }
}
