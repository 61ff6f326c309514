//! The `bots` command: a load test through the real client, measured at the clients.

mod plan;
mod player;
mod summary;
mod swarm;

use std::io::{IsTerminal, stderr};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use zoneweave::{Content, Game};

pub use self::plan::{BotIdSpace, DEFAULT_PATTERN, Plan};
pub use self::swarm::Swarm;
use crate::addresses::{GATEWAY_PORT, require_loopback};
use crate::keys::BotKeys;
use crate::settings::Bots;
use crate::{output, signals};

const REDRAW_EVERY: Duration = Duration::from_millis(100);
const LINE_EVERY: Duration = Duration::from_secs(3);

pub async fn run<G: Game>(settings: Bots, content: &Content, insecure_dev: bool) -> Result<()> {
    let stop = signals::stop_wanted()?;
    let keys = if insecure_dev {
        require_loopback("--gateway", settings.gateway.clone())?;
        BotKeys::well_known(settings.tokens.parties())?
    } else {
        BotKeys::load(&settings)?
    };
    let gateways: Vec<_> = settings.gateway.iter().map(|g| g.with_port(GATEWAY_PORT)).collect();
    let swarm = Swarm::start::<G>(Plan {
        ids: BotIdSpace::Seeded(settings.seed),
        count: settings.count,
        patterns: vec![settings.pattern],
        mode: settings.mode,
        gateways: gateways.clone(),
        keys,
        content: content.clone(),
        impairment: settings.link,
        outage: settings.outage,
        length: Some(settings.seconds),
    })?;

    let bar = ProgressBar::new(settings.seconds.as_millis() as u64);
    bar.set_style(ProgressStyle::with_template("{wide_bar} {msg}")?);
    tokio::select! {
        () = stop => {}
        () = show_progress(&swarm, &bar, settings.count, settings.seconds) => {}
    }
    bar.finish_and_clear();

    let summary = swarm.finish().await?.summary();
    if let Some(why) = summary.why_none_joined() {
        if settings.json {
            output::report(&summary, true)?;
        }
        bail!("no bot got into the world through {}: {why}", gateways.join(", "));
    }
    output::report(&summary, settings.json)
}

async fn show_progress(swarm: &Swarm, bar: &ProgressBar, count: u32, length: Duration) {
    let (start, mut next_line) = (Instant::now(), LINE_EVERY);
    while !swarm.is_over() {
        let (elapsed, playing, ended) = (start.elapsed(), swarm.playing(), swarm.ended());
        let progress = format!(
            "{} of {} s: {playing} of {count} bots in the world, {} queued, {ended} disconnected",
            elapsed.as_secs(),
            length.as_secs_f64(),
            swarm.queued(),
        );
        if stderr().is_terminal() {
            bar.set_position(elapsed.as_millis() as u64);
            bar.set_message(progress);
        } else if elapsed >= next_line {
            next_line = elapsed + LINE_EVERY;
            tracing::info!("{progress}");
        }
        tokio::time::sleep(REDRAW_EVERY).await;
    }
}
