//! OpenTelemetry spans, in OTLP/JSON or a flat list.
//!
//! Exporters differ in how they spell a span's own fields, which is dealt with here. Conventions
//! differ in the attributes that describe a tool's call, and each has a module.

mod attributes;
mod open_inference;
mod otel_genai;

use assay_engine::{Outcome, json::Json};
use attributes::{ToolAttributes, attribute, first_attribute};
use jiff::Timestamp;

use super::{
    fields::first_given,
    sink::{Piece, Sink},
};
use crate::timeline::{Span, SpanCall};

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
const START_KEYS: [&str; 4] = [
    "startTimeUnixNano",
    "start_time_unix_nano",
    "start_time",
    "startTime",
];
const END_KEYS: [&str; 4] = [
    "endTimeUnixNano",
    "end_time_unix_nano",
    "end_time",
    "endTime",
];

/// OTLP's number for `STATUS_CODE_ERROR`.
const ERROR_CODE: &str = "2";

/// Whether this is a span or a group of them.
pub(super) fn recognises(value: &Json) -> bool {
    group_members(value).is_some() || (trace_id(value).is_some() && value.get("name").is_some())
}

/// Reads every span, so that a damaged one hides none of the others, and gives the first error.
pub(super) fn read(value: &Json, sink: &mut Sink) -> Result<(), String> {
    let Some(members) = group_members(value) else {
        return read_span(value, sink);
    };
    let mut status = Ok(());
    for member in members {
        status = status.and(read(member, sink));
    }
    status
}

fn read_span(span: &Json, sink: &mut Sink) -> Result<(), String> {
    let call = read_call(span, sink)?;
    let trace_id = trace_id(span);
    if trace_id.is_none() && call.is_none() {
        return Ok(());
    }
    let conversation = first_attribute(span, &["gen_ai.conversation.id", "session.id"]);
    sink.piece(Piece::Span(Span {
        trace_id: trace_id.map(Json::to_plain).unwrap_or_default(),
        conversation: conversation.as_ref().map(Json::to_plain),
        line: sink.line_of(span),
        is_agent: is_agent(span),
        call,
    }));
    Ok(())
}

/// `None` for a span that is no tool's call in either convention.
fn read_call(span: &Json, sink: &Sink) -> Result<Option<SpanCall>, String> {
    let tool = otel_genai::tool_attributes(span).or_else(|| open_inference::tool_attributes(span));
    let Some(ToolAttributes { name, args, result }) = tool else {
        return Ok(None);
    };
    let began_at = time(span, &START_KEYS).ok_or("a tool's span has no start time")?;
    let mut recorded = sink.recorded(span, name.as_ref(), args)?;
    recorded.call.time = Some(began_at);
    let outcome = if has_failed(span) {
        Outcome::Failed
    } else {
        Outcome::from_any_shape(result)
    };
    Ok(Some(SpanCall {
        recorded,
        ended_at: time(span, &END_KEYS),
        outcome,
    }))
}

fn group_members(value: &Json) -> Option<&[Json]> {
    first_given(value, &GROUP_KEYS)?.as_array()
}

fn trace_id(span: &Json) -> Option<&Json> {
    first_given(span, &["traceId", "trace_id", "context.trace_id"])
        .or_else(|| span.get("context")?.given("trace_id"))
}

fn is_agent(span: &Json) -> bool {
    let kind = first_attribute(span, &["gen_ai.operation.name", "openinference.span.kind"]);
    matches!(
        kind.as_ref().and_then(Json::as_str),
        Some("invoke_agent" | "chat" | "AGENT" | "LLM")
    )
}

fn has_failed(span: &Json) -> bool {
    has_error_status(span) || attribute(span, "error.type").is_some()
}

/// A status is a code or an object that holds one, and a code is a number or a name.
fn has_error_status(span: &Json) -> bool {
    let Some(status) = first_given(span, &["status", "status_code"]) else {
        return false;
    };
    let code = first_given(status, &["code", "status_code"]).unwrap_or(status);
    let code = code.to_plain();
    code == ERROR_CODE || code.to_ascii_uppercase().ends_with("ERROR")
}

/// Reads a time that is written as nanoseconds since 1970, or as a date.
fn time(span: &Json, keys: &[&str]) -> Option<Timestamp> {
    let text = first_given(span, keys)?.to_plain();
    match text.parse() {
        Ok(nanoseconds) => Timestamp::from_nanosecond(nanoseconds).ok(),
        Err(_) => text.parse().ok(),
    }
}
