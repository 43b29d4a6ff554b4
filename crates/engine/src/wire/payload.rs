//! A decision as JSON, for programs. A key with nothing to say is left out.

use crate::{
    decision::{Decision, NextCall, Scope, Stage, Verdict, Violation},
    json::Json,
    object,
};

impl Violation {
    /// The violation as payloads and reports list it.
    pub fn to_json(&self) -> Json {
        object! {
            "field" => self.field.as_ref(),
            "value" => self.value.as_ref(),
            "constraint" => self.constraint.as_ref(),
            "message" => &self.message,
            "rule" => &self.rule,
            "hint" => self.hint.as_ref(),
            "part" => self.part.as_ref(),
            "retry_after" => self.retry_after,
            "code" => self.evaluation_failed.then_some("E_EVALUATION"),
        }
    }
}

impl NextCall {
    /// The call as `next_calls` lists it.
    pub fn to_json(&self) -> Json {
        if self.args.members().is_empty() {
            object! { "tool" => &self.tool }
        } else {
            object! { "tool" => &self.tool, "args" => &self.args }
        }
    }
}

impl Decision {
    /// The answer to a question of this `scope`. `sent` is the arguments that were judged.
    pub fn payload(&self, scope: Scope, sent: Option<&Json>) -> Json {
        let verdict = self.verdict();
        let covers_everything = scope == Scope::Everything;
        let unchecked = self
            .lacks_args
            .as_ref()
            .map(|rule| Violation::new(rule, Stage::Args, "The call's arguments were not given"));
        let violations = || self.violations.iter().chain(&unchecked);
        let passed = |stage| {
            object! { "passed" => violations().all(|violation| violation.stage != stage) }
        };
        let reason = if scope != Scope::Args || verdict == Verdict::Ask {
            self.reason()
        } else {
            None
        };
        let fix = self.fix.as_ref();
        let suggested_fix = match (fix, sent) {
            (Some(fix), Some(sent)) if !fix.needs_approval => changed_keys(sent, &fix.args),
            _ => None,
        };
        object! {
            "decision" => (covers_everything || verdict == Verdict::Ask).then(|| verdict.as_str()),
            "allowed" => verdict == Verdict::Allow,
            "reason" => reason,
            "violations" => Json::list(violations().map(Violation::to_json)),
            "more_violations" => (self.more_violations > 0).then_some(self.more_violations),
            "warnings" => Json::some(self.warnings.iter().map(Violation::to_json)),
            "suggested_fix" => suggested_fix,
            "fixed_args" => fix.map(|fix| &fix.args),
            "lossless" => fix.map(|fix| fix.is_lossless()),
            "needs_approval" => fix.is_some_and(|fix| fix.needs_approval).then_some(true),
            "retry_after" => self.retry_after(),
            "missing" => Json::some(&self.missing),
            "suggestion" => self.suggestion(),
            "next_calls" => Json::some(self.next_calls.iter().map(NextCall::to_json)),
            "not_checked" => Json::some(&self.not_checked),
            "checks" => covers_everything.then(|| object! {
                "args_valid" => passed(Stage::Args),
                "sequence_valid" => passed(Stage::Sequence),
                "blocklist" => passed(Stage::Name),
            }),
        }
    }
}

/// The members to merge into `sent` to get `fixed`, if a merge can get there.
fn changed_keys(sent: &Json, fixed: &Json) -> Option<Json> {
    let drops_a_key = sent
        .as_object()?
        .members()
        .iter()
        .any(|(key, _)| fixed.get(key).is_none());
    if drops_a_key {
        return None;
    }
    let changed = fixed
        .members()
        .iter()
        .filter(|(key, value)| sent.get(key) != Some(value));
    Some(changed.cloned().collect())
}
