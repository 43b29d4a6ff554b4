//! What keeps a check from being carried out. It is never a pass.

use std::time::Duration;

use assay_runtime::Failure;

/// What kept a check from being carried out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Code {
    Trace,
    Policy,
    Server,
    Timeout,
    Internal,
}

impl Code {
    /// The code as reports give it.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Code::Trace => "E_TRACE",
            Code::Policy => "E_POLICY",
            Code::Server => "E_SERVER",
            Code::Timeout => "E_TIMEOUT",
            Code::Internal => "E_INTERNAL",
        }
    }
}

/// A check that could not be carried out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct CheckError {
    pub(super) code: Code,
    pub(super) message: String,
}

impl CheckError {
    /// An error with a message for the user.
    pub(super) fn new(code: Code, message: impl Into<String>) -> CheckError {
        CheckError {
            code,
            message: message.into(),
        }
    }

    /// The error for work that was cut short. `subject` says which work.
    pub(super) fn of_failure(subject: &str, failure: Failure, timeout: Duration) -> CheckError {
        if failure == Failure::Timeout {
            let message = format!("{subject} took longer than {} ms", timeout.as_millis());
            return CheckError::new(Code::Timeout, message);
        }
        CheckError::new(Code::Internal, format!("{subject} met an internal error"))
    }
}
