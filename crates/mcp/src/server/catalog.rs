//! What the server says of itself: the reply to every method but `tools/call`.
//!
//! The server has only tools. But many clients list prompts and resources unasked, and show an
//! error where they get no list, so those are offered as empty.

use assay_engine::{json::Json, object};

use super::definitions;
use crate::frame::{
    self, INVALID_PARAMS, LATEST_LEGACY, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, Reply, VERSIONS,
};

const INSTRUCTIONS: &str = "Before you call a tool that changes something, ask assay_policy_decide \
    with the tool's name, its arguments and the calls you have made so far. Go ahead only if \
    `allowed` is true. If the answer has `fixed_args`, those arguments would pass. If it has \
    `next_calls`, make those calls in order and ask again. If `decision` is `ask`, get a person's \
    approval. An error is never permission.";

/// How long a modern client may keep a list: an hour.
const CACHE_MILLIS: usize = 3_600_000;

/// Replies to a request for any method but `tools/call`.
pub(super) fn reply(id: &Json, method: &str, params: &Json, is_modern: bool) -> Reply {
    let Some(result) = result(method, params, is_modern) else {
        return not_found(id, method, params, is_modern);
    };
    if !is_modern {
        return Reply::result(id, result);
    }
    let is_cacheable = method == "server/discover" || method.ends_with("/list");
    Reply::result(id, with_modern_members(&result, is_cacheable))
}

/// `None` for a method that has no result here.
fn result(method: &str, params: &Json, is_modern: bool) -> Option<Json> {
    let empty = || Json::Array([].into());
    let result = match method {
        "initialize" if !is_modern => initialize(params),
        "ping" | "logging/setLevel" if !is_modern => object! {},
        "server/discover" => object! {
            "supportedVersions" => Json::list(VERSIONS),
            "capabilities" => capabilities(),
            "instructions" => INSTRUCTIONS,
        },
        "tools/list" => object! { "tools" => definitions::all() },
        "prompts/list" => object! { "prompts" => empty() },
        "resources/list" => object! { "resources" => empty() },
        "resources/templates/list" => object! { "resourceTemplates" => empty() },
        "completion/complete" => object! { "completion" => object! { "values" => empty() } },
        _ => return None,
    };
    Some(result)
}

/// The error for a prompt, a resource or a method that does not exist.
fn not_found(id: &Json, method: &str, params: &Json, is_modern: bool) -> Reply {
    let id = Some(id);
    // Only an unknown method has an HTTP status of its own, and only in the modern era.
    let mut status = 200;
    let error = match method {
        "prompts/get" => Reply::error(id, INVALID_PARAMS, "Prompt not found"),
        "resources/read" => {
            let code = if is_modern {
                INVALID_PARAMS
            } else {
                RESOURCE_NOT_FOUND
            };
            let data = object! { "uri" => params.get("uri") };
            Reply::error_with(id, code, "Resource not found", Some(data))
        }
        _ => {
            if is_modern {
                status = 404;
            }
            Reply::error(id, METHOD_NOT_FOUND, "Method not found")
        }
    };
    Reply { status, ..error }
}

fn initialize(params: &Json) -> Json {
    let version = match params.str("protocolVersion") {
        Some(requested) if frame::is_legacy(requested) => requested,
        _ => LATEST_LEGACY,
    };
    object! {
        "protocolVersion" => version,
        "capabilities" => capabilities().with("logging", object! {}),
        "serverInfo" => server_info(),
        "instructions" => INSTRUCTIONS,
    }
}

fn with_modern_members(result: &Json, is_cacheable: bool) -> Json {
    let modern = object! {
        "resultType" => "complete",
        "ttlMs" => is_cacheable.then_some(CACHE_MILLIS),
        "cacheScope" => is_cacheable.then_some("public"),
        "_meta" => object! { "io.modelcontextprotocol/serverInfo" => server_info() },
    };
    let members = result.members().iter().chain(modern.members());
    members.cloned().collect()
}

fn capabilities() -> Json {
    object! {
        "tools" => object! {},
        "prompts" => object! {},
        "resources" => object! {},
        "completions" => object! {},
    }
}

fn server_info() -> Json {
    object! { "name" => "assay", "title" => "Assay", "version" => env!("CARGO_PKG_VERSION") }
}
