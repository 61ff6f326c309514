//! Cuts, which show a running world as it was at one moment, and the pages in which it is read.
//!
//! A cut holds every write that was answered before it began. If it holds a write, it also holds
//! every write that was answered before that one was asked for. While it is open, a write keeps the
//! values that it replaces, so nothing waits for the reader.

use bytes::Bytes;
use zoneweave::ZoneId;

use crate::{Answer, Response, StoreError};

/// About how many records a page holds. It is low because a record may be large.
pub(crate) const RECORD_PAGE: usize = 128;
/// About the most small items that a page holds.
pub(crate) const MAX_PAGE: usize = 1000;

/// Names a cut. A later cut has a higher number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cut(pub u64);

/// Why a cut did not begin.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CutRefusal {
    /// Another exporter's cut is open.
    #[error("another export of this world is under way")]
    Busy,
    /// The store has no world.
    #[error("the store holds no world")]
    NoWorld,
    /// The node or gateway with this name would write without keeping old values.
    #[error("{0} runs an older Zoneweave; upgrade every process, or stop the world")]
    OlderBuild(String),
}

/// One step of a scan, which begins with an empty cursor.
///
/// Pages are in no order, and any may be empty. An item that exists throughout a scan is in at least
/// one page. It may be in several, and under a cut it is the same in each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Page<T> {
    /// What was found.
    pub items: Vec<T>,
    /// The cursor of the next page, unless this is the last. It is printable ASCII.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// Converts each item, and leaves out those that convert to `None`.
    pub(crate) fn convert<U, E>(
        self,
        convert: impl FnMut(T) -> Result<Option<U>, E>,
    ) -> Result<Page<U>, E> {
        let items = self.items.into_iter().map(convert).filter_map(Result::transpose);
        Ok(Page { items: items.collect::<Result<_, E>>()?, next: self.next })
    }
}

/// An instance that is open or resting.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StoredInstance {
    /// The id of its first run.
    pub home: ZoneId,
    /// The id of its open run, or `None` if it rests.
    pub run: Option<ZoneId>,
    /// Its recipe.
    pub recipe: Bytes,
}

/// Why a scan gave no page.
pub(crate) enum ScanError {
    CutLapsed,
    UnknownCursor,
    Store(StoreError),
}

impl From<StoreError> for ScanError {
    fn from(error: StoreError) -> ScanError {
        ScanError::Store(error)
    }
}

impl ScanError {
    pub(crate) fn into_answer(self) -> Answer {
        match self {
            ScanError::CutLapsed => Ok(Response::CutLapsed),
            ScanError::UnknownCursor => Ok(Response::UnknownCursor),
            ScanError::Store(error) => Err(error),
        }
    }
}
