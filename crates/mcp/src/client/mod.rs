//! Just enough of an MCP client to read a server's tools, in either era.

use std::{
    ffi::OsString,
    io::{self, BufReader, Write},
    process::{Child, Stdio},
    time::Duration,
};

use assay_engine::{json::Json, object};
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method,
    header::{ACCEPT, HeaderValue},
};
use tokio::sync::mpsc;

use crate::{
    child::{launch, stop},
    frame::{self, CAPABILITIES_KEY, LATEST_LEGACY, Line, MODERN, VERSION_KEY},
    http::{
        headers, sse,
        upstream::{MAX_ANSWER_BYTES, Upstream, is_event_stream},
    },
    lifecycle,
};

pub enum Endpoint {
    Command(Vec<OsString>),
    Url { url: String, token: Option<String> },
}

enum Connection {
    Process(Child, mpsc::Receiver<Json>),
    Http(Box<Upstream>, HeaderMap),
}

impl Drop for Connection {
    fn drop(&mut self) {
        if let Connection::Process(child, _) = self {
            stop(child);
        }
    }
}

/// Every page of the server's `tools/list`.
pub fn list_tools(endpoint: &Endpoint, timeout: Duration) -> io::Result<Vec<Json>> {
    lifecycle::on_this_thread(async {
        let listed = tokio::time::timeout(timeout, Connection::open(endpoint)?.list_tools()).await;
        listed.unwrap_or_else(|_| {
            Err(io::Error::other(format!(
                "no answer within {} ms",
                timeout.as_millis()
            )))
        })
    })
}

impl Connection {
    fn open(endpoint: &Endpoint) -> io::Result<Connection> {
        match endpoint {
            Endpoint::Url { url, token } => {
                let accept = HeaderMap::from_iter([(
                    ACCEPT,
                    HeaderValue::from_static("application/json, text/event-stream"),
                )]);
                Ok(Connection::Http(
                    Box::new(Upstream::new(url, token.as_deref())?),
                    accept,
                ))
            }
            Endpoint::Command(command) => {
                let (mut child, (sender, messages)) =
                    (launch(command, Stdio::inherit())?, mpsc::channel(1));
                let (mut output, mut buffer) = (
                    BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?),
                    Vec::new(),
                );
                assay_runtime::threads::spawn(move || {
                    while let Ok(Line::Whole) =
                        frame::read_line(&mut output, &mut buffer, MAX_ANSWER_BYTES)
                    {
                        let _ = Json::parse(&buffer).map(|message| sender.blocking_send(message));
                    }
                })?;
                Ok(Connection::Process(child, messages))
            }
        }
    }

    async fn list_tools(mut self) -> io::Result<Vec<Json>> {
        let info = object! { "name" => "assay", "version" => env!("CARGO_PKG_VERSION") };
        let hello = object! { "protocolVersion" => LATEST_LEGACY, "capabilities" => object! {}, "clientInfo" => info };
        // A server that knows only the modern era refuses the handshake, and needs none.
        let greeted = self
            .exchange(&frame::request(0usize, "initialize", hello))
            .await?;
        let version = greeted
            .get("result")
            .and_then(|it| it.str("protocolVersion"));
        let meta = version
            .is_none()
            .then(|| object! { VERSION_KEY => MODERN, CAPABILITIES_KEY => object! {} });
        if let Connection::Http(_, sent) = &mut self {
            sent.insert(
                headers::VERSION,
                HeaderValue::try_from(version.unwrap_or(MODERN)).map_err(io::Error::other)?,
            );
        }
        if version.is_some() {
            self.exchange(&object! { "jsonrpc" => "2.0", "method" => "notifications/initialized" })
                .await?;
        }
        let (mut tools, mut cursor) = (Vec::new(), None);
        for id in 1usize.. {
            let answer = self
                .exchange(&frame::request(
                    id,
                    "tools/list",
                    object! { "cursor" => cursor, "_meta" => meta.as_ref() },
                ))
                .await?;
            let page = answer
                .get("result")
                .filter(|it| it.get("tools").and_then(Json::as_array).is_some());
            let page = page.ok_or_else(|| {
                io::Error::other(format!(
                    "`tools/list` failed: {}",
                    answer.get("error").unwrap_or(&answer)
                ))
            })?;
            tools.extend_from_slice(page.items("tools"));
            cursor = page.given("nextCursor").cloned();
            if cursor.is_none() {
                break;
            }
        }
        if let Connection::Http(upstream, sent) = &self
            && sent.contains_key(headers::SESSION)
        {
            let _ = tokio::time::timeout(
                Duration::from_millis(200),
                upstream.send(Method::DELETE, sent.clone(), Default::default()),
            )
            .await;
        }
        Ok(tools)
    }

    /// The response to a request. Null for a notification.
    async fn exchange(&mut self, message: &Json) -> io::Result<Json> {
        let id = message.get("id");
        let is_response = |it: &Json| it.get("id") == id && it.get("method").is_none();
        let (upstream, sent) = match self {
            Connection::Http(upstream, sent) => (upstream, sent),
            Connection::Process(child, messages) => {
                child
                    .stdin
                    .as_mut()
                    .ok_or(io::ErrorKind::BrokenPipe)?
                    .write_all(&frame::line(message))?;
                while id.is_some() {
                    let answer = messages
                        .recv()
                        .await
                        .ok_or_else(|| io::Error::other("the server ended without an answer"))?;
                    if is_response(&answer) {
                        return Ok(answer);
                    }
                }
                return Ok(Json::Null);
            }
        };
        sent.insert(
            headers::METHOD,
            HeaderValue::try_from(message.str("method").unwrap_or_default())
                .map_err(io::Error::other)?,
        );
        let response = upstream
            .send(Method::POST, sent.clone(), frame::line(message).into())
            .await
            .map_err(root_cause)?;
        let (head, body) = response.into_parts();
        if let Some(session) = head.headers.get(headers::SESSION) {
            sent.insert(headers::SESSION, session.clone());
        }
        let mut body = Limited::new(body, MAX_ANSWER_BYTES);
        if !is_event_stream(&head.headers) {
            let text = body.collect().await.map_err(io::Error::other)?.to_bytes();
            return Ok(Json::parse(&text).unwrap_or_else(
                |_| object! { "error" => format!("HTTP status {}", head.status) },
            ));
        }
        let mut splitter = sse::Splitter::default();
        while let Some(frame) = body.frame().await {
            let events = splitter.feed(
                &frame
                    .map_err(io::Error::other)?
                    .into_data()
                    .unwrap_or_default(),
            );
            if let Some(answer) = events
                .iter()
                .filter_map(|event| Json::parse(&event.data()).ok())
                .find(is_response)
            {
                return Ok(answer);
            }
        }
        Ok(Json::Null)
    }
}

pub(crate) fn root_cause(error: impl std::error::Error + 'static) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source());
    io::Error::other(causes.last().map(ToString::to_string).unwrap_or_default())
}
