//! What the evaluator is asked, and what it answers.

use smallvec::SmallVec;

use crate::{
    json::{Json, Text},
    state::Hold,
};

/// A decision lists this many violations, and counts the rest.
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
    /// Whether it covers a rule for which this is the `narrowest` scope that does.
    pub(crate) fn includes(self, narrowest: Scope) -> bool {
        match narrowest {
            Scope::ArgsAlone => self.covers_args(),
            Scope::SequenceAlone => self.covers_history(),
            _ => self == Scope::Everything || self == narrowest,
        }
    }

    /// Whether it covers the blocklist and the other rules about a tool's name.
    pub(crate) fn covers_name(self) -> bool {
        matches!(
            self,
            Scope::Everything | Scope::Args | Scope::Sequence | Scope::NameAlone
        )
    }

    /// Whether it covers schemas and checks.
    pub fn covers_args(self) -> bool {
        matches!(self, Scope::Everything | Scope::Args | Scope::ArgsAlone)
    }

    /// Whether it covers the rules about earlier calls.
    pub fn covers_history(self) -> bool {
        matches!(
            self,
            Scope::Everything | Scope::Sequence | Scope::SequenceAlone
        )
    }

    /// Whether it covers the rules that ask a person.
    pub(crate) fn covers_approval(self) -> bool {
        matches!(self, Scope::Everything | Scope::Args)
    }
}

/// A decision in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Deny,
    /// The call may run if a person agrees.
    Ask,
}

impl Verdict {
    /// The word that payloads use.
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

/// What one rule holds against a call.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub rule: Text,
    pub message: Text,
    pub stage: Stage,
    pub field: Option<Text>,
    pub value: Option<Json>,
    pub constraint: Option<Text>,
    pub hint: Option<Text>,
    /// The command or the file, if it is about a part of the call.
    pub part: Option<Text>,
    /// An expression failed, so the rule could not tell.
    pub evaluation_failed: bool,
    /// In how many seconds a limit's window will have room for the call.
    pub retry_after: Option<usize>,
}

impl Violation {
    /// A violation by the call as a whole.
    pub(crate) fn new(rule: &Text, stage: Stage, message: impl Into<Text>) -> Violation {
        Violation {
            rule: rule.clone(),
            message: message.into(),
            stage,
            field: None,
            value: None,
            constraint: None,
            hint: None,
            part: None,
            evaluation_failed: false,
            retry_after: None,
        }
    }

    /// The violation of a rule whose expression failed for `cause`.
    pub(crate) fn evaluation(rule: &Text, stage: Stage, cause: &str) -> Violation {
        let message = format!("Rule '{rule}' could not be evaluated: {cause}");
        Violation {
            evaluation_failed: true,
            ..Violation::new(rule, stage, message)
        }
    }

    /// Names the field at fault, and shows its value if that is small.
    pub(crate) fn at(mut self, field: &str, value: Option<&Json>) -> Violation {
        if !field.is_empty() {
            self.field = Some(field.into());
        }
        self.value = value
            .filter(|value| value.size(MAX_VALUE_BYTES) <= MAX_VALUE_BYTES)
            .cloned();
        self
    }
}

/// Arguments that pass every rule that the scope covers.
#[derive(Clone, Debug)]
pub struct Fix {
    pub args: Json,
    /// The rules that asked for changes of meaning.
    pub lossy_rules: Vec<Text>,
    pub needs_approval: bool,
}

impl Fix {
    /// Whether the arguments mean the same as those that were sent.
    pub fn is_lossless(&self) -> bool {
        self.lossy_rules.is_empty()
    }
}

/// A call to make before the refused one.
#[derive(Clone, Debug, PartialEq)]
pub struct NextCall {
    pub tool: Text,
    /// The arguments that the policy determines. The agent supplies the rest.
    pub args: Json,
}

/// Says that a call is refused only because running calls hold back what its rules must read.
#[derive(Clone, Debug)]
pub struct Wait {
    pub holds: Vec<Hold>,
    /// The call would have to be fixed as well.
    pub needs_fix: bool,
    /// The rules for which that fix would change the meaning.
    pub lossy_rules: Vec<Text>,
}

impl Wait {
    /// For a call that needs nothing else.
    pub(crate) fn as_sent(holds: &[Hold]) -> Box<Wait> {
        Box::new(Wait {
            holds: holds.to_vec(),
            needs_fix: false,
            lossy_rules: Vec::new(),
        })
    }

    /// For a call that must be fixed too.
    pub(crate) fn after_fix(holds: &[Hold], lossy_rules: Vec<Text>) -> Box<Wait> {
        Box::new(Wait {
            holds: holds.to_vec(),
            needs_fix: true,
            lossy_rules,
        })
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

/// All that the policy says about one call.
#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub violations: Vec<Violation>,
    /// How many violations there are beyond those listed.
    pub more_violations: usize,
    pub warnings: Vec<Violation>,
    /// The approval rules that apply, each with what to ask.
    pub approvals: Vec<Violation>,
    pub fix: Option<Fix>,
    /// The prerequisites and look-ups that the call lacks.
    pub missing: Vec<Text>,
    /// The plan: calls after which this one would be allowed.
    pub next_calls: Vec<NextCall>,
    /// A host that can may hold the call, and decide it again when those calls have ended.
    /// It is boxed since few decisions have one, and all are moved several times.
    pub wait: Option<Box<Wait>>,
    /// The rules that could refuse the call and that the scope left out.
    pub not_checked: Vec<Text>,
    pub(crate) outlook: Outlook,
    /// The rule that had arguments to check, where the call came without any.
    pub lacks_args: Option<Text>,
    /// Positions in `Policy::rule_ids` of the rules that had this call to judge.
    pub applied: SmallVec<[u32; 6]>,
}

impl Decision {
    /// The refusal of a tool that its host bars, whatever the policy says.
    pub fn barring(rule: &str, message: &str) -> Decision {
        Decision {
            violations: vec![Violation::new(&rule.into(), Stage::Name, message)],
            outlook: Outlook::Never,
            ..Decision::default()
        }
    }

    /// In how many seconds every full window will have room, unless the call can never be allowed.
    pub fn retry_after(&self) -> Option<usize> {
        if self.outlook == Outlook::Never {
            return None;
        }
        let waits = self
            .violations
            .iter()
            .map(|violation| violation.retry_after);
        waits.max()?
    }

    /// The rules that refuse the call or ask about it. One may be named more than once.
    pub fn objecting_rules(&self) -> impl Iterator<Item = &Text> {
        let objections = self.violations.iter().chain(&self.approvals);
        objections.map(|objection| &objection.rule)
    }

    /// Whether the call, as it was judged, may run.
    pub fn verdict(&self) -> Verdict {
        if !self.violations.is_empty() || self.lacks_args.is_some() {
            Verdict::Deny
        } else if self.approvals.is_empty() {
            Verdict::Allow
        } else {
            Verdict::Ask
        }
    }
}
