//! Finding the messages in a value that holds several.
//!
//! The formats share their few ways of wrapping messages, so most readers need not know of them.

use assay_engine::json::Json;

use super::{
    bedrock,
    container::{Container, Part},
    fields::{first_given, plain, role_named},
    google,
    langgraph::{self, Opened},
    openai_agents, openai_responses,
    piece::Link,
    pydantic_ai, vercel,
};
use crate::{Role, fragment::ResponseIds};

/// The keys that may hold messages, with what was sent ahead of what came back.
const MESSAGE_KEYS: [&str; 7] = [
    "request",
    "messages",
    "contents",
    "input",
    "interactions",
    "output",
    "response",
];
const SYSTEM_KEYS: [&str; 5] = [
    "system",
    "instructions",
    "system_prompt",
    "systemInstruction",
    "system_instruction",
];

/// Opens a value that holds other values. `None` for a single message.
pub(super) fn open(value: &Json) -> Option<Container<'_>> {
    match langgraph::open(value) {
        Some(Opened::Messages(container)) => return Some(container),
        Some(Opened::State(state)) => return open_object(state),
        Some(Opened::SideMode | Opened::NoMessages) => return None,
        None => {}
    }
    if let Some(items) = value.as_array() {
        return Some(open_list(items));
    }
    if let Some(event) = openai_responses::open_event(value) {
        return Some(event);
    }
    if is_message(value) {
        return None;
    }
    let container = openai_agents::open_run_state(value).or_else(|| open_object(value));
    container.or_else(|| match langgraph::open_update(value) {
        Some(Opened::Messages(update)) => Some(update),
        _ => None,
    })
}

/// The role and the content of a message that is written as a pair, as LangChain allows.
pub(super) fn as_pair(value: &Json) -> Option<(Role, &Json)> {
    match value.as_array()? {
        [Json::String(role), content] => Some((role_named(role)?, content)),
        _ => None,
    }
}

fn open_list(items: &[Json]) -> Container<'_> {
    let mut container = Container::of(Link::Whole, items);
    if let Some(first) = items.first()
        && pydantic_ai::recognises(first)
        && let Some(name) = plain(first, &["conversation_id"])
        && items
            .iter()
            .all(|item| item.text("conversation_id") == Some(&name))
    {
        container.link = Link::Thread { name, step: None };
    }
    container
}

fn open_object(value: &Json) -> Option<Container<'_>> {
    let mut container = Container::of(Link::Whole, &[]);
    if !add_object(value, &mut container) {
        return None;
    }
    container.name = value.given("id").map(Json::to_plain);
    if matches!(container.link, Link::Whole) && value.get("request").is_some() {
        container.link = Link::Request(ResponseIds::default());
    }
    Some(container)
}

/// Adds what an object holds. False if it has no place for messages. One that has an empty list
/// there is still a conversation.
fn add_object<'a>(value: &'a Json, container: &mut Container<'a>) -> bool {
    let start = container.parts.len();
    let mut read_keys = Vec::new();
    for key in MESSAGE_KEYS.into_iter().chain(rarer_key(value)) {
        if let Some(member) = value.get(key)
            && add_member(member, container)
        {
            read_keys.push(key);
        }
    }
    // Further choices are alternatives, of which an agent acts on the first.
    if let Some(choice) = value.items("choices").first()
        && let Some(message) = choice.get("message")
    {
        container.parts.push(Part::Message(message));
        read_keys.push("choices");
    }
    let prompt = prompt_text(value);
    if read_keys.is_empty() && (prompt.is_none() || value.get("model").is_none()) {
        return false;
    }

    let system = first_given(value.given("config").unwrap_or(value), &SYSTEM_KEYS)
        .or_else(|| first_given(value, &SYSTEM_KEYS))
        .map(|system| system.get("parts").unwrap_or(system));
    let system = system.map(|words| Part::Words(Role::System, words));
    let prompt = prompt.map(|words| Part::Words(Role::User, words));
    container
        .parts
        .splice(start..start, system.into_iter().chain(prompt));
    // These are the definitions of the tools.
    read_keys.push("tools");
    container.leave_out(value, &read_keys);
    note_response_ids(value, container);
    true
}

fn add_member<'a>(member: &'a Json, container: &mut Container<'a>) -> bool {
    if let Some(items) = member.as_array() {
        // LangChain gives a model a list of conversations, even where there is one.
        let items = match items {
            [only] if as_pair(only).is_none() => only.as_array().unwrap_or(items),
            _ => items,
        };
        container.parts.extend(items.iter().map(Part::Message));
        return true;
    }
    // Bedrock has the model's message under `output.message`.
    let message = member.given("message").unwrap_or(member);
    if message.get("role").is_some() || google::is_response(message) {
        container.parts.push(Part::Message(message));
        return true;
    }
    !is_message(member) && add_object(member, container)
}

/// A key that holds messages only in some formats. Users' own lists have these names too.
fn rarer_key(value: &Json) -> Option<&'static str> {
    let first = |key| value.items(key).first();
    let is_session = first_given(value, &["appName", "app_name"]).is_some();
    if is_session && value.get("events").is_some() {
        Some("events")
    } else if first("steps").is_some_and(vercel::is_step)
        || value.str("object") == Some("interaction")
    {
        Some("steps")
    } else if MESSAGE_KEYS.iter().any(|key| value.get(key).is_some()) {
        None
    } else if first("history").is_some_and(|message| message.get("role").is_some()) {
        Some("history")
    } else if value.get("schema_version").is_some() || value.str("object") == Some("list") {
        Some("data")
    } else {
        None
    }
}

/// What the user asked, where a request has plain text in place of messages.
fn prompt_text(request: &Json) -> Option<&Json> {
    first_given(request, &["input", "contents"]).filter(|prompt| prompt.as_str().is_some())
}

fn note_response_ids(value: &Json, container: &mut Container) {
    let conversation = value.given("conversation");
    let is_responses = value.get("input").is_some() || value.str("object") == Some("response");
    let stored = conversation.map(|conversation| conversation.get("id").unwrap_or(conversation));
    if let Some(Json::String(name)) = stored
        && is_responses
    {
        container.link = Link::Stored(name.clone());
    } else if let Some(mut ids) = openai_responses::response_ids(value) {
        if let Link::Request(known) = &container.link {
            ids.own = ids.own.or(known.own.clone());
            ids.previous = ids.previous.or(known.previous.clone());
        }
        if !matches!(container.link, Link::Stored(_)) {
            container.link = Link::Request(ids);
        }
    }
}

/// Whether the value is one message or call, whose `input` or `output` is then a tool's.
fn is_message(value: &Json) -> bool {
    value.get("tool").is_some()
        || value.get("role").is_some()
        || (value.str("type").is_some() && value.get("messages").is_none())
        || vercel::is_step(value)
        || google::is_event(value)
        || bedrock::is_strands_progress(value)
}
