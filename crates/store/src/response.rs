//! What a store answers to a [`Request`].

use bytes::Bytes;
use zoneweave::internal::Epoch;
use zoneweave::{PlayerId, ZoneId};

use crate::{
    Admission, CommitResult, Cut, CutRefusal, GATEWAY_PREFIX, History, LedgerError, LedgerMark,
    LedgerPage, Page, Place, Snapshot, StoredInstance,
};
#[cfg(doc)]
use crate::{LOAD_AHEAD_US, MAX_DUE_ZONES, MAX_INSTANCES, MAX_REPORT_GAP_US, Request};

/// What a store answers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Response {
    /// The write is stored, or had nothing to do.
    Done,
    /// The world's record, if a world has been made.
    World(Option<Bytes>),
    /// The live nodes and the time.
    NodeList(NodeList),
    /// The new epoch, from 1, or `None` if the lease cannot be taken.
    Acquired(Option<Epoch>),
    /// What the survey of the grid has covered.
    Survey {
        /// The survey's own bytes. A world of store format 4 or older has none, and its stored
        /// zones may be missing from the zone index.
        mark: Option<Bytes>,
        /// The zones that have ever been named to the zone index, in order.
        visited: Vec<ZoneId>,
    },
    /// An epoch that has written to the zone index.
    IndexedEpoch(Epoch),
    /// Those of the zones asked about that are stored, in the same order.
    Stored(Vec<ZoneId>),
    /// A zone as last committed.
    Loaded(Snapshot),
    /// What became of a commit.
    Committed(CommitResult),
    /// One answer for each key asked, in order.
    Records(Vec<Option<Bytes>>),
    /// Cold records, sorted by key.
    Cold(Vec<(String, Bytes)>),
    /// Ticks and the names of the cold records that are due at them, sorted by tick and then name.
    Due(Vec<(u64, String)>),
    /// A new session, or `None` if the ticket is not good or the login is outdated.
    Admitted(Option<Admission>),
    /// Where a player is, or `None` if they have never logged in.
    Located(Option<Place>),
    /// Every directory entry, sorted by player.
    Directory(Vec<(PlayerId, Place)>),
    /// A zone's highest epoch and its last commit's number, each 0 if there has been none.
    Fence(Epoch, u64),
    /// The instance, if there is one now.
    Instance(Option<ZoneId>),
    /// The open instances with their recipes, in order.
    Instances(Vec<(ZoneId, Bytes)>),
    /// What became of a request to wake an instance.
    Woken(Wake),
    /// Each open run that is not its instance's first, with its home, in order.
    Homes(Vec<(ZoneId, ZoneId)>),
    /// The guard passed. This holds the write's serial and the answer to the inner request. There
    /// is no serial where a Redis Cluster keeps the request's keys in another slot than the
    /// history.
    Guarded(Option<u64>, Box<Response>),
    /// The guard did not pass.
    Diverged,
    /// Which world the store holds, and in which era.
    History(History),
    /// The player is banned, and nothing was written.
    Banned {
        /// When the ban ends, or `u64::MAX` if it never does.
        until_unix_ms: u64,
    },
    /// What the directory has of a player.
    Account(Account),
    /// Some records have been written whole.
    Compacted {
        /// The cursor of the next step, unless this was the last.
        next: Option<String>,
    },
    /// The number of the source's last entry in the ledger, or 0. It is `None`, with nothing
    /// written, if the source is an instance that has closed.
    Appended(Option<u64>),
    /// A shard has been trimmed.
    Trimmed {
        /// Whether entries that are past their retention are left.
        more: bool,
    },
    /// A page of one shard of the ledger.
    Ledger(Result<LedgerPage, LedgerError>),
    /// The open cut.
    CutBegun(Result<Cut, CutRefusal>),
    /// The cut cannot be read any more. It was ended, its lease ran out, the world was halted or
    /// began a new era, an older build wrote, or the store lost values that it had kept.
    CutLapsed,
    /// The cursor is not one that this kind of store gives for this request.
    UnknownCursor,
    /// A page of one tier of a zone.
    RecordPage {
        /// The zone's highest epoch. Under a cut it may be a later one.
        epoch: Epoch,
        /// The number of the zone's last commit, or 0.
        number: u64,
        /// Whole records, by their keys.
        page: Page<(String, Bytes)>,
    },
    /// A page of the instances.
    StoredInstances(Page<StoredInstance>),
    /// A page of the directory.
    Players(Page<(PlayerId, Place)>),
    /// A page of the banned players, each with the end of their ban.
    Bans(Page<(PlayerId, u64)>),
    /// A page of the ledger's sources, each with its mark.
    LedgerMarks(Page<(ZoneId, LedgerMark)>),
}

/// What the directory has of a player.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Account {
    /// Their directory entry, if they have one.
    pub place: Option<Place>,
    /// The number of their latest session, or 0.
    pub session: u64,
    /// When the ban that is in force ends, or `u64::MAX` if it never does.
    pub banned_until_unix_ms: Option<u64>,
}

/// What became of a [`Request::WakeInstance`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wake {
    /// The instance is open as this zone.
    Open(ZoneId),
    /// It still rests, because [`MAX_INSTANCES`] are open or every number is used.
    Full,
    /// No instance has that home, or it has closed.
    Gone,
}

/// Why a request got no answer. It may have taken effect all the same.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The store could not be reached, was too slow, or refused for now.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The store holds something that this build cannot read.
    #[error("the store holds unreadable data: {0}")]
    Unreadable(String),
}

/// A request's outcome.
pub type Answer = Result<Response, StoreError>;

/// The live nodes and gateways, and the world's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeList {
    /// The world's record, if there is a world.
    pub world: Option<Bytes>,
    /// The world's age, or 0 if there is no world. It is the age at the last report, which never
    /// goes back, plus the time since then by the store's clock.
    pub clock_us: u64,
    /// The store's own clock, since 1970. It may step either way.
    pub wall_us: u64,
    /// Each node's name and latest report, sorted by name.
    pub nodes: Vec<(String, Bytes)>,
    /// The same for each gateway.
    pub gateways: Vec<(String, Bytes)>,
    /// The open instances, in order.
    pub instances: Vec<ZoneId>,
    /// The number of the last instance that was made, or 0.
    pub last_instance: u32,
    /// The zones of the grid that must be loaded, in order: those at 0 in the zone index, and the
    /// earliest [`MAX_DUE_ZONES`] that are due within [`LOAD_AHEAD_US`].
    pub zones: Vec<ZoneId>,
    /// How much of the world's age has passed in gaps of over [`MAX_REPORT_GAP_US`] between the
    /// reports of nodes. A gap that has yet to end counts too.
    pub down_us: u64,
}

impl NodeList {
    /// Adds a report. Call it in order of name.
    pub(crate) fn add_report(&mut self, name: String, report: Bytes) {
        let of_gateway = name.starts_with(GATEWAY_PREFIX);
        if of_gateway { &mut self.gateways } else { &mut self.nodes }.push((name, report));
    }
}
