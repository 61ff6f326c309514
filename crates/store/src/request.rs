//! What can be asked of a store, as plain data, so that a state machine can ask it.
//!
//! Records are opaque bytes here. A request may time out and still take effect, even much later,
//! and it may be applied twice, so every one is safe to repeat.

use std::collections::BTreeMap;

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};

use crate::{Cut, Era, Guard, LedgerEntry, LedgerMark, Position, Retention};
#[cfg(doc)]
use crate::{Page, Response};

/// One read or write. Each variant names the [`Response`] that it gets.
///
/// An instance may rest and be woken. Each time it is open is a run, with a zone id of its own, and
/// the first run's id is its home. Its records, epoch and commit number are reached by the id of the
/// open run, or by its home while it rests. Any other id finds no records and cannot write.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Request {
    /// Stores the world's record, and an empty mark of the survey, unless a record is stored.
    /// Answers [`Response::World`] with the record that is then stored.
    CreateWorld(Bytes),
    /// Answers [`Response::World`].
    ReadWorld,
    /// Lists the live nodes and gateways, and reads the clocks. Answers [`Response::NodeList`].
    NodeList,
    /// Files a process's report, which lapses after `ttl_ms`. Answers as [`Request::NodeList`]
    /// does.
    Report {
        /// A name that is unique to one run of one process. A gateway's begins with
        /// [`GATEWAY_PREFIX`].
        node: String,
        /// The process's encoded report.
        report: Bytes,
        /// How long the report is listed. Zero withdraws it.
        ttl_ms: u32,
        /// A lower bound on the world's age by the sender's monotonic clock, or 0 if the sender has
        /// just started. The world's clock is moved up to it. If the store's own clock would put
        /// the world's clock more than [`MAX_LEAD_US`] past both this and the last report, the
        /// store's clock has stepped, and is ignored.
        clock_us: u64,
    },
    /// Takes a zone's lease if it is free, has lapsed or is this node's own, and raises the epoch
    /// each time. The lease is never extended: it covers the time until the node's report lists the
    /// zone. An instance must be open. Answers [`Response::Acquired`].
    Acquire {
        /// The zone.
        zone: ZoneId,
        /// The name of the node that asks.
        node: String,
        /// How long the lease lasts.
        lease_ms: u32,
    },
    /// Ends a lease, if its epoch is still the highest. Answers [`Response::Done`] either way.
    Release(ZoneId, Epoch),
    /// Sets the entry of a zone of the grid in the zone index, and marks the zone as visited. It is
    /// ignored if a higher epoch has written. So is anything but 0 from an epoch that has already
    /// written something else, so an epoch unloads once. Answers [`Response::IndexedEpoch`] if a higher
    /// epoch has written, or for 0 if this one has unloaded, and otherwise [`Response::Done`].
    IndexZone {
        /// The zone.
        zone: ZoneId,
        /// The writer's epoch.
        epoch: Epoch,
        /// The world's age at which the zone must be loaded: 0 while it is, or `None` for never.
        due_us: Option<u64>,
    },
    /// Lowers the due times of some zones of the grid to these, or adds them to the zone index, and
    /// marks them as visited. Answers [`Response::Done`].
    WantZones(Vec<(ZoneId, u64)>),
    /// Answers [`Response::Survey`], which grows with the visited zones.
    ReadSurvey,
    /// Answers [`Response::IndexedEpoch`] with the highest epoch of any zone in the zone index, or 0.
    HighestIndexedEpoch,
    /// Replaces the survey's mark, if there is a world. Answers [`Response::Done`].
    SetSurvey(Bytes),
    /// Sets the downtime, if there is a world. Answers [`Response::Done`].
    RestoreDowntime {
        /// The downtime so far.
        down_us: u64,
        /// The world's age until which that was counted. It is down from then until a node reports.
        clock_us: u64,
    },
    /// Finds which of these zones or partitions have an epoch or a record, whatever the zone index
    /// says. It is not atomic. Answers [`Response::Stored`].
    FindStored(Vec<ZoneId>),
    /// Reads a zone's [`Tier::Live`] records, atomically. An instance's recipe is among them, as
    /// [`RECIPE`]. Answers [`Response::Loaded`].
    Load(ZoneId),
    /// Answers [`Response::Committed`].
    Commit(Commit),
    /// Reads some of a zone's [`Tier::Cold`] records, atomically. Answers [`Response::Records`].
    ReadCold(ZoneId, Vec<String>),
    /// Reads all of a zone's [`Tier::Cold`] records, without blocking the store for long. It is
    /// not atomic: compare commit numbers before and after. Answers [`Response::Cold`].
    ScanCold(ZoneId),
    /// Reads the earliest entries of a zone's due index, which [`Commit::due`] writes. Answers
    /// [`Response::Due`].
    ReadDue {
        /// The zone.
        zone: ZoneId,
        /// Entries with an earlier tick are left out.
        from: u64,
        /// The most entries to return.
        limit: u32,
    },
    /// Starts a login. If the player has no directory entry, it makes one for `home` with no moves.
    /// It then raises the session number, makes that the login number, and keeps the ticket. A
    /// repeat of the latest login only raises the session number. Answers [`Response::Banned`], or
    /// [`Response::Admitted`] with `None` if the latest login was issued after this one.
    Login {
        /// Who logs in.
        player: PlayerId,
        /// The zone that makes their body, if this is their first login.
        home: ZoneId,
        /// The secret that resumes this login.
        ticket: Ticket,
        /// When the player asked, by the world's clock.
        issued_us: u64,
    },
    /// Raises the session number if the ticket is the latest login's, and was issued or last used
    /// under [`TICKET_LIFE_MS`] ago. Answers [`Response::Admitted`], or [`Response::Banned`] if
    /// the ticket is good.
    Resume(PlayerId, Ticket),
    /// Reads a directory entry. Answers [`Response::Located`].
    Locate(PlayerId),
    /// Writes a directory entry, unless the stored one has as many moves or more.
    /// Answers [`Response::Done`] either way.
    Place(PlayerId, Place),
    /// Reads the whole directory, without blocking the store for long. It is not atomic.
    /// Answers [`Response::Directory`].
    ScanDirectory,
    /// Answers [`Response::Fence`].
    ReadFence(ZoneId),
    /// Raises a zone's highest epoch to this, unless it is that high already. An instance must be
    /// open or resting. Answers [`Response::Done`].
    RaiseEpoch(ZoneId, Epoch),
    /// Raises a player's session number to this and voids their ticket, unless the number is that
    /// high already. Answers [`Response::Done`].
    RaiseSession(PlayerId, u64),
    /// Replaces the world's record and sets its clock, if the stored record is `old`. Answers
    /// [`Response::World`] with what is then stored.
    ReplaceWorld {
        /// The record that must be stored.
        old: Bytes,
        /// The record to store.
        new: Bytes,
        /// What the world's clock reads from now.
        clock_us: u64,
    },
    /// Replaces the world's record and nothing else, if the stored record is `old`. Answers
    /// [`Response::World`] with what is then stored.
    GrowWorld {
        /// The record that must be stored.
        old: Bytes,
        /// The record to store.
        new: Bytes,
    },
    /// Finds the open instance of a name. If there is none, and a recipe is given, it opens one
    /// under a new number, unless [`MAX_INSTANCES`] are open. If the name is that of a resting
    /// instance, that one is woken with its own recipe. Answers [`Response::Instance`].
    OpenInstance(String, Option<Bytes>),
    /// Frees an instance's name for another instance, if the name is still this one's and the epoch
    /// is its highest. Answers [`Response::Done`] either way.
    FreeName(ZoneId, Epoch, String),
    /// Frees an instance's name and deletes the instance with all its records, if the epoch is
    /// still its highest. The instance can never be leased again. Answers [`Response::Done`] either
    /// way.
    CloseInstance(ZoneId, Epoch, String),
    /// Ends an instance's run, if the epoch is still its highest, and raises the epoch. The instance
    /// keeps its name, recipe and records. Answers [`Response::Done`] either way.
    RestInstance(ZoneId, Epoch),
    /// Finds the open run of the instance with this home, or starts one under a new number if the
    /// instance rests. Answers [`Response::Woken`].
    WakeInstance(ZoneId),
    /// Answers [`Response::Homes`].
    ReadHomes,
    /// Answers [`Response::Instances`].
    ReadInstances,
    /// Marks all instance numbers up to this one as used. Given a name and a recipe, it also lists
    /// this instance as open, and gives it the name even if another instance has it. So restore the
    /// newest instance last. Answers [`Response::Done`].
    RestoreInstance(ZoneId, Option<(String, Bytes)>),
    /// As [`Request::RestoreInstance`], for an instance that rests or is past its first run.
    RestoreHome {
        /// The id of its first run.
        home: ZoneId,
        /// The id of its open run, or `None` if it rests.
        run: Option<ZoneId>,
        /// Its name.
        name: String,
        /// Its recipe.
        recipe: Bytes,
    },
    /// Carries out a request for which [`Request::needs_guard`] holds, if the guard passes. Answers
    /// [`Response::Guarded`], or [`Response::Diverged`] with nothing written.
    Guarded(Guard, Box<Request>),
    /// Answers [`Response::History`]. Ask it only of a store that is known to have had a world,
    /// because if there is none, Redis announces that the world is missing.
    ReadHistory,
    /// Replaces the era, if the world's record and the era are the ones given. Answers
    /// [`Response::History`] with what is then stored.
    BeginEra {
        /// The record that must be stored.
        world: Bytes,
        /// The era that must be stored.
        old: Option<Era>,
        /// The era to store.
        new: Era,
    },
    /// Halts a stored world for a reason, so that no guard passes, or lifts the halt. The first
    /// reason is kept. Answers [`Response::Done`].
    SetHalt(Option<String>),
    /// Bans a player or lifts their ban, unless a ban that was issued later is stored. Answers
    /// [`Response::Done`].
    Ban {
        /// Who is banned. They need never have logged in.
        player: PlayerId,
        /// When the ban ends, by the store's own clock: `u64::MAX` for never, or 0 to lift it.
        until_unix_ms: u64,
        /// When the operator asked, by the world's clock.
        issued_us: u64,
    },
    /// Answers [`Response::Account`].
    ReadAccount(PlayerId),
    /// Writes whole each of some records that have diffs, so that no earlier version of them is
    /// left. It needs no lease, and readers and the writer cannot tell. Answers
    /// [`Response::Compacted`].
    Compact {
        /// A zone, a partition, or an instance's home.
        home: ZoneId,
        /// As for a [`Page`].
        cursor: String,
    },
    /// Appends the entries whose epoch and number are above their source's mark, and trims their shard.
    /// Answers [`Response::Appended`].
    AppendLedger {
        /// A zone, a partition, or an instance's home. Closing an instance deletes its mark.
        source: ZoneId,
        /// The epoch in which the entries were recorded.
        epoch: Epoch,
        /// The number of the first entry. A source counts from 1, through all epochs.
        first: u64,
        /// The entries' data.
        entries: Vec<Bytes>,
        /// The world's clock.
        now_us: u64,
        /// What the ledger keeps.
        retention: Retention,
    },
    /// Deletes some of a shard's entries that are past their retention. Answers
    /// [`Response::Trimmed`].
    TrimLedger {
        /// The shard.
        shard: u8,
        /// The world's clock.
        now_us: u64,
        /// What the ledger keeps.
        retention: Retention,
    },
    /// Answers [`Response::Ledger`].
    ReadLedger {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// The shard.
        shard: u8,
        /// Where to start, or `None` for the oldest entry that is kept.
        from: Option<Position>,
        /// The most entries to return. A page also ends at 1,000 entries, or about 1 MiB.
        limit: u32,
    },
    /// Puts entries back at their positions, except those that are there already. A shard that has
    /// never had an entry begins at `start`. It fails if they would leave a gap. Answers
    /// [`Response::Done`].
    RestoreLedger {
        /// The shard.
        shard: u8,
        /// The position of the first entry.
        start: Position,
        /// The entries.
        entries: Vec<LedgerEntry>,
    },
    /// Raises a source's mark to this, unless it is that high already. Answers [`Response::Done`].
    RestoreLedgerMark(ZoneId, LedgerMark),
    /// Begins a cut, unless one is open. Answers [`Response::CutBegun`], or
    /// [`Response::CutLapsed`] if it repeats the request of a cut that is over.
    BeginCut {
        /// A random number, by which a repeat gets the same cut.
        exporter: u64,
        /// How long the cut stays open, from now and from each renewal.
        lease_ms: u32,
    },
    /// Extends a cut's lease. Answers [`Response::Done`] if the cut has held since it began, and
    /// otherwise [`Response::CutLapsed`].
    RenewCut(Cut),
    /// Ends a cut if it is open, and deletes the values that were kept for it. Answers
    /// [`Response::Done`].
    EndCut(Cut),
    /// Reads a page of one tier, without an instance's recipe. Answers [`Response::RecordPage`].
    ScanRecords {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// A zone, a partition, or an instance's home.
        home: ZoneId,
        /// The tier.
        tier: Tier,
        /// As for a [`Page`].
        cursor: String,
    },
    /// Reads a page of the open and resting instances. Answers [`Response::StoredInstances`].
    ScanInstances {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// As for a [`Page`].
        cursor: String,
    },
    /// Reads a page of the directory. Answers [`Response::Players`].
    ScanPlayers {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// As for a [`Page`].
        cursor: String,
        /// About how many entries to return, up to 1,000.
        limit: u32,
    },
    /// Reads a page of the bans that are in force. Answers [`Response::Bans`].
    ScanBans {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// As for a [`Page`].
        cursor: String,
    },
    /// Reads a page of the ledger's marks. Answers [`Response::LedgerMarks`].
    ScanLedgerMarks {
        /// The cut to read, or `None` for the present.
        cut: Option<Cut>,
        /// As for a [`Page`].
        cursor: String,
    },
}

impl Request {
    /// Whether the request may lead to writes that an older build would misread. Every commit
    /// follows one of these.
    pub(crate) fn needs_current_format(&self) -> bool {
        use Request::*;
        matches!(
            self,
            Acquire { .. }
                | WantZones(_)
                | SetSurvey(_)
                | GrowWorld { .. }
                | RaiseEpoch(..)
                | OpenInstance(_, Some(_))
                | RestoreInstance(..)
                | RestoreHome { .. }
                | Ban { .. }
                | RestoreLedger { .. }
        )
    }
}

/// Whether a report shows that the world is up, as a gateway's or a withdrawal does not.
pub(crate) fn is_of_live_node(name: &str, ttl_ms: u32) -> bool {
    ttl_ms > 0 && !name.starts_with(GATEWAY_PREFIX)
}

/// The two sets of records that a zone has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tier {
    /// Loaded whole when the zone starts.
    Live,
    /// Read one at a time when needed, such as the records of offline players.
    Cold,
}

/// One atomic, fenced write to one zone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Commit {
    /// The zone.
    pub zone: ZoneId,
    /// The writer's epoch.
    pub epoch: Epoch,
    /// Commits count from 1, through all epochs.
    pub number: u64,
    /// Records to put, or to delete where the value is `None`. No record is named twice.
    pub writes: Vec<(Tier, String, Option<Bytes>)>,
    /// Changes to the due index: a cold record's name, and its tick or `None` to remove its entry.
    /// A tick over [`MAX_DUE`] is stored as that. No name appears twice. Deleting a record does not
    /// remove its entry.
    pub due: Vec<(String, Option<u64>)>,
    /// What the writer believes some of the records in `writes` to hold now. If it is right, and a
    /// record has at least [`LARGE_RECORD_BYTES`], the store may write only the difference. If it
    /// is wrong, the record is written whole. Readers cannot tell which happened.
    pub previous: BTreeMap<(Tier, String), Bytes>,
}

impl Commit {
    /// A commit that only puts and deletes records.
    pub fn new(
        zone: ZoneId,
        epoch: Epoch,
        number: u64,
        writes: Vec<(Tier, String, Option<Bytes>)>,
    ) -> Commit {
        Commit { zone, epoch, number, writes, due: Vec::new(), previous: BTreeMap::new() }
    }
}

/// What became of a commit. The epoch is checked before the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitResult {
    /// It is stored, by this request or by an earlier one with the same number.
    Stored,
    /// Its epoch is not the zone's highest. Nothing was written.
    Fenced,
    /// Its number is beyond the last plus one, or one of the zone's tiers or its due index has been
    /// deleted. So the store has lost commits. Nothing was written.
    Gap,
}

/// A zone's live records as of one commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The last commit's number, or 0 if there has been none.
    pub number: u64,
    /// The records, sorted by key.
    pub records: Vec<(String, Bytes)>,
    /// For an instance that is open or resting, the id of its first run.
    pub home: Option<ZoneId>,
}

/// A directory entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// The zone that has the player, or had them last.
    pub zone: ZoneId,
    /// How many handoffs brought them there.
    pub moves: u64,
}

/// A session granted by the directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Admission {
    /// Where the player is.
    pub place: Place,
    /// This session's number, from 1. A higher one fences a lower one.
    pub session: u64,
    /// The number of the session that began this login.
    pub login: u64,
}

/// The secret with which a client resumes its login after its token has expired.
pub type Ticket = [u8; 16];

/// The prefix of every gateway's name. A node's name begins with its host and port.
pub const GATEWAY_PREFIX: &str = "gateway/";

/// The latest tick in a due index. Redis sorts by doubles, which are exact up to here. At 1,000
/// ticks a second it is 285,000 years away.
pub const MAX_DUE: u64 = (1 << 53) - 1;

/// The size from which a record may be stored as a chain of diffs. See [`Commit::previous`].
pub const LARGE_RECORD_BYTES: usize = 1024;

/// The most instances that are open at once.
pub const MAX_INSTANCES: usize = 4096;
/// The key under which an instance's recipe is loaded.
pub const RECIPE: &str = "instance";

/// How far the store's clock may put the world's clock ahead of a report before that counts as a
/// step. Reports are assumed to arrive within this time.
pub const MAX_LEAD_US: u64 = 1_000_000;

/// How long an unused ticket stays good.
pub const TICKET_LIFE_MS: u64 = 24 * 60 * 60 * 1000;
