//! Checks what a store holds: one body for each player, none that cannot be found, and the game's
//! totals over entities, resting players and mail.
//!
//! Zones commit one by one, but mail is numbered and is kept until its receiver has committed it.
//! So any set of commits that leaves no number unaccounted for is a consistent cut of the world.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::{Entity, EntityId, Game, PlayerId, Totals, ZoneId};
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, Letter, mail};
use zoneweave_store::Place;

use crate::records;

/// One zone's records, live and cold, as of one commit.
#[derive(Clone, Debug)]
pub struct ZoneDump {
    /// The zone.
    pub zone: ZoneId,
    /// Its records.
    pub records: Vec<(String, Bytes)>,
}

/// What an audit found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Players who have a body.
    pub players: u64,
    /// Copies of an entity beyond its first.
    pub duplicates: u64,
    /// Players with no body, and bodies that the directory does not lead to.
    pub orphans: u64,
    /// Mail that was sent and is nowhere, or was received and never sent.
    pub lost_mail: u64,
    /// Records that this build cannot read.
    pub unreadable: u64,
    /// Entities that were set aside. They are in the totals, and are no violation.
    pub quarantined: u64,
    /// Letters that neither end exists to take. They are in the totals, and are no violation.
    pub dead_letters: u64,
    /// The game's sums.
    pub totals: Totals,
    /// A line for each of the first hundred violations.
    pub violations: Vec<String>,
}

impl Report {
    /// Whether it found no violation. In a world that is not quiet, a read that spans commits can
    /// show false ones, so read again before believing them.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    fn violate(&mut self, counter: fn(&mut Report) -> &mut u64, line: String) {
        *counter(self) += 1;
        if self.violations.len() < 100 {
            self.violations.push(line);
        }
    }
}

/// Where a copy of an entity is, and whether it is still in the mail.
struct Found {
    place: Place,
    travelling: bool,
    /// It only keeps the place of a repaired player, until their next login.
    vacant: bool,
}

struct Audit<'a, G: Game> {
    game: &'a G,
    report: Report,
    found: BTreeMap<EntityId, Vec<Found>>,
    visit: &'a mut dyn FnMut(&Entity<G>),
}

/// Audits a world, and shows `visit` every durable entity in it, and each avatar after its player.
pub fn audit<G: Game>(
    game: &G,
    zones: &[ZoneDump],
    directory: &[(PlayerId, Place)],
    visit: &mut dyn FnMut(&Entity<G>),
) -> Report {
    let mut audit = Audit { game, report: Report::default(), found: BTreeMap::new(), visit };
    let (mut sent, mut received, mut outgoing) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    let (mut born, mut owed, mut open) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for ZoneDump { zone, records } in zones {
        for (key, bytes) in records {
            match records::decode_at(key, bytes) {
                Ok(Kind::Entity(entity) | Kind::Resting(entity)) => {
                    audit.entity(*zone, &entity, false)
                }
                Ok(Kind::Quarantined(entity)) => {
                    audit.report.quarantined += 1;
                    audit.entity(*zone, &entity, false);
                }
                Ok(Kind::Pair(pair)) => {
                    sent.insert((*zone, ZoneId(pair.zone)), pair.sent);
                    received.insert((ZoneId(pair.zone), *zone), pair.received);
                }
                Ok(Kind::Outgoing(out)) => {
                    outgoing.extend(out.mail.map(|m| (*zone, ZoneId(out.zone), m)))
                }
                Ok(Kind::Waiting(waiting)) => waiting.letters.iter().for_each(|l| audit.letter(l)),
                Ok(Kind::Call(call)) => call.request.iter().for_each(|l| audit.letter(l)),
                Ok(Kind::DeadLetter(dead)) => {
                    audit.report.dead_letters += 1;
                    dead.letter.iter().for_each(|letter| audit.letter(letter));
                }
                Ok(Kind::Born(player)) => drop(born.insert(PlayerId(player))),
                Ok(Kind::DirectoryWrite(debt)) => {
                    _ = owed.insert((PlayerId(debt.player), debt.moves))
                }
                Ok(Kind::Instance(_)) => drop(open.insert(*zone)),
                Ok(Kind::Head(_) | Kind::ForwardingAddress(_) | Kind::Trail(_)) => {}
                Err(why) => audit.unreadable(format_args!("{key:?} of zone {zone}"), &why),
            }
        }
    }
    let mut accounted = received.clone();
    for (from, to, mail) in outgoing {
        if mail.number > received.get(&(from, to)).copied().unwrap_or(0) {
            let count = accounted.entry((from, to)).or_default();
            *count = count.saturating_add(1);
            match &mail.kind {
                Some(mail::Kind::Handoff(entity)) => audit.entity(to, entity, true),
                Some(mail::Kind::Letter(letter)) => audit.letter(letter),
                Some(mail::Kind::Call(call)) => call.request.iter().for_each(|l| audit.letter(l)),
                _ => {}
            }
        }
    }
    for pair @ (from, to) in sent.keys().chain(accounted.keys()).collect::<BTreeSet<_>>() {
        let [sent, found] =
            [&sent, &accounted].map(|counts| counts.get(pair).copied().unwrap_or(0));
        // An instance that has closed took its counts with it.
        let counted = |zone: &ZoneId| zone.instance().is_none() || open.contains(zone);
        if sent != found && counted(from) && counted(to) {
            let line = format!(
                "zone {from} sent zone {to} {sent} pieces of mail, but {found} are accounted for"
            );
            audit.report.violate(|report| &mut report.lost_mail, line);
        }
    }
    audit.conclude(directory, &born, &owed)
}

impl<G: Game> Audit<'_, G> {
    fn unreadable(&mut self, what: std::fmt::Arguments<'_>, why: &str) {
        self.report.violate(|report| &mut report.unreadable, format!("cannot read {what}: {why}"));
    }

    fn entity(&mut self, zone: ZoneId, entity_record: &EntityRecord, travelling: bool) {
        let (id, place) =
            (records::id_from_proto(entity_record.id), Place { zone, moves: entity_record.moves });
        let vacant = entity_record.vacant;
        self.found.entry(id).or_default().push(Found { place, travelling, vacant });
        entity_record.held.iter().for_each(|letter| self.letter(letter));
        if vacant {
            return;
        }
        match records::entity_from_proto(self.game, entity_record) {
            Ok(entity) if entity.is_durable() => {
                for entity in [&entity].into_iter().chain(entity.avatar()) {
                    self.game.tally(entity, &mut self.report.totals);
                    entity
                        .timers()
                        .for_each(|(_, mail)| self.game.tally_mail(mail, &mut self.report.totals));
                    (self.visit)(entity);
                }
            }
            Ok(_) => {}
            Err(why) => self.unreadable(format_args!("{id} in zone {zone}"), &why),
        }
    }

    fn letter(&mut self, record: &Letter) {
        match records::letter_from_proto(self.game, record) {
            Ok(letter) => self.game.tally_mail(&letter.mail, &mut self.report.totals),
            Err(why) => self.unreadable(
                format_args!("a letter to {}", records::id_from_proto(record.to)),
                &why,
            ),
        }
    }

    fn conclude(
        self,
        directory: &[(PlayerId, Place)],
        born: &BTreeSet<PlayerId>,
        owed: &BTreeSet<(PlayerId, u64)>,
    ) -> Report {
        let (mut report, directory) = (self.report, BTreeMap::from_iter(directory.iter().copied()));
        for (id, copies) in &self.found {
            for copy in &copies[1..] {
                let (first, other) = (copies[0].place.zone, copy.place.zone);
                report.violate(
                    |r| &mut r.duplicates,
                    format!("{id} is in zone {first} and in zone {other}"),
                );
            }
            let Some(player) = id.player() else { continue };
            report.players += u64::from(copies.iter().any(|copy| !copy.vacant));
            let leads_to = |Found { place, travelling, .. }: &Found| {
                let pending = *travelling || owed.contains(&(player, place.moves));
                directory
                    .get(&player)
                    .is_some_and(|e| e == place || (pending && e.moves < place.moves))
            };
            if !copies.iter().any(leads_to) {
                let line = format!(
                    "the directory does not lead to {id}, in zone {}",
                    copies[0].place.zone
                );
                report.violate(|report| &mut report.orphans, line);
            }
        }
        // An entry with no moves and no marker is a first login that never got as far as a body.
        let moved = directory.iter().filter(|(_, place)| place.moves > 0).map(|(player, _)| player);
        for player in born.iter().chain(moved).collect::<BTreeSet<_>>() {
            if !self.found.contains_key(&(*player).into()) {
                report
                    .violate(|report| &mut report.orphans, format!("player {player} has no body"));
            }
        }
        report
    }
}
