//! What readers find.
//!
//! A reader sees one value at a time and on any core, so it can only give pieces of a trace.

use assay_engine::{Call, json::Text};

use crate::{
    End, Problem, Recorded,
    fragment::{Fragment, Placed, ResponseIds, Rpc},
    timeline::Span,
};

/// A part of a trace.
pub(crate) enum Piece {
    /// A part of a message. Unless it names a conversation, it belongs to the current one.
    Fragment {
        conversation: Option<Text>,
        placed: Placed,
    },
    /// A line of a native trace, which may name its conversation.
    Native {
        conversation: Option<Text>,
        line: usize,
        content: Box<NativeLine>,
    },
    /// A span, whose conversation is known only once all spans have been read.
    Span(Box<Span>),
    /// What follows belongs to another conversation.
    NewSession,
    /// A stream says that a call's arguments are complete. The item that names its tool must follow.
    Announced { item_id: Text, line: usize },
    /// A value that could not be read.
    Problem(Problem),
    /// A value that only shows an agent at work. It is a problem if its file has no messages.
    Progress(Problem),
    /// A value that could be a graph's update without messages. It is a problem if its file has no
    /// other updates.
    BareUpdate(Problem),
}

impl Piece {
    /// The call that begins with it, if one does.
    pub(crate) fn call_mut(&mut self) -> Option<&mut Call> {
        let recorded: &mut Recorded = match self {
            Piece::Fragment { placed, .. } => match &mut placed.fragment {
                Fragment::Call(_, recorded)
                | Fragment::Start(_, recorded)
                | Fragment::Hosted(recorded, _)
                | Fragment::Rpc(Rpc::Retry { recorded, .. }) => recorded,
                _ => return None,
            },
            Piece::Native { content, .. } => match &mut **content {
                NativeLine::Finished(recorded, _)
                | NativeLine::Refused(recorded)
                | NativeLine::Began(_, recorded) => recorded,
                NativeLine::Ended(..) | NativeLine::Nothing => return None,
            },
            _ => return None,
        };
        Some(&mut recorded.call)
    }
}

/// What a line of a native trace says.
pub(crate) enum NativeLine {
    /// A call together with its outcome.
    Finished(Recorded, End),
    /// A call that never ran, and so never ends.
    Refused(Recorded),
    /// A call whose outcome comes in a later line with this id.
    Began(Text, Recorded),
    /// The outcome of the call with this id.
    Ended(Text, End),
    /// The conversation took place, even if nothing happened in it.
    Nothing,
}

/// How the messages of one value stand to the lines before it.
#[derive(Clone)]
pub(crate) enum Link {
    /// They are a conversation from its start. An earlier line may hold a beginning of it.
    Whole,
    /// They are a request to a model, its response, or both.
    Request(ResponseIds),
    /// They are a response whose stream may have been read already.
    Streamed(ResponseIds),
    /// They are new in the conversation that the provider keeps under this name.
    Stored(Text),
    /// They are the state of the conversation with this name, after this many steps if that is known.
    Thread { name: Text, step: Option<i64> },
    /// They are the next messages of the current conversation.
    Update,
    /// They are those of an agent that serves as a tool of the current conversation.
    WithinTool,
}
