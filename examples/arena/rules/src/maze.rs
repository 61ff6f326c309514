//! The walls. They are computed from the seed when asked for, so a huge world takes no memory.
//!
//! Each zone is cut into square cells 8 to 10 m wide. A cell has at most one wall of its own, on
//! its west or its south side, and none in the first row or column. So from every cell a way leads
//! west or south to the origin, which makes the maze fully connected.
//!
//! A wall reaches a little way out of its cell. So on ground that a growth has added, the cells along a
//! zone's west and south sides have none, and no wall appears where a player may be standing.

use zoneweave::{Layout, Rect, Rng, Vec3, WorldInfo};

/// Half the width of a player, who meets walls as a square.
pub const PLAYER_RADIUS_MM: i32 = 400;

/// No wall comes this near to a zone's corner.
pub const CLEARING_MM: i32 = 12_000;

const LEAST_CELL_MM: i32 = 8000;
const HALF_WALL_MM: i32 = 300;
const WALLED_PERCENT: u32 = 60;

/// How far a cell's floor keeps from its sides: a wall, a player and some room to steer.
const FLOOR_MARGIN_MM: i32 = 1200;

/// A square of the maze, counted from the origin of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cell {
    /// Its place along the x axis.
    pub column: i32,
    /// Its place along the y axis.
    pub row: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    West,
    South,
}

/// The walls of one world.
#[derive(Clone, Debug)]
pub struct Maze {
    seed: u64,
    layout: Layout,
    first_layout: Layout,
    cells_per_zone: i32,
}

impl Maze {
    /// The maze of a world.
    pub fn new(world: &WorldInfo) -> Maze {
        let (seed, layout, first_layout) = (world.seed(), world.layout(), world.first_layout());
        Maze { seed, layout, first_layout, cells_per_zone: layout.zone_size_mm() / LEAST_CELL_MM }
    }

    /// Hashes the maze's parameters and a sample of its walls, so that a change to the generator
    /// changes the hash too.
    pub fn hash(&self) -> u64 {
        let far = self.layout.bounds().max;
        let mut parts = vec![self.seed];
        parts.extend([far.x, far.y, self.layout.zone_size_mm()].map(|mm| mm as u64));
        for wall in self.walls_in(point(Vec3::ZERO).grown(128_000)) {
            parts.extend([wall.min.x, wall.min.y, wall.max.x, wall.max.y].map(|mm| mm as u64));
        }
        Rng::of(&parts).bits()
    }

    /// Hashes the walls in the north-east corner of some ground, which is where a growth would show.
    pub fn ground_hash(&self, ground: Rect) -> u64 {
        let min = ground.clamp(point(ground.max).grown(128_000).min);
        let walls = self.walls_in(Rect { min, ..ground });
        let corners = walls.flat_map(|wall| [wall.min.x, wall.min.y, wall.max.x, wall.max.y]);
        Rng::of(&corners.map(|mm| mm as u64).chain([self.seed]).collect::<Vec<_>>()).bits()
    }

    /// The cell under a position, or the nearest one if it is outside the world.
    pub fn cell_at(&self, pos: Vec3) -> Cell {
        let pos = clamp(pos, self.layout.bounds());
        let (cells, size_mm) = (i64::from(self.cells_per_zone), self.layout.zone_size_mm());
        let index = |mm: i32| (((i64::from(mm) + 1) * cells - 1) / i64::from(size_mm)) as i32;
        Cell { column: index(pos.x), row: index(pos.y) }
    }

    /// The part of a cell where a player is always clear of walls. So is all the ground between
    /// the floors of a cell and one of its [`exits`](Maze::exits).
    pub fn floor(&self, cell: Cell) -> Rect {
        self.rect(cell).grown(-FLOOR_MARGIN_MM)
    }

    /// A place close to `pos` where a player can stand: the nearest on the floor of its cell.
    pub fn free_spot(&self, pos: Vec3) -> Vec3 {
        clamp(pos, self.floor(self.cell_at(pos)))
    }

    /// The cells that can be walked to in one step.
    pub fn exits(&self, cell: Cell) -> impl Iterator<Item = Cell> + use<> {
        let (Cell { column, row }, last) = (cell, self.cell_at(self.layout.bounds().max));
        let (east, north) = (Cell { column: column + 1, row }, Cell { column, row: row + 1 });
        let open = |cell, side| self.wall(cell).is_none_or(|(walled, _)| walled != side);
        [
            (column < last.column && open(east, Side::West)).then_some(east),
            (row < last.row && open(north, Side::South)).then_some(north),
            (column > 0 && open(cell, Side::West)).then_some(Cell { column: column - 1, row }),
            (row > 0 && open(cell, Side::South)).then_some(Cell { column, row: row - 1 }),
        ]
        .into_iter()
        .flatten()
    }

    /// The walls that overlap some ground.
    pub fn walls_in(&self, area: Rect) -> impl Iterator<Item = Rect> {
        let reach = area.grown(HALF_WALL_MM);
        let (first, last) = (self.cell_at(reach.min), self.cell_at(reach.max));
        (first.row..=last.row)
            .flat_map(move |row| (first.column..=last.column).map(move |c| Cell { column: c, row }))
            .filter_map(|cell| Some(self.wall(cell)?.1))
            .filter(move |wall| overlap(*wall, area))
    }

    /// Whether a player here is inside the world and clear of every wall.
    pub fn is_free(&self, pos: Vec3) -> bool {
        self.layout.bounds().contains(pos)
            && self.walls_in(point(pos).grown(PLAYER_RADIUS_MM)).next().is_none()
    }

    /// How far a shot gets along a line: to `to`, or to just short of a wall or the world's edge.
    pub fn trace(&self, from: Vec3, to: Vec3) -> Vec3 {
        let (line, length_mm) = (to - from, (to - from).length());
        let walls = self.walls_in(span(from, to).grown(1));
        let wall_mm = walls.filter_map(|wall| Some(crossing(from, line, wall)?.0));
        let edge_mm = crossing(from, line, self.layout.bounds()).map_or(0, |(_, exit)| exit);
        let stop_mm = wall_mm.fold(edge_mm, i64::min);
        if stop_mm > length_mm.into() {
            return to;
        }
        // Stopping short keeps rounding from putting the end inside the wall.
        from + line.scaled((stop_mm - 2).max(0) as i32, length_mm)
    }

    fn rect(&self, Cell { column, row }: Cell) -> Rect {
        let corner =
            |x, y| Vec3::new(x, y, 0).scaled(self.layout.zone_size_mm(), self.cells_per_zone);
        Rect { min: corner(column, row), max: corner(column + 1, row + 1) }
    }

    fn wall(&self, cell: Cell) -> Option<(Side, Rect)> {
        let mut rng = Rng::of(&[self.seed, (cell.column as u64) << 32 | cell.row as u64]);
        if cell.column == 0 || cell.row == 0 || !rng.chance(WALLED_PERCENT, 100) {
            return None;
        }
        let Rect { min, max } = self.rect(cell);
        let is_on_border = [cell.column, cell.row].iter().any(|at| at % self.cells_per_zone == 0);
        if is_on_border && !self.first_layout.bounds().contains(min) {
            return None;
        }
        let (side, end) = if rng.chance(1, 2) {
            (Side::West, Vec3 { y: max.y, ..min })
        } else {
            (Side::South, Vec3 { x: max.x, ..min })
        };
        let wall = Rect { min, max: end }.grown(HALF_WALL_MM);
        let size_mm = self.layout.zone_size_mm();
        let corner = (wall.center() + Vec3::new(size_mm / 2, size_mm / 2, 0)).scaled(1, size_mm);
        (!overlap(wall, point(corner * size_mm).grown(CLEARING_MM))).then_some((side, wall))
    }
}

/// How far along a line, in millimetres, it enters and leaves a rectangle that is not behind it.
fn crossing(from: Vec3, line: Vec3, rect: Rect) -> Option<(i64, i64)> {
    let length_mm = i64::from(line.length());
    let axis = |from: i32, step: i32, low: i32, high: i32| {
        if step == 0 {
            return (low..high).contains(&from).then_some((i64::MIN, i64::MAX));
        }
        let reach = |side: i32| (i64::from(side) - i64::from(from)) * length_mm / i64::from(step);
        Some((reach(low).min(reach(high)), reach(low).max(reach(high))))
    };
    let x = axis(from.x, line.x, rect.min.x, rect.max.x)?;
    let y = axis(from.y, line.y, rect.min.y, rect.max.y)?;
    let (entry, exit) = (x.0.max(y.0), x.1.min(y.1));
    (entry <= exit && exit >= 0).then_some((entry, exit))
}

pub(crate) fn point(pos: Vec3) -> Rect {
    Rect { min: pos, max: pos }
}

/// The rectangle with these two opposite corners.
pub(crate) fn span(a: Vec3, b: Vec3) -> Rect {
    let min = Vec3::new(a.x.min(b.x), a.y.min(b.y), 0);
    Rect { min, max: Vec3::new(a.x.max(b.x), a.y.max(b.y), 0) }
}

/// Whether two rectangles share ground. Touching is not enough.
pub(crate) fn overlap(a: Rect, b: Rect) -> bool {
    a.min.x < b.max.x && b.min.x < a.max.x && a.min.y < b.max.y && b.min.y < a.max.y
}

/// The nearest position in a rectangle.
pub(crate) fn clamp(pos: Vec3, rect: Rect) -> Vec3 {
    rect.clamp(pos).flat()
}
