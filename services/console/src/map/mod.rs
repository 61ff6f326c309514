//! The live map's pages. The files in `page/` are served as they are written.

mod guard;
mod source;

use std::sync::{Arc, OnceLock};

use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use tonic::Status;
use zoneweave_shell::{MutualTls, Transport};
use zoneweave_store::Store;

use self::guard::Guard;
use self::source::MapSource;
use crate::Credentials;
use crate::cluster_client::ClusterClient;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: [(&str, &str, &str); 7] = [
    ("/map/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/map/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/map/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/map/camera.js", SCRIPT, include_str!("../../page/camera.js")),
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
            .route("/map/players", get(players));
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

fn json(answer: Result<impl IntoResponse, Status>) -> Response {
    match answer {
        Ok(body) => ([(CONTENT_TYPE, "application/json")], body).into_response(),
        Err(why) => (StatusCode::SERVICE_UNAVAILABLE, why.message().to_owned()).into_response(),
    }
}
