//! `next_calls`: the calls to make first, found by trying them out on a copy of the history.

use crate::{
    Call, Halt, Meter, NextCall, Policy, Scope,
    json::{Json, Text},
    rules::{End, Kind},
    state::{Cells, Draft},
};

const MAX_STEPS: usize = 32;
const MAX_TRIES: usize = 1024;

/// Something that a call lacks and another call could supply.
#[derive(Clone, PartialEq)]
pub(crate) enum Need {
    /// The `before` rule at this position.
    Prerequisite(usize),
    Fact(usize, Vec<Json>),
}

/// History as it would be after some steps.
#[derive(Clone)]
struct Future<'a> {
    cells: Draft<'a>,
    steps: Vec<NextCall>,
}

pub(crate) struct Planner<'a> {
    pub(crate) policy: &'a Policy,
    pub(crate) goal: &'a Call,
    pub(crate) scope: Scope,
    pub(crate) cells: &'a dyn Cells,
    pub(crate) meter: &'a Meter<'a>,
}

/// The state of one search.
struct Search {
    tries: usize,
    last_need_first: bool,
    /// The steps that are waiting for their own prerequisites.
    waiting: Vec<NextCall>,
}

impl<'a> Planner<'a> {
    /// Empty where no further calls can help.
    pub(crate) fn plan(&self) -> Result<Vec<NextCall>, Halt> {
        // One prerequisite can void or bar another, and then the other order may work.
        for last_need_first in [false, true] {
            let mut search = Search {
                tries: MAX_TRIES,
                last_need_first,
                waiting: Vec::new(),
            };
            if let Some(future) = self.prepare(self.goal, self.present(), &mut search)? {
                return self.shorten(future.steps);
            }
        }
        Ok(Vec::new())
    }

    /// The tool to name for a need: the one that the plan calls, else the first that the policy lists.
    pub(crate) fn name(&self, need: &Need, plan: &[NextCall]) -> Option<Text> {
        let (Need::Prerequisite(position) | Need::Fact(position, _)) = need;
        let tools = match &self.policy.rules.get(*position)?.kind {
            Kind::Before(before) => before.first.tools(),
            Kind::Fact(fact) => fact.from.clone(),
            _ => return None,
        };
        tools
            .0
            .iter()
            .find(|tool| plan.iter().any(|step| step.tool == **tool))
            .or(tools.0.first())
            .cloned()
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
            args: Some(step.args.clone()),
            time: self.goal.time,
        }
    }

    /// `None` if the call is barred.
    fn needs(&self, call: &Call, future: &Future) -> Result<Option<Vec<Need>>, Halt> {
        self.policy.needs(
            call,
            self.scope,
            std::ptr::eq(call, self.goal),
            &future.cells,
            self.meter,
        )
    }

    /// Extends `future` until `call` lacks nothing.
    fn prepare(
        &self,
        call: &Call,
        future: Future<'a>,
        search: &mut Search,
    ) -> Result<Option<Future<'a>>, Halt> {
        let Some(needs) = self.needs(call, &future)? else {
            return Ok(None);
        };
        let Some(need) = (if search.last_need_first {
            needs.last()
        } else {
            needs.first()
        }) else {
            return Ok(Some(future));
        };
        for step in self.options(call, need) {
            let is_looping = search.waiting.contains(&step)
                || future.steps.iter().filter(|it| **it == step).count() > 2;
            if is_looping
                || search.tries == 0
                || future.steps.len() + search.waiting.len() >= MAX_STEPS
            {
                continue;
            }
            search.tries -= 1;
            search.waiting.push(step.clone());
            let prepared = self.prepare(&self.as_call(&step), future.clone(), search)?;
            search.waiting.pop();
            if let Some(mut next) = prepared {
                self.take(step, &mut next)?;
                if let Some(done) = self.prepare(call, next, search)? {
                    return Ok(Some(done));
                }
            }
        }
        Ok(None)
    }

    fn options(&self, call: &Call, need: &Need) -> Vec<NextCall> {
        let (Need::Prerequisite(position) | Need::Fact(position, _)) = need;
        let Some(rule) = self.policy.rules.get(*position) else {
            return Vec::new();
        };
        match (&rule.kind, need) {
            (Kind::Fact(fact), Need::Fact(_, key)) => fact.lookups(key),
            (Kind::Before(before), _) => before.options(rule.context(call, self.meter, true)),
            _ => Vec::new(),
        }
    }

    fn take(&self, step: NextCall, future: &mut Future) -> Result<(), Halt> {
        let watchers = &self.policy.rules_for(&step.tool).watchers;
        let ticket = self.policy.begin_for(
            watchers,
            &self.as_call(&step),
            &mut future.cells,
            self.meter,
            true,
        )?;
        future.steps.push(step);
        self.policy
            .settle_as(&ticket, &End::Assumed, &mut future.cells, self.meter)
    }

    /// Drops the steps that later ones made needless.
    fn shorten(&self, mut steps: Vec<NextCall>) -> Result<Vec<NextCall>, Halt> {
        let mut position = 0;
        while position < steps.len() && steps.len() > 1 {
            let mut shorter = steps.clone();
            shorter.remove(position);
            if self.works(&shorter)? {
                steps = shorter
            } else {
                position += 1
            }
        }
        Ok(steps)
    }

    fn works(&self, steps: &[NextCall]) -> Result<bool, Halt> {
        let mut future = self.present();
        for step in steps {
            if self.needs(&self.as_call(step), &future)? != Some(Vec::new()) {
                return Ok(false);
            }
            self.take(step.clone(), &mut future)?;
        }
        Ok(self.needs(self.goal, &future)? == Some(Vec::new()))
    }
}
