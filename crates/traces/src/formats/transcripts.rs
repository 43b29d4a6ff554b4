//! The formats that record a conversation as messages, and the choice among them.
//!
//! Formats are told apart by content and value by value, so that users need not name theirs and one
//! file may mix several.

use assay_engine::json::Json;
use jiff::Timestamp;

use super::{
    anthropic, bedrock,
    container::{Container, Part},
    content,
    fields::plain,
    google, json_rpc, langchain, message, native, openai_chat, openai_responses, otel_messages,
    piece::Link,
    pydantic_ai,
    sink::{Current, Reader, Sink},
    unread::{self, Likeness},
    vercel, wrappings,
};
use crate::Role;

const fn reader(
    recognises: fn(&Json) -> bool,
    read: fn(&Json, &mut Sink) -> Result<(), String>,
) -> Reader {
    Reader { recognises, read }
}

/// The first that recognises a value reads it.
const MESSAGE_READERS: &[Reader] = &[
    reader(message::recognises, message::read),
    reader(native::recognises, native::read),
    reader(json_rpc::recognises, json_rpc::read),
    reader(langchain::recognises, langchain::read),
    reader(google::is_step, google::read_step),
    reader(openai_responses::is_item, openai_responses::read_item),
    reader(openai_chat::is_chunk, openai_chat::read_chunk),
    reader(pydantic_ai::recognises, pydantic_ai::read),
    reader(pydantic_ai::is_event, pydantic_ai::read_event),
    reader(vercel::is_step, vercel::read_step),
    reader(vercel::is_event, vercel::read_event),
    reader(google::is_event, google::read_event),
    reader(google::is_response, google::read_response),
    reader(bedrock::is_event, bedrock::read_event),
];

/// The same, for the parts of a message's content.
pub(super) const PART_READERS: &[Reader] = &[
    reader(otel_messages::is_part, otel_messages::read_part),
    reader(langchain::is_part, langchain::read_part),
    reader(anthropic::is_part, anthropic::read_part),
    reader(openai_responses::is_item, openai_responses::read_item),
    reader(vercel::is_part, vercel::read_part),
    reader(bedrock::is_part, bedrock::read_part),
    reader(google::is_part, google::read_part),
];

/// Loggers and frameworks often keep each message in an envelope of their own.
const ENVELOPE_KEYS: [&str; 3] = ["message", "payload", "raw_item"];

/// Reads a part of a container. False if it is in none of these formats.
pub(super) fn read_part(part: &Part, link: &Link, sink: &mut Sink) -> bool {
    match part {
        Part::Words(role, words) => read_words(*role, words, sink),
        Part::Message(value) => match wrappings::as_pair(value) {
            Some((role, words)) => read_words(role, words, sink),
            None => return read_message(value, link, sink),
        },
    }
    true
}

/// Notes a problem if what a container leaves out holds a call that its parts did not.
pub(super) fn check_left_out(container: &Container, sink: &mut Sink) {
    let members = container.left_out.iter().copied();
    if let Err(cause) = unread::check(members, Likeness::Strong, &sink.pieces) {
        sink.problem(cause);
    }
}

/// The value, and then whatever it holds in an envelope.
pub(super) fn candidates(value: &Json) -> impl Iterator<Item = &Json> {
    let enclosed = ENVELOPE_KEYS.into_iter().filter_map(|key| value.get(key));
    std::iter::once(value).chain(enclosed.filter(|inner| inner.as_object().is_some()))
}

fn read_message(value: &Json, link: &Link, sink: &mut Sink) -> bool {
    sink.message = Current {
        line: sink.line_of(value),
        time: logged_at(value),
        conversation: value.given("conversation").map(Json::to_plain),
        ..Current::default()
    };
    // A stream gives an item when it is done, and again with the whole response.
    if matches!(link, Link::Update | Link::WithinTool | Link::Streamed(_)) {
        sink.message.id = plain(value, &["id"]);
    }
    for candidate in candidates(value) {
        for reader in MESSAGE_READERS {
            if (reader.recognises)(candidate) {
                let start = sink.pieces.len();
                let mut status = (reader.read)(candidate, sink);
                if !std::ptr::eq(candidate, value) {
                    let beside = unread::members_but(value, &ENVELOPE_KEYS);
                    let read = sink.pieces.get(start..).unwrap_or_default();
                    status = status.and(unread::check(beside, Likeness::Strong, read));
                }
                finish(status, sink);
                return true;
            }
        }
    }
    false
}

fn read_words(role: Role, words: &Json, sink: &mut Sink) {
    sink.message = Current {
        line: sink.message.line,
        role: Some(role),
        ..Current::default()
    };
    let status = content::read(words, sink);
    finish(status, sink);
}

fn finish(status: Result<(), String>, sink: &mut Sink) {
    sink.end_text();
    if let Err(cause) = status {
        sink.problem(cause);
    }
}

fn logged_at(value: &Json) -> Option<Timestamp> {
    ["timestamp", "time"]
        .iter()
        .find_map(|key| value.str(key)?.parse().ok())
}
