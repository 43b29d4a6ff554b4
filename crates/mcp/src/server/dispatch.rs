//! Telling what a message asks of the server, in the same way for every transport.

use std::{sync::Arc, time::Instant};

use assay_engine::{json::Json, object};

use super::{call::ToolCall, catalog};
use crate::frame::{
    self, CAPABILITIES_KEY, INVALID_PARAMS, INVALID_REQUEST, Reply, UNSUPPORTED_VERSION,
    Unreadable, VERSION_KEY, VERSIONS,
};

/// What a transport is to do about a message.
pub(super) enum Action {
    /// Send this reply.
    Reply(Reply),
    /// Evaluate this call within its deadline, and reply with the result.
    Evaluate(Arc<ToolCall>),
    /// Send nothing, since the message is a notification or a response.
    Ignore,
}

/// Decides what to do about a message. `header_version` is HTTP's `MCP-Protocol-Version`.
pub(super) fn dispatch(
    message: &Result<Json, Box<Unreadable>>,
    header_version: Option<&str>,
    started: Instant,
) -> Action {
    let message = match message {
        Ok(message) => message,
        Err(unreadable) => return dispatch_unreadable(unreadable, started),
    };
    if needs_no_reply(message) {
        return Action::Ignore;
    }
    let id = message.get("id").filter(|id| frame::is_id(id));
    let (Some(id), Some(method), Some("2.0")) = (id, message.str("method"), message.str("jsonrpc"))
    else {
        let text = "expected one JSON-RPC 2.0 request";
        return Action::Reply(Reply::error(id, INVALID_REQUEST, text));
    };

    let modern_header = header_version.filter(|version| !frame::is_legacy(version));
    let is_modern =
        frame::is_modern(message) || modern_header.is_some() || method == "server/discover";
    if is_modern && let Err(reply) = check_meta(id, message, modern_header) {
        return Action::Reply(reply);
    }
    let params = frame::params(message);
    if method != "tools/call" {
        return Action::Reply(catalog::reply(id, method, params, is_modern));
    }
    Action::Evaluate(Arc::new(ToolCall {
        started,
        id: id.clone(),
        is_modern,
        params: Ok(params.clone()),
    }))
}

/// A tool call that breaks a limit fails like any other, so that it is audited and the model sees
/// why.
fn dispatch_unreadable(unreadable: &Unreadable, started: Instant) -> Action {
    if unreadable.envelope.is_tool_call()
        && let Some(id) = unreadable.envelope.id()
        && let Some(failure) = unreadable.failure
    {
        return Action::Evaluate(Arc::new(ToolCall {
            started,
            id: id.clone(),
            // Its era is unknown, and legacy clients ignore the extra key.
            is_modern: true,
            params: Err(failure),
        }));
    }
    Action::Reply(unreadable.reply())
}

/// Whether the message is a notification or a response.
fn needs_no_reply(message: &Json) -> bool {
    if message.str("method").is_some() {
        message.get("id").is_none()
    } else {
        message.get("result").is_some() || message.get("error").is_some()
    }
}

/// Checks that a modern request names a supported version, and its client's capabilities.
fn check_meta(id: &Json, message: &Json, header_version: Option<&str>) -> Result<(), Reply> {
    let version = frame::meta(message, VERSION_KEY).and_then(Json::as_str);
    if let Some(requested) = version.or(header_version)
        && !VERSIONS.contains(&requested)
    {
        let data = object! { "supported" => Json::list(VERSIONS), "requested" => requested };
        return Err(Reply::error_with(
            Some(id),
            UNSUPPORTED_VERSION,
            "Unsupported protocol version",
            Some(data),
        ));
    }
    let capabilities = frame::meta(message, CAPABILITIES_KEY).and_then(Json::as_object);
    if version.is_none() || capabilities.is_none() {
        let text = "`_meta` must hold the protocol version and the client's capabilities";
        return Err(Reply::error(Some(id), INVALID_PARAMS, text));
    }
    Ok(())
}
