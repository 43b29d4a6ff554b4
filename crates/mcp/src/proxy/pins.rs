//! `--pin`: holding a server's tools to a file that someone has reviewed.
//!
//! A tool's description goes straight to the model, so a server that changes it can give orders.

use assay_engine::json::{Json, Text};
use assay_runtime::enforcer::Bar;
use foldhash::HashMap;

use super::catalog::Tool;

/// The parts of a tool that must be as the file has them.
const PINNED_KEYS: [&str; 4] = ["description", "inputSchema", "outputSchema", "annotations"];

const NOT_PINNED: Bar = bar("This tool is not among those that the operator has pinned");
const CHANGED: Bar = bar("The server has changed this tool since the operator pinned it");
const NOT_LISTED: Bar = bar("The server has not listed this tool, so it cannot be held to its pin");

const fn bar(message: &'static str) -> Bar {
    Bar {
        rule: "pin",
        message,
    }
}

/// The tools as they were reviewed.
pub struct Pins(HashMap<Text, Json>);

impl Pins {
    /// Pins the tools of a `tools/list`.
    pub fn new(tools: &[Json]) -> Pins {
        let named = tools
            .iter()
            .filter_map(|tool| Some((tool.text("name")?.clone(), tool.clone())));
        Pins(named.collect())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// In words for the log, how a listed tool breaks its pin, if it does.
    pub(super) fn objection(&self, name: &str, listed: &Json) -> Option<String> {
        let Some(pinned) = self.0.get(name) else {
            return Some("is not in the file of `--pin`".into());
        };
        // Which of the values the client reads is not known, and the file holds neither.
        if listed.any_part(&Json::is_ambiguous) {
            return Some("repeats a key with different values".into());
        }
        let key = PINNED_KEYS
            .iter()
            .find(|key| pinned.given(key) != listed.given(key))?;
        Some(format!("differs in its `{key}` from the file of `--pin`"))
    }

    /// Why a call to `name` is refused, if it is. `listed` is the tool as its client was given it.
    pub(super) fn bar(&self, name: &str, listed: Option<&Tool>) -> Option<Bar> {
        match listed {
            _ if !self.has(name) => Some(NOT_PINNED),
            None => Some(NOT_LISTED),
            Some(tool) if tool.breaks_pin => Some(CHANGED),
            Some(_) => None,
        }
    }
}
