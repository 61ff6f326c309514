//! Zoneweave's side of the comparison: the production world and replicator, with no sockets.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use zoneweave::internal::Epoch;
use zoneweave::{EntityId, Layout, Login, PlayerId, Tick, WorldInfo, ZoneId};
use zoneweave_engine::{Setting, World};
use zoneweave_replication::{Frame, Replicator};
use zoneweave_wire::{Ack, InputAck, Timing};

use super::view_checker::ViewChecker;
use super::walkers::{TICK_RATE_HZ, VIEW_MM, Walk, Walker, Walkers};
use super::{ACK_DELAY_TICKS, Cost, MEASURED_TICKS, WARM_UP_TICKS};
use crate::usage::timed;

const CHECKED_VIEWS: usize = 8;

/// What a tick sent.
#[derive(Default)]
struct Sent {
    bytes: Vec<u8>,
    /// Each datagram's viewer, and where it ends.
    datagrams: Vec<(usize, usize)>,
    /// The last datagram of each viewer.
    numbers: Vec<u16>,
}

struct Server {
    world: World<Walk>,
    replicator: Replicator<Walk>,
}

fn id(index: usize) -> EntityId {
    PlayerId(index as u64).into()
}

impl Server {
    fn new(walkers: &[Walker]) -> Result<Server> {
        let info = WorldInfo::new(1, Layout::new(1, 1, 2000)?, TICK_RATE_HZ)?;
        let setting = Setting::new(info, ZoneId(0), Epoch(1), 1);
        let mut world = World::new(Arc::new(Walk), setting, Tick(1_000_000));
        world.begin(world.tick() + 1, 0);
        for (index, walker) in walkers.iter().enumerate() {
            let entity = world.create(&Login::new(PlayerId(index as u64), "", ""));
            world.admit(entity, true, 0);
            world.input(id(index), world.tick(), walker, None);
        }
        world.finish();
        let (public_world, mut replicator) = (world.public_world(), Replicator::new(VIEW_MM));
        replicator.track(public_world);
        for index in 0..walkers.len() {
            replicator.open(
                public_world,
                public_world.slot_of(id(index)).context("no slot")?,
                0,
                ZoneId(0),
                zoneweave::codec::ClientVersion(1),
            );
        }
        Ok(Server { world, replicator })
    }

    /// Takes in each viewer's ack and input, and writes a snapshot for every viewer.
    fn tick(&mut self, acks: &[u16], walkers: &[Walker], sent: &mut Sent) {
        let Server { world, replicator } = self;
        for (viewer, &number) in acks.iter().enumerate() {
            replicator.handle_ack(viewer, &Ack { number, earlier: u32::MAX, ..Ack::default() });
        }
        let tick = world.tick() + 1;
        world.begin(tick, 0);
        for (index, walker) in walkers.iter().enumerate() {
            world.input(id(index), tick, walker, None);
        }
        world.finish();
        replicator.find_concealed(&Walk, world.public_world());
        replicator.track(world.public_world());
        replicator.conceal(&Walk, world);
        replicator.sweep(world.public_world());
        let timing = Some(Timing { early_ms: 40, recovered: 0 });
        let input_ack = InputAck { applied: u32::MAX, received: tick + 1, timing };
        let frame = Frame { input_ack, budget_bytes: usize::MAX, thin: false, settled: true };
        sent.bytes.clear();
        sent.datagrams.clear();
        sent.numbers.resize(walkers.len(), 0);
        for viewer in 0..walkers.len() {
            replicator.write(viewer, &Walk, world, frame, |number, bytes| {
                sent.bytes.extend_from_slice(bytes);
                sent.datagrams.push((viewer, sent.bytes.len()));
                sent.numbers[viewer] = number;
            });
        }
    }
}

impl Sent {
    fn deliver(&self, checker: &mut ViewChecker) -> Result<()> {
        let mut start = 0;
        for &(viewer, end) in &self.datagrams {
            if viewer == checker.me {
                checker.apply(&self.bytes[start..end])?;
            }
            start = end;
        }
        Ok(())
    }
}

pub fn measure(mut walkers: Walkers) -> Result<Cost> {
    let (mut server, players) = (Server::new(&walkers.all)?, walkers.all.len());
    let mut checkers = ViewChecker::sample(CHECKED_VIEWS, players);
    let (mut sent, mut unacked) = (Sent::default(), VecDeque::<Vec<u16>>::new());
    let (mut cpu, mut bits, mut visible) = (Duration::ZERO, 0, 0);
    for step in 0..WARM_UP_TICKS + MEASURED_TICKS {
        if step == WARM_UP_TICKS {
            (cpu, bits, visible) = (Duration::ZERO, 0, 0);
        }
        walkers.step();
        let due = unacked.len() == ACK_DELAY_TICKS;
        let acks = unacked.pop_front_if(|_| due).unwrap_or_default();
        timed(&mut cpu, || server.tick(&acks, &walkers.all, &mut sent));
        unacked.push_back(sent.numbers.clone());
        bits += sent.bytes.len() * 8;
        visible += server.replicator.visible() - players;
        for checker in &mut checkers {
            sent.deliver(checker)?;
            checker.check(server.world.tick(), &walkers.all).context("a view is wrong")?;
        }
    }
    Ok(Cost {
        cpu_ms_per_tick: cpu.as_secs_f64() * 1e3 / MEASURED_TICKS as f64,
        bits_per_entity: bits as f64 / visible as f64,
        visible_mean: visible as f64 / (players * MEASURED_TICKS) as f64,
    })
}

#[cfg(test)]
mod tests {
    use zoneweave::Vec3;

    use super::super::walkers::Gait;
    use super::*;

    #[test]
    fn a_view_checker_accepts_a_true_view_and_notices_each_kind_of_wrong_one() {
        let walkers = Walkers::new(Gait::Plain, 40, 200_000).all;
        let (mut server, mut sent) = (Server::new(&walkers).unwrap(), Sent::default());
        let mut checker = ViewChecker::sample(1, 40).remove(0);
        server.tick(&[], &walkers, &mut sent);
        sent.deliver(&mut checker).unwrap();
        let tick = server.world.tick();
        checker.check(tick, &walkers).unwrap();

        let seen: Vec<_> = checker.seen(tick).map(|(index, _)| index).collect();
        let unseen = (0..40).find(|index| !seen.contains(index)).unwrap();
        let fault = |change: &dyn Fn(&mut [Walker])| {
            let mut truth = walkers.clone();
            change(&mut truth);
            checker.check(tick, &truth).unwrap_err().to_string()
        };
        assert!(fault(&|truth| truth[seen[1]].look.hp = 0).contains("hp: 0"));
        assert!(fault(&|truth| truth[seen[1]].pos += Vec3::new(1, 0, 0)).contains("not Walker"));
        assert!(fault(&|truth| truth[unseen].pos = truth[0].pos).contains("missing"));
    }
}
