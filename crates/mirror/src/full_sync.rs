//! The client's side of rollback and lockstep: its own copy of the world, which it checks against the
//! server's hashes to detect a desync.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use zoneweave::codec::ClientVersion;
use zoneweave::{EntityId, Game, Mode, Tick};
use zoneweave_engine::{Setting, TickLog, World};
use zoneweave_wire::Ack;
use zoneweave_wire::full_sync::{Checkpoint, MAX_KEPT, Opening, decode_tick_log, tick_log_version};

use crate::ReceiveError;
use crate::sync_inbox::{Confirmed, Received, SyncInbox};

/// How much mail a predicted tick may send. The server's own limit decides what really happens.
const PREDICTED_MAIL_ROOM: usize = 8192;

/// One view of a whole instance. After any error but [`ReceiveError::Stale`], ask for a new view.
pub struct SyncReceiver<G: Game> {
    inbox: SyncInbox,
    game: Arc<G>,
    /// The confirmed world. In rollback, [`predict`](Self::predict) runs it ahead of that.
    world: World<G>,
    /// The last tick whose hash was checked, and that hash as computed here.
    checked: (Tick, u64),
    /// For lockstep: the last tick log applied, against which the next is decoded.
    last: TickLog<G>,
    tick_log_version: ClientVersion,
    /// For rollback: the checkpoints that the server may use as baselines, oldest first.
    baselines: VecDeque<Checkpoint<G>>,
    /// For rollback: a predicted tick has panicked, so no more are run until the next checkpoint.
    panicked: bool,
}

/// Builds a checkpoint's world, and returns it with its hash if that is the server's.
fn restore<G: Game>(
    checkpoint: &Checkpoint<G>,
    game: &Arc<G>,
    setting: Setting,
) -> Result<(World<G>, u64), ReceiveError> {
    let world = checkpoint.snapshot.to_world(game.clone(), setting)?;
    let hash = world.hash();
    if hash != checkpoint.hash && !cfg!(fuzzing) {
        return Err(ReceiveError::Desync);
    }
    Ok((world, hash))
}

impl<G: Game> SyncReceiver<G> {
    /// Starts from the reliable message that holds an [`Opening`].
    pub fn open(view: u8, game: Arc<G>, mode: Mode, body: &[u8]) -> Result<Self, ReceiveError> {
        let tick_log_version = tick_log_version::<G>();
        let Opening { count, setting, last, checkpoint } = Opening::decode(body, tick_log_version)?;
        let (world, hash) = restore(&checkpoint, &game, setting)?;
        let mut baselines = VecDeque::new();
        if mode == Mode::Rollback {
            baselines.push_back(checkpoint);
        }
        let (inbox, checked) = (SyncInbox::new(view, mode, count), (world.tick(), hash));
        Ok(SyncReceiver {
            inbox,
            game,
            world,
            checked,
            last,
            tick_log_version,
            baselines,
            panicked: false,
        })
    }

    /// The view's number.
    pub fn view(&self) -> u8 {
        self.inbox.view()
    }

    /// The world.
    pub fn world(&self) -> &World<G> {
        &self.world
    }

    /// The world, for taking the events of a confirmed tick.
    pub fn world_mut(&mut self) -> &mut World<G> {
        &mut self.world
    }

    /// The last tick at which the world was found to have the server's hash, and that hash.
    pub fn checked(&self) -> (Tick, u64) {
        self.checked
    }

    /// Takes a reliable message that holds a tick log.
    pub fn handle_tick_log(&mut self, body: &[u8]) -> Result<(), ReceiveError> {
        self.inbox.handle_tick_log(body)
    }

    /// Takes a reliable message that holds a checkpoint.
    pub fn handle_checkpoint(&mut self, body: &[u8]) -> Result<(), ReceiveError> {
        self.inbox.handle_checkpoint(body, self.checked.0)
    }

    /// Takes a datagram. Then call [`advance`](Self::advance) until it returns `false`.
    pub fn handle_datagram(&mut self, bytes: &[u8]) -> Result<Received, ReceiveError> {
        self.inbox.handle_datagram(bytes, self.checked.0)
    }

    /// Applies the next tick log or checkpoint, and says whether one was ready.
    pub fn advance(&mut self) -> Result<bool, ReceiveError> {
        match self.inbox.pop() {
            Some(Confirmed::TickLog(bytes)) => self.apply_tick_log(&bytes)?,
            Some(Confirmed::Checkpoint(tick, delta)) => self.roll_back(tick, &delta)?,
            None => return Ok(false),
        }
        Ok(true)
    }

    fn apply_tick_log(&mut self, bytes: &[u8]) -> Result<(), ReceiveError> {
        let (tick_log, stated) = decode_tick_log(bytes, &self.last, self.tick_log_version)?;
        self.last = tick_log;
        // The server ran this tick without a panic, so a panic here shows that the worlds differ.
        catch_unwind(AssertUnwindSafe(|| self.world.apply(&self.last)))
            .map_err(|_| ReceiveError::Desync)??;
        if let Some(stated) = stated {
            let hash = self.world.hash();
            if hash != stated {
                return Err(ReceiveError::Desync);
            }
            self.checked = (self.world.tick(), hash);
        }
        Ok(())
    }

    fn roll_back(&mut self, tick: Tick, delta: &[u8]) -> Result<(), ReceiveError> {
        let baselines = &mut self.baselines;
        let checkpoint = Checkpoint::decode_delta(delta, tick, move |wanted| {
            // The server never goes back to an older baseline.
            while baselines.pop_front_if(|baseline| baseline.tick() < wanted).is_some() {}
            baselines.front().filter(|baseline| baseline.tick() == wanted)
        })?;
        let (world, hash) = restore(&checkpoint, &self.game, self.world.setting().clone())?;
        (self.checked, self.world, self.panicked) = ((world.tick(), hash), world, false);
        // The oldest is the server's present baseline, so the second oldest makes room.
        if self.baselines.len() == MAX_KEPT {
            self.baselines.remove(1);
        }
        self.baselines.push_back(checkpoint);
        Ok(())
    }

    /// For rollback: runs a tick ahead with the player's own input, and assumes that every other
    /// player holds their last one.
    ///
    /// A predicted tick may reach a state that the server never does, so a panic in it is no desync.
    pub fn predict(&mut self, tick: Tick, me: EntityId, own: &G::Input) {
        if !self.panicked {
            self.panicked = catch_unwind(AssertUnwindSafe(|| self.step(tick, me, own))).is_err();
        }
    }

    fn step(&mut self, tick: Tick, me: EntityId, own: &G::Input) {
        self.world.begin(tick, PREDICTED_MAIL_ROOM);
        self.world.deliver_queue();
        self.world.start_if_due();
        if let Some(checkpoint) = self.baselines.back() {
            for (id, last) in &checkpoint.inputs {
                let input = if *id == me { own.clone() } else { self.game.held(last) };
                self.world.input(*id, tick, &input, None);
            }
        }
        self.world.finish();
    }

    /// An ack of what has been applied. The caller fills in the reliable count, delay and reset.
    pub fn ack(&self) -> Ack {
        self.inbox.ack(self.checked.0)
    }
}
