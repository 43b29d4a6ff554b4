//! The headers of MCP, and which of a message's headers pass through a proxy.
//!
//! Some mirror parts of the body. A gateway may act on those while the policy judges the body, so the two must say the same.

use assay_engine::json::{Json, Number, Text};
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{
    HeaderMap,
    header::{CONNECTION, HeaderName, HeaderValue},
};

use crate::frame::{self, HEADER_MISMATCH, Reply, VERSION_KEY};

/// The header that names the version of the protocol.
pub(crate) const VERSION: &str = "mcp-protocol-version";
/// The header that names a session of the legacy era.
pub(crate) const SESSION: &str = "mcp-session-id";
/// The header that mirrors a request's method.
pub(crate) const METHOD: &str = "mcp-method";
/// The header that mirrors the name of a tool or a prompt, or the URI of a resource.
const NAME: &str = "mcp-name";
/// How the names of the headers that mirror arguments start.
const ARGUMENT_PREFIX: &str = "mcp-param-";

// Text that a header cannot hold stands in Base64 between these.
const BASE64_START: &str = "=?base64?";
const BASE64_END: &str = "?=";

/// These speak of one connection, or of a body that may change.
const HOP_HEADERS: [&str; 11] = [
    "accept-encoding",
    "connection",
    "content-length",
    "expect",
    "host",
    "keep-alive",
    "proxy-authorization",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Drops the headers that are not for the other end.
pub(crate) fn end_to_end(mut headers: HeaderMap) -> HeaderMap {
    let mut named = Vec::new();
    for value in headers.get_all(CONNECTION) {
        for name in value.to_str().unwrap_or_default().split(',') {
            named.push(name.trim().to_lowercase());
        }
    }
    for name in named {
        // These were checked against the body, and the server must see what was checked.
        if !name.starts_with("mcp-") {
            headers.remove(name);
        }
    }
    for name in HOP_HEADERS {
        headers.remove(name);
    }
    headers
}

/// The headers of a call, without those that are about that call alone.
pub(crate) fn for_another_request(of_call: &HeaderMap) -> HeaderMap {
    let mut headers = end_to_end(of_call.clone());
    for name in of_call.keys() {
        if name == NAME || name == METHOD || name.as_str().starts_with(ARGUMENT_PREFIX) {
            headers.remove(name);
        }
    }
    headers
}

/// The version that the headers name. It is empty if the header is not text.
pub(crate) fn version(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(VERSION)?;
    Some(value.to_str().unwrap_or_default())
}

/// Checks the headers for version, method and name. A modern request must have them; any other may.
pub(crate) fn check(headers: &HeaderMap, message: &Json) -> Result<(), Reply> {
    let Some(method) = message.get("method") else {
        return Ok(());
    };
    let comparison = HeaderCheck {
        headers,
        message,
        is_required: frame::is_modern(message) && message.get("id").is_some(),
    };
    if let Some(version) = frame::meta(message, VERSION_KEY) {
        comparison.compare(VERSION, Some(version))?;
    }
    comparison.compare(METHOD, Some(method))?;
    let params = frame::params(message);
    match method.as_str() {
        Some("tools/call" | "prompts/get") => comparison.compare(NAME, params.given("name")),
        Some("resources/read") => comparison.compare(NAME, params.given("uri")),
        _ => Ok(()),
    }
}

/// The headers and the body of one request.
struct HeaderCheck<'a> {
    headers: &'a HeaderMap,
    message: &'a Json,
    /// Whether a value in the body must have its header.
    is_required: bool,
}

impl HeaderCheck<'_> {
    /// Checks the header `name` against the `value` that the body has for it.
    fn compare(&self, name: &str, value: Option<&Json>) -> Result<(), Reply> {
        let mut given = self.headers.get_all(name).iter();
        let agrees = match given.next() {
            Some(header) => {
                given.next().is_none() && value.is_some_and(|value| mirrors(header, value))
            }
            None => value.is_none() || !self.is_required,
        };
        if agrees {
            return Ok(());
        }
        let text = format!("Header mismatch: `{name}` must be given once and match the body");
        Err(Reply::error(self.message.get("id"), HEADER_MISMATCH, &text))
    }
}

/// The arguments of a tool that headers mirror.
pub(crate) struct Mirrored(Vec<MirroredArgument>);

struct MirroredArgument {
    header: HeaderName,
    /// The keys that lead to the argument.
    path: Vec<Text>,
}

impl Mirrored {
    /// The arguments that a tool's schema marks with `x-mcp-header`, at any depth.
    pub(crate) fn of(schema: &Json) -> Mirrored {
        let properties = schema.get("properties").unwrap_or(&Json::Null);
        let mut arguments = Vec::new();
        for (key, property) in properties.members() {
            if let Some(name) = property.str("x-mcp-header")
                && let Ok(header) = HeaderName::try_from(format!("{ARGUMENT_PREFIX}{name}"))
            {
                let path = vec![key.clone()];
                arguments.push(MirroredArgument { header, path });
            }
            for mut nested in Mirrored::of(property).0 {
                nested.path.insert(0, key.clone());
                arguments.push(nested);
            }
        }
        Mirrored(arguments)
    }

    /// Guesses from a call, for a tool whose schema has not been seen. A header for which no
    /// argument is found is not ours to judge, and passes.
    pub(crate) fn guess(headers: &HeaderMap, message: &Json) -> Mirrored {
        let args = arguments(message).unwrap_or(&Json::Null);
        let mut guessed = Vec::new();
        for (header, value) in headers {
            if let Some(name) = header.as_str().strip_prefix(ARGUMENT_PREFIX)
                && let Some(path) = guess_path(args, name, value)
            {
                let header = header.clone();
                guessed.push(MirroredArgument { header, path });
            }
        }
        Mirrored(guessed)
    }

    /// Checks that the headers of a call say the same as its arguments.
    pub(crate) fn check(&self, headers: &HeaderMap, message: &Json) -> Result<(), Reply> {
        for argument in &self.0 {
            let comparison = HeaderCheck {
                headers,
                message,
                is_required: frame::is_modern(message),
            };
            comparison.compare(argument.header.as_str(), argument.value_in(message))?;
        }
        Ok(())
    }

    /// Brings the headers in line with a call whose arguments were repaired.
    pub(crate) fn rewrite(&self, headers: &mut HeaderMap, message: &Json) {
        for argument in &self.0 {
            let was_sent = headers.remove(&argument.header).is_some();
            if (was_sent || frame::is_modern(message))
                && let Some(value) = argument.value_in(message)
                && let Some(encoded) = encode(&value.to_plain())
            {
                headers.insert(argument.header.clone(), encoded);
            }
        }
    }
}

impl MirroredArgument {
    fn value_in<'a>(&self, message: &'a Json) -> Option<&'a Json> {
        let mut value = arguments(message)?;
        for key in &self.path {
            value = value.given(key)?;
        }
        Some(value)
    }
}

fn arguments(message: &Json) -> Option<&Json> {
    frame::params(message).get("arguments")
}

/// The path of the argument that is called `name`, or else of the only one with the header's value.
fn guess_path(args: &Json, name: &str, header: &HeaderValue) -> Option<Vec<Text>> {
    let is_named = |key: &Text, _: &Json| key.eq_ignore_ascii_case(name);
    let has_value = |_: &Text, value: &Json| mirrors(header, value);
    let is_both = |key: &Text, value: &Json| is_named(key, value) && has_value(key, value);
    if let Some(path) = find_paths(args, &is_both).into_iter().next() {
        return Some(path);
    }
    if let Some(path) = find_paths(args, &is_named).into_iter().next() {
        return Some(path);
    }
    let mut paths = find_paths(args, &has_value);
    let only = paths.pop()?;
    paths.is_empty().then_some(only)
}

/// The paths of the first two members, at any depth, that are no objects and that pass `test`.
fn find_paths(object: &Json, test: &impl Fn(&Text, &Json) -> bool) -> Vec<Vec<Text>> {
    let mut paths = Vec::new();
    for (key, member) in object.members() {
        if member.as_object().is_none() && test(key, member) {
            paths.push(vec![key.clone()]);
        }
        for mut nested in find_paths(member, test) {
            nested.insert(0, key.clone());
            paths.push(nested);
        }
        if paths.len() >= 2 {
            paths.truncate(2);
            break;
        }
    }
    paths
}

/// Whether a header stands for `value`. A number may be spelled in any way.
fn mirrors(header: &HeaderValue, value: &Json) -> bool {
    let Some(text) = decode(header) else {
        return false;
    };
    text == value.to_plain()
        || Number::parse(&text).is_some_and(|number| value.as_number() == Some(&number))
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?.trim();
    if let Some(rest) = text.strip_prefix(BASE64_START)
        && let Some(encoded) = rest.strip_suffix(BASE64_END)
    {
        return String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok();
    }
    Some(text.to_owned())
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with(BASE64_START);
    let encoded = if is_plain {
        text.to_owned()
    } else {
        format!("{BASE64_START}{}{BASE64_END}", BASE64_STANDARD.encode(text))
    };
    HeaderValue::try_from(encoded).ok()
}
