//! Reading what comes from the server, and changing it for the client where that is needed.

use assay_engine::{Outcome, json::Json, object};

use super::{
    Proxy,
    link::Link,
    parked::Ticket,
    pending::{Pending, TaskQuestion},
    screening::CANNOT_BE_SCREENED,
    tools::{LIST_CHANGED, OWN_LISTING_PREFIX},
};
use crate::{
    envelope::Envelope,
    frame::{self, INTERNAL_ERROR, INVALID_PARAMS, Reply, SUBSCRIPTION_KEY},
};

/// What a transport is to do with a server's text.
pub(super) enum Inspection {
    Unchanged,
    /// Send this line in its place.
    Rewritten(Vec<u8>),
    /// It is not for the client.
    Withheld,
    /// It answers a request of the proxy's own.
    Own(Json),
    /// It is no JSON-RPC message.
    Foreign,
}

/// How one message changes on its way.
enum Change {
    Replace(Json),
    /// Add a block to the list of content that the keys of `path` lead to.
    AddBlock {
        path: &'static [&'static str],
        block: Json,
    },
    Withhold,
}

const CANNOT_BE_PINNED: &str =
    "the server's answer cannot be read, so its tools cannot be held to their pins";

const IN_RESULT: &[&str] = &["result", "content"];
const IN_POLLED_TASK: &[&str] = &["result", "result", "content"];
const IN_ANNOUNCED_TASK: &[&str] = &["params", "result", "content"];

impl Change {
    fn add_block(path: &'static [&'static str], block: Option<Json>) -> Option<Change> {
        Some(Change::AddBlock {
            path,
            block: block?,
        })
    }

    fn replace_result(message: &Json, result: Option<Json>) -> Option<Change> {
        Some(Change::Replace(message.with("result", result?)))
    }

    /// `None` if the message is withheld.
    fn apply(self, message: &Json) -> Option<Json> {
        match self {
            Change::Replace(new) => Some(without_ambiguous_keys(&new)),
            Change::AddBlock { path, block } => Some(with_block(message, path, &block)),
            Change::Withhold => None,
        }
    }
}

impl Proxy {
    /// Notes what a server's message says. It must come before the client gets the message, or the
    /// client's next call could find this one still running.
    pub(super) fn inspect(&self, link: &Link, text: &[u8]) -> Inspection {
        let message = match frame::parse_answer(text) {
            Some(message @ Json::Object(_)) => message,
            Some(Json::Array(batch)) => return self.inspect_batch(link, &batch),
            Some(_) => return self.inspect_foreign(text),
            None => return self.inspect_unreadable(link, text),
        };
        if let Some(id) = message.get("id")
            && id
                .as_str()
                .is_some_and(|id| id.starts_with(OWN_LISTING_PREFIX))
            && message.get("method").is_none()
            && !link.awaits(id)
        {
            return Inspection::Own(message);
        }
        let Some(change) = self.inspect_message(link, &message) else {
            return Inspection::Unchanged;
        };
        if let Change::AddBlock { path, block } = &change
            && let Some(extended) = block.append_within(text, path)
        {
            return Inspection::Rewritten(frame::one_line(&extended));
        }
        match change.apply(&message) {
            Some(changed) => Inspection::Rewritten(frame::line(&changed)),
            None => Inspection::Withheld,
        }
    }

    /// No batch is ever sent to a server, but under the version of 2025-03-26 it may answer in one.
    fn inspect_batch(&self, link: &Link, batch: &[Json]) -> Inspection {
        let mut passed = Vec::new();
        for message in batch {
            match self.inspect_message(link, message) {
                Some(change) => passed.extend(change.apply(message)),
                None => passed.push(message.clone()),
            }
        }
        if passed == batch {
            Inspection::Unchanged
        } else if passed.is_empty() {
            Inspection::Withheld
        } else {
            Inspection::Rewritten(frame::line(&Json::list(passed)))
        }
    }

    fn inspect_foreign(&self, text: &[u8]) -> Inspection {
        if self.may_pass_unread(text) {
            Inspection::Foreign
        } else {
            Inspection::Withheld
        }
    }

    /// An answer that we cannot read is still the client's to try, but it proves nothing.
    fn inspect_unreadable(&self, link: &Link, text: &[u8]) -> Inspection {
        let envelope = Envelope::of(text);
        if !text.trim_ascii_start().starts_with(b"{") {
            return self.inspect_foreign(text);
        }
        let policy = self.policy.get();
        let screens_results = self.screen_for_any(&policy).is_some();
        if envelope.method.is_some() {
            return if screens_results {
                Inspection::Withheld
            } else {
                Inspection::Unchanged
            };
        }
        let Some(id) = envelope.id() else {
            return self.inspect_foreign(text);
        };
        let pending = link.close(id);
        let may_list_tools = matches!(
            pending,
            None | Some(Pending::ToolList(_) | Pending::Cancelled)
        );
        let may_hold_hidden = match &pending {
            Some(Pending::Call(call)) => policy.screen_for(&call.request.tool).is_some(),
            _ => true,
        };
        self.end_request(pending, Outcome::Unknown);
        let cause = if may_list_tools && self.enforces_pins() {
            CANNOT_BE_PINNED
        } else if may_hold_hidden && screens_results {
            CANNOT_BE_SCREENED
        } else {
            return Inspection::Unchanged;
        };
        Inspection::Rewritten(Reply::error(Some(id), INTERNAL_ERROR, cause).line)
    }

    /// All that is noted and changed of a message starts from what the client may see of it.
    fn inspect_message(&self, link: &Link, original: &Json) -> Option<Change> {
        let Some(screened) = self.screen(link, original) else {
            return self.note_message(link, original, None);
        };
        let Some(message) = screened.message else {
            return Some(Change::Withhold);
        };
        let change = self.note_message(link, &message, screened.outcome);
        if message == *original {
            return change;
        }
        let changed = match change {
            Some(change) => change.apply(&message),
            None => Some(message),
        };
        Some(changed.map_or(Change::Withhold, Change::Replace))
    }

    fn note_message(
        &self,
        link: &Link,
        message: &Json,
        screened: Option<Outcome>,
    ) -> Option<Change> {
        let is_response = frame::has_result_or_error(message);
        match message.str("method") {
            Some(method) if !is_response => {
                self.inspect_notification(link, method, message, screened)
            }
            _ => self.inspect_response(link, message.get("id")?, message, screened),
        }
    }

    fn inspect_notification(
        &self,
        link: &Link,
        method: &str,
        message: &Json,
        screened: Option<Outcome>,
    ) -> Option<Change> {
        match method {
            LIST_CHANGED => {
                self.forget_tools(link);
                None
            }
            "notifications/cancelled" => {
                link.end_subscription(frame::params(message).get("requestId")?);
                None
            }
            "notifications/tasks" | "notifications/tasks/status" => {
                let task = frame::params(message);
                let note = self.note_task(link, task.str("taskId")?, task, screened);
                Change::add_block(IN_ANNOUNCED_TASK, note)
            }
            "notifications/subscriptions/acknowledged" => {
                let wants_tools = link.acknowledge(frame::meta(message, SUBSCRIPTION_KEY)?);
                self.acknowledged(message, wants_tools).map(Change::Replace)
            }
            _ if self.shuts_out(method) => Some(Change::Withhold),
            _ => None,
        }
    }

    fn inspect_response(
        &self,
        link: &Link,
        id: &Json,
        message: &Json,
        screened: Option<Outcome>,
    ) -> Option<Change> {
        let mut pending = link.close(id);
        let was_cancelled = !pending.as_ref().is_none_or(Pending::is_awaited);
        if was_cancelled {
            pending = self
                .unpark(&Ticket::cancelled(link, id))
                .map(|call| Pending::Call(Box::new(call)));
        }
        let result = message.get("result");
        let error = message.given("error");
        match (pending, result, error) {
            (Some(Pending::Call(call)), Some(result), None) => {
                Change::add_block(IN_RESULT, self.note_result(link, *call, result, screened))
            }
            (Some(Pending::Call(call)), None, Some(error)) if !was_cancelled => {
                self.finish(*call, Outcome::from_rpc_error(error));
                None
            }
            // It says both or neither, or its error may only say that the server gave up.
            (Some(Pending::Call(call)), ..) => {
                self.finish(*call, Outcome::Unknown);
                None
            }
            (
                Some(Pending::Task {
                    id,
                    question: TaskQuestion::Result,
                }),
                ..,
            ) => Change::add_block(
                IN_RESULT,
                self.note_task_result(link, &id, message, screened),
            ),
            (Some(Pending::Task { id, question }), Some(task), None) => {
                let note = self.note_task(link, &id, task, screened);
                if question == TaskQuestion::Cancellation {
                    self.wind_down_task(link, &id);
                }
                Change::add_block(IN_POLLED_TASK, note)
            }
            (
                Some(Pending::Task {
                    id,
                    question: TaskQuestion::State,
                }),
                None,
                Some(error),
            ) => {
                if error.get("code") == Some(&INVALID_PARAMS.into()) {
                    self.wind_down_task(link, &id);
                }
                None
            }
            // The client takes one of the results, and we do not know which.
            (_, Some(result), _) if result.is_ambiguous() && self.enforces_pins() => {
                let error = object! { "code" => INTERNAL_ERROR, "message" => CANNOT_BE_PINNED };
                Some(Change::Replace(
                    message.without("result").with("error", error),
                ))
            }
            (Some(Pending::Handshake { is_legacy }), Some(result), _) => {
                Change::replace_result(message, self.advertised(result, is_legacy))
            }
            (Some(Pending::ToolList(version)), Some(page), _) => {
                self.learn_tools(link, version, page.items("tools"));
                Change::replace_result(message, self.as_listed_to_client(page))
            }
            // A client may match an id more loosely than we do, or have asked another replica.
            (_, Some(page), _) if page.get("tools").is_some() => {
                Change::replace_result(message, self.as_listed_to_client(page))
            }
            _ => None,
        }
    }
}

/// `value` with `block` at the end of the list that the keys of `path` lead to.
fn with_block(value: &Json, path: &[&str], block: &Json) -> Json {
    match path.split_first() {
        None => Json::list(value.as_array().unwrap_or_default().iter().chain([block])),
        Some((key, rest)) => {
            let inner = value.get(key).unwrap_or(&Json::Null);
            value.with(key, with_block(inner, rest, block))
        }
    }
}

/// A key that was repeated with different values has no value that we could write for it.
fn without_ambiguous_keys(value: &Json) -> Json {
    match value {
        Json::Array(items) => Json::list(items.iter().map(without_ambiguous_keys)),
        Json::Object(_) => value
            .members()
            .iter()
            .filter(|(_, member)| !member.is_ambiguous())
            .map(|(key, member)| (key.clone(), without_ambiguous_keys(member)))
            .collect(),
        _ => value.clone(),
    }
}
