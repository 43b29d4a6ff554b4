//! Holding a call against one history rule, and what comes of a breach: a refusal, a question or a
//! warning.

use super::{
    assessment::{Assessment, Need, Remedy},
    judge::{Judge, Purpose},
};
use crate::{
    call::Call,
    decision::{Outlook, Stage, Violation},
    expr::UNKNOWN_WORD,
    json::{Json, display_path},
    meter::Halt,
    names::brief,
    repair::round_down,
    rules::{Breach, CallView, Pick, Reaction, Rule, RuleKind},
    schema::Site,
};

/// A message names this many values that have no origin, and counts the rest.
const MAX_NAMED_VALUES: usize = 10;

impl Judge<'_> {
    /// Holds the call against the history rule at `position`.
    pub(super) fn judge_history(
        &self,
        position: usize,
        rule: &Rule,
        call: &Call,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        let Some(restricted) = rule.restricted() else {
            return Ok(());
        };
        let view = CallView {
            is_planned: self.purpose == Purpose::PlanStep,
            ..rule.view(call, self.meter)
        };
        let breach = match restricted.pick_hoping(view, Pick::No)? {
            Pick::No => return Ok(()),
            Pick::Doubt(cause) => Some(Breach::Evaluation(cause)),
            Pick::Yes => rule.judge(view, self.cells)?,
        };
        found.decision.applied.push(rule.id.position);
        let overlooks_path = call.has_unknown_path() && !restricted.uses_under();
        match (breach, rule.reaction) {
            (None, _) => {}
            (Some(Breach::Evaluation(_) | Breach::LacksArgument(_)), _) if overlooks_path => {}
            (Some(breach), Reaction::Warn) => {
                // It has no say in fixes and plans.
                let mut aside = Assessment::default();
                self.refuse_breach(breach, position, rule, call, &mut aside)?;
                found.decision.warnings.extend(aside.decision.violations);
            }
            (Some(Breach::Untraced { field, values, .. }), Reaction::Ask) => {
                let question = self.untraced(rule, call, &field, &values)?;
                found.decision.approvals.push(question);
            }
            (Some(breach), _) => self.refuse_breach(breach, position, rule, call, found)?,
        }
        Ok(())
    }

    /// The violation of an origin, whose `field` has `values` that no source vouches for.
    fn untraced(
        &self,
        rule: &Rule,
        call: &Call,
        field: &str,
        values: &[Json],
    ) -> Result<Violation, Halt> {
        let named = values.iter().take(MAX_NAMED_VALUES);
        let named: Vec<_> = named.map(|value| brief(&value.to_text())).collect();
        let mut demand = format!("finds no trusted source for {}", named.join(", "));
        if values.len() > named.len() {
            demand += &format!(" and {} more", values.len() - named.len());
        }
        let violation = rule.violation(call, self.meter, &format!("{demand} in `{field}`"))?;
        Ok(violation.at(field, values.first()))
    }

    fn refuse_breach(
        &self,
        breach: Breach,
        position: usize,
        rule: &Rule,
        call: &Call,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        let id = &rule.id.name;
        match breach {
            Breach::Missing { is_resetting, hint } => {
                let RuleKind::Before(before) = &rule.kind else {
                    return Err(Halt::Store);
                };
                found.is_barred |= !before.suggests;
                found.needs.push(Need::Prerequisite(position, None));
                if is_resetting {
                    found.not_yet = Some(before.why_not_yet().into());
                }
                let mut violation = rule.violation(call, self.meter, &before.demand(&call.tool))?;
                violation.hint = hint;
                found.refuse(violation, Outlook::Correctable);
            }
            Breach::Evaluation(cause) if *cause == *UNKNOWN_WORD => {
                found.refuse_unknown_word(id, Stage::Sequence);
            }
            Breach::LacksArgument(_) if call.part.is_some() => {
                found.refuse_unknown_word(id, Stage::Sequence);
            }
            Breach::Evaluation(cause) => found.refuse(
                Violation::evaluation(id, Stage::Sequence, &cause),
                Outlook::Correctable,
            ),
            Breach::Untraced {
                field,
                values,
                hint,
            } => {
                // Nobody knows what a plan's calls will return, so none can promise the value.
                found.is_barred = true;
                let mut violation = self.untraced(rule, call, &field, &values)?;
                violation.hint = Some(hint);
                found.refuse(violation, Outlook::Correctable);
            }
            Breach::NoObject(field) => {
                found.is_barred = true;
                let message = format!("Rule '{id}' expects an object on the way to `{field}`");
                let violation = Violation::new(id, Stage::Sequence, message).at(&field, None);
                found.refuse(violation, Outlook::Correctable);
            }
            Breach::LacksContext(field) => {
                let message =
                    format!("Rule '{id}' needs `context.{field}`, which the host did not give");
                found.is_barred = true;
                found.refuse(Violation::new(id, Stage::Sequence, message), Outlook::Never);
            }
            Breach::LacksArgument(path) => {
                let name = display_path(&path);
                let message = if path.is_empty() {
                    format!("Rule '{id}' needs the call's arguments")
                } else {
                    format!("Rule '{id}' needs the argument `{name}`")
                };
                let violation = Violation::new(id, Stage::Sequence, message).at(&name, None);
                found.refuse(violation, Outlook::Correctable);
            }
            Breach::Refused {
                message,
                outlook,
                clamp,
                retry_after,
            } => {
                found.is_barred |=
                    outlook != Outlook::Correctable || self.purpose == Purpose::PlanStep;
                if let Some((path, left)) = clamp {
                    let left = round_down(&Site::root(&self.roots).at(&path), left);
                    if !left.is_zero() {
                        found.remedies.push(Remedy {
                            rule: id.clone(),
                            values: vec![(path, left.into())],
                        });
                    }
                }
                let mut violation = rule.violation(call, self.meter, &message)?;
                violation.retry_after = retry_after;
                found.refuse(violation, outlook);
            }
        }
        Ok(())
    }
}
