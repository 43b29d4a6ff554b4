//! What matters of a span, in any format.

use std::sync::Arc;

use assay_engine::json::Text;
use jiff::Timestamp;

use crate::{
    Recorded,
    answer::Answer,
    fragment::{Fragment, ResponseIds},
};

/// One timed step of a run.
pub(crate) struct Span {
    pub(crate) trace_id: Text,
    pub(crate) id: Option<Text>,
    pub(crate) parent: Option<Text>,
    pub(crate) conversation: Option<Text>,
    pub(crate) line: usize,
    pub(crate) timing: Timing,
    pub(crate) work: Work,
    /// The ids of calls that a person rejected, where only this span says so.
    pub(crate) rejected: Vec<Text>,
}

/// When a span ran.
#[derive(Clone, Copy)]
pub(crate) enum Timing {
    /// It has no end if it was still open.
    Clock {
        began: Option<Timestamp>,
        ended: Option<Timestamp>,
    },
    /// A stream has no times. It has each span twice, in the order in which things happened.
    BeginsHere,
    EndsHere,
}

/// What was done in a span.
#[allow(
    clippy::large_enum_variant,
    reason = "spans are boxed or kept in one list"
)]
pub(crate) enum Work {
    Tool(ToolRun),
    Model(Exchange),
    /// A whole run of an agent, with the messages that it was started with if those are known. Its
    /// trace is a conversation even if no tool is called.
    Agent(Vec<Arc<Fragment>>),
    /// Some other step of an agent.
    Other,
    /// It is in no known convention, and has the signs of a tool's call, which are in this text.
    LikeATool(String),
    /// It has nothing to do with agents, like a span for an HTTP request.
    Foreign,
}

impl Work {
    /// Whether it is a tool's call.
    pub(super) fn is_tool(&self) -> bool {
        matches!(self, Work::Tool(_))
    }

    /// Whether it is a request to a model.
    pub(super) fn is_model(&self) -> bool {
        matches!(self, Work::Model(_))
    }
}

/// A tool's call.
pub(crate) struct ToolRun {
    /// The id that the model gave it.
    pub(crate) call_id: Option<Text>,
    pub(crate) recorded: Recorded,
    /// The value of its only argument, where the span lacks the argument's name.
    pub(crate) bare_input: Option<Text>,
    pub(crate) answer: Answer,
    /// It is the span of an MCP client or server, which lies within that of the agent's own call.
    pub(crate) is_mcp: bool,
    /// The agent's reply to the user, where its framework gives that by way of a tool. It is no call.
    pub(crate) reply: Option<Text>,
    /// It may have stopped only to wait for a person. If so, a later span has the same call again.
    pub(crate) may_be_paused: bool,
    /// Further text that the tool gave, which its framework sends to the model as the user's.
    pub(crate) added_texts: Vec<Text>,
}

/// A request to a model, and its response.
pub(crate) struct Exchange {
    /// Each request repeats the conversation so far, so equal fragments are shared.
    pub(crate) input: Vec<Arc<Fragment>>,
    pub(crate) output: Vec<Fragment>,
    pub(crate) ids: ResponseIds,
    /// Why some of it could not be read.
    pub(crate) unread: Option<String>,
    /// What could not be read is the response, and that seems to hold a call.
    pub(crate) hides_a_call: bool,
    /// The framework made the request for its own ends, such as a summary.
    pub(crate) is_aside: bool,
}

impl Exchange {
    /// Whether the response holds a call.
    pub(crate) fn has_calls(&self) -> bool {
        let mut output = self.output.iter();
        output.any(|fragment| matches!(fragment, Fragment::Call(..) | Fragment::Hosted(..)))
    }
}
