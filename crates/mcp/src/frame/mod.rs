//! JSON-RPC messages as MCP uses them, in both eras of the protocol.
//!
//! A *legacy* client agrees on a version once, in the `initialize` handshake. A *modern* client
//! makes no handshake, and names its version and capabilities in the `_meta` of each request.

mod read;
mod write;

use assay_engine::json::Json;
pub(crate) use read::{Line, MAX_MESSAGE_BYTES, Unreadable, parse, parse_answer, read_line};
pub(crate) use write::{
    HEADER_MISMATCH, INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND,
    RESOURCE_NOT_FOUND, Reply, UNSUPPORTED_VERSION, bare_answer, line, one_line, request,
    text_block,
};

pub(crate) use crate::envelope::is_id;

/// The version without a handshake, in which each request names its version.
pub(crate) const MODERN: &str = "2026-07-28";
/// The last version with a handshake.
pub(crate) const LATEST_LEGACY: &str = "2025-11-25";
/// Every version that Assay speaks, newest first.
pub(crate) const VERSIONS: [&str; 5] = [
    MODERN,
    LATEST_LEGACY,
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
];

/// The key in `_meta` under which a modern request names its version.
pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
/// The key in `_meta` under which a modern request lists what its client can do.
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";
/// The key in `_meta` under which a notification names the request that subscribed to it.
pub(crate) const SUBSCRIPTION_KEY: &str = "io.modelcontextprotocol/subscriptionId";

/// The parameters of a request, or null if it has none.
pub(crate) fn params(message: &Json) -> &Json {
    message.get("params").unwrap_or(&Json::Null)
}

/// What a request has under `key` in its `_meta`.
pub(crate) fn meta<'a>(message: &'a Json, key: &str) -> Option<&'a Json> {
    params(message).get("_meta")?.get(key)
}

/// Whether this is a known version with a handshake.
pub(crate) fn is_legacy(version: &str) -> bool {
    version != MODERN && VERSIONS.contains(&version)
}

/// Whether the request names a version that has no handshake.
pub(crate) fn is_modern(message: &Json) -> bool {
    match meta(message, VERSION_KEY) {
        Some(version) => !version.as_str().is_some_and(is_legacy),
        None => false,
    }
}

/// Whether `message` has a `result` or an `error`, as a response does.
pub(crate) fn has_result_or_error(message: &Json) -> bool {
    message.get("result").is_some() || message.get("error").is_some()
}

/// Whether `message` answers `request`. The other side's own requests may have the same id.
pub(crate) fn is_response_to(message: &Json, request: &Json) -> bool {
    message.get("id") == request.get("id") && message.get("method").is_none()
}
