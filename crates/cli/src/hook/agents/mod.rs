//! What differs between the coding agents: where they keep hooks, and what their payloads mean.

mod claude;
mod codex;
mod gemini;

use std::path::{Path, PathBuf};

use assay_engine::{Outcome, json::Json};
use jsonc_parser::cst::CstObject;

use super::folders;
use crate::arguments::AgentName;

/// The events that the hook acts on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Event {
    Prompt,
    BeforeTool,
    AfterTool,
    Stop,
}

/// One coding agent.
pub(super) struct Agent {
    pub(super) name: AgentName,
    /// What people call it.
    pub(super) title: &'static str,
    /// The command that starts it. Its folder has the same name, after a dot.
    pub(super) program: &'static str,
    /// The file in that folder that holds its hooks.
    settings_file: &'static str,
    /// Whether it loads that file if it has these.
    pub(super) reads_comments: bool,
    pub(super) reads_bom: bool,
    /// Where that folder is for the whole user, if the environment moves it.
    moved_folder: fn() -> Option<PathBuf>,
    pub(super) events: &'static [(&'static str, Event)],
    /// How long it is to wait for the hook, in its own unit. This is half a minute.
    pub(super) timeout: u32,
    /// It must be told to refuse a call whose hook has crashed.
    pub(super) has_on_failure: bool,
    /// The variable in which it gives the project's root.
    pub(super) root_variable: Option<&'static str>,
    /// Whether it is sure to ask the user, or else to refuse, when the hook says `ask`.
    pub(super) can_ask: fn(payload: &Json) -> bool,
    /// How the call ended that a payload reports.
    pub(super) outcome: fn(payload: &Json) -> Outcome,
    /// Why it may skip the hook that stands at these places of a settings file.
    pub(super) obstacle:
        fn(file: &Path, settings: &CstObject, places: &[Place]) -> Option<&'static str>,
}

/// Where a settings file has the hook.
pub(super) struct Place {
    pub(super) event: String,
    pub(super) group: usize,
    pub(super) handler: usize,
}

pub(super) const ALL: [&Agent; 3] = [&claude::AGENT, &codex::AGENT, &gemini::AGENT];

impl Agent {
    /// The agent that has sent a payload for the event with this name.
    pub(super) fn of(payload: &Json, event: &str) -> &'static Agent {
        if gemini::AGENT.event(event).is_some() {
            &gemini::AGENT
        } else if codex::has_sent(payload) {
            &codex::AGENT
        } else {
            &claude::AGENT
        }
    }

    pub(super) fn event(&self, name: &str) -> Option<Event> {
        let (_, event) = self.events.iter().find(|(known, _)| *known == name)?;
        Some(*event)
    }

    /// Its settings for the project at `root`, or else for the whole user.
    pub(super) fn settings(&self, root: Option<&Path>) -> Result<PathBuf, String> {
        let name = format!(".{}", self.program);
        let folder = match (root, (self.moved_folder)()) {
            (Some(root), _) => root.join(name),
            (None, Some(moved)) => moved,
            (None, None) => folders::home()?.join(name),
        };
        Ok(folder.join(self.settings_file))
    }
}
