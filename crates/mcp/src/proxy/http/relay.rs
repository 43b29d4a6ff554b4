//! Passing a request to the server, and its answer back as it comes.

use std::sync::Arc;

use assay_engine::{Outcome, json::Json};
use assay_runtime::log;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method, StatusCode,
    body::Incoming,
    header::{CONNECTION, CONTENT_ENCODING},
};
use tokio::task::block_in_place;

use super::{Gateway, responder::Responder, single};
use crate::{
    client::root_cause,
    frame,
    http::{
        self, Response, headers, sse,
        upstream::{MAX_ANSWER_BYTES, is_event_stream},
    },
    proxy::link::Link,
};

pub(super) struct Exchange {
    pub(super) method: Method,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) link: Arc<Link>,
    /// Null where the request has no body.
    pub(super) message: Json,
}

/// Drops the headers that speak of one connection, or of a body that may change.
fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let named: Vec<_> = headers
        .get_all(CONNECTION)
        .iter()
        .filter_map(|it| it.to_str().ok())
        .flat_map(|it| it.split(','))
        .map(|it| it.trim().to_lowercase())
        .collect();
    let fixed = "accept-encoding connection content-length expect host keep-alive proxy-authorization te trailer transfer-encoding upgrade";
    for name in fixed.split(' ').chain(
        named
            .iter()
            .map(String::as_str)
            .filter(|name| !name.starts_with("mcp-")),
    ) {
        headers.remove(name);
    }
    headers
}

/// How a request ends if the server's answer does not come.
type Unanswered = (Outcome, &'static str);

const LOST: Unanswered = (
    Outcome::Unknown,
    "the connection to the server ended before its answer",
);

impl Gateway {
    pub(super) async fn relay(&self, exchange: Exchange, mut responder: Responder) {
        let (link, id) = (
            exchange.link.clone(),
            exchange
                .message
                .given("id")
                .filter(|_| exchange.message.get("method").is_some())
                .cloned(),
        );
        let ended = self.pass(exchange, &mut responder).await;
        let Some((outcome, why)) = ended else { return };
        match id.and_then(|id| block_in_place(|| self.proxy.abandon(&link, &id, outcome, why))) {
            Some(reply) => responder.reply(reply).await,
            None => responder.whole(http::plain(502, why)),
        }
    }

    /// `None` if the answer may yet come on a resumed stream.
    async fn pass(
        &self,
        Exchange {
            method,
            headers,
            body,
            link,
            message,
        }: Exchange,
        responder: &mut Responder,
    ) -> Option<Unanswered> {
        // In the modern era a client cancels by going away. Before, a call went on without it.
        let outlives_client =
            message.str("method") == Some("tools/call") && !frame::is_modern(&message);
        let response = tokio::select! {
            response = self.upstream.send(method.clone(), end_to_end(headers), body) => response,
            () = responder.gone(), if !outlives_client => return Some(LOST),
        };
        let (mut head, mut body) = match response {
            Ok(response) => response.into_parts(),
            Err(error) => {
                let ended = if error.is_connect() {
                    (Outcome::Failed, "the server cannot be reached")
                } else {
                    LOST
                };
                log::error(&format!("{}: {}", ended.1, root_cause(error)));
                return Some(ended);
            }
        };
        head.headers = end_to_end(head.headers);
        if let Some(session) = single(&head.headers, headers::SESSION)
            .filter(|_| message.str("method") == Some("initialize"))
        {
            self.link(Some(session)).inherit_capabilities(&link);
        }
        let ends_session = head.status == StatusCode::NOT_FOUND
            || method == Method::DELETE && head.status.is_success();
        if is_event_stream(&head.headers) && !head.headers.contains_key(CONTENT_ENCODING) {
            responder.stream(Some(head));
            let awaited = message.get("id").filter(|_| outlives_client);
            return self.pass_events(&link, body, awaited, responder).await;
        }
        // Some servers send this endless answer as plain lines, and it holds nothing to judge.
        if message.str("method") == Some("subscriptions/listen") && head.status.is_success() {
            responder.stream(Some(head));
            while let Some(Ok(frame)) =
                tokio::select! { frame = body.frame() => frame, () = responder.gone() => None }
            {
                responder.send(frame.into_data().unwrap_or_default()).await;
            }
            message.get("id").and_then(|id| link.close(id));
            return None;
        }
        let Ok(text) = Limited::new(body, MAX_ANSWER_BYTES)
            .collect()
            .await
            .map(|it| it.to_bytes())
        else {
            return Some(LOST);
        };
        let read = block_in_place(|| self.proxy.inspect(&link, &text));
        let is_json = read.is_ok();
        let text = read.ok().flatten().map_or(text, Bytes::from);
        let outcome = if head.status.is_client_error() || head.status.is_redirection() {
            Outcome::Failed
        } else {
            Outcome::Unknown
        };
        // The call is settled before its client hears, or the client's next call could find it still running.
        let unanswered = message
            .given("id")
            .filter(|_| message.get("method").is_some());
        let own = unanswered.and_then(|id| {
            block_in_place(|| {
                self.proxy
                    .abandon(&link, id, outcome, "the server did not answer the request")
            })
        });
        if ends_session {
            block_in_place(|| self.end_session(&link));
        }
        match (&responder, own) {
            (Responder::Streaming(_), Some(reply)) => responder.reply(reply).await,
            (Responder::Streaming(_), None) if is_json => {
                responder.send(sse::message(&one_line(&text))).await
            }
            _ => responder.whole(Response::from_parts(head, http::whole(text))),
        }
        None
    }

    /// `awaited` is a call whose answer is read even if the client goes away.
    async fn pass_events(
        &self,
        link: &Link,
        mut body: Incoming,
        awaited: Option<&Json>,
        responder: &mut Responder,
    ) -> Option<Unanswered> {
        let (mut splitter, mut is_resumable) = (sse::Splitter::default(), false);
        while splitter.unfinished_bytes() <= MAX_ANSWER_BYTES {
            let frame = tokio::select! {
                frame = body.frame() => frame,
                () = responder.gone(), if !awaited.is_some_and(|id| link.awaits(id)) => break,
            };
            let Some(Ok(frame)) = frame else { break };
            for event in splitter.feed(&frame.into_data().unwrap_or_default()) {
                is_resumable |= event.has_id() && !link.name.is_empty();
                let rewritten = block_in_place(|| self.proxy.inspect(link, &event.data()))
                    .ok()
                    .flatten();
                responder
                    .send(
                        rewritten
                            .map(|line| event.with_data(&line))
                            .unwrap_or_else(|| event.0.into()),
                    )
                    .await;
            }
        }
        Some(LOST).filter(|_| !is_resumable)
    }
}

/// In JSON a line break is only ever space.
fn one_line(json: &[u8]) -> Vec<u8> {
    json.iter()
        .copied()
        .filter(|byte| !matches!(byte, b'\r' | b'\n'))
        .chain(*b"\n")
        .collect()
}
