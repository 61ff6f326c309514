//! A whole zone with 3,000 players in one spot, under the usual budget.
//!
//! The zone's machine runs in virtual time on the store in memory, as it does in the test kit. Only
//! a sample of the views is decoded, as 3,000 clients with 3,000 entities each would need gigabytes.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use zoneweave::internal::WorldInfoExt;
use zoneweave::{Layout, Tick, WorldInfo, ZoneId, codec};
use zoneweave_cluster::{Start, Tuning, WorldSpec, ZoneMachine, ZoneMaps, ZoneOutput};
use zoneweave_engine::ClientVersions;
use zoneweave_proto::{Ack, Attach, Birth, Down, Input, Up, down};
use zoneweave_store::{MemoryStore, Request, Response, Snapshot};

use super::view_checker::ViewChecker;
use super::walkers::{Gait, TICK_RATE_HZ, Walk, Walker, Walkers};
use super::{ACK_DELAY_TICKS, MEASURED_TICKS};
use crate::usage::timed;

const PLAYERS: usize = 3000;
const NEAREST: usize = 50;
const CHECKED_VIEWS: usize = 10;
/// Long enough for every view to fill.
const WARM_UP_TICKS: usize = 120;

#[derive(Serialize)]
pub struct Spot {
    pub gait: Gait,
    pub side_m: i32,
    /// Inputs and acks in, the step, every frame out, and the commits.
    pub tick_ms: f64,
    pub bytes_per_tick: f64,
    /// On how many ticks a second the nearest walkers are exact, in the checked view that fares
    /// worst.
    pub nearest_hz: f64,
    /// The longest that any checked view had any entity out of date.
    pub stalest_s: f64,
}

/// One checked view, and what has been found in it.
struct Watch {
    checker: ViewChecker,
    /// The last tick at which it had each walker exactly.
    exact_at: Vec<Tick>,
    nearest_exact: usize,
    stalest_ticks: u64,
}

impl Watch {
    fn look(&mut self, tick: Tick, truth: &[Walker], measuring: bool) {
        let exact = self.checker.seen(tick).filter(|(index, walker)| *walker == truth[*index]);
        exact.for_each(|(index, _)| self.exact_at[index] = tick);
        if measuring {
            let oldest = self.exact_at.iter().min().copied().unwrap_or(tick);
            self.stalest_ticks = self.stalest_ticks.max(tick.since(oldest));
            let mut others: Vec<_> = (0..truth.len()).filter(|n| *n != self.checker.me).collect();
            let offset = |index: &usize| truth[*index].pos - truth[self.checker.me].pos;
            others.select_nth_unstable_by_key(NEAREST, |index| offset(index).dot(offset(index)));
            self.nearest_exact +=
                others[..NEAREST].iter().filter(|index| self.exact_at[**index] == tick).count();
        }
    }
}

fn start(store: &mut MemoryStore, info: WorldInfo) -> Result<ZoneMachine<Walk>> {
    let (zone, lease_ms) = (ZoneId(0), u32::MAX);
    let lease = store.apply(0, Request::Acquire { zone, node: "bench".into(), lease_ms })?;
    let Response::Acquired(Some(epoch)) = lease else { bail!("no lease: {lease:?}") };
    let spec = WorldSpec {
        game: "walk".into(),
        info,
        salt: 1,
        made_unix_ms: 0,
        partitions: Default::default(),
    };
    let start = Start {
        zone,
        epoch,
        snapshot: Snapshot::default(),
        quarantine: Vec::new(),
        makers: Vec::new(),
        hang: None,
        recent_panics: 0,
        down_us: 0,
    };
    let maps = ZoneMaps::load(Arc::new(Walk), &zoneweave::Content::new(), &spec, &start);
    ZoneMachine::load(maps, &spec, Tuning::default(), start, 0).map_err(|end| anyhow!("{end:?}"))
}

fn up(player: usize, tick: Tick, walker: &Walker, ack: Option<u16>) -> Up {
    let attach = || {
        let client_versions = codec::to_wire(&ClientVersions::of::<Walk>()).into();
        Attach { login: 1, client_versions, birth: Some(Birth::default()), ..Attach::default() }
    };
    Up {
        player: player as u64,
        session: 1,
        attach: ack.is_none().then(attach),
        inputs: vec![Input { tick: tick.0, body: codec::to_wire(walker).into(), lag: 0 }],
        ack: ack.map(|number| Ack { number: number.into(), earlier: u32::MAX, ..Ack::default() }),
        budget_bytes: Tuning::default().budget_bytes,
        ..Up::default()
    }
}

pub fn measure(gait: Gait, side_m: i32) -> Result<Spot> {
    let (info, mut store) =
        (WorldInfo::new(1, Layout::new(1, 1, 256)?, TICK_RATE_HZ)?, MemoryStore::default());
    let (mut machine, mut walkers) =
        (start(&mut store, info)?, Walkers::new(gait, PLAYERS, side_m * 1000));
    let exact_at = vec![Tick(0); PLAYERS];
    let watch =
        |checker| Watch { checker, exact_at: exact_at.clone(), nearest_exact: 0, stalest_ticks: 0 };
    let mut watches: Vec<_> =
        ViewChecker::sample(CHECKED_VIEWS, PLAYERS).into_iter().map(watch).collect();
    let mut unacked = VecDeque::from(vec![vec![None; PLAYERS]; ACK_DELAY_TICKS]);
    let (mut cpu, mut bytes) = (Duration::ZERO, 0);
    for step in 0..WARM_UP_TICKS + MEASURED_TICKS {
        if step == WARM_UP_TICKS {
            (cpu, bytes) = (Duration::ZERO, 0);
        }
        walkers.step();
        let (tick, mut acks) = (Tick(1000 + step as u64), unacked.pop_front().unwrap_or_default());
        let ups: Vec<_> = (0..PLAYERS).map(|n| up(n, tick, &walkers.all[n], acks[n])).collect();
        let now_us = info.due_us(tick);
        let outputs: Vec<_> = timed(&mut cpu, || {
            ups.into_iter().for_each(|up| machine.handle_up(now_us - 1000, 0, up));
            machine.handle_time(now_us);
            std::iter::from_fn(|| machine.poll_output()).collect()
        });
        for output in outputs {
            match output {
                ZoneOutput::Store(call, request) => {
                    let answer = store.apply(now_us, request);
                    timed(&mut cpu, || machine.handle_store(now_us, call, answer));
                }
                ZoneOutput::Down(_, Down { player, kind: Some(down::Kind::Frame(frame)), .. }) => {
                    let (player, count) = (player as usize, frame.datagrams.len() as u32);
                    acks[player] = Some((frame.number + count - 1) as u16);
                    bytes += frame.datagrams.iter().map(|datagram| datagram.len()).sum::<usize>();
                    for watch in watches.iter_mut().filter(|watch| watch.checker.me == player) {
                        frame.datagrams.iter().try_for_each(|bytes| watch.checker.apply(bytes))?;
                    }
                }
                other => bail!("the zone was not to give {other:?}"),
            }
        }
        unacked.push_back(acks);
        watches.iter_mut().for_each(|watch| watch.look(tick, &walkers.all, step >= WARM_UP_TICKS));
    }
    ensure!(machine.players() == PLAYERS, "only {} players are in the zone", machine.players());
    let (ticks, rate) = (MEASURED_TICKS as f64, f64::from(TICK_RATE_HZ));
    let nearest_exact = watches.iter().map(|watch| watch.nearest_exact).min().unwrap_or(0);
    let stalest_ticks = watches.iter().map(|watch| watch.stalest_ticks).max().unwrap_or(0);
    Ok(Spot {
        gait,
        side_m,
        tick_ms: cpu.as_secs_f64() * 1e3 / ticks,
        bytes_per_tick: bytes as f64 / ticks / PLAYERS as f64,
        nearest_hz: nearest_exact as f64 / NEAREST as f64 / ticks * rate,
        stalest_s: stalest_ticks as f64 / rate,
    })
}
