//! `next_calls`: the calls to make first, found by trying them out on a copy of the history.

use super::{
    assessment::{Need, Prospects},
    fix,
    judge::{Judge, Purpose},
    steps,
};
use crate::{
    call::Call,
    decision::{NextCall, Scope},
    json::Text,
    lines::PastPart,
    meter::{Halt, Meter},
    part::is_part_name,
    policy::Policy,
    rules::{Ending, RuleKind},
    state::{Cells, Draft},
    tool_rules::ToolRules,
};

const MAX_STEPS: usize = 32;
const MAX_TRIES: usize = 1024;
/// A step may have to be repeated after another resets it, but more often than this is a loop.
const MAX_REPEATS: usize = 2;

/// History as it would be after some steps.
#[derive(Clone)]
struct Future<'a> {
    cells: Draft<'a>,
    steps: Vec<NextCall>,
}

/// Looks for calls after which `goal` would lack nothing.
pub(super) struct Planner<'a> {
    policy: &'a Policy,
    goal: &'a Call,
    scope: Scope,
    cells: &'a dyn Cells,
    meter: &'a Meter<'a>,
    /// Why some way was closed only for as long as a call is running.
    pub(super) not_yet: Option<Text>,
}

/// The state of one search.
struct Search {
    tries_left: usize,
    last_need_first: bool,
    /// The steps that are waiting for their own prerequisites.
    waiting: Vec<NextCall>,
}

impl Search {
    /// Whether `step` may be tried after those of `future`.
    fn allows(&self, step: &NextCall, future: &Future) -> bool {
        let repeats = future.steps.iter().filter(|taken| *taken == step).count();
        !self.waiting.contains(step)
            && repeats <= MAX_REPEATS
            && self.tries_left > 0
            && future.steps.len() + self.waiting.len() < MAX_STEPS
    }
}

impl<'a> Planner<'a> {
    /// A planner that starts from the history in `cells`.
    pub(super) fn new(
        policy: &'a Policy,
        goal: &'a Call,
        scope: Scope,
        cells: &'a dyn Cells,
        meter: &'a Meter<'a>,
    ) -> Self {
        Planner {
            policy,
            goal,
            scope,
            cells,
            meter,
            not_yet: None,
        }
    }

    /// The calls to make first. Empty where no further calls can help, or none can yet.
    ///
    /// `known` are the goal's prospects at present, where they need not be worked out again.
    pub(super) fn plan(&mut self, known: Option<Prospects>) -> Result<Vec<NextCall>, Halt> {
        let needs = match known {
            Some(known) => self.open_needs(known, &self.policy.rules_for(&self.goal.tool)),
            None => self.needs(self.goal, Purpose::Goal, &self.present())?,
        };
        let Some(needs) = needs else {
            return Ok(Vec::new());
        };
        // One prerequisite can void or bar another, and then the other order may work.
        for last_need_first in [false, true] {
            let mut search = Search {
                tries_left: MAX_TRIES,
                last_need_first,
                waiting: Vec::new(),
            };
            if let Some(future) = self.supply(
                &needs,
                self.goal,
                Purpose::Goal,
                self.present(),
                &mut search,
            )? {
                return self.shorten(future.steps);
            }
        }
        Ok(Vec::new())
    }

    /// The tool to name for a need: the one that the plan calls, else the first that the policy
    /// lists.
    pub(super) fn tool_for(&self, need: &Need, plan: &[NextCall]) -> Option<Text> {
        let tools = match &self.policy.rules.get(need.rule())?.kind {
            RuleKind::Before(before) => before.first.tools(),
            RuleKind::Fact(fact) => fact.from.clone(),
            _ => return None,
        };
        let planned = tools
            .0
            .iter()
            .find(|tool| plan.iter().any(|step| step.tool == **tool));
        planned.or(tools.0.first()).cloned()
    }

    fn present(&self) -> Future<'a> {
        Future {
            cells: Draft::new(self.cells),
            steps: Vec::new(),
        }
    }

    fn as_call(&self, step: &NextCall) -> Call {
        Call {
            tool: step.tool.clone(),
            ..self.goal.with_args(step.args.clone())
        }
    }

    /// What a call still lacks in `future`, or `None` if no further call can help it.
    fn needs(
        &mut self,
        call: &Call,
        purpose: Purpose,
        future: &Future,
    ) -> Result<Option<Vec<Need>>, Halt> {
        let tool_rules = self.policy.rules_for(&call.tool);
        let mut found = Judge::new(
            self.policy,
            &tool_rules,
            self.scope,
            purpose,
            &future.cells,
            self.meter,
        )
        .assess(call)?;
        Ok(self.open_needs(found.take_prospects(), &tool_rules))
    }

    fn open_needs(&mut self, prospects: Prospects, tool_rules: &ToolRules) -> Option<Vec<Need>> {
        if prospects.not_yet.is_some() {
            self.not_yet = prospects.not_yet;
            return None;
        }
        if prospects.is_hopeless || !tool_rules.barred.is_empty() {
            return None;
        }
        Some(prospects.needs)
    }

    /// Extends `future` until `call` lacks nothing.
    fn prepare(
        &mut self,
        call: &Call,
        purpose: Purpose,
        future: Future<'a>,
        search: &mut Search,
    ) -> Result<Option<Future<'a>>, Halt> {
        match self.needs(call, purpose, &future)? {
            Some(needs) => self.supply(&needs, call, purpose, future, search),
            None => Ok(None),
        }
    }

    /// The same, where `needs` are what `call` lacks in `future`.
    fn supply(
        &mut self,
        needs: &[Need],
        call: &Call,
        purpose: Purpose,
        future: Future<'a>,
        search: &mut Search,
    ) -> Result<Option<Future<'a>>, Halt> {
        let need = if search.last_need_first {
            needs.last()
        } else {
            needs.first()
        };
        let Some(need) = need else {
            return Ok(Some(future));
        };
        for step in self.options(call, need)? {
            if !search.allows(&step, &future) {
                continue;
            }
            search.tries_left -= 1;
            search.waiting.push(step.clone());
            let prepared = self.prepare(
                &self.as_call(&step),
                Purpose::PlanStep,
                future.clone(),
                search,
            )?;
            search.waiting.pop();
            let Some(mut next) = prepared else { continue };
            self.take(step, &mut next)?;
            // If the goal's own line undoes the step, no further step can help.
            if let Need::Prerequisite(_, Some(_)) = need
                && self
                    .needs(call, purpose, &next)?
                    .is_some_and(|left| left.iter().any(|other| other.is(need)))
            {
                continue;
            }
            if let Some(done) = self.prepare(call, purpose, next, search)? {
                return Ok(Some(done));
            }
        }
        Ok(None)
    }

    /// The calls of which any one would meet `need`.
    fn options(&self, call: &Call, need: &Need) -> Result<Vec<NextCall>, Halt> {
        let Some(rule) = self.policy.rules.get(need.rule()) else {
            return Ok(Vec::new());
        };
        let named = match (&rule.kind, need) {
            (RuleKind::Fact(fact), Need::Fact(_, key)) => fact.lookups(key),
            (RuleKind::Before(before), Need::Prerequisite(_, part)) => {
                before.options(rule.planned_view(part.as_deref().unwrap_or(call), self.meter))
            }
            _ => Vec::new(),
        };
        let Some(lines) = &self.policy.lines else {
            return Ok(named);
        };
        let mut options = Vec::new();
        for step in named {
            if !is_part_name(&step.tool) {
                options.push(step);
                continue;
            }
            for step in steps::calls_for(&step, self.goal, lines) {
                options.push(self.with_insteads(step)?);
            }
        }
        Ok(options)
    }

    /// A command of a plan as `instead` would have it.
    fn with_insteads(&self, step: NextCall) -> Result<NextCall, Halt> {
        let tool_rules = self.policy.rules_for(&step.tool);
        let judge = Judge::new(
            self.policy,
            &tool_rules,
            Scope::ArgsAlone,
            Purpose::Real,
            self.cells,
            self.meter,
        );
        let call = self.as_call(&step);
        let fix = fix::search(&judge, &call, &step.args, judge.assess(&call)?)?.fix;
        Ok(NextCall {
            args: fix.map_or(step.args, |fix| fix.args),
            tool: step.tool,
        })
    }

    /// Adds a step to `future`, as if it had returned whatever the rules want.
    fn take(&self, step: NextCall, future: &mut Future) -> Result<(), Halt> {
        let call = self.as_call(&step);
        let tool_rules = self.policy.rules_for(&call.tool);
        let parts = self.policy.past_parts(&call, self.meter)?;
        for rule in self.policy.watchers(&tool_rules) {
            self.meter.spend(16)?;
            let view = rule.planned_view(&call, self.meter);
            let stamp = rule.hear_begin(view, parts.as_ref(), &mut future.cells)?;
            let ending_of = |part: &PastPart| Ok(part.ending(&Ending::Assumed));
            rule.hear_end(
                view,
                &stamp,
                &Ending::Assumed,
                parts.as_ref(),
                ending_of,
                &mut future.cells,
            )?;
        }
        future.steps.push(step);
        Ok(())
    }

    /// Drops the steps that later ones made needless.
    fn shorten(&mut self, mut steps: Vec<NextCall>) -> Result<Vec<NextCall>, Halt> {
        let mut position = 0;
        while position < steps.len() && steps.len() > 1 {
            let mut shorter = steps.clone();
            shorter.remove(position);
            if self.works(&shorter)? {
                steps = shorter;
            } else {
                position += 1;
            }
        }
        Ok(steps)
    }

    fn works(&mut self, steps: &[NextCall]) -> Result<bool, Halt> {
        let lacks_nothing = |needs: Option<Vec<Need>>| needs.is_some_and(|needs| needs.is_empty());
        let mut future = self.present();
        for step in steps {
            if !lacks_nothing(self.needs(&self.as_call(step), Purpose::PlanStep, &future)?) {
                return Ok(false);
            }
            self.take(step.clone(), &mut future)?;
        }
        Ok(lacks_nothing(self.needs(
            self.goal,
            Purpose::Goal,
            &future,
        )?))
    }
}
