//! Hiding what is in an MCP message or result, and leaving what makes it one.
//!
//! A key is the protocol's only at its own place. Any other member is the tool's data.

use super::hider::Hider;
use crate::{
    call::Form,
    json::{Json, Text},
    meter::Halt,
};

const PROTOCOL_PREFIX: &str = "io.modelcontextprotocol/";

/// The kinds of object that the protocol nests.
#[derive(Clone, Copy)]
enum Place {
    Message,
    /// A result, an error, a task, or the parameters of a notification.
    Body,
    /// A block of content, or the resource in one.
    Block,
    Meta,
}

/// What is done with a member of such an object.
enum Treatment {
    /// A client matches or parses it, and no tool's value goes into it.
    Keep,
    Enter(Place),
    /// The key must stay, and its value is the tool's.
    HideInValue,
    /// Text in Base64.
    Unreadable,
    /// The member is the tool's, with its key.
    Hide,
}

fn treatment(place: Place, key: &str, object: &Json) -> Treatment {
    match (place, key) {
        (Place::Message, "jsonrpc" | "id" | "method") => Treatment::Keep,
        (Place::Message, "result" | "params" | "error") => Treatment::Enter(Place::Body),
        (Place::Body | Place::Block, "_meta") => Treatment::Enter(Place::Meta),
        (Place::Body, _) => treatment_in_body(key, object),
        (Place::Block, _) => treatment_in_block(key, object),
        (Place::Meta, _) if key.starts_with(PROTOCOL_PREFIX) => Treatment::Keep,
        (Place::Message | Place::Meta, _) => Treatment::Hide,
    }
}

fn treatment_in_body(key: &str, body: &Json) -> Treatment {
    let is_task = body.get("taskId").is_some();
    let is_number = body.get(key).and_then(Json::as_number).is_some();
    match key {
        "isError" | "resultType" | "requestState" | "taskId" | "progressToken" | "nextCursor" => {
            Treatment::Keep
        }
        "status" | "createdAt" | "lastUpdatedAt" if is_task => Treatment::Keep,
        "ttl" | "ttlMs" | "pollInterval" | "pollIntervalMs" if is_task && is_number => {
            Treatment::Keep
        }
        "progress" | "total" if body.get("progressToken").is_some() => Treatment::Keep,
        "code" if is_number && body.get("message").is_some() => Treatment::Keep,
        "level" if body.get("data").is_some() => Treatment::Keep,
        "result" | "error" if is_task => Treatment::Enter(Place::Body),
        "task" | "tasks" => Treatment::Enter(Place::Body),
        "content" => Treatment::Enter(Place::Block),
        "structuredContent" | "message" | "statusMessage" | "data" | "inputRequests"
        | "artifact" => Treatment::HideInValue,
        _ => Treatment::Hide,
    }
}

fn treatment_in_block(key: &str, block: &Json) -> Treatment {
    let media_type = block.str("mimeType").or(block.str("mime_type"));
    let is_bytes = block.str(key).is_some() && (media_type.is_some() || key == "blob");
    match key {
        "type" | "mimeType" | "mime_type" => Treatment::Keep,
        "data" | "blob" | "base64" if is_bytes && media_type.is_some_and(is_text_type) => {
            Treatment::Unreadable
        }
        "data" | "blob" | "base64" if is_bytes => Treatment::Keep,
        "resource" => Treatment::Enter(Place::Block),
        "text" | "uri" => Treatment::HideInValue,
        "name" if block.str("type") == Some("resource_link") => Treatment::HideInValue,
        _ => Treatment::Hide,
    }
}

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
            Form::Envelope => self.at_place(whole, Place::Body),
            Form::Message => self.at_place(whole, Place::Message),
        }
    }

    fn at_place(&mut self, part: &Json, place: Place) -> Result<Json, Halt> {
        if let Some(items) = part.as_array() {
            let hidden = items.iter().map(|item| self.at_place(item, place));
            return Ok(Json::Array(hidden.collect::<Result<_, _>>()?));
        }
        if part.as_object().is_none() {
            return self.value(part);
        }
        let mut members: Vec<(Text, Json)> = Vec::new();
        let mut tools_own = Vec::new();
        for (key, member) in part.members() {
            let hidden = match treatment(place, key, part) {
                Treatment::Unreadable if self.hides_anything() => self.unreadable(),
                Treatment::Keep | Treatment::Unreadable => member.clone(),
                Treatment::Enter(inner) => self.at_place(member, inner)?,
                Treatment::HideInValue => self.value(member)?,
                Treatment::Hide => {
                    tools_own.push((key.clone(), member.clone()));
                    continue;
                }
            };
            members.push((key.clone(), hidden));
        }
        members.extend_from_slice(self.value(&Json::from_iter(tools_own))?.members());
        Ok(Json::from_iter(members))
    }
}
