//! LangGraph: the states of a graph, and what it streams in each mode.

use assay_engine::json::{Json, Number};

use super::{
    container::{Container, Part},
    fields::{first_given, plain, role_named},
    langchain,
    piece::Link,
};

/// The modes that only repeat what the others give, or give a program's own data.
const SIDE_MODES: [&str; 4] = ["custom", "debug", "tasks", "tools"];

/// What a checkpoint has. Beside its values, these hold only what the next one will, or did not run.
const CHECKPOINT_KEYS: [&str; 5] = [
    "values",
    "channel_values",
    "tasks",
    "interrupts",
    "metadata",
];

/// What a value in LangGraph's shape comes to.
pub(super) enum Opened<'a> {
    Messages(Container<'a>),
    /// The state of the graph, which is read like any other value that holds messages.
    State(&'a Json),
    /// A line of one of the [`SIDE_MODES`].
    SideMode,
    /// An update of other parts of the state, if it is an update at all.
    NoMessages,
}

/// Opens a checkpoint, or a line of a stream that says its mode.
pub(super) fn open(value: &Json) -> Option<Opened<'_>> {
    if let Some(checkpoint) = open_checkpoint(value) {
        return Some(Opened::Messages(checkpoint));
    }
    let (mode, data) = mode_and_data(value)?;
    let opened = open_mode(mode, data)?;
    if !is_within_tool(value) {
        return Some(opened);
    }
    let mut container = match opened {
        Opened::Messages(container) => container,
        Opened::State(state) => Container::of(Link::WithinTool, state.get("messages")?.as_array()?),
        other => return Some(other),
    };
    container.link = Link::WithinTool;
    Some(Opened::Messages(container))
}

/// Whether a line comes from a graph that runs inside the node for tools.
fn is_within_tool(line: &Json) -> bool {
    let path = line.get("ns").or_else(|| line.as_array()?.first());
    let mut names = path.and_then(Json::as_array).unwrap_or_default().iter();
    names.any(|name| name.as_str().is_some_and(|name| name.starts_with("tools:")))
}

fn open_mode<'a>(mode: &str, data: &'a Json) -> Option<Opened<'a>> {
    match mode {
        "values" if data.get("messages").is_some() => Some(Opened::State(data)),
        "values" => Some(Opened::Messages(without_messages(data))),
        "updates" => match open_update(data) {
            Some(Opened::NoMessages) => Some(Opened::Messages(without_messages(data))),
            other => other,
        },
        "checkpoints" => Some(Opened::Messages(open_checkpoint(data)?)),
        "messages" => {
            let message = data.as_array()?.first_chunk::<1>()?;
            Some(Opened::Messages(Container::of(Link::Update, message)))
        }
        _ if SIDE_MODES.contains(&mode) => Some(Opened::SideMode),
        _ => None,
    }
}

fn without_messages(data: &Json) -> Container<'_> {
    let mut container = Container::of(Link::Update, &[]);
    container.leave_out(data, &["__interrupt__"]);
    container
}

/// Streams have their mode, and the path of a subgraph, only where that was asked for.
fn mode_and_data(value: &Json) -> Option<(&str, &Json)> {
    if value.get("ns").is_some() {
        return Some((value.str("type")?, value.get("data")?));
    }
    let (path, rest) = match value.as_array()? {
        [Json::Array(path), rest @ ..] if path.iter().all(|name| name.as_str().is_some()) => {
            (Some(path), rest)
        }
        all => (None, all),
    };
    match rest {
        [Json::String(mode), data] if data.as_str().is_none() && data.get("tool").is_none() => {
            Some((mode, data))
        }
        [_, metadata] if path.is_none() && metadata.get("langgraph_node").is_some() => {
            Some(("messages", value))
        }
        [data] if path.is_some() => match data.as_array() {
            Some([_, metadata]) if metadata.get("langgraph_node").is_some() => {
                Some(("messages", data))
            }
            Some(_) => None,
            None if data.get("messages").is_some() => Some(("values", data)),
            None => Some(("updates", data)),
        },
        _ => None,
    }
}

/// Opens what one node gave: an object whose only key is the node's name.
pub(super) fn open_update(update: &Json) -> Option<Opened<'_>> {
    let mut members = update.members().iter();
    let (_, written) = members.find(|(key, _)| key != "__metadata__")?;
    if members.any(|(key, _)| key != "__metadata__") {
        return None;
    }
    let mut container = Container::of(Link::Update, &[]);
    for change in one_or_many(written) {
        if let Some(messages) = change.given("messages") {
            let parts = one_or_many(messages).iter().map(Part::Message);
            container.parts.extend(parts);
            container.leave_out(change, &["messages"]);
        }
    }
    let is_plain_prompt =
        |part: &Part| matches!(part, Part::Message(message) if message.str("role") == Some("user"));
    let is_whole = match container.parts.as_slice() {
        [] => return Some(Opened::NoMessages),
        // A subgraph gives the whole conversation back.
        [Part::Message(first), _, ..] if is_prompt(first) => true,
        // Anyone may keep a conversation under a key of their own.
        [_, later @ ..] => later.iter().any(is_plain_prompt),
    };
    if is_whole {
        container.link = Link::Whole;
    }
    Some(Opened::Messages(container))
}

fn one_or_many(value: &Json) -> &[Json] {
    match value.as_array() {
        // A message may be written as a pair of its role and its text.
        Some([Json::String(role), _]) if role_named(role).is_some() => std::slice::from_ref(value),
        Some(items) => items,
        None => std::slice::from_ref(value),
    }
}

fn is_prompt(message: &Json) -> bool {
    match langchain::open(message) {
        Some(message) => message.is_prompt(),
        None => matches!(message.str("role"), Some("user" | "system" | "developer")),
    }
}

/// Opens what `get_state` gives, as an object or as the tuple that it is, or a server's thread.
fn open_checkpoint(value: &Json) -> Option<Container<'_>> {
    let (values, config, metadata) = match value.as_array() {
        Some([values, _, config, metadata, _, _, _, ..]) => {
            (values, config.get("configurable")?, Some(metadata))
        }
        Some(_) => return None,
        None if first_given(value, &["tool", "role", "messages"]).is_some() => return None,
        None => {
            let values = first_given(value, &["values", "channel_values"])?;
            let config = match value.get("config") {
                Some(config) => config.get("configurable").unwrap_or(value),
                None => value.given("checkpoint").unwrap_or(value),
            };
            (values, config, value.get("metadata"))
        }
    };
    values.as_object()?;
    let link = match plain(config, &["thread_id"]) {
        Some(name) => Link::Thread {
            name,
            step: metadata.and_then(step_in),
        },
        None if values.get("messages").is_some() => Link::Whole,
        None => return None,
    };
    let messages = match values.given("messages") {
        Some(messages) => messages.as_array()?,
        None => &[],
    };
    let mut container = Container::of(link, messages);
    container.shows_results = true;
    container.leave_out(values, &["messages"]);
    container.leave_out(value, &CHECKPOINT_KEYS);
    Some(container)
}

fn step_in(metadata: &Json) -> Option<i64> {
    metadata.get("step")?.as_number().and_then(Number::as_i64)
}
