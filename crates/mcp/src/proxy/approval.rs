//! Asking a person, through the client.
//!
//! In the older era the question is a request of our own. In the modern era it is the call's
//! result, and the answer comes with a retry. What was asked then stays in the store under a random
//! name, and the retry takes it out. So the `requestState` holds nothing to tamper with and works
//! once, on any replica.

use std::time::{Duration, Instant};

use assay_engine::{Cell, CellKey, Cells, CellsMut, json::Json, object};
use assay_runtime::{
    Failure,
    enforcer::{Approval, Request},
    random_id,
    store::Access,
};

use super::{Proxy, route::Undecided};
use crate::frame;

/// Starts both our `requestState`s and the ids of our own requests to a client.
const PREFIX: &str = "assay-approval-";
/// The length of what follows the prefix.
const RANDOM_ID_BYTES: usize = 32;
const QUESTION_KEY: &str = "assay_approval";

/// A question for a person, in the form that the client's era takes.
pub(super) enum Question {
    AsRequest(Json),
    AsResult(Json),
}

/// Whether a client with these capabilities can show a form.
pub(super) fn can_ask(capabilities: Option<&Json>) -> bool {
    let Some(modes) = capabilities.and_then(|all| all.given("elicitation")) else {
        return false;
    };
    modes.get("form").is_some() || modes.get("url").is_none()
}

/// `answer` is the client's result, if it gave one. A yes is for `args`.
pub(super) fn from_answer(answer: Option<&Json>, args: &Json) -> Approval {
    let Some(answer) = answer else {
        return Approval::Denied;
    };
    let form = answer.get("content").map(Json::members).unwrap_or_default();
    let form_says_no = form.iter().any(|(_, value)| *value == Json::Bool(false));
    if answer.str("action") == Some("accept") && !form_says_no {
        Approval::Granted(args.clone())
    } else {
        Approval::Denied
    }
}

/// The id of our question, if `message` is a client's response to one.
pub(super) fn question_answered_by(message: &Json) -> Option<&str> {
    let id = message.str("id")?;
    (id.starts_with(PREFIX) && message.get("method").is_none()).then_some(id)
}

impl Proxy {
    /// The question whether `call` may run with `args`.
    pub(super) fn ask(
        &self,
        call: &Undecided,
        reason: &str,
        args: &Json,
    ) -> Result<Question, Failure> {
        let name = format!("{PREFIX}{}", random_id()?);
        let params = elicitation(reason, &call.request.tool, args);
        if !frame::is_modern(&call.message) {
            let request = frame::request(name, "elicitation/create", params);
            return Ok(Question::AsRequest(request));
        }
        let note = subject(&call.request).with("runs_with", args.clone());
        self.swap_note(&name, Some(note))?;
        let request = object! {
            "method" => "elicitation/create",
            "params" => params.with("mode", "form".into()),
        };
        Ok(Question::AsResult(object! {
            "resultType" => "input_required",
            "inputRequests" => object! { QUESTION_KEY => request },
            "requestState" => name,
        }))
    }

    /// The answer that a retry brings. `None` if it is no retry of ours.
    pub(super) fn answer_in(
        &self,
        message: &Json,
        request: &Request,
    ) -> Result<Option<Approval>, Failure> {
        let params = frame::params(message);
        let state = params.str("requestState").unwrap_or_default();
        if !state.starts_with(PREFIX) || state.len() > PREFIX.len() + RANDOM_ID_BYTES {
            return Ok(None);
        }
        if let Some(note) = self.swap_note(state, None)?
            && note.without("runs_with") == subject(request)
            && let Some(args) = note.get("runs_with")
            && let Some(answers) = params.get("inputResponses")
        {
            return Ok(Some(from_answer(answers.get(QUESTION_KEY), args)));
        }
        Ok(Some(Approval::Denied))
    }

    /// Puts `new` in the store under `state`, and gives what was there.
    fn swap_note(&self, state: &str, new: Option<Json>) -> Result<Option<Json>, Failure> {
        let name = format!("\u{1}{state}");
        let key = CellKey::note("approval");
        let access = Access {
            conversation: Some(&name),
            time_to_live: match new {
                Some(_) => self.approval_timeout,
                None => Duration::ZERO,
            },
            deadline: Instant::now() + self.enforcer.settings.timeout,
        };
        let mut old = None;
        self.enforcer.store.transact(&access, &mut |cells| {
            old = cells.get(&key)?.and_then(Cell::into_note);
            cells.put(key.clone(), new.clone().map(Cell::from_note));
            Ok(())
        })?;
        Ok(old)
    }
}

/// What a retry must repeat for the answer to count.
fn subject(request: &Request) -> Json {
    object! {
        "conversation" => request.conversation.as_ref(),
        "tool" => &request.tool,
        "args" => &request.args,
    }
}

/// The parameters of `elicitation/create`.
fn elicitation(reason: &str, tool: &str, args: &Json) -> Json {
    let message = format!(
        "{}\n\nTool: {}\nArguments: {}",
        visible(reason),
        visible(tool),
        visible(&args.to_text())
    );
    let empty_form = object! { "type" => "object", "properties" => object! {} };
    object! { "message" => message, "requestedSchema" => empty_form }
}

/// Writes control and direction characters as escapes, so that a call cannot dress up its own
/// question.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let is_format = matches!(
            character,
            '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
        );
        if character.is_control() || is_format {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
