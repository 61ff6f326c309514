//! Which other zones a zone needs, in a world that unloads. It keeps those loaded, and gets their ghosts.
//!
//! A zone needs the ground around its own *active* entities: players, and whatever moves, runs a hook or
//! is about to. A zone with none needs nothing, so loading does not spread. Before an entity crosses a
//! border, or a player comes near a sleeper on the other side, the zone there is told what to *expect*.

use std::collections::BTreeMap;

use zoneweave::{Body, Rect, Vec3, ZoneId};
use zoneweave_proto::Area;

use crate::zone::context::Context;
use crate::zone::peers::Peers;
use crate::{MS, SECOND};

/// Ground is needed this much before it could be seen. That covers the entities that stand past their own
/// zone's border, the slack of an AOI, and one who starts to run.
const LEAD_MM: i32 = 12_000;
/// It is also needed along the way that an entity's velocity takes it in this time.
const AHEAD_MS: u64 = 1500;
const MAX_AHEAD_MM: i32 = 256_000;
/// A zone is told to expect an entity this long before it comes. It is short, since that zone then gets
/// ghosts and runs every tick. It covers the start of a feed and some history for lag compensation.
const EXPECT_AHEAD_MS: u64 = 750;
/// A need lasts this long after its cause. That is longer than a dormant zone's period.
const KEEP_US: u64 = 3 * SECOND;
/// A player's needs, and what is expected, are noted again much sooner.
const PLAYER_KEEP_US: u64 = SECOND;
/// At a slow tick rate, those two times are so many ticks instead.
const MIN_TICKS: u64 = 5;
/// How often a needed zone is told so. It is just under a dormant zone's period.
const RENEW_US: u64 = 1900 * MS;
/// How long a zone stays loaded, or goes on with a feed, after it was last asked to.
pub const GRANT_US: u64 = 5 * SECOND;
const EXPECT_AGAIN_US: u64 = 300 * MS;
/// Hooks wait this long for a zone's ghosts, and then run without them, as they do beside a zone that is down.
const PATIENCE_US: u64 = 2 * SECOND;
/// A player would feel that.
pub(super) const PLAYER_PATIENCE_US: u64 = 500 * MS;

/// The first and the last of the zones that an area touches.
type Span = (ZoneId, ZoneId);

struct Need {
    since_us: u64,
    until_us: u64,
    renew_us: u64,
    is_for_player: bool,
}

#[derive(Default)]
pub struct Demand {
    needs: BTreeMap<ZoneId, Need>,
    /// The areas that have been noted since the last update, each with whether it is for a player. A crowd
    /// has many areas and few spans.
    noted: BTreeMap<(Span, bool), Rect>,
    /// What other zones are to expect, as noted since the last update.
    expected: BTreeMap<ZoneId, Rect>,
    /// What each was last told, and when.
    told: BTreeMap<ZoneId, (Span, u64)>,
    /// Where a player would wake one of each neighbour's entities.
    watched: BTreeMap<ZoneId, Rect>,
}

impl Demand {
    /// Notes an active entity. A player has `sight_mm`, the farthest that their client sees.
    pub fn note_entity(&mut self, body: &Body, sight_mm: Option<i32>, cx: &Context) {
        let (layout, reach_mm) = (cx.info.layout(), cx.build.reach_mm);
        let area = path(body, cx.info.ticks(AHEAD_MS))
            .grown(reach_mm.max(sight_mm.unwrap_or(0)) + LEAD_MM);
        self.note_area(area, sight_mm.is_some(), cx);
        if sight_mm.is_none() && body.vel.flat() == Vec3::ZERO {
            return;
        }
        let path = path(body, cx.info.ticks(EXPECT_AHEAD_MS).max(MIN_TICKS));
        for zone in layout.zones_in(path).filter(|zone| *zone != cx.zone) {
            cover(&mut self.expected, zone, area);
        }
        if sight_mm.is_some() {
            // After a teleport or a login, the zones close by have yet to say where their sleepers are.
            let is_known = |need: &Need| cx.now_us() - need.since_us >= EXPECT_AGAIN_US;
            for zone in layout.zones_in(path.grown(LEAD_MM)).filter(|zone| *zone != cx.zone) {
                if !self.needs.get(&zone).is_some_and(is_known) {
                    cover(&mut self.expected, zone, area);
                }
            }
            for (zone, _) in self.watched.iter().filter(|(_, watched)| overlap(**watched, path)) {
                cover(&mut self.expected, *zone, path.grown(reach_mm));
            }
        }
    }

    /// Notes that the zones under an area are needed.
    pub fn note_area(&mut self, area: Rect, is_for_player: bool, cx: &Context) {
        self.noted.entry((span(area, cx), is_for_player)).or_insert(area);
    }

    pub(super) fn set_watched(&mut self, zone: ZoneId, watched: Option<Rect>) {
        match watched {
            Some(area) => self.watched.insert(zone, area),
            None => self.watched.remove(&zone),
        };
    }

    /// Takes in what has been noted, ends the needs that have lapsed, and tells other zones what to expect.
    pub(super) fn update(&mut self, peers: &mut Peers, cx: &Context) {
        let now_us = cx.now_us();
        for ((_, is_for_player), area) in std::mem::take(&mut self.noted) {
            let keep_us = if is_for_player { PLAYER_KEEP_US } else { KEEP_US };
            let keep_us = keep_us.max(MIN_TICKS * SECOND / u64::from(cx.info.tick_rate_hz()));
            for zone in cx.info.layout().zones_in(area).filter(|zone| *zone != cx.zone) {
                let new = Need { since_us: now_us, until_us: 0, renew_us: 0, is_for_player };
                let need = self.needs.entry(zone).or_insert(new);
                need.until_us = need.until_us.max(now_us + keep_us);
                need.is_for_player |= is_for_player;
            }
        }
        self.needs.retain(|_, need| now_us < need.until_us);
        self.told.retain(|_, (_, told_us)| now_us - *told_us < EXPECT_AGAIN_US);
        for (zone, area) in std::mem::take(&mut self.expected) {
            let span = span(area, cx);
            if self.told.get(&zone).is_none_or(|(told, _)| *told != span) {
                peers.message_to(zone).expected = Some(area_to_proto(area));
                // Until the zone runs, the message is lost.
                if peers.seems_loaded(zone, now_us) {
                    self.told.insert(zone, (span, now_us));
                }
            }
        }
    }

    /// The needed zones that are due to be told so.
    pub(super) fn take_renewals(&mut self, now_us: u64) -> Vec<ZoneId> {
        let due = self.needs.iter_mut().filter(|(_, need)| need.renew_us <= now_us);
        let renew = |(zone, need): (&ZoneId, &mut Need)| {
            need.renew_us = now_us + RENEW_US;
            *zone
        };
        due.map(renew).collect()
    }

    pub(super) fn needs(&self, zone: ZoneId) -> bool {
        self.needs.contains_key(&zone)
    }

    /// Whether hooks are still to wait for a zone's ghosts, if those have not come.
    pub(super) fn is_patient(&self, zone: ZoneId, now_us: u64) -> bool {
        self.needs.get(&zone).is_none_or(|need| {
            now_us - need.since_us
                < if need.is_for_player { PLAYER_PATIENCE_US } else { PATIENCE_US }
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.noted.is_empty()
    }
}

/// The area that holds a body's way for so many ticks.
fn path(body: &Body, ticks: u64) -> Rect {
    let ahead = point(Vec3::ZERO).grown(MAX_AHEAD_MM).clamp(body.vel.flat() * ticks as i32);
    union(point(body.pos), point(body.pos + ahead))
}

fn span(area: Rect, cx: &Context) -> Span {
    let layout = cx.info.layout();
    (layout.zone_at(area.min), layout.zone_at(area.max - Vec3::new(1, 1, 0)))
}

/// Widens a zone's area to hold another.
pub fn cover(areas: &mut BTreeMap<ZoneId, Rect>, zone: ZoneId, area: Rect) {
    areas.entry(zone).and_modify(|known| *known = union(*known, area)).or_insert(area);
}

pub fn point(pos: Vec3) -> Rect {
    Rect { min: pos, max: pos + Vec3::new(1, 1, 0) }
}

fn union(one: Rect, other: Rect) -> Rect {
    Rect {
        min: Vec3::new(one.min.x.min(other.min.x), one.min.y.min(other.min.y), 0),
        max: Vec3::new(one.max.x.max(other.max.x), one.max.y.max(other.max.y), 0),
    }
}

pub(super) fn overlap(one: Rect, other: Rect) -> bool {
    (one.min.x < other.max.x && other.min.x < one.max.x)
        && (one.min.y < other.max.y && other.min.y < one.max.y)
}

pub(super) fn area_to_proto(Rect { min, max }: Rect) -> Area {
    Area { min_x: min.x, min_y: min.y, max_x: max.x, max_y: max.y }
}

pub(super) fn area_from_proto(Area { min_x, min_y, max_x, max_y }: Area) -> Rect {
    Rect { min: Vec3::new(min_x, min_y, 0), max: Vec3::new(max_x, max_y, 0) }
}
