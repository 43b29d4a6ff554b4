//! Recorded traces: a reader for each format, and the writer of Assay's own.
//!
//! Every format is turned into the same stream of [`Event`]s, so that whoever checks a trace need
//! not know who recorded it. Input passes through these modules in order:
//!
//! 1. `read` cuts bytes into JSON values, which `parse` reads.
//! 2. `digest` tells whole conversations from parts of one.
//! 3. `formats` finds the messages, calls and results in a value.
//! 4. `assemble` sorts those into traces. A transcript, which is a list of messages, goes through
//!    `deltas`, `repeats` and `pairing`. Spans go through `timeline`, and the transcripts of
//!    coding agents through `agents`.

pub mod agents;
mod answer;
mod assemble;
mod deltas;
mod digest;
mod formats;
mod fragment;
mod lookahead;
mod pairing;
mod parse;
mod problems;
mod python_repr;
mod read;
mod record;
mod repeats;
mod timeline;
mod transcript;
mod write;

use assay_engine::{
    Call, Message, Outcome, Role,
    json::{Json, Text},
};
pub use parse::nested_objects;
pub use python_repr::parse_result as parse_printed_result;
pub use read::{read, read_session};
pub use record::Recorder;
pub use write::write_native;

/// One thing that happened in a trace.
pub enum Event {
    /// Somebody said something.
    Said(Message),
    /// A call was made.
    Began(Recorded),
    /// The call at this position among the trace's calls has ended.
    Ended(usize, End),
}

/// How a call ended.
#[derive(Clone)]
pub struct End {
    pub outcome: Outcome,
    /// What it said, if it failed. No history keeps that, but rules for results look at it.
    pub error_text: Option<Json>,
    /// The call has ended once already, as unknown, and this is its real outcome.
    pub is_late: bool,
}

impl From<Outcome> for End {
    fn from(outcome: Outcome) -> End {
        End {
            outcome,
            error_text: None,
            is_late: false,
        }
    }
}

/// A call, with what its trace says about it.
#[derive(Clone)]
pub struct Recorded {
    /// The tool, its arguments and the time.
    pub call: Call,
    /// The line of the file on which the call starts.
    pub line: usize,
    /// The proxy stopped it, so it never ran.
    pub refused: bool,
    /// Its result reads as a refusal by Assay. A tool can write the same words, so it counts as
    /// stopped only under a policy that refuses it too.
    pub seems_refused: bool,
    /// Its arguments hold an object, which could be the real arguments in an unknown envelope.
    pub may_be_wrapped: bool,
    /// The answer of the person who was asked to approve it, if one was asked.
    pub approved: Option<bool>,
    /// What the agent sent, where the call holds the repaired form.
    pub sent_args: Option<Json>,
    /// Calls that a model sent together have the same turn. Where a format records when each call
    /// ran, and not what the model sent, no two calls share one.
    pub turn: Option<usize>,
}

impl Recorded {
    /// A call that ran as it was sent.
    pub fn new(call: Call, line: usize) -> Recorded {
        Recorded {
            call,
            line,
            refused: false,
            seems_refused: false,
            may_be_wrapped: false,
            approved: None,
            sent_args: None,
            turn: None,
        }
    }

    /// A call as a transcript has it. An envelope there would have the arguments as its only member.
    pub(crate) fn sent(call: Call, line: usize) -> Recorded {
        let members = call.args.as_ref().map(Json::members).unwrap_or_default();
        Recorded {
            may_be_wrapped: members.len() == 1 && !nested_objects(&call).is_empty(),
            ..Recorded::new(call, line)
        }
    }
}

/// A part of a file that could not be read.
pub struct Problem {
    /// The line on which that part starts.
    pub line: usize,
    /// What is wrong, in words for the user.
    pub cause: String,
}

/// What is done with each trace. Traces are fed on all cores, each one in order.
pub trait Checker: Sync {
    /// What is kept about a trace while it is being fed.
    type Trace: Send;
    /// What is kept about a trace once it has ended.
    type Report: Send;

    /// Starts a trace, whose first line in the file is `line`.
    fn open(&self, name: Option<Text>, line: usize) -> Self::Trace;
    /// Applies the trace's next event.
    fn feed(&self, trace: &mut Self::Trace, event: Event);
    /// Ends a trace that has no more events.
    fn close(&self, trace: Self::Trace) -> Self::Report;
    /// Notes progress: this many more bytes of the input have been dealt with.
    fn advance(&self, bytes: usize);
}
