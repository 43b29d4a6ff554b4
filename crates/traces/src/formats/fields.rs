//! Reading the fields that several formats write in the same way.

use std::borrow::Cow;

use assay_engine::{
    Call,
    json::{Json, Text},
    object,
};

use crate::Role;

/// The keys that say what a call or a result is and where it belongs, and hold no data of a tool.
const LABEL_KEYS: [&str; 24] = [
    "role",
    "type",
    "id",
    "name",
    "status",
    "error",
    "call_id",
    "callId",
    "tool_call_id",
    "tool_use_id",
    "toolCallId",
    "toolUseId",
    "tool_name",
    "toolName",
    "timestamp",
    "time",
    "conversation",
    "cache_control",
    "caller",
    "created_by",
    "execution",
    "providerOptions",
    "providerMetadata",
    "metadata",
];

/// The member under the first of `keys` that is present and not null.
pub(crate) fn first_given<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a Json> {
    keys.iter().find_map(|key| value.given(key))
}

/// The list under `key`. Anything else there would hide calls, so it is an error.
pub(crate) fn list_under<'a>(message: &'a Json, key: &str) -> Result<&'a [Json], String> {
    let Some(member) = message.given(key) else {
        return Ok(&[]);
    };
    member
        .as_array()
        .ok_or_else(|| format!("`{key}` must be a list"))
}

/// Arguments, which many formats write as JSON inside a string. Text that is not JSON stays text:
/// it is the agent's mistake, for the policy to judge.
pub(crate) fn parse_arguments(written: &Json) -> Json {
    if let Some(text) = written.as_str()
        && let Some(parsed) = crate::parse::arguments(text)
        // Null would say that no arguments were recorded.
        && parsed != Json::Null
    {
        return parsed;
    }
    written.clone()
}

/// A custom tool takes text and not JSON, so its text is taken for one argument.
pub(super) fn custom_tool_arguments(input: Option<&Json>) -> Option<Json> {
    let text = input?.as_text()?;
    Some(object! { "input" => text })
}

/// The arguments or the value that `item` holds under one of `keys`. It may have none. But if it
/// then has other data, which is not under one of `known`, that could be what is missing.
pub(super) fn held<'a>(
    item: &'a Json,
    keys: &[&str],
    known: &[&str],
) -> Result<Option<&'a Json>, String> {
    if keys.iter().any(|key| item.get(key).is_some()) {
        return Ok(first_given(item, keys));
    }
    for (key, member) in item.members() {
        let is_data = matches!(member, Json::String(_) | Json::Array(_) | Json::Object(_));
        if is_data && !LABEL_KEYS.contains(&key.as_str()) && !known.contains(&key.as_str()) {
            let expected = keys.first().unwrap_or(&"");
            return Err(format!("`{expected}` is missing, and `{key}` is not known"));
        }
    }
    Ok(None)
}

/// Calls and results without an id share the empty one, and so are paired in order.
pub(super) fn call_id(id: Option<&Json>) -> Text {
    id.map(Json::to_plain).unwrap_or_default()
}

/// The name of a role, trimmed and in lower case.
pub(super) fn role_word(name: &str) -> Cow<'_, str> {
    let name = name.trim();
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        Cow::Owned(name.to_ascii_lowercase())
    } else {
        Cow::Borrowed(name)
    }
}

/// Who speaks under this name, in the words of any format.
pub(super) fn role_named(name: &str) -> Option<Role> {
    match role_word(name).as_ref() {
        "user" | "human" => Some(Role::User),
        "system" | "developer" => Some(Role::System),
        "assistant" | "ai" | "model" => Some(Role::Assistant),
        _ => None,
    }
}

/// The text of the member under the first of `keys`, unless that is empty.
pub(super) fn plain(value: &Json, keys: &[&str]) -> Option<Text> {
    let text = first_given(value, keys)?.to_plain();
    if text.is_empty() { None } else { Some(text) }
}

/// A tool's name. JSON in its place is a wrapping that hides the name.
pub(crate) fn tool_name(written: Option<&Json>) -> Result<Text, String> {
    match written {
        Some(Json::String(tool)) if !tool.is_empty() && !tool.starts_with('{') => Ok(tool.clone()),
        _ => Err("a tool call has no name".into()),
    }
}

/// The name in a piece of a streamed call. Only the first piece has one.
pub(super) fn streamed_tool_name(piece: &Json) -> Result<Option<Text>, String> {
    match piece.given("name") {
        Some(name) if name.as_str() != Some("") => tool_name(Some(name)).map(Some),
        _ => Ok(None),
    }
}

/// Pydantic AI names a call that the provider made to an MCP server after the server, in its messages
/// and in its spans. The call itself is among the arguments.
pub(super) fn open_remote_call(call: Call) -> Call {
    if call.tool.starts_with("mcp_server:")
        && let Some(args) = &call.args
        && let Some(tool) = args.text("tool_name")
    {
        return Call {
            tool: tool.clone(),
            args: Some(args.given("tool_args").cloned().unwrap_or(object! {})),
            ..call.clone()
        };
    }
    call
}
