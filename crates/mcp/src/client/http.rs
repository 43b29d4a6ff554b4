//! The client's connection to a server on HTTP, which may answer with JSON or with events.

use std::{error::Error, io, time::Duration};

use assay_engine::{json::Json, object};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method,
    header::{ACCEPT, HeaderValue},
    http::response::Parts,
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
        let version = HeaderValue::try_from(version).map_err(io::Error::other)?;
        self.headers.insert(headers::VERSION, version);
        Ok(())
    }

    /// Sends a message and gives the response.
    pub(super) async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        let (_, response) = exchange(&self.upstream, &mut self.headers, message).await?;
        Ok(response)
    }

    /// Tells the server that it may forget the session, if it started one.
    pub(super) async fn end_session(&self) {
        if self.headers.contains_key(headers::SESSION) {
            let headers = self.headers.clone();
            let sending = self.upstream.send(Method::DELETE, headers, Bytes::new());
            let _ = tokio::time::timeout(END_SESSION_TIMEOUT, sending).await;
        }
    }
}

/// Posts a message with `headers`, which gain the session if the server starts one. Gives the head
/// of the answer and the response in it. A body that is not JSON is given as an `error`.
pub(crate) async fn exchange(
    upstream: &Upstream,
    headers: &mut HeaderMap,
    message: &Json,
) -> io::Result<(Parts, Json)> {
    let mut own_headers = headers.clone();
    let method = HeaderValue::try_from(message.str("method").unwrap_or_default());
    own_headers.insert(headers::METHOD, method.map_err(io::Error::other)?);
    let sending = upstream.send(Method::POST, own_headers, frame::line(message).into());
    let (head, body) = sending.await.map_err(root_cause)?.into_parts();
    if let Some(session) = head.headers.get(headers::SESSION) {
        headers.insert(headers::SESSION, session.clone());
    }

    let mut body = Limited::new(body, MAX_ANSWER_BYTES);
    if !is_event_stream(&head.headers) {
        let text = body.collect().await.map_err(io::Error::other)?.to_bytes();
        let response = frame::parse_answer(&text)
            .unwrap_or_else(|| object! { "error" => format!("HTTP status {}", head.status) });
        return Ok((head, response));
    }
    let mut splitter = sse::Splitter::default();
    while let Some(chunk) = body.frame().await {
        let chunk = chunk.map_err(io::Error::other)?;
        for event in splitter.feed(&chunk.into_data().unwrap_or_default()) {
            let received = frame::parse_answer(&event.data()).unwrap_or(Json::Null);
            if received != Json::Null && frame::is_response_to(&received, message) {
                return Ok((head, received));
            }
            if let Some(answer) = frame::bare_answer(&received) {
                let sending = upstream.send(Method::POST, headers.clone(), answer.into());
                sending.await.map_err(root_cause)?;
            }
        }
    }
    Ok((head, Json::Null))
}

/// The innermost cause of an error. Hyper's outer ones do not say what went wrong.
pub(crate) fn root_cause(error: impl Error + 'static) -> io::Error {
    let mut cause: &dyn Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    io::Error::other(cause.to_string())
}
