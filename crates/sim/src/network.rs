//! The network between processes: its random faults, and the paths that a test has cut.
//!
//! Each cut is kept with the time at which it ends, so none needs an event to heal it.

use std::collections::BTreeMap;
use std::time::Duration;

use zoneweave::{Rng, ZoneId};
use zoneweave_proto::Down;
use zoneweave_store::{Era, Stamp};

use crate::queue::{EventQueue, ProcessEvent, SimEvent};
use crate::{ProcessId, micros};

/// How long a message takes between two healthy processes.
const HOP_US: u64 = 200;

/// Random faults of the cluster's own network and of the store. Chances are in 1,000.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Faults {
    /// The chance that a message between processes is lost.
    pub loss: u32,
    /// The chance that a message between processes comes twice.
    pub duplication: u32,
    /// The chance that a message, a store request or its answer is held up, so that later ones overtake it.
    pub delay: u32,
    /// The longest that anything is held up.
    pub longest_delay: Duration,
    /// The chance that a store request times out. It may have taken effect, or may still.
    pub store_timeout: u32,
}

/// Something that a test can cut.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cut {
    /// All messages between a process and the others.
    Process(ProcessId),
    /// The messages in one direction between two processes.
    OneWay { from: ProcessId, to: ProcessId },
    /// Both directions of the stream that a process dials to a node.
    Stream { dialer: ProcessId, node: ProcessId },
    /// All messages between a zone and other zones.
    Zone(ZoneId),
}

/// A message from one process to another, or to itself.
pub struct Envelope {
    pub from: ProcessId,
    pub to: ProcessId,
    /// Nodes never dial gateways, so a message to a gateway goes on the gateway's own stream.
    pub to_gateway: bool,
    /// `None` if the sender has not joined the world. Its message is then dropped.
    pub stamp: Option<(Era, Stamp)>,
    pub message: ProcessEvent,
}

/// Says how much longer a message from a zone takes to reach its gateway.
pub type DownLag = Box<dyn FnMut(&Down) -> Duration>;

#[derive(Default)]
pub struct Network {
    faults: Faults,
    down_lag: Option<DownLag>,
    cut_until_us: BTreeMap<Cut, u64>,
}

impl Network {
    pub fn set_faults(&mut self, faults: Faults) {
        self.faults = faults;
    }

    pub fn set_down_lag(&mut self, lag: DownLag) {
        self.down_lag = Some(lag);
    }

    pub fn cut(&mut self, cut: Cut, until_us: u64) {
        self.cut_until_us.insert(cut, until_us);
    }

    /// Draws how long one message takes.
    pub fn draw_delay_us(&self, rng: &mut Rng) -> u64 {
        if self.faults.delay > 0 && rng.chance(self.faults.delay, 1000) {
            HOP_US + u64::from(rng.below(micros(self.faults.longest_delay) as u32))
        } else {
            HOP_US
        }
    }

    /// Draws whether one message is lost.
    pub fn draw_loss(&self, rng: &mut Rng) -> bool {
        rng.chance(self.faults.loss, 1000)
    }

    /// Draws whether one store request times out.
    pub fn draw_store_timeout(&self, rng: &mut Rng) -> bool {
        rng.chance(self.faults.store_timeout, 1000)
    }

    /// Schedules a message's arrival: once, twice or never.
    pub fn send(&mut self, queue: &mut EventQueue, rng: &mut Rng, envelope: Envelope) {
        let now_us = queue.now_us();
        if self.is_partitioned(now_us, &envelope)
            || self.draw_loss(rng)
            || self.is_path_cut(now_us, &envelope)
        {
            return;
        }
        let Envelope { to, stamp: Some((era, stamp)), message, .. } = envelope else { return };
        let lag_us = match (&message, &mut self.down_lag) {
            (ProcessEvent::Down(down), Some(lag)) => micros(lag(down)),
            _ => 0,
        };
        let message = ProcessEvent::Stamped(era, stamp, Box::new(message));
        if rng.chance(self.faults.duplication, 1000) {
            queue.after(self.draw_delay_us(rng) + lag_us, SimEvent::Process(to, message.clone()));
        }
        queue.after(self.draw_delay_us(rng) + lag_us, SimEvent::Process(to, message));
    }

    fn is_cut(&self, now_us: u64, cut: Cut) -> bool {
        self.cut_until_us.get(&cut).is_some_and(|until_us| now_us < *until_us)
    }

    fn is_partitioned(&self, now_us: u64, &Envelope { from, to, .. }: &Envelope) -> bool {
        from != to && [from, to].into_iter().any(|end| self.is_cut(now_us, Cut::Process(end)))
    }

    fn is_path_cut(&self, now_us: u64, envelope: &Envelope) -> bool {
        let &Envelope { from, to, to_gateway, ref message, .. } = envelope;
        let is_reply = to_gateway || matches!(message, ProcessEvent::ProbeAnswer(_));
        let (dialer, node) = if is_reply { (to, from) } else { (from, to) };
        let is_isolated = |zone| self.is_cut(now_us, Cut::Zone(ZoneId(zone)));
        self.is_cut(now_us, Cut::OneWay { from, to })
            || self.is_cut(now_us, Cut::Stream { dialer, node })
            || matches!(message, ProcessEvent::Peer(peer) if is_isolated(peer.from) || is_isolated(peer.to))
    }
}
