//! The server over HTTP: MCP at `/mcp`, and bare payloads at `/tools/call`.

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
use hyper::{Method, Request, body::Incoming};

use super::{Server, Task, ToolCall, interpret};
use crate::{
    frame::{self, Reply},
    http::{self, Response, headers},
};

pub(super) fn serve(server: Arc<Server>, address: SocketAddr) -> io::Result<()> {
    crate::lifecycle::on_all_cores(http::serve(address, server.timeout, move |request| {
        server.clone().route(request)
    }))
}

impl Server {
    async fn route(self: Arc<Self>, request: Request<Incoming>) -> Response {
        let (head, body) = request.into_parts();
        let is_mcp = match (head.uri.path().trim_end_matches('/'), &head.method) {
            ("/mcp", &Method::POST) => true,
            ("/tools/call", &Method::POST) => false,
            ("/mcp" | "/tools/call", _) => return http::post_only(),
            _ => return http::plain(404, "not found"),
        };
        let Some(text) = http::read_message(body).await else {
            return http::plain(408, "the request did not arrive");
        };
        let started = Instant::now();
        let message = text.and_then(|text| http::unless_large(text.len(), || frame::parse(&text)));
        if !is_mcp {
            static REQUESTS: AtomicUsize = AtomicUsize::new(1);
            let params = message.map_err(|it| {
                it.failure.unwrap_or(Failure::InvalidRequest(
                    "the body must be JSON, with `name` and `arguments`",
                ))
            });
            let call = Arc::new(ToolCall {
                started,
                id: REQUESTS.fetch_add(1, Relaxed).into(),
                is_modern: false,
                params,
            });
            let (payload, failure) = self.call(&call).await;
            return http::json(Reply {
                status: failure.map_or(200, Failure::status),
                line: frame::line(&payload),
            });
        }
        if let Ok(message) = &message
            && let Err(reply) = headers::check(&head.headers, message)
        {
            return http::json(reply);
        }
        match interpret(
            message.as_ref().map_err(|it| &**it),
            headers::version(&head.headers),
            started,
        ) {
            Task::Nothing => http::plain(202, ""),
            Task::Reply(reply) => http::json(reply),
            Task::Call(call) => http::json(call.reply(self.call(&call).await)),
        }
    }

    async fn call(self: &Arc<Self>, call: &Arc<ToolCall>) -> (Json, Option<Failure>) {
        let (server, work) = (self.clone(), call.clone());
        let deciding = tokio::task::spawn_blocking(move || server.evaluate(&work));
        let answer =
            match tokio::time::timeout_at((call.started + self.timeout).into(), deciding).await {
                Ok(answer) => answer.unwrap_or(Err(Failure::Internal)),
                Err(_) => Err(Failure::Timeout),
            };
        self.conclude(call, answer)
    }
}
