//! The `zone`, `gateway` and `console` commands. Each loads its keys and binds its ports before it
//! touches the store, so that a failed start does not create a world and fix its shape for good.

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use prometheus::Registry;
use tracing::{info, warn};
use zoneweave::{Content, Game};
use zoneweave_cluster::WorldSpec;
use zoneweave_console::{ConsoleConfig, LiveMap};
use zoneweave_gateway::GatewayConfig;
use zoneweave_quic::{Buffers, WANTED_BUFFER_BYTES};
use zoneweave_shell::Control;
use zoneweave_store::Store;
use zoneweave_zone::NodeConfig;

use crate::addresses::{self, CONSOLE_PORT, require_loopback};
use crate::jwks::Jwks;
use crate::keys::{self, ConsoleKeys, GatewayKeys};
use crate::settings::{Console, Gateway, Grid, RedisAccess, Shape, Zone};
use crate::{http, signals, stores, world};

pub async fn zone<G: Game>(
    settings: Zone,
    content: &Content,
    insecure_dev: bool,
    metrics: Registry,
) -> Result<()> {
    let mut stop = signals::stop_wanted()?;
    let tls = if insecure_dev {
        require_loopback("--listen", settings.listen)?;
        require_loopback("--advertise", settings.advertise.clone())?;
        require_loopback("--http", settings.http)?;
        None
    } else {
        Some(keys::internal(&settings.keys)?)
    };
    let (tuning, control) = (settings.tuning.tuning(), Control::new());
    let (listener, advertise) = addresses::bind_node(settings.listen, settings.advertise).await?;
    http::start(settings.http, metrics, &control, Router::new()).await?;
    let start = async {
        let (store, spec, made) =
            join::<G>(&settings.redis, &settings.redis_access, &settings.shape, content).await?;
        let game = match made {
            Some(game) => game,
            None => world::load_aside::<G>(&spec, content).await?,
        };
        anyhow::Ok((store, spec, Arc::new(game)))
    };
    let Some(started) = signals::unless(&mut stop, start).await else { return Ok(()) };
    let (store, spec, game) = started?;

    info!("the node listens on TCP {}, and is reached at {advertise}", listener.local_addr()?);
    let config = NodeConfig {
        game,
        content: content.clone(),
        spec,
        tuning,
        store,
        listener,
        advertise,
        tls,
        control: control.clone(),
    };
    serve(zoneweave_zone::run(config), stop, &control).await
}

pub async fn gateway<G: Game>(
    settings: Gateway,
    content: &Content,
    insecure_dev: bool,
    metrics: Registry,
) -> Result<()> {
    let mut stop = signals::stop_wanted()?;
    let jwks = settings.token_jwks.as_ref().map(Jwks::start).transpose()?;
    let published = jwks.as_ref().map(|jwks| jwks.keys.clone());
    let GatewayKeys { identity, authenticator, renewals, tls } = if insecure_dev {
        require_loopback("--listen", settings.listen)?;
        require_loopback("--http", settings.http)?;
        let keys = GatewayKeys::well_known(settings.tokens.parties())?;
        GatewayKeys { authenticator: keys.authenticator.with_published(published), ..keys }
    } else {
        GatewayKeys::load(&settings, published)?
    };
    let (tuning, control) = (settings.tuning.tuning(), Control::new());
    let (listen, max_per_address) = (settings.listen, settings.max_per_address);
    let hash = identity.sha256().to_owned();
    let websocket = !settings.no_websocket;
    let server = addresses::bind_gateway(
        listen,
        max_per_address,
        websocket,
        insecure_dev,
        identity,
        &tuning,
    )?;
    http::start(settings.http, metrics, &control, Router::new()).await?;
    let start = async {
        if let Some(jwks) = jwks {
            jwks.first_keys().await?;
        }
        join::<G>(&settings.redis, &settings.redis_access, &settings.shape, content).await
    };
    let Some(started) = signals::unless(&mut stop, start).await else { return Ok(()) };
    let (store, spec, _) = started?;

    info!("the gateway listens on UDP {}", server.local_addr());
    if server.websockets().is_some() {
        info!("it takes WebSockets on the same port of TCP");
    }
    report_buffers(server.buffers());
    if insecure_dev {
        info!("browsers need its certificate's hash, {hash}");
    }
    let authenticator = Box::new(authenticator);
    let config = GatewayConfig {
        spec,
        tuning,
        store,
        server,
        authenticator,
        renewals,
        tls,
        control: control.clone(),
    };
    serve(zoneweave_gateway::run(config), stop, &control).await
}

pub async fn console<G: Game>(
    settings: Console,
    insecure_dev: bool,
    metrics: Registry,
) -> Result<()> {
    let stop = signals::stop_wanted()?;
    let ConsoleKeys { admin, viewers, tls } = if insecure_dev {
        require_loopback("--listen", settings.listen)?;
        require_loopback("--http", settings.http)?;
        ConsoleKeys::well_known()?
    } else {
        ConsoleKeys::load(&settings)?
    };
    // With real keys, ask for the usual port explicitly, so that it is an error if that is taken.
    let usual = (!insecure_dev).then_some((Ipv4Addr::LOCALHOST, CONSOLE_PORT).into());
    let listener = addresses::bind_or_usual(settings.listen.or(usual), CONSOLE_PORT).await?;
    let control = Control::new();
    let map = LiveMap::default();
    let pages = map.guarded_routes(viewers, admin.clone());
    let pages = pages.route("/", get(async || Redirect::temporary("map/")));
    http::start(settings.http, metrics, &control, pages).await?;
    let store = stores::for_service(&settings.redis, &settings.redis_access).await?;
    map.open(store.clone(), tls.clone());

    info!("the console listens on TCP {}", listener.local_addr()?);
    let has_avatars = G::AVATAR.is_some();
    let config = ConsoleConfig {
        store,
        has_avatars,
        listener,
        credentials: admin,
        tls,
        control: control.clone(),
    };
    serve(zoneweave_console::run(config), stop, &control).await
}

fn report_buffers(Buffers { receive_bytes, send_bytes }: Buffers) {
    let granted =
        format!("the UDP buffers have {receive_bytes} bytes to receive and {send_bytes} to send");
    if receive_bytes.min(send_bytes) >= WANTED_BUFFER_BYTES {
        info!("{granted}");
    } else {
        warn!(
            "{granted}, so a crowd's packets may be dropped; on the host, set net.core.rmem_max \
             and net.core.wmem_max to {WANTED_BUFFER_BYTES} or more"
        );
    }
}

async fn join<G: Game>(
    url: &str,
    access: &RedisAccess,
    shape: &Shape,
    content: &Content,
) -> Result<(Arc<dyn Store>, WorldSpec, Option<G>)> {
    let store = stores::for_service(url, access).await?;
    let (spec, made) = world::find_or_make::<G>(&*store, shape, Grid(4, 4), content).await?;
    let verb = if made.is_some() { "made a new" } else { "joined the" };
    info!("{verb} world: {}", world::describe(&spec));
    Ok((store, spec, made))
}

/// Runs a service on the worker threads until it fails, or until it has drained after `stop`.
async fn serve<E: std::error::Error + Send + Sync + 'static>(
    service: impl Future<Output = Result<(), E>> + Send + 'static,
    stop: impl Future<Output = ()>,
    control: &Control,
) -> Result<()> {
    let mut service = tokio::spawn(service);
    tokio::select! {
        ended = &mut service => return Ok(ended??),
        () = stop => {}
    }
    info!("draining");
    control.drain();
    service.await??;
    info!("drained");
    Ok(())
}
