//! What readers find in a transcript, before calls and results are matched.

use assay_engine::json::Text;

use crate::{Message, Recorded, answer::Answer};

/// One thing that a transcript says. A `Text` here is the id of a call or a request.
///
/// Calls and answers are boxed, since most fragments are small and each is moved many times.
#[derive(Clone)]
pub(crate) enum Fragment {
    Message(Message),
    /// A call, whose result will come under the same id.
    Call(Text, Box<Recorded>),
    /// A call starts to run. It is a new one, unless the very same waits under this id.
    Start(Text, Box<Recorded>),
    /// The result of the call with this id.
    Result(Text, Box<Answer>),
    /// The format would show a result, so a call that has none has not succeeded.
    ShowsResults,
    /// The calls so far were made together, and any that follow were made later.
    TurnEnd,
    /// A call that the provider ran itself. It says nothing of whether the trace records results.
    Hosted(Box<Recorded>, Box<Answer>),
    /// A piece of the model's message, from a stream.
    Delta(Delta),
    Rpc(Rpc),
}

/// A piece of a message that is being streamed.
#[derive(Clone)]
pub(crate) enum Delta {
    Text(Text),
    Call(CallDelta),
    /// The message is complete.
    End,
}

/// A piece of a call. The first has the tool's name.
#[derive(Clone)]
pub(crate) struct CallDelta {
    /// Tells the calls of one message apart.
    pub(crate) index: Text,
    pub(crate) id: Option<Text>,
    pub(crate) tool: Option<Text>,
    /// The next characters of the arguments.
    pub(crate) args: Text,
}

/// What only a JSON-RPC log has. Its ids are shared with requests that are no tool calls.
#[derive(Clone)]
pub(crate) enum Rpc {
    /// The result of a tool, for which the log need not hold a request.
    Result(Text, Box<Answer>),
    /// An error, for a tool call unless another request waits under the id.
    Error(Text, Box<Answer>),
    /// A call goes on under another id.
    Rename {
        from: Text,
        to: Text,
    },
    /// Like `Rename` if the very same call waits under `from`, and otherwise a new call.
    Retry {
        from: Text,
        to: Text,
        recorded: Box<Recorded>,
    },
    OtherRequest(Text),
    OtherResult(Text),
}

/// A fragment with the place that it comes from.
pub(crate) struct Placed {
    pub(crate) line: usize,
    /// The id of the message that holds it, where the format gives messages ids of their own.
    pub(crate) message_id: Option<Text>,
    pub(crate) fragment: Fragment,
}

/// The ids by which a provider that keeps the conversation chains its responses.
#[derive(Clone, Default)]
pub(crate) struct ResponseIds {
    pub(crate) own: Option<Text>,
    pub(crate) previous: Option<Text>,
}
