//! Passing a request to the server, and its answer back as it comes.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{Outcome, json::Json};
use assay_runtime::log;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method, StatusCode,
    body::Incoming,
    header::{CONNECTION, CONTENT_ENCODING},
    http::response::Parts,
};
use tokio::task::block_in_place;

use super::{Gateway, responder::Responder, single_header};
use crate::{
    client::root_cause,
    frame::{self, Reply},
    http::{
        self, Response, headers, sse,
        upstream::{MAX_ANSWER_BYTES, is_event_stream},
    },
    proxy::{
        link::Link,
        outcomes::Inspection,
        parked::{LONGEST_SILENCE, WIND_DOWN},
    },
};

/// These speak of one connection, or of a body that may change.
const HOP_HEADERS: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// A request on its way to the server.
pub(super) struct Exchange {
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) link: Arc<Link>,
    /// Null where the request has no body.
    pub(super) message: Json,
}

/// How the server's response ended.
enum Ended {
    /// The client has all that it is owed.
    Delivered,
    /// An event stream is over, and the client can resume it if it lacks the answer.
    Resumable,
    /// No more will come. A request that still lacks its answer ends so.
    Lost {
        outcome: Outcome,
        cause: &'static str,
    },
}

const CONNECTION_LOST: Ended = Ended::Lost {
    outcome: Outcome::Unknown,
    cause: "the connection to the server ended before its answer",
};

impl Exchange {
    /// The id of the message, if it is a JSON-RPC request.
    fn request_id(&self) -> Option<&Json> {
        self.message.get("method")?;
        self.message.given("id")
    }

    fn asks_for(&self, method: &str) -> bool {
        self.message.str("method") == Some(method)
    }

    /// In the modern era a client cancels by going away. Before, a call went on without it.
    fn outlives_client(&self) -> bool {
        self.asks_for("tools/call") && !frame::is_modern(&self.message)
    }
}

impl Gateway {
    pub(super) async fn relay(&self, mut exchange: Exchange, mut responder: Responder) {
        let resumes = exchange.headers.contains_key("last-event-id");
        if resumes {
            exchange.link.resumed.lock().open += 1;
        }
        let ended = self.pass(&mut exchange, &mut responder).await;
        if resumes {
            let mut resumed = exchange.link.resumed.lock();
            resumed.open -= 1;
            resumed.last_ended = Some(Instant::now());
        }
        match ended {
            Ended::Delivered => {}
            Ended::Resumable => {
                // The client resumes only once our own stream has ended.
                drop(responder);
                if let Some(id) = exchange.request_id() {
                    self.await_resumption(&exchange.link, id).await;
                }
            }
            Ended::Lost { outcome, cause } => match self.abandon(&exchange, outcome, cause) {
                Some(reply) => responder.reply(reply).await,
                None => responder.whole(http::plain(502, cause)),
            },
        }
    }

    fn abandon(&self, exchange: &Exchange, outcome: Outcome, cause: &str) -> Option<Reply> {
        let id = exchange.request_id()?;
        block_in_place(|| self.proxy.abandon(&exchange.link, id, outcome, cause))
    }

    /// A call whose stream was cut runs on while its client keeps resuming streams. If the client
    /// does not, the call must end all the same, or it would hold up its conversation for good.
    async fn await_resumption(&self, link: &Link, id: &Json) {
        if !link.note_cut(id) {
            return;
        }
        while let Some(cut_at) = link.cut_at(id) {
            let silence = {
                let resumed = link.resumed.lock();
                match resumed.open {
                    0 => cut_at.max(resumed.last_ended.unwrap_or(cut_at)).elapsed(),
                    _ => Duration::ZERO,
                }
            };
            if silence >= WIND_DOWN || cut_at.elapsed() >= LONGEST_SILENCE {
                block_in_place(|| self.proxy.end_request(link.cancel(id), Outcome::Unknown));
                return;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn pass(&self, exchange: &mut Exchange, responder: &mut Responder) -> Ended {
        let sending = self.upstream.send(
            exchange.method.clone(),
            end_to_end(std::mem::take(&mut exchange.headers)),
            std::mem::take(&mut exchange.body),
        );
        let response = tokio::select! {
            response = sending => response,
            () = responder.gone(), if !exchange.outlives_client() => return CONNECTION_LOST,
        };
        let (mut head, body) = match response {
            Ok(response) => response.into_parts(),
            Err(error) => {
                let mut ended = CONNECTION_LOST;
                if error.is_connect() {
                    ended = Ended::Lost {
                        outcome: Outcome::Failed,
                        cause: "the server cannot be reached",
                    };
                }
                if let Ended::Lost { cause, .. } = ended {
                    log::error(&format!("{cause}: {}", root_cause(error)));
                }
                return ended;
            }
        };
        head.headers = end_to_end(head.headers);
        if exchange.asks_for("initialize")
            && let Some(session) = single_header(&head.headers, headers::SESSION)
        {
            let link = self.sessions.link(Some(session));
            link.set_can_ask(exchange.link.can_ask());
        }
        if is_event_stream(&head.headers) && !head.headers.contains_key(CONTENT_ENCODING) {
            responder.stream(Some(head));
            return self.pass_events(exchange, body, responder).await;
        }
        // Some servers send this endless answer as plain lines, and it holds nothing to judge.
        if exchange.asks_for("subscriptions/listen") && head.status.is_success() {
            responder.stream(Some(head));
            pass_unread(body, responder).await;
            if let Some(id) = exchange.request_id() {
                exchange.link.close(id);
            }
            return Ended::Delivered;
        }
        self.pass_whole(exchange, head, body, responder).await
    }

    async fn pass_whole(
        &self,
        exchange: &Exchange,
        head: Parts,
        body: Incoming,
        responder: &mut Responder,
    ) -> Ended {
        let Ok(collected) = Limited::new(body, MAX_ANSWER_BYTES).collect().await else {
            return CONNECTION_LOST;
        };
        let mut text = collected.to_bytes();
        let inspection = block_in_place(|| self.proxy.inspect(&exchange.link, &text));
        let is_message = !matches!(inspection, Inspection::Foreign);
        if let Inspection::Rewritten(line) = inspection {
            text = line.into();
        }

        // If the text did not answer the request, nothing will.
        let outcome = if head.status.is_client_error() || head.status.is_redirection() {
            Outcome::Failed
        } else {
            Outcome::Unknown
        };
        let own_error = self.abandon(exchange, outcome, "the server did not answer the request");
        let is_deleted = exchange.method == Method::DELETE && head.status.is_success();
        if is_deleted || head.status == StatusCode::NOT_FOUND {
            block_in_place(|| self.end_session(&exchange.link));
        }

        // A question to the person has already opened a stream, whose status cannot change.
        if !matches!(responder, Responder::Streaming(_)) {
            responder.whole(Response::from_parts(head, http::whole(text)));
        } else if let Some(reply) = own_error {
            responder.reply(reply).await;
        } else if is_message {
            responder.send(sse::message(&one_line(&text))).await;
        }
        Ended::Delivered
    }

    async fn pass_events(
        &self,
        exchange: &Exchange,
        mut body: Incoming,
        responder: &mut Responder,
    ) -> Ended {
        let link = &exchange.link;
        let mut splitter = sse::Splitter::default();
        let mut is_resumable = false;
        while splitter.unfinished_bytes() <= MAX_ANSWER_BYTES {
            let needs_answer = exchange.outlives_client()
                && exchange.request_id().is_some_and(|id| link.awaits(id));
            let frame = tokio::select! {
                frame = body.frame() => frame,
                () = responder.gone(), if !needs_answer => break,
            };
            let Some(Ok(frame)) = frame else { break };
            for event in splitter.feed(&frame.into_data().unwrap_or_default()) {
                is_resumable |= event.has_id() && !link.name.is_empty();
                let text = match block_in_place(|| self.proxy.inspect(link, &event.data())) {
                    Inspection::Rewritten(line) => event.with_data(&line),
                    Inspection::Unchanged | Inspection::Foreign => event.0.into(),
                };
                responder.send(text).await;
            }
        }
        if is_resumable {
            Ended::Resumable
        } else {
            CONNECTION_LOST
        }
    }
}

/// Passes a body on until it ends or the client goes away.
async fn pass_unread(mut body: Incoming, responder: &mut Responder) {
    loop {
        let frame = tokio::select! {
            frame = body.frame() => frame,
            () = responder.gone() => return,
        };
        let Some(Ok(frame)) = frame else { return };
        responder.send(frame.into_data().unwrap_or_default()).await;
    }
}

/// Drops the headers that are not for the other end.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let mut named = Vec::new();
    for value in headers.get_all(CONNECTION) {
        for name in value.to_str().unwrap_or_default().split(',') {
            named.push(name.trim().to_lowercase());
        }
    }
    for name in named {
        // These were checked against the body, and the server must see what was checked.
        if !name.starts_with("mcp-") {
            headers.remove(name);
        }
    }
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}

/// In JSON a line break is only ever space.
fn one_line(json: &[u8]) -> Vec<u8> {
    let mut line = json.to_vec();
    line.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    line.push(b'\n');
    line
}
