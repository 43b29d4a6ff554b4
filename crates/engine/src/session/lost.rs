//! Conversations that had calls which the store does not know, as after a restart.
//!
//! What a lost call proved can be proved again, so prerequisites and look-ups go on as ever. What
//! it spent or triggered cannot be found out, so the rules that ask for that refuse.

use std::cell::OnceCell;

use super::stored::StoredSession;
use crate::{
    decision::Decision,
    json::Text,
    meter::Halt,
    rules::Rule,
    state::{Cell, CellKey, Cells, Stored},
};

const LOST: &str = "This depends on the conversation's earlier calls, and it may have had some \
    that this guard never saw";

fn mark_key(mark: &Text) -> CellKey {
    CellKey::note(&format!("mark {mark}"))
}

/// Notes whether a decision looks at a cell that lost calls could have changed.
pub(super) struct LossSpy<'a> {
    cells: &'a dyn Cells,
    blind_rules: Vec<&'a Rule>,
    seen: OnceCell<&'a Rule>,
}

impl LossSpy<'_> {
    fn notice(&self, key: &CellKey) {
        let mut rules = self.blind_rules.iter();
        if !key.global
            && let Some(rule) = rules.find(|rule| rule.fingerprint == key.fingerprint)
        {
            self.seen.get_or_init(|| rule);
        }
    }

    /// The refusal that takes the place of the decision, if that did look at one.
    pub(super) fn refusal(&self) -> Option<Decision> {
        let name = match self.seen.get()?.id.name.as_str() {
            // `calls(…)` is no rule of its own.
            "" => "history",
            name => name,
        };
        Some(Decision::barring(name, LOST))
    }
}

impl Cells for LossSpy<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        self.notice(key);
        self.cells.get(key)
    }

    fn get_ahead(&self, key: &CellKey, ahead: u64) -> Result<Option<Cell>, Halt> {
        self.notice(key);
        self.cells.get_ahead(key, ahead)
    }
}

impl StoredSession<'_> {
    /// Takes the conversation for one that has lost calls, unless it has each of the `expected`
    /// marks, and then gives it the `new` ones. Says whether this is its first loss.
    ///
    /// A mark is any text, such as a call's id. The empty one is also left by any call.
    pub fn check_marks(&mut self, expected: &[Text], new: &[Text]) -> Result<bool, Halt> {
        let roster = self.roster.as_mut().ok_or(Halt::NoHistory)?;
        let mut is_newly_lost = false;
        for mark in expected.iter().chain(new) {
            let key = mark_key(mark);
            if (mark.is_empty() && roster.clock > 0) || self.session.cells.get(&key)?.is_some() {
                continue;
            }
            self.session.cells.put(key, Some(true.into_cell()));
            if expected.contains(mark) {
                is_newly_lost |= roster.lost_at.is_none();
                roster.lost_at = self.session.host_time;
                self.is_roster_changed = true;
            }
        }
        Ok(is_newly_lost)
    }

    /// The cells for a decision to look at.
    pub(super) fn spy_on_loss(&self) -> LossSpy<'_> {
        let mut blind_rules = Vec::new();
        if let Some(lost_at) = self.roster.as_ref().and_then(|roster| roster.lost_at) {
            let elapsed = self.session.host_time.unwrap_or(lost_at) - lost_at;
            for rule in &self.session.policy.rules {
                let has_passed = rule
                    .window()
                    .is_some_and(|window| window.as_micros() < elapsed.into());
                if rule.needs_every_call() && !has_passed {
                    blind_rules.push(rule);
                }
            }
        }
        LossSpy {
            cells: &*self.session.cells,
            blind_rules,
            seen: OnceCell::new(),
        }
    }
}
