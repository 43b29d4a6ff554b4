//! Codex.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    thread,
    time::Duration,
};

use assay_engine::{Outcome, json::Json};
use assay_traces::agents::codex::{self, item_in};
use jsonc_parser::cst::CstObject;

use super::{Agent, Event, Place};
use crate::{arguments::AgentName, hook::folders::in_variable};

pub(super) const AGENT: Agent = Agent {
    name: AgentName::Codex,
    title: "Codex",
    program: "codex",
    settings_file: "hooks.json",
    reads_comments: false,
    reads_bom: false,
    moved_folder: || in_variable("CODEX_HOME"),
    events: &[
        ("UserPromptSubmit", Event::Prompt),
        ("PreToolUse", Event::BeforeTool),
        ("PostToolUse", Event::AfterTool),
        ("Stop", Event::Stop),
    ],
    timeout: 30,
    has_on_failure: true,
    root_variable: None,
    // It would run the call.
    can_ask: |_| false,
    outcome,
    obstacle,
};

/// Its events have the names of Claude Code's.
pub(super) fn has_sent(payload: &Json) -> bool {
    let transcript = payload.str("transcript_path").map(Path::new);
    let file = transcript.and_then(Path::file_name).unwrap_or_default();
    payload.get("turn_id").is_some() || file.as_encoded_bytes().starts_with(b"rollout-")
}

/// A command is reported whatever its status. Any other tool that fails is not reported at all.
fn outcome(payload: &Json) -> Outcome {
    if payload.str("tool_name") != Some("Bash") {
        return Outcome::from_any_shape(payload.given("tool_response").cloned());
    }
    match (payload.str("transcript_path"), payload.str("tool_use_id")) {
        (Some(transcript), Some(id)) => {
            outcome_in(Path::new(transcript), id).unwrap_or(Outcome::Unknown)
        }
        _ => Outcome::Unknown,
    }
}

/// The item is nearly always the last line, but Codex may still be writing it.
fn outcome_in(transcript: &Path, id: &str) -> Option<Outcome> {
    const TRIES: [(u64, u64); 4] = [(0, 64 << 10), (0, 8 << 20), (20, 8 << 20), (200, 64 << 20)];
    for (pause_ms, bytes) in TRIES {
        thread::sleep(Duration::from_millis(pause_ms));
        let tail = tail_of(transcript, bytes).ok()?;
        for line in String::from_utf8_lossy(&tail).lines().rev() {
            if line.contains(id)
                && let Ok(line) = Json::parse_lenient(line.as_bytes())
            {
                if let Some(item) = item_in(&line).filter(|item| item.str("id") == Some(id)) {
                    return codex::outcome(item);
                }
                // Some models use an id again, and what lies before this call is another's.
                if line.get("payload").is_some_and(|call| {
                    call.str("call_id") == Some(id) && call.get("name").is_some()
                }) {
                    break;
                }
            }
        }
    }
    None
}

fn tail_of(path: &Path, bytes: u64) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(bytes),
    ))?;
    let mut tail = Vec::new();
    file.take(bytes).read_to_end(&mut tail)?;
    Ok(tail)
}

/// `/hooks` notes each hook that the user trusts in `config.toml`, under the place where it stands.
fn obstacle(file: &Path, _: &CstObject, places: &[Place]) -> Option<&'static str> {
    let config = AGENT
        .settings(None)
        .map(|hooks| hooks.with_file_name("config.toml"));
    let config = config
        .ok()
        .and_then(|path| fs::read_to_string(path).ok())
        .unwrap_or_default();
    let is_trusted = |place: &Place| {
        let Place {
            event,
            group,
            handler,
        } = place;
        let key = format!("{}:{}:{group}:{handler}", file.display(), snake_case(event));
        let mut sections = config.split("\n[");
        sections.any(|section| {
            section.contains(&key)
                && section.contains("trusted_hash")
                && !section.contains("enabled = false")
        })
    };
    if places.iter().all(is_trusted) {
        return None;
    }
    Some("not trusted yet. Codex skips it without a word until you trust it with `/hooks`")
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        if c.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(c.to_ascii_lowercase());
    }
    snake
}
