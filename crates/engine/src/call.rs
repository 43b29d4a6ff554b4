//! A tool call, and how it ended.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{
    json::{Json, Segment, Text},
    part::PartFacts,
};

/// One call of a tool. Whatever a rule may know about a call before it runs is a field here.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: Text,
    /// `None` where only the name is known.
    pub args: Option<Json>,
    pub time: Option<Timestamp>,
    /// What the host says of who is asking. It is an object, and never comes from the model.
    pub context: Option<Json>,
    /// The folder in which its relative paths start, if the host knows one.
    pub cwd: Option<Text>,
    /// Set by the engine alone, for a command or a file within another call.
    pub part: Option<Arc<PartFacts>>,
}

impl Call {
    /// A call that has neither a time nor a context.
    pub fn new(tool: Text, args: Option<Json>) -> Call {
        Call {
            tool,
            args,
            time: None,
            context: None,
            cwd: None,
            part: None,
        }
    }

    /// A field of the context, unless it is absent or null.
    pub(crate) fn context_field(&self, name: &str) -> Option<&Json> {
        self.context.as_ref()?.given(name)
    }

    /// The same call with other arguments.
    pub fn with_args(&self, args: Json) -> Call {
        Call {
            tool: self.tool.clone(),
            args: Some(args),
            time: self.time,
            context: self.context.clone(),
            cwd: self.cwd.clone(),
            part: self.part.clone(),
        }
    }

    /// A part of this call.
    pub(crate) fn part(&self, tool: Text, args: Option<Json>, facts: PartFacts) -> Call {
        Call {
            time: self.time,
            context: self.context.clone(),
            part: Some(Arc::new(facts)),
            ..Call::new(tool, args)
        }
    }

    /// Whether this is a part, and `value` is or holds a word of it that is not known.
    pub(crate) fn is_unknown(&self, value: &Json) -> bool {
        let is_null = |value: &Json| matches!(value, Json::Null);
        self.part.is_some()
            && (is_null(value)
                || value
                    .as_array()
                    .is_some_and(|items| items.iter().any(is_null)))
    }

    /// Whether this is a part whose argument at `path` may be a glob, and so is no one key.
    pub(crate) fn has_glob_at(&self, path: &[Segment]) -> bool {
        let is_for_paths =
            matches!(path, [Segment::Key(key), ..] if key == "path" || key == "paths");
        is_for_paths && self.part.as_ref().is_some_and(|part| part.has_glob)
    }

    /// Whether this is a `$read` or a `$write` of a path that is not known.
    pub(crate) fn has_unknown_path(&self) -> bool {
        self.part.is_some()
            && self.args.as_ref().and_then(|args| args.get("path")) == Some(&Json::Null)
    }
}

/// How a call ended, in the words of the host that saw it.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It ended without an error flag, with this value if one was recorded. The host has taken the
    /// value out of any envelope. Rules see text that is JSON as that JSON.
    Returned(Option<Json>),
    /// It succeeded, and rules for results changed its value or withheld it.
    Screened {
        /// As it was delivered.
        value: Option<Json>,
        /// The fingerprint of the `failed_when` that has seen the original, and need not look again.
        judged_by: u64,
    },
    Failed,
    /// It is over, but nobody knows whether it took effect.
    Unknown,
    /// It was admitted, but never reached its tool. It counts for nothing.
    Withdrawn,
}

/// The form in which a host passes a result on.
#[derive(Clone, Copy)]
pub enum Form {
    /// A tool's own value.
    Value,
    /// An MCP result, or the like, with the tool's value inside.
    Envelope,
    /// A whole JSON-RPC message.
    Message,
}
