//! Walks a map beside another that has the same order, which costs less than searching it.

use std::iter::Peekable;

pub struct Beside<I: Iterator>(Peekable<I>);

impl<'a, K: Ord + 'a, V, I: Iterator<Item = (&'a K, V)>> Beside<I> {
    pub fn new(map: impl IntoIterator<IntoIter = I>) -> Self {
        Beside(map.into_iter().peekable())
    }

    /// Keys must be asked for in rising order.
    pub fn get(&mut self, key: &K) -> Option<V> {
        while self.0.next_if(|(other, _)| *other < key).is_some() {}
        self.0.next_if(|(other, _)| *other == key).map(|(_, value)| value)
    }
}
