//! LangChain messages, as `messages_to_dict`, `dumpd` and `model_dump` write them.

use assay_engine::{
    Outcome,
    json::{Json, Text},
};
use foldhash::HashSet;

use super::{
    content,
    fields::{first_given, list_under, plain, role_named},
    openai_chat, results,
    sink::Sink,
    unread::{self, Likeness},
};
use crate::{Role, answer::Answer, fragment::Delta};

/// The keys of a message that are read, or that only repeat its calls.
const READ_KEYS: [&str; 4] = [
    "content",
    "tool_calls",
    "invalid_tool_calls",
    "tool_call_chunks",
];

/// A message, out of the wrapping that its serializer gave it.
pub(super) struct LangChainMessage<'a> {
    kind: Kind,
    pub(super) fields: &'a Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Said(Option<Role>),
    /// A piece of the model's message.
    Chunk,
    ToolResult,
}

/// Whether this is a message of one of LangChain's classes.
pub(super) fn recognises(value: &Json) -> bool {
    open(value).is_some_and(|message| message.fields.get("content").is_some())
}

/// Reads a tool's result, or the text and calls of any other message.
pub(super) fn read(value: &Json, sink: &mut Sink) -> Result<(), String> {
    let Some(LangChainMessage { kind, fields }) = open(value) else {
        return Ok(());
    };
    sink.message.id = plain(fields, &["id"]);
    match kind {
        Kind::ToolResult => sink.result(fields.given("tool_call_id"), tool_answer(fields)?),
        Kind::Chunk if is_partial(fields) => read_chunk(fields, sink)?,
        Kind::Chunk => read_whole(fields, Some(Role::Assistant), sink)?,
        Kind::Said(role) => read_whole(fields, role, sink)?,
    }
    Ok(())
}

/// Takes a message out of its wrapping.
pub(super) fn open(value: &Json) -> Option<LangChainMessage<'_>> {
    let (class, fields) = if value.get("lc").is_some() {
        // `dumpd` writes the path of the class as `id`.
        (value.items("id").last()?.as_str()?, value.get("kwargs")?)
    } else {
        (value.str("type")?, value.get("data").unwrap_or(value))
    };
    let name = class
        .trim_end_matches("Chunk")
        .trim_end_matches("Message")
        .to_ascii_lowercase();
    let kind = match name.as_str() {
        "tool" | "function" => Kind::ToolResult,
        "ai" if class.ends_with("Chunk") => Kind::Chunk,
        "ai" | "human" | "system" | "remove" => Kind::Said(role_named(&name)),
        "chat" => Kind::Said(fields.str("role").and_then(role_named)),
        _ => return None,
    };
    Some(LangChainMessage { kind, fields })
}

impl LangChainMessage<'_> {
    /// Whether it is the user's or the system's, as the first message of a conversation is.
    pub(super) fn is_prompt(&self) -> bool {
        matches!(self.kind, Kind::Said(Some(Role::User | Role::System)))
    }
}

/// The answer in the fields of a tool's message.
pub(super) fn tool_answer(fields: &Json) -> Result<Answer, String> {
    let metadata = fields.get("response_metadata").unwrap_or(&Json::Null);
    let mut original = without_note(fields, metadata).unwrap_or_else(|| fields.clone());
    let edit = fields.str("content").and_then(Edit::announced_in);
    if let Some(rest) = original.str("content").and_then(Edit::text_after) {
        original = original.with("content", rest.into());
    }
    let mut answer = results::answer_in(&original, &["content"], &[])?;
    // LangChain prints a result that JSON cannot hold.
    if let Outcome::Returned(Some(value)) = &mut answer.outcome
        && let Some(printed) = value.as_str().and_then(crate::parse_printed_result)
    {
        *value = printed;
    }
    if let Some(Edit { tool, args }) = edit {
        answer.ran_as = Some(tool);
        answer.ran_with = Some(args);
    }
    // A result that the middleware withheld is an error to the model, though its call succeeded.
    if metadata.is_true("assay_withheld") && metadata.str("assay_screened").is_some() {
        answer.outcome = Outcome::Returned(None);
    }
    answer.outcome = answer.outcome.marked(metadata.str("assay_screened"));
    if let Some(corrected) = metadata.given("assay_args") {
        answer.ran_with = Some(corrected.clone());
    }
    Ok(answer)
}

/// The call that a person put in the place of the model's. LangChain says so ahead of the result.
struct Edit {
    tool: Text,
    args: Json,
}

impl Edit {
    const START: &str = "Note: a human reviewer replaced this tool call before it ran.";

    fn announced_in(result: &str) -> Option<Edit> {
        let notice = result.strip_prefix(Edit::START)?.lines().next()?;
        let (_, call) = notice.split_once(" Executed instead: ")?;
        let (tool, args) = call.strip_suffix('.')?.split_once(" with arguments ")?;
        let args = Json::parse(args.as_bytes()).ok()?;
        Some(Edit {
            tool: tool.into(),
            args,
        })
    }

    fn text_after(result: &str) -> Option<&str> {
        let (_, rest) = result
            .strip_prefix(Edit::START)?
            .split_once("\n\nTool response:\n")?;
        Some(rest)
    }
}

/// The message as the tool gave it, if Assay's middleware has added a note for the model.
fn without_note(fields: &Json, metadata: &Json) -> Option<Json> {
    let note = metadata.str("assay_note")?;
    let content = match fields.get("content")? {
        Json::String(text) => text.strip_suffix(note)?.strip_suffix("\n\n")?.into(),
        blocks => Json::list(blocks.as_array()?.split_last()?.1),
    };
    Some(fields.with("content", content))
}

fn read_whole(fields: &Json, role: Option<Role>, sink: &mut Sink) -> Result<(), String> {
    let start = sink.pieces.len();
    // The user did not write the summary that takes the place of older messages, nor what a tool adds.
    let extra = fields.get("additional_kwargs").unwrap_or(&Json::Null);
    let is_by_tool = fields
        .get("response_metadata")
        .is_some_and(|metadata| metadata.is_true("assay_by_tool"));
    if extra.str("lc_source") != Some("summarization") && !is_by_tool {
        sink.set_role(role);
    }
    // In its older form, a message has the calls that the provider ran apart from its content.
    if let Some(hosted) = extra.given("tool_outputs") {
        content::read(hosted, sink)?;
    }
    let body = fields.given("content").map(without_tool_listings);
    content::read_turn(body.as_ref(), &calls(fields)?, sink)?;
    // The provider's own form is stale where a person or a middleware has edited the calls.
    let mut others = fields.clone();
    if !fields.items("tool_calls").is_empty() {
        others = fields.without("additional_kwargs");
    }
    let read = sink.pieces.get(start..).unwrap_or_default();
    unread::check(
        unread::members_but(&others, &READ_KEYS),
        Likeness::Slight,
        read,
    )
}

/// LangChain writes the provider's listing of an MCP server's tools as a call with a result.
fn without_tool_listings(body: &Json) -> Json {
    let blocks = body.as_array().unwrap_or_default();
    let is_listing = |block: &&Json| block.str("name") == Some("mcp_list_tools");
    let ids: HashSet<_> = blocks
        .iter()
        .filter(is_listing)
        .filter_map(|block| block.str("id"))
        .collect();
    if ids.is_empty() {
        return body.clone();
    }
    let is_other = |block: &&Json| {
        let id = block.str("tool_call_id").or(block.str("id"));
        id.is_none_or(|id| !ids.contains(id))
    };
    Json::list(blocks.iter().filter(is_other))
}

/// A message may list the same calls in two forms, so only the first that has any is read.
fn calls(fields: &Json) -> Result<Vec<&Json>, String> {
    let valid = list_under(fields, "tool_calls")?;
    let invalid = list_under(fields, "invalid_tool_calls")?;
    let mut calls: Vec<_> = valid.iter().chain(invalid).collect();
    // Older versions keep only the provider's own form.
    if calls.is_empty()
        && let Some(raw) = fields.get("additional_kwargs")
    {
        calls.extend(list_under(raw, "tool_calls")?);
        if let Some(call) = raw.given("function_call") {
            calls.push(call);
        }
    }
    Ok(calls)
}

/// A chunk's `tool_calls` are a guess from its pieces, unless it has no pieces.
fn is_partial(fields: &Json) -> bool {
    let has_calls = !fields.items("tool_calls").is_empty();
    let has_invalid_calls = !fields.items("invalid_tool_calls").is_empty();
    !fields.items("tool_call_chunks").is_empty() || !(has_calls || has_invalid_calls)
}

fn read_chunk(fields: &Json, sink: &mut Sink) -> Result<(), String> {
    let mut status = Ok(());
    if let Some(text) = fields.text("content") {
        sink.delta(Delta::Text(text.clone()));
    }
    for block in fields.items("content") {
        match (block.str("type"), block.text("text")) {
            (Some("text"), Some(text)) => sink.delta(Delta::Text(text.clone())),
            // These repeat `tool_call_chunks`.
            (Some("tool_call_chunk" | "tool_use" | "function_call" | "input_json_delta"), _) => {}
            _ => status = status.and(content::read(block, sink)),
        }
    }
    for call in list_under(fields, "tool_call_chunks")? {
        status = status.and(openai_chat::read_call_delta(call, sink));
    }
    if fields.str("chunk_position") == Some("last") {
        sink.delta(Delta::End);
    }
    status
}

/// Whether this is one of LangChain's own blocks for a call or a result.
pub(super) fn is_part(block: &Json) -> bool {
    match block.str("type") {
        Some("tool_call" | "invalid_tool_call" | "server_tool_call" | "non_standard") => true,
        Some("server_tool_result") => block.get("tool_call_id").is_some(),
        _ => false,
    }
}

/// Reads such a block. OpenTelemetry's `tool_call` has the same shape.
pub(super) fn read_part(block: &Json, sink: &mut Sink) -> Result<(), String> {
    match block.str("type") {
        Some("non_standard") => content::read(block.get("value").unwrap_or(&Json::Null), sink),
        Some("server_tool_result") => {
            let answer = results::answer_in(block, &["output"], &["extras", "index"])?;
            sink.result(block.given("tool_call_id"), answer);
            Ok(())
        }
        _ => {
            // A remote MCP tool has one name for all, and its own among the extras.
            let extras = block.get("extras").unwrap_or(&Json::Null);
            let name = extras.given("tool_name").or(block.get("name"));
            let args = first_given(block, &["args", "arguments", "input"]);
            sink.call(block, first_given(block, &["call_id", "id"]), name, args)
        }
    }
}
