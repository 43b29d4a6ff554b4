//! History as expressions see it: facts, `calls(…)` and `messages(…)`.

use super::{
    calls::Calls,
    messages,
    rule::{Rule, RuleKind},
};
use crate::{
    call::Call,
    expr::{Listing, Recall, Stop},
    json::Json,
    message::Role,
    meter::Meter,
    state::Cells,
};

/// Answers the expressions that judge `call`.
pub(crate) struct History<'a> {
    pub(crate) rules: &'a [Rule],
    pub(crate) cells: &'a dyn Cells,
    pub(crate) call: &'a Call,
    pub(crate) meter: &'a Meter<'a>,
}

impl History<'_> {
    fn rule(&self, position: usize) -> Result<&Rule, Stop> {
        self.rules
            .get(position)
            .ok_or_else(|| Stop::error("no such rule"))
    }
}

impl Recall for History<'_> {
    fn fact(&self, position: usize, key: Vec<Json>) -> Result<Json, Stop> {
        let rule = self.rule(position)?;
        let RuleKind::Fact(fact) = &rule.kind else {
            return Err(Stop::error("no such fact"));
        };
        let value = fact.recall(rule.view(self.call, self.meter), &key, self.cells)?;
        value.ok_or(Stop::Unknown(position, key))
    }

    fn calls(&self, position: usize) -> Result<Listing, Stop> {
        Calls::listing(self.rule(position)?.fingerprint, self.cells)
    }

    fn call(&self, position: usize, index: usize, len: usize) -> Result<Json, Stop> {
        Calls::item(self.rule(position)?.fingerprint, index, len, self.cells)
    }

    fn messages(&self, role: Role) -> Result<usize, Stop> {
        messages::len(role, self.cells)?.ok_or(Stop::NoMessages)
    }

    fn message(&self, role: Role, index: usize, len: usize) -> Result<Json, Stop> {
        Ok(messages::item(role, index, len, self.cells)?)
    }
}
