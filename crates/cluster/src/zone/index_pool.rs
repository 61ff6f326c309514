//! Hands out small indices, for a row that does not know the game's type to point into a `Vec` that does.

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
