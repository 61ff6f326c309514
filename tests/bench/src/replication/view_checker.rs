//! Decodes one player's view with the real mirror, and compares it with the walkers by brute force.

use anyhow::{Result, ensure};
use zoneweave::codec::BitReader;
use zoneweave::{Tick, ZoneId};
use zoneweave_mirror::Mirror;
use zoneweave_wire::Header;

use super::walkers::{VIEW_MM, Walk, Walker};

const SLACK_MM: i32 = 5000;

pub struct ViewChecker {
    /// Which walker it is. A walker's index is its player's id.
    pub me: usize,
    mirror: Mirror<Walk>,
}

impl ViewChecker {
    /// `count` checkers, spread evenly over the players.
    pub fn sample(count: usize, players: usize) -> Vec<ViewChecker> {
        let checker = |me| ViewChecker {
            me,
            mirror: Mirror::new(0, ZoneId(0), zoneweave::codec::ClientVersion(1)),
        };
        (0..players).step_by(players / count).map(checker).collect()
    }

    pub fn apply(&mut self, datagram: &[u8]) -> Result<()> {
        let input = &mut BitReader::new(datagram);
        let header = Header::decode(input, self.mirror.tick())?;
        self.mirror.apply(&header, input, &mut Vec::new())?;
        Ok(())
    }

    /// Each walker in the view, as the client would draw it at a tick.
    pub fn seen(&self, tick: Tick) -> impl Iterator<Item = (usize, Walker)> {
        self.mirror.entities().filter_map(move |(_, id, history)| {
            let (latest, index) = (history.latest(), id.player()?.0 as usize);
            let body = latest.body_at(tick);
            Some((index, Walker { pos: body.pos, vel: body.vel, look: *latest.state }))
        })
    }

    /// Requires all within the view radius, nothing past the slack, and every field exact.
    pub fn check(&self, tick: Tick, truth: &[Walker]) -> Result<()> {
        let (center, mut held) = (truth[self.me].pos, vec![false; truth.len()]);
        for (index, walker) in self.seen(tick) {
            ensure!(walker == truth[index], "{index} is {walker:?}, not {:?}", truth[index]);
            ensure!(center.within(VIEW_MM + SLACK_MM, walker.pos), "{index} is too far");
            held[index] = true;
        }
        for (index, walker) in truth.iter().enumerate() {
            ensure!(held[index] || !center.within(VIEW_MM, walker.pos), "{index} is missing");
        }
        Ok(())
    }
}
