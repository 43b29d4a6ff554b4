//! Claude Code.

use std::{fs, path::Path};

use assay_engine::{Outcome, json::Json};
use jsonc_parser::cst::CstObject;

use super::{Agent, Event, Place};
use crate::{arguments::AgentName, hook::folders::in_variable};

pub(super) const AGENT: Agent = Agent {
    name: AgentName::Claude,
    title: "Claude Code",
    program: "claude",
    settings_file: "settings.json",
    reads_comments: false,
    reads_bom: true,
    moved_folder: || in_variable("CLAUDE_CONFIG_DIR"),
    events: &[
        ("UserPromptSubmit", Event::Prompt),
        ("PreToolUse", Event::BeforeTool),
        ("PostToolUse", Event::AfterTool),
        ("PostToolUseFailure", Event::AfterTool),
        ("Stop", Event::Stop),
    ],
    timeout: 30,
    has_on_failure: true,
    root_variable: Some("CLAUDE_PROJECT_DIR"),
    can_ask,
    outcome,
    obstacle,
};

/// The other modes are there to do without prompts.
fn can_ask(payload: &Json) -> bool {
    matches!(
        payload.str("permission_mode"),
        None | Some("default" | "acceptEdits" | "plan")
    )
}

fn outcome(payload: &Json) -> Outcome {
    if payload.is_true("is_interrupt") {
        return Outcome::Unknown;
    }
    if payload.str("hook_event_name") == Some("PostToolUseFailure") {
        return Outcome::Failed;
    }
    let response = payload.given("tool_response");
    let args = payload.get("tool_input");
    assay_traces::agents::claude::outcome(args, response.unwrap_or(&Json::Null), response.cloned())
}

fn obstacle(file: &Path, _: &CstObject, _: &[Place]) -> Option<&'static str> {
    // Of these, the first that has the key counts.
    let files = [
        file.with_file_name("settings.local.json"),
        file.to_owned(),
        AGENT.settings(None).ok()?,
    ];
    let is_disabled = files.iter().find_map(|path| {
        let settings = Json::parse_lenient(&fs::read(path).ok()?).ok()?;
        settings.given("disableAllHooks").cloned()
    });
    if is_disabled == Some(Json::Bool(true)) {
        return Some("`disableAllHooks` is set in its settings, so it does not run");
    }
    None
}
