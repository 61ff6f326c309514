//! Who may see the live map.
//!
//! The listener has no TLS, so only peers on this machine are served: a tunnel, or a proxy that
//! has TLS. Anyone else is refused before a browser would ask its user for the password.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::StatusCode;
use axum::http::header::WWW_AUTHENTICATE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use headers::authorization::{Basic, Bearer};
use headers::{Authorization, HeaderMapExt};

use crate::Credentials;

const REMOTE: &str = "this port has no TLS, so the live map is served only to the console's own \
    machine; use `kubectl port-forward`, `ssh -L`, or a proxy with TLS on that machine\n";
const CLOSED: &str = "the live map has no password; give the console a map.secret (--map-secret), \
    such as the output of `openssl rand -hex 32`\n";
const WRONG: &str = "give the word in map.secret as the password, with any user name; \
    the admin credential is never accepted here\n";

#[derive(Clone)]
pub struct Guard {
    pub viewers: Credentials,
    /// The admin credentials. They are refused here, even if one was added to the map's own file
    /// after the start.
    pub admin: Credentials,
}

pub async fn check(State(guard): State<Guard>, request: Request, next: Next) -> Response {
    match guard.refusal(&request) {
        Some(refusal) => refusal,
        None => next.run(request).await,
    }
}

impl Guard {
    fn refusal(&self, request: &Request) -> Option<Response> {
        let peer = request.extensions().get::<ConnectInfo<SocketAddr>>();
        // A listener on `[::]` sees an IPv4 peer as a mapped address.
        if !peer.is_some_and(|peer| peer.ip().to_canonical().is_loopback()) {
            return Some((StatusCode::FORBIDDEN, REMOTE).into_response());
        }
        if self.viewers.is_empty() {
            return Some((StatusCode::FORBIDDEN, CLOSED).into_response());
        }
        // A browser sends the secret as a basic-auth password. A script may send it as a bearer
        // token.
        let basic = request.headers().typed_get::<Authorization<Basic>>();
        let bearer = request.headers().typed_get::<Authorization<Bearer>>();
        let shown = basic.as_ref().map(|b| b.password()).or(bearer.as_ref().map(|b| b.token()));
        if shown.is_some_and(|shown| self.viewers.accept(shown) && !self.admin.accept(shown)) {
            return None;
        }
        // Use a realm of the map's own. Browsers remember passwords by realm, and must not send an
        // admin credential that they hold.
        let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"Zoneweave live map\"")];
        Some((StatusCode::UNAUTHORIZED, challenge, WRONG).into_response())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Credential;

    const WATCH: &str = "watch-0123456789abcdef0123456789";
    const ADMIN: &str = "admin-0123456789abcdef0123456789";

    fn status(peer: Option<&str>, shown: &str) -> u16 {
        let accepting =
            |file: &str| Credentials::new(Credential::parse_all(file.as_bytes()).unwrap());
        let guard =
            Guard { viewers: accepting(&format!("{WATCH}\n{ADMIN}")), admin: accepting(ADMIN) };
        let mut request = Request::default();
        request.headers_mut().typed_insert(Authorization::basic("anyone", shown));
        if let Some(peer) = peer {
            request.extensions_mut().insert(ConnectInfo::<SocketAddr>(peer.parse().unwrap()));
        }
        guard.refusal(&request).map_or(200, |refusal| refusal.status().as_u16())
    }

    #[test]
    fn a_peer_on_another_machine_is_neither_served_nor_asked_for_the_password() {
        for peer in [Some("192.0.2.1:1"), Some("[::ffff:10.0.0.1]:1"), Some("[fe80::1]:1"), None] {
            assert_eq!([status(peer, WATCH), status(peer, "")], [403, 403], "{peer:?}");
        }
        for peer in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"].map(Some) {
            assert_eq!([status(peer, WATCH), status(peer, "")], [200, 401], "{peer:?}");
        }
    }

    #[test]
    fn the_admin_credential_is_refused_even_from_the_maps_own_file() {
        assert_eq!(status(Some("127.0.0.1:1"), ADMIN), 401);
    }
}
