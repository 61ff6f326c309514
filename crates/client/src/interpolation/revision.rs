//! Counts the changes of an entity's drawn public state, so that an engine decodes each only once.

pub struct Revision {
    count: u64,
    state_hash: u64,
}

impl Revision {
    pub fn new(count: u64, state_hash: u64) -> Revision {
        Revision { count, state_hash }
    }

    #[inline]
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Call it whenever the drawn state may have changed. A correction can change it within a tick.
    #[inline]
    pub fn handle_drawn(&mut self, state_hash: u64) {
        self.count += u64::from(std::mem::replace(&mut self.state_hash, state_hash) != state_hash);
    }
}
