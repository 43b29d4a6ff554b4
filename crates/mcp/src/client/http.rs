//! The client's connection to a server on HTTP, which may answer with JSON or with events.

use std::{error::Error, io, time::Duration};

use assay_engine::{json::Json, object};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method,
    body::Incoming,
    header::{ACCEPT, HeaderValue},
};

use crate::{
    frame,
    http::{
        headers, sse,
        upstream::{MAX_ANSWER_BYTES, Upstream, is_event_stream},
    },
};

/// Ending a session is a courtesy, and not worth a longer wait.
const END_SESSION_TIMEOUT: Duration = Duration::from_millis(200);

/// A server, and what has been agreed with it.
pub(super) struct HttpConnection {
    upstream: Upstream,
    /// Sent with each request. They gain the version and the session once those are known.
    headers: HeaderMap,
}

impl HttpConnection {
    /// Checks the URL and the token, and sends nothing yet.
    pub(super) fn open(url: &str, token: Option<&str>) -> io::Result<HttpConnection> {
        let accepted = HeaderValue::from_static("application/json, text/event-stream");
        Ok(HttpConnection {
            upstream: Upstream::new(url, token)?,
            headers: HeaderMap::from_iter([(ACCEPT, accepted)]),
        })
    }

    /// Names this version of the protocol in every later request.
    pub(super) fn set_version(&mut self, version: &str) -> io::Result<()> {
        self.set_header(headers::VERSION, version)
    }

    /// Sends a message and gives the response. A body that is not JSON is given as an `error`.
    pub(super) async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        self.set_header(headers::METHOD, message.str("method").unwrap_or_default())?;
        let text = frame::line(message).into();
        let sending = self.upstream.send(Method::POST, self.headers.clone(), text);
        let (head, body) = sending.await.map_err(root_cause)?.into_parts();
        if let Some(session) = head.headers.get(headers::SESSION) {
            self.headers.insert(headers::SESSION, session.clone());
        }

        let body = Limited::new(body, MAX_ANSWER_BYTES);
        if is_event_stream(&head.headers) {
            return response_among_events(body, message).await;
        }
        let text = body.collect().await.map_err(io::Error::other)?.to_bytes();
        match Json::parse(&text) {
            Ok(response) => Ok(response),
            Err(_) => Ok(object! { "error" => format!("HTTP status {}", head.status) }),
        }
    }

    /// Tells the server that it may forget the session, if it started one.
    pub(super) async fn end_session(&self) {
        if self.headers.contains_key(headers::SESSION) {
            let headers = self.headers.clone();
            let sending = self.upstream.send(Method::DELETE, headers, Bytes::new());
            let _ = tokio::time::timeout(END_SESSION_TIMEOUT, sending).await;
        }
    }

    fn set_header(&mut self, name: &'static str, value: &str) -> io::Result<()> {
        let value = HeaderValue::try_from(value).map_err(io::Error::other)?;
        self.headers.insert(name, value);
        Ok(())
    }
}

/// Reads events up to the response to `request`. Null if the stream ends without one.
async fn response_among_events(mut body: Limited<Incoming>, request: &Json) -> io::Result<Json> {
    let mut splitter = sse::Splitter::default();
    while let Some(chunk) = body.frame().await {
        let chunk = chunk.map_err(io::Error::other)?;
        for event in splitter.feed(&chunk.into_data().unwrap_or_default()) {
            if let Ok(message) = Json::parse(&event.data())
                && frame::is_response_to(&message, request)
            {
                return Ok(message);
            }
        }
    }
    Ok(Json::Null)
}

/// The innermost cause of an error. Hyper's outer ones do not say what went wrong.
pub(crate) fn root_cause(error: impl Error + 'static) -> io::Error {
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    io::Error::other(cause.to_string())
}
