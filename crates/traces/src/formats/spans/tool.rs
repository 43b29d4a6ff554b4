//! A tool's call as a span records it. Tracers wrap its arguments and its result, each in its own way.

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};

use crate::{
    Recorded,
    answer::Answer,
    formats::{
        bedrock,
        fields::{parse_arguments, tool_name},
        google, langchain, openai_agents, python_repr, results,
    },
    parse::nested_objects,
    timeline::ToolRun,
};

/// A tool's message lies no deeper than this in any envelope, or in a graph's `Command`.
const MAX_ENVELOPE_DEPTH: usize = 5;

/// smolagents passes this to every tool, beside the arguments.
const SMOLAGENTS_OPTION: &str = "sanitize_inputs_outputs";

/// What a span says about a call, as it is written there.
#[derive(Default)]
pub(super) struct ToolData {
    pub(super) name: Option<Json>,
    pub(super) call_id: Option<Json>,
    pub(super) input: Option<Json>,
    /// The input is the model's own text, so if it is no object, that is the model's mistake.
    pub(super) is_input_verbatim: bool,
    /// The names of the tool's parameters, in order, where they are known.
    pub(super) parameters: Vec<Text>,
    pub(super) output: Option<Json>,
    /// How the span itself says that the call ended, unless it succeeded.
    pub(super) flagged: Option<Outcome>,
    /// The text of the error that the span ended with.
    pub(super) error: Option<Json>,
    pub(super) framework: Framework,
}

/// Whose way of writing a result to expect, where that cannot be told from the result itself.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Framework {
    #[default]
    Unknown,
    Google,
    Strands,
}

impl ToolData {
    /// Takes from another convention on the same span what this one lacks.
    pub(super) fn fill_from(&mut self, other: ToolData) {
        self.name = self.name.take().or(other.name);
        self.call_id = self.call_id.take().or(other.call_id);
        self.output = self.output.take().or(other.output);
        self.flagged = self.flagged.take().or(other.flagged);
        if self.input.is_none() {
            self.input = other.input;
            self.is_input_verbatim = other.is_input_verbatim;
            self.parameters = other.parameters;
        }
    }

    /// The call, which is written on `line`.
    pub(super) fn into_run(self, line: usize) -> Result<ToolRun, String> {
        let tool = tool_name(self.name.as_ref())?;
        let mut call_id = self.call_id.as_ref().map(Json::to_plain);
        let answer = self.answer(&mut call_id)?;
        let input = match &self.input {
            Some(input) => Some(self.open_input(input)?),
            None => None,
        };
        let (args, bare_input) = match input {
            Some(Input::Arguments(args)) => (Some(args), None),
            Some(Input::Bare(value)) => (None, Some(value.to_plain())),
            Some(Input::Unnamed) | None => (None, None),
        };
        let mut reply = None;
        if tool == "final_answer" && self.is_from_smolagents() {
            reply = Some(self.output.as_ref().map(Json::to_plain).unwrap_or_default());
        }
        let call = Call {
            tool,
            args,
            time: None,
        };
        let recorded = Recorded {
            may_be_wrapped: !nested_objects(&call).is_empty(),
            ..Recorded::new(call, line)
        };
        Ok(ToolRun {
            call_id,
            recorded,
            bare_input,
            answer,
            is_mcp: false,
            reply,
        })
    }

    fn is_from_smolagents(&self) -> bool {
        let input = self.input.as_ref().map_or(Json::Null, decode);
        input.get(SMOLAGENTS_OPTION).is_some()
    }

    fn open_input(&self, written: &Json) -> Result<Input, String> {
        let input = decode(written);
        if input.as_object().is_none() {
            return Ok(if self.is_input_verbatim {
                Input::Arguments(input)
            } else {
                Input::Bare(written.clone())
            });
        }
        // OpenLLMetry writes all that LangChain tells a callback.
        if let Some(text) = input.get("input_str") {
            let inner = decode(input.given("inputs").unwrap_or(text));
            return Ok(match inner {
                Json::Object(_) => Input::Arguments(inner),
                _ => Input::Bare(text.clone()),
            });
        }
        let is_python_call = input
            .members()
            .iter()
            .all(|(key, _)| key == "args" || key == "kwargs");
        if input.get(SMOLAGENTS_OPTION).is_some()
            || (is_python_call && input.get("kwargs").is_some())
        {
            return self.open_python_call(&input);
        }
        let inner = match input.members() {
            // Older versions of LangChain give LangSmith the arguments as text.
            [(key, Json::String(text))] if key == "input" => python_repr::parse_collection(text),
            [_, _] if input.get("tool_name") == self.name.as_ref() => {
                input.get("arguments").cloned()
            }
            _ => None,
        };
        Ok(Input::Arguments(inner.unwrap_or(input)))
    }

    /// Opens the `args` and `kwargs` of a Python function.
    fn open_python_call(&self, input: &Json) -> Result<Input, String> {
        let positional = input.get("args").map_or(Some(&[][..]), Json::as_array);
        let known = ["args", "kwargs", SMOLAGENTS_OPTION];
        let (Some(positional), Some(named @ Json::Object(_)), true) = (
            positional,
            input.get("kwargs"),
            input
                .members()
                .iter()
                .all(|(key, _)| known.contains(&key.as_str())),
        ) else {
            return Err(
                "the arguments of a tool's span are in an envelope that is not known".into(),
            );
        };
        // smolagents takes one dictionary of parameters for the arguments themselves.
        if let [only @ Json::Object(_)] = positional
            && named.members().is_empty()
            && only
                .members()
                .iter()
                .all(|(key, _)| self.parameters.contains(key))
        {
            return Ok(Input::Arguments(only.clone()));
        }
        if positional.len() > self.parameters.len() {
            return Ok(Input::Unnamed);
        }
        let mut args = named.clone();
        for (name, value) in self.parameters.iter().zip(positional) {
            args = args.with(name, value.clone());
        }
        Ok(Input::Arguments(args))
    }

    /// Also finds the call's id, if only its result has that.
    fn answer(&self, call_id: &mut Option<Text>) -> Result<Answer, String> {
        let opened = match &self.output {
            Some(output) => self.open_output(output, call_id)?,
            None => Answer::new(Outcome::Returned(None), None),
        };
        Ok(match &self.flagged {
            Some(outcome) if opened.outcome != Outcome::Failed => Answer::new(
                outcome.clone(),
                self.error.as_ref().or(self.output.as_ref()),
            ),
            _ => opened,
        })
    }

    fn open_output(&self, written: &Json, call_id: &mut Option<Text>) -> Result<Answer, String> {
        let output = parse_result(written);
        if let Some(fields) = tool_message_in(&output, call_id.as_deref(), MAX_ENVELOPE_DEPTH) {
            *call_id = fields.text("tool_call_id").cloned();
            return langchain::tool_answer(fields);
        }
        if let Some(answer) = output.as_str().and_then(open_printed_tool_message) {
            return Ok(answer);
        }
        let keys: Vec<_> = output
            .members()
            .iter()
            .map(|(key, _)| key.as_str())
            .collect();
        Ok(match (self.framework, keys.as_slice()) {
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
                let value = if output.as_str().is_some() {
                    &output
                } else {
                    written
                };
                let outcome = Outcome::from_any_shape(Some(value.clone()));
                openai_agents::open(Answer::new(outcome, Some(value)))
            }
        })
    }
}

/// What a span has of a call's arguments.
enum Input {
    Arguments(Json),
    /// The value of the only argument, without its name.
    Bare(Json),
    /// Values without their names.
    Unnamed,
}

/// Arguments that are written as JSON text, or as Python prints them.
fn decode(written: &Json) -> Json {
    let decoded = parse_arguments(written);
    let literal = decoded.as_str().and_then(python_repr::parse_collection);
    literal.unwrap_or(decoded)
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
    let fields = text.strip_prefix("content=")?;
    let (_, last_fields) = fields.rsplit_once(" tool_call_id=")?;
    let content = python_repr::leading_string(fields).map(Json::from);
    Some(if last_fields.contains("status='error'") {
        results::failed(content.as_ref())
    } else {
        results::returned(content.as_ref())
    })
}
