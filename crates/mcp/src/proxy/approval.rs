//! Asking a person, through the client.
//!
//! In the modern era the question is a result, and the answer comes with a retry. What was asked stays
//! in the store under a random name, and the retry takes it out. So the `requestState` holds nothing to
//! tamper with and works once, on any replica.

use std::time::{Duration, Instant};

use assay_engine::{Cell, CellKey, Cells, CellsMut, json::Json, object};
use assay_runtime::{
    Failure,
    enforcer::{Approval, Request},
    random_id,
    store::Access,
};

use super::Proxy;
use crate::frame;

/// Starts both our `requestState`s and the ids of our own requests to a client.
pub(super) const PREFIX: &str = "assay-approval-";
const QUESTION_KEY: &str = "assay_approval";

pub(super) fn can_ask(capabilities: Option<&Json>) -> bool {
    capabilities
        .and_then(|it| it.given("elicitation"))
        .is_some_and(|modes| modes.get("form").is_some() || modes.get("url").is_none())
}

/// Writes control and direction characters as escapes, so that a call cannot dress up its own question.
fn visible(text: &str) -> String {
    let is_hidden = |c: char| {
        c.is_control()
            || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars()
        .map(|c| {
            if is_hidden(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// The parameters of `elicitation/create`.
pub(super) fn question(reason: &str, tool: &str, args: &Json) -> Json {
    let message = format!(
        "{}\n\nTool: {}\nArguments: {}",
        visible(reason),
        visible(tool),
        visible(&args.to_text())
    );
    object! { "message" => message, "requestedSchema" => object! { "type" => "object", "properties" => object! {} } }
}

/// `answer` is the client's result, if it gave one.
pub(super) fn from_answer(answer: Option<&Json>, args: &Json) -> Approval {
    let says_no = |it: &Json| {
        it.get("content").is_some_and(|content| {
            content
                .members()
                .iter()
                .any(|(_, value)| *value == Json::Bool(false))
        })
    };
    match answer.filter(|it| it.str("action") == Some("accept") && !says_no(it)) {
        Some(_) => Approval::Granted(args.clone()),
        None => Approval::Denied,
    }
}

impl Proxy {
    /// Swaps the note under `state` for `new`.
    fn swap_note(&self, state: &str, new: Option<Json>) -> Result<Option<Json>, Failure> {
        let (name, key, mut old) = (format!("\u{1}{state}"), CellKey::note("approval"), None);
        let access = Access {
            conversation: Some(&name),
            time_to_live: if new.is_some() {
                self.approval_timeout
            } else {
                Duration::ZERO
            },
            deadline: Instant::now() + self.enforcer.settings.timeout,
        };
        self.enforcer.store.transact(&access, &mut |cells| {
            old = cells.get(&key)?.and_then(Cell::into_note);
            cells.put(key.clone(), new.clone().map(Cell::from_note));
            Ok(())
        })?;
        Ok(old)
    }

    /// The `input_required` result that asks `question` about `request`, which would run with `args`.
    pub(super) fn ask_by_result(
        &self,
        request: &Request,
        args: &Json,
        question: Json,
    ) -> Result<Json, Failure> {
        let state = format!("{PREFIX}{}", random_id()?);
        self.swap_note(
            &state,
            Some(subject(request).with("runs_with", args.clone())),
        )?;
        let elicit = object! { "method" => "elicitation/create", "params" => question.with("mode", "form".into()) };
        Ok(
            object! { "resultType" => "input_required", "inputRequests" => object! { QUESTION_KEY => elicit }, "requestState" => state },
        )
    }

    /// The answer that a retry brings. `None` if it is no retry of ours.
    pub(super) fn answer_in(
        &self,
        message: &Json,
        request: &Request,
    ) -> Result<Option<Approval>, Failure> {
        let params = frame::params(message);
        let Some(state) = params
            .str("requestState")
            .filter(|it| it.starts_with(PREFIX) && it.len() <= PREFIX.len() + 32)
        else {
            return Ok(None);
        };
        let asked = self
            .swap_note(state, None)?
            .filter(|note| note.without("runs_with") == subject(request));
        let answer = params
            .get("inputResponses")
            .and_then(|it| it.get(QUESTION_KEY));
        Ok(Some(
            asked
                .as_ref()
                .and_then(|note| note.get("runs_with"))
                .map_or(Approval::Denied, |args| from_answer(answer, args)),
        ))
    }
}

fn subject(request: &Request) -> Json {
    object! { "conversation" => request.conversation.as_ref(), "tool" => &request.tool, "args" => &request.args }
}

/// The id of our question, if `message` is a client's response to one.
pub(super) fn answered(message: &Json) -> Option<&str> {
    message
        .str("id")
        .filter(|id| id.starts_with(PREFIX) && message.get("method").is_none())
}
