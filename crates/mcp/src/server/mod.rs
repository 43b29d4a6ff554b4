//! The advisory MCP server. It keeps no state: callers bring their history.

mod catalog;
mod http;
mod stdio;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{
    json::{Json, write_string},
    object,
};
use assay_runtime::{
    Failure,
    advisory::{Answer, Tool},
    audit::Audit,
    fail_closed,
    policy_files::LivePolicy,
};

use crate::frame::{
    self, CAPABILITIES_KEY, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, Reply, Unreadable,
    VERSION_KEY, VERSIONS,
};

pub struct Server {
    pub policy: LivePolicy,
    pub timeout: Duration,
}

/// What a message asks of the server.
enum Task {
    Reply(Reply),
    Call(Arc<ToolCall>),
    Nothing,
}

struct ToolCall {
    started: Instant,
    id: Json,
    is_modern: bool,
    /// An error if the message could not be read.
    params: Result<Json, Failure>,
}

impl ToolCall {
    fn tool(&self) -> Result<Tool, Failure> {
        let name = self
            .params
            .as_ref()
            .map_err(|failure| *failure)?
            .str("name");
        Tool::named(name.ok_or(Failure::InvalidRequest("`name` must be the name of a tool"))?)
    }

    fn arguments(&self) -> Option<&Json> {
        self.params.as_ref().ok()?.get("arguments")
    }

    /// Written by hand, so that the payload is serialized once for its two places.
    fn reply(&self, (payload, failure): (Json, Option<Failure>)) -> Reply {
        let (text, mut line) = (payload.to_text(), Vec::with_capacity(1024));
        line.extend(br#"{"jsonrpc":"2.0","id":"#);
        self.id.write(&mut line);
        line.extend(br#","result":{"content":[{"type":"text","text":"#);
        write_string(&text, &mut line);
        let kind = if self.is_modern {
            r#","resultType":"complete""#
        } else {
            ""
        };
        for part in [
            r#"}],"structuredContent":"#,
            &text,
            r#","isError":"#,
            if failure.is_some() { "true" } else { "false" },
            kind,
            "}}\n",
        ] {
            line.extend(part.as_bytes());
        }
        Reply { status: 200, line }
    }
}

impl Server {
    /// Serves HTTP on `address`, or stdio without one, until the input ends or a signal says to stop.
    pub fn run(self, address: Option<SocketAddr>) -> io::Result<()> {
        match address {
            Some(address) => http::serve(Arc::new(self), address),
            None => stdio::serve(self),
        }
    }

    fn evaluate(&self, call: &ToolCall) -> Result<Answer, Failure> {
        let deadline = call.started + self.timeout;
        let answer = fail_closed(deadline, |meter| {
            call.tool()?.answer(
                self.policy.get(),
                call.arguments().unwrap_or(&Json::Null),
                meter,
            )
        })?;
        if Instant::now() < deadline {
            Ok(answer)
        } else {
            Err(Failure::Timeout)
        }
    }

    /// Audits the call, and gives its payload.
    fn conclude(
        &self,
        call: &ToolCall,
        answer: Result<Answer, Failure>,
    ) -> (Json, Option<Failure>) {
        let target = call
            .arguments()
            .and_then(|it| it.str("target_tool").or(it.str("candidate_tool")));
        let policy = answer
            .as_ref()
            .map_or_else(|_| self.policy.get(), |answer| answer.policy.clone());
        let tool = call.tool().map_or("unknown", Tool::name);
        let audit = Audit {
            started: call.started,
            request_id: Some(&call.id),
            tool,
            target_tool: target,
            policy: &policy,
        };
        audit.write(
            answer
                .as_ref()
                .map(Answer::conclusion)
                .map_err(|failure| *failure),
        );
        answer.map_or_else(
            |failure| (failure.payload(), Some(failure)),
            |answer| (answer.payload, None),
        )
    }
}

/// `header_version` is HTTP's `MCP-Protocol-Version`.
fn interpret(
    message: Result<&Json, &Unreadable>,
    header_version: Option<&str>,
    started: Instant,
) -> Task {
    let message = match message {
        Ok(message) => message,
        Err(Unreadable {
            envelope,
            failure: Some(failure),
        }) if let Some(id) = envelope.id().filter(|_| envelope.is_tool_call()) => {
            // Its era is unknown, and older clients ignore the extra key.
            return Task::Call(Arc::new(ToolCall {
                started,
                id: id.clone(),
                is_modern: true,
                params: Err(*failure),
            }));
        }
        Err(unreadable) => return Task::Reply(unreadable.reply()),
    };
    let id = message.get("id").filter(|id| frame::is_id(id));
    let (id, method) = match (id, message.str("method")) {
        (Some(id), Some(method)) if message.str("jsonrpc") == Some("2.0") => (id, method),
        (None, Some(_)) if message.get("id").is_none() => return Task::Nothing,
        (_, None) if message.get("result").or(message.get("error")).is_some() => {
            return Task::Nothing;
        }
        _ => {
            return Task::Reply(Reply::error(
                id,
                INVALID_REQUEST,
                "expected one JSON-RPC 2.0 request",
            ));
        }
    };
    let by_header = header_version.filter(|version| !frame::is_legacy(version));
    let is_modern = frame::is_modern(message) || by_header.is_some() || method == "server/discover";
    if is_modern && let Err(reply) = check_meta(id, message, by_header) {
        return Task::Reply(reply);
    }
    let params = frame::params(message);
    if method == "tools/call" {
        return Task::Call(Arc::new(ToolCall {
            started,
            id: id.clone(),
            is_modern,
            params: Ok(params.clone()),
        }));
    }
    Task::Reply(match catalog::describe(method, params, is_modern) {
        Some(Ok(result)) => Reply::result(id, result),
        Some(Err((code, message, data))) => Reply {
            status: 200,
            ..Reply::error_with(Some(id), code, message, data)
        },
        None => Reply {
            status: if is_modern { 404 } else { 200 },
            ..Reply::error(Some(id), METHOD_NOT_FOUND, "Method not found")
        },
    })
}

fn check_meta(id: &Json, message: &Json, header_version: Option<&str>) -> Result<(), Reply> {
    let version = frame::meta(message, VERSION_KEY).and_then(Json::as_str);
    if let Some(requested) = version
        .or(header_version)
        .filter(|it| !VERSIONS.contains(it))
    {
        let data = object! { "supported" => Json::list(VERSIONS), "requested" => requested };
        return Err(Reply::error_with(
            Some(id),
            frame::UNSUPPORTED_VERSION,
            "Unsupported protocol version",
            Some(data),
        ));
    }
    match version
        .and(frame::meta(message, CAPABILITIES_KEY))
        .and_then(Json::as_object)
    {
        Some(_) => Ok(()),
        None => Err(Reply::error(
            Some(id),
            INVALID_PARAMS,
            "`_meta` must hold the protocol version and the client's capabilities",
        )),
    }
}

#[cfg(fuzzing)]
impl Server {
    pub fn reply_to(&self, line: &[u8]) -> Option<Vec<u8>> {
        match interpret(
            frame::parse(line).as_ref().map_err(|it| &**it),
            None,
            Instant::now(),
        ) {
            Task::Reply(reply) => Some(reply.line),
            Task::Call(call) => Some(call.reply(self.conclude(&call, self.evaluate(&call))).line),
            Task::Nothing => None,
        }
    }
}
