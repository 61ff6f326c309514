//! Starts and ends the feeds of a world that unloads, as the zones' [`Demand`] changes.

use std::collections::BTreeMap;

use zoneweave::{Rect, ZoneId};
use zoneweave_proto::Area;

use super::demand::{Demand, area_from_proto, overlap, point};
use super::{BAND_SLACK_MM, Ghosts, Neighbour};
use crate::zone::context::Context;
use crate::zone::peers::Peers;

impl Ghosts {
    pub fn demand_mut(&mut self) -> &mut Demand {
        &mut self.demand
    }

    /// Starts every feed from this zone. After a move or a crash, it does not know who was getting them.
    pub fn feed_every_neighbour(&mut self, now_us: u64) {
        for neighbour in &mut self.neighbours {
            neighbour.sender.grant(now_us);
        }
    }

    /// Takes whether a neighbour wants this zone's feed, and what it tells this zone to expect.
    pub fn handle_demand(
        &mut self,
        from: ZoneId,
        wants_ghosts: Option<bool>,
        expected: Option<Area>,
        cx: &Context,
    ) {
        if let Some(area) = expected.map(area_from_proto).filter(|_| cx.unloads()) {
            for Neighbour { zone, .. } in &self.neighbours {
                let ground = cx.info.layout().rect(*zone);
                if overlap(ground, area) {
                    self.demand.note_area(point(ground.center()), true, cx);
                }
            }
        }
        match (wants_ghosts, self.neighbours.binary_search_by_key(&from, |other| other.zone)) {
            (Some(true), Ok(index)) => self.neighbours[index].sender.grant(cx.now_us()),
            (Some(false), Ok(index)) => self.neighbours[index].sender.end(),
            _ => {}
        }
    }

    /// Says where a player of each neighbour would wake one of this zone's entities.
    pub fn set_watched(&mut self, watched: &BTreeMap<ZoneId, Rect>) {
        for Neighbour { zone, sender, .. } in &mut self.neighbours {
            sender.set_watched(watched.get(zone).copied());
        }
    }

    /// The areas in which hooks are to wait for a neighbour's ghosts. Each has that neighbour at its centre.
    pub fn missing_ground(&self, margin_mm: i32, cx: &Context) -> Vec<Rect> {
        let layout = cx.info.layout();
        let own = layout.rect(cx.zone).grown(BAND_SLACK_MM);
        let missing = self.neighbours.iter().filter(|Neighbour { zone, receiver, .. }| {
            !receiver.has_begun() && self.demand.is_patient(*zone, cx.now_us())
        });
        let areas =
            missing.map(|other| layout.rect(other.zone).grown(cx.build.reach_mm + margin_mm));
        areas.filter(|area| overlap(*area, own)).collect()
    }

    /// After a tick, keeps the needed zones loaded, asks for their feeds and ends all others.
    pub fn pursue_demand(&mut self, peers: &mut Peers, cx: &Context) {
        self.demand.update(peers, cx);
        let renewals = self.demand.take_renewals(cx.now_us());
        for zone in &renewals {
            // Asking for a feed keeps its zone loaded too, and the feed's heartbeat is answer enough.
            let feeds = |other: &Neighbour| other.zone == *zone && other.receiver.has_begun();
            if !(self.neighbours.iter().any(feeds) && peers.seems_loaded(*zone, cx.now_us())) {
                peers.ping(*zone);
            }
        }
        for Neighbour { zone, receiver, .. } in &mut self.neighbours {
            if !self.demand.needs(*zone) {
                if receiver.end() {
                    peers.message_to(*zone).wants_ghosts = Some(false);
                    self.demand.set_watched(*zone, None);
                }
                continue;
            }
            receiver.start();
            let is_awaited = !receiver.has_frames() && self.demand.is_patient(*zone, cx.now_us());
            if is_awaited || renewals.binary_search(zone).is_ok() {
                peers.message_to(*zone).wants_ghosts = Some(true);
            }
        }
    }
}
