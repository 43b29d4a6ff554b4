//! The clauses of a policy, and all of them that concern one tool.

use std::sync::Arc;

use crate::{
    decision::{Scope, Stage, Violation},
    expr::Expr,
    json::Text,
    results::ResultRule,
    rules::{Approval, Check, Instead, RuleId},
    schema::Document,
    state::Tally,
};

/// Some layers of a policy, with one bit for each.
#[derive(Clone, Copy, Default)]
pub(crate) struct Layers(u32);

impl Layers {
    pub(crate) fn only(position: u32) -> Layers {
        Layers(1 << position)
    }

    pub(crate) fn add(&mut self, others: Layers) {
        self.0 |= others.0;
    }

    pub(crate) fn include(self, others: Layers) -> bool {
        self.0 & others.0 == others.0
    }
}

/// Something in a policy that concerns some tools.
#[derive(Clone)]
pub(crate) enum Clause {
    /// The tools have an entry in this layer, so its `unlisted_tools` lets them be.
    Listing(Layers),
    /// The tools are refused, with this message.
    Denial(RuleId, Text),
    /// With its position among the rule ids, unless it only declares names.
    Schema(Arc<Document>, Option<u32>),
    Check(Arc<Check>),
    Instead(Arc<Instead>),
    Approval(Arc<Approval>),
    FailedWhen(Arc<Expr>),
    Result(Arc<ResultRule>),
    /// A rule reads the context. This is the narrowest scope that covers that rule.
    ContextReader(Scope),
    /// The history rule at this position can refuse these tools.
    Restriction(usize),
    /// The history rule at this position hears of calls to these tools.
    Watcher(usize),
}

/// All that concerns one tool.
#[derive(Clone, Default)]
pub(crate) struct ToolRules {
    pub(crate) listed_in: Layers,
    /// What is wrong with the tool's name.
    pub(crate) barred: Vec<Violation>,
    /// The positions of its `deny` rules among the rule ids.
    pub(crate) denial_rules: Vec<u32>,
    pub(crate) schemas: Vec<Arc<Document>>,
    /// The positions of the schemas among the rule ids.
    pub(crate) schema_rules: Vec<u32>,
    pub(crate) checks: Vec<Arc<Check>>,
    pub(crate) insteads: Vec<Arc<Instead>>,
    pub(crate) approvals: Vec<Arc<Approval>>,
    pub(crate) failed_when: Vec<Arc<Expr>>,
    pub(crate) results: Vec<Arc<ResultRule>>,
    /// The narrowest scope of each rule that reads the context.
    pub(crate) context_readers: Vec<Scope>,
    /// The positions of the history rules that can refuse the tool.
    pub(crate) restrictions: Vec<usize>,
    /// The positions of the history rules that hear of its calls, one for each fingerprint.
    pub(crate) watchers: Vec<usize>,
}

impl ToolRules {
    /// The same for all policies that tell this tool's failures in the same way.
    pub(crate) fn failed_when_fingerprint(&self) -> u64 {
        let fingerprints = self.failed_when.iter().map(|expr| expr.fingerprint);
        fingerprints.fold(Tally::BY_HOST, u64::wrapping_add)
    }

    /// Whether any of them can refuse a call, ask about it, or warn of it.
    pub(crate) fn can_object(&self) -> bool {
        !self.barred.is_empty()
            || !self.schema_rules.is_empty()
            || !self.checks.is_empty()
            || !self.insteads.is_empty()
            || !self.approvals.is_empty()
            || !self.restrictions.is_empty()
    }

    /// Whether any of them may read earlier calls to judge one.
    pub(crate) fn needs_history(&self) -> bool {
        let mut in_approvals = self
            .approvals
            .iter()
            .flat_map(|approval| approval.expressions());
        !self.restrictions.is_empty()
            || self.checks.iter().any(|check| check.needs_history())
            || in_approvals.any(|expr| expr.uses.history)
    }

    pub(crate) fn add(&mut self, clause: &Clause) {
        match clause {
            Clause::Listing(layer) => self.listed_in.add(*layer),
            Clause::Denial(id, message) => {
                let violation = Violation::new(&id.name, Stage::Name, message.clone());
                self.barred.push(violation);
                self.denial_rules.push(id.position);
            }
            Clause::Schema(document, rule) => {
                // Those that validate go first, so that theirs is the rule that a fault names.
                let position = if document.validates() {
                    self.schemas
                        .iter()
                        .filter(|schema| schema.validates())
                        .count()
                } else {
                    self.schemas.len()
                };
                self.schemas.insert(position, document.clone());
                if let Some(rule) = rule {
                    self.schema_rules.push(*rule);
                }
            }
            Clause::Check(check) => self.checks.push(check.clone()),
            Clause::Instead(instead) => self.insteads.push(instead.clone()),
            Clause::Approval(approval) => self.approvals.push(approval.clone()),
            Clause::FailedWhen(expr) => self.failed_when.push(expr.clone()),
            Clause::Result(rule) => self.results.push(rule.clone()),
            Clause::ContextReader(narrowest) => self.context_readers.push(*narrowest),
            Clause::Restriction(position) => self.restrictions.push(*position),
            Clause::Watcher(position) => self.watchers.push(*position),
        }
    }
}
