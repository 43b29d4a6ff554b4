//! A conversation as a plain list of its calls, with nothing summed up or forgotten.

use assay_engine::{Call, json::Json};

/// How a call ended, once `failed_when` has been applied.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Status {
    /// `ok` is that member of the result, if a result was recorded.
    Succeeded {
        ok: Option<bool>,
    },
    Failed,
    Unknown,
}

/// A call that has begun. Each event of a conversation has a moment of its own.
pub(crate) struct PastCall {
    pub(crate) call: Call,
    pub(crate) began_at: usize,
    /// While the call is running, this is later than every moment.
    pub(crate) ended_at: usize,
    /// `None` while the call is running.
    pub(crate) status: Option<Status>,
}

impl PastCall {
    /// A call that begins at `moment`.
    pub(crate) fn running(call: Call, moment: usize) -> PastCall {
        PastCall {
            call,
            began_at: moment,
            ended_at: usize::MAX,
            status: None,
        }
    }

    /// Whether it is over, in whatever way.
    pub(crate) fn has_ended(&self) -> bool {
        self.status.is_some()
    }

    /// Whether it is known to have succeeded.
    pub(crate) fn succeeded(&self) -> bool {
        matches!(self.status, Some(Status::Succeeded { .. }))
    }

    /// Whether it is known to have failed.
    pub(crate) fn failed(&self) -> bool {
        self.status == Some(Status::Failed)
    }

    /// Whether it is known to have succeeded with `ok: true`.
    pub(crate) fn returned_ok(&self) -> bool {
        self.status == Some(Status::Succeeded { ok: Some(true) })
    }

    /// Whether it ended while `other` was running.
    pub(crate) fn ended_during(&self, other: &PastCall) -> bool {
        other.began_at < self.ended_at && self.ended_at < other.ended_at
    }

    /// Whether both were running at some moment.
    pub(crate) fn overlaps(&self, other: &PastCall) -> bool {
        self.began_at < other.ended_at && other.began_at < self.ended_at
    }
}

/// The argument `name`, if the call has it.
pub(crate) fn argument<'a>(call: &'a Call, name: &str) -> Option<&'a Json> {
    call.args.as_ref()?.get(name)
}
