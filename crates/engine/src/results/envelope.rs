//! Hiding what is in an MCP message or result, and leaving what makes it one.

use super::hider::Hider;
use crate::{call::Form, json::Json, meter::Halt};

/// The keys under which the protocol nests its own objects.
const NESTING_KEYS: [&str; 8] = [
    "result",
    "params",
    "error",
    "content",
    "resource",
    "annotations",
    "task",
    "tasks",
];
/// The keys whose text a client matches or parses, and that no tool's value goes into.
const PROTOCOL_KEYS: [&str; 15] = [
    "jsonrpc",
    "id",
    "method",
    "type",
    "mimeType",
    "resultType",
    "requestState",
    "taskId",
    "status",
    "createdAt",
    "lastUpdatedAt",
    "lastModified",
    "audience",
    "progressToken",
    "level",
];
const PROTOCOL_PREFIX: &str = "io.modelcontextprotocol/";
/// The keys for bytes in Base64, where a media type stands beside them.
const BYTES_KEYS: [&str; 3] = ["data", "blob", "base64"];

fn is_text_type(media_type: &str) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    let essence = media_type.split(';').next().unwrap_or_default().trim();
    essence.starts_with("text/")
        || ["json", "/xml", "yaml"]
            .iter()
            .any(|end| essence.ends_with(end))
}

impl Hider<'_> {
    /// `whole` without what is to be hidden.
    pub(crate) fn hide(&mut self, whole: &Json, form: Form) -> Result<Json, Halt> {
        match form {
            Form::Value => self.value(whole),
            Form::Envelope => self.envelope(whole),
        }
    }

    fn envelope(&mut self, envelope: &Json) -> Result<Json, Halt> {
        if let Some(items) = envelope.as_array() {
            let hidden = items.iter().map(|item| self.envelope(item));
            return Ok(Json::Array(hidden.collect::<Result<_, _>>()?));
        }
        if envelope.as_object().is_none() {
            return self.value(envelope);
        }
        let media_type = envelope.str("mimeType").or(envelope.str("mime_type"));
        let mut members = Vec::new();
        for (key, member) in envelope.members() {
            let is_protocol = PROTOCOL_KEYS.contains(&key.as_str());
            let is_bytes = BYTES_KEYS.contains(&key.as_str())
                && member.as_str().is_some()
                && (media_type.is_some() || key == "blob");
            let is_own_number = member.as_number().is_some()
                && !member.is_ambiguous()
                && !matches!(key.as_str(), "structuredContent" | "data");
            let hidden =
                if is_bytes && media_type.is_some_and(is_text_type) && self.hides_anything() {
                    self.unreadable()
                } else if is_protocol || is_bytes || is_own_number {
                    member.clone()
                } else if NESTING_KEYS.contains(&key.as_str()) {
                    self.envelope(member)?
                } else if key == "_meta" {
                    self.meta(member)?
                } else {
                    self.value(member)?
                };
            members.push((key.clone(), hidden));
        }
        Ok(Json::from_iter(members))
    }

    /// All of `_meta` is the tool's, except for the protocol's own keys.
    fn meta(&mut self, meta: &Json) -> Result<Json, Halt> {
        let (own, others): (Vec<_>, Vec<_>) = meta
            .members()
            .iter()
            .cloned()
            .partition(|(key, _)| key.starts_with(PROTOCOL_PREFIX));
        if own.is_empty() {
            return self.value(meta);
        }
        let hidden = self.value(&Json::from_iter(others))?;
        Ok(own
            .into_iter()
            .chain(hidden.members().iter().cloned())
            .collect())
    }
}
