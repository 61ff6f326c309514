//! The live map's pages. The files in `page/` are served as they are written.

mod guard;
mod recipes;
mod source;
mod state;

use std::sync::{Arc, OnceLock};

use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tonic::Status;
use zoneweave::PlayerId;
use zoneweave_shell::{MutualTls, Transport};
use zoneweave_store::Store;

use self::guard::Guard;
use self::source::MapSource;
use crate::Credentials;
use crate::cluster_client::ClusterClient;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 12] = [
    ("/map/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/map/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/map/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/map/camera.js", SCRIPT, include_str!("../../page/camera.js")),
    ("/map/console.js", SCRIPT, include_str!("../../page/console.js")),
    ("/map/rows.js", SCRIPT, include_str!("../../page/rows.js")),
    ("/map/search.js", SCRIPT, include_str!("../../page/search.js")),
    ("/map/selection.js", SCRIPT, include_str!("../../page/selection.js")),
    ("/map/words.js", SCRIPT, include_str!("../../page/words.js")),
    ("/map/model.js", SCRIPT, include_str!("../../page/model.js")),
    ("/map/paint.js", SCRIPT, include_str!("../../page/paint.js")),
    ("/map/panel.js", SCRIPT, include_str!("../../page/panel.js")),
];
/// The page shows text from players, so the policy lets it run only its own scripts.
const POLICY: &str = "default-src 'self'; img-src data:; frame-ancestors 'none'";
const MAX_SEARCH_BYTES: usize = 256;

/// The map of one world. Clones are the same map.
#[derive(Clone, Default)]
pub struct LiveMap(Arc<OnceLock<MapSource>>);

#[derive(Deserialize)]
struct Search {
    find: String,
}

#[derive(Deserialize)]
struct Who {
    player: u64,
}

impl LiveMap {
    /// The routes under `/map`, for local peers that present one of `viewers`. The server must give
    /// each request a `ConnectInfo<SocketAddr>`.
    pub fn guarded_routes(&self, viewers: Credentials, admin: Credentials) -> Router {
        self.open_routes().route_layer(from_fn_with_state(Guard { viewers, admin }, guard::check))
    }

    /// The routes under `/map`, with no access check.
    pub fn open_routes(&self) -> Router {
        let mut routes = Router::new()
            // A relative redirect also works behind a proxy that adds a path prefix.
            .route("/map", get(async || Redirect::temporary("map/")))
            .route("/map/state", get(state))
            .route("/map/players", get(players))
            .route("/map/whereabouts", get(whereabouts));
        for (path, kind, text) in FILES {
            routes = routes.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)));
        }
        let headers = [(CONTENT_SECURITY_POLICY, POLICY), (CACHE_CONTROL, "no-store")];
        let with_headers =
            move |response: Response| std::future::ready((headers.clone(), response));
        routes.route_layer(map_response(with_headers)).with_state(self.clone())
    }

    /// Connects the map to its world. Until then, requests for data are told that the console is
    /// waiting for the store.
    pub fn open(&self, store: Arc<dyn Store>, tls: Option<MutualTls>) {
        let cluster = ClusterClient::new(store, Transport::new(tls));
        self.0.get_or_init(|| MapSource::new(cluster));
    }

    fn source(&self) -> Result<&MapSource, Status> {
        self.0.get().ok_or_else(|| Status::unavailable("the console is waiting for the store"))
    }
}

async fn state(State(map): State<LiveMap>) -> Response {
    json(async { map.source()?.state().await }.await)
}

async fn players(State(map): State<LiveMap>, Query(Search { find }): Query<Search>) -> Response {
    if !(1..=MAX_SEARCH_BYTES).contains(&find.trim().len()) {
        let why = format!("a search has 1 to {MAX_SEARCH_BYTES} bytes\n");
        return (StatusCode::BAD_REQUEST, why).into_response();
    }
    json(async { map.source()?.find(find.trim()).await }.await)
}

async fn whereabouts(State(map): State<LiveMap>, Query(Who { player }): Query<Who>) -> Response {
    json(async { map.source()?.locate(PlayerId(player)).await }.await)
}

/// An error is JSON too, so that the page can tell the console's words from a proxy's.
fn json(answer: Result<impl IntoResponse, Status>) -> Response {
    match answer {
        Ok(body) => ([(CONTENT_TYPE, "application/json")], body).into_response(),
        Err(why) => {
            (StatusCode::SERVICE_UNAVAILABLE, Json(json!({ "console_says": why.message() })))
                .into_response()
        }
    }
}
