//! The headers that mirror a request's body. A gateway may act on them, so they must say the same.

use assay_engine::json::{Json, Number, Text};
use base64::{Engine, prelude::BASE64_STANDARD};
use hyper::{
    HeaderMap,
    header::{HeaderName, HeaderValue},
};

use crate::frame::{self, HEADER_MISMATCH, Reply, VERSION_KEY};

pub(crate) const VERSION: &str = "mcp-protocol-version";
pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const METHOD: &str = "mcp-method";
const NAME: &str = "mcp-name";
const PARAMETER: &str = "mcp-param-";

pub(crate) fn version(headers: &HeaderMap) -> Option<&str> {
    headers
        .get(VERSION)
        .map(|value| value.to_str().unwrap_or_default())
}

fn decode(value: &HeaderValue) -> Option<String> {
    let text = value.to_str().ok()?.trim();
    match text
        .strip_prefix("=?base64?")
        .and_then(|it| it.strip_suffix("?="))
    {
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(text.to_owned()),
    }
}

fn encode(text: &str) -> Option<HeaderValue> {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
        && text.trim() == text
        && !text.starts_with("=?base64?");
    HeaderValue::try_from(if is_plain {
        text.to_owned()
    } else {
        format!("=?base64?{}?=", BASE64_STANDARD.encode(text))
    })
    .ok()
}

fn says(header: &HeaderValue, value: &Json) -> bool {
    decode(header).is_some_and(|text| {
        text == value.to_plain()
            || Number::parse(&text).is_some_and(|it| Some(&it) == value.as_number())
    })
}

fn mirror(
    headers: &HeaderMap,
    name: &str,
    value: Option<&Json>,
    required: bool,
    message: &Json,
) -> Result<(), Reply> {
    let mut given = headers.get_all(name).iter();
    match (given.next(), given.next(), value) {
        (None, _, value) if value.is_none() || !required => Ok(()),
        (Some(header), None, Some(value)) if says(header, value) => Ok(()),
        _ => Err(Reply::error(
            message.get("id"),
            HEADER_MISMATCH,
            &format!("Header mismatch: `{name}` must be given once and match the body"),
        )),
    }
}

/// A request of the modern era must have the headers. Any other may.
pub(crate) fn check(headers: &HeaderMap, message: &Json) -> Result<(), Reply> {
    let (Some(method), params) = (message.get("method"), frame::params(message)) else {
        return Ok(());
    };
    let required = frame::is_modern(message) && message.get("id").is_some();
    if let Some(version) = frame::meta(message, VERSION_KEY) {
        mirror(headers, VERSION, Some(version), required, message)?;
    }
    mirror(headers, METHOD, Some(method), required, message)?;
    match method.as_str() {
        Some("tools/call" | "prompts/get") => {
            mirror(headers, NAME, params.given("name"), required, message)
        }
        Some("resources/read") => mirror(headers, NAME, params.given("uri"), required, message),
        _ => Ok(()),
    }
}

/// The arguments that a tool's schema marks with `x-mcp-header`: each header's name, and the way to its value.
pub(crate) struct Mirrored(Vec<(HeaderName, Vec<Text>)>);

impl Mirrored {
    pub(crate) fn of(schema: &Json) -> Mirrored {
        let mut found = Vec::new();
        for (key, property) in schema
            .get("properties")
            .map(Json::members)
            .unwrap_or_default()
        {
            let own = property
                .str("x-mcp-header")
                .and_then(|name| HeaderName::try_from(format!("{PARAMETER}{name}")).ok());
            let all = own
                .map(|name| (name, Vec::new()))
                .into_iter()
                .chain(Mirrored::of(property).0);
            found.extend(all.map(|(name, path)| (name, [vec![key.clone()], path].concat())));
        }
        Mirrored(found)
    }

    /// For a tool whose schema has not been seen: each header mirrors the argument that has its value,
    /// by preference one of a like name. One that mirrors none fails the check.
    pub(crate) fn guess(headers: &HeaderMap, message: &Json) -> Mirrored {
        fn find(value: &Json, name: &str, header: &HeaderValue) -> Option<Vec<Text>> {
            let inside = |(key, member): &(Text, Json)| match member {
                Json::Object(_) => Some([vec![key.clone()], find(member, name, header)?].concat()),
                _ => (says(header, member) || key.eq_ignore_ascii_case(name))
                    .then(|| vec![key.clone()]),
            };
            value
                .members()
                .iter()
                .filter_map(inside)
                .min_by_key(|path| {
                    !path
                        .last()
                        .is_some_and(|key| key.eq_ignore_ascii_case(name))
                })
        }
        let args = frame::params(message)
            .get("arguments")
            .unwrap_or(&Json::Null);
        let path = |(name, header): (&HeaderName, _)| {
            Some((
                name.clone(),
                find(args, name.as_str().strip_prefix(PARAMETER)?, header).unwrap_or_default(),
            ))
        };
        Mirrored(headers.iter().filter_map(path).collect())
    }

    fn values<'a>(
        &'a self,
        message: &'a Json,
    ) -> impl Iterator<Item = (&'a HeaderName, Option<&'a Json>)> {
        let args = frame::params(message).get("arguments");
        self.0.iter().map(move |(name, path)| {
            (
                name,
                args.filter(|_| !path.is_empty())
                    .and_then(|args| path.iter().try_fold(args, |it, key| it.given(key))),
            )
        })
    }

    pub(crate) fn check(&self, headers: &HeaderMap, message: &Json) -> Result<(), Reply> {
        self.values(message).try_for_each(|(name, value)| {
            mirror(
                headers,
                name.as_str(),
                value,
                frame::is_modern(message),
                message,
            )
        })
    }

    pub(crate) fn rewrite(&self, headers: &mut HeaderMap, message: &Json) {
        for (name, value) in self.values(message) {
            let was_there = headers.remove(name).is_some();
            headers.extend(
                value
                    .filter(|_| was_there || frame::is_modern(message))
                    .and_then(|it| Some((name.clone(), encode(&it.to_plain())?))),
            );
        }
    }
}
