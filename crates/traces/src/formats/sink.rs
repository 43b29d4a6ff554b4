//! What readers find, and where they put it.
//!
//! A reader sees one value at a time and on any core, so it can only emit pieces of a trace.

use assay_engine::{
    Call, Outcome,
    json::{Json, Text},
};
use jiff::Timestamp;

use super::{fields::parse_arguments, line_numbers::LineNumbers};
use crate::{Recorded, pairing::Fragment, timeline::Span};

/// How the types of content blocks end. Providers put words such as `input_` in front.
const BLOCK_TYPE_SUFFIXES: [&str; 5] = ["text", "image", "image_url", "file", "document"];

/// A part of a trace.
pub(crate) enum Piece {
    /// A part of a message, which belongs to the current conversation.
    Fragment(Fragment),
    /// A line of a native trace, which may name its conversation.
    Native {
        conversation: Option<Text>,
        content: NativeLine,
    },
    /// A span, whose conversation is known only once all spans have been read.
    Span(Span),
    /// What follows belongs to another conversation.
    NewSession,
}

/// What a line of a native trace says.
pub(crate) enum NativeLine {
    /// A call together with its outcome.
    Finished(Recorded, Outcome),
    /// A call that never ran, and so never ends.
    Refused(Recorded),
    /// A call whose outcome comes in a later line with this id.
    Began(Text, Recorded),
    /// The outcome of the call with this id.
    Ended(Text, Outcome),
}

/// Where a reader puts what it finds.
pub(super) struct Sink<'a> {
    lines: &'a LineNumbers,
    /// The time on the message being read, if it has one.
    time: Option<Timestamp>,
    emit: &'a mut dyn FnMut(Piece),
}

impl<'a> Sink<'a> {
    /// A sink for one value, which was logged at `time`.
    pub(super) fn new(
        lines: &'a LineNumbers,
        time: Option<Timestamp>,
        emit: &'a mut dyn FnMut(Piece),
    ) -> Self {
        Sink { lines, time, emit }
    }

    /// The line on which a part of the value starts.
    pub(super) fn line_of(&self, part: &Json) -> usize {
        self.lines.of(part)
    }

    /// Makes a call that is written at `origin`, and does not emit it.
    pub(super) fn recorded(
        &self,
        origin: &Json,
        name: Option<&Json>,
        args: Option<Json>,
    ) -> Result<Recorded, String> {
        let tool = match name {
            Some(Json::String(tool)) if !tool.is_empty() => tool.clone(),
            _ => return Err("a tool call has no name".into()),
        };
        let call = Call {
            tool,
            args,
            time: self.time,
        };
        Ok(Recorded::new(call, self.line_of(origin)))
    }

    /// Emits any piece.
    pub(super) fn piece(&mut self, piece: Piece) {
        (self.emit)(piece);
    }

    /// Emits a part of a message.
    pub(super) fn fragment(&mut self, fragment: Fragment) {
        self.piece(Piece::Fragment(fragment));
    }

    /// Emits a call that is written at `origin`, and whose result will come under `id`.
    pub(super) fn call(
        &mut self,
        origin: &Json,
        id: Option<&Json>,
        name: Option<&Json>,
        args: Option<&Json>,
    ) -> Result<(), String> {
        let recorded = self.recorded(origin, name, args.map(parse_arguments))?;
        self.fragment(Fragment::Call(call_id(id), recorded));
        Ok(())
    }

    /// Emits the result of the call with this id.
    pub(super) fn result(&mut self, id: Option<&Json>, content: Option<&Json>, failed: bool) {
        let outcome = if failed {
            Outcome::Failed
        } else if let Some(blocks) = content.and_then(content_blocks) {
            Outcome::Returned(Some(Outcome::join_text(blocks)))
        } else {
            Outcome::from_any_shape(content.cloned())
        };
        self.fragment(Fragment::Result(call_id(id), outcome));
    }
}

/// Calls and results without an id share the empty one, and so are paired in order.
fn call_id(id: Option<&Json>) -> Text {
    id.map(Json::to_plain).unwrap_or_default()
}

/// The items of a list of content blocks. `None` for anything else, such as a tool's own list.
fn content_blocks(content: &Json) -> Option<&[Json]> {
    content
        .as_array()
        .filter(|items| !items.is_empty() && items.iter().all(is_content_block))
}

fn is_content_block(item: &Json) -> bool {
    let Some(kind) = item.str("type") else {
        return false;
    };
    BLOCK_TYPE_SUFFIXES
        .iter()
        .any(|suffix| kind.ends_with(suffix))
}
