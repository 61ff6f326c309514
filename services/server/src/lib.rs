//! Makes a game into a server program, with every Zoneweave command: `dev`, `zone`, `gateway`,
//! `console`, `admin`, `bots`, `status`, `audit`, `repair`, `export`, `import`, `replay`, `keygen`,
//! `token`, `schema`, `bindings` and `new`.
//!
//! ```no_run
//! # use zoneweave_arena::Arena as MyGame;
//! fn main() -> std::process::ExitCode {
//!     zoneweave_server::main::<MyGame>()
//! }
//! ```

mod addresses;
mod admin;
mod audit;
mod backup;
mod bindings;
mod bots;
mod dev;
mod dev_pages;
mod http;
mod jwks;
mod keygen;
mod keys;
mod new;
mod output;
mod repair;
mod replay;
mod rotation;
mod schema;
mod services;
mod settings;
mod signals;
mod status;
mod stores;
mod telemetry;
mod world;

use std::process::ExitCode;

use anyhow::Result;
use prometheus::Registry;
use zoneweave::Game;
use zoneweave_schema::GameSchema;

use crate::settings::{Command, Refusal, Settings};
use crate::telemetry::Telemetry;

/// Runs the command that the process was started with, for the game `G`.
///
/// It sets up the async runtime, logging, OpenTelemetry and signal handlers, so call it once, from a
/// plain `main`. A `tracing` subscriber that is already installed is kept.
///
/// The exit code is 0 on success, 2 if the settings cannot be read, and 1 on any other failure.
pub fn main<G: Game>() -> ExitCode {
    let args = std::env::args_os().collect();
    let (why, code) = match settings::read(args, |name| std::env::var_os(name)).map(run::<G>) {
        Ok(Ok(())) => return ExitCode::SUCCESS,
        Ok(Err(error)) => (format!("{error:#}"), 1),
        Err(Refusal::Wrong(why)) => (why, 2),
        Err(Refusal::Help(help)) => help.exit(),
    };
    eprintln!("error: {why}");
    ExitCode::from(code)
}

fn run<G: Game>(settings: Settings) -> Result<()> {
    let content = &settings.game_content();
    let Settings { command, insecure_dev, log, log_format, .. } = settings;
    let _flush = telemetry::start_logs(log, log_format);

    if insecure_dev || matches!(command, Command::Dev(_)) {
        tracing::warn!("insecure development mode: well-known keys, and loopback addresses only");
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = match command {
        Command::Dev(_) | Command::Zone(_) => cores,
        // The gateway actor does most of the work on one thread. More threads only run its gRPC
        // streams.
        Command::Gateway(_) => (cores / 2).clamp(1, 4),
        _ => 1,
    };
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Dev(settings) => {
                observe("dev", |metrics| dev::run::<G>(settings, content, metrics)).await
            }
            Command::Zone(settings) => {
                observe("zone", |metrics| {
                    services::zone::<G>(settings, content, insecure_dev, metrics)
                })
                .await
            }
            Command::Gateway(settings) => {
                observe("gateway", |metrics| {
                    services::gateway::<G>(settings, content, insecure_dev, metrics)
                })
                .await
            }
            Command::Console(settings) => {
                observe("console", |metrics| {
                    services::console::<G>(settings, insecure_dev, metrics)
                })
                .await
            }
            Command::Admin(settings) => admin::run(settings, insecure_dev).await,
            Command::Bots(settings) => bots::run::<G>(settings, content, insecure_dev).await,
            Command::Status(settings) => status::run::<G>(settings).await,
            Command::Audit(settings) => audit::run::<G>(settings, content).await,
            Command::Repair(settings) => repair::run::<G>(settings, content).await,
            Command::Export(settings) => backup::export::<G>(settings, content).await,
            Command::Import(settings) => backup::import::<G>(settings, content).await,
            Command::Replay(settings) => replay::run::<G>(&settings, content),
            Command::Schema(settings) => schema::run::<G>(&settings, content),
            Command::Bindings(settings) => bindings::run(&GameSchema::of::<G>(), &settings),
            Command::New(settings) => new::run(&settings),
            Command::Keygen(settings) => keygen::run(&settings),
            Command::Token(settings) => output::line(keys::token(settings, insecure_dev)?),
        }
    });
    // Use a timeout, so that a hung DNS lookup cannot block the exit.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome
}

/// Runs a service with its metrics and traces.
async fn observe<F: Future<Output = Result<()>>>(
    role: &str,
    service: impl FnOnce(Registry) -> F,
) -> Result<()> {
    let telemetry = Telemetry::start(role)?;
    let outcome = service(telemetry.registry.clone()).await;
    telemetry.flush().await;
    outcome
}
