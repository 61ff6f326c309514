//! Checks what a store holds: that each player has one body, that the directory leads to it, and
//! that no mail is lost, and that each named entity is in its partition and its due index. It also adds
//! up the game's totals over entities, offline players and mail.
//!
//! Zones commit separately, but mail is numbered and is kept until its receiver has committed it.
//! So any set of commits that leaves no number unaccounted for is a consistent state of the world.

mod pending;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use zoneweave::{Entity, EntityId, Game, PlayerId, Totals, ZoneId};
use zoneweave_engine::EntityExt;
use zoneweave_proto::instance_head::Phase;
use zoneweave_proto::record::Kind;
use zoneweave_proto::{EntityRecord, Letter, Mail, ZoneHead, mail};
use zoneweave_store::{MAX_DUE, Place};

pub use self::pending::add_pending_content;
pub(crate) use self::pending::scratch_world;
use crate::{Partitions, records};

/// How many violations a report describes.
const MAX_VIOLATION_LINES: usize = 100;

/// One zone's records, live and cold, as of one commit.
#[derive(Clone, Debug)]
pub struct ZoneDump {
    /// The zone.
    pub zone: ZoneId,
    /// Its records.
    pub records: Vec<(String, Bytes)>,
    /// Its due index.
    pub due: Vec<(u64, String)>,
}

/// All that an audit reads of a world.
#[derive(Clone, Debug)]
pub struct StoreDump {
    /// The zones of the grid, the open and the resting instances, and the partitions. A zone of the
    /// grid that has no records may be left out.
    pub zones: Vec<ZoneDump>,
    /// Where each player is said to be.
    pub directory: Vec<(PlayerId, Place)>,
    /// How the named entities are spread.
    pub partitions: Partitions,
}

/// Whether the last run of an instance ended in rest. It has then deleted its counts of mail.
pub fn has_rested(head: &ZoneHead) -> bool {
    head.instance.is_some_and(|instance| instance.phase() == Phase::Resting)
}

/// Compares a due index with the ticks that the records give. For each record on which they disagree,
/// it returns the record's key, the tick that the index should have, and a line that describes it.
pub fn due_faults(
    zone: ZoneId,
    index: &[(u64, String)],
    wanted: &BTreeMap<String, u64>,
) -> Vec<(String, Option<u64>, String)> {
    let index = BTreeMap::from_iter(index.iter().map(|(tick, key)| (key, *tick)));
    let show = |tick: Option<u64>| tick.map_or("no tick".into(), |tick| format!("tick {tick}"));
    let fault = |key: &String| {
        let (has, wants) = (index.get(key).copied(), wanted.get(key).map(|due| MAX_DUE.min(*due)));
        (has != wants).then(|| {
            let (has, wanted) = (show(has), show(wants));
            let line = format!("{key:?} of zone {zone} has {wanted}, but {has} in the due index");
            (key.clone(), wants, line)
        })
    };
    let stray = index.keys().copied().filter(|key| !wanted.contains_key(*key));
    wanted.keys().chain(stray).filter_map(fault).collect()
}

/// What an audit found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// Players who have a body.
    pub players: u64,
    /// Named entities, apart from those in quarantine.
    pub named: u64,
    /// Copies of an entity beyond its first.
    pub duplicates: u64,
    /// Players with no body, bodies that the directory does not lead to, and named entities in the wrong
    /// partition.
    pub orphans: u64,
    /// Mail that was sent and is nowhere, or was received and never sent.
    pub lost_mail: u64,
    /// Records on which a due index is wrong.
    pub wrong_due: u64,
    /// Records that this build cannot read.
    pub unreadable: u64,
    /// Entities in quarantine. They are in the totals, and are no violation.
    pub quarantined: u64,
    /// Letters whose addressee and sender are both gone. They are in the totals, and are no
    /// violation.
    pub dead_letters: u64,
    /// The game's sums.
    pub totals: Totals,
    /// A line for each of the first hundred violations.
    pub violations: Vec<String>,
}

impl Report {
    /// Whether the audit found no violation. In a running world, a read that spans commits can show
    /// false violations, so read again before believing them.
    pub fn is_clean(&self) -> bool {
        self.violations.is_empty()
    }

    fn violate(&mut self, counter: fn(&mut Report) -> &mut u64, line: String) {
        *counter(self) += 1;
        if self.violations.len() < MAX_VIOLATION_LINES {
            self.violations.push(line);
        }
    }
}

/// Audits a world, and shows `visit` every durable entity in it, and each avatar after its player.
pub fn audit<G: Game>(game: &G, dump: &StoreDump, visit: &mut dyn FnMut(&Entity<G>)) -> Report {
    audit_records(&mut GameTally { game, visit }, dump)
}

/// The part of an audit that needs the game's types. All the rest is compiled only once.
trait Tally {
    /// Adds an entity to the totals, or says why the game cannot read it.
    fn add_entity(&mut self, record: &EntityRecord, totals: &mut Totals) -> Result<(), String>;

    /// Adds a letter to the totals, or says why the game cannot read it.
    fn add_letter(&mut self, record: &Letter, totals: &mut Totals) -> Result<(), String>;

    /// Says why the game cannot read a held command.
    fn check_command(&self, saved: &[u8]) -> Result<(), String>;
}

struct GameTally<'a, G: Game> {
    game: &'a G,
    visit: &'a mut dyn FnMut(&Entity<G>),
}

impl<G: Game> GameTally<'_, G> {
    fn add(&mut self, entity: &Entity<G>, totals: &mut Totals) {
        self.game.tally(entity, totals);
        for (_, mail) in entity.timers() {
            self.game.tally_mail(mail, totals);
        }
        (self.visit)(entity);
    }
}

impl<G: Game> Tally for GameTally<'_, G> {
    fn add_entity(&mut self, record: &EntityRecord, totals: &mut Totals) -> Result<(), String> {
        let entity = records::entity_from_proto(self.game, record)?;
        if entity.is_durable() {
            self.add(&entity, totals);
            if let Some(avatar) = entity.avatar() {
                self.add(avatar, totals);
            }
        }
        Ok(())
    }

    fn add_letter(&mut self, record: &Letter, totals: &mut Totals) -> Result<(), String> {
        let letter = records::letter_from_proto(self.game, record)?;
        self.game.tally_mail(&letter.mail, totals);
        Ok(())
    }

    fn check_command(&self, saved: &[u8]) -> Result<(), String> {
        records::read_backend_command::<G::Command>(saved).map(drop).map_err(|why| why.to_string())
    }
}

fn audit_records(tally: &mut dyn Tally, dump: &StoreDump) -> Report {
    let StoreDump { zones, directory, partitions } = dump;
    let mut audit = Audit {
        tally,
        partitions: *partitions,
        report: Report::default(),
        found: Found::default(),
    };
    zones.iter().for_each(|zone| audit.add_zone(zone));
    audit.check_mail();
    audit.check_bodies(&directory.iter().copied().collect());
    audit.report
}

/// The sender and the receiver of mail.
type Channel = (ZoneId, ZoneId);

/// One copy of an entity.
struct EntityCopy {
    /// For a copy in the mail, its zone is the receiver.
    place: Place,
    in_mail: bool,
    /// The record only keeps the place of a repaired player, until their next login.
    vacant: bool,
}

/// What the records say, for the checks that span zones.
#[derive(Default)]
struct Found {
    copies: BTreeMap<EntityId, Vec<EntityCopy>>,
    sent: BTreeMap<Channel, u64>,
    received: BTreeMap<Channel, u64>,
    outgoing: Vec<(Channel, Mail)>,
    born: BTreeSet<PlayerId>,
    /// The directory writes that zones have yet to make, each as a player and their moves.
    directory_writes: BTreeSet<(PlayerId, u64)>,
    instances: BTreeSet<ZoneId>,
    rested: BTreeSet<ZoneId>,
}

struct Audit<'a> {
    tally: &'a mut dyn Tally,
    partitions: Partitions,
    report: Report,
    found: Found,
}

impl Audit<'_> {
    fn add_zone(&mut self, ZoneDump { zone, records, due }: &ZoneDump) {
        let mut wanted = BTreeMap::new();
        for (key, bytes) in records {
            match records::decode_at(key, bytes) {
                Ok(record) => {
                    wanted.extend(records::due_of(&record).map(|tick| (key.clone(), tick)));
                    self.add_record(*zone, record);
                }
                Err(why) => self.unreadable(format_args!("{key:?} of zone {zone}"), &why),
            }
        }
        for (.., line) in due_faults(*zone, due, &wanted) {
            self.report.violate(|report| &mut report.wrong_due, line);
        }
    }

    fn add_record(&mut self, zone: ZoneId, record: Kind) {
        match record {
            Kind::Entity(entity) | Kind::Resting(entity) => self.add_entity(zone, &entity, false),
            Kind::Named(entity) => {
                self.report.named += 1;
                self.add_entity(zone, &entity, false);
            }
            Kind::Quarantined(entity) => {
                self.report.quarantined += 1;
                self.add_entity(zone, &entity, false);
            }
            Kind::Pair(pair) => {
                self.found.sent.insert((zone, ZoneId(pair.zone)), pair.sent);
                self.found.received.insert((ZoneId(pair.zone), zone), pair.received);
            }
            Kind::Outgoing(outgoing) => {
                if let Some(mail) = outgoing.mail {
                    self.found.outgoing.push(((zone, ZoneId(outgoing.zone)), mail));
                }
            }
            Kind::Waiting(waiting) => self.add_letters(&waiting.letters),
            Kind::Queued(queued) => self.add_letters(queued.letter.as_slice()),
            Kind::Call(call) => self.add_letters(call.request.as_slice()),
            Kind::DeadLetter(dead) => {
                self.report.dead_letters += 1;
                self.add_letters(dead.letter.as_slice());
            }
            Kind::Born(player) => _ = self.found.born.insert(PlayerId(player)),
            Kind::DirectoryWrite(write) => {
                self.found.directory_writes.insert((PlayerId(write.player), write.moves));
            }
            Kind::Ledger(_) | Kind::LedgerSequence(_) => {}
            Kind::Instance(_) => _ = self.found.instances.insert(zone),
            Kind::Head(head) if has_rested(&head) => _ = self.found.rested.insert(zone),
            Kind::Head(_) | Kind::ForwardingAddress(_) | Kind::Trail(_) | Kind::NamedKey(_) => {}
        }
    }

    fn add_entity(&mut self, zone: ZoneId, record: &EntityRecord, in_mail: bool) {
        let (id, place) = (records::id_from_proto(record.id), Place { zone, moves: record.moves });
        let copy = EntityCopy { place, in_mail, vacant: record.vacant };
        self.found.copies.entry(id).or_default().push(copy);
        let own = self.partitions.of(id);
        if id.is_named() && zone != own {
            let line = format!("{id} is in zone {zone}, and belongs in {own}");
            self.report.violate(|report| &mut report.orphans, line);
        }
        self.add_letters(&record.held);
        for gift in record.account.iter().flat_map(|account| &account.gifts) {
            if let Err(why) = self.tally.check_command(&gift.command) {
                self.unreadable(
                    format_args!("the command {:?} that is held for {id}", gift.key),
                    &why,
                );
            }
        }
        if !record.vacant
            && let Err(why) = self.tally.add_entity(record, &mut self.report.totals)
        {
            self.unreadable(format_args!("{id} in zone {zone}"), &why);
        }
    }

    fn add_letters(&mut self, letters: &[Letter]) {
        // A reply is not the game's mail, and carries nothing of value.
        for letter in letters.iter().filter(|letter| letter.reply_ticket == 0) {
            if let Err(why) = self.tally.add_letter(letter, &mut self.report.totals) {
                let to = records::id_from_proto(letter.to);
                self.unreadable(format_args!("a letter to {to}"), &why);
            }
        }
    }

    fn unreadable(&mut self, what: std::fmt::Arguments<'_>, why: &str) {
        self.report.violate(|report| &mut report.unreadable, format!("cannot read {what}: {why}"));
    }

    /// Adds what is in undelivered mail, and checks that all mail is either that or was received.
    fn check_mail(&mut self) {
        let mut accounted = self.found.received.clone();
        for (channel @ (_, to), mail) in std::mem::take(&mut self.found.outgoing) {
            if mail.number <= self.found.received.get(&channel).copied().unwrap_or(0) {
                continue;
            }
            let count = accounted.entry(channel).or_default();
            *count = count.saturating_add(1);
            match mail.kind {
                Some(mail::Kind::Handoff(entity)) => self.add_entity(to, &entity, true),
                Some(mail::Kind::Letter(letter)) => self.add_letters(&[letter]),
                Some(mail::Kind::Call(call)) => self.add_letters(call.request.as_slice()),
                _ => {}
            }
        }
        let Found { sent, instances, rested, .. } = &self.found;
        // An instance's counts are deleted when it closes or rests.
        let has_counts = |zone: &ZoneId| {
            zone.instance().is_none() || (instances.contains(zone) && !rested.contains(zone))
        };
        for channel @ (from, to) in sent.keys().chain(accounted.keys()).collect::<BTreeSet<_>>() {
            let [sent, found] =
                [sent, &accounted].map(|counts| counts.get(channel).copied().unwrap_or(0));
            if sent != found && has_counts(from) && has_counts(to) {
                let line = format!(
                    "zone {from} sent zone {to} {sent} pieces of mail, but {found} are accounted for"
                );
                self.report.violate(|report| &mut report.lost_mail, line);
            }
        }
    }

    /// Checks that each entity has one copy, and that the directory leads to each player's body.
    fn check_bodies(&mut self, directory: &BTreeMap<PlayerId, Place>) {
        let Audit { report, found, .. } = self;
        for (id, copies) in &found.copies {
            let first = copies[0].place.zone;
            for copy in &copies[1..] {
                let line = format!("{id} is in zone {first} and in zone {}", copy.place.zone);
                report.violate(|report| &mut report.duplicates, line);
            }
            let Some(player) = id.player() else { continue };
            report.players += u64::from(copies.iter().any(|copy| !copy.vacant));
            // An entry may lag behind a body whose arrival has yet to be written to the directory.
            let is_led_to = |EntityCopy { place, in_mail, .. }: &EntityCopy| {
                let pending = *in_mail || found.directory_writes.contains(&(player, place.moves));
                let entry = directory.get(&player);
                entry.is_some_and(|entry| entry == place || (pending && entry.moves < place.moves))
            };
            if !copies.iter().any(is_led_to) {
                let line = format!("the directory does not lead to {id}, in zone {first}");
                report.violate(|report| &mut report.orphans, line);
            }
        }
        // An entry with no moves and no birth marker is a first login that never made a body.
        let moved = directory.iter().filter(|(_, place)| place.moves > 0).map(|(player, _)| player);
        for player in found.born.iter().chain(moved).collect::<BTreeSet<_>>() {
            if !found.copies.contains_key(&(*player).into()) {
                report
                    .violate(|report| &mut report.orphans, format!("player {player} has no body"));
            }
        }
    }
}
