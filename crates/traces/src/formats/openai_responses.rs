//! OpenAI Responses: its items, and the events of its stream. `message` reads its plain messages.

use assay_engine::json::{Json, Text};

use super::{
    container::Container,
    fields::{custom_tool_arguments, first_given, parse_arguments, plain},
    openai_agents,
    piece::Link,
    results,
    sink::Sink,
    unread::{self, Likeness, members_but},
};
use crate::{
    answer::Answer,
    fragment::{Fragment, ResponseIds},
};

/// Items that are no call. A `program` makes calls, and each of them is an item too.
const OTHER_ITEMS: [&str; 13] = [
    "reasoning",
    "reasoning_deadline",
    "current_time_reminder",
    "item_reference",
    "compaction",
    "compaction_trigger",
    "configuration_update",
    "additional_tools",
    "program",
    "program_output",
    "mcp_list_tools",
    "mcp_approval_request",
    "mcp_approval_response",
];
const INPUT_KEYS: [&str; 4] = ["arguments", "input", "action", "operation"];
const VALUE_KEYS: [&str; 4] = ["output", "outputs", "results", "result"];
/// What a built-in tool's item has that is neither an argument nor its value.
const BOOKKEEPING_KEYS: [&str; 9] = [
    "type",
    "id",
    "call_id",
    "status",
    "error",
    "index",
    "execution",
    "caller",
    "created_by",
];

/// Whether this is a call, a result, or an item that is known to be neither.
pub(super) fn is_item(item: &Json) -> bool {
    item.str("type").is_some_and(|kind| {
        kind.ends_with("_call")
            || kind.ends_with("_call_output")
            || matches!(kind, "function_call_result" | "tool_search_output")
            || kind.starts_with("mcp_")
            || OTHER_ITEMS.contains(&kind)
    })
}

/// Reads a call or a result, and passes over any other item.
pub(super) fn read_item(item: &Json, sink: &mut Sink) -> Result<(), String> {
    let kind = item.str("type").unwrap_or_default();
    if let Some(tool_kind) = kind.strip_suffix("_call") {
        return read_call(item, tool_kind, sink);
    }
    match kind {
        // The second is how the Agents SDK for TypeScript writes it.
        "function_call_output" | "function_call_result" => {
            let answer = results::answer_in(item, &["output"], &[])?;
            sink.result(call_id(item), openai_agents::open(answer));
        }
        // It loads tools, and may stand without a call.
        "tool_search_output" => {}
        _ if kind.ends_with("_call_output") => {
            sink.result(call_id(item), results::answer_in(item, &["output"], &[])?);
        }
        _ if OTHER_ITEMS.contains(&kind) => {}
        _ => unread::check([(kind, item)].into_iter(), Likeness::Slight, &[])?,
    }
    Ok(())
}

/// `tool_kind` is the item's type without `_call`.
fn read_call(item: &Json, tool_kind: &str, sink: &mut Sink) -> Result<(), String> {
    // A built-in tool, such as `shell` or `web_search`, is named by its item's type.
    let built_in_name = match tool_kind {
        "function" | "custom_tool" | "mcp" | "tool" => None,
        other => Some(Json::from(other)),
    };
    let name = item.get("name").or(built_in_name.as_ref());
    let args = match first_given(item, &INPUT_KEYS) {
        // An image's `action` is one option among others.
        Some(args) if tool_kind != "image_generation" => Some(args.clone()),
        _ if built_in_name.is_some() => Some(own_members(item)),
        _ => None,
    };

    // A call that the provider ran holds its own result, so it needs no `call_id`.
    let can_be_hosted = tool_kind == "mcp" || built_in_name.is_some();
    if (can_be_hosted && item.given("call_id").is_none()) || tool_kind == "tool_search" {
        let recorded = sink.recorded(item, name, args.as_ref().map(parse_arguments))?;
        let answer = Box::new(hosted_answer(item));
        sink.fragment(Fragment::Hosted(Box::new(recorded), answer));
        return Ok(());
    }
    if tool_kind == "custom_tool"
        && let Some(args) = custom_tool_arguments(args.as_ref())
    {
        return sink.call(item, call_id(item), name, Some(&args));
    }
    sink.call(item, call_id(item), name, args.as_ref())
}

/// Some built-in tools have their arguments in the item itself, as `code` or `queries`.
fn own_members(item: &Json) -> Json {
    members_but(item, &BOOKKEEPING_KEYS)
        .filter(|(key, member)| !VALUE_KEYS.contains(key) && **member != Json::Null)
        .map(|(key, member)| (key.into(), member.clone()))
        .collect()
}

fn hosted_answer(item: &Json) -> Answer {
    let value = first_given(item, &VALUE_KEYS);
    let flags = ["status", "error"].into_iter();
    let flags: Json = flags
        .filter_map(|key| Some((key.into(), item.get(key)?.clone())))
        .collect();
    match results::flagged_outcome(&flags, &[]) {
        Some(outcome) => Answer::new(outcome, item.given("error")),
        None => results::returned(value),
    }
}

fn call_id(item: &Json) -> Option<&Json> {
    first_given(item, &["call_id", "callId", "id"])
}

/// The ids that chain a request or a response to others. `None` if it has none.
pub(super) fn response_ids(value: &Json) -> Option<ResponseIds> {
    let previous = plain(value, &["previous_response_id", "previous_interaction_id"]);
    let mut own = None;
    if let Some("response" | "interaction") = value.str("object") {
        own = plain(value, &["id"]);
    }
    if own.is_none() && previous.is_none() {
        return None;
    }
    Some(ResponseIds { own, previous })
}

/// Whether this is an event of a stream about a part of an item. The others must hold a whole item or
/// a response.
pub(super) fn is_progress(event: &Json) -> bool {
    let kind = event.str("type").unwrap_or_default();
    kind.strip_prefix("response.")
        .is_some_and(|step| step.contains('.') && step != "output_item.done")
}

/// The id of the item, if this event says that a call's arguments are complete.
pub(super) fn announced_call(event: &Json) -> Option<Text> {
    match event.str("type")? {
        "response.function_call_arguments.done" | "response.custom_tool_call_input.done" => {
            plain(event, &["item_id"])
        }
        _ => None,
    }
}

/// Opens an event of a stream. Each item comes whole when it is done, and again with its response.
pub(super) fn open_event(event: &Json) -> Option<Container<'_>> {
    let kind = event.str("type")?.strip_prefix("response.")?;
    let response = event.get("response");
    let ids = response.and_then(response_ids);
    let (link, items) = match kind {
        "created" => (Link::Request(ids?), [].as_slice()),
        "output_item.done" => (Link::Update, std::slice::from_ref(event.get("item")?)),
        _ => (Link::Streamed(ids?), response?.get("output")?.as_array()?),
    };
    let mut container = Container::of(link, items);
    container.name = response.and_then(|response| plain(response, &["id"]));
    Some(container)
}
