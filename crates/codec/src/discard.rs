//! Drops a value of any depth. Rust's own drop recurses, so a value that was refused for its depth could
//! overflow the stack, which ends the process.

use super::State;

type Step = Box<dyn FnOnce(&mut Detached)>;

/// The parts that have been taken out of a value, and are still to be dropped.
#[derive(Default)]
pub struct Detached(Vec<Step>);

impl Detached {
    /// Keeps items until their own parts have been taken out.
    pub(super) fn push<T: State>(&mut self, items: impl IntoIterator<Item = T> + 'static) {
        self.0.push(Box::new(|rest| {
            for mut item in items {
                item.detach(rest);
            }
        }));
    }

    fn drop_all(mut self) {
        while let Some(step) = self.0.pop() {
            step(&mut self);
        }
    }
}

/// Drops a value one level at a time.
pub fn discard<T: State>(mut value: T) {
    let mut detached = Detached::default();
    value.detach(&mut detached);
    detached.drop_all();
}
