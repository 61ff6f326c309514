//! Streams the ledger to followers. The store is read only as fast as a follower takes the entries.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::metadata::MetadataMap;
use tonic::{Extensions, Request, Status};
use zoneweave_cluster::ledger::{BadCursor, Cursor, Entry, ReadError, Reader, Round};
use zoneweave_cluster::records;
use zoneweave_proto::{FollowLedgerRequest, FollowLedgerResponse, LedgerEntry};
use zoneweave_shell::Control;
use zoneweave_store::Store;

use crate::{Credentials, json};

/// Each may hold a page of every shard.
const MAX_FOLLOWERS: usize = 32;
/// How often the ledger is read for a follower that has caught up.
const POLL_EVERY: Duration = Duration::from_millis(200);
/// A response ends once it has this much. So only a very large entry takes it past the 4 MiB that gRPC
/// clients allow by default.
const RESPONSE_BYTES: usize = 512 << 10;

pub type Responses = BoxStream<'static, Result<FollowLedgerResponse, Status>>;

/// What all of a console's followers share.
#[derive(Clone)]
pub struct Followers {
    store: Arc<dyn Store>,
    credentials: Credentials,
    control: Control,
    permits: Arc<Semaphore>,
}

struct Follower {
    shared: Followers,
    /// It holds the caller's credential.
    metadata: MetadataMap,
    reader: Reader,
    /// What the last round read, and has yet to be sent.
    unsent: VecDeque<(Entry, Cursor)>,
    /// The last round's cursor, and whether it caught up.
    last_round: Option<(Cursor, bool)>,
    _permit: OwnedSemaphorePermit,
}

impl Followers {
    pub fn new(store: Arc<dyn Store>, credentials: Credentials, control: Control) -> Followers {
        Followers { store, credentials, control, permits: Arc::new(Semaphore::new(MAX_FOLLOWERS)) }
    }

    /// The stream ends only with an error.
    pub fn follow(&self, call: Request<FollowLedgerRequest>) -> Result<Responses, Status> {
        let (metadata, _, FollowLedgerRequest { cursor }) = call.into_parts();
        let invalid = |why: BadCursor| Status::invalid_argument(why.to_string());
        let reader = Reader::new(cursor.parse().map_err(invalid)?);
        let _permit = self.permits.clone().try_acquire_owned().map_err(|_| {
            Status::unavailable(format!("this console has {MAX_FOLLOWERS} followers of the ledger"))
        })?;
        let (shared, unsent) = (self.clone(), VecDeque::new());
        let follower = Follower { shared, metadata, reader, unsent, last_round: None, _permit };
        let responses = stream::try_unfold(follower, |mut follower| async move {
            let control = follower.shared.control.clone();
            let response = tokio::select! {
                biased;
                () = control.drain_wanted() => Err(Status::unavailable("the console is stopping")),
                response = follower.next_response() => response,
            };
            response.map(|response| Some((response, follower)))
        });
        Ok(responses.boxed())
    }
}

impl Follower {
    async fn next_response(&mut self) -> Result<FollowLedgerResponse, Status> {
        while self.unsent.is_empty() {
            if let Some((_, true)) = self.last_round {
                tokio::time::sleep(POLL_EVERY).await;
            }
            let Round { entries, cursor, caught_up } = self.read_round().await?;
            self.unsent = entries.into();
            if self.last_round.replace((cursor, caught_up)) != Some((cursor, caught_up)) {
                break;
            }
        }
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while let Some((entry, after)) = self.unsent.pop_front_if(|_| bytes < RESPONSE_BYTES) {
            let entry = api_entry(entry, after);
            bytes += entry.entry_json.len() + entry.cursor.len() + entry.id.len();
            entries.push(entry);
        }
        let (end, caught_up) = self.last_round.expect("a round has been read");
        let cursor = entries.last().map_or_else(|| end.to_string(), |last| last.cursor.clone());
        Ok(FollowLedgerResponse { entries, cursor, caught_up: caught_up && self.unsent.is_empty() })
    }

    async fn read_round(&mut self) -> Result<Round, Status> {
        let Followers { store, credentials, .. } = &self.shared;
        // A stream may last for months, so it must not outlive its credential.
        credentials.check(Request::from_parts(self.metadata.clone(), Extensions::new(), ()))?;
        let reads = self.reader.requests().into_iter().map(|request| store.call(request));
        let answers = join_all(reads.collect::<Vec<_>>()).await;
        self.reader.handle_answers(answers).map_err(|why| match why {
            ReadError::Trimmed => Status::out_of_range(why.to_string()),
            ReadError::Lost => Status::data_loss(why.to_string()),
            ReadError::Store(_) => Status::unavailable(why.to_string()),
        })
    }
}

fn api_entry(entry: Entry, after: Cursor) -> LedgerEntry {
    LedgerEntry {
        id: entry.id,
        entity: entry.entity.map(|id| id.to_string()).unwrap_or_default(),
        entry_json: json::from_saved(&entry.saved).unwrap_or_else(|_| "null".into()),
        unix_ms: entry.unix_ms,
        cursor: after.to_string(),
        zone: Some(records::cell(entry.zone)),
        moves: entry.moves,
        save_version: entry.save_version,
        lost_before: entry.lost_before,
    }
}
