//! The evaluator: judge a call, then look for arguments or earlier calls that would get it allowed.
//!
//! Deciding changes nothing. Whatever it offers, a fix or a plan, has been judged by the same code
//! that judges real calls.

mod assessment;
mod breaches;
mod fix;
mod judge;
mod parts;
mod places;
mod plan;
mod rehearsal;
mod steps;

use assessment::{Need, Prospects};
use judge::{Judge, Purpose};
use plan::Planner;
use smallvec::SmallVec;

use crate::{
    call::Call,
    decision::{Decision, Outlook, Scope, Stage, Wait},
    json::Json,
    meter::{Halt, Meter},
    names::brief,
    policy::Policy,
    repair::Mender,
    schema::{Cursor, Document, Fault, Site, ToolSchema},
    state::Cells,
};

impl Policy {
    /// Decides `call` by the rules in `scope`, after the history in `cells`.
    pub fn decide(
        &self,
        call: &Call,
        scope: Scope,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<Decision, Halt> {
        self.decide_knowing(None, call, scope, cells, meter)
    }

    /// Like [`Policy::decide`], where the tool's own schema may be known.
    pub(crate) fn decide_knowing(
        &self,
        tool_schema: Option<&ToolSchema>,
        call: &Call,
        scope: Scope,
        cells: &dyn Cells,
        meter: &Meter,
    ) -> Result<Decision, Halt> {
        let mut tool_rules = self.rules_for(&call.tool);
        // Any policy that restricts something wants an object, also of a tool that has no schema.
        let is_no_object = call
            .args
            .as_ref()
            .is_some_and(|args| args.as_object().is_none());
        if is_no_object
            && tool_rules
                .schemas
                .iter()
                .all(|schema| schema.is_only_for_warnings())
            && !self.ids.is_empty()
            && scope.covers_approval()
        {
            let id = format!("{}.arguments", brief(&call.tool));
            tool_rules
                .to_mut()
                .schemas
                .push(Document::bare(id.into()).into());
        }

        let mut judge = Judge::new(self, &tool_rules, scope, Purpose::Real, cells, meter);
        judge.tool_schema = tool_schema;
        let mut assessment = judge.assess(call)?;
        if scope == Scope::Args {
            let not_checked = &mut assessment.decision.not_checked;
            not_checked.splice(0..0, judge.not_checked(call)?);
        }
        // Most calls end here, and so spare the move of their decision below.
        if assessment.faults.is_empty() && assessment.decision.violations.is_empty() {
            return Ok(assessment.decision);
        }
        let mut decision = std::mem::take(&mut assessment.decision);
        if let Some(args) = &call.args
            && !assessment.faults.is_empty()
        {
            assessment.report_faults(&judge.site(), args, &mut decision);
        }
        // Its faults may all be warnings.
        if decision.violations.is_empty() {
            return Ok(decision);
        }
        if !assessment.awaited().is_empty() {
            decision.wait = Some(Wait::as_sent(assessment.awaited()));
            return Ok(decision);
        }

        let prospects = assessment.take_prospects();
        let is_barred_by_name = scope.covers_name() && !tool_rules.barred.is_empty();
        let search = match &call.args {
            Some(args) if scope.covers_args() && !is_barred_by_name => {
                fix::search(&judge, call, args, assessment)?
            }
            _ => fix::SearchResult::default(),
        };
        if search.fix.is_some() {
            decision.fix = search.fix;
            return Ok(decision);
        }
        decision.wait = search.wait;
        // Keys are compared as JSON, so a plan must carry them as they will be sent.
        let (goal, needs) = match &search.repaired {
            Some((repaired, its_needs)) => (repaired, its_needs),
            None => (call, &prospects.needs),
        };
        if needs.is_empty() {
            return Ok(decision);
        }
        // The planner judges its goal as a real call is judged, with two exceptions. It reads the facts
        // of approvals, which parts may have too, and it lacks the schema that was added above for
        // arguments that are no object. The tool's own schema only advises, and refuses nothing.
        let is_judged_alike =
            tool_rules.approvals.is_empty() && self.lines.is_none() && !is_no_object;
        let mut known = None;
        if is_judged_alike && search.repaired.is_none() {
            known = Some(prospects.clone());
        }
        add_plan(
            Planner::new(self, goal, scope, cells, meter),
            known,
            needs,
            &mut decision,
        )?;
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
        let policy_schemas = tool_rules.schemas.iter().map(|document| &**document);
        let roots: SmallVec<[_; 3]> = [&schema.0]
            .into_iter()
            .chain(policy_schemas)
            .filter_map(Cursor::root)
            .collect();
        // The server's schema finds the faults. The policy's only say what may be changed.
        let servers_root = roots.get(..1).unwrap_or_default();
        let site = Site::root(&roots);
        let faults = site.faults(servers_root, args, meter)?;
        if !faults.iter().any(Fault::refuses) {
            return Ok(None);
        }
        match Mender::new(args, meter).mend(&site, servers_root, args, faults)? {
            Some(mended) if mended.is_lossless() => Ok(Some(mended.value)),
            _ => Ok(None),
        }
    }
}

/// Says which calls are missing, and in which order to make them, or why that cannot help yet.
fn add_plan(
    mut planner: Planner,
    known: Option<Prospects>,
    needs: &[Need],
    decision: &mut Decision,
) -> Result<(), Halt> {
    decision.next_calls = planner.plan(known)?;
    for need in needs {
        if let Some(tool) = planner.tool_for(need, &decision.next_calls)
            && !decision.missing.contains(&tool)
        {
            decision.missing.push(tool);
        }
    }
    if decision.next_calls.is_empty() && planner.not_yet.is_some() {
        decision.outlook = decision.outlook.max(Outlook::Later);
        // The first violation of history is the one to explain, or else the first of all.
        let of_history = decision
            .violations
            .iter()
            .position(|violation| violation.stage == Stage::Sequence);
        if let Some(violation) = decision.violations.get_mut(of_history.unwrap_or(0)) {
            violation.hint = planner.not_yet;
        }
    }
    Ok(())
}
