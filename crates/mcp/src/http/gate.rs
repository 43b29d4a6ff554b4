//! Who may send requests.
//!
//! A web page can reach a loopback port through DNS rebinding, so `Host` and `Origin` are checked.
//! Anyone may reach another address, so listening there needs a bearer token.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use hyper::{
    HeaderMap, Method, Request, Uri,
    header::{
        ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE,
    },
    http::uri::Authority,
};
use subtle::ConstantTimeEq;

use super::response::{Response, plain};

/// The environment variable that holds the token which clients must send.
pub(crate) const TOKEN_VARIABLE: &str = "ASSAY_TOKEN";

/// The one path that needs no token, so that probes can reach it.
pub(super) const HEALTH_PATH: &str = "/healthz";

/// The checks that every request to one listener must pass.
pub(super) struct Gate {
    is_loopback: bool,
    token: Option<String>,
}

impl Gate {
    /// The gate for a listener on `address`. An error if that would be open to anyone.
    pub(super) fn new(address: SocketAddr) -> io::Result<Gate> {
        let ip = address.ip();
        let is_loopback = ip.is_loopback();
        let token =
            std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        if token.as_deref() == Some("") {
            let message = format!("{TOKEN_VARIABLE} is set but empty");
            return Err(io::Error::other(message));
        }
        if token.is_none() && !is_loopback {
            let message = format!("listening on {ip} needs a bearer token in {TOKEN_VARIABLE}");
            return Err(io::Error::other(message));
        }
        Ok(Gate { is_loopback, token })
    }

    /// The response that turns a request away. `None` if it may pass.
    pub(super) fn refusal<B>(&self, request: &Request<B>) -> Option<Response> {
        let headers = request.headers();
        let host = headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok());
        // Away from loopback we cannot know our own names, and the token stands guard instead.
        if self.is_loopback && !host.as_ref().is_some_and(is_local) {
            return Some(plain(403, "the Host header is not a loopback address"));
        }
        for origin in headers.get_all(ORIGIN) {
            if !is_trusted_origin(origin, host.as_ref()) {
                return Some(plain(403, "requests from this Origin are not allowed"));
            }
        }
        if let Some(token) = &self.token
            && request.uri().path() != HEALTH_PATH
            && !is_preflight(request)
            && !has_bearer_token(headers, token)
        {
            return Some(unauthorized());
        }
        None
    }
}

/// Whether a browser asks if it may send a request to the MCP endpoint. It never sends a token then.
pub(crate) fn is_preflight<B>(request: &Request<B>) -> bool {
    request.method() == Method::OPTIONS
        && request.uri().path().trim_end_matches('/') == "/mcp"
        && request
            .headers()
            .contains_key(ACCESS_CONTROL_REQUEST_METHOD)
}

fn is_local(authority: &Authority) -> bool {
    if authority.as_str().contains('@') {
        return false;
    }
    let host = authority.host().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// Whether the page that sent a request is on this machine, or on the host that it asks.
fn is_trusted_origin(origin: &HeaderValue, host: Option<&Authority>) -> bool {
    let Ok(origin) = Uri::try_from(origin.as_bytes()) else {
        return false;
    };
    let Some(authority) = origin.authority() else {
        return false;
    };
    origin.scheme().is_some() && (is_local(authority) || Some(authority) == host)
}

fn has_bearer_token(headers: &HeaderMap, token: &str) -> bool {
    let credentials = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((scheme, given)) = credentials else {
        return false;
    };
    // The comparison takes constant time, so that timing does not tell how much was right.
    scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
}

fn unauthorized() -> Response {
    let mut response = plain(401, "a bearer token is required");
    let challenge = HeaderValue::from_static("Bearer");
    response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    response
}
