//! `before`: each `then` follows a `first` that succeeded.

use std::sync::OnceLock;

use assay_syntax::shell::Hiding;

use super::{
    key::Same,
    proof::{self, Validity},
    selector::{Pick, Selector},
    watch::{Breach, CallView, Ending, Watcher},
};
use crate::{
    decision::NextCall,
    expr::Expr,
    json::{Json, Text},
    meter::Halt,
    part::{command_pattern, is_part_name},
    state::{CellKey, Cells, CellsMut, Slot, Stored, key_text::exact, load},
    tools::is_pattern,
};

/// How many calls a proof keeps beside its strongest, in case that one is dated too far ahead.
const MAX_OTHER_SIGHTINGS: usize = 4;

/// A prerequisite.
pub(crate) struct Before {
    pub(crate) first: Selector,
    pub(crate) then: Selector,
    pub(crate) same: Same,
    /// With it, the latest `first` decides. Without it, any that succeeded will do.
    pub(crate) returned: Option<Expr>,
    pub(crate) validity: Validity,
    /// False under `on_missing: block`.
    pub(crate) suggests: bool,
    /// The words of its refusal. Writing them took a fifth of the time to refuse and plan.
    pub(crate) wording: OnceLock<(String, String)>,
}

impl Before {
    pub(super) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        let key = match self.same.later.of(view) {
            Ok(key) => key,
            Err(name) => return Ok(Some(name.lacking())),
        };
        let has_resets = self.validity.has_resets();
        let proof = proof::stored(view, &key, cells)?;
        if proof.is_none() && !has_resets {
            return Ok(Some(Breach::Missing {
                is_resetting: false,
                hint: self.why_hidden(view, &key, cells)?,
            }));
        }
        let voiding = proof::voiding(view, &key, has_resets, cells)?;
        if proof.is_some_and(|proof| self.validity.upholds(&proof, &voiding, view)) {
            return Ok(None);
        }
        Ok(Some(Breach::Missing {
            is_resetting: voiding.is_under_way(),
            hint: self.why_hidden(view, &key, cells)?,
        }))
    }

    /// Whether a `first` may be a command, whose status can be hidden.
    fn names_commands(&self) -> bool {
        let mut names = self.first.0.iter().flat_map(|choice| &choice.tools.0);
        names.any(|name| command_pattern(name).is_some())
    }

    fn why_hidden(
        &self,
        view: CallView,
        key: &[&Json],
        cells: &dyn Cells,
    ) -> Result<Option<Text>, Halt> {
        if !self.names_commands() {
            return Ok(None);
        }
        let hint: Option<Json> = load(cells, &hiding_cell(view, key))?;
        Ok(hint.as_ref().map(Json::to_plain))
    }

    /// What the rule asks of a call to `tool`, as the end of a sentence.
    pub(crate) fn demand(&self, tool: &str) -> String {
        let (start, end) = self.wording.get_or_init(|| self.words_around_tool());
        [start, tool, end].concat()
    }

    fn words_around_tool(&self) -> (String, String) {
        let same = self.same.later.phrase("with the same");
        let start = format!("requires {}{same} before ", self.first);
        let mut text = String::new();
        if let Some(returned) = &self.returned {
            text += &format!(", with a result where {}", returned.source);
        }
        if let Some(window) = self.validity.window {
            text += &format!(", within the last {window:#}");
        }
        if self.validity.has_resets() {
            text += &format!(", and after any {}", self.validity.reset_by);
        }
        (start, text)
    }

    /// Why the prerequisite cannot be supplied while one of its resets is running.
    pub(crate) fn why_not_yet(&self) -> String {
        format!(
            "A call to {} is still running, and {} will count only after it has ended",
            self.validity.reset_by.tools().0.join(" or "),
            self.first.tools().0.join(" or ")
        )
    }

    /// The calls of which any one would be the prerequisite of the call in `view`.
    pub(crate) fn options(&self, view: CallView) -> Vec<NextCall> {
        let key = self.same.later.of(view).unwrap_or_default();
        let args = self.same.earlier.arguments(key);
        let tools = self
            .first
            .0
            .iter()
            .flat_map(|choice| &choice.tools.0)
            .filter(|tool| !is_pattern(tool) || is_part_name(tool));
        tools
            .map(|tool| NextCall {
                tool: tool.clone(),
                args: args.clone(),
            })
            .collect()
    }

    fn is_satisfied_by(&self, view: CallView, ending: &Ending) -> Result<bool, Halt> {
        let result = match ending {
            Ending::Succeeded(result) => result.as_ref(),
            Ending::Assumed => return Ok(true),
            Ending::Failed | Ending::Unknown | Ending::Unproven(_) | Ending::Withdrawn => {
                return Ok(false);
            }
        };
        if self.validity.window.is_some() && view.call.time.is_none() {
            return Ok(false);
        }
        match &self.returned {
            Some(returned) => Ok(view.test(returned, result)? == Ok(true)),
            None => Ok(true),
        }
    }

    /// Notes the end of a call that may be a `first`.
    fn end_first(
        &self,
        view: CallView,
        began: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let pick = self.first.pick_hoping(view, Pick::Yes)?;
        if pick == Pick::No || matches!(ending, Ending::Withdrawn) {
            return Ok(());
        }
        if command_pattern(&view.call.tool).is_some()
            && let Ok(key) = self.same.earlier.of(view)
        {
            let hint = match ending {
                Ending::Unproven(Some(hiding)) => Some(explain(*hiding, &view.call.tool)),
                _ => None,
            };
            cells.put(
                hiding_cell(view, &key),
                hint.map(|hint| Json::from(hint).into_cell()),
            );
        }
        let latest_decides = self.returned.is_some();
        match self.same.earlier.of(view) {
            Ok(key) if pick == Pick::Yes && self.is_satisfied_by(view, ending)? => {
                self.prove(view, &key, began, cells)?
            }
            Ok(key) if latest_decides => proof::store(view, &key, None, cells),
            Err(_) if latest_decides => self.validity.doubt_every_key(view, cells)?,
            _ => {}
        }
        Ok(())
    }

    fn prove(
        &self,
        view: CallView,
        key: &[&Json],
        began: u64,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        let mut kept = self.validity.new_proof(view, Json::Null, began, cells)?;
        if self.returned.is_none()
            && !view.is_planned
            && let Some(mut other) = proof::stored(view, key, cells)?
        {
            let mut others = std::mem::take(&mut other.others);
            if other.sighting() >= kept.sighting() {
                std::mem::swap(&mut kept, &mut other);
            }
            if self.validity.window.is_some() {
                others.insert(0, other.sighting());
                others.truncate(MAX_OTHER_SIGHTINGS);
                kept.others = others;
                kept.expires = kept.expires.max(other.expires);
            }
        }
        proof::store(view, key, Some(kept), cells);
        Ok(())
    }
}

fn hiding_cell(view: CallView, key: &[&Json]) -> CellKey {
    view.cell(Slot::Hiding, &exact(key))
}

/// Why a run of `command` did not count, and how one would.
fn explain(hiding: Hiding, command: &str) -> String {
    let command = command.trim_start_matches("$ ");
    match hiding {
        Hiding::Pipe => format!(
            "`{command}` does not count, since a pipe hid its status. Run it without the pipe, or after `set -o pipefail`"
        ),
        Hiding::Background => {
            format!(
                "`{command}` does not count, since the background hid its status. Run it in the foreground"
            )
        }
        Hiding::Sequel => format!(
            "`{command}` does not count, since the rest of its line hid its status. Put nothing after it but `&&`"
        ),
    }
}

impl Watcher for Before {
    fn clock(&self, view: CallView, cells: &dyn Cells) -> Result<Option<u64>, Halt> {
        proof::clock(view, cells).map(Some)
    }

    fn begin(&self, view: CallView, cells: &mut dyn CellsMut) -> Result<u64, Halt> {
        self.validity.begin(view, cells)
    }

    fn reopen(&self, view: CallView, _: &Ending, cells: &mut dyn CellsMut) -> Result<(), Halt> {
        self.begin(view, cells).map(drop)
    }

    fn end(
        &self,
        view: CallView,
        began: u64,
        ending: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<(), Halt> {
        self.end_first(view, began, ending, cells)?;
        self.validity.end(view, ending, cells)
    }
}
