//! Why an expression has no value.

use crate::{json::Json, meter::Halt, state::Hold};

/// What a rule says of a word of a shell line that it would have to read.
pub(crate) const UNKNOWN_WORD: &str = "The rule cannot judge a variable, a substitution, a glob or an unknown \
    working folder before the command runs. Write the word or the absolute path out";

/// Ends an evaluation. Only `known(…)` absorbs any of these.
pub(crate) enum Stop {
    Error(Box<str>),
    /// It reads a word of a shell line that is not known.
    UnknownWord,
    /// The fact at this position is not known for this key.
    Unknown(usize, Vec<Json>),
    /// A running call updates or resets the fact.
    FactHeld(Hold),
    /// A running call may yet join the list of `calls(…)`.
    CallsHeld(Hold),
    /// The list of `calls(…)` may lack a call whose outcome is unknown.
    CallsDoubted {
        /// A further call could still settle the question, as one that satisfies `exists` does.
        is_open: bool,
    },
    /// The host has told of no message, so nobody knows what was said.
    NoMessages,
    /// The answer lies in history that this scope does not see, or that a plan has yet to make.
    Unseen,
    Halt(Halt),
}

impl Stop {
    /// An ordinary failure, such as a missing field or a wrong type.
    pub(crate) fn error(cause: impl Into<Box<str>>) -> Stop {
        Stop::Error(cause.into())
    }
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Stop {
        Stop::Halt(halt)
    }
}
