//! Gemini CLI.

use std::path::Path;

use assay_engine::{Outcome, json::Json};
use jsonc_parser::cst::CstObject;

use super::{Agent, Event, Place};
use crate::{arguments::AgentName, hook::folders::in_variable};

pub(super) const AGENT: Agent = Agent {
    name: AgentName::Gemini,
    title: "Gemini CLI",
    program: "gemini",
    settings_file: "settings.json",
    reads_comments: true,
    reads_bom: false,
    moved_folder: || in_variable("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
    events: &[
        ("BeforeAgent", Event::Prompt),
        ("BeforeTool", Event::BeforeTool),
        ("AfterTool", Event::AfterTool),
        ("AfterAgent", Event::Stop),
    ],
    timeout: 30_000,
    has_on_failure: false,
    root_variable: Some("GEMINI_PROJECT_DIR"),
    // Under `-p` it would wait for an answer for ever, and no payload says whether it runs so.
    can_ask: |_| false,
    outcome,
    obstacle,
};

fn outcome(payload: &Json) -> Outcome {
    let response = payload.get("tool_response").unwrap_or(&Json::Null);
    if response.given("error").is_some() {
        return Outcome::Failed;
    }
    match (payload.str("tool_name"), response.given("llmContent")) {
        (Some(tool), Some(content)) => assay_traces::agents::gemini::outcome(tool, content),
        _ => Outcome::Unknown,
    }
}

fn obstacle(_: &Path, settings: &CstObject, _: &[Place]) -> Option<&'static str> {
    let enabled = settings
        .object_value("hooksConfig")?
        .get("enabled")?
        .value()?;
    if !enabled.as_boolean_lit()?.value() {
        return Some("`hooksConfig.enabled` is false there, so it does not run");
    }
    None
}
