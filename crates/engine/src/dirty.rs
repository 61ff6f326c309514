//! Which residents have changed: since they were last saved, and since the tick began.

use zoneweave::EntityId;

use crate::id_map::IdMap;
use crate::residents::{Key, make_room};

/// How a resident differs from what was last taken for saving.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Dirty {
    #[default]
    No,
    /// By no more than its wake, or by drift that no player sees. Only a zone's last commit saves that.
    Unsaved,
    /// By `predict`, drift in sight or a tell to a named entity alone, which may lag in the store.
    Moved,
    Changed,
}

impl Dirty {
    /// The lowest level that a commit saves.
    pub fn least(include_moved: bool) -> Dirty {
        if include_moved { Dirty::Moved } else { Dirty::Changed }
    }
}

/// The durable residents that are to be saved, in the order in which they became dirty.
pub(crate) struct DirtySet {
    levels: Vec<Dirty>,
    /// Those that are more than unsaved. May hold residents that have left. The next `take` drops them.
    ids: Vec<EntityId>,
}

impl DirtySet {
    pub fn new() -> DirtySet {
        DirtySet { levels: Vec::new(), ids: Vec::new() }
    }

    /// Starts a new resident as clean.
    pub fn add(&mut self, key: Key) {
        make_room(&mut self.levels, key);
        self.levels[key] = Dirty::No;
    }

    /// Raises a resident's level. It never lowers it.
    #[inline]
    pub fn mark(&mut self, key: Key, id: EntityId, level: Dirty) {
        if level > self.levels[key] {
            if self.levels[key] < Dirty::Moved && level >= Dirty::Moved {
                self.ids.push(id);
            }
            self.levels[key] = level;
        }
    }

    pub fn level(&self, key: Key) -> Dirty {
        self.levels[key]
    }

    pub fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// Lists the residents that are at least this dirty, and counts them as clean.
    pub fn take(&mut self, min_level: Dirty, keys: &IdMap) -> Vec<EntityId> {
        let mut taken = Vec::new();
        self.ids.retain(|id| {
            let Some(key) = keys.get(*id) else { return false };
            let level = &mut self.levels[key];
            if *level >= min_level {
                *level = Dirty::No;
                taken.push(*id);
            }
            *level >= Dirty::Moved
        });
        taken
    }
}

/// The residents that have moved or run a hook in this tick, and so are to be published at its end.
pub(crate) struct TouchedSet {
    is_touched: Vec<bool>,
    keys: Vec<Key>,
}

impl TouchedSet {
    pub fn new() -> TouchedSet {
        TouchedSet { is_touched: Vec::new(), keys: Vec::new() }
    }

    /// Starts a new resident as touched.
    pub fn add(&mut self, key: Key) {
        make_room(&mut self.is_touched, key);
        self.touch(key);
    }

    #[inline]
    pub fn touch(&mut self, key: Key) {
        if !std::mem::replace(&mut self.is_touched[key], true) {
            self.keys.push(key);
        }
    }

    /// Takes out the resident that was added to the set last.
    #[inline]
    pub fn pop(&mut self) -> Option<Key> {
        let key = self.keys.pop()?;
        self.is_touched[key] = false;
        Some(key)
    }

    pub fn remove(&mut self, key: Key) {
        if std::mem::take(&mut self.is_touched[key]) {
            self.keys.retain(|other| *other != key);
        }
    }

    pub fn clear(&mut self) {
        while self.pop().is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use zoneweave::PlayerId;

    use super::*;

    #[test]
    fn one_who_only_moved_waits_and_a_reused_key_starts_clean() {
        let [mover, changer, leaver, heir] = [0, 1, 2, 3].map(|n| EntityId::from(PlayerId(n)));
        let (mut dirty, mut keys) = (DirtySet::new(), IdMap::new());
        for (key, id) in [mover, changer, leaver].into_iter().enumerate() {
            keys.insert(id, key);
            dirty.add(key);
            dirty.mark(key, id, if id == mover { Dirty::Moved } else { Dirty::Changed });
        }
        dirty.mark(1, changer, Dirty::Moved);
        keys.remove(leaver);
        keys.insert(heir, 2);
        dirty.add(2);
        dirty.mark(2, heir, Dirty::Moved);
        assert_eq!(dirty.take(Dirty::Changed, &keys), [changer]);
        assert_eq!(dirty.take(Dirty::Moved, &keys), [mover, heir]);
        assert!(dirty.is_empty());
    }
}
