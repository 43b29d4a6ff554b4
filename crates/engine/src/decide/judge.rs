//! Holding one call against each rule that a scope covers.

use smallvec::SmallVec;

use super::assessment::{Assessment, Need, Remedy};
use crate::{
    call::Call,
    decision::{Outlook, Scope, Stage, Violation},
    expr::{Evaluator, Expr, Stop, UNKNOWN_WORD},
    json::{Json, Segment, Text},
    meter::{Halt, Meter},
    names::brief,
    policy::Policy,
    rules::{Check, CheckResult, History, Pick, Reaction, Rule, RuleId, RuleKind},
    schema::{Cursor, Fault, Problem, Site, ToolSchema},
    state::Cells,
    tool_rules::ToolRules,
};

/// Why a call is being judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// An agent wants to make it.
    Real,
    /// The call that a plan leads to.
    Goal,
    /// A call in a plan, which has only the arguments that the policy determines.
    PlanStep,
}

/// Whether `call` is a file whose path is not known, and none of these `conditions` confines it.
/// Many a harmless line has such a file.
fn overlooks_path<'e>(call: &Call, mut conditions: impl Iterator<Item = &'e Expr>) -> bool {
    call.has_unknown_path() && !conditions.any(|expr| expr.uses.under)
}

/// Judges calls to one tool.
pub(super) struct Judge<'a> {
    pub(super) policy: &'a Policy,
    pub(super) tool_rules: &'a ToolRules,
    /// The root of each of the tool's schemas.
    pub(super) roots: SmallVec<[Cursor<'a>; 3]>,
    /// The tool's own schema, if the host knows it.
    pub(super) tool_schema: Option<&'a ToolSchema>,
    pub(super) scope: Scope,
    pub(super) purpose: Purpose,
    pub(super) cells: &'a dyn Cells,
    pub(super) meter: &'a Meter<'a>,
}

impl<'a> Judge<'a> {
    /// A judge that applies those of `tool_rules` that `scope` covers, to the history in `cells`.
    pub(super) fn new(
        policy: &'a Policy,
        tool_rules: &'a ToolRules,
        scope: Scope,
        purpose: Purpose,
        cells: &'a dyn Cells,
        meter: &'a Meter<'a>,
    ) -> Self {
        let roots = tool_rules
            .schemas
            .iter()
            .filter_map(|document| Cursor::root(document))
            .collect();
        Judge {
            policy,
            tool_rules,
            roots,
            tool_schema: None,
            scope,
            purpose,
            cells,
            meter,
        }
    }

    /// The place of the arguments as a whole.
    pub(super) fn site(&self) -> Site<'a> {
        Site::advised_by(self.tool_schema, &self.roots)
    }

    /// Holds the call against its name, its arguments, history, its parts and approvals, in that order.
    pub(super) fn assess(&self, call: &Call) -> Result<Assessment<'a>, Halt> {
        self.meter.spend(16)?;
        let mut found = Assessment::default();
        let history = History {
            rules: &self.policy.rules,
            cells: self.cells,
            call,
            meter: self.meter,
        };
        let mut evaluator = Evaluator::new(call, self.meter);
        if self.scope == Scope::Everything {
            evaluator.recall = Some(&history);
        }

        if self.scope.covers_name() {
            self.judge_name(&mut found);
        }
        // What the rules would say of such a context could only mislead.
        if !self.has_valid_context(call, &mut found)? {
            return Ok(found);
        }
        if self.scope.covers_args() {
            self.judge_args(call, &mut evaluator, &mut found)?;
        } else if self.scope.covers_history()
            && let Some(args) = &call.args
        {
            found.faults = self.escapes_from_history(args)?;
        }
        if self.scope.covers_history() {
            for (position, rule) in self.restrictions() {
                self.judge_history(position, rule, call, &mut found)?;
            }
        }
        if let Some(lines) = &self.policy.lines
            && call.part.is_none()
        {
            self.judge_parts(lines, call, &mut found)?;
        }
        let is_otherwise_allowed = found.decision.violations.is_empty()
            && found.decision.lacks_args.is_none()
            && !found.schemas_refuse();
        // Nobody is asked about a call that is refused in any case.
        if !is_otherwise_allowed {
            found.decision.approvals.clear();
        }
        // A plan must also supply the facts that an approval will read.
        if self.scope.covers_approval() && (is_otherwise_allowed || self.purpose != Purpose::Real) {
            self.judge_approvals(call, &mut evaluator, &mut found)?;
        }
        Ok(found)
    }

    /// The history rules that can refuse the tool, each with its position.
    fn restrictions(&self) -> impl Iterator<Item = (usize, &'a Rule)> + use<'a> {
        let rules = &self.policy.rules;
        self.tool_rules
            .restrictions
            .iter()
            .filter_map(|&position| Some((position, rules.get(position)?)))
    }

    fn judge_name(&self, found: &mut Assessment) {
        if let Some((id, _)) = &self.policy.blocklist {
            found.decision.applied.push(id.position);
        }
        if let Some(id) = &self.policy.deny_unlisted {
            found.decision.applied.push(id.position);
        }
        for &position in &self.tool_rules.denial_rules {
            found.decision.applied.push(position);
        }
        for violation in &self.tool_rules.barred {
            found.refuse(violation.clone(), Outlook::Never);
        }
    }

    /// Refuses the call if a rule reads its context, and that breaks its declaration.
    fn has_valid_context(&self, call: &Call, found: &mut Assessment) -> Result<bool, Halt> {
        let mut readers = self.tool_rules.context_readers.iter();
        let is_read = readers.any(|narrowest| self.scope.includes(*narrowest));
        let context = match &self.policy.context {
            Some(context) if is_read => context,
            _ => return Ok(true),
        };
        found.decision.applied.push(context.id.position);
        let violations = context.violations(call, self.meter)?;
        let is_valid = violations.is_empty();
        for violation in violations {
            found.is_barred = true;
            found.refuse(violation, Outlook::Never);
        }
        Ok(is_valid)
    }

    fn checks(&self) -> impl Iterator<Item = &'a Check> + use<'a> {
        let sees_history = self.scope == Scope::Everything;
        let checks = self.tool_rules.checks.iter().map(|check| &**check);
        checks.filter(move |check| sees_history || !check.needs_history())
    }

    /// The first rule that cannot be judged without the call's arguments.
    fn rule_that_reads_args(&self) -> Option<Text> {
        if let Some(schema) = self.tool_rules.schemas.first()
            && schema.validates()
        {
            return Some(schema.rule.clone());
        }
        let reads_args = |check: &&Check| check.deciding().any(|expr| !expr.uses.args.is_empty());
        self.checks()
            .find(reads_args)
            .map(|check| check.id.name.clone())
    }

    fn judge_args(
        &self,
        call: &Call,
        evaluator: &mut Evaluator,
        found: &mut Assessment<'a>,
    ) -> Result<(), Halt> {
        match &call.args {
            Some(_) if self.roots.is_empty() => {}
            Some(args) => {
                found.faults = self.site().faults(&self.roots, args, self.meter)?;
                // What a schema says of the null that stands for an unknown word would only mislead.
                if call.part.is_some() {
                    found
                        .faults
                        .retain(|fault| args.at(&fault.path) != Some(&Json::Null));
                }
            }
            None => found.decision.lacks_args = self.rule_that_reads_args(),
        }
        if found.decision.lacks_args.is_some() {
            return Ok(());
        }
        found
            .decision
            .applied
            .extend_from_slice(&self.tool_rules.schema_rules);
        if self.purpose == Purpose::PlanStep {
            // The agent supplies what is missing, but cannot change what the plan determines.
            let is_about_given = |fault: &Fault| {
                !fault.path.is_empty()
                    && !matches!(fault.problem, Problem::Missing | Problem::Union(..))
            };
            found.is_barred |= found
                .faults
                .iter()
                .any(|fault| fault.refuses() && is_about_given(fault));
        } else if found.schemas_refuse() {
            return Ok(());
        }
        for check in self.checks() {
            self.judge_check(check, call, evaluator, found)?;
        }
        Ok(())
    }

    fn judge_check(
        &self,
        check: &Check,
        call: &Call,
        evaluator: &mut Evaluator,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        evaluator.held_facts.clear();
        let result = check.run(evaluator);
        if !matches!(result, Ok(CheckResult::Skipped)) {
            found.decision.applied.push(check.id.position);
        }
        match result {
            Ok(CheckResult::Skipped | CheckResult::Holds) => {}
            Ok(CheckResult::Fails(warning)) if check.warns => found.decision.warnings.push(warning),
            // It may fail only for want of a fact, so its fix would be a guess.
            Ok(CheckResult::Fails(violation)) if !evaluator.held_facts.is_empty() => {
                found.hold_back(violation, evaluator.held_facts.drain(..));
            }
            Ok(CheckResult::Fails(violation)) => {
                if self.purpose == Purpose::PlanStep
                    && check.deciding().all(|expr| expr.uses.finds_all_in(call))
                {
                    found.is_barred = true;
                }
                found.defies_history |= check.needs_history() && check.fix.is_empty();
                found.refuse(violation, Outlook::Correctable);
                match check.remedy(evaluator) {
                    Ok(values) if !values.is_empty() => {
                        let rule = check.id.name.clone();
                        found.remedies.push(Remedy { rule, values });
                    }
                    Err(Stop::Halt(halt)) => return Err(halt),
                    Err(Stop::Unknown(position, key)) if self.scope.covers_history() => {
                        found.needs.push(Need::Fact(position, key));
                    }
                    _ => {}
                }
            }
            Err(Stop::UnknownWord) if overlooks_path(call, check.deciding()) => {}
            Err(Stop::UnknownWord) if check.warns => {
                let warning = Violation::new(&check.id.name, Stage::Args, UNKNOWN_WORD);
                found.decision.warnings.push(warning);
            }
            Err(stop) => self.refuse_unanswered(&check.id, stop, found)?,
        }
        Ok(())
    }

    fn judge_approvals(
        &self,
        call: &Call,
        evaluator: &mut Evaluator,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        for approval in &self.tool_rules.approvals {
            found.decision.applied.push(approval.id.position);
            match approval.run(evaluator, &call.tool) {
                Ok(None) => {}
                Ok(Some(question)) => found.decision.approvals.push(question),
                Err(Stop::Error(_)) if call.args.is_none() => {
                    found.decision.lacks_args = Some(approval.id.name.clone())
                }
                Err(Stop::UnknownWord) if overlooks_path(call, approval.when.iter()) => {}
                Err(stop) => self.refuse_unanswered(&approval.id, stop, found)?,
            }
        }
        Ok(())
    }

    /// Second spellings and wrappers of the arguments that history rules read. Schemas find these
    /// too, so this is for a scope that covers no schema.
    fn escapes_from_history(&self, args: &Json) -> Result<Vec<Fault<'a>>, Halt> {
        let is_of_history_rule = |root: &&Cursor| {
            self.restrictions()
                .any(|(_, rule)| rule.id.name == root.document.rule)
        };
        let roots: Vec<_> = self
            .roots
            .iter()
            .filter(is_of_history_rule)
            .copied()
            .collect();
        let mut faults = Site::root(&roots).faults(&roots, args, self.meter)?;
        let all_schemas = Site::root(&self.roots);
        faults.retain(|fault| match fault.path.split_last() {
            Some((Segment::Key(key), parent)) => !all_schemas.at(parent).declares(key),
            _ => true,
        });
        Ok(faults)
    }

    /// Refuses the call under a rule whose expression gave no answer.
    fn refuse_unanswered(
        &self,
        id: &RuleId,
        stop: Stop,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        const DOUBTED: &str = "cannot tell how an earlier call ended";
        let violation = |why: &str| {
            Violation::new(
                &id.name,
                Stage::Sequence,
                format!("Rule '{}' {why}", id.name),
            )
        };
        match stop {
            Stop::Halt(halt) => return Err(halt),
            Stop::Error(cause) => found.refuse(
                Violation::evaluation(&id.name, Stage::Args, &cause),
                Outlook::Correctable,
            ),
            Stop::UnknownWord => {
                found.refuse_unknown_word(&id.name, Stage::Args);
            }
            Stop::FactHeld(hold) | Stop::CallsHeld(hold) => {
                found.hold_back(
                    violation("must wait for a call that is still running"),
                    [hold],
                );
            }
            Stop::CallsDoubted { is_open: true } => {
                let mut violation = violation(DOUBTED);
                violation.hint = Some(
                    "Only calls that are known to have succeeded count, and none of those fits"
                        .into(),
                );
                found.refuse(violation, Outlook::Correctable);
            }
            Stop::CallsDoubted { is_open: false } | Stop::Unseen => {
                found.refuse(violation(DOUBTED), Outlook::Never)
            }
            Stop::NoMessages => {
                found.is_barred = true;
                let why =
                    "reads the conversation's messages, and Assay has been told of no message";
                found.refuse(violation(why), Outlook::Never);
            }
            Stop::Unknown(position, key) => {
                let lookups = match self.policy.rules.get(position).map(|rule| &rule.kind) {
                    Some(RuleKind::Fact(fact)) => fact.from.0.join(" or "),
                    _ => String::new(),
                };
                let for_key: String = key.iter().map(|part| format!(" for {part}")).collect();
                let why = format!("needs a current result of {lookups}{}", brief(&for_key));
                found.needs.push(Need::Fact(position, key));
                found.refuse(violation(&why), Outlook::Correctable);
            }
        }
        Ok(())
    }

    /// The rules that could refuse the call and that a scope without history leaves out.
    pub(super) fn not_checked(&self, call: &Call) -> Result<Vec<Text>, Halt> {
        let left_out = self
            .tool_rules
            .checks
            .iter()
            .filter(|check| check.needs_history());
        let mut ids: Vec<_> = left_out.map(|check| check.id.name.clone()).collect();
        for (_, rule) in self.restrictions() {
            let Some(restricted) = rule.restricted() else {
                continue;
            };
            if rule.reaction != Reaction::Warn
                && restricted.pick(rule.view(call, self.meter))? != Pick::No
                && !ids.contains(&rule.id.name)
            {
                ids.push(rule.id.name.clone());
            }
        }
        Ok(ids)
    }
}
