//! What the proxy tells a transport to do with a client's message.

use assay_engine::json::Json;
use assay_runtime::enforcer::{Place, Request};

use crate::frame::Reply;

pub(super) enum Route {
    /// To the server: as it came, or as this instead.
    Forward(Option<Json>),
    /// Back to the client, in the server's place.
    Answer(Reply),
    Ask(Box<Asking>),
    Wait(Box<Waiting>),
    Drop,
}

/// A `tools/call` that has been neither forwarded nor refused. Nothing is reserved for it.
pub(super) struct Undecided {
    pub(super) id: Json,
    pub(super) message: Json,
    /// `message` is not the text that the transport holds.
    pub(super) is_rewritten: bool,
    pub(super) request: Request,
}

/// A call that needs a person's answer.
pub(super) struct Asking {
    pub(super) call: Undecided,
    /// The request that has the client ask its user.
    pub(super) question: Json,
    /// What a yes would run with.
    pub(super) args: Json,
}

/// A call that waits for running calls to end.
pub(super) struct Waiting {
    pub(super) call: Undecided,
    pub(super) place: Place,
}
