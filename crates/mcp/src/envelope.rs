//! Finding the `id` and `method` of a message that is too long, too deep or too damaged to parse.
//!
//! The text is scanned in pieces and in constant memory, since the id often comes after the
//! oversized part. Each member of the outer object is parsed alone, if it is short.

use assay_engine::json::Json;

/// A member of this length is no id and no method.
const MAX_MEMBER_BYTES: usize = 1024;

/// The `id` and `method` of a message, as far as it has been scanned.
#[derive(Default)]
pub(crate) struct Envelope {
    /// The first `id`.
    id: Option<Json>,
    id_count: usize,
    /// The first `method`.
    pub(crate) method: Option<Json>,
    /// How many objects and lists are open.
    depth: usize,
    in_string: bool,
    after_backslash: bool,
    /// The start of the current top-level member.
    member: Vec<u8>,
}

impl Envelope {
    /// Scans a message that is at hand in one piece.
    pub(crate) fn of(text: &[u8]) -> Envelope {
        let mut envelope = Envelope::default();
        envelope.feed(text);
        envelope.end_member();
        envelope
    }

    /// The message's id, if it has exactly one and that is valid.
    pub(crate) fn id(&self) -> Option<&Json> {
        if self.id_count != 1 {
            return None;
        }
        self.id.as_ref().filter(|id| is_id(id))
    }

    /// Whether the method is `tools/call`.
    pub(crate) fn is_tool_call(&self) -> bool {
        self.method.as_ref().and_then(Json::as_str) == Some("tools/call")
    }

    /// Scans the next piece of the message.
    pub(crate) fn feed(&mut self, text: &[u8]) {
        for &byte in text {
            let depth_before = self.depth;
            self.track_nesting(byte);
            if depth_before == 1 && !self.in_string && matches!(byte, b',' | b'}') {
                self.end_member();
            } else if depth_before > 0 && self.member.len() < MAX_MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    fn track_nesting(&mut self, byte: u8) {
        if self.after_backslash {
            self.after_backslash = false;
        } else if self.in_string {
            match byte {
                b'\\' => self.after_backslash = true,
                b'"' => self.in_string = false,
                _ => {}
            }
        } else {
            match byte {
                b'"' => self.in_string = true,
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn end_member(&mut self) {
        if self.member.len() < MAX_MEMBER_BYTES {
            let text = [b"{", self.member.as_slice(), b"}"].concat();
            if let Ok(object) = Json::parse(&text) {
                self.note_member(&object);
            }
        }
        self.member.clear();
    }

    fn note_member(&mut self, object: &Json) {
        if let Some(id) = object.get("id") {
            self.id_count += 1;
            if self.id.is_none() {
                self.id = Some(id.clone());
            }
        }
        if self.method.is_none() {
            self.method = object.get("method").cloned();
        }
    }
}

/// Whether MCP allows this value as the id of a request.
pub(crate) fn is_id(id: &Json) -> bool {
    matches!(id, Json::String(_) | Json::Number(_))
}
