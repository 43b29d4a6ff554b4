//! Conclusion the `id` and `method` of a message that cannot be parsed: too long, too deep or damaged.

use assay_engine::json::Json;

const MAX_MEMBER_BYTES: usize = 1024;

/// Reads in pieces and in constant memory, since the id often comes after the oversized part.
#[derive(Default)]
pub(crate) struct Envelope {
    id: Option<Json>,
    /// Two ids are no id.
    ids: usize,
    pub(crate) method: Option<Json>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The start of the current top-level member.
    member: Vec<u8>,
}

impl Envelope {
    pub(crate) fn of(text: &[u8]) -> Envelope {
        let mut envelope = Envelope::default();
        envelope.feed(text);
        envelope.end_member();
        envelope
    }

    pub(crate) fn id(&self) -> Option<&Json> {
        self.id.as_ref().filter(|id| self.ids == 1 && is_id(id))
    }

    pub(crate) fn is_tool_call(&self) -> bool {
        self.method.as_ref().and_then(Json::as_str) == Some("tools/call")
    }

    pub(crate) fn feed(&mut self, text: &[u8]) {
        for &byte in text {
            let outside = self.depth;
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if outside == 1 && !self.in_string && matches!(byte, b',' | b'}') {
                self.end_member();
            } else if outside > 0 && self.member.len() < MAX_MEMBER_BYTES {
                self.member.push(byte);
            }
        }
    }

    fn end_member(&mut self) {
        let text = [b"{", self.member.as_slice(), b"}"].concat();
        let is_whole = self.member.len() < MAX_MEMBER_BYTES;
        self.member.clear();
        let Some(member) = Json::parse(&text).ok().filter(|_| is_whole) else {
            return;
        };
        self.ids += usize::from(member.get("id").is_some());
        self.id = self.id.take().or(member.get("id").cloned());
        self.method = self.method.take().or(member.get("method").cloned());
    }
}

pub(crate) fn is_id(id: &Json) -> bool {
    matches!(id, Json::String(_) | Json::Number(_))
}
