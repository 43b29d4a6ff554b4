//! Cutting a stream of server-sent events into whole events, each as soon as it is complete.

use bytes::Bytes;

#[derive(Default)]
pub(crate) struct Splitter {
    current: Vec<u8>,
    line_length: usize,
    after_return: bool,
}

/// An event as it came, with the blank line that ends it.
pub(crate) struct Event(pub(crate) Vec<u8>);

impl Splitter {
    pub(crate) fn feed(&mut self, chunk: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for (position, &byte) in chunk.iter().enumerate() {
            self.current.push(byte);
            let completes_pair =
                std::mem::replace(&mut self.after_return, byte == b'\r') && byte == b'\n';
            match byte {
                // The break is one, and is dealt with at its second half.
                b'\r' if chunk.get(position + 1) == Some(&b'\n') => self.after_return = false,
                b'\n' if completes_pair => {}
                b'\r' | b'\n' => {
                    // A comment between events keeps a connection alive, and may not wait for a blank line.
                    let is_lone_comment = self.current.starts_with(b":")
                        && self.current.len() <= self.line_length + 2;
                    if std::mem::take(&mut self.line_length) == 0 || is_lone_comment {
                        events.push(Event(std::mem::take(&mut self.current)));
                    }
                }
                _ => self.line_length += 1,
            }
        }
        events
    }

    pub(crate) fn unfinished_bytes(&self) -> usize {
        self.current.len()
    }
}

impl Event {
    fn lines(&self) -> impl Iterator<Item = &[u8]> {
        self.0
            .split(|byte| matches!(byte, b'\r' | b'\n'))
            .filter(|line| !line.is_empty())
    }

    pub(crate) fn data(&self) -> Vec<u8> {
        self.lines()
            .filter_map(|line| line.strip_prefix(b"data:"))
            .collect::<Vec<_>>()
            .join(&b'\n')
    }

    /// Whether a client could resume the stream from here.
    pub(crate) fn has_id(&self) -> bool {
        self.lines().any(|line| line.starts_with(b"id:"))
    }

    /// This event with another message, given as a line.
    pub(crate) fn with_data(&self, line: &[u8]) -> Bytes {
        let others = self
            .lines()
            .filter(|it| !it.starts_with(b"data:"))
            .flat_map(|it| [it, b"\n"]);
        others
            .chain([b"data: ", line, b"\n"])
            .collect::<Vec<_>>()
            .concat()
            .into()
    }
}

pub(crate) fn message(line: &[u8]) -> Bytes {
    Event(b"event: message".to_vec()).with_data(line)
}

#[test]
fn events_are_the_same_however_the_stream_is_cut() {
    let stream = b"id: 1\r\ndata: {\"a\":\r\ndata: 1}\r\n\r\n: alive\n\ndata: 2\r\rdata: 3\n\n";
    for size in 1..stream.len() {
        let mut splitter = Splitter::default();
        let events: Vec<_> = stream
            .chunks(size)
            .flat_map(|chunk| splitter.feed(chunk))
            .collect();
        let data: Vec<_> = events
            .iter()
            .map(Event::data)
            .filter(|data| !data.is_empty())
            .collect();
        assert_eq!(
            data,
            [&b" {\"a\":\n 1}"[..], b" 2", b" 3"],
            "in pieces of {size}"
        );
        assert_eq!(
            events
                .iter()
                .flat_map(|event| event.0.clone())
                .collect::<Vec<_>>(),
            stream
        );
    }
}
