//! Why an expression has no value.

use crate::{Halt, json::Json};

/// Why an expression has no value.
pub(crate) enum Stop {
    Error(Box<str>),
    /// The fact at this position is not known for this key.
    Unknown(usize, Vec<Json>),
    /// `calls` cannot say what happened, with whether waiting would settle it.
    Unsettled {
        running: bool,
    },
    /// The answer lies in history that this scope does not see, or that a plan has yet to make.
    Unseen,
    Halt(Halt),
}

impl Stop {
    pub(crate) fn error(cause: impl Into<Box<str>>) -> Stop {
        Stop::Error(cause.into())
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Stop {
        Stop::Halt(halt)
    }
}
