//! The messages by which a client asks its user, and the answer that comes of asking.

use assay_engine::{json::Json, object};

/// Starts both our `requestState`s and the ids of our own requests to a client.
const PREFIX: &str = "assay-approval-";
/// The length of what follows the prefix.
const RANDOM_ID_BYTES: usize = 32;
const QUESTION_KEY: &str = "assay_approval";

/// What came of asking a person.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Answer {
    Granted,
    Declined,
    TimedOut,
    NobodyToAsk,
}

impl Answer {
    /// The word that audit lines and notes use.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Answer::Granted => "granted",
            Answer::Declined => "declined",
            Answer::TimedOut => "timed_out",
            Answer::NobodyToAsk => "nobody_to_ask",
        }
    }

    pub(super) fn named(word: &str) -> Option<Answer> {
        let all = [
            Answer::Granted,
            Answer::Declined,
            Answer::TimedOut,
            Answer::NobodyToAsk,
        ];
        all.into_iter().find(|answer| answer.as_str() == word)
    }

    /// The answer in a client's result. A client that gave none could not ask.
    pub(super) fn in_result(result: Option<&Json>) -> Answer {
        let Some(result) = result else {
            return Answer::NobodyToAsk;
        };
        let form = result.get("content").map(Json::members).unwrap_or_default();
        let form_says_no = form.iter().any(|(_, value)| *value == Json::Bool(false));
        if result.str("action") == Some("accept") && !form_says_no {
            Answer::Granted
        } else {
            Answer::Declined
        }
    }

    /// The answer among the parameters of a modern client's retry.
    pub(super) fn in_retry(params: &Json) -> Answer {
        let responses = params.get("inputResponses");
        Answer::in_result(responses.and_then(|responses| responses.get(QUESTION_KEY)))
    }

    /// The answer in a legacy client's response.
    pub(super) fn in_response(response: &Json) -> Answer {
        match response.given("error") {
            Some(_) => Answer::NobodyToAsk,
            None => Answer::in_result(response.get("result")),
        }
    }
}

/// Whether a client with these capabilities can show a form.
pub(super) fn can_ask(capabilities: Option<&Json>) -> bool {
    let Some(modes) = capabilities.and_then(|all| all.given("elicitation")) else {
        return false;
    };
    modes.get("form").is_some() || modes.get("url").is_none()
}

/// The name of a question, from an id that nobody can guess.
pub(super) fn question_name(random_id: &str) -> String {
    format!("{PREFIX}{random_id}")
}

/// Whether `name` has the form of a [`question_name`].
pub(super) fn is_question_name(name: &str) -> bool {
    name.starts_with(PREFIX) && name.len() <= PREFIX.len() + RANDOM_ID_BYTES
}

/// The name of our question, if `message` is a client's response to one.
pub(super) fn question_answered_by(message: &Json) -> Option<&str> {
    let id = message.str("id")?;
    (is_question_name(id) && message.get("method").is_none()).then_some(id)
}

/// The result that has a modern client ask its user, and then send the call again.
pub(super) fn input_required(name: &str, parameters: &Json) -> Json {
    let request = object! {
        "method" => "elicitation/create",
        "params" => parameters.with("mode", "form".into()),
    };
    object! {
        "resultType" => "input_required",
        "inputRequests" => object! { QUESTION_KEY => request },
        "requestState" => name,
    }
}

/// The notification that has a legacy client close the question `name`.
pub(super) fn withdrawal(name: &str) -> Json {
    let reason = "the call no longer waits for an answer";
    object! {
        "jsonrpc" => "2.0",
        "method" => "notifications/cancelled",
        "params" => object! { "requestId" => name, "reason" => reason },
    }
}

/// The parameters of `elicitation/create`.
pub(super) fn parameters(reason: &str, tool: &str, args: &Json) -> Json {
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
