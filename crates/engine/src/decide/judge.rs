//! Holding one call against each rule that a scope covers.

use smallvec::SmallVec;

use crate::{
    Call, Cells, Decision, Halt, Meter, Policy, Scope, Stage, Violation,
    decide::plan::Need,
    decision::{MAX_LISTED, Outlook},
    expr::{Evaluator, Stop},
    json::{Json, Path, Segment, display_path},
    policy::ToolRules,
    repair::round_down,
    rules::{Breach, CheckResult, Kind, Memory, Pick, Rule, RuleId},
    schema::{Cursor, Fault, Problem, Site},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Real,
    /// The call that a plan leads to.
    Goal,
    /// A call in a plan, which has only the arguments that the policy determines.
    PlanStep,
}

pub(super) struct Judge<'a> {
    pub(super) policy: &'a Policy,
    pub(super) tool_rules: &'a ToolRules,
    pub(super) roots: SmallVec<[Cursor<'a>; 3]>,
    pub(super) scope: Scope,
    pub(super) role: Role,
    pub(super) cells: &'a dyn Cells,
    pub(super) meter: &'a Meter<'a>,
}

#[derive(Default)]
pub(super) struct Assessment<'a> {
    /// All but the schema faults, which are put into words only if someone will read them.
    pub(super) decision: Decision,
    pub(super) faults: Vec<Fault<'a>>,
    pub(super) needs: Vec<Need>,
    /// The changes that failed checks and budgets ask for.
    pub(super) remedies: Vec<Vec<(Path, Json)>>,
    /// No plan can be offered for it.
    pub(super) is_barred: bool,
    /// A check with no fix fails on what is already known.
    pub(super) defies_history: bool,
}

impl<'a> Assessment<'a> {
    pub(super) fn schemas_refuse(&self) -> bool {
        self.faults.iter().any(Fault::refuses)
    }

    /// Puts the schemas' violations after those of the name and before all others.
    pub(super) fn report_faults(&self, judge: &Judge<'a>, args: &Json, decision: &mut Decision) {
        let later = decision.violations.split_off(
            decision
                .violations
                .iter()
                .take_while(|it| it.stage == Stage::Name)
                .count(),
        );
        let site = Site::root(&judge.roots);
        self.faults
            .iter()
            .for_each(|fault| fault.report(&site, args, decision));
        // Violations of other rules are never crowded out.
        let room = MAX_LISTED.saturating_sub(later.len()).max(1);
        decision.more_violations += decision.violations.len().saturating_sub(room);
        decision.violations.truncate(room);
        decision.violations.extend(later);
    }

    fn refuse(&mut self, violation: Violation, outlook: Outlook) {
        self.decision.outlook = self.decision.outlook.max(outlook);
        match self.decision.violations.len() < MAX_LISTED - 1 {
            true => self.decision.violations.push(violation),
            false => self.decision.more_violations += 1,
        }
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        policy: &'a Policy,
        tool_rules: &'a ToolRules,
        scope: Scope,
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
            scope,
            role: Role::Real,
            cells,
            meter,
        }
    }

    pub(super) fn assess(&self, call: &Call) -> Result<Assessment<'a>, Halt> {
        self.meter.spend(16)?;
        let mut found = Assessment::default();
        if self.scope.covers_name() {
            let name_rules = self
                .policy
                .blocklist
                .iter()
                .map(|(id, _)| id)
                .chain(&self.policy.deny_unlisted);
            found
                .decision
                .applied
                .extend(name_rules.map(|id| id.position));
            self.tool_rules
                .barred
                .iter()
                .for_each(|violation| found.refuse(violation.clone(), Outlook::Never));
        }
        let memory = Memory {
            rules: &self.policy.rules,
            cells: self.cells,
            call,
            meter: self.meter,
        };
        let mut evaluator = Evaluator::new(call, self.meter);
        evaluator.recall = Some(&memory as _).filter(|_| self.scope == Scope::Everything);
        if self.scope.covers_args() {
            self.judge_args(call, &mut evaluator, &mut found)?;
        }
        if let Some(args) = call
            .args
            .as_ref()
            .filter(|_| self.scope.covers_history() && !self.scope.covers_args())
        {
            found.faults = self.escapes_from_history(args)?;
        }
        if self.scope.covers_history() {
            for (position, rule) in self
                .tool_rules
                .guards
                .iter()
                .filter_map(|it| Some((*it, self.policy.rules.get(*it)?)))
            {
                self.judge_history(position, rule, call, &mut found)?;
            }
        }
        let is_otherwise_allowed = found.decision.violations.is_empty()
            && found.decision.lacks_args.is_none()
            && !found.schemas_refuse();
        if self.scope.covers_approval() && (is_otherwise_allowed || self.role != Role::Real) {
            for approval in &self.tool_rules.approvals {
                found.decision.applied.push(approval.id.position);
                match approval.run(&mut evaluator, &call.tool) {
                    Ok(scope) => found.decision.approvals.extend(scope),
                    Err(Stop::Error(_)) if call.args.is_none() => {
                        found.decision.lacks_args = Some(approval.id.name.clone())
                    }
                    Err(stop) => self.stopped(&approval.id, stop, &mut found)?,
                }
            }
        }
        Ok(found)
    }

    fn judge_args(
        &self,
        call: &Call,
        evaluator: &mut Evaluator,
        found: &mut Assessment<'a>,
    ) -> Result<(), Halt> {
        let covered = self
            .tool_rules
            .checks
            .iter()
            .filter(|it| self.scope == Scope::Everything || !it.needs_history());
        match &call.args {
            Some(args) if !self.roots.is_empty() => {
                found.faults = Site::root(&self.roots).faults(&self.roots, args, self.meter)?
            }
            Some(_) => {}
            None => {
                let reads_args = covered
                    .clone()
                    .find(|check| check.deciding().any(|expr| !expr.uses.args.is_empty()));
                let schema = self.tool_rules.schemas.first().filter(|it| it.validates());
                found.decision.lacks_args = schema
                    .map(|it| &it.rule)
                    .or(reads_args.map(|it| &it.id.name))
                    .cloned();
            }
        }
        if found.decision.lacks_args.is_some() {
            return Ok(());
        }
        found
            .decision
            .applied
            .extend_from_slice(&self.tool_rules.schema_rules);
        if self.role == Role::PlanStep {
            let is_about_given = |it: &Fault| {
                !it.path.is_empty() && !matches!(it.problem, Problem::Missing | Problem::Union(..))
            };
            found.is_barred |= found
                .faults
                .iter()
                .any(|fault| fault.refuses() && is_about_given(fault));
        } else if found.schemas_refuse() {
            return Ok(());
        }
        for check in covered {
            let finding = check.run(evaluator);
            if !matches!(finding, Ok(CheckResult::Skipped)) {
                found.decision.applied.push(check.id.position);
            }
            match finding {
                Ok(CheckResult::Skipped | CheckResult::Holds) => {}
                Ok(CheckResult::Fails(warning)) if check.warns => {
                    found.decision.warnings.push(warning)
                }
                Ok(CheckResult::Fails(violation)) => {
                    found.is_barred |= self.role == Role::PlanStep
                        && check.deciding().all(|expr| expr.uses.finds_all_in(call));
                    found.defies_history |= check.needs_history() && check.fix.is_empty();
                    found.refuse(violation, Outlook::Correctable);
                    match check.remedy(evaluator) {
                        Ok(remedy) => found
                            .remedies
                            .extend(Some(remedy).filter(|it| !it.is_empty())),
                        Err(Stop::Halt(halt)) => return Err(halt),
                        Err(Stop::Unknown(position, key)) if self.scope.covers_history() => {
                            found.needs.push(Need::Fact(position, key))
                        }
                        Err(_) => {}
                    }
                }
                Err(stop) => self.stopped(&check.id, stop, found)?,
            }
        }
        Ok(())
    }

    /// Second spellings and wrappers of the arguments that history rules read, for a scope that covers no schema.
    fn escapes_from_history(&self, args: &Json) -> Result<Vec<Fault<'a>>, Halt> {
        let guards = || {
            self.tool_rules
                .guards
                .iter()
                .filter_map(|it| self.policy.rules.get(*it))
        };
        let is_guard = |root: &&Cursor| guards().any(|rule| rule.id.name == root.document.rule);
        let roots: Vec<_> = self.roots.iter().filter(is_guard).copied().collect();
        let mut faults = Site::root(&roots).faults(&roots, args, self.meter)?;
        let all = Site::root(&self.roots);
        faults.retain(
            |it| !matches!(it.path.split_last(), Some((Segment::Key(key), parent)) if all.at(parent).declares(key)),
        );
        Ok(faults)
    }

    /// Refuses the call under a rule whose expression gave no answer.
    fn stopped(&self, id: &RuleId, stop: Stop, found: &mut Assessment) -> Result<(), Halt> {
        let unanswered = |why: &str| {
            Violation::new(
                &id.name,
                Stage::Sequence,
                format!("Rule '{}' {why}", id.name),
            )
        };
        let (violation, outlook) = match stop {
            Stop::Halt(halt) => return Err(halt),
            Stop::Error(cause) => (
                Violation::evaluation(&id.name, Stage::Args, &cause),
                Outlook::Correctable,
            ),
            Stop::Unsettled { running: true } => (
                unanswered("must wait for a call that is still running"),
                Outlook::Later,
            ),
            Stop::Unsettled { .. } | Stop::Unseen => (
                unanswered("cannot tell how an earlier call ended"),
                Outlook::Never,
            ),
            Stop::Unknown(position, key) => {
                let source = match self.policy.rules.get(position).map(|rule| &rule.kind) {
                    Some(Kind::Fact(fact)) => fact.from.0.join(" or "),
                    _ => String::new(),
                };
                let shown = crate::names::brief(
                    &key.iter()
                        .map(|part| format!(" for {part}"))
                        .collect::<String>(),
                );
                found.needs.push(Need::Fact(position, key));
                (
                    unanswered(&format!("needs a current result of {source}{shown}")),
                    Outlook::Correctable,
                )
            }
        };
        found.refuse(violation, outlook);
        Ok(())
    }

    fn judge_history(
        &self,
        position: usize,
        rule: &Rule,
        call: &Call,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        let context = rule.context(call, self.meter, self.role == Role::PlanStep);
        let breach = match rule.guarded().map_or(Ok(Pick::No), |guarded| {
            guarded.pick_hoping(context, Pick::No)
        })? {
            Pick::No => return Ok(()),
            Pick::Doubt(cause) => Some(Breach::Evaluation(cause)),
            Pick::Yes => rule.judge(context, self.cells)?,
        };
        found.decision.applied.push(rule.id.position);
        let (violation, outlook) = match (breach, &rule.kind) {
            (None, _) => return Ok(()),
            (Some(Breach::Missing), kind) => {
                let Kind::Before(before) = kind else {
                    return Err(Halt::Store);
                };
                found.is_barred |= !before.suggests;
                found.needs.push(Need::Prerequisite(position));
                (
                    rule.violation(call, self.meter, &before.demand(&call.tool))?,
                    Outlook::Correctable,
                )
            }
            (Some(Breach::Evaluation(cause)), _) => (
                Violation::evaluation(&rule.id.name, Stage::Sequence, &cause),
                Outlook::Correctable,
            ),
            (Some(Breach::LacksArgument(path)), _) => {
                let name = display_path(&path);
                let what = if path.is_empty() {
                    "the call's arguments".into()
                } else {
                    format!("the argument `{name}`")
                };
                let message = format!("Rule '{}' needs {what}", rule.id.name);
                (
                    Violation::new(&rule.id.name, Stage::Sequence, message).at(&name, None),
                    Outlook::Correctable,
                )
            }
            (
                Some(Breach::Refused {
                    message,
                    outlook,
                    clamp,
                }),
                _,
            ) => {
                found.is_barred |= outlook != Outlook::Correctable || self.role == Role::PlanStep;
                let left = clamp.map(|(path, left)| {
                    (round_down(&Site::root(&self.roots).at(&path), left), path)
                });
                found.remedies.extend(
                    left.filter(|(left, _)| !left.is_zero())
                        .map(|(left, path)| vec![(path, left.into())]),
                );
                (rule.violation(call, self.meter, &message)?, outlook)
            }
        };
        found.refuse(violation, outlook);
        Ok(())
    }

    /// The rules that could refuse the call and that a scope without history leaves out.
    pub(super) fn not_checked(&self, call: &Call) -> Result<Vec<crate::json::Text>, Halt> {
        let mut ids: Vec<_> = self
            .tool_rules
            .checks
            .iter()
            .filter(|it| it.needs_history())
            .map(|it| it.id.name.clone())
            .collect();
        for rule in self
            .tool_rules
            .guards
            .iter()
            .filter_map(|it| self.policy.rules.get(*it))
        {
            let pick = rule
                .guarded()
                .map(|guarded| guarded.pick(rule.context(call, self.meter, false)))
                .transpose()?;
            if pick != Some(Pick::No) && !ids.contains(&rule.id.name) {
                ids.push(rule.id.name.clone());
            }
        }
        Ok(ids)
    }
}
