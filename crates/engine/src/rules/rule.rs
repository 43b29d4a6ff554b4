//! A history rule of any kind. Each question that every kind must answer is a method here.

use jiff::SignedDuration;

use super::{
    before::Before,
    calls::Calls,
    fact::Fact,
    limit::Limit,
    never_after::NeverAfter,
    obligation::{After, Require},
    origins::{Origin, TrustedResults},
    selector::Selector,
    watch::{Breach, CallView, RuleId, Watcher, without_history},
};
use crate::{
    call::Call,
    decision::{Stage, Violation},
    expr::{Evaluator, Template},
    json::Text,
    meter::{Halt, Meter},
    state::Cells,
    tools::ToolSet,
};

/// A rule that keeps cells. Facts, `calls(…)` and sources are such rules too, though they have no id.
pub(crate) struct Rule {
    pub(crate) id: RuleId,
    pub(crate) message: Option<Template>,
    pub(crate) reaction: Reaction,
    /// Names the rule's cells. It ignores the id, the message, the maximum and the place in the
    /// file, so editing those keeps the cells.
    pub(crate) fingerprint: u64,
    /// The tools and the parts whose calls it must hear of.
    pub(crate) watched: ToolSet,
    /// The tools whose calls may have such a part.
    pub(crate) carriers: ToolSet,
    pub(crate) kind: RuleKind,
}

/// What happens to a call that breaks a history rule.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Reaction {
    #[default]
    Refuse,
    /// The call runs, and the breach is reported.
    Warn,
    /// The call runs if a person agrees.
    Ask,
}

/// What a history rule does.
pub(crate) enum RuleKind {
    Before(Before),
    NeverAfter(NeverAfter),
    Limit(Limit),
    Require(Require),
    After(After),
    Fact(Fact),
    Calls(Calls),
    Origin(Origin),
    TrustedResults(TrustedResults),
}

impl Rule {
    /// The part that hears of calls.
    pub(crate) fn watcher(&self) -> &dyn Watcher {
        match &self.kind {
            RuleKind::Before(before) => before,
            RuleKind::NeverAfter(never_after) => never_after,
            RuleKind::Limit(limit) => limit,
            RuleKind::Require(require) => require,
            RuleKind::After(after) => after,
            RuleKind::Fact(fact) => fact,
            RuleKind::Calls(calls) => calls,
            RuleKind::Origin(origin) => origin,
            RuleKind::TrustedResults(results) => results,
        }
    }

    /// The calls that the rule can refuse.
    pub(crate) fn restricted(&self) -> Option<&Selector> {
        match &self.kind {
            RuleKind::Before(before) => Some(&before.then),
            RuleKind::NeverAfter(never_after) => Some(&never_after.forbidden),
            RuleKind::Limit(limit) => Some(&limit.counted),
            RuleKind::Origin(origin) => Some(&origin.tools),
            RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Fact(_)
            | RuleKind::Calls(_)
            | RuleKind::TrustedResults(_) => None,
        }
    }

    /// Judges a call that [`Rule::restricted`] picks.
    pub(crate) fn judge(&self, view: CallView, cells: &dyn Cells) -> Result<Option<Breach>, Halt> {
        match &self.kind {
            RuleKind::Before(before) => before.judge(view, cells),
            RuleKind::NeverAfter(never_after) => never_after.judge(view, cells),
            RuleKind::Limit(limit) => limit.judge(view, cells),
            RuleKind::Origin(origin) => origin.judge(view, cells),
            RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Fact(_)
            | RuleKind::Calls(_)
            | RuleKind::TrustedResults(_) => Ok(None),
        }
    }

    /// For a rule that is judged at the end: how many calls it lacks, and what it demands.
    pub(crate) fn obligation(&self, cells: &dyn Cells) -> Result<Option<(u64, String)>, Halt> {
        Ok(match &self.kind {
            RuleKind::Require(require) => {
                let is_met = Require::is_met(self.fingerprint, cells)?;
                Some((u64::from(!is_met), require.demand()))
            }
            RuleKind::After(after) => {
                After::unmet(self.fingerprint, cells)?.map(|unmet| (unmet, after.demand()))
            }
            RuleKind::Before(_)
            | RuleKind::NeverAfter(_)
            | RuleKind::Limit(_)
            | RuleKind::Fact(_)
            | RuleKind::Calls(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => None,
        })
    }

    /// How far back the rule looks, if not to the conversation's start.
    pub(crate) fn window(&self) -> Option<SignedDuration> {
        match &self.kind {
            RuleKind::Before(before) => before.validity.window,
            RuleKind::Fact(fact) => fact.validity.window,
            RuleKind::Limit(limit) => limit.window,
            RuleKind::NeverAfter(_)
            | RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Calls(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => None,
        }
    }

    /// Whether it could let through what it should stop, if it had missed an earlier call.
    pub(crate) fn needs_every_call(&self) -> bool {
        match &self.kind {
            RuleKind::NeverAfter(_) | RuleKind::Limit(_) => self.reaction != Reaction::Warn,
            RuleKind::Calls(_) => true,
            RuleKind::Before(_)
            | RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Fact(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => false,
        }
    }

    /// The tools whose calls it must hear of, for their own sake or for that of their parts.
    pub(crate) fn heard_tools(&self) -> impl Iterator<Item = &Text> {
        self.watched.0.iter().chain(&self.carriers.0)
    }

    pub(crate) fn hears_of(&self, tool: &str) -> bool {
        self.watched.contains(tool) || self.carriers.contains(tool)
    }

    /// Whether a call to `tool` can void what the rule has learned.
    pub(crate) fn is_voided_by(&self, tool: &str) -> bool {
        let may_be = |tools: &ToolSet| {
            tools.contains(tool) || (tools.names_parts() && self.carriers.contains(tool))
        };
        match &self.kind {
            RuleKind::Before(before) => may_be(&before.validity.reset_by.tools()),
            RuleKind::Fact(fact) => {
                may_be(&fact.validity.reset_by.tools()) || may_be(&fact.updated_by)
            }
            RuleKind::NeverAfter(_)
            | RuleKind::Limit(_)
            | RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Calls(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => false,
        }
    }

    /// Whether a call to `tool` replaces what the rule has learned from earlier ones.
    pub(crate) fn takes_latest_answer_of(&self, tool: &str) -> bool {
        match &self.kind {
            RuleKind::Before(before) => {
                before.returned.is_some() && before.first.tools().contains(tool)
            }
            RuleKind::Fact(fact) => fact.from.contains(tool),
            RuleKind::NeverAfter(_)
            | RuleKind::Limit(_)
            | RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Calls(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => false,
        }
    }

    /// Whether an earlier call that has no time is taken to have been made now. That lets a charge
    /// pass in the end, but it must never prove that something was recent.
    pub(crate) fn dates_undated_calls(&self) -> bool {
        match &self.kind {
            RuleKind::Limit(_) => true,
            RuleKind::Before(_)
            | RuleKind::NeverAfter(_)
            | RuleKind::Require(_)
            | RuleKind::After(_)
            | RuleKind::Fact(_)
            | RuleKind::Calls(_)
            | RuleKind::Origin(_)
            | RuleKind::TrustedResults(_) => false,
        }
    }

    /// Whether its cells belong to no conversation.
    pub(crate) fn is_global(&self) -> bool {
        matches!(&self.kind, RuleKind::Limit(limit) if limit.global)
    }

    /// A real call as this rule sees it.
    pub(crate) fn view<'a>(&self, call: &'a Call, meter: &'a Meter<'a>) -> CallView<'a> {
        CallView::new(call, self.fingerprint, meter)
    }

    /// A step of a plan as this rule sees it.
    pub(crate) fn planned_view<'a>(&self, call: &'a Call, meter: &'a Meter<'a>) -> CallView<'a> {
        CallView {
            is_planned: true,
            ..self.view(call, meter)
        }
    }

    /// A violation in the policy's own words if they can be written, else in ours, which end in
    /// `demand`.
    pub(crate) fn violation(
        &self,
        call: &Call,
        meter: &Meter,
        demand: &str,
    ) -> Result<Violation, Halt> {
        if let Some(template) = &self.message
            && let Ok(message) = without_history(template.render(&mut Evaluator::new(call, meter)))?
        {
            return Ok(Violation::new(&self.id.name, Stage::Sequence, message));
        }
        let message = ["Rule '", &self.id.name, "' ", demand].concat();
        Ok(Violation::new(&self.id.name, Stage::Sequence, message))
    }
}
