//! Who is asking: the context of a call, from where the operator says that it is.

use assay_engine::json::{Json, Text};

use super::Proxy;
use crate::frame;

/// Where one field of the context comes from.
#[derive(Clone, Debug)]
pub enum ContextSource {
    /// The HTTP header with this name, in lower case.
    Header(String),
    /// This key of a call's `_meta`.
    Meta(String),
    /// Every call has this text.
    Fixed(String),
}

/// What a transport knows of who sent a message.
#[derive(Clone, Default)]
pub(super) struct Sender {
    /// The header or the session that may name its conversation.
    pub(super) conversation: Option<Text>,
    /// The fields of the context that its headers give.
    pub(super) context: Vec<(Text, Json)>,
}

impl Proxy {
    /// The context of `call`. `None` if the proxy was told of no field.
    pub(super) fn context(&self, call: &Json, sender: &Sender) -> Option<Json> {
        if self.options.context.is_empty() {
            return None;
        }
        let mut fields = sender.context.clone();
        for (name, source) in &self.options.context {
            let value = match source {
                ContextSource::Header(_) => None,
                ContextSource::Meta(key) => frame::meta(call, key).cloned(),
                ContextSource::Fixed(text) => Some(text.into()),
            };
            fields.extend(value.map(|value| (name.clone(), value)));
        }
        Some(
            self.policy
                .get()
                .context_from_text(&Json::from_iter(fields)),
        )
    }

    /// Whether a field of the context comes from a header.
    pub(super) fn has_context_header(&self) -> bool {
        let mut sources = self.options.context.iter();
        sources.any(|(_, source)| matches!(source, ContextSource::Header(_)))
    }
}
