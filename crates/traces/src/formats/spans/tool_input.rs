//! Taking a call's arguments out of what a tracer has wrapped around them.

use assay_engine::json::{Json, Text};

use crate::{
    formats::{fields::parse_arguments, unread::members_but},
    python_repr,
};

/// smolagents passes this to every tool, beside the arguments.
const SMOLAGENTS_OPTION: &str = "sanitize_inputs_outputs";

/// What a span has of a call's arguments.
pub(super) enum Input {
    Arguments(Json),
    /// Something that is no object, such as the value of the only argument without its name.
    Bare(Json),
    /// Values without their names.
    Unnamed,
}

/// Opens the input of a call to `tool`, which has these `parameters` if they are known.
pub(super) fn open(written: &Json, tool: &str, parameters: &[Text]) -> Result<Input, String> {
    let input = decode(written);
    if input.as_object().is_none() {
        return Ok(Input::Bare(written.clone()));
    }
    // OpenLLMetry writes all that LangChain tells a callback.
    if let Some(text) = input.get("input_str")
        && ["inputs", "tags", "metadata", "kwargs"]
            .iter()
            .any(|key| input.get(key).is_some())
    {
        let inner = decode(input.given("inputs").unwrap_or(text));
        return Ok(match inner {
            Json::Object(_) => Input::Arguments(inner),
            _ => Input::Bare(text.clone()),
        });
    }
    let is_python_call =
        input.get("kwargs").is_some() && members_but(&input, &["args", "kwargs"]).next().is_none();
    if is_python_call || input.get(SMOLAGENTS_OPTION).is_some() {
        return open_python_call(&input, parameters);
    }
    let inner = match input.members() {
        // Older versions of LangChain give LangSmith the arguments as text.
        [(key, Json::String(text))] if key == "input" => python_repr::parse_collection(text),
        [_, _] if input.str("tool_name") == Some(tool) => input.get("arguments").cloned(),
        _ => None,
    };
    Ok(Input::Arguments(inner.unwrap_or(input)))
}

/// Whether smolagents wrote this input.
pub(super) fn is_from_smolagents(written: &Json) -> bool {
    decode(written).get(SMOLAGENTS_OPTION).is_some()
}

/// Opens the `args` and `kwargs` of a Python function.
fn open_python_call(input: &Json, parameters: &[Text]) -> Result<Input, String> {
    const UNKNOWN: &str = "the arguments of a tool's span are in an envelope that is not known";
    let positional = match input.get("args") {
        Some(list) => list.as_array().ok_or(UNKNOWN)?,
        None => &[],
    };
    let named = input.get("kwargs").ok_or(UNKNOWN)?;
    let mut others = members_but(input, &["args", "kwargs", SMOLAGENTS_OPTION]);
    if named.as_object().is_none() || others.next().is_some() {
        return Err(UNKNOWN.into());
    }
    // smolagents takes one dictionary of parameters for the arguments themselves.
    if let [only @ Json::Object(_)] = positional
        && named.members().is_empty()
        && only
            .members()
            .iter()
            .all(|(key, _)| parameters.contains(key))
    {
        return Ok(Input::Arguments(only.clone()));
    }
    if positional.len() > parameters.len() {
        return Ok(Input::Unnamed);
    }
    let mut args = named.clone();
    for (name, value) in parameters.iter().zip(positional) {
        args = args.with(name, value.clone());
    }
    Ok(Input::Arguments(args))
}

/// Arguments that are written as JSON text, or as Python prints them.
fn decode(written: &Json) -> Json {
    let decoded = parse_arguments(written);
    let literal = decoded.as_str().and_then(python_repr::parse_collection);
    literal.unwrap_or(decoded)
}
