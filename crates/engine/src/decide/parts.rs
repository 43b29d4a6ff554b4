//! Holding each part of a call against the rules for it.

use assay_syntax::{Splice, shell::Fit, splice};

use super::{
    assessment::{Assessment, Remedy},
    judge::Judge,
    places,
    rehearsal::Rehearsal,
};
use crate::{
    call::Call,
    decision::{Outlook, Scope, Stage, Violation},
    json::Text,
    lines::{Lines, Reading, SHELL_RULE, Unfolded},
    meter::Halt,
    names::brief,
    part::Naming,
    rules::{Instead, Reaction, RuleKind},
    state::Cells,
    tool_rules::ToolRules,
};

/// These change only the shell, so a policy need not list them.
const ALWAYS_LISTED: [&str; 2] = ["cd", "set"];

/// The changes to a line that each `instead` asks for. `None` if one of them cannot be made.
type Replacements = Vec<(Text, Option<Vec<Splice>>)>;

impl Judge<'_> {
    /// Adds to `found` all that the rules hold against the parts of `call`.
    pub(super) fn judge_parts(
        &self,
        lines: &Lines,
        call: &Call,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        let Some(carrier) = lines.carrier(&call.tool) else {
            return Ok(());
        };
        if call.args.is_none() {
            found.decision.lacks_args.get_or_insert(SHELL_RULE);
            return Ok(());
        }
        let unfolded = match lines.unfold(call, carrier, self.meter)? {
            Ok(unfolded) => unfolded,
            Err(cause) => {
                found.is_barred = true;
                found.refuse(
                    Violation::new(&SHELL_RULE, Stage::Args, cause),
                    Outlook::Correctable,
                );
                return Ok(());
            }
        };
        let mut rehearsal = None;
        let mut replacements = Replacements::new();
        for position in 0..unfolded.line.parts.len() {
            let fits = unfolded.fits(position);
            if fits.is_empty() && self.policy.unlisted_commands.is_none() {
                continue;
            }
            let rules = self.policy.rules_for_part(fits);
            let mut own = Assessment::default();
            if self.judge_part_name(&unfolded, position, &rules, &mut own) {
                self.judge_insteads(
                    lines,
                    &unfolded,
                    position,
                    &rules,
                    &mut own,
                    &mut replacements,
                );
                let mut cells = self.cells;
                if self.scope.covers_history() && rules.needs_history() {
                    let rehearsal = rehearsal.get_or_insert_with(|| self.rehearsal(&unfolded));
                    cells = rehearsal.before(position)?;
                }
                self.judge_readings(&unfolded, position, &rules, cells, &mut own)?;
                self.point_to_resets(&unfolded, position, &mut own);
            }
            found.absorb(own, || brief(&unfolded.describe(position)).into());
        }
        add_remedies(&unfolded, replacements, found);
        Ok(())
    }

    /// Where the line itself resets a missing prerequisite, says so: no plan can help there.
    fn point_to_resets(&self, unfolded: &Unfolded, position: usize, found: &mut Assessment) {
        for rule in found
            .needs
            .iter()
            .filter_map(|need| self.policy.rules.get(need.rule()))
        {
            let RuleKind::Before(before) = &rule.kind else {
                continue;
            };
            let resets = before.validity.reset_by.tools();
            let mut earlier = unfolded.line.parts.iter().enumerate().take(position).rev();
            let reset = earlier.find(|(other, part)| {
                let mut names = unfolded.fits(*other).iter();
                !part.belongs_to(position) && names.any(|(name, _)| resets.0.contains(name))
            });
            let mut violations = found.decision.violations.iter_mut();
            if let Some((reset, _)) = reset
                && let Some(violation) = violations.find(|violation| violation.rule == rule.id.name)
                && violation.hint.is_none()
            {
                let reset = brief(&unfolded.describe(reset));
                let hint = format!(
                    "This line has `{reset}` first, so the prerequisite must succeed after that"
                );
                violation.hint = Some(hint.into());
            }
        }
    }

    fn rehearsal<'r>(&'r self, unfolded: &'r Unfolded) -> Rehearsal<'r> {
        let watchers = self.policy.watchers(self.tool_rules).collect();
        Rehearsal::new(self.policy, unfolded, watchers, self.cells, self.meter)
    }

    /// Judges whether the policy lists the command, and whether its words say enough to tell which
    /// rules are for it. False if they do not.
    fn judge_part_name(
        &self,
        unfolded: &Unfolded,
        position: usize,
        rules: &ToolRules,
        found: &mut Assessment,
    ) -> bool {
        let Some(command) = unfolded
            .line
            .parts
            .get(position)
            .and_then(|part| part.command())
        else {
            return true;
        };
        for fit in unfolded.fits(position) {
            if let (name, Fit::Unknown) = fit
                && self
                    .policy
                    .rules_for_part(std::slice::from_ref(fit))
                    .can_object()
            {
                let message = format!(
                    "A word is not known before the command runs, so it may be `{name}`. Write the word out"
                );
                found.is_barred = true;
                found.refuse(
                    Violation::new(&SHELL_RULE, Stage::Args, message),
                    Outlook::Correctable,
                );
                return false;
            }
        }
        if let Some((id, reaction)) = &self.policy.unlisted_commands
            && self.scope.covers_name()
        {
            found.decision.applied.push(id.position);
            if !rules.listed_in.include(self.policy.command_listers)
                && !ALWAYS_LISTED.contains(&command.program.as_str())
            {
                let message = format!(
                    "Command `{}` is not listed in the policy",
                    brief(&command.text)
                );
                let violation = Violation::new(&id.name, Stage::Name, message);
                if *reaction == Reaction::Refuse {
                    found.is_barred = true;
                    found.refuse(violation, Outlook::Never);
                } else if self.scope.covers_approval() {
                    found.decision.approvals.push(violation);
                }
            }
        }
        true
    }

    fn judge_insteads(
        &self,
        lines: &Lines,
        unfolded: &Unfolded,
        position: usize,
        rules: &ToolRules,
        found: &mut Assessment,
        replacements: &mut Replacements,
    ) {
        if !self.scope.covers_args() {
            return;
        }
        let line = &unfolded.line;
        for instead in &rules.insteads {
            let Instead {
                id,
                patterns,
                replacement,
                text,
            } = &**instead;
            found.decision.applied.push(id.position);
            let own_fits = unfolded
                .fits(position)
                .iter()
                .filter(|(name, _)| patterns.0.contains(name));
            let best = own_fits.max_by_key(|(_, fit)| *fit);
            let Some(pattern) = best.and_then(|(name, _)| lines.pattern(name)) else {
                continue;
            };
            if replacement.is_in_place(pattern, line, position) {
                continue;
            }
            // No earlier call can help. A plan is made for the line as the fix leaves it.
            found.is_barred = true;
            let violation = Violation::new(&id.name, Stage::Args, format!("Use `{text}` instead"));
            found.refuse(violation, Outlook::Correctable);
            let changes = replacement.changes(pattern, line, position);
            match replacements.iter_mut().find(|(rule, _)| *rule == id.name) {
                Some((_, earlier)) => {
                    *earlier = earlier
                        .take()
                        .zip(changes)
                        .map(|(earlier, own)| [earlier, own].concat())
                }
                None => replacements.push((id.name.clone(), changes)),
            }
        }
    }

    /// Judges the part at `position` as a call of its own, in each way that it can be read.
    fn judge_readings(
        &self,
        unfolded: &Unfolded,
        position: usize,
        rules: &ToolRules,
        cells: &dyn Cells,
        found: &mut Assessment,
    ) -> Result<(), Halt> {
        if !rules.can_object() {
            return Ok(());
        }
        let Some(part) = unfolded.line.parts.get(position) else {
            return Ok(());
        };
        found.is_barred |= self.scope.covers_name() && !rules.barred.is_empty();
        let judge = Judge::new(
            self.policy,
            rules,
            self.scope,
            self.purpose,
            cells,
            self.meter,
        );
        for Reading { call, places } in unfolded.readings(position, Naming::Yes) {
            let mut own = judge.assess(&call)?;
            // The fix of a check or a budget is for the part's arguments, which the tool never gets.
            own.remedies.clear();
            own.attribute_needs_to(&call);
            if self.scope.covers_args() {
                places::judge(&judge, &call, &places, &part.action, &mut own);
            }
            if let Some(args) = &call.args {
                own.put_faults_into_words(&judge.site(), args);
            }
            if self.scope == Scope::Args {
                own.decision.not_checked = judge.not_checked(&call)?;
            }
            found.merge(own);
        }
        Ok(())
    }
}

/// Offers the line as each `instead` would have it.
fn add_remedies(unfolded: &Unfolded, replacements: Replacements, found: &mut Assessment) {
    let (carrier, args) = (unfolded.carrier, unfolded.call.args.as_ref());
    for (rule, changes) in replacements {
        if let Some(sent) = args.and_then(|args| carrier.line_in(args))
            && let Some(line) = changes.and_then(|changes| splice(&sent, changes))
            && let Some(value) = carrier.as_argument(&line, args)
        {
            found.remedies.push(Remedy {
                rule,
                values: vec![value],
            });
        }
    }
}
