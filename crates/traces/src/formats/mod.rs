//! A reader for each trace format.
//!
//! A format records a conversation either as messages (`transcripts`) or as `spans`. Each reader says
//! whether a value is its own, and reads it into a [`Sink`].

mod anthropic;
mod bedrock;
mod container;
mod content;
pub(crate) mod fields;
mod google;
mod json_rpc;
mod langchain;
mod langgraph;
mod line_numbers;
mod message;
mod native;
mod openai_agents;
mod openai_chat;
mod openai_responses;
mod otel_messages;
mod piece;
mod pydantic_ai;
pub(crate) mod results;
mod sink;
mod spans;
mod transcripts;
pub(crate) mod unread;
mod vercel;
mod wrappings;

use assay_engine::json::Json;
pub(crate) use container::Container;
use container::Part;
use langgraph::Opened;
pub(crate) use line_numbers::LineNumbers;
pub(crate) use piece::{Link, NativeLine, Piece};
use sink::Sink;
use transcripts::PART_READERS;
use unread::Likeness;

use crate::{
    Problem,
    fragment::{Delta, Fragment},
};

/// Advice for the user whose file is in none of the formats.
pub(crate) const KNOWN_FORMATS: &str = "The known formats are Assay's JSON Lines; the messages of \
    OpenAI, Anthropic, Google, Bedrock, LangChain, LangGraph, Pydantic AI and the Vercel AI SDK; \
    the traces of OpenTelemetry, OpenInference, OpenLLMetry, LangSmith, Langfuse and the OpenAI \
    Agents SDK; the transcripts of Claude Code, Codex and Gemini CLI; and MCP JSON-RPC logs";

/// Opens a value that holds other values. `None` for a single message or span.
pub(crate) fn container(value: &Json) -> Option<Container<'_>> {
    // A span has an `input` and an `output` too.
    if spans::recognises(value) && value.get("messages").is_none() {
        return None;
    }
    wrappings::open(value)
}

/// Whether the value is a list whose items are each to be read like a line of a file.
pub(crate) fn is_list_of_lines(value: &Json) -> bool {
    let is_line = |item| wrappings::as_pair(item).is_none() && container(item).is_some();
    langgraph::open(value).is_none()
        && value
            .as_array()
            .is_some_and(|list| list.iter().any(is_line))
}

/// Whether the value is a list of spans or JSON-RPC messages, which may go on in other lines.
pub(crate) fn is_batch(value: &Json) -> bool {
    match value.as_array() {
        Some([first, ..]) => json_rpc::recognises(first) || spans::recognises(first),
        _ => false,
    }
}

/// The pieces of one message or span.
pub(crate) fn read(value: &Json, lines: &LineNumbers) -> Vec<Piece> {
    let mut sink = Sink::new(lines, PART_READERS);
    read_part(&Part::Message(value), &Link::Whole, &mut sink);
    sink.pieces
}

/// The pieces of everything in a container, which starts at `line`.
pub(crate) fn read_all(container: &Container, line: usize, lines: &LineNumbers) -> Vec<Piece> {
    let mut sink = Sink::new(lines, PART_READERS);
    // A message gives about two pieces.
    sink.pieces.reserve(2 * container.parts.len());
    if container.shows_results {
        sink.message.line = line;
        sink.fragment(Fragment::ShowsResults);
    }
    for part in &container.parts {
        sink.message.line = line;
        read_part(part, &container.link, &mut sink);
    }
    sink.message.line = line;
    transcripts::check_left_out(container, &mut sink);
    if matches!(container.link, Link::WithinTool) {
        // There, the "user" is the model that called the tool.
        sink.pieces.retain(|piece| !is_speech(piece));
    }
    sink.pieces
}

fn is_speech(piece: &Piece) -> bool {
    let Piece::Fragment { placed, .. } = piece else {
        return false;
    };
    matches!(
        placed.fragment,
        Fragment::Message(_) | Fragment::Delta(Delta::Text(_))
    )
}

fn read_part(part: &Part, link: &Link, sink: &mut Sink) {
    let is_read = transcripts::read_part(part, link, sink);
    let (Part::Message(value), false) = (part, is_read) else {
        return;
    };
    if let Some(span) = transcripts::candidates(value).find(|inner| spans::recognises(inner)) {
        return spans::read(span, sink);
    }
    let line = sink.line_of(value);
    if let Some(item_id) = openai_responses::announced_call(value) {
        sink.pieces.push(Piece::Announced { item_id, line });
    }
    let problem = Problem {
        line,
        cause: format!("not in a known format. {KNOWN_FORMATS}"),
    };
    sink.pieces.push(if is_progress(value) {
        Piece::Progress(problem)
    } else if could_be_update(value) {
        Piece::BareUpdate(problem)
    } else {
        Piece::Problem(problem)
    });
}

fn is_progress(value: &Json) -> bool {
    bedrock::is_strands_progress(value)
        || openai_responses::is_progress(value)
        || matches!(langgraph::open(value), Some(Opened::SideMode))
}

fn could_be_update(value: &Json) -> bool {
    // A call that waits for a person has been read from the model's message.
    let members = unread::members_but(value, &["__interrupt__"]);
    matches!(langgraph::open_update(value), Some(Opened::NoMessages))
        && unread::check(members, Likeness::Slight, &[]).is_ok()
}
