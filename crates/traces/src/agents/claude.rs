//! Claude Code. Its transcript has a line for each block of a message, among many for its own use.

use assay_engine::{Outcome, Role, json::Json, object};

use super::{
    Thread,
    log::{Log, time_of},
};
use crate::formats::{
    fields::tool_name,
    results::flagged_outcome,
    unread::{self, Likeness},
};

/// How a call ended that Claude Code reports as a success, with this `response`.
///
/// `value` is the result as a model gets it.
pub fn outcome(args: Option<&Json>, response: &Json, value: Option<Json>) -> Outcome {
    let is_running = response.given("backgroundTaskId").is_some() || response.is_true("isAsync");
    if is_running || response.is_true("interrupted") {
        return Outcome::Unknown;
    }
    // It takes status 1 for a success if the line ends in `grep`, `diff`, `test` or their like.
    if let Some(meaning) = response.given("returnCodeInterpretation") {
        let line = args.and_then(|args| args.str("command"));
        if meaning.as_str() != Some("No matches found") || !line.is_some_and(is_only_a_search) {
            return Outcome::Failed;
        }
    }
    match response.given("stdout") {
        Some(output) => Outcome::Returned(Some(output.clone())),
        None => Outcome::from_any_shape(value),
    }
}

/// A search that finds nothing has done its job. After `&&` or a pipe the status may be another
/// command's, and under `-q` it is all that was asked for.
fn is_only_a_search(line: &str) -> bool {
    let is_quiet = |word: &str| word.starts_with('-') && word.contains('q');
    !line.contains(['&', '|', ';', '\n']) && !line.split(' ').any(is_quiet)
}

pub(super) fn recognises(line: &Json) -> bool {
    let Some(kind) = line.str("type") else {
        return false;
    };
    if line.str("sessionId").is_none() {
        return kind.starts_with("file-history-")
            || (kind == "summary" && line.get("leafUuid").is_some());
    }
    line.get("parentUuid").is_some()
        || matches!(kind, "call-started" | "declined-call")
        || kind.starts_with("api-request")
}

/// Whether the line may be one of the many further kinds that it writes, and holds no call. Other
/// formats have a `type` and a `sessionId` too, so this is for a line that none of them has taken.
pub(crate) fn may_be_aside(line: &Json) -> bool {
    line.str("type").is_some() && line.str("sessionId").is_some() && holds_no_call(line).is_ok()
}

fn holds_no_call(value: &Json) -> Result<(), String> {
    unread::check([("content", value)].into_iter(), Likeness::Slight, &[])
}

pub(super) fn thread(line: &Json) -> Option<Thread> {
    // Lines for its own use have no parent, and do not say whether they are a subagent's.
    line.get("parentUuid")?;
    Some(Thread {
        session: line.text("sessionId")?.clone(),
        is_subagent: line.is_true("isSidechain"),
    })
}

pub(super) fn read(line: &Json, log: &mut Log) -> Result<(), String> {
    // Lines for its own use are written ahead of the messages that came before them.
    if line.get("parentUuid").is_some() {
        log.date_by(line);
    }
    if let Some(cwd) = line.text("cwd") {
        log.cwd = Some(cwd.clone());
    }
    let content = line
        .get("message")
        .and_then(|message| message.given("content"));
    match (line.str("type").unwrap_or_default(), content) {
        ("user", Some(content)) => read_content(Role::User, content, line, log),
        ("assistant", Some(content)) => read_content(Role::Assistant, content, line, log),
        ("call-started", _) => foretell(line, log),
        ("declined-call", _) => {
            let call = line.get("call").unwrap_or(&Json::Null);
            let id = call.str("id").unwrap_or_default();
            if log.call(id).is_none() {
                begin(call, log)?;
            }
            log.stop(id)
        }
        ("attachment", _) => {
            read_attachment(line.get("attachment").unwrap_or(&Json::Null), log);
            Ok(())
        }
        // These repeat what other lines have.
        (kind, _) if kind == "progress" || kind.starts_with("api-request") => Ok(()),
        _ => holds_no_call(line),
    }
}

/// What the user types while a turn is under way is attached to it.
fn read_attachment(attachment: &Json, log: &mut Log) {
    if attachment.str("type") == Some("queued_command")
        && attachment.str("commandMode") == Some("prompt")
        && attachment
            .given("origin")
            .is_none_or(|origin| origin.str("kind") == Some("human"))
        && let Some(prompt) = attachment.str("prompt")
    {
        log.say(Role::User, prompt);
    }
}

fn read_content(role: Role, content: &Json, line: &Json, log: &mut Log) -> Result<(), String> {
    let is_spoken = !line.is_true("isMeta") && !line.is_true("isCompactSummary");
    if content.as_object().is_some() {
        return Err("`content` must be text or a list".into());
    }
    let mut texts = Vec::from_iter(content.as_str());
    for block in content.as_array().unwrap_or_default() {
        match block.str("type").unwrap_or_default() {
            "text" => texts.extend(block.str("text")),
            kind if kind.ends_with("tool_use") => begin(block, log)?,
            kind if kind.ends_with("tool_result") => end(block, line, log)?,
            _ => holds_no_call(block)?,
        }
    }
    if is_spoken {
        texts.into_iter().for_each(|text| log.say(role, text));
    }
    Ok(())
}

/// If the process dies in a call, this line is all that tells of it.
fn foretell(line: &Json, log: &mut Log) -> Result<(), String> {
    let id = line.str("toolUseId").ok_or("a tool call has no id")?;
    let mut call = log.call_now(tool_name(line.get("name"))?, line.given("input").cloned());
    call.time = call.time.max(time_of(line));
    log.foretell(id, call);
    Ok(())
}

fn begin(call: &Json, log: &mut Log) -> Result<(), String> {
    let id = call.str("id").ok_or("a tool call has no id")?;
    log.begin_once(
        id,
        tool_name(call.get("name"))?,
        call.given("input").cloned(),
    );
    Ok(())
}

fn end(block: &Json, line: &Json, log: &mut Log) -> Result<(), String> {
    let id = block.str("tool_use_id").unwrap_or_default();
    let permission = line.get("permissionDecision");
    if permission.is_some_and(|permission| permission.str("decision") == Some("reject")) {
        return log.stop(id);
    }
    let content = block.given("content");
    let mut response = line.given("toolUseResult").cloned().unwrap_or(Json::Null);
    if response == Json::Null {
        response = response_from_text(content.and_then(Json::as_str).unwrap_or_default());
    }
    let outcome = match flagged_outcome(block, &["content"]) {
        Some(flagged) => flagged,
        None => outcome(
            log.call(id).and_then(|call| call.args.as_ref()),
            &response,
            content.cloned(),
        ),
    };
    log.end(id, outcome, content)
}

/// A subagent's transcript has only the text that its model got.
fn response_from_text(text: &str) -> Json {
    const BACKGROUND: [&str; 3] = [
        "Command running in background",
        "Command did not complete",
        "Command was manually backgrounded",
    ];
    if BACKGROUND.iter().any(|start| text.starts_with(start)) {
        object! { "backgroundTaskId" => "" }
    } else {
        Json::Null
    }
}
