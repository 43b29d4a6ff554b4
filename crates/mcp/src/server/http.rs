//! The server over HTTP: MCP at `/mcp`, and bare payloads at `/tools/call` for callers without an
//! MCP client.
//!
//! Calls are evaluated on blocking threads, so that a request can time out while one is stuck.

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use assay_engine::json::Json;
use assay_runtime::Failure;
use hyper::{HeaderMap, Method, Request, body::Incoming};

use super::{
    Server,
    call::{ToolCall, ToolResult},
    dispatch::{Action, dispatch},
};
use crate::{
    frame::{self, Reply, Unreadable},
    http::{self, Response, headers},
    lifecycle,
};

/// A bare call has no id, so it gets a number for the audit log.
static NEXT_BARE_ID: AtomicUsize = AtomicUsize::new(1);

const NOT_JSON: Failure =
    Failure::InvalidRequest("the body must be JSON, with `name` and `arguments`");

/// Serves until a signal says to stop.
pub(super) fn serve(server: Arc<Server>, address: SocketAddr) -> io::Result<()> {
    let grace = server.timeout;
    let route = move |request| server.clone().route(request);
    lifecycle::on_all_cores(http::serve(address, grace, route))
}

impl Server {
    async fn route(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let is_mcp = match head.uri.path().trim_end_matches('/') {
            "/mcp" => true,
            "/tools/call" => false,
            _ => return http::plain(404, "not found"),
        };
        if head.method != Method::POST {
            return http::post_only();
        }
        let Some(text) = http::read_message(body).await else {
            return http::plain(408, "the request did not arrive");
        };
        let started = Instant::now();
        let message = text.and_then(|text| http::unless_large(text.len(), || frame::parse(&text)));
        if is_mcp {
            self.answer_mcp(&head.headers, message, started).await
        } else {
            self.answer_bare_call(message, started).await
        }
    }

    async fn answer_mcp(
        self: &Arc<Self>,
        headers: &HeaderMap,
        message: Result<Json, Box<Unreadable>>,
        started: Instant,
    ) -> Response {
        if let Ok(message) = &message
            && let Err(reply) = headers::check(headers, message)
        {
            return http::json(reply);
        }
        match dispatch(&message, headers::version(headers), started) {
            Action::Ignore => http::plain(202, ""),
            Action::Reply(reply) => http::json(reply),
            Action::Evaluate(call) => {
                let result = self.result_by_deadline(&call).await;
                http::json(call.reply(&result))
            }
        }
    }

    /// The body is the `params` of a `tools/call`, and the response is the payload alone.
    async fn answer_bare_call(
        self: &Arc<Self>,
        body: Result<Json, Box<Unreadable>>,
        started: Instant,
    ) -> Response {
        let call = Arc::new(ToolCall {
            started,
            id: NEXT_BARE_ID.fetch_add(1, Relaxed).into(),
            is_modern: false,
            params: body.map_err(|unreadable| unreadable.failure.unwrap_or(NOT_JSON)),
        });
        let result = self.result_by_deadline(&call).await;
        http::json(Reply {
            status: result.failure.map_or(200, Failure::status),
            line: frame::line(&result.payload),
        })
    }

    async fn result_by_deadline(self: &Arc<Self>, call: &Arc<ToolCall>) -> ToolResult {
        let evaluation = tokio::task::spawn_blocking({
            let server = self.clone();
            let call = call.clone();
            move || server.evaluate(&call)
        });
        let deadline = call.started + self.timeout;
        let answer = match tokio::time::timeout_at(deadline.into(), evaluation).await {
            Ok(Ok(answer)) => answer,
            Ok(Err(_panicked)) => Err(Failure::Internal),
            Err(_elapsed) => Err(Failure::Timeout),
        };
        self.conclude(call, answer)
    }
}
