//! Answering a call in the server's place.
//!
//! Where the cause is not the model's own, a sentence says so, or the model would try to correct a
//! call that has nothing wrong with it. The log then tells the operator what to change.

use assay_engine::{json::Json, object};
use assay_runtime::{Failure, enforcer::Admission, log::Reminder};

use super::{elicitation::Answer, route::Undecided};
use crate::frame::{self, INVALID_PARAMS, Reply};

/// A call needs history, and nothing says which conversation it belongs to.
pub(super) const NO_CONVERSATION: Failure = Failure::InvalidRequest(
    "this call needs its conversation's history, and names no conversation; start the proxy with \
     `--conversation header:NAME` or `--conversation meta:KEY`, and send that with every call",
);

static NAME_CONVERSATIONS: Reminder = Reminder::new(
    "a call that needs history was refused, since it names no conversation; start the proxy with \
     `--conversation header:NAME` or `--conversation meta:KEY`, and have the client send that with \
     every call",
);
static PROVIDE_APPROVER: Reminder = Reminder::new(
    "a call that needs approval was refused, since nobody could be asked; use a client that \
     supports elicitation, or give `--approve-with` a command that can be run",
);
static ALLOW_MORE_TIME: Reminder = Reminder::new(
    "a call was refused, since it could not be decided in time; check that the store of `--state` \
     answers, or raise `--timeout-ms`",
);

/// The answer to a call that the policy or a person refuses.
pub(super) fn refused(call: &Undecided, admission: &Admission) -> Reply {
    let mut text = admission.decision.advice(&call.request.tool);
    if let Some(sentence) = call.answer.and_then(explain_answer) {
        text = format!("{text}\n{sentence}");
    }
    let decision = admission.payload(&call.request.args);
    reply(&call.id, &call.message, &[&text], decision)
}

/// The answer to a call that could not be decided. `message` is null if it could not be read.
pub(super) fn undecided(id: &Json, message: &Json, failure: Failure) -> Reply {
    let sentence = format!(
        "The call could not be checked, so it did not run. {}",
        explain_failure(failure)
    );
    // Programs parse the first text.
    reply(
        id,
        message,
        &[&failure.payload().to_text(), &sentence],
        failure.payload(),
    )
}

fn explain_answer(answer: Answer) -> Option<&'static str> {
    match answer {
        Answer::Granted => None,
        Answer::Declined => Some("A person was asked about this call, and declined it."),
        Answer::TimedOut => Some("A person was asked about this call, and the question timed out."),
        Answer::NobodyToAsk => {
            PROVIDE_APPROVER.write();
            Some(
                "There was nobody to ask: this set-up has no way to reach a person, which only its operator can change.",
            )
        }
    }
}

fn explain_failure(failure: Failure) -> String {
    const NOT_THE_CALLS_FAULT: &str = "That is no fault of the call";
    match failure {
        NO_CONVERSATION => {
            NAME_CONVERSATIONS.write();
            format!(
                "The guard was not told which conversation it belongs to. {NOT_THE_CALLS_FAULT}, and \
                 retrying will not help; tell the user that the operator must set this up."
            )
        }
        Failure::Store => format!(
            "The store that keeps the guard's state is not available. {NOT_THE_CALLS_FAULT}; try \
             again later, or tell the user."
        ),
        Failure::Timeout => {
            ALLOW_MORE_TIME.write();
            "The check timed out, because the call is very large or the store that keeps the \
             guard's state is slow or down. Try again later, or tell the user."
                .into()
        }
        _ => match failure.hint() {
            Some(hint) => format!("The cause is that {hint}."),
            None => format!("The guard itself has failed. {NOT_THE_CALLS_FAULT}; tell the user."),
        },
    }
}

/// A refusal is a tool's error and not the protocol's, so that the model gets to read it.
fn reply(id: &Json, message: &Json, texts: &[&str], decision: Json) -> Reply {
    let details = object! { "assay/decision" => decision };
    // If the era is not known, the modern form is safe, since older clients ignore the extra key.
    let is_modern = frame::is_modern(message) || *message == Json::Null;
    // A legacy client that asked for a task takes nothing but a task or an error.
    if !is_modern && frame::params(message).given("task").is_some() {
        let text = texts.last().copied().unwrap_or_default();
        return Reply {
            status: 200,
            ..Reply::error_with(Some(id), INVALID_PARAMS, text, Some(details))
        };
    }
    let result = object! {
        "resultType" => is_modern.then_some("complete"),
        "content" => Json::list(texts.iter().map(|text| frame::text_block(*text))),
        "isError" => true,
        "_meta" => details,
    };
    Reply::result(id, result)
}
