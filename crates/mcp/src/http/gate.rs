//! Who may talk to us: `Host` and `Origin` against DNS rebinding, and the bearer token.

use std::{
    io,
    net::{IpAddr, SocketAddr},
};

use hyper::{
    Request, Uri,
    header::{AUTHORIZATION, HOST, HeaderValue, ORIGIN, WWW_AUTHENTICATE},
    http::uri::Authority,
};
use subtle::ConstantTimeEq;

use super::{Response, plain};

pub(crate) const TOKEN_VARIABLE: &str = "ASSAY_TOKEN";

pub(super) struct Gate {
    is_loopback: bool,
    token: Option<String>,
}

fn is_local(authority: &Authority) -> bool {
    let host = authority.host().trim_matches(['[', ']']);
    !authority.as_str().contains('@')
        && (host.eq_ignore_ascii_case("localhost")
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
}

impl Gate {
    pub(super) fn new(address: SocketAddr) -> io::Result<Gate> {
        let token =
            std::env::var_os(TOKEN_VARIABLE).map(|token| token.to_string_lossy().trim().to_owned());
        match (token.as_deref(), address.ip().is_loopback()) {
            (Some(""), _) => Err(io::Error::other(format!(
                "{TOKEN_VARIABLE} is set but empty"
            ))),
            (None, false) => Err(io::Error::other(format!(
                "listening on {} needs a bearer token in {TOKEN_VARIABLE}",
                address.ip()
            ))),
            (_, is_loopback) => Ok(Gate { is_loopback, token }),
        }
    }

    pub(super) fn refusal<B>(&self, request: &Request<B>) -> Option<Response> {
        let headers = request.headers();
        let host = headers
            .get(HOST)
            .and_then(|host| Authority::try_from(host.as_bytes()).ok());
        // Away from loopback we cannot know our own names, and the token stands guard instead.
        if self.is_loopback && !host.as_ref().is_some_and(is_local) {
            return Some(plain(403, "the Host header is not a loopback address"));
        }
        let is_trusted = |origin: &HeaderValue| {
            let origin = Uri::try_from(origin.as_bytes())
                .ok()
                .filter(|it| it.scheme().is_some());
            origin
                .as_ref()
                .and_then(Uri::authority)
                .is_some_and(|it| is_local(it) || Some(it) == host.as_ref())
        };
        if !headers.get_all(ORIGIN).iter().all(is_trusted) {
            return Some(plain(403, "requests from this Origin are not allowed"));
        }
        let token = self
            .token
            .as_ref()
            .filter(|_| request.uri().path() != "/healthz")?;
        let given = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        if given.is_some_and(|(scheme, given)| {
            scheme.eq_ignore_ascii_case("bearer")
                && given.trim().as_bytes().ct_eq(token.as_bytes()).into()
        }) {
            return None;
        }
        let mut response = plain(401, "a bearer token is required");
        response
            .headers_mut()
            .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        Some(response)
    }
}
