//! Where readers put what they find.

use std::mem;

use assay_engine::{
    Call,
    json::{Json, Text},
};
use jiff::Timestamp;

use super::{
    fields::{call_id, open_remote_call, parse_arguments, tool_name},
    line_numbers::LineNumbers,
    piece::Piece,
};
use crate::{
    Message, Problem, Recorded, Role,
    answer::Answer,
    fragment::{Delta, Fragment, Placed},
};

/// How the texts start that frameworks send in the user's role, and that may quote tools.
const NOT_THE_USERS_WORDS: [&str; 4] = [
    // Google's agent kit, twice.
    "For context:\n[",
    "For context: below is a transcript of what another agent did",
    // LangChain.
    "Here is a summary of the conversation to date:",
    // Pydantic AI.
    "Your previous response failed the application's validation",
];

/// Reads one kind of value: the messages of a format, or the parts of its messages.
pub(super) struct Reader {
    pub(super) recognises: fn(&Json) -> bool,
    pub(super) read: fn(&Json, &mut Sink) -> Result<(), String>,
}

/// Collects the pieces of one value.
pub(super) struct Sink<'a> {
    lines: &'a LineNumbers,
    /// Frameworks keep a provider's parts as they are, so any message may hold those of any format.
    pub(super) part_readers: &'static [Reader],
    pub(super) message: Current,
    pub(super) pieces: Vec<Piece>,
    /// Parts of text in a row, which make one message.
    texts: Vec<Text>,
    /// Results that are written together with their calls, and must follow all calls of the turn.
    late_results: Vec<Fragment>,
}

/// What is known of the message that is being read.
#[derive(Default)]
pub(super) struct Current {
    pub(super) line: usize,
    pub(super) id: Option<Text>,
    pub(super) time: Option<Timestamp>,
    pub(super) conversation: Option<Text>,
    /// Who says its text. `None` if that is nobody whose words are passed on.
    pub(super) role: Option<Role>,
}

impl<'a> Sink<'a> {
    /// An empty sink.
    pub(super) fn new(lines: &'a LineNumbers, part_readers: &'static [Reader]) -> Self {
        Sink {
            lines,
            part_readers,
            message: Current::default(),
            pieces: Vec::new(),
            texts: Vec::new(),
            late_results: Vec::new(),
        }
    }

    /// The line on which a part of the value starts.
    pub(super) fn line_of(&self, part: &Json) -> usize {
        self.lines.of(part)
    }

    /// Makes a call that is written at `origin`, and does not add it.
    pub(super) fn recorded(
        &self,
        origin: &Json,
        name: Option<&Json>,
        args: Option<Json>,
    ) -> Result<Recorded, String> {
        let call = Call {
            time: self.message.time,
            ..Call::new(tool_name(name)?, args)
        };
        Ok(Recorded::sent(open_remote_call(call), self.line_of(origin)))
    }

    /// Notes what is wrong with the message.
    pub(super) fn problem(&mut self, cause: String) {
        let line = self.message.line;
        self.pieces.push(Piece::Problem(Problem { line, cause }));
    }

    /// Adds a part of the message.
    pub(super) fn fragment(&mut self, fragment: Fragment) {
        self.end_text();
        self.pieces.push(Piece::Fragment {
            conversation: self.message.conversation.clone(),
            placed: Placed {
                line: self.message.line,
                message_id: self.message.id.clone(),
                fragment,
            },
        });
    }

    /// Adds to what the message's author says.
    pub(super) fn text(&mut self, text: &Text) {
        if self.message.role.is_some() && !text.is_empty() {
            self.texts.push(text.clone());
        }
    }

    /// Goes on with what somebody else says.
    pub(super) fn set_role(&mut self, role: Option<Role>) {
        self.end_text();
        self.message.role = role;
    }

    /// Adds a call that is written at `origin`, and whose result will come under `id`.
    pub(super) fn call(
        &mut self,
        origin: &Json,
        id: Option<&Json>,
        name: Option<&Json>,
        args: Option<&Json>,
    ) -> Result<(), String> {
        let recorded = self.recorded(origin, name, args.map(parse_arguments))?;
        self.fragment(Fragment::Call(call_id(id), Box::new(recorded)));
        Ok(())
    }

    /// Adds the result of the call with this id.
    pub(super) fn result(&mut self, id: Option<&Json>, answer: Answer) {
        self.fragment(Fragment::Result(call_id(id), Box::new(answer)));
    }

    /// Like [`Sink::result`], but the result comes at the end of the turn.
    pub(super) fn late_result(&mut self, id: Option<&Json>, answer: Answer) {
        self.late_results
            .push(Fragment::Result(call_id(id), Box::new(answer)));
    }

    /// Adds a piece of a message that is being streamed.
    pub(super) fn delta(&mut self, delta: Delta) {
        self.fragment(Fragment::Delta(delta));
    }

    /// Says that any further calls were made later.
    pub(super) fn end_turn(&mut self) {
        for result in mem::take(&mut self.late_results) {
            self.fragment(result);
        }
        self.fragment(Fragment::TurnEnd);
    }

    /// Adds the text so far as one message.
    pub(super) fn end_text(&mut self) {
        let text = match self.texts.as_slice() {
            [] => return,
            [only] => only.clone(),
            several => several.join("\n").into(),
        };
        self.texts.clear();
        let is_by_framework = NOT_THE_USERS_WORDS
            .iter()
            .any(|start| text.starts_with(start));
        if let Some(role) = self.message.role
            && !(role == Role::User && is_by_framework)
        {
            self.fragment(Fragment::Message(Message { role, text }));
        }
    }
}
