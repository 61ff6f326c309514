//! Max-min fairness: decides who loses out when several sources want more than there is room for. A
//! source that wants no more than an equal share gets all that it wants.

use std::collections::BTreeMap;

use zoneweave::EntityId;

/// Room is first shared between these classes, so that a crowd in one cannot take another's share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum SourceClass {
    Own,
    Player,
    Other,
}

impl SourceClass {
    pub fn of(source: EntityId, me: Option<EntityId>) -> SourceClass {
        match source.player() {
            _ if Some(source) == me => SourceClass::Own,
            Some(_) => SourceClass::Player,
            None => SourceClass::Other,
        }
    }
}

/// Offers each source an equal part of the room that is left, starting with the source that wants
/// least. `take` returns how much of the offer it used. Returns the total used.
pub(crate) fn share_out<T>(
    mut wants: Vec<(usize, T)>,
    room: usize,
    mut take: impl FnMut(T, usize) -> usize,
) -> usize {
    wants.sort_by_key(|(want, _)| *want);
    let (count, mut left) = (wants.len(), room);
    for (index, (_, source)) in wants.into_iter().enumerate() {
        left = left.saturating_sub(take(source, left / (count - index)));
    }
    room - left
}

/// Cuts a list down to `room`, keeping its order, and returns what was taken out. `describe` gives an
/// item's source and size. The items of `me` have a share of their own.
pub fn keep_fair_share<T>(
    items: &mut Vec<T>,
    room: usize,
    me: Option<EntityId>,
    describe: impl Fn(&T) -> (EntityId, usize),
) -> Vec<T> {
    let mut total = 0;
    for item in items.iter() {
        total += describe(item).1;
    }
    if total <= room {
        return Vec::new();
    }
    let mut described = Vec::with_capacity(items.len());
    for item in items.iter() {
        described.push(describe(item));
    }
    let mut kept = choose_fairly(&described, room, me).into_iter();
    items.extract_if(.., |_| kept.next() == Some(false)).collect()
}

/// For each item, given as its source and size, whether to keep it.
fn choose_fairly(items: &[(EntityId, usize)], room: usize, me: Option<EntityId>) -> Vec<bool> {
    let mut classes = BTreeMap::<SourceClass, BTreeMap<EntityId, Vec<usize>>>::new();
    for (index, (source, _)) in items.iter().enumerate() {
        let sources = classes.entry(SourceClass::of(*source, me)).or_default();
        sources.entry(*source).or_default().push(index);
    }
    let want = |indexes: &Vec<usize>| indexes.iter().map(|index| items[*index].1).sum::<usize>();
    let classes = classes.into_values().map(|sources| (sources.values().map(want).sum(), sources));
    let mut kept = vec![false; items.len()];
    share_out(classes.collect(), room, |sources, room| {
        let sources = sources.into_values().map(|indexes| (want(&indexes), indexes));
        share_out(sources.collect(), room, |indexes, room| {
            let mut used = 0;
            for index in indexes {
                let (_, size) = items[index];
                if used + size <= room {
                    kept[index] = true;
                    used += size;
                }
            }
            used
        })
    });
    kept
}
