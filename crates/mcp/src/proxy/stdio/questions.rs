//! The questions that are open on stdio, with a person behind the client or behind a program.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use crate::proxy::{
    elicitation::Answer,
    link::Link,
    route::{Asking, Via},
};

/// A question, with the line that its call came in.
pub(super) struct OpenQuestion {
    pub(super) asking: Asking,
    pub(super) line: Vec<u8>,
    pub(super) asked_at: Instant,
}

/// By their names.
#[derive(Default)]
pub(super) struct Questions(Mutex<HashMap<String, OpenQuestion>>);

impl Questions {
    pub(super) fn add(&self, question: OpenQuestion) {
        self.0.lock().insert(question.asking.name.clone(), question);
    }

    /// Takes out the question that the client has answered.
    pub(super) fn take(&self, name: &str) -> Option<OpenQuestion> {
        self.0.lock().remove(name)
    }

    /// Takes out the questions that are over without an answer from the client: a program has
    /// answered, the call was cancelled, or `patience` has run out.
    pub(super) fn take_ended(
        &self,
        link: &Link,
        patience: Duration,
        has_client: bool,
    ) -> Vec<(OpenQuestion, Answer)> {
        let mut open = self.0.lock();
        let mut ended = Vec::new();
        for (name, mut question) in std::mem::take(&mut *open) {
            let asking = &mut question.asking;
            if let Some(answer) = asking.answer_of_program() {
                ended.push((question, answer));
            } else if question.asked_at.elapsed() >= patience || !link.awaits(&asking.call.id) {
                ended.push((question, Answer::TimedOut));
            } else if !has_client && matches!(asking.via, Via::Client(_)) {
                ended.push((question, Answer::NobodyToAsk));
            } else {
                open.insert(name, question);
            }
        }
        ended
    }

    /// Drops every question, which ends the programs that ask.
    pub(super) fn clear(&self) {
        self.0.lock().clear();
    }
}
