//! The formats that record a run as spans: a tree of timed steps, of which some are tools' calls and
//! some are requests to a model.

mod attributes;
mod convention;
mod exchange;
mod langchain_events;
mod langfuse;
mod langsmith;
mod open_inference;
mod open_llmetry;
mod openai_agents;
mod otel;
mod otel_genai;
mod time;
mod tool;
mod tool_input;
mod tool_output;
mod vercel;

use assay_engine::json::Json;

use super::{fields::first_given, piece::Piece, sink::Sink};
use crate::timeline::Span;

/// The keys under which an export nests spans, or further groups of them.
const GROUP_KEYS: [&str; 7] = [
    "resourceSpans",
    "resource_spans",
    "batches",
    "scopeSpans",
    "scope_spans",
    "instrumentationLibrarySpans",
    "spans",
];
/// Other lists have these names too, so they are groups only if they start with a span.
const PAGE_KEYS: [&str; 5] = ["data", "runs", "observations", "post", "patch"];

struct SpanFormat {
    recognises: fn(&Json) -> bool,
    /// Is given the line on which the span starts.
    read: fn(&Json, usize) -> Result<Span, String>,
}

/// The first format that recognises a span reads it.
const FORMATS: &[SpanFormat] = &[
    SpanFormat {
        recognises: langsmith::recognises,
        read: langsmith::read,
    },
    SpanFormat {
        recognises: langchain_events::recognises,
        read: langchain_events::read,
    },
    SpanFormat {
        recognises: openai_agents::recognises,
        read: openai_agents::read,
    },
    SpanFormat {
        recognises: langfuse::is_observation,
        read: langfuse::read_observation,
    },
    SpanFormat {
        recognises: otel::recognises,
        read: otel::read,
    },
];

/// Whether this is a span or a group of them.
pub(super) fn recognises(value: &Json) -> bool {
    groups(value).next().is_some() || format_of(value).is_some()
}

/// Reads every span, so that a damaged one hides none of the others.
pub(super) fn read(value: &Json, sink: &mut Sink) {
    read_within(value, None, sink);
}

/// `outer` is the group or the span that holds `value`.
fn read_within(value: &Json, outer: Option<&Json>, sink: &mut Sink) {
    if groups(value).next().is_some() {
        for member in groups(value).flatten() {
            read_within(member, Some(value), sink);
        }
        return;
    }
    let line = sink.line_of(value);
    // Within a group, a span need not even have a name.
    let span = match format_of(value) {
        Some(format) => (format.read)(value, line),
        None => otel::read(value, line),
    };
    match span {
        Ok(mut span) => {
            // Langfuse names the session on the trace that holds the spans.
            if let Some(outer) = outer {
                span.conversation = span.conversation.or_else(|| langfuse::session(outer));
            }
            sink.pieces.push(Piece::Span(Box::new(span)));
        }
        Err(cause) => {
            sink.message.line = line;
            sink.problem(cause);
        }
    }
    for child in value.items("child_runs") {
        read_within(child, None, sink);
    }
}

fn format_of(value: &Json) -> Option<&'static SpanFormat> {
    FORMATS.iter().find(|format| (format.recognises)(value))
}

/// The lists of spans or of further groups that `value` holds.
fn groups(value: &Json) -> impl Iterator<Item = &[Json]> {
    let group = first_given(value, &GROUP_KEYS).and_then(Json::as_array);
    let pages = PAGE_KEYS.iter().map(|key| value.items(key));
    group
        .into_iter()
        .chain(pages.filter(|page| page.first().is_some_and(starts_page)))
}

fn starts_page(first: &Json) -> bool {
    format_of(first).is_some() || first.get("observations").is_some()
}
