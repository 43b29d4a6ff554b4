//! Telling formats apart by content. Each reader says whether a value is its own, and reads it.

mod anthropic;
mod json_rpc;
mod langchain;
pub(crate) mod native;
mod openai_chat;
mod openai_responses;
pub(crate) mod spans;

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};

use crate::{Recorded, pairing::Fragment};

pub(crate) const KNOWN: &str = "The known formats are Assay's JSON Lines, OpenAI Chat Completions and Responses, Anthropic \
    Messages, LangChain messages, OpenTelemetry GenAI and OpenInference spans, and MCP JSON-RPC logs";

pub(crate) enum Piece {
    Fragment(Fragment),
    /// With the name of its conversation.
    Native(Option<Text>, native::Line),
    Span(spans::Span),
    /// What follows belongs to another conversation.
    NewSession,
}

/// The line on which each object of a value starts.
pub(crate) enum Lines {
    One(usize),
    Many(foldhash::HashMap<usize, usize>),
}

impl Lines {
    pub(crate) fn of(&self, value: &Json) -> usize {
        match (self, value) {
            (Lines::One(line), _) => *line,
            (Lines::Many(lines), Json::Object(object)) => {
                lines.get(&object.address()).copied().unwrap_or(1)
            }
            (_, other) => other
                .as_array()
                .and_then(<[_]>::first)
                .map_or(1, |first| self.of(first)),
        }
    }
}

/// The name and the parts of a value that is a whole conversation, or a list of anything.
pub(crate) fn conversation(value: &Json) -> Option<(Option<Text>, Vec<&Json>)> {
    if let Some(items) = value.as_array() {
        return Some((None, items.iter().collect()));
    }
    if value.get("tool").is_some()
        || value.get("role").is_some()
        || value.str("type").is_some() && value.get("messages").is_none()
    {
        return None;
    }
    let mut parts = None::<Vec<_>>;
    for key in [
        "request",
        "messages",
        "input",
        "interactions",
        "output",
        "response",
    ] {
        match value.get(key) {
            Some(message) if message.get("role").is_some() => {
                parts.get_or_insert_default().push(message)
            }
            inner => inner
                .and_then(conversation)
                .into_iter()
                .for_each(|(_, inner)| parts.get_or_insert_default().extend(inner)),
        }
    }
    // Further choices are alternatives, of which an agent acts on the first.
    if let Some(reply) = value
        .items("choices")
        .first()
        .and_then(|choice| choice.get("message"))
    {
        parts.get_or_insert_default().push(reply);
    }
    Some((value.given("id").map(Json::to_plain), parts?))
}

/// Whether the value is a list of spans or JSON-RPC messages, which may go on in other lines.
pub(crate) fn is_batch(value: &Json) -> bool {
    value
        .as_array()
        .and_then(<[_]>::first)
        .is_some_and(|first| json_rpc::recognises(first) || spans::recognises(first))
}

/// Where a reader puts what it finds.
struct Sink<'a> {
    lines: &'a Lines,
    emit: &'a mut dyn FnMut(Piece),
    /// The time on the message being read, if it has one.
    time: Option<jiff::Timestamp>,
}

type Reader = (
    fn(&Json) -> bool,
    fn(&Json, &mut Sink) -> Result<(), String>,
);

const READERS: [Reader; 7] = [
    (anthropic::recognises, anthropic::read),
    (openai_chat::recognises, openai_chat::read),
    (native::recognises, native::read),
    (json_rpc::recognises, json_rpc::read),
    (langchain::recognises, langchain::read),
    (openai_responses::recognises, openai_responses::read),
    (spans::recognises, spans::read),
];

pub(crate) fn read(value: &Json, lines: &Lines, emit: &mut dyn FnMut(Piece)) -> Result<(), String> {
    let time = ["timestamp", "time"]
        .iter()
        .find_map(|key| value.str(key)?.parse().ok());
    // Loggers often keep each message in an envelope of their own.
    let enclosed = ["message", "payload"]
        .into_iter()
        .filter_map(|key| value.get(key).filter(|it| it.as_object().is_some()));
    let found = [value]
        .into_iter()
        .chain(enclosed)
        .find_map(|it| Some((READERS.iter().find(|(recognises, _)| recognises(it))?.1, it)));
    let (read, value) = found.ok_or_else(|| format!("not in a known format. {KNOWN}"))?;
    read(value, &mut Sink { lines, emit, time })
}

impl Sink<'_> {
    fn step(&mut self, step: Fragment) {
        (self.emit)(Piece::Fragment(step));
    }

    fn recorded(
        &self,
        origin: &Json,
        name: Option<&Json>,
        args: Option<Json>,
    ) -> Result<Recorded, String> {
        let tool = name
            .and_then(Json::as_text)
            .filter(|it| !it.is_empty())
            .ok_or("a tool call has no name")?
            .clone();
        let call = Call {
            tool,
            args,
            time: self.time,
        };
        Ok(Recorded::new(call, self.lines.of(origin)))
    }

    fn call(
        &mut self,
        origin: &Json,
        id: Option<&Json>,
        name: Option<&Json>,
        args: Option<&Json>,
    ) -> Result<(), String> {
        let recorded = self.recorded(origin, name, args.map(arguments))?;
        self.step(Fragment::Call(
            id.map(Json::to_plain).unwrap_or_default(),
            recorded,
        ));
        Ok(())
    }

    fn result(&mut self, id: Option<&Json>, content: Option<&Json>, failed: bool) {
        let is_block = |it: &Json| {
            it.str("type").is_some_and(|kind| {
                ["text", "image", "image_url", "file", "document"]
                    .iter()
                    .any(|known| kind.ends_with(known))
            })
        };
        let outcome = match content {
            _ if failed => Outcome::Failed,
            Some(Json::Array(blocks)) if !blocks.is_empty() && blocks.iter().all(is_block) => {
                Outcome::Returned(Some(Outcome::join_text(blocks)))
            }
            _ => Outcome::from_any_shape(content.cloned()),
        };
        self.step(Fragment::Result(
            id.map(Json::to_plain).unwrap_or_default(),
            outcome,
        ));
    }
}

/// Text that is not JSON stays text: it is the agent's mistake, for the policy to judge.
fn arguments(written: &Json) -> Json {
    written
        .as_str()
        .and_then(|text| Json::parse(text.as_bytes()).ok())
        .unwrap_or_else(|| written.clone())
}

/// A custom tool takes text and not JSON, so its text is taken for one argument.
fn free_text(input: Option<&Json>) -> Option<Json> {
    Some(assay_engine::object! { "input" => input?.as_text()? })
}

/// The list under `key`. Anything else there would hide calls, so it is an error.
fn listed<'a>(message: &'a Json, key: &str) -> Result<&'a [Json], String> {
    message
        .given(key)
        .map_or(Some([].as_slice()), Json::as_array)
        .ok_or_else(|| format!("`{key}` must be a list"))
}
