//! Gemini CLI. Its transcript repeats a message as it grows, and calls a failed command a success.

use assay_engine::{
    Outcome, Role,
    json::{Json, Text},
};
use foldhash::HashSet;

use super::{Thread, log::Log, mcp_name};
use crate::formats::{
    fields::{list_under, tool_name},
    unread::{self, Likeness},
};

const SHELL: &str = "run_shell_command";
const MESSAGE_TYPES: [&str; 5] = ["user", "gemini", "info", "warning", "error"];
/// The lines that may follow a command's output.
const TRAILERS: [&str; 4] = [
    "Exit Code: ",
    "Signal: ",
    "Background PIDs: ",
    "Process Group PGID: ",
];

/// How a call of `tool` ended that has no error, and gave the model this `content`.
pub fn outcome(tool: &str, content: &Json) -> Outcome {
    let parts = content.as_array().unwrap_or(std::slice::from_ref(content));
    let texts = parts
        .iter()
        .filter_map(|part| part.as_str().or(part.str("text")));
    let text = texts.map(unwrapped).collect::<Vec<_>>().join("\n");
    if tool == SHELL {
        outcome_of_command(&text)
    } else {
        Outcome::Returned(Some(text.into()))
    }
}

/// The text inside the tags that mark it as untrusted. A note that it was cut may come first.
fn unwrapped(text: &str) -> &str {
    let mut rest = text;
    if text.starts_with("Output too large.") {
        rest = text.split_once('\n').map_or(text, |(_, rest)| rest);
    }
    if rest.starts_with("<untrusted_context")
        && let Some((_, inside)) = rest.split_once('\n')
        && let Some((inside, _)) = inside.split_once("\n</untrusted_context>")
    {
        return inside;
    }
    text
}

/// A command that was cancelled or moved to the background has no `Output: `.
fn outcome_of_command(text: &str) -> Outcome {
    let Some(mut output) = text.strip_prefix("Output: ") else {
        return Outcome::Unknown;
    };
    while let Some((before, last)) = output.rsplit_once('\n')
        && TRAILERS.iter().any(|start| last.starts_with(start))
    {
        if last.starts_with("Signal: ")
            || (last.starts_with("Exit Code: ") && last != "Exit Code: 0")
        {
            return Outcome::Failed;
        }
        output = before;
    }
    let output = if output == "(empty)" { "" } else { output };
    Outcome::Returned(Some(output.into()))
}

pub(super) fn recognises(line: &Json) -> bool {
    match line.members() {
        [(key, _)] => matches!(key.as_str(), "$set" | "$patch" | "$rewindTo"),
        _ => thread(line).is_some() || is_message(line),
    }
}

fn is_message(line: &Json) -> bool {
    line.str("type")
        .is_some_and(|kind| MESSAGE_TYPES.contains(&kind))
        && ["id", "timestamp", "content"]
            .iter()
            .all(|key| line.get(key).is_some())
        && line.get("role").is_none()
}

pub(super) fn thread(line: &Json) -> Option<Thread> {
    line.get("projectHash")?;
    Some(Thread {
        session: line.text("sessionId")?.clone(),
        is_subagent: line.str("kind") == Some("subagent"),
    })
}

/// Reads one transcript.
#[derive(Default)]
pub(super) struct Reader {
    /// The ids of the messages whose text has been passed on.
    spoken: HashSet<Text>,
}

impl Reader {
    /// A message that a later line rewinds or rewrites has still had its calls run.
    pub(super) fn read(&mut self, line: &Json, log: &mut Log) -> Result<(), String> {
        log.date_by(line);
        if is_message(line) {
            return self.read_message(line, log);
        }
        let header = line.get("$set").unwrap_or(line);
        if let Some(folder) = header.items("directories").first() {
            log.cwd = log.cwd.take().or(folder.as_text().cloned());
        }
        for message in list_under(header, "messages")? {
            log.date_by(message);
            self.read_message(message, log)?;
        }
        Ok(())
    }

    fn read_message(&mut self, message: &Json, log: &mut Log) -> Result<(), String> {
        let known = ["content", "displayContent", "toolCalls", "thoughts"];
        unread::check(unread::members_but(message, &known), Likeness::Slight, &[])?;
        let content = message.given("displayContent").or(message.get("content"));
        let content = content.unwrap_or(&Json::Null);
        let parts = content.as_array().unwrap_or(std::slice::from_ref(content));
        self.read_text(message, parts, log);
        // Calls that were sent together all begin before any ends.
        let calls = list_under(message, "toolCalls")?;
        for call in calls {
            log.begin_once(id_of(call)?, name_of(call)?, call.given("args").cloned());
        }
        for call in calls {
            log.date_by(call);
            end(call, log)?;
        }
        for part in parts {
            read_repeat(part, log)?;
        }
        Ok(())
    }

    fn read_text(&mut self, message: &Json, parts: &[Json], log: &mut Log) {
        let role = match message.str("type") {
            Some("user") => Role::User,
            Some("gemini") => Role::Assistant,
            _ => return,
        };
        let text = Outcome::join_text(parts).to_plain();
        let id = message.text("id").cloned().unwrap_or_default();
        if text.is_empty() || !self.spoken.insert(id) {
            return;
        }
        if text.starts_with("<session_context>") && log.cwd.is_none() {
            log.cwd = workspace_in(&text);
        }
        log.say(role, &text);
    }
}

/// The transcript names the project's folder only in what it tells the model.
fn workspace_in(context: &str) -> Option<Text> {
    let (_, list) = context.split_once("**Workspace Directories:**")?;
    let first = list.trim_start().lines().next()?;
    first.strip_prefix("- ").map(Text::from)
}

fn id_of(call: &Json) -> Result<&str, String> {
    Ok(call.str("id").ok_or("a tool call has no id")?)
}

/// The name of an MCP tool does not show where that of its server ends, but its label does.
fn name_of(call: &Json) -> Result<Text, String> {
    let label = call
        .str("displayName")
        .and_then(|label| label.strip_suffix(" MCP Server)"));
    match label.and_then(|label| label.split_once(" (")) {
        Some((tool, server)) => Ok(mcp_name(server, tool)),
        None => tool_name(call.get("name")),
    }
}

fn end(call: &Json, log: &mut Log) -> Result<(), String> {
    let id = id_of(call)?;
    let mut parts = call.items("result").iter();
    let response = parts.find_map(|part| part.get("functionResponse")?.get("response"));
    match (call.str("status"), response) {
        (Some("success"), Some(response)) => end_by(id, response, log),
        (Some("error"), Some(response)) if response.get("error").is_some() => {
            end_by(id, response, log)
        }
        (Some("error"), _) => log.end(id, Outcome::Failed, None),
        (Some("success" | "cancelled"), _) => log.end(id, Outcome::Unknown, None),
        _ => Ok(()),
    }
}

fn end_by(id: &str, response: &Json, log: &mut Log) -> Result<(), String> {
    if let Some(error) = response.given("error") {
        if error
            .as_str()
            .is_some_and(|text| text.starts_with("Tool execution blocked"))
        {
            return log.stop(id);
        }
        return log.end(id, Outcome::Failed, Some(error));
    }
    let output = response.given("output");
    let outcome = match (log.call(id), output) {
        (Some(call), Some(output)) => outcome(&call.tool, output),
        _ => Outcome::Unknown,
    };
    log.end(id, outcome, output)
}

/// The next message repeats each result, and shows so if its call went unread.
fn read_repeat(part: &Json, log: &mut Log) -> Result<(), String> {
    if let Some(call) = part.get("functionCall")
        && log.call(id_of(call)?).is_none()
    {
        log.begin_once(id_of(call)?, name_of(call)?, call.given("args").cloned());
    }
    match part.get("functionResponse") {
        Some(result) => end_by(
            id_of(result)?,
            result.get("response").unwrap_or(&Json::Null),
            log,
        ),
        None => Ok(()),
    }
}
