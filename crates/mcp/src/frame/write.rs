//! Building messages. Each is written as one line, which suits stdio and HTTP alike.

use assay_engine::{json::Json, object};

/// JSON-RPC's code for text that is not JSON.
pub(super) const PARSE_ERROR: i64 = -32700;
/// JSON-RPC's code for JSON that is not a request.
pub(crate) const INVALID_REQUEST: i64 = -32600;
/// JSON-RPC's code for an unknown method.
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
/// JSON-RPC's code for parameters that do not suit the method.
pub(crate) const INVALID_PARAMS: i64 = -32602;
/// JSON-RPC's code for a fault on the answering side.
pub(crate) const INTERNAL_ERROR: i64 = -32603;
/// MCP's code for an unknown resource, in the legacy era only.
pub(crate) const RESOURCE_NOT_FOUND: i64 = -32002;
/// MCP's code for an HTTP header that disagrees with the body.
pub(crate) const HEADER_MISMATCH: i64 = -32020;
/// MCP's code for a version of the protocol that is not spoken here.
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

/// A block of text for the `content` of a tool's result.
pub(crate) fn text_block(text: impl Into<Json>) -> Json {
    object! { "type" => "text", "text" => text.into() }
}

/// A JSON-RPC request.
pub(crate) fn request(id: impl Into<Json>, method: &str, params: Json) -> Json {
    object! { "jsonrpc" => "2.0", "id" => id.into(), "method" => method, "params" => params }
}

/// The answer of a client that offers nothing to a request of its server. `None` if `message` is
/// no request.
pub(crate) fn bare_answer(message: &Json) -> Option<Vec<u8>> {
    let id = message.given("id")?;
    let reply = match message.str("method")? {
        "ping" => Reply::result(id, object! {}),
        _ => Reply::error(Some(id), METHOD_NOT_FOUND, "Method not found"),
    };
    Some(reply.line)
}

/// The text of a message, with a line break at its end.
pub(crate) fn line(message: &Json) -> Vec<u8> {
    let mut line = Vec::with_capacity(512);
    message.write(&mut line);
    line.push(b'\n');
    line
}

/// JSON text as one line. In JSON a line break is only ever space.
pub(crate) fn one_line(json: &[u8]) -> Vec<u8> {
    let mut line = json.to_vec();
    line.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    line.push(b'\n');
    line
}

/// A message as one line of text, with the status that it has over HTTP.
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) line: Vec<u8>,
}

impl Reply {
    /// The result of the request with this id.
    pub(crate) fn result(id: &Json, result: Json) -> Reply {
        Reply {
            status: 200,
            line: line(&object! { "jsonrpc" => "2.0", "id" => id, "result" => result }),
        }
    }

    /// An error with status 400. `id` is `None` where the request's id is not known.
    pub(crate) fn error(id: Option<&Json>, code: i64, message: &str) -> Reply {
        Reply::error_with(id, code, message, None)
    }

    /// Like [`Reply::error`], with `data` for the client's program.
    pub(crate) fn error_with(
        id: Option<&Json>,
        code: i64,
        message: &str,
        data: Option<Json>,
    ) -> Reply {
        let response = object! {
            "jsonrpc" => "2.0",
            "id" => id.unwrap_or(&Json::Null),
            "error" => object! { "code" => code, "message" => message, "data" => data },
        };
        Reply {
            status: 400,
            line: line(&response),
        }
    }
}
