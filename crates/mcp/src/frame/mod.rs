//! JSON-RPC messages as MCP uses them, in both eras of the protocol.

use std::io::{self, BufRead, Read};

use assay_engine::{
    json::{Json, ParseErrorKind},
    object,
};
use assay_runtime::Failure;

use crate::envelope::Envelope;
pub(crate) use crate::envelope::is_id;

pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// The revision without a handshake, in which each request names its version.
pub(crate) const MODERN: &str = "2026-07-28";
pub(crate) const LATEST_LEGACY: &str = "2025-11-25";
pub(crate) const VERSIONS: [&str; 5] = [
    MODERN,
    LATEST_LEGACY,
    "2025-06-18",
    "2025-03-26",
    "2024-11-05",
];

pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

pub(crate) const PARSE_ERROR: i64 = -32700;
pub(crate) const INVALID_REQUEST: i64 = -32600;
pub(crate) const METHOD_NOT_FOUND: i64 = -32601;
pub(crate) const INVALID_PARAMS: i64 = -32602;
pub(crate) const INTERNAL_ERROR: i64 = -32603;
pub(crate) const HEADER_MISMATCH: i64 = -32020;
pub(crate) const UNSUPPORTED_VERSION: i64 = -32022;

/// A message that could not be read, with what could be found of it.
pub(crate) struct Unreadable {
    pub(crate) envelope: Envelope,
    /// How a tool call fails for it. `None` if it is not JSON at all.
    pub(crate) failure: Option<Failure>,
}

impl Unreadable {
    pub(crate) fn reply(&self) -> Reply {
        let (code, message) = match self.failure {
            Some(Failure::InvalidRequest(hint) | Failure::Limit(hint)) => (INVALID_REQUEST, hint),
            _ => (PARSE_ERROR, "the message is not valid JSON"),
        };
        Reply {
            status: self.failure.map_or(400, Failure::status),
            ..Reply::error(self.envelope.id(), code, message)
        }
    }
}

pub(crate) fn parse(text: &[u8]) -> Result<Json, Box<Unreadable>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    Json::parse(text).map_err(|error| {
        let failure = match error.kind {
            ParseErrorKind::Syntax(_) => None,
            ParseErrorKind::RepeatedKey(_) => {
                Some(Failure::InvalidRequest("an object repeats a key"))
            }
            ParseErrorKind::TooDeep => Some(Failure::TOO_DEEP),
        };
        Box::new(Unreadable {
            envelope: Envelope::of(text),
            failure,
        })
    })
}

pub(crate) enum Line {
    /// The buffer holds it, with its line break.
    Whole,
    TooLong(Box<Unreadable>),
    End,
}

/// Reads the next line that is not blank. Of one over `limit`, only the envelope is kept.
pub(crate) fn read_line(
    input: &mut impl BufRead,
    buffer: &mut Vec<u8>,
    limit: usize,
) -> io::Result<Line> {
    const KEPT_CAPACITY: usize = 1 << 20;
    loop {
        buffer.clear();
        buffer.shrink_to(KEPT_CAPACITY);
        if input.take(limit as u64 + 1).read_until(b'\n', buffer)? == 0 {
            return Ok(Line::End);
        }
        if buffer.len() > limit && !buffer.ends_with(b"\n") {
            let mut envelope = Envelope::default();
            loop {
                envelope.feed(buffer);
                let is_over = buffer.is_empty() || buffer.ends_with(b"\n");
                buffer.clear();
                if is_over {
                    return Ok(Line::TooLong(Box::new(Unreadable {
                        envelope,
                        failure: Some(Failure::TOO_LARGE),
                    })));
                }
                input.take(KEPT_CAPACITY as u64).read_until(b'\n', buffer)?;
            }
        }
        if !buffer.trim_ascii().is_empty() {
            buffer.extend((!buffer.ends_with(b"\n")).then_some(b'\n'));
            return Ok(Line::Whole);
        }
    }
}

pub(crate) fn params(message: &Json) -> &Json {
    message.get("params").unwrap_or(&Json::Null)
}

pub(crate) fn meta<'a>(message: &'a Json, key: &str) -> Option<&'a Json> {
    params(message).get("_meta")?.get(key)
}

pub(crate) fn is_legacy(version: &str) -> bool {
    version != MODERN && VERSIONS.contains(&version)
}

/// Whether the request names a version that has no handshake.
pub(crate) fn is_modern(message: &Json) -> bool {
    meta(message, VERSION_KEY).is_some_and(|version| !version.as_str().is_some_and(is_legacy))
}

pub(crate) fn text_block(text: impl Into<Json>) -> Json {
    object! { "type" => "text", "text" => text.into() }
}

pub(crate) fn request(id: impl Into<Json>, method: &str, params: Json) -> Json {
    object! { "jsonrpc" => "2.0", "id" => id.into(), "method" => method, "params" => params }
}

/// A message as one line of text, with the status that it has over HTTP.
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) line: Vec<u8>,
}

pub(crate) fn line(message: &Json) -> Vec<u8> {
    let mut line = Vec::with_capacity(512);
    message.write(&mut line);
    line.push(b'\n');
    line
}

impl Reply {
    pub(crate) fn result(id: &Json, result: Json) -> Reply {
        Reply {
            status: 200,
            line: line(&object! { "jsonrpc" => "2.0", "id" => id, "result" => result }),
        }
    }

    pub(crate) fn error(id: Option<&Json>, code: i64, message: &str) -> Reply {
        Reply::error_with(id, code, message, None)
    }

    pub(crate) fn error_with(
        id: Option<&Json>,
        code: i64,
        message: &str,
        data: Option<Json>,
    ) -> Reply {
        let error = object! { "code" => code, "message" => message, "data" => data };
        Reply {
            status: 400,
            line: line(
                &object! { "jsonrpc" => "2.0", "id" => id.unwrap_or(&Json::Null), "error" => error },
            ),
        }
    }
}
