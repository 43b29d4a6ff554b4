//! What holding one call against the rules has found, before any fix or plan is looked for.

use crate::{
    call::Call,
    decision::{Decision, MAX_LISTED, Outlook, Stage, Violation},
    expr::UNKNOWN_WORD,
    json::{Json, Path, Text},
    schema::{Fault, Site},
    state::Hold,
};

/// Something that a call lacks and another call could supply.
#[derive(Clone)]
pub(super) enum Need {
    /// The `before` rule at this position, and the part that breaks it, unless the call itself does.
    Prerequisite(usize, Option<Box<Call>>),
    /// The fact at this position, for this key.
    Fact(usize, Vec<Json>),
}

impl Need {
    /// Whether both are one prerequisite of one part.
    pub(super) fn is(&self, other: &Need) -> bool {
        match (self, other) {
            (
                Need::Prerequisite(rule, Some(part)),
                Need::Prerequisite(other_rule, Some(other_part)),
            ) => rule == other_rule && part.args == other_part.args,
            _ => false,
        }
    }

    /// The position of the rule that is not satisfied.
    pub(super) fn rule(&self) -> usize {
        let (Need::Prerequisite(position, _) | Need::Fact(position, _)) = self;
        *position
    }
}

/// New values for some arguments, which a rule asks for.
pub(super) struct Remedy {
    pub(super) rule: Text,
    pub(super) values: Vec<(Path, Json)>,
}

/// All that the rules hold against one call, and what could be done about it.
#[derive(Default)]
pub(super) struct Assessment<'a> {
    /// All but the schema faults, which are put into words only if someone will read them.
    pub(super) decision: Decision,
    pub(super) faults: Vec<Fault<'a>>,
    pub(super) needs: Vec<Need>,
    /// The changes that failed checks and budgets ask for.
    pub(super) remedies: Vec<Remedy>,
    /// No plan can be offered for the call.
    pub(super) is_barred: bool,
    /// A check with no fix fails on what is already known.
    pub(super) defies_history: bool,
    /// Why a prerequisite cannot be supplied until a running call has ended.
    pub(super) not_yet: Option<Text>,
    /// What running calls keep the rules from reading.
    holds: Vec<Hold>,
    /// Some violation would stand even if every running call had ended.
    has_lasting_violation: bool,
}

/// What a planner needs to know of an assessment.
#[derive(Clone)]
pub(super) struct Prospects {
    pub(super) needs: Vec<Need>,
    /// No further call can help.
    pub(super) is_hopeless: bool,
    pub(super) not_yet: Option<Text>,
}

impl<'a> Assessment<'a> {
    /// Takes out what a planner needs.
    pub(super) fn take_prospects(&mut self) -> Prospects {
        // While something is still lacking, supplying it may change what the checks see.
        let is_defied = self.defies_history && self.needs.is_empty();
        Prospects {
            needs: std::mem::take(&mut self.needs),
            is_hopeless: self.is_barred || is_defied,
            not_yet: self.not_yet.take(),
        }
    }

    /// Whether a schema has found a fault that refuses the call.
    pub(super) fn schemas_refuse(&self) -> bool {
        self.faults.iter().any(Fault::refuses)
    }

    /// What the call could wait for. Empty unless that is the only reason to refuse it.
    pub(super) fn awaited(&self) -> &[Hold] {
        if self.has_lasting_violation || self.schemas_refuse() {
            &[]
        } else {
            &self.holds
        }
    }

    /// Refuses the call, whatever the running calls come to.
    pub(super) fn refuse(&mut self, violation: Violation, outlook: Outlook) {
        self.has_lasting_violation = true;
        self.list(violation, outlook);
    }

    /// Refuses the call for as long as running calls keep `holds`.
    pub(super) fn hold_back(
        &mut self,
        violation: Violation,
        holds: impl IntoIterator<Item = Hold>,
    ) {
        self.holds.extend(holds);
        self.list(violation, Outlook::Later);
    }

    fn list(&mut self, violation: Violation, outlook: Outlook) {
        self.decision.outlook = self.decision.outlook.max(outlook);
        // One place is kept for a schema's violation.
        if self.decision.violations.len() < MAX_LISTED - 1 {
            self.decision.violations.push(violation);
        } else {
            self.decision.more_violations += 1;
        }
    }

    /// Refuses under a rule that would have to read a word which is not known.
    pub(super) fn refuse_unknown_word(&mut self, rule: &Text, stage: Stage) {
        self.refuse(
            Violation::new(rule, stage, UNKNOWN_WORD),
            Outlook::Correctable,
        );
    }

    /// Notes that the prerequisites that are missing are those of `part`.
    pub(super) fn attribute_needs_to(&mut self, part: &Call) {
        for need in &mut self.needs {
            if let Need::Prerequisite(_, needy) = need {
                *needy = Some(Box::new(part.clone()));
            }
        }
    }

    /// Turns its faults into violations. That is for a part, whose arguments no fix can change.
    pub(super) fn put_faults_into_words(&mut self, site: &Site<'a>, args: &Json) {
        self.has_lasting_violation |= self.schemas_refuse();
        self.is_barred |= self.schemas_refuse();
        let mut decision = std::mem::take(&mut self.decision);
        self.report_faults(site, args, &mut decision);
        self.decision = decision;
        self.faults.clear();
    }

    /// Adds what was found of a part, which `name` gives in words. It has no faults.
    pub(super) fn absorb(&mut self, mut of_part: Assessment, name: impl Fn() -> Text) {
        let Decision {
            violations,
            warnings,
            approvals,
            ..
        } = &mut of_part.decision;
        for violation in violations.iter_mut().chain(warnings).chain(approvals) {
            violation.part = Some(name());
        }
        self.merge(of_part);
    }

    /// Adds all of `other` but its faults. What both say is said once.
    pub(super) fn merge(&mut self, other: Assessment) {
        let Assessment { decision, .. } = other;
        for violation in decision.violations {
            if !self.decision.violations.contains(&violation) {
                self.list(violation, decision.outlook);
            }
        }
        self.decision.more_violations += decision.more_violations;
        let lists = [
            (&mut self.decision.warnings, decision.warnings),
            (&mut self.decision.approvals, decision.approvals),
        ];
        for (own, others) in lists {
            for violation in others {
                if !own.contains(&violation) {
                    own.push(violation);
                }
            }
        }
        for position in decision.applied {
            if !self.decision.applied.contains(&position) {
                self.decision.applied.push(position);
            }
        }
        for rule in decision.not_checked {
            if !self.decision.not_checked.contains(&rule) {
                self.decision.not_checked.push(rule);
            }
        }
        self.needs.extend(other.needs);
        self.holds.extend(other.holds);
        self.is_barred |= other.is_barred;
        self.defies_history |= other.defies_history;
        self.has_lasting_violation |= other.has_lasting_violation;
        self.not_yet = self.not_yet.take().or(other.not_yet);
    }

    /// Puts the schemas' violations after those of the name and before all others.
    pub(super) fn report_faults(&self, site: &Site<'a>, args: &Json, decision: &mut Decision) {
        let about_name = decision
            .violations
            .iter()
            .take_while(|violation| violation.stage == Stage::Name)
            .count();
        let later = decision.violations.split_off(about_name);
        for fault in &self.faults {
            fault.report(site, args, decision);
        }
        // Violations of other rules are never crowded out.
        let room = MAX_LISTED.saturating_sub(later.len()).max(1);
        decision.more_violations += decision.violations.len().saturating_sub(room);
        decision.violations.truncate(room);
        decision.violations.extend(later);
    }
}
