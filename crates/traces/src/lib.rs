//! Recorded traces: a reader for each format, and the writer of Assay's own.
//!
//! Every format is turned into the same stream of [`Event`]s, so that whoever checks a trace need
//! not know who recorded it. Input passes through these modules in order:
//!
//! 1. `read` cuts bytes into JSON values, which `parse` reads.
//! 2. `digest` tells whole conversations from parts of one.
//! 3. `formats` finds the calls and results in a value.
//! 4. `assemble` sorts those into traces, with `pairing` for messages and `timeline` for spans.

mod assemble;
mod digest;
mod formats;
mod pairing;
mod parse;
mod read;
mod record;
mod timeline;

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};
pub use read::read;
pub use record::Recorder;

/// One thing that happened in a trace.
pub enum Event {
    /// A call was made.
    Began(Recorded),
    /// The call at this position among the trace's calls has ended.
    Ended(usize, Outcome),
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
            approved: None,
            sent_args: None,
            turn: None,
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
