//! The content of a message: text, or a list of parts in the form of any format.

use assay_engine::json::Json;
use foldhash::HashSet;

use super::{
    fields::{call_id, first_given},
    openai_chat,
    piece::Piece,
    sink::Sink,
    unread::{self, Likeness},
};
use crate::{fragment::Fragment, repeats::hash};

const TEXT_TYPES: [&str; 3] = ["text", "input_text", "output_text"];

/// Reads a message's content and the `calls` that it lists in OpenAI's form, and ends its turn.
/// A damaged part hides none of the others, and the first error is given.
pub(super) fn read_turn(
    content: Option<&Json>,
    calls: &[&Json],
    sink: &mut Sink,
) -> Result<(), String> {
    let start = sink.pieces.len();
    let mut status = content.map_or(Ok(()), |content| read(content, sink));
    if !calls.is_empty() && sink.pieces.len() > start {
        drop_listed_calls(calls, start, sink);
    }
    for call in calls {
        status = status.and(openai_chat::read_call(call, sink));
    }
    sink.end_turn();
    status
}

/// Reads text, a part, or a list of them.
pub(super) fn read(content: &Json, sink: &mut Sink) -> Result<(), String> {
    if let Some(text) = content.as_text() {
        sink.text(text);
        return Ok(());
    }
    if let Some(parts) = content.as_array() {
        let mut status = Ok(());
        for part in parts {
            status = status.and(read(part, sink));
        }
        return status;
    }
    for reader in sink.part_readers {
        if (reader.recognises)(content) {
            return (reader.read)(content, sink);
        }
    }
    read_other_part(content, sink)
}

/// Whether some reader takes this part for a call or a result.
pub(super) fn is_tool_part(part: &Json, sink: &Sink) -> bool {
    let mut readers = sink.part_readers.iter();
    readers.any(|reader| (reader.recognises)(part))
}

/// Text is passed on. Any other part, such as an image, is passed over if it is surely no call.
fn read_other_part(part: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = part.str("type");
    if kind.is_none_or(|kind| TEXT_TYPES.contains(&kind))
        && let Some(Json::String(text)) = first_given(part, &["text", "content"])
        && !part.is_true("thought")
    {
        sink.text(text);
    }
    let names_a_tool = |word: &str| word.contains("tool") || word.contains("function");
    let mut keys = part.members().iter();
    let suspect = match kind {
        // A program's own data, which the Vercel AI SDK keeps among the parts.
        Some(kind) if kind.starts_with("data-") => return Ok(()),
        Some(kind) => Some(kind).filter(|kind| names_a_tool(kind)),
        None => keys
            .find(|(key, member)| names_a_tool(key) && *member != Json::Null)
            .map(|(key, _)| key.as_str()),
    };
    if let Some(word) = suspect {
        return Err(format!("a part of the kind `{word}` is not known"));
    }
    let parts = [(kind.unwrap_or("content"), part)].into_iter();
    unread::check(parts, Likeness::Slight, &[])
}

/// A message may have the same calls both as parts and in its list. The list is what runs.
fn drop_listed_calls(listed: &[&Json], start: usize, sink: &mut Sink) {
    let mut keys = HashSet::default();
    for call in listed {
        let name = call.get("function").unwrap_or(call).str("name");
        keys.insert(hash((call_id(call.given("id")), name)));
    }
    for piece in sink.pieces.split_off(start) {
        if let Piece::Fragment { placed, .. } = &piece
            && let Fragment::Call(id, recorded) = &placed.fragment
            && keys.contains(&hash((id, Some(recorded.call.tool.as_str()))))
        {
            continue;
        }
        sink.pieces.push(piece);
    }
}
