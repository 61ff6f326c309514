//! Decides who gives way when several sources want more than there is room for. A source that wants
//! no more than an equal share gets all of it.

use std::collections::BTreeMap;

use zoneweave::EntityId;

/// Sources are first grouped by this, so that a crowd of one class cannot take another's share.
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

/// Offers each source an equal part of the room that is left, starting with the one that wants least.
/// `take` returns how much of the offer it used. So does this, for all of them.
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
    (room, me): (usize, Option<EntityId>),
    describe: impl Fn(&T) -> (EntityId, usize),
) -> Vec<T> {
    if items.iter().map(|item| describe(item).1).sum::<usize>() <= room {
        return Vec::new();
    }
    let mut classes = BTreeMap::<SourceClass, BTreeMap<EntityId, Vec<(usize, usize)>>>::new();
    for (index, (source, size)) in items.iter().map(describe).enumerate() {
        let sources = classes.entry(SourceClass::of(source, me)).or_default();
        sources.entry(source).or_default().push((index, size));
    }
    let want = |items: &Vec<(usize, usize)>| items.iter().map(|(_, size)| size).sum::<usize>();
    let classes = classes.into_values().map(|sources| (sources.values().map(want).sum(), sources));
    let mut kept = vec![false; items.len()];
    share_out(classes.collect(), room, |sources, room| {
        let sources = sources.into_values().map(|items| (want(&items), items));
        share_out(sources.collect(), room, |items, room| {
            items.into_iter().fold(0, |used, (index, size)| {
                kept[index] = used + size <= room;
                if kept[index] { used + size } else { used }
            })
        })
    });
    let mut kept = kept.into_iter();
    items.extract_if(.., |_| kept.next() == Some(false)).collect()
}
