//! The `dev` command: a node, a gateway, a console and some bots in one process, on the embedded
//! store. However it ends, the node is given the chance to save.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use prometheus::Registry;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};
use tracing::{info, warn};
use zoneweave::{BotBrief, Content, Game};
use zoneweave_console::{ConsoleConfig, LiveMap};
use zoneweave_gateway::GatewayConfig;
use zoneweave_shell::Control;
use zoneweave_store::EmbeddedStore;
use zoneweave_zone::NodeConfig;

use crate::addresses::{self, CONSOLE_PORT, DEV_PAGES_PORT, require_loopback};
use crate::bots::{BotIdSpace, DEFAULT_PATTERN, Plan, Swarm};
use crate::keys::{BotKeys, ConsoleKeys, GatewayKeys};
use crate::settings::{Dev, Grid};
use crate::{dev_pages, http, signals, world};

const PATTERNS: [&str; 4] = [DEFAULT_PATTERN, "border", "fight", "spar"];
const STATUS_EVERY: Duration = Duration::from_secs(5);
/// A login may be logged this long after its player is in.
const LOGIN_LOG_DELAY: Duration = Duration::from_secs(1);

pub async fn run<G: Game>(settings: Dev, content: &Content, metrics: Registry) -> Result<()> {
    let mut stop = signals::stop_wanted()?;
    require_loopback("--listen", [settings.listen])?;
    require_loopback("--http", settings.http)?;
    require_loopback("--console-listen", settings.console_listen)?;
    let ConsoleKeys { admin, .. } = ConsoleKeys::well_known()?;
    let parties = settings.tokens.parties();
    let GatewayKeys { identity, authenticator, .. } = GatewayKeys::well_known(parties.clone())?;
    let bot_keys = BotKeys::well_known(parties)?;
    let (tuning, [node, gateway, console, disk]) =
        (settings.tuning.tuning(), [(); 4].map(|()| Control::new()));
    let server = addresses::bind_gateway(
        Some(settings.listen),
        None,
        true,
        true,
        identity.clone(),
        &tuning,
    )?;
    let (listener, advertise) = addresses::bind_node(None, None).await?;
    let console_listener = addresses::bind_or_usual(settings.console_listen, CONSOLE_PORT).await?;
    let console_address = console_listener.local_addr()?;
    let (map, client) = (LiveMap::default(), settings.client.as_deref());
    let pages =
        dev_pages::routes(&map, client, server.local_addr(), &identity, bot_keys.signer.clone())?;
    let http_listener = addresses::bind_or_usual(settings.http, DEV_PAGES_PORT).await?;
    let what = if client.is_some() { "to play" } else { "for the live map" };
    let url_hint = format!("open http://{}/ {what}", http_listener.local_addr()?);
    http::serve(
        http_listener,
        metrics,
        vec![node.clone(), gateway.clone(), console.clone(), disk.clone()],
        pages,
    )?;

    let store = Arc::new(EmbeddedStore::open(&settings.data)?);
    tokio::spawn(watch_disk(Arc::downgrade(&store), disk));
    map.open(store.clone(), None);
    let start = async {
        let (spec, made) =
            world::find_or_make::<G>(&*store, &settings.shape, Grid(2, 2), content).await?;
        let verb = if made.is_some() { "made a new" } else { "reopened the" };
        let game = match made {
            Some(game) => game,
            None => world::load_aside::<G>(&spec, content).await?,
        };
        anyhow::Ok((spec, verb, Arc::new(game)))
    };
    let Some(started) = signals::unless(&mut stop, start).await else { return Ok(()) };
    let (spec, verb, game) = started?;
    let (address, data) = (server.local_addr(), settings.data.display());
    info!("{verb} world in {data}: {}", world::describe(&spec));
    info!("the gateway listens on UDP {address}, and the node on TCP {advertise}");
    info!("the console listens on TCP {console_address}");
    let plan = plan(&*game, content, settings.bots, address, bot_keys)?;

    let node_run = zoneweave_zone::run(NodeConfig {
        game,
        content: content.clone(),
        spec: spec.clone(),
        tuning: tuning.clone(),
        store: store.clone(),
        listener,
        advertise,
        tls: None,
        control: node.clone(),
    });
    let console_run = zoneweave_console::run(ConsoleConfig {
        store: store.clone(),
        has_avatars: G::AVATAR.is_some(),
        listener: console_listener,
        credentials: admin,
        tls: None,
        control: console.clone(),
    });
    let (authenticator, control) = (Box::new(authenticator), gateway.clone());
    let config = GatewayConfig {
        spec,
        tuning,
        store,
        server,
        authenticator,
        renewals: None,
        tls: None,
        control,
    };
    let mut services = JoinSet::<Result<()>>::new();
    services.spawn(async { Ok(node_run.await?) });
    services.spawn(async { Ok(console_run.await?) });
    services.spawn(async { Ok(zoneweave_gateway::run(config).await?) });

    let mut swarm = None;
    let mut outcome = tokio::select! {
        () = stop => Ok(()),
        Some(ended) = services.join_next() => ended.unwrap_or_else(|panic| Err(panic.into())),
        failed = run_bots_and_report::<G>(plan, url_hint, address, console_address, &node, &gateway, &mut swarm) => failed,
    };
    info!("stopping: logging out and saving");
    if let Some(swarm) = swarm {
        outcome = outcome.and(swarm.finish().await.map(drop));
    }
    console.drain();
    gateway.drain();
    node.drain();
    while let Some(ended) = services.join_next().await {
        outcome = outcome.and(ended.unwrap_or_else(|panic| Err(panic.into())));
    }
    outcome.inspect(|()| info!("the world is saved in {data}"))
}

/// Marks the process as not ready while the embedded store cannot write to its disk.
async fn watch_disk(store: Weak<EmbeddedStore>, disk: Control) {
    while let Some(working) = store.upgrade().map(|store| store.is_working()) {
        disk.set_ready(working);
        sleep(Duration::from_millis(100)).await;
    }
}

fn plan<G: Game>(
    game: &G,
    content: &Content,
    count: u32,
    gateway: SocketAddr,
    keys: BotKeys,
) -> Result<Plan> {
    let played = |pattern: &&str| game.bot(&BotBrief::new(*pattern, 0)).is_some();
    let mut patterns: Vec<_> = PATTERNS.into_iter().filter(played).map(String::from).collect();
    if patterns.is_empty() {
        patterns.push(DEFAULT_PATTERN.into());
    }
    Ok(Plan {
        ids: BotIdSpace::Dev,
        count,
        patterns,
        mode: zoneweave::Mode::State,
        gateways: vec![gateway.to_string()],
        keys,
        content: content.clone(),
        impairment: None,
        outage: None,
        length: None,
    })
}

/// Waits until the world is ready, starts the bots, and logs a status line every few seconds. Each
/// ends with the URL, so that it stays the last thing on the screen. It returns only if the bots fail.
async fn run_bots_and_report<G: Game>(
    plan: Plan,
    url_hint: String,
    gateway_address: SocketAddr,
    console_address: SocketAddr,
    node: &Control,
    gateway: &Control,
    swarm: &mut Option<Swarm>,
) -> Result<()> {
    let start = Instant::now();
    while !(node.is_ready() && gateway.is_ready()) {
        sleep(Duration::from_millis(20)).await;
    }
    let program = std::env::args_os().next().unwrap_or_default();
    let program = program.display();
    info!("ready after {} ms; Ctrl-C saves and stops", start.elapsed().as_millis());
    info!("to add bots: {program} bots --insecure-dev --gateway {gateway_address} --count 50");
    info!(
        "to play natively: connect a client to {gateway_address} with `Options::insecure_dev`, and a token from: \
         {program} token --insecure-dev --player 1"
    );
    info!("to operate: {program} admin --insecure-dev --console {console_address} zones");
    if plan.count > 0 {
        info!("starting {} bots ({})", plan.count, plan.patterns.join(", "));
    }
    let (bots, deadline) = (plan.count, Instant::now() + STATUS_EVERY);
    let (swarm, mut ended) = (swarm.insert(Swarm::start::<G>(plan)?), 0);
    // Each bot's login is logged, which would scroll the URL away.
    while swarm.playing() < bots && Instant::now() < deadline {
        sleep(Duration::from_millis(20)).await;
    }
    if bots > 0 {
        sleep(LOGIN_LOG_DELAY).await;
    }
    info!("{url_hint}");
    loop {
        sleep(STATUS_EVERY).await;
        if swarm.has_failed() {
            return Ok(());
        }
        if std::mem::replace(&mut ended, swarm.ended()) < ended {
            warn!("{ended} bots have been disconnected");
        }
        let (sessions, bodies, handoffs) = (gateway.players(), node.players(), node.handoffs());
        info!(
            "{sessions} players connected, {bodies} in the world, {handoffs} handoffs; {url_hint}"
        );
    }
}
