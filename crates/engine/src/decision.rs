//! What the evaluator answers, and the payloads that carry it.

use smallvec::SmallVec;

use crate::{
    json::{Json, Text},
    object,
};

pub(crate) const MAX_LISTED: usize = 100;
const MAX_VALUE_BYTES: usize = 1024;

/// Which rules a decision covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everything,
    /// The tool's name, schemas, approval, and the checks that need no history.
    Args,
    /// The tool's name and the history rules.
    Sequence,
    /// Schemas and the checks that need no history, as a suite's `args_valid` asks.
    ArgsAlone,
    /// History rules, as a suite's `sequence_valid` asks.
    SequenceAlone,
    /// The tool's name, as a suite's `tool_blocklist` asks.
    NameAlone,
}

impl Scope {
    pub(crate) fn covers_name(self) -> bool {
        matches!(
            self,
            Scope::Everything | Scope::Args | Scope::Sequence | Scope::NameAlone
        )
    }

    pub(crate) fn covers_args(self) -> bool {
        matches!(self, Scope::Everything | Scope::Args | Scope::ArgsAlone)
    }

    pub fn covers_history(self) -> bool {
        matches!(
            self,
            Scope::Everything | Scope::Sequence | Scope::SequenceAlone
        )
    }

    pub(crate) fn covers_approval(self) -> bool {
        matches!(self, Scope::Everything | Scope::Args)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Deny,
    Ask,
}

impl Verdict {
    pub fn as_str(self) -> &'static str {
        match self {
            Verdict::Allow => "allow",
            Verdict::Deny => "deny",
            Verdict::Ask => "ask",
        }
    }
}

/// Which of a payload's `checks` a violation fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Name,
    Args,
    Sequence,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub rule: Text,
    pub message: Text,
    pub stage: Stage,
    pub field: Option<Text>,
    pub value: Option<Json>,
    pub constraint: Option<Text>,
    pub hint: Option<Text>,
    /// An expression failed, so the rule could not tell.
    pub evaluation_failed: bool,
}

impl Violation {
    pub(crate) fn new(rule: &Text, stage: Stage, message: impl Into<Text>) -> Violation {
        let (rule, message) = (rule.clone(), message.into());
        Violation {
            rule,
            message,
            stage,
            field: None,
            value: None,
            constraint: None,
            hint: None,
            evaluation_failed: false,
        }
    }

    pub(crate) fn evaluation(rule: &Text, stage: Stage, cause: &str) -> Violation {
        let message = format!("Rule '{rule}' could not be evaluated: {cause}");
        Violation {
            evaluation_failed: true,
            ..Violation::new(rule, stage, message)
        }
    }

    pub(crate) fn at(self, field: &str, value: Option<&Json>) -> Violation {
        let value = value
            .filter(|value| value.size(MAX_VALUE_BYTES) <= MAX_VALUE_BYTES)
            .cloned();
        Violation {
            field: (!field.is_empty()).then(|| field.into()),
            value,
            ..self
        }
    }

    pub fn to_json(&self) -> Json {
        object! {
            "field" => self.field.as_ref(),
            "value" => self.value.as_ref(),
            "constraint" => self.constraint.as_ref(),
            "message" => &self.message,
            "rule" => &self.rule,
            "hint" => self.hint.as_ref(),
            "code" => self.evaluation_failed.then_some("E_EVALUATION"),
        }
    }

    /// One line for a person or a model.
    pub fn describe(&self) -> String {
        let mut line = match &self.field {
            Some(field) => format!("{field}: {}", self.message),
            None => self.message.to_string(),
        };
        line.extend(
            self.constraint
                .iter()
                .map(|constraint| format!(" ({constraint})")),
        );
        line.extend(self.hint.iter().map(|hint| format!(". {hint}")));
        line
    }
}

/// Arguments that pass every rule that the scope covers.
#[derive(Clone, Debug)]
pub struct Fix {
    pub args: Json,
    pub lossless: bool,
    pub needs_approval: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NextCall {
    pub tool: Text,
    /// The arguments that the policy determines. The agent supplies the rest.
    pub args: Json,
}

impl NextCall {
    pub fn to_json(&self) -> Json {
        object! { "tool" => &self.tool, "args" => Some(&self.args).filter(|args| !args.members().is_empty()) }
    }

    pub fn describe(&self) -> String {
        if self.args.members().is_empty() {
            self.tool.to_string()
        } else {
            format!("{} {}", self.tool, self.args)
        }
    }
}

/// What could get a refused call allowed, from best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outlook {
    #[default]
    Correctable,
    Later,
    Never,
}

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub violations: Vec<Violation>,
    pub more_violations: usize,
    pub warnings: Vec<Violation>,
    /// The approval rules that apply, each with what to ask.
    pub approvals: Vec<Violation>,
    pub fix: Option<Fix>,
    pub missing: Vec<Text>,
    pub next_calls: Vec<NextCall>,
    pub not_checked: Vec<Text>,
    pub(crate) outlook: Outlook,
    /// The rule that had arguments to check, where the call came without any.
    pub lacks_args: Option<Text>,
    /// Positions in `Policy::rule_ids` of the rules that had this call to judge.
    pub applied: SmallVec<[u32; 6]>,
}

impl Decision {
    pub fn verdict(&self) -> Verdict {
        match (
            self.violations.is_empty() && self.lacks_args.is_none(),
            self.approvals.is_empty(),
        ) {
            (false, _) => Verdict::Deny,
            (true, false) => Verdict::Ask,
            (true, true) => Verdict::Allow,
        }
    }

    pub fn reason(&self) -> Option<Text> {
        let questions = || {
            self.approvals
                .iter()
                .map(|it| it.message.as_str())
                .collect::<Vec<_>>()
                .join("\n")
                .into()
        };
        match self.violations.first() {
            Some(first) => Some(first.message.clone()),
            None => (!self.approvals.is_empty()).then(questions),
        }
    }

    pub fn suggestion(&self) -> Option<String> {
        let (first, rest) = self.next_calls.split_first()?;
        let mut text = format!("Call {} first", first.tool);
        text.extend(rest.iter().map(|call| format!(", then {}", call.tool)));
        Some(text)
    }

    /// `sent` is the arguments that were judged.
    pub fn payload(&self, scope: Scope, sent: Option<&Json>) -> Json {
        let verdict = self.verdict();
        let everything = scope == Scope::Everything;
        let unchecked = self
            .lacks_args
            .as_ref()
            .map(|rule| Violation::new(rule, Stage::Args, "The call's arguments were not given"));
        let violations = || self.violations.iter().chain(&unchecked);
        let passed = |stage| object! { "passed" => violations().all(|it| it.stage != stage) };
        let fix = self.fix.as_ref();
        object! {
            "decision" => (everything || verdict == Verdict::Ask).then(|| verdict.as_str()),
            "allowed" => verdict == Verdict::Allow,
            "reason" => (scope != Scope::Args || verdict == Verdict::Ask).then(|| self.reason()).flatten(),
            "violations" => Json::list(violations().map(Violation::to_json)),
            "more_violations" => Some(self.more_violations).filter(|more| *more > 0),
            "warnings" => Json::some(self.warnings.iter().map(Violation::to_json)),
            "suggested_fix" => fix.filter(|fix| !fix.needs_approval).and_then(|fix| changed_keys(sent?, &fix.args)),
            "fixed_args" => fix.map(|fix| &fix.args),
            "lossless" => fix.map(|fix| fix.lossless),
            "needs_approval" => fix.and_then(|fix| fix.needs_approval.then_some(true)),
            "missing" => Json::some(&self.missing),
            "suggestion" => self.suggestion(),
            "next_calls" => Json::some(self.next_calls.iter().map(NextCall::to_json)),
            "not_checked" => Json::some(&self.not_checked),
            "checks" => everything.then(|| object! {
                "args_valid" => passed(Stage::Args),
                "sequence_valid" => passed(Stage::Sequence),
                "blocklist" => passed(Stage::Name),
            }),
        }
    }

    /// The refusal as a model should read it: what was wrong, and what to do now.
    pub fn advice(&self, tool: &str) -> String {
        let mut text = format!(
            "The call to {} was refused by policy and did not run.\n",
            crate::names::brief(tool)
        );
        let reasons = if self.violations.is_empty() {
            &self.approvals
        } else {
            &self.violations
        };
        text.extend(reasons.iter().map(|it| format!("- {}\n", it.describe())));
        if self.more_violations > 0 {
            text += &format!("- and {} more\n", self.more_violations);
        }
        let plan = || {
            self.next_calls
                .iter()
                .map(NextCall::describe)
                .collect::<Vec<_>>()
                .join(", then ")
        };
        text + &match &self.fix {
            Some(Fix { args, needs_approval: true, .. }) => {
                format!("With these arguments it would need only a person's approval: {args}")
            }
            Some(fix) => {
                format!("It would be allowed with these arguments, if they still do what the user wants: {}", fix.args)
            }
            None if !self.next_calls.is_empty() => format!("First call {}. Then try this call again.", plan()),
            None if self.violations.is_empty() => {
                "It needs a person's approval, which was not given. Retrying will not help; tell the user.".into()
            }
            None if self.outlook == Outlook::Never => "Retrying will not help; tell the user.".into(),
            None if self.outlook == Outlook::Later => "Retrying now will not help, but it may be allowed later.".into(),
            None => "Retrying the same call will not help. Correct what is listed, or tell the user.".into(),
        }
    }
}

/// The members to merge into `sent` to get `fixed`, if a merge can get there.
fn changed_keys(sent: &Json, fixed: &Json) -> Option<Json> {
    let kept = sent
        .as_object()?
        .members()
        .iter()
        .all(|(key, _)| fixed.get(key).is_some());
    kept.then(|| {
        fixed
            .members()
            .iter()
            .filter(|(key, value)| sent.get(key) != Some(value))
            .cloned()
            .collect()
    })
}
