//! The evaluator: judge a call, then look for arguments or earlier calls that would get it allowed.

mod fix;
mod judge;
mod plan;

use judge::{Judge, Role};
use smallvec::SmallVec;

use crate::{
    Call, Cells, Decision, Halt, Meter, Policy, Scope, ToolSchema,
    decide::plan::{Need, Planner},
    json::Json,
    names::brief,
    repair::Mender,
    schema::{Cursor, Document, Fault, Site},
};

impl Policy {
    pub fn decide(
        &self,
        call: &Call,
        scope: Scope,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<Decision, Halt> {
        let mut tool_rules = self.rules_for(&call.tool);
        if tool_rules.schemas.is_empty()
            && !self.ids.is_empty()
            && scope.covers_approval()
            && call
                .args
                .as_ref()
                .is_some_and(|it| it.as_object().is_none())
        {
            tool_rules
                .to_mut()
                .schemas
                .push(Document::bare(format!("{}.arguments", brief(&call.tool)).into()).into());
        }
        let judge = Judge::new(self, &tool_rules, scope, cells, meter);
        let mut assessment = judge.assess(call)?;
        let mut decision = std::mem::take(&mut assessment.decision);
        if let Some(args) = call.args.as_ref().filter(|_| !assessment.faults.is_empty()) {
            assessment.report_faults(&judge, args, &mut decision);
        }
        if scope == Scope::Args {
            decision.not_checked = judge.not_checked(call)?;
        }
        if decision.violations.is_empty() {
            return Ok(decision);
        }
        let needs = std::mem::take(&mut assessment.needs);
        let mut repaired = None;
        if let Some(args) = call.args.as_ref().filter(|_| {
            scope.covers_args() && (tool_rules.barred.is_empty() || !scope.covers_name())
        }) {
            decision.fix = judge.fix(call, args, assessment, &mut repaired)?;
        }
        // Keys are compared as JSON, so a plan must carry them as they will be sent.
        let (goal, needs) = repaired
            .as_ref()
            .map_or((call, &needs), |(goal, needs)| (goal, needs));
        if decision.fix.is_none() && !needs.is_empty() {
            let planner = Planner {
                policy: self,
                goal,
                scope,
                cells,
                meter,
            };
            decision.next_calls = planner.plan()?;
            for tool in needs
                .iter()
                .filter_map(|need| planner.name(need, &decision.next_calls))
            {
                decision
                    .missing
                    .extend((!decision.missing.contains(&tool)).then_some(tool));
            }
        }
        Ok(decision)
    }

    /// The lossless repair of `args` by a server's own schema, unless the policy blocks it.
    pub fn repair_by(
        &self,
        schema: &ToolSchema,
        tool: &str,
        args: &Json,
        meter: &Meter,
    ) -> Result<Option<Json>, Halt> {
        let tool_rules = self.rules_for(tool);
        let roots: SmallVec<[_; 3]> = [&schema.0]
            .into_iter()
            .chain(tool_rules.schemas.iter().map(|it| &**it))
            .filter_map(Cursor::root)
            .collect();
        let (site, own) = (Site::root(&roots), roots.get(..1).unwrap_or_default());
        let faults = site.faults(own, args, meter)?;
        if !faults.iter().any(Fault::refuses) {
            return Ok(None);
        }
        Ok(Mender::new(args, meter)
            .mend(&site, own, args, faults)?
            .filter(|it| it.lossless)
            .map(|it| it.value))
    }

    /// What a call in a plan still lacks, or `None` if no further call can help it.
    pub(crate) fn needs(
        &self,
        call: &Call,
        scope: Scope,
        is_goal: bool,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<Option<Vec<Need>>, Halt> {
        let tool_rules = self.rules_for(&call.tool);
        let role = if is_goal { Role::Goal } else { Role::PlanStep };
        let assessment = Judge {
            role,
            ..Judge::new(self, &tool_rules, scope, cells, meter)
        }
        .assess(call)?;
        // While something is still lacking, supplying it may change what the checks see.
        let is_barred =
            assessment.is_barred || assessment.defies_history && assessment.needs.is_empty();
        Ok((tool_rules.barred.is_empty() && !is_barred).then_some(assessment.needs))
    }
}
