//! Reading the fields that several formats write in the same way.

use assay_engine::{json::Json, object};

/// The member under the first of `keys` that is present and not null.
pub(super) fn first_given<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a Json> {
    keys.iter().find_map(|key| value.given(key))
}

/// The list under `key`. Anything else there would hide calls, so it is an error.
pub(super) fn list_under<'a>(message: &'a Json, key: &str) -> Result<&'a [Json], String> {
    let Some(member) = message.given(key) else {
        return Ok(&[]);
    };
    member
        .as_array()
        .ok_or_else(|| format!("`{key}` must be a list"))
}

/// Arguments, which many formats write as JSON inside a string. Text that is not JSON stays text:
/// it is the agent's mistake, for the policy to judge.
pub(super) fn parse_arguments(written: &Json) -> Json {
    if let Some(text) = written.as_str()
        && let Some(parsed) = crate::parse::arguments(text)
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
