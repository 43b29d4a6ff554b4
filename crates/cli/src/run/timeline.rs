//! A conversation as the HTML report shows it. Everything is kept whole, so that search finds it.

use assay_engine::{
    Message, Outcome,
    json::{Json, Text},
};
use assay_traces::{End, Event};

/// The calls and messages of one conversation.
#[derive(Default)]
pub(super) struct Timeline {
    pub(super) calls: Vec<ShownCall>,
    /// Each with the number of calls that came before it.
    pub(super) messages: Vec<(usize, Message)>,
}

/// A call, and how it ended.
pub(super) struct ShownCall {
    pub(super) tool: Text,
    pub(super) line: usize,
    pub(super) args: Option<Json>,
    /// What the agent sent, if the proxy corrected it to `args`.
    pub(super) sent_args: Option<Json>,
    /// How the call ended, in words for the reader.
    pub(super) end: &'static str,
    /// Its result, or what it said when it failed.
    pub(super) result: Option<Json>,
}

impl Timeline {
    /// Adds the conversation's next event.
    pub(super) fn add(&mut self, event: &Event) {
        match event {
            Event::Said(message) => self.messages.push((self.calls.len(), message.clone())),
            Event::Began(recorded) => self.calls.push(ShownCall {
                tool: recorded.call.tool.clone(),
                line: recorded.line,
                args: recorded.call.args.clone(),
                sent_args: recorded.sent_args.clone(),
                end: if recorded.refused {
                    "refused"
                } else {
                    "no result"
                },
                result: None,
            }),
            Event::Ended(position, end) => {
                if let Some(call) = self.calls.get_mut(*position) {
                    call.finish(end);
                }
            }
        }
    }
}

impl ShownCall {
    fn finish(&mut self, end: &End) {
        let (words, result) = match &end.outcome {
            Outcome::Returned(value) => ("returned", value),
            Outcome::Screened { value: None, .. } => ("returned, and withheld", &None),
            Outcome::Screened { value, .. } => ("returned, with parts hidden", value),
            Outcome::Failed => ("failed", &end.error_text),
            Outcome::Unknown => ("outcome unknown", &None),
            Outcome::Withdrawn => ("turned away", &None),
        };
        self.end = words;
        self.result.clone_from(result);
    }
}
