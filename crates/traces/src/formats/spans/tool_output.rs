//! Taking a call's result out of what a framework or a tracer has wrapped around it.

use assay_engine::{
    Outcome,
    json::{Json, Text},
};

use crate::{
    answer::Answer,
    formats::{bedrock, google, langchain, openai_agents, results},
    python_repr,
};

/// A tool's message lies no deeper than this in any envelope, or in a graph's `Command`.
const MAX_ENVELOPE_DEPTH: usize = 5;

/// Whose way of writing a result to expect, where that cannot be told from the result itself.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Framework {
    #[default]
    Unknown,
    Google,
    Strands,
}

/// A result, with what its wrapping said beside it.
pub(super) struct Output {
    pub(super) answer: Answer,
    pub(super) call_id: Option<Text>,
    /// Further text for the model.
    pub(super) added_texts: Vec<Text>,
}

impl From<Answer> for Output {
    fn from(answer: Answer) -> Output {
        Output {
            answer,
            call_id: None,
            added_texts: Vec::new(),
        }
    }
}

/// Opens the output of the call with this id.
pub(super) fn open(
    written: &Json,
    call_id: Option<&str>,
    framework: Framework,
) -> Result<Output, String> {
    let output = parse_result(written);
    if let Some(fields) = tool_message_in(&output, call_id, MAX_ENVELOPE_DEPTH) {
        return Ok(Output {
            call_id: fields.text("tool_call_id").cloned(),
            ..langchain::tool_answer(fields)?.into()
        });
    }
    if let Some(answer) = output.as_str().and_then(open_printed_tool_message) {
        return Ok(answer.into());
    }
    // Pydantic AI's `ToolReturn`.
    if output.str("kind") == Some("tool-return") && output.get("return_value").is_some() {
        let content = output.get("content").unwrap_or(&Json::Null);
        let items = content.as_array().unwrap_or(std::slice::from_ref(content));
        return Ok(Output {
            added_texts: items.iter().filter_map(Json::as_text).cloned().collect(),
            ..results::returned(output.get("return_value")).into()
        });
    }
    let keys: Vec<_> = output
        .members()
        .iter()
        .map(|(key, _)| key.as_str())
        .collect();
    let answer = match (framework, keys.as_slice()) {
        (_, ["output", "kwargs"]) => results::returned(output.given("output")),
        (Framework::Google, ["id", "name", "response"] | ["name", "response"]) => {
            google::open_response(output.given("response"))
        }
        (Framework::Google, _) => google::open_response(Some(&output)),
        (Framework::Strands, _) => {
            bedrock::open_content(&output).unwrap_or_else(|| results::returned(Some(written)))
        }
        (Framework::Unknown, _) => {
            // Some tracers write every result as JSON, and so text between quotes.
            let text = output
                .as_text()
                .cloned()
                .or_else(|| openai_agents::text_of_blocks(&output));
            let value = text.map_or_else(|| written.clone(), Json::String);
            let outcome = Outcome::from_any_shape(Some(value.clone()));
            openai_agents::open(Answer::new(outcome, Some(&value)))
        }
    };
    Ok(answer.into())
}

/// The object, list or string that `written` is the JSON text of, or else `written` itself.
pub(super) fn parse_result(written: &Json) -> Json {
    if let Some(text) = written.as_str()
        && text.starts_with(['{', '[', '"'])
        && let Ok(parsed) = Json::parse_lenient(text.as_bytes())
    {
        return parsed;
    }
    written.clone()
}

/// The fields of the LangChain message that answers the call, if `output` is or holds one.
fn tool_message_in<'a>(output: &'a Json, call_id: Option<&str>, depth: usize) -> Option<&'a Json> {
    if let Some(id) = output.str("tool_call_id")
        && (output.get("content").is_some() || output.get("status").is_some())
    {
        return call_id.is_none_or(|wanted| wanted == id).then_some(output);
    }
    let depth = depth.checked_sub(1)?;
    let items = output.as_array().unwrap_or_default().iter();
    let members = output.members().iter().map(|(_, member)| member);
    // A tool that hands over to another agent gives the whole history, with its own message last.
    let mut inner = items.chain(members).rev();
    inner.find_map(|value| tool_message_in(value, call_id, depth))
}

/// Reads a LangChain message that a tracer has printed, or has cut short.
fn open_printed_tool_message(text: &str) -> Option<Answer> {
    const JSON_STARTS: [&str; 2] = [r#"{"type": "tool", "data""#, r#"{"output": {"lc""#];
    if JSON_STARTS.iter().any(|start| text.starts_with(start)) {
        return Some(Outcome::Unknown.into());
    }
    // The tool's message is somewhere in it. The next request to the model has it plainly.
    if text.starts_with("Command(") {
        let has_failed = text.contains("status='error'");
        return Some(if has_failed {
            results::failed(None)
        } else {
            results::returned(None)
        });
    }
    let fields = text.strip_prefix("content=")?;
    let (_, last_fields) = fields.rsplit_once(" tool_call_id=")?;
    let content = python_repr::leading_string(fields).map(Json::from);
    Some(if last_fields.contains("status='error'") {
        results::failed(content.as_ref())
    } else {
        results::returned(content.as_ref())
    })
}
