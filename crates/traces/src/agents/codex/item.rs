//! The items of Codex's transcript: a message, or a call that has ended.

use assay_engine::{
    Call, Outcome, Role,
    json::{Json, Text},
    object,
};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use crate::agents::{log::Log, mcp_name};

/// The item that a line of the transcript holds, if it holds one.
pub fn item_in(line: &Json) -> Option<&Json> {
    let event = line.get("payload")?;
    if event.str("type") != Some("item_completed") {
        return None;
    }
    event.get("item")
}

/// How the call of an item ended. `None` if the item does not say.
pub fn outcome(item: &Json) -> Option<Outcome> {
    match item.str("status")? {
        "completed" => {}
        "failed" | "declined" => return Some(Outcome::Failed),
        _ => return Some(Outcome::Unknown),
    }
    Some(match item.str("type")? {
        "CommandExecution" => match item.given("exit_code") {
            Some(status) if *status == Json::from(0_i64) => {
                Outcome::Returned(item.given("aggregated_output").cloned())
            }
            Some(_) => Outcome::Failed,
            None => Outcome::Unknown,
        },
        "FileChange" => Outcome::Returned(item.given("stdout").cloned()),
        "McpToolCall" => item
            .given("result")
            .map_or(Outcome::Unknown, Outcome::from_mcp),
        _ => return None,
    })
}

/// Reads an `item_completed`.
pub(super) fn read(event: &Json, log: &mut Log) -> Result<(), String> {
    let item = event.given("item").ok_or("`item` is missing")?;
    let id = item.str("id").unwrap_or_default();
    let role = match item.str("type") {
        Some("UserMessage") => Some(Role::User),
        Some("AgentMessage") => Some(Role::Assistant),
        _ => None,
    };
    if let Some(role) = role {
        log.say(role, &Outcome::join_text(item.items("content")).to_plain());
        return Ok(());
    }
    let mut outcome = outcome(item);
    if log.call(id).is_none() {
        let Some(mut call) = inner_call(item, log)? else {
            return Ok(());
        };
        call.time = started_at(event).or(call.time).min(call.time);
        log.begin(id, call);
        outcome = outcome.or(Some(Outcome::Returned(None)));
    }
    match outcome {
        Some(_) if item.str("status") == Some("declined") => log.stop(id),
        Some(outcome) => log.end(
            id,
            outcome,
            item.given("result").or(item.given("aggregated_output")),
        ),
        None => Ok(()),
    }
}

fn started_at(event: &Json) -> Option<Timestamp> {
    let milliseconds = event.get("started_at_ms")?.as_number()?.as_i64()?;
    Timestamp::from_millisecond(milliseconds).ok()
}

/// The call that a script has made, as the hook is shown it. `None` for an item that is no call.
fn inner_call(item: &Json, log: &Log) -> Result<Option<Call>, String> {
    let call = |tool: &str, args| log.call_now(tool.into(), args);
    Ok(Some(match item.str("type").unwrap_or_default() {
        // The user has typed it.
        "CommandExecution" if item.str("source") == Some("user_shell") => return Ok(None),
        "CommandExecution" => {
            let line = match item.items("command") {
                [_shell, flag, line] if matches!(flag.as_str(), Some("-c" | "-lc")) => Some(line),
                _ => item.given("command"),
            };
            Call {
                cwd: item.str("cwd").and_then(path_of_url),
                ..call("Bash", line.map(|line| object! { "command" => line }))
            }
        }
        "FileChange" => {
            let changes = item.given("changes").ok_or("`changes` is missing")?;
            call(
                "apply_patch",
                Some(object! { "command" => patch_of(changes, log.cwd.as_deref()) }),
            )
        }
        "ImageView" => call(
            "view_image",
            Some(object! { "path" => item.str("path").and_then(path_of_url) }),
        ),
        _ => {
            let Some(tool) = item.str("tool") else {
                return Ok(None);
            };
            let args = item.given("arguments").cloned();
            match item.str("server") {
                Some(server) => call(&mcp_name(server, tool), args),
                None => call(tool, args),
            }
        }
    }))
}

fn path_of_url(url: &str) -> Option<Text> {
    match url.strip_prefix("file://") {
        Some(path) => Some(percent_decode_str(path).decode_utf8().ok()?.into()),
        None => Some(url.into()),
    }
}

/// A patch that makes these changes. The one that was sent is not recorded.
fn patch_of(changes: &Json, cwd: Option<&str>) -> String {
    let relative = |path: &str| {
        let inside = cwd.and_then(|cwd| path.strip_prefix(cwd)?.strip_prefix('/'));
        inside.unwrap_or(path).to_owned()
    };
    let mut patch = String::from("*** Begin Patch\n");
    for (path, change) in changes.members() {
        let verb = match change.str("type") {
            Some("add") => "Add",
            Some("delete") => "Delete",
            _ => "Update",
        };
        patch += &format!("*** {verb} File: {}\n", relative(path));
        if let Some(destination) = change.str("move_path") {
            patch += &format!("*** Move to: {}\n", relative(destination));
        }
        if verb == "Add" {
            let lines = change.str("content").unwrap_or_default().lines();
            patch.extend(lines.map(|line| format!("+{line}\n")));
        }
        let diff = change.str("unified_diff").unwrap_or_default().lines();
        patch.extend(diff.map(|line| format!("{line}\n")));
    }
    patch + "*** End Patch\n"
}
