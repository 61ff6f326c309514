//! A spatial hash grid, which finds the slots that are near a point, in no particular order.

use std::ops::Range;

use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;
use zoneweave::Vec3;

use crate::Slot;

type Cell = (i32, i32);
type Lists<'a> = SmallVec<[&'a [Item]; 32]>;

#[derive(Clone, Copy, Debug)]
struct Item {
    slot: u32,
    x: i32,
    y: i32,
}

/// Where a slot's item is, so that moving it within its cell takes no search.
#[derive(Clone, Copy, Debug)]
struct Address {
    cell: Cell,
    list: u32,
    index: u32,
}

/// Slots by position on the ground. Memory follows the occupied cells, not the area.
#[derive(Debug)]
pub struct Grid {
    cell_bits: u32,
    cells: FxHashMap<Cell, usize>,
    lists: Slab<Vec<Item>>,
    addresses: Vec<Option<Address>>,
    /// Emptied lists, kept for their memory.
    spare: Vec<Vec<Item>>,
}

impl Grid {
    /// With cells of this width, rounded up to a power of two.
    pub fn new(cell_mm: u32) -> Grid {
        let (cells, lists, addresses, spare) = Default::default();
        Grid { cell_bits: cell_mm.next_power_of_two().ilog2(), cells, lists, addresses, spare }
    }

    #[inline]
    fn cell(&self, pos: Vec3) -> Cell {
        (pos.x >> self.cell_bits, pos.y >> self.cell_bits)
    }

    /// Whether it has no slot.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// Adds a slot, or moves it.
    #[inline]
    pub fn place(&mut self, slot: Slot, pos: Vec3) {
        let (cell, item) = (self.cell(pos), Item { slot: slot as u32, x: pos.x, y: pos.y });
        match self.addresses.get(slot) {
            Some(Some(at)) if at.cell == cell => {
                self.lists[at.list as usize][at.index as usize] = item
            }
            _ => self.insert(cell, item),
        }
    }

    fn insert(&mut self, cell: Cell, item: Item) {
        let slot = item.slot as Slot;
        self.remove(slot);
        self.addresses.resize(self.addresses.len().max(slot + 1), None);
        let new = || self.lists.insert(self.spare.pop().unwrap_or_default());
        let list = *self.cells.entry(cell).or_insert_with(new);
        let index = self.lists[list].len() as u32;
        self.addresses[slot] = Some(Address { cell, list: list as u32, index });
        self.lists[list].push(item);
    }

    /// Takes a slot out, if it is in.
    pub fn remove(&mut self, slot: Slot) {
        let Some(at) = self.addresses.get_mut(slot).and_then(Option::take) else { return };
        let items = &mut self.lists[at.list as usize];
        items.swap_remove(at.index as usize);
        if let Some(moved) = items.get(at.index as usize) {
            self.addresses[moved.slot as Slot] = Some(at);
        } else if items.is_empty() {
            self.cells.remove(&at.cell);
            self.spare.push(self.lists.remove(at.list as usize));
            // A wide search walks the whole hash table, so shrink it once a crowd has gone.
            if self.cells.capacity() > 16 * self.cells.len().max(64) {
                self.cells.shrink_to(2 * self.cells.len());
            }
        }
    }

    /// Visits every slot within a radius, and some a little beyond. Positions have no height.
    #[inline]
    pub fn visit(&self, center: Vec3, radius_mm: i32, visit: impl FnMut(Slot, Vec3)) {
        self.visit_ring(center, 0..radius_mm, visit);
    }

    /// As [`visit`](Grid::visit), but it may leave out the slots that are nearer than the start of the
    /// range. Returns how many it visited.
    #[inline]
    pub fn visit_ring(
        &self,
        center: Vec3,
        radii_mm: Range<i32>,
        mut visit: impl FnMut(Slot, Vec3),
    ) -> usize {
        let mut lists = Lists::new();
        self.find_lists(center, radii_mm, &mut lists);
        let mut count = 0;
        for list in &lists {
            count += list.len();
            for item in *list {
                visit(item.slot as Slot, Vec3::new(item.x, item.y, 0));
            }
        }
        count
    }

    /// Finds the cells that meet a ring. It is apart from the visit so that it is compiled only once.
    fn find_lists<'a>(&'a self, center: Vec3, radii_mm: Range<i32>, lists: &mut Lists<'a>) {
        let reach = Vec3::new(radii_mm.end, radii_mm.end, 0);
        let (low, high) = (self.cell(center - reach), self.cell(center + reach));
        let [inner, outer] = [radii_mm.start, radii_mm.end].map(|mm| (mm.max(0) as u64).pow(2));
        // The squares of the least and the greatest distance along one axis.
        let extent = |index: i32, at: i32| {
            let first = (i64::from(index) << self.cell_bits) - i64::from(at);
            let last = first + (1 << self.cell_bits) - 1;
            [first.max(-last).max(0), last.max(-first)].map(|mm| (mm as u64).pow(2))
        };
        let meets = |x: [u64; 2], y: [u64; 2]| {
            (x[0].saturating_add(y[0]) <= outer) & (x[1].saturating_add(y[1]) >= inner)
        };
        let span = |low: i32, high: i32| u64::from(low.abs_diff(high)) + 1;
        if span(low.0, high.0).saturating_mul(span(low.1, high.1)) > self.cells.len() as u64 {
            let met = |&(x, y): &Cell| meets(extent(x, center.x), extent(y, center.y));
            let cells = self.cells.iter().filter(|(cell, _)| met(cell));
            lists.extend(cells.map(|(_, list)| &self.lists[*list][..]));
        } else {
            for y in low.1..high.1 + 1 {
                let rows = extent(y, center.y);
                for x in (low.0..high.0 + 1).filter(|x| meets(extent(*x, center.x), rows)) {
                    if let Some(list) = self.cells.get(&(x, y)) {
                        lists.push(&self.lists[*list]);
                    }
                }
            }
        }
    }
}
