//! Runs a plan's bots on a few plain threads, each of which polls its share in turn.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use zoneweave::Game;
use zoneweave_client::Status;

use super::plan::Plan;
use super::player::Player;
use super::summary::Tally;

/// About a frame at 150 Hz.
const POLL_EVERY: Duration = Duration::from_micros(6500);
/// The longest wait for the bots' logouts to reach the gateway.
const LOGOUT_TIMEOUT: Duration = Duration::from_secs(2);
const BOTS_PER_THREAD: u32 = 100;

pub struct Swarm {
    run: Arc<Run>,
    threads: Vec<JoinHandle<Result<Tally>>>,
}

struct Run {
    plan: Plan,
    start: Instant,
    stop: AtomicBool,
    /// One for each thread.
    progress: Vec<Progress>,
}

#[derive(Default)]
struct Progress {
    playing: AtomicU32,
    queued: AtomicU32,
    ended: AtomicU32,
}

impl Swarm {
    pub fn start<G: Game>(plan: Plan) -> Result<Swarm> {
        #[cfg(unix)]
        allow_sockets(plan.count)?;
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let threads = cores.min(plan.count.div_ceil(BOTS_PER_THREAD) as usize);
        let progress = (0..threads).map(|_| Progress::default()).collect();
        let run = Arc::new(Run { plan, start: Instant::now(), stop: false.into(), progress });
        let spawn = |share| {
            let run = run.clone();
            let play = move || run.play::<G>(share).inspect_err(|_| run.stop.store(true, Relaxed));
            thread::Builder::new().name("bots".into()).spawn(play)
        };
        Ok(Swarm { threads: (0..threads).map(spawn).collect::<Result<_, _>>()?, run })
    }

    pub fn playing(&self) -> u32 {
        self.run.progress.iter().map(|share| share.playing.load(Relaxed)).sum()
    }

    pub fn queued(&self) -> u32 {
        self.run.progress.iter().map(|share| share.queued.load(Relaxed)).sum()
    }

    pub fn ended(&self) -> u32 {
        self.run.progress.iter().map(|share| share.ended.load(Relaxed)).sum()
    }

    /// Whether a thread has failed, in which case `finish` returns its error.
    pub fn has_failed(&self) -> bool {
        self.run.stop.load(Relaxed)
    }

    /// Whether the time is up, or no bot is left.
    pub fn is_over(&self) -> bool {
        self.threads.iter().all(JoinHandle::is_finished)
    }

    /// Logs the bots out, and gives what they measured.
    pub async fn finish(self) -> Result<Tally> {
        self.run.stop.store(true, Relaxed);
        let join = move || {
            self.threads.into_iter().try_fold(Tally::new(), |all, thread| {
                Ok(all.merged(thread.join().map_err(|_| anyhow!("a bot panicked"))??))
            })
        };
        tokio::task::spawn_blocking(join).await?
    }
}

impl Run {
    fn play<G: Game>(&self, share: usize) -> Result<Tally> {
        let Run { plan, start, stop, progress } = self;
        let mut waiting = (share as u32..plan.count).step_by(progress.len()).peekable();
        let (mut players, mut tally, mut ended) = (Vec::new(), Tally::new(), 0);
        while !stop.load(Relaxed) && (waiting.peek().is_some() || !players.is_empty()) {
            let round = start.elapsed();
            if plan.length.is_some_and(|length| round >= length) {
                break;
            }
            while let Some(index) = waiting.next_if(|index| plan.joins_after(*index) <= round) {
                players.push(Player::<G>::connect(plan, index, *start)?);
            }
            let (mut playing, mut queued, mut at) = (0, 0, 0);
            while let Some(player) = players.get_mut(at) {
                let status = player.poll(start.elapsed(), &mut tally)?;
                playing += u32::from(status == Status::Playing);
                queued += u32::from(player.is_queued());
                if let Status::Disconnected(_) = status {
                    tally.add(players.swap_remove(at).outcome());
                    ended += 1;
                } else {
                    at += 1;
                }
            }
            progress[share].playing.store(playing, Relaxed);
            progress[share].queued.store(queued, Relaxed);
            progress[share].ended.store(ended, Relaxed);
            thread::sleep((round + POLL_EVERY).saturating_sub(start.elapsed()));
        }
        players.iter().for_each(|player| tally.add(player.outcome()));
        let deadline = start.elapsed() + LOGOUT_TIMEOUT;
        while !players.is_empty() && start.elapsed() < deadline {
            players.retain_mut(|player| !player.leave(start.elapsed()));
            thread::sleep(POLL_EVERY);
        }
        Ok(tally)
    }
}

/// Raises the limit on open files. A bot needs one socket, and a few while it reconnects.
#[cfg(unix)]
fn allow_sockets(bots: u32) -> Result<()> {
    use nix::sys::resource::{Resource::RLIMIT_NOFILE, getrlimit, rlim_t, setrlimit};

    if bots == 0 {
        return Ok(());
    }
    let (soft, hard) = getrlimit(RLIMIT_NOFILE)?;
    let [needed, wanted] = [2, 6].map(|each| rlim_t::from(bots) * each + 64);
    if hard < needed {
        anyhow::bail!("{bots} bots need {needed} open files, but `ulimit -Hn` is {hard}; raise it");
    }
    setrlimit(RLIMIT_NOFILE, wanted.clamp(soft, hard), hard)
        .map_err(|error| anyhow!("cannot raise the limit on open files to {wanted}: {error}"))
}
