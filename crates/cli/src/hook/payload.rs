//! One event, as an agent sends it.

use std::time::Duration;

use assay_engine::{
    Call, Notice, Outcome, Policy, is_file_tool,
    json::{Json, Text},
    object, sha256,
};
use assay_mcp::proxy::ConversationSource;
use assay_traces::agents::{mcp_name, users_words};

use super::agents::{self, Agent, Event};

pub(super) const MAX_PAYLOAD_BYTES: usize = 64 << 20;
/// A file tool is over at once, and under Codex one that fails is never reported.
const FILE_TOOL_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Payload {
    pub(super) agent: &'static Agent,
    pub(super) event: Event,
    /// The agent's session, which is the conversation.
    pub(super) session: Text,
    json: Json,
}

/// Whether a text that may be no JSON at all could be an event that comes before a tool runs.
///
/// A tool's arguments can have the event's key too, so every place where it stands is looked at.
pub(super) fn may_precede_tool(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    let mut names = text.split("\"hook_event_name\"").skip(1).peekable();
    let is_other_event = |after_key: &str| {
        let value = after_key.trim_start().strip_prefix(':').unwrap_or_default();
        let name = value
            .trim_start()
            .strip_prefix('"')
            .and_then(|rest| rest.split('"').next());
        let mut events = agents::ALL.iter().filter_map(|agent| agent.event(name?));
        events
            .next()
            .is_some_and(|event| event != Event::BeforeTool)
    };
    names.peek().is_none() || !names.all(is_other_event)
}

impl Payload {
    /// `None` for an event that the hook has nothing to do with.
    pub(super) fn read(text: &[u8]) -> Result<Option<Payload>, String> {
        if text.len() > MAX_PAYLOAD_BYTES {
            return Err("an event may be at most 64 MiB".into());
        }
        let json =
            Json::parse_lenient(text).map_err(|error| format!("the event is not JSON: {error}"))?;
        let name = json
            .str("hook_event_name")
            .ok_or("the event has no `hook_event_name`")?;
        let agent = Agent::of(&json, name);
        let Some(event) = agent.event(name) else {
            return Ok(None);
        };
        let session = json
            .text("session_id")
            .filter(|id| ConversationSource::is_valid_name(id));
        Ok(Some(Payload {
            agent,
            event,
            session: session.ok_or("the event has no `session_id`")?.clone(),
            json,
        }))
    }

    pub(super) fn cwd(&self) -> Option<&Text> {
        self.json.text("cwd")
    }

    /// The call that it announces or reports.
    pub(super) fn call(&self) -> Result<Call, String> {
        let mcp = self.json.get("mcp_context").unwrap_or(&Json::Null);
        let tool = match (
            mcp.str("server_name"),
            mcp.str("tool_name"),
            self.json.text("tool_name"),
        ) {
            (Some(server), Some(tool), _) => mcp_name(server, tool),
            (_, _, Some(tool)) if !tool.is_empty() => tool.clone(),
            _ => return Err("the event has no `tool_name`".into()),
        };
        let args = match self.json.get("tool_input") {
            None => return Err("the event has no `tool_input`".into()),
            Some(Json::Null) => object! {},
            Some(args) => args.clone(),
        };
        if args.any_part(&|part| part.is_ambiguous() || part.is_not_finite()) {
            return Err("`tool_input` has a repeated key, or a number that is not finite".into());
        }
        Ok(Call {
            cwd: self.cwd().cloned(),
            ..Call::new(tool, Some(args))
        })
    }

    /// An id may be missing or used again, and another hook may rewrite a call. So a report is for
    /// an announced call only if its tool and arguments are the same too.
    pub(super) fn notice(&self, call: &Call, policy: &Policy) -> Notice {
        let id = self.json.text("tool_use_id");
        let args = call.args.clone().unwrap_or(Json::Null);
        Notice {
            id: id.cloned(),
            call: digest(&Json::list([
                id.map_or(Json::Null, Json::from),
                Json::from(&call.tool),
                args,
            ])),
            // Two hooks that get one event must both judge it, unless they have one policy.
            event: digest(&Json::list([policy.hash().into(), self.json.clone()])),
        }
    }

    /// The same only where one event is delivered twice.
    pub(super) fn identity(&self) -> Text {
        digest(&self.json)
    }

    /// How long `call` may go unreported, if not until its turn ends.
    pub(super) fn patience(&self, call: &Call) -> Option<Duration> {
        let line = call.args.as_ref().and_then(|args| args.str("command"));
        let is_patch = line.is_some_and(|line| line.contains("apply_patch <<"));
        if is_file_tool(&call.tool) || is_patch {
            return Some(FILE_TOOL_PATIENCE);
        }
        None
    }

    /// Codex makes a call of its own of a patch in a shell line. The line is then never reported.
    pub(super) fn enclosing_call(&self) -> Option<&str> {
        if self.json.str("tool_name") != Some("apply_patch") {
            return None;
        }
        self.json.str("parent_tool_use_id")
    }

    pub(super) fn can_ask(&self) -> bool {
        (self.agent.can_ask)(&self.json)
    }

    pub(super) fn outcome(&self) -> Outcome {
        (self.agent.outcome)(&self.json)
    }

    /// What the user has typed. `None` for a prompt from the agent itself, or one to a subagent.
    pub(super) fn users_words(&self) -> Option<&str> {
        if self.json.given("agent_id").is_some() {
            return None;
        }
        users_words(self.json.str("prompt").unwrap_or_default())
    }

    /// Whether the model goes on only because a hook has not let it stop.
    pub(super) fn was_sent_back(&self) -> bool {
        self.json.is_true("stop_hook_active")
    }
}

fn digest(value: &Json) -> Text {
    const DIGITS: usize = 22;
    let mut text = Vec::new();
    value.write_canonical(&mut text);
    sha256(&String::from_utf8_lossy(&text))
        .chars()
        .take(DIGITS)
        .collect()
}
