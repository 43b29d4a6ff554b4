//! The recorded conversations, and the calls in them that succeeded.

use std::collections::BTreeMap;

use assay_engine::{
    Outcome, Role,
    json::{Json, Text},
    object,
};
use assay_traces::{Event, Problem};

use super::support::{MIN_SUPPORT, Support};
use crate::{
    Error,
    init::words,
    named_traces,
    trace_inputs::{self, Collect},
};

/// All that a draft is learnt from.
pub(super) struct Runs {
    pub(super) conversations: Vec<Conversation>,
    /// Whether tools report a failure as text that starts with `Error`.
    pub(super) errors_are_text: bool,
    /// The calls of each tool that succeeded.
    pub(super) by_tool: BTreeMap<Text, Support>,
}

pub(super) struct Conversation {
    pub(super) events: Vec<Event>,
    /// In the order in which they began.
    pub(super) successes: Vec<Success>,
}

/// A call that ran and did not fail.
pub(super) struct Success {
    /// Among the calls of its conversation.
    pub(super) position: usize,
    pub(super) tool: Text,
    pub(super) is_write: bool,
    pub(super) args: Json,
    /// As it was recorded. It is decoded when needed, since that takes many times the memory.
    recorded_result: Option<Json>,
}

impl Success {
    /// Its result as rules see it.
    pub(super) fn result(&self) -> Json {
        self.recorded_result
            .as_ref()
            .map_or(Json::Null, Json::decoded)
    }

    /// The arguments that are one id each, with the id as JSON text.
    pub(super) fn ids(&self) -> impl Iterator<Item = (&Text, String)> {
        let ids = self.args.members().iter().filter(|(field, value)| {
            is_plain_field(field) && words::is_id(field) && is_scalar(value)
        });
        ids.map(|(field, value)| (field, value.to_text()))
    }
}

/// Whether a value is text or a number.
pub(super) fn is_scalar(value: &Json) -> bool {
    matches!(value, Json::String(_) | Json::Number(_))
}

/// Whether a name means only itself in a policy: it is no pattern, group, command or parameter.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./:".contains(c))
}

/// Whether a field can be named in an expression, and in a dotted path.
pub(super) fn is_plain_field(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl Runs {
    /// Reads the traces. Any part that cannot be read is an error, since it may speak against a rule.
    pub(super) fn read(patterns: &[String]) -> Result<Runs, Error> {
        let pool = trace_inputs::thread_pool()?;
        let mut recorded = Vec::new();
        for input in named_traces::inputs(patterns)? {
            let (traces, problems) = pool.install(|| trace_inputs::read(&input, &Collect))?;
            if let Some(Problem { line, cause }) = problems.first() {
                return Err(format!("{}:{line}: {cause}", input.path.display()).into());
            }
            recorded.extend(traces.into_iter().map(|trace| trace.events));
        }
        let errors = recorded.iter().flatten().filter(|event| match event {
            Event::Ended(_, end) => value_of(&end.outcome).is_some_and(is_error_text),
            _ => false,
        });
        let mut runs = Runs {
            errors_are_text: errors.count() >= MIN_SUPPORT,
            conversations: Vec::new(),
            by_tool: BTreeMap::new(),
        };
        for (number, events) in recorded.into_iter().enumerate() {
            let successes = successes(&events, runs.errors_are_text);
            for call in &successes {
                runs.by_tool
                    .entry(call.tool.clone())
                    .or_default()
                    .note(number);
            }
            runs.conversations.push(Conversation { events, successes });
        }
        Ok(runs)
    }

    /// The calls of each conversation that succeeded and that a policy can name, with its number.
    pub(super) fn each(&self) -> impl Iterator<Item = (usize, impl Iterator<Item = &Success>)> {
        let calls = self.conversations.iter().map(|conversation| {
            let successes = conversation.successes.iter();
            successes.filter(|call| is_plain_name(&call.tool))
        });
        calls.enumerate()
    }

    /// How many calls to this tool succeeded.
    pub(super) fn calls_to(&self, tool: &str) -> usize {
        self.by_tool.get(tool).map_or(0, |support| support.calls)
    }

    /// Whether the traces say what users said. A proxy's recording does not.
    pub(super) fn has_user_messages(&self) -> bool {
        let mut events = self
            .conversations
            .iter()
            .flat_map(|conversation| &conversation.events);
        events.any(|event| matches!(event, Event::Said(message) if message.role == Role::User))
    }
}

fn value_of(outcome: &Outcome) -> Option<&Json> {
    match outcome {
        Outcome::Returned(value) | Outcome::Screened { value, .. } => value.as_ref(),
        _ => None,
    }
}

fn is_error_text(result: &Json) -> bool {
    result
        .as_str()
        .is_some_and(|text| text.starts_with("Error"))
}

fn successes(events: &[Event], errors_are_text: bool) -> Vec<Success> {
    let mut calls = Vec::new();
    let mut by_position = BTreeMap::new();
    for event in events {
        match event {
            Event::Said(_) => {}
            Event::Began(recorded) => calls.push(recorded),
            Event::Ended(position, end) => {
                let result = value_of(&end.outcome);
                let has_returned =
                    matches!(end.outcome, Outcome::Returned(_) | Outcome::Screened { .. });
                let has_failed = errors_are_text && result.is_some_and(is_error_text);
                if let Some(recorded) = calls.get(*position)
                    && has_returned
                    && !(has_failed || recorded.refused || recorded.seems_refused)
                {
                    let call = &recorded.call;
                    let success = Success {
                        position: *position,
                        tool: call.tool.clone(),
                        is_write: words::is_write(&call.tool),
                        args: call.args.clone().unwrap_or(object! {}),
                        recorded_result: result.cloned(),
                    };
                    by_position.insert(*position, success);
                }
            }
        }
    }
    by_position.into_values().collect()
}
