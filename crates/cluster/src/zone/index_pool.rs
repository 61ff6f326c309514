//! Reusable indices, by which a struct that is not generic refers to game-typed data in a `Vec`.

#[derive(Default)]
pub struct IndexPool {
    free: Vec<usize>,
    made: usize,
}

impl IndexPool {
    pub fn take(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.made += 1;
            self.made - 1
        })
    }

    pub fn give_back(&mut self, index: usize) {
        self.free.push(index);
    }

    pub fn in_use(&self) -> usize {
        self.made - self.free.len()
    }
}
