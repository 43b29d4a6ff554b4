//! The times of a span.

use assay_engine::json::Json;
use jiff::{Timestamp, civil::DateTime, tz::Offset};

use crate::{formats::fields::first_given, timeline::Timing};

const START_KEYS: [&str; 5] = [
    "startTimeUnixNano",
    "start_time_unix_nano",
    "start_time",
    "startTime",
    "started_at",
];
const END_KEYS: [&str; 5] = [
    "endTimeUnixNano",
    "end_time_unix_nano",
    "end_time",
    "endTime",
    "ended_at",
];

/// When the span began and ended, under the keys of any format.
pub(super) fn timing(span: &Json) -> Timing {
    let began = first_given(span, &START_KEYS).and_then(parse);
    let ended = first_given(span, &END_KEYS).and_then(parse);
    Timing::Clock {
        began,
        // OTLP has zero for a time that is not set.
        ended: ended.filter(|ended| *ended != Timestamp::UNIX_EPOCH || began == Some(*ended)),
    }
}

/// Reads nanoseconds since 1970, or a date. One without an offset is in UTC, as LangSmith's are.
fn parse(time: &Json) -> Option<Timestamp> {
    let text = time.to_plain();
    if let Ok(nanoseconds) = text.parse() {
        return Timestamp::from_nanosecond(nanoseconds).ok();
    }
    match text.parse() {
        Ok(time) => Some(time),
        Err(_) => Offset::UTC
            .to_timestamp(text.parse::<DateTime>().ok()?)
            .ok(),
    }
}
