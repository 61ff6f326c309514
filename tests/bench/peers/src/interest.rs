//! Turns positions into enter and leave events, since neither peer has a spatial index.
//!
//! Views change at 82 m going in and 83 m going out. They therefore stay within the rule, 80 m to
//! 85 m, until some pair may have moved 2 m, and the grid is consulted only then.

use crate::trace::Player;

/// A viewer must see everything this near, in mm.
pub const MUST_SEE: i64 = 80_000;
/// A viewer must see nothing farther than this, in mm.
pub const MAY_SEE: i64 = 85_000;

const SLACK: i64 = 2_000;
const ENTER: i64 = MUST_SEE + SLACK;
const LEAVE: i64 = MAY_SEE - SLACK;

/// An entity enters or leaves a view. Both are named by their place in the trace.
pub struct Event {
    pub viewer: usize,
    pub entity: usize,
    pub enters: bool,
}

/// Every player's view of the others.
pub struct Interest {
    views: Vec<Vec<usize>>,
    /// The players as they were when the views were last refreshed.
    anchors: Vec<Player>,
    events: Vec<Event>,
}

impl Interest {
    /// Starts with every view empty.
    pub fn new(players: usize) -> Self {
        Self { views: vec![Vec::new(); players], anchors: Vec::new(), events: Vec::new() }
    }

    /// The number of entities in view, summed over viewers.
    pub fn visible(&self) -> usize {
        self.views.iter().map(Vec::len).sum()
    }

    /// Moves on to the next tick and returns what changed.
    pub fn update(&mut self, players: &[Player]) -> &[Event] {
        self.events.clear();
        let strayed = |(now, then): (&Player, _)| now.distance_squared(then) > (SLACK / 2).pow(2);
        if self.anchors.is_empty() || players.iter().zip(&self.anchors).any(strayed) {
            players.clone_into(&mut self.anchors);
            self.refresh(players);
        }
        &self.events
    }

    fn refresh(&mut self, players: &[Player]) {
        let cell = |player: &Player| (i64::from(player.y) / ENTER, i64::from(player.x) / ENTER);
        // Sorted by row and then column, so three cells side by side are one run.
        let mut grid: Vec<_> = players.iter().map(cell).zip(0..).collect();
        grid.sort_unstable();
        // The last viewer known to hold each entity.
        let mut holder = vec![usize::MAX; players.len()];

        for (viewer, (view, me)) in self.views.iter_mut().zip(players).enumerate() {
            holder[viewer] = viewer;
            view.retain(|&entity| {
                holder[entity] = viewer;
                let stays = me.distance_squared(&players[entity]) <= LEAVE.pow(2);
                if !stays {
                    self.events.push(Event { viewer, entity, enters: false });
                }
                stays
            });
            let (row, column) = cell(me);
            for row in row - 1..=row + 1 {
                let start = grid.partition_point(|&(at, _)| at < (row, column - 1));
                let end = grid.partition_point(|&(at, _)| at <= (row, column + 1));
                for &(_, entity) in &grid[start..end] {
                    if holder[entity] != viewer
                        && me.distance_squared(&players[entity]) <= ENTER.pow(2)
                    {
                        view.push(entity);
                        self.events.push(Event { viewer, entity, enters: true });
                    }
                }
            }
        }
    }
}
