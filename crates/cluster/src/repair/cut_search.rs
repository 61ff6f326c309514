//! Looks for a player's body in a cut of the world, which needs no zone to be loaded.
//!
//! A sender deletes a handoff only after its receiver has stored it. So a body that exists is in
//! every cut, however it moves while the cut is read.

use bytes::Bytes;
use zoneweave::{Layout, PlayerId, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{Mail, Outgoing, mail};
use zoneweave_store::{Cut, Request, Response, Tier};

use crate::records::{self, Key};
use crate::used_zones;

/// How long the cut outlives a repair that was dropped. No export can begin meanwhile.
const LEASE_MS: u32 = 20_000;
const PAGES_AT_ONCE: usize = 64;

/// What a search found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Absent,
    /// The player has only a vacant record.
    Vacant,
    /// The player has a body, or the search failed, for this reason.
    Refused(String),
}

pub enum SearchStep {
    /// Ask these of the store, and pass the answers to [`CutSearch::handle`] in the same order.
    Ask(Vec<Request>),
    Over(Verdict),
}

pub struct CutSearch {
    player: PlayerId,
    layout: Layout,
    cut: Option<Cut>,
    /// The reads that have yet to be made.
    unasked: Vec<Request>,
    asked: Vec<Request>,
    verdict: Verdict,
}

impl CutSearch {
    /// `nonce` must differ from that of any other search or export.
    pub fn begin(player: PlayerId, layout: Layout, nonce: u64) -> (CutSearch, Vec<Request>) {
        let asked = vec![Request::BeginCut { exporter: nonce, lease_ms: LEASE_MS }];
        let (unasked, verdict) = (Vec::new(), Verdict::Absent);
        (CutSearch { player, layout, cut: None, unasked, asked: asked.clone(), verdict }, asked)
    }

    pub fn handle(&mut self, responses: Vec<Response>) -> SearchStep {
        for (request, response) in std::mem::take(&mut self.asked).into_iter().zip(responses) {
            if let Err(why) = self.take(request, response) {
                self.verdict = Verdict::Refused(why);
                break;
            }
        }
        let Some(cut) = self.cut else { return SearchStep::Over(self.verdict.clone()) };
        if self.unasked.is_empty() || matches!(self.verdict, Verdict::Refused(_)) {
            (self.cut, self.asked) = (None, vec![Request::EndCut(cut)]);
        } else {
            self.asked = self.unasked.split_off(self.unasked.len().saturating_sub(PAGES_AT_ONCE));
            self.asked.push(Request::RenewCut(cut));
        }
        SearchStep::Ask(self.asked.clone())
    }

    fn take(&mut self, request: Request, response: Response) -> Result<(), String> {
        let lapsed = || "the store could not keep its cut of the world; try again".to_owned();
        match (request, response) {
            (_, Response::Done) => {}
            (_, Response::CutBegun(begun)) => {
                let cut = Some(begun.map_err(|refusal| format!("{refusal}; try again later"))?);
                let instances = Request::ScanInstances { cut, cursor: String::new() };
                (self.cut, self.unasked) = (cut, vec![Request::ReadSurvey, instances]);
            }
            (Request::ReadSurvey, survey) => {
                for zone in used_zones(self.layout, survey).ok_or_else(lapsed)? {
                    self.add_zone(zone);
                }
            }
            (Request::ScanInstances { cut, .. }, Response::StoredInstances(page)) => {
                // An instance rests only when it has no players.
                for instance in page.items.iter().filter(|instance| instance.run.is_some()) {
                    self.add_zone(instance.home);
                }
                self.unasked.extend(page.next.map(|cursor| Request::ScanInstances { cut, cursor }));
            }
            (Request::ScanRecords { cut, home, tier, .. }, Response::RecordPage { page, .. }) => {
                self.look_through(home, &page.items)?;
                let next = |cursor| Request::ScanRecords { cut, home, tier, cursor };
                self.unasked.extend(page.next.map(next));
            }
            _ => return Err(lapsed()),
        }
        Ok(())
    }

    fn add_zone(&mut self, home: ZoneId) {
        let scan = |tier| Request::ScanRecords { cut: self.cut, home, tier, cursor: String::new() };
        let scans = [Tier::Live, Tier::Cold].map(scan);
        self.unasked.extend(scans);
    }

    /// A record under one of the player's keys counts as their body even if it is damaged.
    fn look_through(&mut self, zone: ZoneId, page: &[(String, Bytes)]) -> Result<(), String> {
        let (player, id) = (self.player, self.player.into());
        let [awake, resting, quarantined] =
            [Key::Entity(id), Key::Resting(player), Key::Quarantined(id)].map(Key::text);
        for (key, bytes) in page {
            let place = match records::decode(bytes) {
                Ok(Kind::Resting(record)) if *key == resting && record.vacant => {
                    self.verdict = Verdict::Vacant;
                    continue;
                }
                Ok(Kind::Outgoing(Outgoing {
                    mail: Some(Mail { kind: Some(mail::Kind::Handoff(body)), .. }),
                    ..
                })) if records::id_from_proto(body.id) == id => "in the mail of",
                _ if *key == awake => "in",
                _ if *key == resting => "at rest in",
                _ if *key == quarantined => "in the quarantine of",
                _ => continue,
            };
            return Err(format!("player {player} has a body {place} zone {zone}"));
        }
        Ok(())
    }
}
