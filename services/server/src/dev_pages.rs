//! What `dev` serves to a browser: a web client, its logins, and the live map with no credential.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, HOST};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tower_http::services::ServeDir;
use zoneweave::{Login, PlayerId};
use zoneweave_console::LiveMap;
use zoneweave_quic::Identity;

use crate::keys::{Signer, TOKEN_LIFE};
use crate::settings::Endpoint;

/// Stands in for a studio's backend.
struct Backend {
    gateway: SocketAddr,
    certificate_hash: String,
    signer: Signer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LoginRequest {
    player: u64,
    #[serde(default)]
    name: String,
    #[serde(default)]
    data: String,
}

pub fn routes(
    map: &LiveMap,
    client: Option<&Path>,
    gateway: SocketAddr,
    identity: &Identity,
    signer: Signer,
) -> Result<Router> {
    let backend = Arc::new(Backend { gateway, certificate_hash: identity.sha256().into(), signer });
    let routes = map.open_routes().route("/login", post(log_in).with_state(backend));
    let routes = match client {
        Some(dir) => {
            ensure!(
                dir.join("index.html").is_file(),
                "--client {} has no index.html",
                dir.display()
            );
            routes.fallback_service(ServeDir::new(dir))
        }
        None => routes.route("/", get(async || Redirect::temporary("map/"))),
    };
    Ok(routes.layer(from_fn(guard)))
}

async fn log_in(
    State(backend): State<Arc<Backend>>,
    Json(LoginRequest { player, name, data }): Json<LoginRequest>,
) -> Result<Json<Value>, (StatusCode, String)> {
    let login = Login::new(PlayerId(player), name, data);
    let token = backend
        .signer
        .sign(&login, TOKEN_LIFE)
        .map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?;
    Ok(Json(json!({
        "gateway": backend.gateway.to_string(),
        "certificate_hash": backend.certificate_hash,
        "token": token,
    })))
}

/// Refuses a `Host` that is not loopback, against DNS rebinding: any site can point its own name at
/// loopback, and its scripts would then have this server's origin.
async fn guard(request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).map(|host| host.to_str().ok()?.parse::<Endpoint>().ok());
    if host.is_some_and(|host| !host.is_some_and(|host| host.is_loopback())) {
        return (StatusCode::FORBIDDEN, "dev serves only localhost and its addresses\n")
            .into_response();
    }
    // Forbid caching, so that the browser picks up a rebuilt client.
    ([(CACHE_CONTROL, "no-store")], next.run(request).await).into_response()
}
