//! Clients in a browser, which can read an answer only if it has the right CORS headers.
//!
//! Which pages may do so is the server's decision. So the proxy gives its own answers the headers
//! that the server gives for the same page.

use bytes::Bytes;
use foldhash::HashMap;
use hyper::{
    HeaderMap, Method,
    header::{
        ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_ORIGIN,
        ACCESS_CONTROL_EXPOSE_HEADERS, ACCESS_CONTROL_REQUEST_METHOD, HeaderName, HeaderValue,
        ORIGIN, VARY,
    },
};
use parking_lot::Mutex;

use crate::http::{self, Response, upstream::Upstream};

const MAX_ORIGINS: usize = 256;
const COPIED: [HeaderName; 4] = [
    ACCESS_CONTROL_ALLOW_ORIGIN,
    ACCESS_CONTROL_ALLOW_CREDENTIALS,
    ACCESS_CONTROL_EXPOSE_HEADERS,
    VARY,
];

/// The CORS headers that the server has given, by the origin of the page.
#[derive(Default)]
pub(super) struct Cors(Mutex<HashMap<HeaderValue, HeaderMap>>);

/// Marks a response whose head is the server's.
#[derive(Clone)]
pub(super) struct FromServer;

/// The server's answer to a browser's question whether it may send a request.
///
/// That question comes without a token, so nothing else of it or of the answer is passed on.
pub(super) async fn preflight(upstream: &Upstream, request: &HeaderMap) -> Response {
    let is_about_cors = |name: &HeaderName| name.as_str().starts_with("access-control-");
    let question = selected(request, |name| name == ORIGIN || is_about_cors(name));
    let asking = upstream.send_to(
        upstream.url().clone(),
        Method::OPTIONS,
        question,
        Bytes::new(),
    );
    let Ok(Ok(answer)) = tokio::time::timeout(super::SIDE_REQUEST_TIME, asking).await else {
        return http::plain(502, "the server cannot be reached");
    };
    let mut response = Response::new(http::whole(Bytes::new()));
    *response.status_mut() = answer.status();
    *response.headers_mut() =
        selected(answer.headers(), |name| name == VARY || is_about_cors(name));
    response.extensions_mut().insert(FromServer);
    response
}

impl Cors {
    /// Learns from the server's response to a page of `origin`, or completes one of our own.
    pub(super) async fn apply(
        &self,
        upstream: &Upstream,
        origin: HeaderValue,
        response: &mut Response,
    ) {
        if response.extensions().get::<FromServer>().is_some() {
            self.learn(origin, response.headers());
            return;
        }
        if !self.0.lock().contains_key(&origin) {
            // The browser's own preflight may have gone to another replica.
            let question = HeaderMap::from_iter([
                (ORIGIN, origin.clone()),
                (
                    ACCESS_CONTROL_REQUEST_METHOD,
                    HeaderValue::from_static("POST"),
                ),
            ]);
            self.learn(
                origin.clone(),
                preflight(upstream, &question).await.headers(),
            );
        }
        if let Some(headers) = self.0.lock().get(&origin) {
            response.headers_mut().extend(headers.clone());
        }
    }

    fn learn(&self, origin: HeaderValue, headers: &HeaderMap) {
        // An error page of a gateway has none, and says nothing of what the server allows.
        if !headers.contains_key(ACCESS_CONTROL_ALLOW_ORIGIN) {
            return;
        }
        let mut known = self.0.lock();
        if known.len() >= MAX_ORIGINS {
            known.clear();
        }
        known
            .entry(origin)
            .or_default()
            .extend(selected(headers, |name| COPIED.contains(name)));
    }
}

fn selected(headers: &HeaderMap, is_wanted: impl Fn(&HeaderName) -> bool) -> HeaderMap {
    let wanted = headers.iter().filter(|(name, _)| is_wanted(name));
    wanted
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
