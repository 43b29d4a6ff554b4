//! The compiled policy, indexed by tool so that a call pays only for the rules that concern it.

use std::{borrow::Cow, sync::Arc};

use foldhash::HashMap;

use crate::{
    Scope, Stage, Violation,
    expr::Expr,
    json::{Path, Text},
    names::{brief, fold},
    rules::{Approval, Check, Kind, Rule, RuleId},
    schema::Document,
    tools::{ToolSet, is_pattern},
    yaml::{Diagnostics, Span},
};

/// Something in a policy that concerns some tools.
#[derive(Clone)]
pub(crate) enum Part {
    Listing,
    Schema(Arc<Document>, Option<u32>),
    Check(Arc<Check>),
    Approval(Arc<Approval>),
    FailedWhen(Arc<Expr>),
    /// The history rule at this position can refuse these tools.
    Guard(usize),
    /// The history rule at this position remembers these tools.
    Watcher(usize),
}

/// All that concerns one tool.
#[derive(Clone, Default)]
pub(crate) struct ToolRules {
    listed: bool,
    /// What is wrong with the tool's name.
    pub(crate) barred: Vec<Violation>,
    pub(crate) schemas: Vec<Arc<Document>>,
    pub(crate) schema_rules: Vec<u32>,
    pub(crate) checks: Vec<Arc<Check>>,
    pub(crate) approvals: Vec<Arc<Approval>>,
    pub(crate) failed_when: Vec<Arc<Expr>>,
    pub(crate) guards: Vec<usize>,
    pub(crate) watchers: Vec<usize>,
}

impl ToolRules {
    fn add(&mut self, part: &Part) {
        match part {
            Part::Listing => self.listed = true,
            Part::Schema(document, rule) => {
                // Those that validate go first, so that theirs is the rule that a fault names.
                let position = self
                    .schemas
                    .iter()
                    .filter(|it| it.validates() || !document.validates())
                    .count();
                self.schemas.insert(position, document.clone());
                self.schema_rules.extend(rule);
            }
            Part::Check(check) => self.checks.push(check.clone()),
            Part::Approval(approval) => self.approvals.push(approval.clone()),
            Part::FailedWhen(expr) => self.failed_when.push(expr.clone()),
            Part::Guard(position) => self.guards.push(*position),
            Part::Watcher(position) => self.watchers.push(*position),
        }
    }
}

/// The default is the policy that allows everything, which no file can express.
#[derive(Default)]
pub struct Policy {
    pub(crate) hash: String,
    pub(crate) warnings: Diagnostics,
    pub(crate) mentions: Vec<Mention>,
    /// Each rule's id, and the narrowest scope that covers it.
    pub(crate) ids: Vec<(Text, Scope)>,
    /// In lower case.
    pub(crate) blocklist: Option<(RuleId, ToolSet)>,
    pub(crate) deny_unlisted: Option<RuleId>,
    pub(crate) rules: Vec<Rule>,
    /// The distinct fingerprints of `rules`, in order.
    pub(crate) fingerprints: Arc<[u64]>,
    spelt_out: HashMap<Text, ToolRules>,
    by_fold: HashMap<Text, Text>,
    patterned: Vec<(ToolSet, Part)>,
}

impl Policy {
    pub(crate) fn index(&mut self, parts: Vec<(ToolSet, Part)>) {
        for name in self
            .mentions
            .iter()
            .flat_map(|it| &it.tools.0)
            .filter(|name| !is_pattern(name))
        {
            self.spelt_out.entry(name.clone()).or_default();
            self.by_fold.entry(fold(name)).or_insert(name.clone());
        }
        for (mut tools, part) in parts {
            if tools.0.iter().any(|name| is_pattern(name)) {
                self.spelt_out
                    .iter_mut()
                    .filter(|(name, _)| tools.contains(name))
                    .for_each(|(_, it)| it.add(&part));
                self.patterned.push((tools, part));
            } else {
                tools.0.sort();
                tools.0.dedup();
                tools
                    .0
                    .into_iter()
                    .for_each(|name| self.spelt_out.entry(name).or_default().add(&part));
            }
        }
        let mut spelt_out = std::mem::take(&mut self.spelt_out);
        for (name, tool_rules) in &mut spelt_out {
            tool_rules.barred = self.judge_name(name, tool_rules.listed, None);
        }
        self.spelt_out = spelt_out;
        self.fingerprints = self
            .rules
            .iter()
            .map(|rule| rule.fingerprint)
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect();
    }

    pub(crate) fn rules_for(&self, tool: &str) -> Cow<'_, ToolRules> {
        if let Some(tool_rules) = self.spelt_out.get(tool) {
            return Cow::Borrowed(tool_rules);
        }
        let mut tool_rules = ToolRules::default();
        self.patterned
            .iter()
            .filter(|(tools, _)| tools.contains(tool))
            .for_each(|(_, part)| tool_rules.add(part));
        tool_rules.barred = self.judge_name(tool, tool_rules.listed, self.by_fold.get(&fold(tool)));
        Cow::Owned(tool_rules)
    }

    fn judge_name(&self, tool: &str, listed: bool, meant: Option<&Text>) -> Vec<Violation> {
        let refusal = |rule: &Text, why: &str| {
            Violation::new(rule, Stage::Name, format!("Tool '{}' {why}", brief(tool)))
        };
        let blocked = self
            .blocklist
            .as_ref()
            .filter(|(_, tools)| tools.contains(&tool.to_lowercase()));
        let misspelt = meant.map(|meant| Violation {
            hint: Some(format!("Did you mean `{meant}`?").into()),
            ..refusal(
                &"tool_name".into(),
                "is another spelling of a tool that the policy names",
            )
        });
        let unlisted = self
            .deny_unlisted
            .as_ref()
            .filter(|_| !listed)
            .map(|id| refusal(&id.name, "is not listed in the policy"));
        blocked
            .map(|(id, _)| refusal(&id.name, "is blocked"))
            .or(misspelt)
            .into_iter()
            .chain(unlisted)
            .collect()
    }

    /// Changes whenever the text of the policy does.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The id of each rule, by the position that [`crate::Decision::applied`] gives it.
    pub fn rule_ids(&self) -> impl Iterator<Item = &Text> {
        self.ids.iter().map(|(id, _)| id)
    }

    /// The positions of the rules that `scope` covers.
    pub fn rules_covered(&self, scope: Scope) -> impl Iterator<Item = u32> {
        let covers = move |narrowest| match narrowest {
            Scope::ArgsAlone => scope.covers_args(),
            Scope::SequenceAlone => scope.covers_history(),
            _ => scope == Scope::Everything || scope == narrowest,
        };
        (0..)
            .zip(&self.ids)
            .filter(move |(_, (_, narrowest))| covers(*narrowest))
            .map(|(position, _)| position)
    }

    /// Whether no arguments and no history could get a call to `tool` allowed.
    pub fn never_allows(&self, tool: &str) -> bool {
        let tool_rules = self.rules_for(tool);
        let is_zero = |rule: &Rule| match &rule.kind {
            Kind::Limit(limit) if limit.sum.is_none() && limit.max.is_zero() => limit
                .counted
                .0
                .iter()
                .any(|choice| choice.when.is_none() && choice.tools.contains(tool)),
            _ => false,
        };
        !tool_rules.barred.is_empty()
            || tool_rules
                .guards
                .iter()
                .filter_map(|it| self.rules.get(*it))
                .any(is_zero)
    }

    /// Whether any rule would remember a call to `tool`, or could need history to judge one.
    pub fn tracks(&self, tool: &str) -> bool {
        let tool_rules = self.rules_for(tool);
        let asks = |it: &Arc<Approval>| it.expressions().any(|it| it.uses.history);
        tool_rules.guards.len() + tool_rules.watchers.len() > 0
            || tool_rules.checks.iter().any(|it| it.needs_history())
            || tool_rules.approvals.iter().any(asks)
    }

    pub fn longest_window(&self) -> Option<std::time::Duration> {
        let window = |rule: &Rule| match &rule.kind {
            Kind::Before(it) => it.validity.window,
            Kind::Fact(it) => it.validity.window,
            Kind::Limit(it) => it.window,
            _ => None,
        };
        self.rules
            .iter()
            .filter_map(window)
            .max()
            .map(|longest| longest.unsigned_abs())
    }
}

pub(crate) struct Mention {
    pub(crate) tools: ToolSet,
    pub(crate) argument: Option<Path>,
    pub(crate) span: Span,
    pub(crate) is_blocked: bool,
}
