//! Runs one of the survey's trials on a thread of its own. Game code may never return, so nothing
//! waits for that thread.

use std::sync::Arc;

use tokio::sync::oneshot;
use zoneweave::{Game, ZoneId};
use zoneweave_cluster::{WorldSpec, active_zones};
use zoneweave_shell::now_us;

/// A trial that takes longer than this is logged.
const SLOW_US: u64 = 120_000_000;

#[derive(Default)]
pub(crate) struct Trials(Option<Trial>);

struct Trial {
    zones: Vec<ZoneId>,
    began_us: u64,
    is_logged: bool,
    active: oneshot::Receiver<Vec<ZoneId>>,
}

impl Trials {
    pub fn start<G: Game>(&mut self, game: Arc<G>, spec: WorldSpec, zones: Vec<ZoneId>) {
        let ((sender, active), tried) = (oneshot::channel(), zones.clone());
        let run = move || drop(sender.send(active_zones(&game, &spec, &tried)));
        if let Err(error) = std::thread::Builder::new().name("survey".into()).spawn(run) {
            tracing::error!("cannot start a thread for the survey: {error}");
        }
        self.0 = Some(Trial { zones, began_us: now_us(), is_logged: false, active });
    }

    /// Waits for a trial's active zones, and how long it took. If it could not run, all its zones count
    /// as active. Dropping the future loses nothing.
    pub async fn result(&mut self) -> (Vec<ZoneId>, u64) {
        let Some(trial) = &mut self.0 else { return std::future::pending().await };
        let active = (&mut trial.active).await.unwrap_or_else(|_| trial.zones.clone());
        let took_us = now_us() - trial.began_us;
        self.0 = None;
        (active, took_us)
    }

    pub fn log_if_slow(&mut self, now_us: u64) {
        if let Some(trial) = &mut self.0
            && now_us > trial.began_us + SLOW_US
            && !std::mem::replace(&mut trial.is_logged, true)
        {
            let zones = Vec::from_iter(trial.zones.iter().map(ZoneId::to_string)).join(" ");
            tracing::error!(
                zones,
                "the survey is stuck in `populate`, `patch` or `loaded` for one of these"
            );
        }
    }
}
