//! What the proxy tells a transport to do with a client's message.

use assay_engine::json::Json;
use assay_runtime::enforcer::{Place, Request};

use super::{
    approver::Approver,
    elicitation::Answer,
    pending::{Retry, UnusedYes},
};
use crate::frame::Reply;

pub(super) enum Route {
    /// To the server: as it came, or as this instead.
    Forward(Option<Json>),
    /// Back to the client, in the server's place.
    Answer(Reply),
    Ask(Box<Asking>),
    Wait(Box<Waiting>),
    /// List the server's tools first, since the call is to be held against its pin.
    List(Box<Undecided>),
    Drop,
}

/// A `tools/call` that has been neither forwarded nor refused. Nothing is reserved for it.
#[derive(Clone)]
pub(super) struct Undecided {
    pub(super) id: Json,
    pub(super) message: Json,
    /// `message` is not the text that the transport holds.
    pub(super) is_rewritten: bool,
    pub(super) request: Request,
    pub(super) retry: Option<Retry>,
    /// What came of asking a person.
    pub(super) answer: Option<Answer>,
    pub(super) yes: Option<UnusedYes>,
    /// How many more times the tools may be listed for it.
    pub(super) listings_left: usize,
}

/// A call that needs a person's answer.
pub(super) struct Asking {
    pub(super) call: Undecided,
    /// The name of the question, which nobody can guess.
    pub(super) name: String,
    pub(super) via: Via,
    /// What a yes would run with.
    pub(super) args: Json,
}

/// Who puts a question to the person.
pub(super) enum Via {
    /// The client, once it is sent this request.
    Client(Json),
    /// The program of `--approve-with`, unless it could not be started.
    Program(Option<Approver>),
}

impl Asking {
    /// The program's answer, if one is asked and has ended.
    pub(super) fn answer_of_program(&mut self) -> Option<Answer> {
        match &mut self.via {
            Via::Client(_) => None,
            Via::Program(Some(approver)) => approver.answer(),
            Via::Program(None) => Some(Answer::NobodyToAsk),
        }
    }
}

/// A call that waits for running calls to end.
pub(super) struct Waiting {
    pub(super) call: Undecided,
    pub(super) place: Place,
}
