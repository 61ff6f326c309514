//! Reads the ledger in rounds, each of one page from every shard. So a busy shard starves no other.

use std::collections::VecDeque;
use std::str::FromStr;

use zoneweave_store::{Answer, LEDGER_SHARDS, LedgerError, Request, Response, StoreError};

use super::{BadCursor, Cursor, Entry};

pub(super) const PAGE_ENTRIES: u32 = 256;

/// Where reading begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// With the oldest entry that is kept.
    Oldest,
    /// After the newest entry.
    Now,
    /// With the entries that follow a cursor.
    After(Box<Cursor>),
}

impl FromStr for Origin {
    type Err = BadCursor;

    fn from_str(text: &str) -> Result<Origin, BadCursor> {
        Ok(match text.trim() {
            "" => Origin::Oldest,
            "now" => Origin::Now,
            cursor => Origin::After(Box::new(cursor.parse()?)),
        })
    }
}

/// Why a round gave nothing. The reader stays where it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    /// Retention has removed entries that follow the cursor.
    #[error(
        "entries after this cursor have passed the ledger's retention, and are gone; start again with \
         no cursor, and skip the ids that you have"
    )]
    Trimmed,
    /// The store lacks entries that came before the cursor.
    #[error(
        "the ledger's history has changed: the store has gone back to before this cursor, or holds \
         another world; start again with no cursor, and compare the ids with those that you have"
    )]
    Lost,
    /// The round can be tried again.
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// What one round has read.
#[derive(Debug)]
pub struct Round {
    /// The entries, each with the cursor after it.
    pub entries: Vec<(Entry, Cursor)>,
    /// The cursor after them all.
    pub cursor: Cursor,
    /// Whether every shard was read to its end.
    pub caught_up: bool,
}

/// One follower's place in the ledger.
pub struct Reader(Origin);

impl Reader {
    /// It reads nothing yet.
    pub fn new(origin: Origin) -> Reader {
        Reader(origin)
    }

    /// The next round's requests, which may be made all at once.
    pub fn requests(&self) -> Vec<Request> {
        let request = |shard| {
            let (from, limit) = match &self.0 {
                Origin::Oldest => (None, PAGE_ENTRIES),
                Origin::Now => (None, 0),
                Origin::After(cursor) => (Some(cursor.0[usize::from(shard)]), PAGE_ENTRIES),
            };
            Request::ReadLedger { cut: None, shard, from, limit }
        };
        (0..LEDGER_SHARDS).map(request).collect()
    }

    /// Takes the answers to those requests, in their order, and moves past what they hold.
    pub fn handle_answers(&mut self, answers: Vec<Answer>) -> Result<Round, ReadError> {
        assert_eq!(answers.len(), usize::from(LEDGER_SHARDS), "each shard's request is answered");
        let (mut cursor, mut caught_up, mut pages) = (Cursor::default(), true, Vec::new());
        for (answer, position) in answers.into_iter().zip(&mut cursor.0) {
            let page = match answer? {
                Response::Ledger(Ok(page)) => page,
                Response::Ledger(Err(LedgerError::Trimmed)) => return Err(ReadError::Trimmed),
                Response::Ledger(Err(LedgerError::Lost)) => return Err(ReadError::Lost),
                _ => return Err(StoreError::Unreadable("an odd answer".into()).into()),
            };
            *position = if self.0 == Origin::Now { page.end } else { page.start };
            let (mut after, mut entries) = (*position, VecDeque::new());
            for stored in page.entries {
                after = after.after(&stored);
                let entry = Entry::decode(stored.source, stored.sequence, stored.data);
                entries.push_back((Entry { lost_before: stored.missing, ..entry }, after));
            }
            caught_up &= after == page.end;
            pages.push(entries);
        }
        // The pages are merged by time, and each keeps its own order.
        let mut entries = Vec::new();
        while let Some((_, shard)) = (pages.iter().zip(0usize..))
            .filter_map(|(page, shard)| Some((page.front()?.0.tick, shard)))
            .min()
            && let Some((entry, after)) = pages[shard].pop_front()
        {
            cursor.0[shard] = after;
            entries.push((entry, cursor));
        }
        self.0 = Origin::After(Box::new(cursor));
        Ok(Round { entries, cursor, caught_up })
    }
}
