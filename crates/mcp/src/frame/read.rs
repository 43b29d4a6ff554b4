//! Reading messages within limits.
//!
//! A message that is refused still needs an answer under its own id, or its sender waits forever.
//! So whatever cannot be parsed is scanned for its envelope.

use std::io::{self, BufRead, Read};

use assay_engine::json::{Json, ParseErrorKind};
use assay_runtime::Failure;

use super::write::{INVALID_REQUEST, PARSE_ERROR, Reply};
use crate::envelope::Envelope;

/// The longest message that a client may send.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 << 20;

/// A line's buffer shrinks to this, so that one long line does not hold memory for good.
const KEPT_CAPACITY: usize = 1 << 20;

/// A message that could not be read, with what could be found of it.
pub(crate) struct Unreadable {
    pub(crate) envelope: Envelope,
    /// How a tool call fails for it. `None` if it is not JSON at all.
    pub(crate) failure: Option<Failure>,
}

impl Unreadable {
    /// A message that is over the limit on length.
    pub(crate) fn too_large(envelope: Envelope) -> Box<Unreadable> {
        Box::new(Unreadable {
            envelope,
            failure: Some(Failure::TOO_LARGE),
        })
    }

    /// The JSON-RPC error that answers the message.
    pub(crate) fn reply(&self) -> Reply {
        let (code, message) = match self.failure {
            Some(Failure::InvalidRequest(hint) | Failure::Limit(hint)) => (INVALID_REQUEST, hint),
            _ => (PARSE_ERROR, "the message is not valid JSON"),
        };
        Reply {
            status: self.failure.map_or(400, Failure::status),
            ..Reply::error(self.envelope.id(), code, message)
        }
    }
}

/// Parses one message, which may start with a byte order mark.
pub(crate) fn parse(text: &[u8]) -> Result<Json, Box<Unreadable>> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    Json::parse(text).map_err(|error| {
        let failure = match error.kind {
            ParseErrorKind::Syntax(_) => None,
            ParseErrorKind::RepeatedKey(_) => {
                Some(Failure::InvalidRequest("an object repeats a key"))
            }
            ParseErrorKind::TooDeep => Some(Failure::TOO_DEEP),
        };
        Box::new(Unreadable {
            envelope: Envelope::of(text),
            failure,
        })
    })
}

/// Parses what a server has sent, as leniently as its clients do.
pub(crate) fn parse_answer(text: &[u8]) -> Option<Json> {
    Json::parse_lenient(String::from_utf8_lossy(text).as_bytes()).ok()
}

/// What [`read_line`] found.
pub(crate) enum Line {
    /// A line that the buffer holds, with its line break.
    Whole,
    /// A line over the limit, which has been skipped.
    TooLong(Box<Unreadable>),
    /// The end of the input.
    End,
}

/// Reads the next line that is not blank. Of one over `limit`, only the envelope is kept.
pub(crate) fn read_line(
    input: &mut impl BufRead,
    buffer: &mut Vec<u8>,
    limit: usize,
) -> io::Result<Line> {
    loop {
        buffer.clear();
        buffer.shrink_to(KEPT_CAPACITY);
        if input.take(limit as u64 + 1).read_until(b'\n', buffer)? == 0 {
            return Ok(Line::End);
        }
        let has_break = buffer.ends_with(b"\n");
        if buffer.len() > limit && !has_break {
            let envelope = skip_rest_of_line(input, buffer)?;
            return Ok(Line::TooLong(Unreadable::too_large(envelope)));
        }
        if buffer.trim_ascii().is_empty() {
            continue;
        }
        if !has_break {
            buffer.push(b'\n');
        }
        return Ok(Line::Whole);
    }
}

/// Reads on to the end of the line that starts in `buffer`, a piece at a time.
fn skip_rest_of_line(input: &mut impl BufRead, buffer: &mut Vec<u8>) -> io::Result<Envelope> {
    let mut envelope = Envelope::default();
    loop {
        envelope.feed(buffer);
        let is_last_piece = buffer.is_empty() || buffer.ends_with(b"\n");
        buffer.clear();
        if is_last_piece {
            return Ok(envelope);
        }
        input.take(KEPT_CAPACITY as u64).read_until(b'\n', buffer)?;
    }
}
