//! Passing on a response that comes in pieces, one message at a time.

use assay_engine::json::Json;
use assay_runtime::log::Reminder;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::{Method, body::Incoming};
use tokio::task::block_in_place;

use super::{
    Gateway,
    exchange::{CONNECTION_LOST, Ended, Exchange},
    responder::Responder,
};
use crate::{
    frame,
    http::{sse, upstream::MAX_ANSWER_BYTES},
    proxy::{answers::Inspection, tools},
};

static USE_STREAMABLE_HTTP: Reminder = Reminder::new(
    "the server speaks the HTTP+SSE transport of 2024-11-05, which would lead clients round the \
     proxy; give `--upstream` its Streamable HTTP endpoint",
);

impl Gateway {
    /// Passes on a stream of server-sent events.
    pub(super) async fn pass_events(
        &self,
        exchange: &Exchange,
        mut body: Incoming,
        responder: &mut Responder,
    ) -> Ended {
        let link = &exchange.link;
        let mut splitter = sse::Splitter::default();
        let mut tools_changed = self.proxy.tools_changed.subscribe();
        let mut is_resumable = false;
        while splitter.unfinished_bytes() <= MAX_ANSWER_BYTES {
            let frame = tokio::select! {
                frame = body.frame() => frame,
                Ok(()) = tools_changed.changed() => {
                    let reload = *tools_changed.borrow();
                    if let Some(news) = news_of_tools(exchange, reload) {
                        responder.send(sse::message(&frame::line(&news))).await;
                    }
                    continue;
                }
                () = exchange.until_unwanted(responder) => break,
            };
            let Some(Ok(frame)) = frame else { break };
            for event in splitter.feed(&frame.into_data().unwrap_or_default()) {
                if event.names_endpoint() {
                    USE_STREAMABLE_HTTP.write();
                    return CONNECTION_LOST;
                }
                is_resumable |= event.has_id() && !frame::is_modern(&exchange.message);
                match block_in_place(|| self.proxy.inspect(link, &event.data())) {
                    Inspection::Rewritten(line) => responder.send(event.with_data(&line)).await,
                    Inspection::Unchanged | Inspection::Foreign => {
                        responder.send(event.0.into()).await
                    }
                    Inspection::Withheld | Inspection::Own(_) => {}
                }
            }
        }
        if is_resumable {
            Ended::Resumable
        } else {
            CONNECTION_LOST
        }
    }

    /// Passes on a subscription that has one message a line, until either side ends it.
    pub(super) async fn pass_lines(
        &self,
        exchange: &Exchange,
        mut body: Incoming,
        responder: &mut Responder,
    ) {
        let mut unfinished = Vec::new();
        let mut tools_changed = self.proxy.tools_changed.subscribe();
        while unfinished.len() <= MAX_ANSWER_BYTES {
            let frame = tokio::select! {
                frame = body.frame() => frame,
                Ok(()) = tools_changed.changed() => {
                    let reload = *tools_changed.borrow();
                    if let Some(news) = news_of_tools(exchange, reload) {
                        responder.send(frame::line(&news).into()).await;
                    }
                    continue;
                }
                () = responder.gone() => break,
            };
            let Some(Ok(frame)) = frame else { break };
            let chunk = frame.into_data().unwrap_or_default();
            for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                unfinished.extend(piece);
                if piece.ends_with(b"\n") {
                    self.pass_line(exchange, std::mem::take(&mut unfinished), responder)
                        .await;
                }
            }
        }
        self.pass_line(exchange, unfinished, responder).await;
        if let Some(id) = exchange.request_id() {
            exchange.link.close(id);
        }
    }

    async fn pass_line(&self, exchange: &Exchange, line: Vec<u8>, responder: &mut Responder) {
        let passed = match block_in_place(|| self.proxy.inspect(&exchange.link, &line)) {
            Inspection::Rewritten(rewritten) => rewritten,
            Inspection::Unchanged | Inspection::Foreign => line,
            Inspection::Withheld | Inspection::Own(_) => return,
        };
        responder.send(Bytes::from(passed)).await;
    }
}

/// The notification of changed tools, if this stream is one on which the client listens for it.
fn news_of_tools(exchange: &Exchange, reload: usize) -> Option<Json> {
    if exchange.method == Method::GET {
        let is_news = exchange.link.is_news(reload);
        return is_news.then(|| tools::list_changed(None));
    }
    let id = exchange.request_id()?;
    exchange
        .link
        .tool_subscriptions()
        .contains(id)
        .then(|| tools::list_changed(Some(id)))
}
