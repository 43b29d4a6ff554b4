//! What the hook says to an agent.

use std::io::{self, Write};

use assay_engine::{json::Text, object};

use crate::{ERROR_STATUS, terminal};

pub(super) enum Answer {
    /// An explicit "allow" would skip the user's own permission prompt.
    Silence,
    /// The call must not run, or the model must not stop. It is given this text.
    Block(String),
    /// Claude Code is to put this to the user.
    Ask(Text),
    /// Something failed where that may block nothing.
    Warning(String),
}

impl Answer {
    pub(super) fn to_failure(cause: String, must_refuse: bool) -> Answer {
        if !must_refuse {
            return Answer::Warning(cause);
        }
        Answer::Block(format!(
            "Assay could not check this call, so it did not run. Retrying will not help; tell the \
             user, who can run `assay hook status`.\n{cause}"
        ))
    }

    /// Gives the exit status.
    pub(super) fn give(self) -> u8 {
        let reply = match self {
            Answer::Silence => return 0,
            Answer::Warning(cause) => {
                terminal::warning(&cause);
                return 0;
            }
            // With any further key, Codex would run the call.
            Answer::Block(reason) => object! { "decision" => "block", "reason" => reason },
            Answer::Ask(question) => object! {
                "hookSpecificOutput" => object! {
                    "hookEventName" => "PreToolUse",
                    "permissionDecision" => "ask",
                    "permissionDecisionReason" => question,
                },
            },
        };
        match writeln!(io::stdout(), "{reply}") {
            Ok(()) => 0,
            // This status, with a text on stderr, refuses too.
            Err(error) => {
                terminal::error(&format!("the refusal cannot be written: {error}"));
                ERROR_STATUS
            }
        }
    }
}
