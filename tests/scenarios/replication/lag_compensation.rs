//! Lag compensation: a rifle, 150 ms away, against a target that runs and turns.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use zoneweave::codec::BitWriter;
use zoneweave::{Angle, Rng, Tick, Vec3};
use zoneweave_arena::{Arena, Event, Input, Weapon};
use zoneweave_client::ClientEvent;
use zoneweave_sim::internals::*;
use zoneweave_testkit::{ClientId, Cluster, Plan};
use zoneweave_wire::InputPacket;

use crate::lab::watching::player;
use crate::lab::{at, ms, secs};

/// Two clearings. In the second, the target is in another zone and keeps changing it.
const INSIDE: Vec3 = Vec3::new(6000, 6000, 0);
const CORNER: Vec3 = Vec3::new(256_000, 256_000, 0);

struct Range {
    cluster: Cluster<Arena>,
    middle: Vec3,
    shooter: ClientId,
    /// Where the target truly was at each tick.
    path: Arc<Mutex<BTreeMap<Tick, Vec3>>>,
}

impl Range {
    fn new(middle: Vec3, link: &str, rewind_ms: u64) -> Range {
        let plan = Plan::new().zones(2, 2).nodes(4).link(link).linger(Duration::ZERO);
        let mut cluster = Cluster::new(plan.rewind_ms(rewind_ms));
        let shooter = cluster.join(1, &format!("at={},{}", middle.x - 5000, middle.y));
        Range { cluster, middle, shooter, path: Arc::default() }
    }

    /// Rewrites the shooter's packets to say that it draws the world so many ticks ago.
    fn claiming(mut self, ticks: u16) -> Range {
        self.cluster.tamper(self.shooter, move |way, bytes| {
            if way == Way::Down {
                return vec![(Duration::ZERO, bytes)];
            }
            let (mut packet, mut out) =
                (InputPacket::decode(&bytes).unwrap(), BitWriter::default());
            packet.inputs.iter_mut().for_each(|input| input.lag = ticks * 16);
            packet.encode(&mut out);
            vec![(Duration::ZERO, Bytes::copy_from_slice(out.bytes()))]
        });
        self
    }

    fn add_target(&mut self, id: u64) -> ClientId {
        let (middle, path, mut rng) = (self.middle, self.path.clone(), Rng::new(id));
        let target = self.cluster.join(id, &format!("at={},{}", middle.x + 4000, middle.y));
        let mut north = 1;
        self.cluster.script(target, move |sight| {
            path.lock().unwrap().insert(sight.tick - 1, sight.me.body.pos);
            let out_mm = (sight.me.body.pos - middle).y * i32::from(north);
            if out_mm > at(0, 4).y || rng.chance(1, 25) {
                north = -north;
            }
            Input { north, ..Input::default() }
        });
        target
    }

    /// The percentage of shots that hit, aimed at the target as drawn, or as it was so many ticks
    /// before. Three hits kill, so each target is shot at three times.
    fn hit_percent(&mut self, shots: u64, ticks_ago: Option<u64>) -> f64 {
        let (mut fired, mut hits) = (0, 0);
        for id in (2..).take(shots as usize / 3) {
            let (target, path, mut left) = (self.add_target(id), self.path.clone(), 3);
            self.cluster.run(secs(1));
            self.cluster.script(self.shooter, move |sight| {
                if left == 0 || !sight.game.is_ready(Weapon::Rifle, sight.me.predicted, sight.tick)
                {
                    return Input::default();
                }
                left -= 1;
                let pos = match ticks_ago {
                    None => sight.others().find(|other| other.id == player(id)).unwrap().pos,
                    Some(ticks) => path.lock().unwrap()[&(sight.tick - ticks)],
                };
                let aim = Some(Angle::of(pos - sight.me.body.pos));
                Input { aim, rifle: true, ..Input::default() }
            });
            self.cluster.run(ms(2600));
            self.cluster.client_mut(target).leave();
            for event in self.cluster.events(self.shooter) {
                fired += u64::from(matches!(
                    event,
                    ClientEvent::Event { event: Event::Shot { .. }, .. }
                ));
                hits +=
                    u64::from(matches!(event, ClientEvent::Event { event: Event::Hit { .. }, .. }));
            }
        }
        assert_eq!(fired, shots);
        hits as f64 * 100.0 / shots as f64
    }
}

fn hits_as_drawn(middle: Vec3) -> u64 {
    let mut handoffs = 0;
    for link in ["rtt=150ms", "rtt=150ms,jitter=30ms"] {
        let mut range = Range::new(middle, link, 400);
        let on = range.hit_percent(300, None);
        let off = Range::new(middle, link, 0).hit_percent(60, None);
        println!("{middle:?} {link}: {on:.1}% hit, {off:.1}% with no compensation");
        assert!(on >= 99.0 && off < 40.0);
        handoffs += range.cluster.total(|stats| stats.handoffs);
    }
    handoffs
}

#[test]
fn a_shot_at_a_target_as_drawn_hits() {
    assert_eq!(hits_as_drawn(INSIDE), 0);
}

#[test]
fn a_shot_across_a_border_at_a_target_as_drawn_hits() {
    assert!(hits_as_drawn(CORNER) > 100);
}

#[test]
fn claiming_an_older_view_gains_nothing_past_the_cap() {
    let claiming_800_ms = |rewind_ms| Range::new(CORNER, "rtt=150ms", rewind_ms).claiming(24);
    let as_claimed = claiming_800_ms(400).hit_percent(60, Some(24));
    let at_the_cap = claiming_800_ms(400).hit_percent(60, Some(12));
    let uncapped = claiming_800_ms(1000).hit_percent(60, Some(24));
    println!("{as_claimed:.0}% as claimed, {at_the_cap:.0}% at the cap, {uncapped:.0}% uncapped");
    assert!(as_claimed < 30.0);
    assert_eq!((at_the_cap, uncapped), (100.0, 100.0));
}
