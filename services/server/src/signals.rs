//! The request to stop: SIGTERM, SIGHUP or Ctrl-C. A second SIGTERM or Ctrl-C ends the process at once.

use std::io::{self, Write};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};
#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// A signal this soon after the first is treated as a duplicate of it. For example, `timeout`
/// signals both its child and the child's process group.
const DUPLICATE_WITHIN: Duration = Duration::from_millis(100);

/// Returns a future that completes at the first signal. Signals are caught from this call on, even
/// before the future is polled.
///
/// A dedicated thread reads them, so that a second signal exits even if every worker is hung.
pub fn stop_wanted() -> io::Result<impl Future<Output = ()> + Unpin> {
    let ((report, caught), (tell, told)) = (mpsc::channel(), oneshot::channel());
    std::thread::Builder::new().name("signals".into()).spawn(move || match catch() {
        Ok((runtime, signals)) => {
            _ = report.send(Ok(()));
            runtime.block_on(watch(signals, tell));
        }
        Err(error) => _ = report.send(Err(error)),
    })?;
    caught.recv().map_err(io::Error::other)??;
    Ok(Box::pin(async move { _ = told.await }))
}

/// The outcome of `work`, or `None` if `stop` completes first.
pub async fn unless<T>(stop: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        outcome = work => Some(outcome),
        () = stop => None,
    }
}

fn catch() -> io::Result<(Runtime, Signals)> {
    let runtime = Builder::new_current_thread().enable_io().build()?;
    let signals = runtime.block_on(async { Signals::catch() })?;
    Ok((runtime, signals))
}

async fn watch(mut signals: Signals, tell: oneshot::Sender<()>) {
    signals.next().await;
    _ = tell.send(());
    let first = Instant::now();
    // A hangup never counts as the second signal: a closing terminal may send several, and systemd
    // can send one after SIGTERM.
    while signals.next().await == Request::Hangup || first.elapsed() < DUPLICATE_WITHIN {}
    _ = writeln!(io::stderr(), "error: stopped by a second signal; what was not yet saved is lost");
    std::process::exit(1);
}

#[derive(PartialEq)]
enum Request {
    Stop,
    Hangup,
}

#[cfg(unix)]
struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Option<Signal>,
}

#[cfg(unix)]
impl Signals {
    fn catch() -> io::Result<Signals> {
        let hangup = SignalKind::hangup();
        Ok(Signals {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            // Leave SIGHUP ignored if it already is, so that `nohup` works.
            hangup: (!is_ignored(hangup)).then(|| signal(hangup)).transpose()?,
        })
    }

    async fn next(&mut self) -> Request {
        tokio::select! {
            _ = self.terminate.recv() => Request::Stop,
            _ = self.interrupt.recv() => Request::Stop,
            Some(()) = async { self.hangup.as_mut()?.recv().await } => Request::Hangup,
        }
    }
}

/// Whether the process was started with a signal ignored. It reads `/proc` to avoid unsafe code, so
/// it is always false outside Linux.
#[cfg(unix)]
fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (kind.as_raw_value() - 1) & 1 == 1)
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn catch() -> io::Result<Signals> {
        tokio::signal::windows::ctrl_c().map(Signals)
    }

    async fn next(&mut self) -> Request {
        self.0.recv().await;
        Request::Stop
    }
}
