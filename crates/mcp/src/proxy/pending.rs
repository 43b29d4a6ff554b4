//! What the proxy remembers of a request until the server answers it.

use std::time::Instant;

use assay_engine::{
    Call,
    json::{Json, Text},
};
use assay_runtime::enforcer::{Request, Running};

use super::{catalog::Catalog, notes::NoteName};

pub(super) enum Pending {
    Call(Box<Forwarded>),
    /// With the version that the client's catalog had when it asked.
    ToolList(usize),
    /// Its answer lists what the server can do.
    Handshake {
        is_legacy: bool,
    },
    Task {
        id: Text,
        question: TaskQuestion,
    },
    /// Open for as long as the client listens, so no answer is owed.
    Subscription {
        wants_tools: bool,
        is_acknowledged: bool,
    },
    /// Nothing in its answer matters to the proxy. A tool call is this until it is forwarded.
    Other,
    /// Its id stays taken, so that a late answer is not mistaken for another call's.
    Cancelled,
}

/// What a client wants of a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TaskQuestion {
    State,
    Result,
    Cancellation,
}

/// A tool call that the server has been sent.
pub(super) struct Forwarded {
    /// `None` for a call that `--observe` let through undecided.
    pub(super) running: Option<Running>,
    pub(super) request: Request,
    /// What it was forwarded with, if not what was sent.
    pub(super) fixed: Option<Json>,
    pub(super) retry: Option<Retry>,
    /// When its stream ended without the answer, which may yet come on a resumed one.
    pub(super) cut_at: Option<Instant>,
    pub(super) yes: Option<UnusedYes>,
}

/// Marks a request that goes on with a call for which the server asked for input.
#[derive(Clone)]
pub(super) struct Retry {
    /// Its `requestState`.
    pub(super) state: Option<Json>,
}

/// A person's yes, as the note to put back if the server turns the call away.
#[derive(Clone)]
pub(super) struct UnusedYes {
    pub(super) name: NoteName,
    pub(super) note: Json,
}

impl Pending {
    pub(super) fn of_request(method: &str, params: &Json, catalog: &Catalog) -> Pending {
        let about_task = |question| Pending::Task {
            id: params.text("taskId").cloned().unwrap_or_default(),
            question,
        };
        match method {
            "tools/list" => Pending::ToolList(catalog.version()),
            "initialize" => Pending::Handshake { is_legacy: true },
            "server/discover" => Pending::Handshake { is_legacy: false },
            "subscriptions/listen" => Pending::Subscription {
                wants_tools: params
                    .get("notifications")
                    .is_some_and(|filter| filter.is_true("toolsListChanged")),
                is_acknowledged: false,
            },
            "tasks/get" => about_task(TaskQuestion::State),
            "tasks/result" => about_task(TaskQuestion::Result),
            "tasks/cancel" => about_task(TaskQuestion::Cancellation),
            _ => Pending::Other,
        }
    }

    /// Whether the client still wants the answer.
    pub(super) fn is_awaited(&self) -> bool {
        !matches!(self, Pending::Cancelled)
    }
}

impl Forwarded {
    /// The call as it ran, dated now.
    pub(super) fn call(&self) -> Call {
        self.request
            .call_now(self.fixed.as_ref().unwrap_or(&self.request.args))
    }

    /// Whether any rule cares how the call ends.
    pub(super) fn is_watched(&self) -> bool {
        self.running
            .as_ref()
            .is_some_and(|running| running.is_watched)
    }
}
