//! OpenTelemetry spans, in OTLP/JSON or a flat list, put in order of time and grouped into traces.

mod open_inference;
mod otel_genai;

use assay_engine::{
    Outcome,
    json::{Json, Number, Text},
};
use foldhash::HashMap;
use jiff::Timestamp;

use super::{Piece, Sink};
use crate::{Event, Recorded};

pub(crate) struct Span {
    trace: Text,
    conversation: Option<Text>,
    line: usize,
    /// It shows a model at work, so its trace is a conversation even if no tool is called.
    is_agent: bool,
    /// With its end, unless the span was still open.
    call: Option<(Recorded, Option<(Timestamp, Outcome)>)>,
}

/// What a convention's reader takes from a span that is a tool's call.
pub(super) struct ToolSpan {
    pub(super) name: Option<Json>,
    pub(super) args: Option<Json>,
    pub(super) result: Option<Json>,
}

fn any<'a>(value: &'a Json, keys: &[&str]) -> Option<&'a Json> {
    keys.iter().find_map(|key| value.given(key))
}

fn trace_id(span: &Json) -> Option<&Json> {
    any(span, &["traceId", "trace_id", "context.trace_id"])
        .or_else(|| span.get("context")?.given("trace_id"))
}

fn children(value: &Json) -> Option<&[Json]> {
    any(
        value,
        &[
            "resourceSpans",
            "resource_spans",
            "batches",
            "scopeSpans",
            "scope_spans",
            "instrumentationLibrarySpans",
            "spans",
        ],
    )?
    .as_array()
}

pub(super) fn recognises(value: &Json) -> bool {
    children(value).is_some() || trace_id(value).is_some() && value.get("name").is_some()
}

pub(super) fn read(span: &Json, sink: &mut Sink) -> Result<(), String> {
    if let Some(children) = children(span) {
        return children
            .iter()
            .map(|child| read(child, sink))
            .fold(Ok(()), Result::and);
    }
    let call = otel_genai::tool_span(span).or_else(|| open_inference::tool_span(span));
    let call = call.map(|ToolSpan { name, args, result }| {
        sink.time = Some(
            time(
                span,
                &[
                    "startTimeUnixNano",
                    "start_time_unix_nano",
                    "start_time",
                    "startTime",
                ],
            )
            .ok_or("a tool's span has no start time")?,
        );
        let outcome = if has_failed(span) {
            Outcome::Failed
        } else {
            Outcome::from_any_shape(result)
        };
        let end = time(
            span,
            &[
                "endTimeUnixNano",
                "end_time_unix_nano",
                "end_time",
                "endTime",
            ],
        );
        Ok::<_, String>((
            sink.recorded(span, name.as_ref(), args)?,
            end.map(|end| (end, outcome)),
        ))
    });
    let conversation = ["gen_ai.conversation.id", "session.id"]
        .iter()
        .find_map(|key| attribute(span, key))
        .map(|it| it.to_plain());
    match (trace_id(span), call.transpose()?) {
        (None, None) => {}
        (trace, call) => {
            let trace = trace.map(Json::to_plain).unwrap_or_default();
            let kind = attribute(span, "gen_ai.operation.name")
                .or_else(|| attribute(span, "openinference.span.kind"));
            let is_agent = matches!(
                kind.as_ref().and_then(Json::as_str),
                Some("invoke_agent" | "chat" | "AGENT" | "LLM")
            );
            (sink.emit)(Piece::Span(Span {
                trace,
                conversation,
                line: sink.lines.of(span),
                is_agent,
                call,
            }));
        }
    }
    Ok(())
}

fn has_failed(span: &Json) -> bool {
    let status = any(span, &["status", "status_code"])
        .map(|status| any(status, &["code", "status_code"]).unwrap_or(status));
    status.is_some_and(|code| {
        code.to_plain() == "2" || code.to_plain().to_ascii_uppercase().ends_with("ERROR")
    }) || attribute(span, "error.type").is_some()
}

fn time(span: &Json, keys: &[&str]) -> Option<Timestamp> {
    let text = any(span, keys)?.to_plain();
    text.parse().map_or_else(
        |_| text.parse().ok(),
        |nanoseconds| Timestamp::from_nanosecond(nanoseconds).ok(),
    )
}

/// From OTLP's list of pairs, a flat map, or a map nested at the dots.
pub(super) fn attribute(span: &Json, name: &str) -> Option<Json> {
    match span.get("attributes")? {
        Json::Array(pairs) => pairs
            .iter()
            .find(|pair| pair.str("key") == Some(name))?
            .get("value")
            .map(any_value),
        map => map
            .given(name)
            .or_else(|| name.split('.').try_fold(map, Json::given))
            .cloned(),
    }
}

fn any_value(value: &Json) -> Json {
    let member = |pair: &Json| Some((pair.text("key")?.clone(), any_value(pair.get("value")?)));
    match value
        .members()
        .first()
        .map(|(kind, inner)| (kind.as_str(), inner))
    {
        Some(("arrayValue", inner)) => Json::list(inner.items("values").iter().map(any_value)),
        Some(("kvlistValue", inner)) => inner
            .items("values")
            .iter()
            .filter_map(member)
            .collect::<std::collections::BTreeMap<_, _>>()
            .into_iter()
            .collect(),
        Some(("intValue", Json::String(digits))) => {
            Number::parse(digits).map_or(Json::Null, Json::Number)
        }
        other => other.map_or(Json::Null, |(_, inner)| inner.clone()),
    }
}

/// Each conversation: its name, its first line and its events. A conversation's id may
/// stand on any span of a trace, and joins several traces into one.
pub(crate) fn traces(spans: Vec<Span>) -> Vec<(Text, usize, Vec<Event>)> {
    let named: HashMap<_, _> = spans
        .iter()
        .rev()
        .filter_map(|it| Some((it.trace.clone(), it.conversation.clone()?)))
        .collect();
    let (mut groups, mut positions) = (Vec::new(), HashMap::default());
    for Span {
        trace,
        conversation,
        line,
        call,
        ..
    } in spans
        .into_iter()
        .filter(|it| it.is_agent || it.call.is_some())
    {
        let name = conversation
            .or_else(|| named.get(&trace).cloned())
            .unwrap_or(trace);
        let position = *positions.entry(name.clone()).or_insert(groups.len());
        if position == groups.len() {
            groups.push((name, line, Vec::new()));
        }
        if let Some((.., calls)) = groups.get_mut(position) {
            calls.extend(call);
        }
    }
    groups
        .into_iter()
        .map(|(name, line, calls)| (name, line, in_order(calls)))
        .collect()
}

fn in_order(mut calls: Vec<(Recorded, Option<(Timestamp, Outcome)>)>) -> Vec<Event> {
    calls.sort_by_key(|(recorded, _)| recorded.call.time);
    let mut events = Vec::new();
    for (position, (recorded, end)) in calls.into_iter().enumerate() {
        let start = recorded.call.time;
        events.push((start, Event::Began(recorded)));
        events.extend(
            end.map(|(end, outcome)| (start.max(Some(end)), Event::Ended(position, outcome))),
        );
    }
    // The sort is stable, so a call that ends just as a later one starts has ended.
    events.sort_by_key(|(time, _)| *time);
    events.into_iter().map(|(_, event)| event).collect()
}
