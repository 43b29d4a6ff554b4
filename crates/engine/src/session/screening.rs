//! Holding the outcome of a call against the rules for results.

use std::sync::Arc;

use crate::{
    call::{Call, Form, Outcome},
    decision::{Decision, Stage, Violation},
    expr::{Evaluator, Expr, Stop, Template},
    json::{Json, Text},
    meter::{Halt, Meter},
    policy::Policy,
    results::{Hider, ResultAction, ResultRule, mark_of},
    rules::{Ending, RuleId},
};

const WOULD_HIDE: &str = "would hide a part of the result";

/// The rules for the results of one tool, or of any.
pub struct Screen<'p> {
    policy: &'p Policy,
    rules: Vec<Arc<ResultRule>>,
}

/// What the rules make of a result.
pub struct Screening {
    /// For history and recordings.
    pub outcome: Outcome,
    /// What the caller may see, or else why it is withheld.
    pub shown: Result<Json, Violation>,
    /// The same as a decision, with a violation for each rule that had to act.
    pub decision: Decision,
}

impl Policy {
    /// The rules for the results of `tool`, if it has any.
    pub fn screen_for(&self, tool: &str) -> Option<Screen<'_>> {
        if self.result_rules.is_empty() {
            return None;
        }
        self.screen_of(&self.rules_for(tool).results)
    }

    /// The rules of all tools together, for a result whose call is not known.
    pub fn screen_for_any(&self) -> Option<Screen<'_>> {
        self.screen_of(&self.result_rules)
    }

    fn screen_of(&self, rules: &[Arc<ResultRule>]) -> Option<Screen<'_>> {
        if rules.is_empty() {
            return None;
        }
        Some(Screen {
            policy: self,
            rules: rules.to_vec(),
        })
    }
}

fn violation(rule: &RuleId, what: &str) -> Violation {
    Violation::new(
        &rule.name,
        Stage::Args,
        format!("Rule '{}' {what}", rule.name),
    )
}

impl Screen<'_> {
    /// `value` without what is to be hidden, where it is no result but may quote one.
    pub fn hide(&self, value: &Json, form: Form, meter: &Meter) -> Result<Json, Halt> {
        Hider::new(&self.rules, meter).hide(value, form)
    }

    /// The decision on a `value` that was screened when it was delivered. No `assert` can judge what
    /// is left of it, but a rule that came later may find more to hide.
    pub fn review(&self, value: Option<&Json>, meter: &Meter) -> Result<Decision, Halt> {
        let mut decision = Decision::default();
        decision
            .applied
            .extend(self.rules.iter().map(|rule| rule.id.position));
        if let Some(value) = value {
            let mut hider = Hider::new(&self.rules, meter);
            hider.hide(value, Form::Value)?;
            let text = value.to_text();
            let new_rules = hider
                .changed_by
                .iter()
                .filter(|rule| !text.contains(&mark_of(rule)));
            decision
                .violations
                .extend(new_rules.map(|rule| violation(rule, WOULD_HIDE)));
        }
        Ok(decision)
    }

    /// Screens the `whole` result of `call`, which the host has read as `outcome`. Without the call,
    /// no `assert` can hold.
    pub fn screen(
        &self,
        call: Option<&Call>,
        outcome: &Outcome,
        whole: &Json,
        form: Form,
        meter: &Meter,
    ) -> Result<Screening, Halt> {
        let ending = match (call, outcome) {
            (Some(call), _) => self.policy.ending(call, outcome, meter)?,
            (None, Outcome::Failed) => Ending::Failed,
            (None, _) => Ending::Unknown,
        };
        let mut decision = Decision::default();
        let has_failed = matches!(ending, Ending::Failed);
        for rule in &self.rules {
            if let ResultAction::Assert { condition, message } = &rule.action {
                if has_failed {
                    continue;
                }
                let breach =
                    self.breach(&rule.id, condition, message.as_ref(), call, outcome, meter)?;
                decision.violations.extend(breach);
            }
            decision.applied.push(rule.id.position);
        }

        let mut hider = Hider::new(&self.rules, meter);
        let hidden = hider.hide(whole, form)?;
        let unreadable = hider.thwarted.map(|rule| {
            violation(
                rule,
                "cannot read a part of the result that may hold what it hides",
            )
        });
        decision.violations.extend(unreadable);
        let shown = decision.violations.first().cloned().map_or(Ok(hidden), Err);
        let changes = hider
            .changed_by
            .iter()
            .map(|rule| violation(rule, WOULD_HIDE));
        decision.violations.extend(changes);

        let outcome = match (call, &ending) {
            _ if decision.violations.is_empty() => outcome.clone(),
            (Some(call), Ending::Succeeded(_)) => Outcome::Screened {
                value: shown.as_ref().ok().and_then(|shown| value_in(shown, form)),
                judged_by: self.policy.rules_for(&call.tool).failed_when_fingerprint(),
            },
            (_, Ending::Failed) => Outcome::Failed,
            _ => Outcome::Unknown,
        };
        Ok(Screening {
            outcome,
            shown,
            decision,
        })
    }

    /// The violation of an `assert`, unless it holds.
    fn breach(
        &self,
        rule: &RuleId,
        condition: &Expr,
        message: Option<&Template>,
        call: Option<&Call>,
        outcome: &Outcome,
        meter: &Meter,
    ) -> Result<Option<Violation>, Halt> {
        let (Some(call), Outcome::Returned(Some(value))) = (call, outcome) else {
            return Ok(Some(violation(
                rule,
                "cannot judge a result whose value or call is not known",
            )));
        };
        let result = value.decoded();
        if holds(condition, call, &result, meter)? {
            return Ok(None);
        }
        let mut breach = violation(rule, &format!("requires {}", condition.source));
        if let Some(message) = message
            && let Some(text) = self.render(message, call, &result, meter)?
        {
            breach.message = text;
        }
        Ok(Some(breach))
    }

    /// A message may quote the result, so it sees only what is not hidden.
    fn render(
        &self,
        message: &Template,
        call: &Call,
        result: &Json,
        meter: &Meter,
    ) -> Result<Option<Text>, Halt> {
        let hidden = self.hide(result, Form::Value, meter)?;
        let mut evaluator = Evaluator::new(call, meter);
        evaluator.result = Some(&hidden);
        match message.render(&mut evaluator) {
            Err(Stop::Halt(halt)) => Err(halt),
            rendered => Ok(rendered.ok()),
        }
    }
}

/// Where a result may be a wrapper, the condition must hold of one reading and be false of neither.
fn holds(condition: &Expr, call: &Call, result: &Json, meter: &Meter) -> Result<bool, Halt> {
    let mut has_held = false;
    for reading in result.inside_result().iter().chain([result]) {
        let mut evaluator = Evaluator::new(call, meter);
        evaluator.result = Some(reading);
        match evaluator.holds(condition) {
            Ok(true) => has_held = true,
            Ok(false) => return Ok(false),
            Err(Stop::Halt(halt)) => return Err(halt),
            Err(_) => {}
        }
    }
    Ok(has_held)
}

fn value_in(shown: &Json, form: Form) -> Option<Json> {
    let outcome = match form {
        Form::Value => Outcome::from_any_shape(Some(shown.clone())),
        Form::Envelope | Form::Message => Outcome::from_mcp(shown),
    };
    match outcome {
        Outcome::Returned(value) => value,
        _ => None,
    }
}
