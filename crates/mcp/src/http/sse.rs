//! Cutting a stream of server-sent events into whole events, each as soon as it is complete.
//!
//! Every byte is kept, so that the proxy can pass on an event exactly as it came.

use std::mem;

use bytes::Bytes;

const DATA_FIELD: &[u8] = b"data:";

/// Cuts one stream, which may arrive in chunks of any size.
#[derive(Default)]
pub(crate) struct Splitter {
    /// The event so far.
    current: Vec<u8>,
    /// The length of its last line so far.
    line_length: usize,
    /// A CR at the end of a chunk has ended a line, so an LF that follows ends no other.
    after_return: bool,
}

/// An event as it came, with the blank line that ends it.
pub(crate) struct Event(pub(crate) Vec<u8>);

impl Splitter {
    /// Takes the next chunk, and gives the events that it completes.
    pub(crate) fn feed(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for (position, &byte) in chunk.iter().enumerate() {
            self.current.push(byte);
            let after_return = mem::take(&mut self.after_return);
            match byte {
                // CRLF is one break, and is dealt with at its second half.
                b'\r' if chunk.get(position + 1) == Some(&b'\n') => {}
                b'\n' if after_return => {}
                b'\r' | b'\n' => {
                    self.after_return = byte == b'\r';
                    if self.line_ends_event() {
                        events.push(Event(mem::take(&mut self.current)));
                    }
                    self.line_length = 0;
                }
                _ => self.line_length += 1,
            }
        }
        events
    }

    /// How many bytes are held for an event that is not yet complete.
    pub(crate) fn unfinished_bytes(&self) -> usize {
        self.current.len()
    }

    /// Whether the line that has just ended is the last of its event.
    fn line_ends_event(&self) -> bool {
        // A comment between events keeps a connection alive, so it must not wait for a blank line.
        let is_only_line = self.current.len() <= self.line_length + b"\r\n".len();
        let is_lone_comment = is_only_line && self.current.starts_with(b":");
        self.line_length == 0 || is_lone_comment
    }
}

impl Event {
    /// The event's message: its `data` lines, joined.
    pub(crate) fn data(&self) -> Vec<u8> {
        let parts: Vec<_> = self
            .lines()
            .filter_map(|line| line.strip_prefix(DATA_FIELD))
            .collect();
        parts.join(&b'\n')
    }

    /// Whether it tells a client of the transport of 2024-11-05 where to post.
    pub(crate) fn names_endpoint(&self) -> bool {
        let mut kinds = self.lines().filter_map(|line| line.strip_prefix(b"event:"));
        kinds.any(|kind| kind.trim_ascii() == b"endpoint")
    }

    /// Whether a client could resume the stream from here.
    pub(crate) fn has_id(&self) -> bool {
        self.lines().any(|line| line.starts_with(b"id:"))
    }

    /// This event with another message, given as a line.
    pub(crate) fn with_data(&self, line: &[u8]) -> Bytes {
        let mut parts: Vec<&[u8]> = Vec::new();
        for field in self.lines() {
            if !field.starts_with(DATA_FIELD) {
                parts.extend([field, b"\n"]);
            }
        }
        parts.extend([b"data: ", line, b"\n"]);
        parts.concat().into()
    }

    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        // A stream may start with a byte order mark, which clients skip.
        let text = self
            .0
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.0);
        text.split(|byte| matches!(byte, b'\r' | b'\n'))
            .filter(|line| !line.is_empty())
    }
}

/// A new event for a message, given as a line.
pub(crate) fn message(line: &[u8]) -> Bytes {
    Event(b"event: message".to_vec()).with_data(line)
}

#[test]
fn events_are_the_same_however_the_stream_is_cut() {
    let stream = b"id: 1\r\ndata: {\"a\":\r\ndata: 1}\r\n\r\n: alive\n\ndata: 2\r\rdata: 3\n\n";
    let expected = [&b" {\"a\":\n 1}"[..], b" 2", b" 3"];
    for size in 1..stream.len() {
        let mut splitter = Splitter::default();
        let mut messages = Vec::new();
        let mut rejoined = Vec::new();
        for event in stream.chunks(size).flat_map(|chunk| splitter.feed(chunk)) {
            let data = event.data();
            if !data.is_empty() {
                messages.push(data);
            }
            rejoined.extend(event.0);
        }
        assert_eq!(messages, expected, "in pieces of {size}");
        assert_eq!(rejoined, stream);
    }
}
