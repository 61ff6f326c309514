//! The send queue of one gRPC stream. It packs items into as few batches as possible.
//!
//! Pushing never blocks. A full queue drops its oldest batch, and a stale batch is dropped rather
//! than sent. That is safe because the machines resend whatever still matters. Every dropped item
//! is counted.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use futures::Stream;
use prost::Message;
use zoneweave_cluster::Probe;
use zoneweave_proto::{Claim, Down, DownBatch, Offer, Peer, PeerBatch, ProbeAnswer, Up, UpBatch};

use crate::{MAX_MESSAGE_BYTES, Metrics, now_us};

/// A batch grows no larger than this, unless it is a single item.
const BATCH_BYTES: usize = 1 << 20;
const QUEUE_BYTES: usize = 32 << 20;
/// An upper bound on the protobuf tag and length that precede an item.
const FRAMING_BYTES: usize = 6;
/// A batch accepts items for this long. Later items start a new batch, so that they are not dropped
/// as stale along with old ones.
const OPEN_US: u64 = 100_000;
const STALE_US: u64 = 500_000;

/// An item that is sent in batches of type `B`.
pub trait BatchItem<B> {
    /// Its encoded size.
    fn bytes(&self) -> usize;
    /// Appends the item to a batch.
    fn append_to(self, batch: &mut B);
}

macro_rules! batch_item {
    ($($item:ty => $batch:ty, $field:ident;)*) => {$(
        impl BatchItem<$batch> for $item {
            fn bytes(&self) -> usize {
                self.encoded_len()
            }
            fn append_to(self, batch: &mut $batch) {
                batch.$field.push(self);
            }
        }
    )*};
}

batch_item! {
    Up => UpBatch, ups;
    Down => DownBatch, downs;
    Claim => DownBatch, claims;
    Peer => PeerBatch, peers;
    Claim => PeerBatch, claims;
    Offer => PeerBatch, offers;
}

/// The id of a zone that a gateway needs to be loaded.
pub struct Want(pub u32);

impl BatchItem<UpBatch> for Want {
    fn bytes(&self) -> usize {
        self.0.encoded_len()
    }
    fn append_to(self, batch: &mut UpBatch) {
        batch.wants.push(self.0);
    }
}

impl BatchItem<UpBatch> for Probe {
    fn bytes(&self) -> usize {
        size_of_val(&self.node)
    }
    fn append_to(self, batch: &mut UpBatch) {
        batch.probes.push(self.node);
    }
}

impl BatchItem<PeerBatch> for Probe {
    fn bytes(&self) -> usize {
        size_of_val(&self.node)
    }
    fn append_to(self, batch: &mut PeerBatch) {
        batch.probes.push(self.node);
    }
}

impl BatchItem<DownBatch> for ProbeAnswer {
    fn bytes(&self) -> usize {
        self.encoded_len()
    }
    fn append_to(self, batch: &mut DownBatch) {
        batch.probe_answer = Some(self);
    }
}

#[derive(Default)]
struct QueuedBatch<B> {
    batch: B,
    bytes: usize,
    items: u64,
    opened_us: u64,
}

/// Items lost, by cause.
#[derive(Debug, Default, PartialEq, Eq)]
struct Losses {
    full: u64,
    stale: u64,
    oversized: u64,
}

#[derive(Default)]
struct Backlog<B> {
    waiting: VecDeque<QueuedBatch<B>>,
    bytes: usize,
    losses: Losses,
}

impl<B: Default> Backlog<B> {
    fn push(&mut self, now_us: u64, item: impl BatchItem<B>) {
        let bytes = item.bytes() + FRAMING_BYTES;
        if bytes > MAX_MESSAGE_BYTES {
            self.losses.oversized += 1;
            return;
        }
        while self.bytes + bytes > QUEUE_BYTES {
            self.losses.full += self.pop_oldest().map_or(0, |oldest| oldest.items);
        }
        let open = |last: &QueuedBatch<B>| {
            last.bytes + bytes <= BATCH_BYTES && now_us < last.opened_us + OPEN_US
        };
        if !self.waiting.back().is_some_and(open) {
            self.expire(now_us);
            self.waiting.push_back(QueuedBatch { opened_us: now_us, ..QueuedBatch::default() });
        }
        if let Some(last) = self.waiting.back_mut() {
            item.append_to(&mut last.batch);
            last.items += 1;
            last.bytes += bytes;
            self.bytes += bytes;
        }
    }

    fn pop(&mut self, now_us: u64) -> Option<B> {
        self.expire(now_us);
        self.pop_oldest().map(|oldest| oldest.batch)
    }

    fn expire(&mut self, now_us: u64) {
        while self.waiting.front().is_some_and(|oldest| now_us >= oldest.opened_us + STALE_US) {
            self.losses.stale += self.pop_oldest().map_or(0, |oldest| oldest.items);
        }
    }

    fn pop_oldest(&mut self) -> Option<QueuedBatch<B>> {
        self.waiting.pop_front().inspect(|oldest| self.bytes -= oldest.bytes)
    }
}

#[derive(Default)]
struct State<B> {
    backlog: Backlog<B>,
    closed: bool,
    /// The generation of the one [`Batches`] that may read. Older readers end.
    reader: u64,
    waker: Option<Waker>,
}

/// The sending side of a stream. Clones refer to the same queue.
#[derive(Clone)]
pub struct Queue<B> {
    state: Arc<Mutex<State<B>>>,
    metrics: Metrics,
}

impl<B: Clone + Default> Queue<B> {
    /// Empty and open.
    pub fn new(metrics: Metrics) -> Self {
        Queue { state: Arc::default(), metrics }
    }

    /// Queues items, and wakes the reader once for all of them.
    pub fn push(&self, items: impl IntoIterator<Item = impl BatchItem<B>>) {
        let now_us = now_us();
        self.change(|state| items.into_iter().for_each(|item| state.backlog.push(now_us, item)));
    }

    /// Lets the reader end once it has taken all that is queued.
    pub fn close(&self) {
        self.change(|state| state.closed = true);
    }

    /// How many bytes wait to be sent.
    pub fn bytes(&self) -> usize {
        self.lock().backlog.bytes
    }

    /// Whether it has been closed.
    pub fn is_closed(&self) -> bool {
        self.lock().closed
    }

    /// Makes a new reader and ends the previous one, so that a broken connection cannot go on
    /// taking batches.
    pub fn batches(&self) -> Batches<B> {
        let reader = self.change(|state| {
            state.reader += 1;
            state.reader
        });
        Batches { queue: self.clone(), reader }
    }

    fn change<T>(&self, change: impl FnOnce(&mut State<B>) -> T) -> T {
        let mut state = self.lock();
        let outcome = change(&mut state);
        self.count_losses(&mut state);
        let waker = state.waker.take();
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
        outcome
    }

    fn count_losses(&self, state: &mut State<B>) {
        let Losses { full, stale, oversized } = std::mem::take(&mut state.backlog.losses);
        self.metrics.dropped("stream_full", full);
        self.metrics.dropped("stream_stale", stale);
        self.metrics.dropped("stream_oversized", oversized);
    }

    fn lock(&self) -> MutexGuard<'_, State<B>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The batches of a [`Queue`], for gRPC to send.
pub struct Batches<B> {
    queue: Queue<B>,
    reader: u64,
}

impl<B: Clone + Default> Stream for Batches<B> {
    type Item = B;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<B>> {
        let mut state = self.queue.lock();
        if state.reader != self.reader {
            return Poll::Ready(None);
        }
        let batch = state.backlog.pop(now_us());
        self.queue.count_losses(&mut state);
        if batch.is_some() || state.closed {
            return Poll::Ready(batch);
        }
        state.waker = Some(context.waker().clone());
        Poll::Pending
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, StreamExt};
    use zoneweave_proto::Input;

    use super::*;

    fn up(player: u64, bytes: usize) -> Up {
        let input = Input { body: vec![0; bytes].into(), ..Input::default() };
        Up { player, inputs: vec![input], ..Up::default() }
    }

    fn players(backlog: &mut Backlog<UpBatch>, now_us: u64) -> Vec<Vec<u64>> {
        let batches = std::iter::from_fn(|| backlog.pop(now_us));
        batches.map(|batch| batch.ups.iter().map(|up| up.player).collect()).collect()
    }

    #[test]
    fn items_share_a_batch_up_to_its_size() {
        let mut backlog = Backlog::default();
        for (player, bytes) in (0..).zip([10, 600_000, 10, 600_000, 3 << 20, 10]) {
            backlog.push(0, up(player, bytes));
        }
        assert_eq!(players(&mut backlog, 0), [vec![0, 1, 2], vec![3], vec![4], vec![5]]);
        assert_eq!((backlog.bytes, backlog.losses), (0, Losses::default()));
    }

    #[test]
    fn a_full_queue_drops_its_oldest() {
        let mut backlog = Backlog::default();
        (0..5).for_each(|player| backlog.push(0, up(player, 10 << 20)));
        assert_eq!(players(&mut backlog, 0), [[2], [3], [4]]);
        assert_eq!(backlog.losses, Losses { full: 2, ..Losses::default() });
    }

    #[test]
    fn an_item_that_no_receiver_would_take_is_dropped_alone() {
        let mut backlog = Backlog::default();
        backlog.push(0, up(0, 10));
        backlog.push(0, up(1, MAX_MESSAGE_BYTES));
        assert_eq!(players(&mut backlog, 0), [[0]]);
        assert_eq!(backlog.losses, Losses { oversized: 1, ..Losses::default() });
    }

    #[test]
    fn after_an_outage_only_recent_items_are_sent() {
        let mut backlog = Backlog::default();
        (0..50).for_each(|player| backlog.push(player * OPEN_US, up(player, 10)));
        assert_eq!(players(&mut backlog, 50 * OPEN_US).concat(), [46, 47, 48, 49]);
        assert_eq!(backlog.losses, Losses { stale: 46, ..Losses::default() });
    }

    #[test]
    fn only_the_newest_reader_gets_batches_and_it_drains_a_closed_queue() {
        let queue = Queue::<UpBatch>::new(Metrics::global());
        let (mut old, mut new) = (queue.batches(), queue.batches());
        assert_eq!(new.next().now_or_never(), None);
        queue.push([up(7, 1)]);
        queue.close();
        assert_eq!(old.next().now_or_never(), Some(None));
        assert_eq!(
            new.next().now_or_never(),
            Some(Some(UpBatch { ups: vec![up(7, 1)], ..UpBatch::default() }))
        );
        assert_eq!(new.next().now_or_never(), Some(None));
    }
}
