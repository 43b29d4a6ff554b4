//! Applying the rules for results to whatever a server sends that may hold one.
//!
//! A result may come late, twice, or to another replica. Where its call is not known, the rules of
//! all tools apply.

use assay_engine::{Call, Entry, Form, Outcome, Policy, Screen, json::Json, object};
use assay_runtime::enforcer::{Delivery, Withheld};

use super::{
    Proxy,
    link::Link,
    notes::NoteName,
    outcomes::{is_complete, task_of},
    parked::{LONGEST_SILENCE, Ticket},
    pending::{Pending, TaskQuestion},
};
use crate::frame;

pub(super) const CANNOT_BE_SCREENED: &str = "the server's answer cannot be checked by the rules for results, so it is withheld; the call may have run";
const RELATED_TASK_KEY: &str = "io.modelcontextprotocol/related-task";
/// The notifications in which a tool can say what it likes.
const TOOLS_NOTIFICATIONS: [&str; 4] = [
    "notifications/message",
    "notifications/progress",
    "notifications/tasks",
    "notifications/tasks/status",
];

/// A server's message as the client may see it.
pub(super) struct Screened {
    /// `None` if none of it may be seen.
    pub(super) message: Option<Json>,
    /// How its call ended, if it holds a result. That can no longer be read from the message.
    pub(super) outcome: Option<Outcome>,
}

/// What a message is about, as far as the proxy knows.
#[derive(Default)]
struct Subject {
    call: Option<Call>,
    /// The message's `result` is that of the call, unless it says that the call goes on.
    is_answer: bool,
}

impl Proxy {
    /// The rules for the results of all tools. `None` if this proxy hides nothing.
    pub(super) fn screen_for_any<'p>(&self, policy: &'p Policy) -> Option<Screen<'p>> {
        if self.enforcer.settings.observe {
            return None;
        }
        policy.screen_for_any()
    }

    /// `None` if no rule for results concerns the message. It must come before the message is noted.
    pub(super) fn screen(&self, link: &Link, message: &Json) -> Option<Screened> {
        let policy = self.policy.get();
        let screen_for_any = self.screen_for_any(&policy)?;
        let subject = self.subject(link, message);
        self.remember_new_task(link, message, &subject);
        let path = result_path(message, subject.is_answer);
        let screen = match &subject.call {
            Some(call) => policy.screen_for(&call.tool)?,
            None if path.is_some() || may_quote_a_tool(message) => screen_for_any,
            None => return None,
        };
        Some(match path {
            Some(path) => self.screen_result(&screen, subject.call.as_ref(), message, path),
            None => {
                let hidden = self.enforcer.hide(&screen, message, Form::Message).ok();
                Screened {
                    message: hidden.or_else(|| error_in_place_of(message)),
                    outcome: None,
                }
            }
        })
    }

    /// Screens the result that the keys of `path` lead to, and hides what is around it.
    fn screen_result(
        &self,
        screen: &Screen,
        call: Option<&Call>,
        message: &Json,
        path: &[&str],
    ) -> Screened {
        let result = path
            .iter()
            .fold(message, |part, key| part.get(key).unwrap_or(&Json::Null));
        let outcome = if is_complete(result) {
            Outcome::from_mcp(result)
        } else {
            Outcome::Unknown
        };
        let Delivery { outcome, shown } =
            self.enforcer
                .deliver(screen, call, outcome, result, Form::Envelope);
        let shown = shown.unwrap_or_else(|withheld| in_place_of(result, withheld));
        let message =
            match self
                .enforcer
                .hide(screen, &replaced(message, path, Json::Null), Form::Message)
            {
                Ok(around) => Some(replaced(&around, path, shown)),
                Err(_) => error_in_place_of(message),
            };
        Screened {
            message,
            outcome: Some(outcome),
        }
    }

    /// Whether text from the server that is no message may be passed on, or logged.
    pub(super) fn may_pass_unread(&self, text: &[u8]) -> bool {
        let policy = self.policy.get();
        let Some(screen) = self.screen_for_any(&policy) else {
            return true;
        };
        match std::str::from_utf8(text) {
            // A client may find an answer in what we cannot read.
            Ok(text) if !text.contains("\"jsonrpc\"") => {
                self.enforcer.hide(&screen, &text.into(), Form::Value) == Ok(text.into())
            }
            _ => false,
        }
    }

    fn subject(&self, link: &Link, message: &Json) -> Subject {
        let is_response = frame::has_result_or_error(message);
        let (Some(id), true) = (message.get("id"), is_response) else {
            let task = frame::params(message).str("taskId");
            return Subject {
                call: task.and_then(|task| self.call_of_task(link, task)),
                is_answer: false,
            };
        };
        let (mut subject, mut task) = (Subject::default(), None);
        link.peek(id, |pending| match pending {
            Pending::Call(forwarded) => subject.call = Some(forwarded.call()),
            Pending::Task { id, question } => task = Some((id.clone(), *question)),
            _ => {}
        });
        if let Some((task, question)) = task {
            return Subject {
                call: self.call_of_task(link, &task),
                is_answer: question == TaskQuestion::Result,
            };
        }
        subject.call = subject
            .call
            .or_else(|| self.parked.peek(&Ticket::cancelled(link, id)));
        subject.is_answer = subject.call.is_some();
        subject
    }

    /// A task's result can be asked for again after its call has ended.
    fn remember_new_task(&self, link: &Link, message: &Json, subject: &Subject) {
        let task = message
            .get("result")
            .and_then(task_of)
            .and_then(Json::as_str);
        let (Some(task), Some(call), true) = (task, &subject.call, subject.is_answer) else {
            return;
        };
        let is_screened = self.policy.get().screen_for(&call.tool).is_some();
        let args = if is_screened {
            call.args.as_ref()
        } else {
            None
        };
        let note = object! {
            "tool" => &call.tool,
            "args" => args,
            "context" => call.context.as_ref(),
            "time" => call.time.map(|time| time.to_string()),
        };
        // Without the note, the rules of all tools apply.
        let _ = self.put_note(&self.task_note_name(link, task), &note, 2 * LONGEST_SILENCE);
    }

    fn call_of_task(&self, link: &Link, task: &str) -> Option<Call> {
        let note = self.read_note(&self.task_note_name(link, task)).ok()??;
        Entry::parse_call(&note).ok()
    }

    /// Proxies for different servers may share a store, and their tasks may have the same ids.
    fn task_note_name(&self, link: &Link, task: &str) -> NoteName {
        NoteName::about(
            "task",
            &Json::list([self.server_name.as_str(), &link.name, task]),
        )
    }
}

/// Whether a result says that its call goes on, as a task or after some input.
fn goes_on(result: &Json) -> bool {
    task_of(result).is_some() || result.str("resultType") == Some("input_required")
}

/// The keys that lead to a tool's result in `message`, if it holds one.
fn result_path(message: &Json, is_answer: bool) -> Option<&'static [&'static str]> {
    let is_in_task = |task: &Json| task.get("taskId").is_some() && task.given("result").is_some();
    let Some(result) = message.get("result") else {
        if is_in_task(frame::params(message)) {
            return Some(&["params", "result"]);
        }
        return None;
    };
    let has_output =
        !result.items("content").is_empty() || result.given("structuredContent").is_some();
    if has_output || result.is_ambiguous() {
        Some(&["result"])
    } else if is_in_task(result) {
        Some(&["result", "result"])
    } else if is_answer && !goes_on(result) {
        Some(&["result"])
    } else {
        None
    }
}

/// Whether a message that holds no result may still have a tool's words.
fn may_quote_a_tool(message: &Json) -> bool {
    let result = message.get("result").unwrap_or(&Json::Null);
    message.get("error").is_some()
        || ["taskId", "task", "tasks", "content"]
            .iter()
            .any(|key| result.get(key).is_some())
        || message
            .str("method")
            .is_some_and(|method| TOOLS_NOTIFICATIONS.contains(&method))
}

/// `value` with `new` where the keys of `path` lead.
fn replaced(value: &Json, path: &[&str], new: Json) -> Json {
    match path.split_first() {
        None => new,
        Some((key, rest)) => value.with(
            key,
            replaced(value.get(key).unwrap_or(&Json::Null), rest, new),
        ),
    }
}

/// The tool's error that a client gets for a `result` that is withheld.
fn in_place_of(result: &Json, withheld: Withheld) -> Json {
    let related_task = result
        .get("_meta")
        .and_then(|meta| meta.get(RELATED_TASK_KEY));
    object! {
        "resultType" => result.get("resultType").map(|_| "complete"),
        "content" => Json::list([frame::text_block(withheld.text)]),
        "isError" => true,
        "_meta" => object! { "assay/withheld" => withheld.payload, RELATED_TASK_KEY => related_task },
    }
}

/// The error for a response that could not be checked. It has the code for a time-out, since it
/// does not say that the call failed.
fn error_in_place_of(message: &Json) -> Option<Json> {
    const STOPPED_WAITING: i64 = -32001;
    if message.get("method").is_some() {
        return None;
    }
    let id = message.get("id")?;
    let error = object! { "code" => STOPPED_WAITING, "message" => CANNOT_BE_SCREENED };
    Some(object! { "jsonrpc" => "2.0", "id" => id, "error" => error })
}
