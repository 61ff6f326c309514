//! Where each record of a zone is kept, and how ids and letters go into records.

use bytes::Bytes;
use prost::Message;
use sha2::{Digest, Sha256};
use zoneweave::internal::{EntityIdExt, Epoch, InstanceExt, ZoneIdExt};
use zoneweave::{Entity, EntityId, Game, Instance, Name, PlayerId, ZoneId, codec};
use zoneweave_engine::{Delivery, EntityExt, Letter, Lineage, open_entity, open_mail};
use zoneweave_proto as proto;
use zoneweave_proto::record::Kind;
use zoneweave_store::{RECIPE, Tier};

const NAMED_PREFIX: &str = "named:";
const NAMED_KEY_PREFIX: &str = "key:";

/// Names one record. The text is part of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Head,
    Recipe,
    Entity(EntityId),
    Pair(ZoneId),
    Outgoing(ZoneId, u64),
    Waiting,
    ForwardingAddress(EntityId),
    Trail(EntityId),
    DirectoryWrite(ZoneId, u64),
    Call(Epoch, u64),
    Queued(u64),
    Ledger(Epoch, u64),
    LedgerSequence,
    Named(EntityId),
    /// See [`named_key`].
    NamedKey([u8; 16]),
    Resting(PlayerId),
    Born(PlayerId),
    Quarantined(EntityId),
    DeadLetter(Epoch, u64),
}

impl Key {
    /// Where a record belongs, going by its contents. It has no key if it lacks the field that names it.
    pub fn of(record: &Kind) -> Option<Key> {
        let id = |id: Option<proto::Id>| id.is_some().then(|| id_from_proto(id));
        Some(match record {
            Kind::Head(head) => (head.format > 0).then_some(Key::Head)?,
            Kind::Instance(_) => Key::Recipe,
            Kind::Entity(record) => Key::Entity(id(record.id)?),
            Kind::Pair(pair) => Key::Pair(ZoneId(pair.zone)),
            Kind::Outgoing(out) => Key::Outgoing(ZoneId(out.zone), out.mail.as_ref()?.number),
            Kind::Waiting(_) => Key::Waiting,
            Kind::ForwardingAddress(address) => Key::ForwardingAddress(id(address.id)?),
            Kind::Trail(trail) => Key::Trail(id(trail.id)?),
            Kind::DirectoryWrite(write) => Key::DirectoryWrite(ZoneId(write.from), write.number),
            Kind::Call(call) => Key::Call(Epoch(call.epoch), call.index),
            Kind::Queued(queued) => queued.letter.as_ref().map(|_| Key::Queued(queued.number))?,
            Kind::Ledger(batch) => Key::Ledger(Epoch(batch.epoch), batch.first),
            Kind::LedgerSequence(_) => Key::LedgerSequence,
            Kind::Named(record) => {
                let named = name_from_proto(record.name.as_ref()?).id();
                Key::Named(id(record.id).filter(|id| *id == named)?)
            }
            Kind::NamedKey(stored) => named_key(id(stored.id)?, &stored.record.as_ref()?.key),
            Kind::Resting(record) => Key::Resting(id(record.id)?.player()?),
            Kind::Born(player) => Key::Born(PlayerId(*player)),
            Kind::Quarantined(record) => Key::Quarantined(id(record.id)?),
            Kind::DeadLetter(dead) => Key::DeadLetter(Epoch(dead.epoch), dead.index),
        })
    }

    pub fn tier(self) -> Tier {
        match self {
            Key::Named(_)
            | Key::NamedKey(_)
            | Key::Resting(_)
            | Key::Born(_)
            | Key::Quarantined(_)
            | Key::DeadLetter(..) => Tier::Cold,
            _ => Tier::Live,
        }
    }

    pub fn text(self) -> String {
        let id = |id: EntityId| {
            let (zone, epoch, counter) = id.parts();
            format!("{}.{}.{counter}", zone.0, epoch.0)
        };
        match self {
            Key::Head => "head".into(),
            Key::Recipe => RECIPE.into(),
            Key::Entity(entity) => format!("entity:{}", id(entity)),
            Key::Pair(zone) => format!("pair:{}", zone.0),
            Key::Outgoing(zone, number) => format!("out:{}:{number}", zone.0),
            Key::Waiting => "waiting".into(),
            Key::ForwardingAddress(entity) => format!("stub:{}", id(entity)),
            Key::Trail(entity) => format!("trail:{}", id(entity)),
            Key::DirectoryWrite(zone, number) => format!("owed:{}:{number}", zone.0),
            Key::Call(epoch, index) => format!("call:{}:{index}", epoch.0),
            Key::Queued(number) => format!("queued:{number}"),
            Key::Ledger(epoch, first) => format!("ledger:{}:{first}", epoch.0),
            Key::LedgerSequence => "ledger".into(),
            Key::Named(entity) => format!("{NAMED_PREFIX}{}", id(entity)),
            Key::NamedKey(hash) => format!("{NAMED_KEY_PREFIX}{:032x}", u128::from_be_bytes(hash)),
            Key::Resting(player) => format!("rest:{}", player.0),
            Key::Born(player) => format!("born:{}", player.0),
            Key::Quarantined(entity) => format!("quarantine:{}", id(entity)),
            Key::DeadLetter(epoch, index) => format!("dead:{}:{index}", epoch.0),
        }
    }
}

/// The named entity whose record has this key, if it is such a key.
pub fn named_entity_at(key: &str) -> Option<EntityId> {
    let (zone, rest) = key.strip_prefix(NAMED_PREFIX)?.split_once('.')?;
    let (epoch, counter) = rest.split_once('.')?;
    let (zone, epoch) = (ZoneId(zone.parse().ok()?), Epoch(epoch.parse().ok()?));
    Some(EntityId::from_parts(zone, epoch, counter.parse().ok()?)).filter(|id| id.is_named())
}

/// Where a named entity's idempotency key is kept. A backend may build its keys from players' text, so
/// the hash must resist collisions.
pub fn named_key(id: EntityId, idempotency_key: &str) -> Key {
    let hash = Sha256::digest(format!("{id} {idempotency_key}"));
    Key::NamedKey(*hash.first_chunk().expect("it has 32 bytes"))
}

/// Reads the text of a [`Key::NamedKey`].
pub(crate) fn named_key_at(key: &str) -> Option<Key> {
    let hash = u128::from_str_radix(key.strip_prefix(NAMED_KEY_PREFIX)?, 16).ok()?;
    Some(Key::NamedKey(hash.to_be_bytes()))
}

/// The tick at which a record is listed in the due index, if it is.
pub fn due_of(record: &Kind) -> Option<u64> {
    match record {
        Kind::Named(proto::EntityRecord { due, .. })
        | Kind::NamedKey(proto::NamedKey { due, .. }) => Some(*due).filter(|due| *due > 0),
        _ => None,
    }
}

pub fn encode(kind: Kind) -> Bytes {
    proto::Record { kind: Some(kind) }.encode_to_vec().into()
}

pub fn decode(bytes: &Bytes) -> Result<Kind, String> {
    let record =
        proto::Record::decode(bytes.clone()).map_err(|error| format!("it is damaged: {error}"))?;
    record.kind.ok_or_else(|| "it is of a kind that this build does not know".into())
}

/// The head among a zone's records, unless it is missing or cannot be read.
pub(crate) fn find_head(stored: &[(String, Bytes)]) -> Option<proto::ZoneHead> {
    let key = Key::Head.text();
    let (_, bytes) = stored.iter().find(|(other, _)| *other == key)?;
    if let Ok(Kind::Head(head)) = decode(bytes) { Some(head) } else { None }
}

/// Decodes the record that is stored under `key`. A record under the wrong key is refused, because
/// saving it again under its own key would leave two copies.
pub fn decode_at(key: &str, bytes: &Bytes) -> Result<Kind, String> {
    let record = decode(bytes)?;
    if Key::of(&record).is_none_or(|own| own.text() != key) {
        return Err("its contents do not match its key".into());
    }
    Ok(record)
}

/// An instance's recipe as the store is given it.
pub fn recipe_record(recipe: &Instance) -> Bytes {
    encode(Kind::Instance(codec::to_save(recipe).into()))
}

/// Reads what [`recipe_record`] wrote.
pub fn read_recipe(record: &Bytes) -> Result<Instance, String> {
    let Kind::Instance(saved) = decode(record)? else { return Err("it is no recipe".into()) };
    let recipe: Instance = codec::from_whole_save(&saved).map_err(|why| why.to_string())?;
    recipe.check()?;
    Ok(recipe)
}

pub fn cell(zone: ZoneId) -> proto::Cell {
    let none = proto::Cell::default();
    match (zone.instance(), zone.partition()) {
        (Some(instance), _) => proto::Cell { instance, ..none },
        (_, partition @ Some(_)) => proto::Cell { partition, ..none },
        _ => proto::Cell { column: zone.column(), row: zone.row(), ..none },
    }
}

/// The zone that a cell names, unless the cell's numbers are out of range.
pub fn zone_of(named: proto::Cell) -> Option<ZoneId> {
    let zone = match (named.instance, named.partition) {
        (_, Some(number)) => ZoneId::of_partition(number),
        (0, None) => ZoneId::at(named.column, named.row),
        (number, None) => ZoneId::of_instance(number),
    };
    (cell(zone) == named).then_some(zone)
}

pub fn id_to_proto(id: EntityId) -> Option<proto::Id> {
    let (zone, epoch, counter) = id.parts();
    Some(proto::Id { zone: zone.0, epoch: epoch.0, counter })
}

pub fn id_from_proto(id: Option<proto::Id>) -> EntityId {
    let id = id.unwrap_or_default();
    EntityId::from_parts(ZoneId(id.zone), Epoch(id.epoch), id.counter)
}

pub fn name_to_proto(name: &Name) -> proto::Name {
    proto::Name { kind: name.kind().into(), key: name.key().into() }
}

pub fn name_from_proto(name: &proto::Name) -> Name {
    Name::new(&name.kind, &name.key)
}

pub fn entity_from_proto<G: Game>(
    game: &G,
    record: &proto::EntityRecord,
) -> Result<Entity<G>, String> {
    let open = |saved| open_entity(game, id_from_proto(record.id), record.save_version, saved);
    let founder = record.founder.is_some().then(|| id_from_proto(record.founder));
    let descendant = record.descendant;
    let maker = id_from_proto(record.maker.or(record.founder));
    let lineage = founder.map(|founder| Lineage { founder, descendant, maker });
    let name = record.name.as_ref().map(name_from_proto);
    let entity = open(&record.state)?.with_lineage(lineage).with_name(name);
    if record.avatar.is_empty() { Ok(entity) } else { entity.with_avatar(open(&record.avatar)?) }
}

/// A bare name stands for the variant of that name, with no fields given.
pub(crate) fn read_backend_command<C: zoneweave::State>(saved: &[u8]) -> codec::Loaded<C> {
    codec::from_whole_save(saved).or_else(|error| {
        let name: String = codec::from_whole_save(saved).map_err(|_| error)?;
        let mut variant = codec::Saver::default();
        variant.variant(&name);
        variant.fields(0);
        codec::from_whole_save(&variant.into_bytes())
    })
}

/// The entity that wrote a letter, whichever way the letter is going.
pub(crate) fn author(letter: &proto::Letter) -> EntityId {
    id_from_proto(if letter.returned { letter.to } else { letter.from })
}

pub(crate) fn tell_author(tell: &proto::Tell) -> EntityId {
    tell.letter.as_ref().map(author).unwrap_or_default()
}

pub(crate) fn letter_to_proto<G: Game>(letter: &Letter<G::Mail>) -> proto::Letter {
    proto::Letter {
        to: id_to_proto(letter.to),
        from: id_to_proto(letter.from),
        mail: codec::to_save(&letter.mail).into(),
        save_version: G::SAVE_VERSION,
        returned: letter.delivery == Delivery::Returned,
        ..proto::Letter::default()
    }
}

pub(crate) fn letter_from_proto<G: Game>(
    game: &G,
    letter: &proto::Letter,
) -> Result<Letter<G::Mail>, String> {
    Ok(Letter {
        to: id_from_proto(letter.to),
        from: id_from_proto(letter.from),
        mail: open_mail(game, letter.save_version, &letter.mail)?,
        delivery: if letter.returned { Delivery::Returned } else { Delivery::Sent },
    })
}
