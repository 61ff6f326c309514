//! Walks a map in step with another that has the same order, which costs less than a search for each key.

use std::iter::Peekable;

pub struct MergeJoin<I: Iterator>(Peekable<I>);

impl<'a, K: Ord + 'a, V, I: Iterator<Item = (&'a K, V)>> MergeJoin<I> {
    pub fn new(entries: I) -> Self {
        MergeJoin(entries.peekable())
    }

    /// Keys must be asked for in rising order.
    pub fn get(&mut self, key: &K) -> Option<V> {
        while self.0.next_if(|(other, _)| *other < key).is_some() {}
        self.0.next_if(|(other, _)| *other == key).map(|(_, value)| value)
    }
}
