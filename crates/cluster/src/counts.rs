//! What the machines count. Their shells turn these into metrics.

use std::collections::BTreeMap;

use zoneweave::{EntityId, LimitError};
use zoneweave_engine::Refused;
use zoneweave_wire::DisconnectReason;

use crate::Span;

/// What a shell logs when it first sees [`Count::PastReach`].
pub const PAST_REACH: &str = "a hook searched past Game::REACH_MM, and found nothing beyond it; \
                              raise REACH_MM, or search less far";

macro_rules! counts {
    ($($metric:literal { $($(#[$doc:meta])* $variant:ident $($label:literal)?,)* })*) => {
        /// One thing that is counted.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Count {
            /// Sessions that a gateway ended or refused.
            Disconnect(DisconnectReason),
            $($($(#[$doc])* $variant,)*)*
        }

        impl Count {
            /// Every count.
            pub fn all() -> impl Iterator<Item = Count> {
                let disconnects = DisconnectReason::ALL.iter().copied().map(Count::Disconnect);
                disconnects.chain([$($(Count::$variant,)*)*])
            }

            /// The name of its counter, and its `reason` label if the counter has one.
            pub fn metric(self) -> (&'static str, Option<&'static str>) {
                match self {
                    Count::Disconnect(reason) => ("disconnects", Some(reason.name())),
                    $($(Count::$variant => ($metric, None$(.or(Some($label)))?),)*)*
                }
            }
        }
    };
}

counts! {
    "logins" {
        /// Sessions begun with a token.
        Login,
    }
    "resumes" {
        /// Sessions begun with a ticket.
        Resume,
    }
    "inputs" {
        /// Ticks that a connected player's entity ran, with their input or without.
        Input,
    }
    "inputs_missed" {
        /// Ticks that a connected player's entity ran without their input.
        InputMissed,
    }
    "handoffs" {
        /// Entities taken in from another zone.
        Handoff,
    }
    "queries" {
        /// Clients' queries that were put to a named entity.
        Query,
    }
    "named_wakes" {
        /// Named entities that were read from the store, or made.
        NamedWake,
    }
    "instances_closed" {
        /// Instances that were removed.
        InstanceClosed,
    }
    "instances_lost" {
        /// Instances that sent their players back after a crash or a panic.
        InstanceLost,
    }
    "commits" {
        /// Commits that the store confirmed.
        Commit,
    }
    "ledger_entries" {
        /// Entries that the store's ledger confirmed.
        LedgerEntry,
    }
    "snapshot_bytes" {
        /// Bytes of datagrams and reliable messages made for clients.
        SnapshotByte,
    }
    "updates_deferred" {
        /// Entity updates put off by a client's budget.
        Deferred,
    }
    "view_resets" {
        /// Views that a client gave up.
        ViewReset,
    }
    "ghost_resets" {
        /// Ghost feeds that were started over on request.
        GhostReset,
    }
    "ticks_thinned" {
        /// Ticks in which a late zone sent clients only their own state.
        TickThinned,
    }
    "ticks_skipped" {
        /// Ticks that a late zone did not run.
        TickSkipped,
    }
    "store_errors" {
        /// Store requests that failed or timed out.
        StoreError,
    }
    "store_rollbacks" {
        /// Times that a process dropped all its state because the store had rolled back.
        StoreRollback,
    }
    "call_errors" {
        /// Attempts at a call to an outside service that failed, and will be made again.
        CallError,
    }
    "zones_ended" {
        /// Zones saved and released.
        ZoneStopped "stopped",
        /// Zones that were idle, and are loaded again on demand.
        ZoneUnloaded "unloaded",
        /// Zones whose lease another node took.
        ZoneFenced "fenced",
        /// Zones whose game code panicked.
        ZonePanicked "panicked",
        /// Zones that were restarted, or left to other nodes, because game code did not return.
        ZoneHung "hung",
        /// Zones that could not be loaded.
        ZoneUnreadable "unreadable",
    }
    "quarantined" {
        /// Entities quarantined for making the game panic or hang, or for their size.
        Quarantined,
    }
    "hooks_undone" {
        /// Hooks that passed a limit, and were undone.
        HookUndone,
    }
    "left_behind" {
        /// Durable entities that were quarantined because their instance ended and the game did not
        /// despawn them.
        LeftBehind,
    }
    "dead_letters" {
        /// Letters kept in the store because their addressee and their sender are both gone.
        DeadLetter,
    }
    "dropped" {
        /// Client datagrams that could not be decoded.
        MalformedPacket "malformed_packet",
        /// Client datagrams past the rate limit.
        PacketRate "packet_rate",
        /// Inputs for a tick far from the present.
        InputWindow "input_window",
        /// Inputs that the game could not decode or found illegal.
        InvalidInput "invalid_input",
        /// Positions outside the world.
        Position "position_outside_world",
        /// Searches by game code that went past `Game::REACH_MM`, and were cut off there.
        PastReach "search_past_reach",
        /// Searches by an entity that could not be handed off, and stands beyond its zone's ghosts.
        PastGhosts "search_past_ghosts",
        /// Mail refused to game code.
        OutboxFull "outbox_full",
        /// Spawns past the limit of their family or their zone.
        Spawn "spawn",
        /// Mail, answers to calls, replies and handoffs past their limits of size or depth.
        TooLarge "too_large",
        /// Letters returned because too many were waiting.
        WaitingFull "waiting_full",
        /// Letters returned, and tells dropped, because too many were waiting for one named entity.
        MailboxFull "mailbox_full",
        /// Queries refused because too many were waiting for one named entity.
        QueriesFull "queries_full",
        /// Letters that came back to a player who had been erased, and were destroyed.
        ErasedMail "erased_mail",
        /// Deferred replies that did not come in time.
        Unanswered "unanswered",
        /// Admin requests that were put off because too many were waiting.
        AdminRequestsFull "orders_full",
        /// Tells that found nobody, came late or passed the limit.
        Tell "tell",
        /// Events past the limit for a tick.
        Event "event",
        /// Events and states past the size limit.
        Oversized "oversized",
        /// Events that a client's budget could not carry, counted for each such client. The client
        /// is told.
        EventBacklog "event_backlog",
        /// Views ended because their client stopped acknowledging reliable messages.
        ReliableBacklog "parcel_backlog",
        /// Ticks in which a view had more entities than it has ids for.
        ViewFull "view_full",
        /// Players put out of rollback or lockstep, as their client's build or map is not exactly the node's.
        OtherBuild "other_build",
        /// Ghost frames that could not be used.
        GhostFrame "ghost_frame",
        /// Attempts to read a record or mail that is damaged or too new. The data is kept.
        Unreadable "unreadable",
        /// Messages from a zone whose lease has been taken.
        StaleEpoch "stale_epoch",
        /// Messages for a zone with no known owner.
        NoRoute "no_route",
    }
}

/// What was counted and timed since it was last taken.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    amounts: BTreeMap<Count, u64>,
    spans: Vec<Span>,
    last_undone: Option<(EntityId, LimitError)>,
}

impl Counts {
    /// Adds one to a count.
    pub fn bump(&mut self, count: Count) {
        self.add(count, 1);
    }

    /// Adds to a count.
    pub fn add(&mut self, count: Count, amount: u64) {
        if amount > 0 {
            *self.amounts.entry(count).or_default() += amount;
        }
    }

    pub(crate) fn add_refusals(&mut self, refused: &Refused) {
        self.add(Count::Position, refused.positions);
        self.add(Count::OutboxFull, refused.sends);
        self.add(Count::TooLarge, refused.too_large);
        self.add(Count::Tell, refused.tells);
        self.add(Count::Event, refused.events);
        self.add(Count::Oversized, refused.oversized);
        self.add(Count::Spawn, refused.spawns);
        self.add(Count::HookUndone, refused.undone);
        self.last_undone = refused.last_undone.or(self.last_undone);
    }

    /// The last hook that was undone: its entity, and why.
    pub fn last_undone(&self) -> Option<(EntityId, LimitError)> {
        self.last_undone
    }

    /// The value of one count.
    pub fn get(&self, count: Count) -> u64 {
        self.amounts.get(&count).copied().unwrap_or(0)
    }

    /// The counts that are not zero.
    pub fn iter(&self) -> impl Iterator<Item = (Count, u64)> {
        self.amounts.iter().map(|(count, amount)| (*count, *amount))
    }

    pub(crate) fn end(&mut self, span: Span, now_us: u64) {
        self.spans.push(Span { ended_us: now_us, ..span });
    }

    /// The spans that have ended.
    pub fn spans(&self) -> &[Span] {
        &self.spans
    }
}
