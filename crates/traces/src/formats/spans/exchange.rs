//! A request to a model and its response, as a span records them. The messages are in the format of
//! some transcript, and are read by its reader.

use std::sync::Arc;

use assay_engine::{Outcome, json::Json};
use foldhash::HashMap;

use super::{
    convention::ModelData,
    tool_output::{Framework, parse_result},
};
use crate::{
    Role,
    answer::Answer,
    deltas::Deltas,
    formats::{
        container::{Container, Part},
        google,
        line_numbers::LineNumbers,
        otel_messages,
        piece::{Link, Piece},
        sink::Sink,
        transcripts::{self, PART_READERS},
        wrappings,
    },
    fragment::{Fragment, ResponseIds},
    parse,
    timeline::Exchange,
};

/// Reads the exchange of a span that is written on `line`.
pub(super) fn read(data: &ModelData, framework: Framework, line: usize) -> Exchange {
    let mut reader = MessageReader {
        line,
        unread: None,
        ids: ResponseIds::default(),
    };
    let mut input = reader.read(data.system.as_ref(), Role::System);
    input.extend(reader.read(data.input.as_ref(), Role::User));
    let unread_input = reader.unread.take();
    let output = reader.read(data.output.as_ref(), Role::Assistant);
    let unread_output = reader.unread.take();
    let hides_a_call = unread_output.is_some() && data.output.as_ref().is_some_and(mentions_a_call);
    let ids = reader.ids.clone();

    let mut raw_outcomes = HashMap::default();
    for fragment in reader.read(data.raw_input.as_ref(), Role::User) {
        if let Fragment::Result(id, answer) = fragment {
            raw_outcomes.insert(id, answer.outcome);
        }
    }
    for fragment in &mut input {
        let Fragment::Result(id, answer) = fragment else {
            continue;
        };
        if data.raw_input.is_some() && answer.outcome != Outcome::Failed {
            answer.outcome = raw_outcomes.get(id).cloned().unwrap_or(Outcome::Unknown);
        } else if framework != Framework::Google {
            **answer = otel_messages::open_provider_form(Answer::clone(answer));
        } else if let Outcome::Returned(Some(value)) = &answer.outcome {
            let tool = answer.tool.take();
            **answer = google::open_response(Some(&parse_result(value)));
            answer.tool = tool;
        }
    }
    Exchange {
        input: input.into_iter().map(Arc::new).collect(),
        output,
        ids,
        unread: unread_output.or(unread_input),
        hides_a_call,
        is_aside: data
            .purpose
            .as_ref()
            .is_some_and(|purpose| purpose.to_plain().contains("summarization")),
    }
}

fn mentions_a_call(response: &Json) -> bool {
    let text = response.to_plain();
    let words = [
        "tool_call",
        "tool-call",
        "tool_use",
        "toolUse",
        "function_call",
        "functionCall",
    ];
    words.iter().any(|word| text.contains(word))
}

struct MessageReader {
    line: usize,
    /// Why the first of the messages that could not be read could not.
    unread: Option<String>,
    ids: ResponseIds,
}

impl MessageReader {
    /// The fragments of one or more messages. Content that stands alone is said by `role`.
    fn read(&mut self, written: Option<&Json>, role: Role) -> Vec<Fragment> {
        let Some(written) = written else {
            return Vec::new();
        };
        let value = self.decode(written);
        let container = if role == Role::System || value.as_str().is_some() {
            Container {
                parts: vec![Part::Words(role, &value)],
                ..Container::of(Link::Whole, &[])
            }
        } else {
            let single = || Container::of(Link::Whole, std::slice::from_ref(&value));
            wrappings::open(&value).unwrap_or_else(single)
        };

        if let Link::Request(ids) = &container.link {
            self.ids.own = self.ids.own.take().or(ids.own.clone());
            self.ids.previous = self.ids.previous.take().or(ids.previous.clone());
        }

        let lines = LineNumbers::Same(self.line);
        let mut sink = Sink::new(&lines, PART_READERS);
        for part in &container.parts {
            if !transcripts::read_part(part, &Link::Whole, &mut sink) {
                sink.problem("a message is not in a known format".into());
            }
        }
        transcripts::check_left_out(&container, &mut sink);
        self.fragments(sink.pieces)
    }

    fn decode(&mut self, written: &Json) -> Json {
        let Some(text) = written.as_str().filter(|text| text.starts_with(['{', '['])) else {
            return written.clone();
        };
        parse::line(text.as_bytes()).unwrap_or_else(|error| {
            self.unread.get_or_insert(error.to_string());
            Json::list::<Json>([])
        })
    }

    fn fragments(&mut self, pieces: Vec<Piece>) -> Vec<Fragment> {
        let mut deltas = Deltas::default();
        let mut whole = Vec::new();
        for piece in pieces {
            let status = match piece {
                Piece::Fragment { placed, .. } => deltas.push(placed, &mut whole),
                Piece::Problem(problem) => Err(problem.cause),
                _ => Err("it is no message".into()),
            };
            if let Err(cause) = status {
                self.unread.get_or_insert(cause);
            }
        }
        deltas.finish(&mut whole);
        whole.into_iter().map(|placed| placed.fragment).collect()
    }
}
