//! Codex. Its transcript has what the model sent and got, and an item for each call that has ended.
//!
//! Newer models send JavaScript that calls the tools. Those inner calls are known by their items.

mod item;

use assay_engine::{
    Call, Outcome, Role,
    json::{Json, Text},
    object,
};
use foldhash::HashMap;
pub use item::{item_in, outcome};

use super::{Thread, log::Log};
use crate::formats::{
    fields::{first_given, parse_arguments, tool_name},
    unread::{self, Likeness},
};

const LINE_TYPES: [&str; 5] = [
    "session_meta",
    "turn_context",
    "response_item",
    "event_msg",
    "compacted",
];
const SHELLS: [&str; 4] = ["exec_command", "shell", "shell_command", "local_shell"];
const BLOCKED: [&str; 2] = [
    "Command blocked by PreToolUse hook",
    "Tool call blocked by PreToolUse hook",
];

/// Its model writes a patch as bare text. These are the arguments that a hook gets for such a call.
pub fn arguments_of_bare_patch(call: &Call) -> Option<Json> {
    if call.tool != "apply_patch" {
        return None;
    }
    let patch = call.args.as_ref()?.as_text()?;
    Some(object! { "command" => patch })
}

pub(super) fn recognises(line: &Json) -> bool {
    let Some(kind) = line.str("type") else {
        return false;
    };
    line.get("timestamp").is_some()
        && line.get("payload").is_some()
        && (LINE_TYPES.contains(&kind) || line.get("ordinal").is_some())
}

pub(super) fn thread(line: &Json) -> Option<Thread> {
    if line.str("type") != Some("session_meta") {
        return None;
    }
    let meta = line.get("payload")?;
    let own = meta.text("id")?;
    let session = meta.text("session_id").unwrap_or(own);
    Some(Thread {
        session: session.clone(),
        is_subagent: session != own,
    })
}

/// Reads one transcript.
#[derive(Default)]
pub(super) struct Reader {
    /// The source of each script that is running, by the id of its call.
    scripts: HashMap<Text, Text>,
    /// The id of each command that has outlived its first answer, by the number of its terminal.
    running: HashMap<Text, Text>,
    /// Older versions write none.
    has_items: bool,
}

impl Reader {
    pub(super) fn read(&mut self, line: &Json, log: &mut Log) -> Result<(), String> {
        log.date_by(line);
        let payload = line.get("payload").unwrap_or(&Json::Null);
        match line.str("type").unwrap_or_default() {
            "session_meta" | "turn_context" => log.cwd = payload.text("cwd").cloned(),
            "response_item" => return self.read_exchange(payload, log),
            "event_msg" => return self.read_event(payload, log),
            "compacted" => {}
            _ => return unread::check([("payload", payload)].into_iter(), Likeness::Strong, &[]),
        }
        Ok(())
    }

    /// Among the model's messages, the user's words cannot be told from what Codex adds. Here they can.
    fn read_event(&mut self, event: &Json, log: &mut Log) -> Result<(), String> {
        match event.str("type").unwrap_or_default() {
            "item_completed" => {
                self.has_items = true;
                return item::read(event, log);
            }
            "user_message" if !self.has_items => {
                log.say(Role::User, event.str("message").unwrap_or_default())
            }
            "agent_message" if !self.has_items => {
                log.say(Role::Assistant, event.str("message").unwrap_or_default())
            }
            _ => {}
        }
        Ok(())
    }

    fn read_exchange(&mut self, part: &Json, log: &mut Log) -> Result<(), String> {
        let kind = part.str("type").unwrap_or_default();
        if let Some(built_in) = kind.strip_suffix("_call") {
            self.read_call(part, built_in, log)
        } else if kind.ends_with("_output") {
            self.read_output(part, log)
        } else {
            unread::check([("payload", part)].into_iter(), Likeness::Slight, &[])
        }
    }

    fn read_call(&mut self, call: &Json, kind: &str, log: &mut Log) -> Result<(), String> {
        let id = call.text("call_id").cloned().unwrap_or_default();
        let mut tool = match kind {
            "function" | "custom_tool" => tool_name(call.get("name"))?,
            built_in => built_in.into(),
        };
        if let Some(server) = call
            .str("namespace")
            .and_then(|space| space.strip_prefix("mcp__"))
        {
            tool = super::mcp_name(server.trim_end_matches('_'), &tool);
        }
        let args = first_given(call, &["arguments", "input", "action"]).map(parse_arguments);
        if tool == "exec"
            && let Some(Json::String(source)) = args
        {
            self.scripts.insert(id, source);
            return Ok(());
        }
        log.begin(&id, log.call_now(tool, args));
        // The provider has run it.
        if id.is_empty() {
            return log.end(&id, Outcome::Returned(None), None);
        }
        Ok(())
    }

    fn read_output(&mut self, result: &Json, log: &mut Log) -> Result<(), String> {
        let id = result.str("call_id").unwrap_or_default();
        let output = result.get("output").unwrap_or(&Json::Null);
        let text = Outcome::join_text(output.as_array().unwrap_or(std::slice::from_ref(output)));
        let text = text.as_str().unwrap_or_default();
        if let Some(source) = self.scripts.get(id) {
            return self.read_end_of_script(id, source, text, log);
        }
        if BLOCKED.iter().any(|start| text.starts_with(start)) {
            return log.stop(id);
        }
        let Some(call) = log.call(id).cloned() else {
            return log.end(id, Outcome::Unknown, None);
        };
        let printed = Printed::read(text);
        let outcome = match call.tool.as_str() {
            tool if SHELLS.contains(&tool) => match printed.terminal {
                Some(terminal) => {
                    self.running.insert(terminal, id.into());
                    return Ok(());
                }
                None => printed.outcome().unwrap_or(Outcome::Unknown),
            },
            "apply_patch" => printed.outcome().unwrap_or(Outcome::Failed),
            "write_stdin" => {
                let terminal = call.args.as_ref().and_then(|args| args.get("session_id"));
                if let Some(outcome) = printed.outcome()
                    && let Some(command) =
                        terminal.and_then(|terminal| self.running.remove(&terminal.to_plain()))
                {
                    log.end(&command, outcome, Some(output))?;
                }
                Outcome::Returned(Some(printed.output.into()))
            }
            // Only its item says whether it failed, and that has come first if there is one.
            tool if tool.starts_with("mcp__") => Outcome::Unknown,
            _ => Outcome::Returned(Some(text.into())),
        };
        log.end(id, outcome, Some(output))
    }

    /// A call that a hook has stopped gets no item. It is known if it is the script's only one.
    fn read_end_of_script(
        &self,
        id: &str,
        source: &str,
        output: &str,
        log: &mut Log,
    ) -> Result<(), String> {
        if !self.has_items && source.contains("tools.") {
            return Err("this transcript does not record the calls that a script makes".into());
        }
        let error = output
            .strip_prefix("Script failed")
            .and_then(|rest| rest.rsplit_once("Script error:\n"));
        if error.is_some_and(|(_, error)| BLOCKED.iter().any(|start| error.starts_with(start)))
            && let Some(command) = only_command(source)
        {
            log.begin_once(id, "Bash".into(), Some(object! { "command" => command }));
            log.stop(id)?;
        }
        Ok(())
    }
}

/// The line of a script that calls one tool, if that is the shell and the line is written out.
fn only_command(source: &str) -> Option<Json> {
    let (_, call) = source.split_once("tools.")?;
    let (literal, rest) = call.strip_prefix("exec_command({cmd: ")?.split_once("})")?;
    let line = Json::parse(literal.as_bytes()).ok()?;
    if rest.contains("tools.") {
        None
    } else {
        Some(line)
    }
}

/// What the model is told of a command or a patch: some lines about it, and then its output.
#[derive(Default)]
struct Printed {
    status: Option<Text>,
    /// Set while it is still running.
    terminal: Option<Text>,
    output: Text,
}

impl Printed {
    fn read(text: &str) -> Printed {
        // Older versions write it as JSON.
        if let Ok(old) = Json::parse(text.as_bytes()) {
            return Printed {
                status: old
                    .get("metadata")
                    .and_then(|about| about.get("exit_code"))
                    .map(Json::to_plain),
                terminal: None,
                output: old.text("output").cloned().unwrap_or_default(),
            };
        }
        let Some((head, output)) = text.split_once("\nOutput:") else {
            return Printed::default();
        };
        let after = |start: &str| {
            head.lines()
                .find_map(|line| line.strip_prefix(start))
                .map(Text::from)
        };
        Printed {
            status: after("Process exited with code ").or(after("Exit code: ")),
            terminal: after("Process running with session ID "),
            output: output.strip_prefix('\n').unwrap_or(output).into(),
        }
    }

    fn outcome(&self) -> Option<Outcome> {
        Some(match self.status.as_deref()? {
            "0" => Outcome::Returned(Some(self.output.clone().into())),
            _ => Outcome::Failed,
        })
    }
}
