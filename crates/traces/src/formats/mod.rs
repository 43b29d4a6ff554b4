//! A reader for each trace format, and the choice among them.
//!
//! Formats are told apart by content and value by value, so that users need not name theirs and one
//! file may mix several. Each reader says whether a value is its own, and reads it into a [`Sink`].

mod anthropic;
mod container;
mod fields;
mod json_rpc;
mod langchain;
mod line_numbers;
mod native;
mod openai_chat;
mod openai_responses;
mod python_repr;
mod sink;
mod spans;

use assay_engine::json::Json;
pub(crate) use container::container;
use jiff::Timestamp;
pub(crate) use line_numbers::LineNumbers;
use sink::Sink;
pub(crate) use sink::{NativeLine, Piece};

/// Advice for the user whose file is in none of the formats.
pub(crate) const KNOWN_FORMATS: &str = "The known formats are Assay's JSON Lines, OpenAI Chat \
    Completions and Responses, Anthropic Messages, LangChain messages, OpenTelemetry GenAI and \
    OpenInference spans, and MCP JSON-RPC logs";

struct TraceFormat {
    recognises: fn(&Json) -> bool,
    read: fn(&Json, &mut Sink) -> Result<(), String>,
}

/// The first format that recognises a value reads it.
const FORMATS: &[TraceFormat] = &[
    TraceFormat {
        recognises: anthropic::recognises,
        read: anthropic::read,
    },
    TraceFormat {
        recognises: openai_chat::recognises,
        read: openai_chat::read,
    },
    TraceFormat {
        recognises: native::recognises,
        read: native::read,
    },
    TraceFormat {
        recognises: json_rpc::recognises,
        read: json_rpc::read,
    },
    TraceFormat {
        recognises: langchain::recognises,
        read: langchain::read,
    },
    TraceFormat {
        recognises: openai_responses::recognises,
        read: openai_responses::read,
    },
    TraceFormat {
        recognises: spans::recognises,
        read: spans::read,
    },
];

/// Emits the pieces of one message or span. A value that gives an error may still emit some.
pub(crate) fn read(
    value: &Json,
    lines: &LineNumbers,
    emit: &mut dyn FnMut(Piece),
) -> Result<(), String> {
    let mut sink = Sink::new(lines, logged_at(value), emit);
    // Loggers often keep each message in an envelope of their own.
    let enclosed = ["message", "payload"]
        .into_iter()
        .filter_map(|key| value.get(key))
        .filter(|inner| inner.as_object().is_some());
    for candidate in [value].into_iter().chain(enclosed) {
        for format in FORMATS {
            if (format.recognises)(candidate) {
                return (format.read)(candidate, &mut sink);
            }
        }
    }
    Err(format!("not in a known format. {KNOWN_FORMATS}"))
}

/// Whether the value is a list of spans or JSON-RPC messages, which may go on in other lines.
pub(crate) fn is_batch(value: &Json) -> bool {
    match value.as_array() {
        Some([first, ..]) => json_rpc::recognises(first) || spans::recognises(first),
        _ => false,
    }
}

fn logged_at(value: &Json) -> Option<Timestamp> {
    ["timestamp", "time"]
        .iter()
        .find_map(|key| value.str(key)?.parse().ok())
}
