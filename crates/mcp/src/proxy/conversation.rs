//! Which conversation a call belongs to.

use assay_engine::json::{Json, Text};

use crate::frame;

/// What tells conversations apart.
#[derive(Clone, Debug)]
pub enum ConversationSource {
    /// The stdio process, or the HTTP session.
    Transport,
    /// The HTTP header with this name, in lower case.
    Header(String),
    /// This key of a call's `_meta`.
    Meta(String),
    /// Every call belongs to the conversation with this name.
    Fixed(String),
}

impl ConversationSource {
    /// Whether a conversation may have this name.
    pub fn is_valid_name(name: &str) -> bool {
        const MAX_BYTES: usize = 1024;
        // A store keeps approvals under names that start with a control character.
        (1..=MAX_BYTES).contains(&name.len()) && !name.contains(char::is_control)
    }

    /// The conversation of a call. `from_transport` is the header or the session that it came with.
    pub(super) fn name(&self, call: &Json, from_transport: Option<&str>) -> Option<Text> {
        let name = match self {
            ConversationSource::Transport | ConversationSource::Header(_) => from_transport?.into(),
            ConversationSource::Fixed(name) => name.as_str().into(),
            ConversationSource::Meta(key) => match frame::meta(call, key) {
                Some(value) if frame::is_id(value) => value.to_plain(),
                _ => return None,
            },
        };
        ConversationSource::is_valid_name(&name).then_some(name)
    }
}
