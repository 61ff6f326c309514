//! The threads on which zones run.
//!
//! They are a runtime apart from the node's own. So game code that never returns cannot stop the leases,
//! the streams or the store, and the node can start the zone again on new threads.

use tokio::runtime::{Builder, Handle, Runtime};

/// A runtime that is left to end by itself when dropped, as one of its threads may be stuck.
struct Detached(Option<Runtime>);

impl Drop for Detached {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

pub struct ZoneThreads {
    /// New zones start on the last. Each of the others has lost a thread, and runs the zones that it had.
    runtimes: Vec<Detached>,
}

impl ZoneThreads {
    /// With as many threads as the current runtime has.
    pub fn new() -> std::io::Result<ZoneThreads> {
        let mut threads = ZoneThreads { runtimes: Vec::new() };
        threads.renew()?;
        Ok(threads)
    }

    /// Has zones start on new threads from now on.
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

    /// Wakes an idle thread. A stuck one may have been serving the timers, and no other takes that
    /// over while it sleeps.
    pub fn wake(&self) {
        self.handles().for_each(|handle| drop(handle.spawn(async {})));
    }

    /// How many tasks are alive.
    pub fn tasks(&self) -> usize {
        self.handles().map(|handle| handle.metrics().num_alive_tasks()).sum()
    }
}
