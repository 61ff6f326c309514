//! The requests for a named entity: locate, inspect and command. Only a command to a name makes one.

use zoneweave::{EntityId, Name};
use zoneweave_engine::Work;
use zoneweave_proto::refusal::Cause;
use zoneweave_proto::{AdminResult, IdempotencyRecord, KeyedCommand, Presence, Refusal};

use super::named_keys::{self, KeyRead};
use super::request::EntityAction;
use super::{Progress, idempotency, inspection};
use crate::admin_router::refusal;
use crate::admin_target::AdminTarget;
use crate::records::Key;
use crate::zone::context::Context;
use crate::zone::named::{Lookup, NamedEntities};
use crate::zone::output::AdminRequestId;
use crate::zone::residents::{ResidentDeps, Residents, rest_named};

pub struct NamedTask {
    id: EntityId,
    name: Option<Name>,
    action: EntityAction,
    /// For a command.
    key_read: Option<KeyRead>,
    was_resting: bool,
}

/// What a request needs in order to run.
pub struct NamedDeps<'a, 'd> {
    pub named: &'a mut NamedEntities,
    pub residents: &'a mut Residents,
    pub deps: &'a mut ResidentDeps<'d>,
    /// Whether an entity that has had its share of the time may take a command. It is cleared if one does.
    pub may_overrun: bool,
    /// The idempotency keys that the request has written. Every read of those is stale.
    pub written: Vec<Key>,
}

impl NamedTask {
    pub fn new(id: EntityId, name: Option<Name>, action: EntityAction) -> NamedTask {
        let key_read = match &action {
            EntityAction::Command(keyed) => Some(KeyRead::new(id, &keyed.key)),
            _ => None,
        };
        NamedTask { id, name, action, key_read, was_resting: false }
    }

    pub fn key_read_mut(&mut self) -> Option<&mut KeyRead> {
        self.key_read.as_mut()
    }

    /// Refuses a request that could never run here.
    pub fn check(&self, cx: &Context) -> Result<(), Refusal> {
        let why = match &self.name {
            Some(name) if name.id() != self.id => format!("{} has another id", self.target()),
            _ if cx.partitions.of(self.id) != cx.zone => {
                format!("{} does not belong in zone {}", self.target(), cx.zone)
            }
            _ => return Ok(()),
        };
        Err(refusal(Cause::Invalid, why))
    }

    fn target(&self) -> AdminTarget {
        self.name.clone().map_or(AdminTarget::Id(self.id), AdminTarget::Name)
    }

    /// Why an entity that is absent or barred cannot be had.
    fn missing(&self, lookup: &Lookup) -> Refusal {
        match lookup {
            Lookup::Barred(why) => refusal(Cause::Unfit, format!("{} {why}", self.target())),
            _ => refusal(Cause::NoEntity, format!("there is no {}", self.target())),
        }
    }

    pub fn advance(&mut self, request: AdminRequestId, parts: &mut NamedDeps<'_, '_>) -> Progress {
        let lookup = parts.named.look_up(self.id, parts.deps.world, parts.deps.cx);
        self.was_resting |= lookup == Lookup::Loading;
        let (EntityAction::Command(keyed), Some(key_read)) = (&self.action, &mut self.key_read)
        else {
            let presence = if self.was_resting { Presence::Resting } else { Presence::Active };
            let with_state = matches!(self.action, EntityAction::Inspect);
            return match lookup {
                Lookup::Loading => None,
                Lookup::Awake => {
                    Some(inspection::describe(self.id, presence, with_state, parts.deps))
                }
                missing => Some(Err(self.missing(&missing))),
            };
        };
        if lookup == Lookup::Awake {
            parts.written =
                named_keys::collect_replies(self.id, parts.residents.table_mut(), parts.deps);
            key_read.void_if_among(&parts.written);
        }
        match key_read.poll(request, parts.deps)? {
            Ok(Some(record)) => self.repeat(&record, keyed, &lookup, parts),
            Ok(None) => self.run(keyed, &lookup, parts),
            Err(refusal) => Some(Err(refusal)),
        }
    }

    fn repeat(
        &self,
        record: &IdempotencyRecord,
        keyed: &KeyedCommand,
        lookup: &Lookup,
        parts: &mut NamedDeps<'_, '_>,
    ) -> Progress {
        let result = idempotency::repeat(record, keyed);
        let (table, now_us) = (parts.residents.table_mut(), parts.deps.cx.now_us());
        let may_yet_come = match lookup {
            _ if !matches!(result, Ok(AdminResult { deferred: true, .. })) => return Some(result),
            Lookup::Loading => return None,
            Lookup::Awake => named_keys::is_awaited(self.id, &keyed.key, table, now_us),
            Lookup::Barred(_) => true,
            Lookup::Absent => false,
        };
        if may_yet_come {
            return Some(result);
        }
        let why = format!(
            "the command ran, but its reply is lost: {} has since ended or stopped waiting for it",
            self.target()
        );
        Some(Err(refusal(Cause::ReplyLost, why)))
    }

    fn run(
        &self,
        keyed: &KeyedCommand,
        lookup: &Lookup,
        parts: &mut NamedDeps<'_, '_>,
    ) -> Progress {
        let NamedDeps { named, residents, deps, may_overrun, written } = parts;
        let id = self.id;
        if *lookup == Lookup::Loading
            || (deps.world.is_throttled(id, Work::Mail) && !std::mem::take(may_overrun))
        {
            return None;
        }
        match (lookup, &self.name) {
            (Lookup::Awake, _) => {}
            (Lookup::Absent, Some(name)) if named.create(name, residents, deps) => {}
            (Lookup::Absent, Some(_)) => {
                let why = format!("there is no {}, and the game does not make it", self.target());
                return Some(Err(refusal(Cause::NoEntity, why)));
            }
            (missing, _) => return Some(Err(self.missing(missing))),
        }
        if let Err(refusal) = named_keys::make_room(id, residents.table_mut(), deps.cx.now_us()) {
            return Some(Err(refusal));
        }
        Some(match idempotency::run(id, keyed, deps.world, deps.cx)? {
            Ok(record) => {
                let result = idempotency::result_of(&record, false);
                written.push(named_keys::insert(id, record, named, residents.table_mut(), deps));
                result
            }
            Err(refusal) => {
                // An entity that was made for this command has no record yet, so this leaves nothing.
                if *lookup == Lookup::Absent {
                    rest_named(id, residents, deps);
                }
                Err(refusal)
            }
        })
    }
}
