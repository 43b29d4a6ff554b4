//! What the coding agents write: Claude Code, Codex and Gemini CLI.
//!
//! A line of their transcripts means little without those before it, so a file is read in order,
//! into a `log`. The hook shares what is known here of prompts and results, so that a session is
//! judged alike live and afterwards.

pub mod claude;
pub mod codex;
pub mod gemini;
mod log;
mod sessions;

use assay_engine::json::{Json, Text};
pub(crate) use sessions::Sessions;

/// How the text starts with which the hook sends a model back to work.
pub const SENT_BACK: &str = "Before you stop, the policy still asks for this:";

const TASK_NOTICE: &str = "<task-notification>";

/// How the texts start that agents put in the user's place, and that may quote tools or a model.
const NOT_THE_USERS_WORDS: [&str; 8] = [
    SENT_BACK,
    TASK_NOTICE,
    "<session_context>",
    "<state_snapshot>",
    "<system-reminder>",
    "<local-command-",
    "<bash-std",
    "[Request interrupted",
];

/// Whose transcript a line is from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Agent {
    Claude,
    Codex,
    Gemini,
}

impl Agent {
    pub(crate) fn of(line: &Json) -> Option<Agent> {
        if claude::recognises(line) {
            Some(Agent::Claude)
        } else if codex::recognises(line) {
            Some(Agent::Codex)
        } else if gemini::recognises(line) {
            Some(Agent::Gemini)
        } else {
            None
        }
    }
}

/// Which part of which session a transcript is.
pub struct Thread {
    /// For a subagent of Gemini CLI this is its own id. Only its folder is named for the session.
    pub session: Text,
    pub is_subagent: bool,
}

impl Thread {
    /// The thread that this line of a transcript names, if it names one.
    pub fn named_by(line: &Json) -> Option<Thread> {
        match Agent::of(line)? {
            Agent::Claude => claude::thread(line),
            Agent::Codex => codex::thread(line),
            Agent::Gemini => gemini::thread(line),
        }
    }
}

/// Whether this may be a line of a coding agent's transcript.
pub fn is_transcript_line(line: &Json) -> bool {
    Agent::of(line).is_some() || claude::may_be_aside(line)
}

/// What a person has typed of a prompt. `None` if the agent itself has sent it.
pub fn users_words(prompt: &str) -> Option<&str> {
    let is_by_agent = NOT_THE_USERS_WORDS
        .iter()
        .any(|start| prompt.trim_start().starts_with(start));
    if is_by_agent {
        return None;
    }
    // A person may paste a notice, and what it quotes is not their word.
    let prompt = prompt.split(TASK_NOTICE).next()?;
    // Gemini CLI appends each file that the user names with `@`.
    prompt.split("--- Content from referenced files ---").next()
}

/// What policies call the `tool` of an MCP server, under every agent.
pub fn mcp_name(server: &str, tool: &str) -> Text {
    format!("mcp__{server}__{tool}").into()
}
