//! What subscriptions and queries need of the partition's entities, without the game's type.

use bytes::Bytes;
use zoneweave::codec::{self, BitWriter, ClientVersion};
use zoneweave::{EntityId, Game, PlayerId};
use zoneweave_engine::{MAX_VALUE_BYTES, Work};
use zoneweave_proto::query_answer::Status;
use zoneweave_wire::forms::ClientLink;

use super::forms::FeedForms;
use crate::Count;
use crate::zone::context::Context;
use crate::zone::named::{Lookup, NamedEntities, commit_of};
use crate::zone::persistence::{CommitNumber, Journal};
use crate::zone::world::{AnyWorld, GameWorld};

/// About how long it takes to encode a byte and send it to the gateways.
const NS_PER_BYTE: u64 = 10;
/// About how long a gateway takes to pass one entry to one client. Counting this against the entity keeps
/// one with many subscribers from taking the time that gateways need for snapshots.
const NS_PER_DELIVERY: u64 = 250;

/// About how long it takes to send so many bytes to gateways, and so many entries on to clients.
pub fn cost_ns(bytes: usize, deliveries: usize) -> u64 {
    bytes as u64 * NS_PER_BYTE + deliveries as u64 * NS_PER_DELIVERY
}

pub trait Entities {
    fn cx(&mut self) -> &mut Context;
    /// Keeps an entity awake, or has it read.
    fn look_up(&mut self, id: EntityId) -> Lookup;
    fn contains(&self, id: EntityId) -> bool;
    /// Whether an entity has used up its time for clients.
    fn is_throttled(&self, id: EntityId) -> bool;
    /// Counts time against one kind of an entity's work.
    fn charge(&mut self, id: EntityId, work: Work, cost_ns: u64);
    /// How many events have been emitted in the tick that is running.
    fn emitted(&mut self) -> usize;
    /// The entities that had an event dropped in that tick, for its size or for lack of room.
    fn take_dropped(&mut self) -> Vec<EntityId>;
    fn query(
        &mut self,
        id: EntityId,
        player: PlayerId,
        body: &[u8],
        link: ClientLink,
    ) -> (Status, Bytes);
    /// See [`FeedForms::of`].
    fn forms(&self, version: ClientVersion) -> FeedForms;
    /// Those of these players who may not subscribe.
    fn refused(&mut self, id: EntityId, players: &[PlayerId]) -> Vec<PlayerId>;
    /// An entity's public state, unless it is too large.
    fn whole(&mut self, id: EntityId) -> Option<Bytes>;
    /// The change to an entity's public state since it was this.
    fn delta(&self, id: EntityId, base: &[u8]) -> Option<Bytes>;
    /// Whether an entity has a change that must be stored, and is in no commit yet.
    fn is_dirty(&self, id: EntityId) -> bool;
    /// See [`commit_of`].
    fn commit_of(&mut self, id: EntityId) -> CommitNumber;
    /// The commit after which a crash no longer runs an entity's hooks of this tick again, if they need one.
    /// A letter is used up by a commit even if its hook changes nothing.
    fn commit_of_hooks(&mut self, id: EntityId) -> Option<CommitNumber>;
}

/// The lower parts that a subscription or a query involves.
pub struct SubscriptionDeps<'a, G: Game> {
    pub cx: &'a mut Context,
    pub world: &'a mut GameWorld<G>,
    pub journal: &'a mut Journal,
    pub named: &'a mut NamedEntities,
}

impl<G: Game> Entities for SubscriptionDeps<'_, G> {
    fn cx(&mut self) -> &mut Context {
        self.cx
    }

    fn look_up(&mut self, id: EntityId) -> Lookup {
        self.named.look_up(id, self.world, self.cx)
    }

    fn contains(&self, id: EntityId) -> bool {
        self.world.contains(id)
    }

    fn is_throttled(&self, id: EntityId) -> bool {
        self.world.is_throttled(id, Work::Clients)
    }

    fn charge(&mut self, id: EntityId, work: Work, cost_ns: u64) {
        self.world.engine_mut().named().charge(id, work, cost_ns);
    }

    fn emitted(&mut self) -> usize {
        self.world.engine_mut().effects().events.len()
    }

    fn take_dropped(&mut self) -> Vec<EntityId> {
        std::mem::take(&mut self.world.engine_mut().effects().named_dropped)
    }

    fn query(
        &mut self,
        id: EntityId,
        player: PlayerId,
        body: &[u8],
        link: ClientLink,
    ) -> (Status, Bytes) {
        let Some(command) = link.read_command(body).transpose() else {
            return (Status::Incompatible, Bytes::new());
        };
        self.cx.counts.bump(Count::Query);
        let ask = |command| self.world.engine_mut().named().query(id, player, command);
        let Some(reply) = command.ok().and_then(ask) else {
            return (Status::Refused, Bytes::new());
        };
        let Some(reply) = link.write_reply(reply) else {
            return (Status::ReplyIncompatible, Bytes::new());
        };
        self.charge(id, Work::Clients, cost_ns(reply.len(), 0));
        if reply.len() > MAX_VALUE_BYTES {
            self.cx.counts.bump(Count::TooLarge);
            return (Status::ReplyTooLarge, Bytes::new());
        }
        (Status::Replied, reply.into())
    }

    fn forms(&self, version: ClientVersion) -> FeedForms {
        FeedForms::of::<G>(version)
    }

    fn refused(&mut self, id: EntityId, players: &[PlayerId]) -> Vec<PlayerId> {
        self.world.engine_mut().named().refused_subscribers(id, players)
    }

    fn whole(&mut self, id: EntityId) -> Option<Bytes> {
        let whole = codec::to_wire(self.world.engine().entity(id)?.public());
        // Encoding for subscribers costs about what saving does, and has the same causes.
        self.world.charge_for_save(id, whole.len());
        let fits = whole.len() <= MAX_VALUE_BYTES;
        self.cx.counts.add(Count::TooLarge, (!fits).into());
        fits.then(|| whole.into())
    }

    fn delta(&self, id: EntityId, base: &[u8]) -> Option<Bytes> {
        // Decoding gives exactly what clients hold, and spares keeping a second copy of the state.
        let (base, mut out): (G::Public, _) = (codec::from_wire(base).ok()?, BitWriter::default());
        codec::encode_change(self.world.engine().entity(id)?.public(), &base, &mut out);
        Some(Bytes::copy_from_slice(out.bytes()))
    }

    fn is_dirty(&self, id: EntityId) -> bool {
        self.world.is_dirty(id, false)
    }

    fn commit_of(&mut self, id: EntityId) -> CommitNumber {
        commit_of(id, self.world, self.journal)
    }

    fn commit_of_hooks(&mut self, id: EntityId) -> Option<CommitNumber> {
        (self.journal.is_requested() || self.is_dirty(id)).then(|| self.journal.request_commit())
    }
}
