//! Recorded traces: one reader for each format, all into one stream of call events, and the native writer.

mod assemble;
mod formats;
mod pairing;
mod read;
mod record;

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};
pub use read::read;
pub use record::Recorder;

pub enum Event {
    Began(Recorded),
    /// The call at this position among the trace's calls has ended.
    Ended(usize, Outcome),
}

#[derive(Clone)]
pub struct Recorded {
    pub call: Call,
    pub line: usize,
    /// The proxy stopped it, so it never ran.
    pub refused: bool,
    pub approved: Option<bool>,
    /// What the agent sent, where the call holds the repaired form.
    pub sent_args: Option<Json>,
    /// Calls that a model sent together have the same turn. `None` where the format records when
    /// each call ran, and not what the model sent.
    pub turn: Option<usize>,
}

/// A part of a file that could not be read.
pub struct Problem {
    pub line: usize,
    pub cause: String,
}

/// What is done with each trace. Traces are fed on all cores, each one in order.
pub trait Checker: Sync {
    type Trace: Send;
    type Report: Send;

    fn open(&self, name: Option<Text>, line: usize) -> Self::Trace;
    fn feed(&self, trace: &mut Self::Trace, event: Event);
    fn close(&self, trace: Self::Trace) -> Self::Report;
    /// This many more bytes have been dealt with.
    fn advance(&self, bytes: usize);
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
