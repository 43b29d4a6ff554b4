//! Putting streamed pieces together into the model's messages.
//!
//! Not every stream says when a message is complete, and parallel branches of a graph stream at
//! once. So a message is also taken as complete when something else arrives and its calls are whole.

use std::mem;

use assay_engine::{
    Call,
    json::{Json, Text},
    object,
};
use foldhash::{HashMap, HashSet};

use crate::{
    Message, Recorded, Role,
    fragment::{CallDelta, Delta, Fragment, Placed},
    parse,
};

/// More than this many messages are never streamed at once, so the oldest has ended.
const MAX_OPEN_MESSAGES: usize = 64;

/// The messages of one trace that are being streamed, oldest first.
#[derive(Default)]
pub(crate) struct Deltas {
    open: Vec<OpenMessage>,
}

#[derive(Default)]
struct OpenMessage {
    id: Option<Text>,
    line: usize,
    text: String,
    calls: Vec<OpenCall>,
    /// The place in `calls` of the latest call with each index.
    places: HashMap<Text, usize>,
    /// Its last call was found unfinished, and has not grown since.
    is_known_unfinished: bool,
    call_ids: HashSet<Text>,
}

struct OpenCall {
    id: Text,
    tool: Text,
    args: String,
    line: usize,
}

impl Deltas {
    /// Whether no message is being streamed.
    pub(crate) fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Takes the next fragment, and adds to `whole` those that are complete with it.
    pub(crate) fn push(&mut self, placed: Placed, whole: &mut Vec<Placed>) -> Result<(), String> {
        let Fragment::Delta(delta) = placed.fragment else {
            self.close_those(|message| message.ends_before(&placed.fragment), whole);
            whole.push(placed);
            return Ok(());
        };
        let id = placed.message_id;
        match delta {
            Delta::End => self.close_those(|message| message.id == id, whole),
            Delta::Text(text) => {
                self.find_or_open(id, placed.line, whole, |message| message.text += &text);
            }
            Delta::Call(piece) => {
                let mut added = Ok(());
                self.find_or_open(id, placed.line, whole, |message| {
                    added = message.add(piece, placed.line);
                });
                return added;
            }
        }
        Ok(())
    }

    /// Ends the trace, and with it every message.
    pub(crate) fn finish(&mut self, whole: &mut Vec<Placed>) {
        self.close_those(|_| true, whole);
    }

    fn find_or_open(
        &mut self,
        id: Option<Text>,
        line: usize,
        whole: &mut Vec<Placed>,
        change: impl FnOnce(&mut OpenMessage),
    ) {
        if let Some(message) = self.open.iter_mut().find(|message| message.id == id) {
            return change(message);
        }
        if self.open.len() == MAX_OPEN_MESSAGES {
            self.open.remove(0).close(whole);
        }
        let mut message = OpenMessage {
            id,
            line,
            ..OpenMessage::default()
        };
        change(&mut message);
        self.open.push(message);
    }

    fn close_those(
        &mut self,
        has_ended: impl Fn(&mut OpenMessage) -> bool,
        whole: &mut Vec<Placed>,
    ) {
        for mut message in mem::take(&mut self.open) {
            if has_ended(&mut message) {
                message.close(whole);
            } else {
                self.open.push(message);
            }
        }
    }
}

impl OpenMessage {
    fn add(&mut self, piece: CallDelta, line: usize) -> Result<(), String> {
        self.is_known_unfinished = false;
        let place = self.places.get(&piece.index);
        // Some providers repeat a call's id and name in every piece.
        if let Some(call) = place.and_then(|place| self.calls.get_mut(*place))
            && (piece.tool.is_none() || piece.id.as_ref() == Some(&call.id))
        {
            call.args += &piece.args;
            return Ok(());
        }
        let tool = piece.tool.ok_or("a streamed tool call has no name")?;
        self.places.insert(piece.index, self.calls.len());
        let id = piece.id.unwrap_or_default();
        self.call_ids.insert(id.clone());
        self.calls.push(OpenCall {
            id,
            tool,
            args: piece.args.into(),
            line,
        });
        Ok(())
    }

    fn ends_before(&mut self, next: &Fragment) -> bool {
        if matches!(next, Fragment::Result(id, _) if self.call_ids.contains(id)) {
            return true;
        }
        if !self.is_known_unfinished
            && let Some(last) = self.calls.last()
        {
            self.is_known_unfinished = Json::parse(last.args.as_bytes()).is_err();
        }
        !self.is_known_unfinished
    }

    fn close(self, whole: &mut Vec<Placed>) {
        let mut add = |line, fragment| {
            whole.push(Placed {
                line,
                message_id: self.id.clone(),
                fragment,
            });
        };
        if !self.text.is_empty() {
            let message = Message {
                role: Role::Assistant,
                text: self.text.into(),
            };
            add(self.line, Fragment::Message(message));
        }
        for open in self.calls {
            // A call without arguments streams no text for them.
            let args = match open.args.as_str() {
                "" => object! {},
                text => parse::arguments(text).unwrap_or_else(|| text.into()),
            };
            let call = Call::new(open.tool, Some(args));
            let recorded = Recorded::sent(call, open.line);
            add(open.line, Fragment::Call(open.id, Box::new(recorded)));
        }
        add(self.line, Fragment::TurnEnd);
    }
}
