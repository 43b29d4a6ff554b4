//! One random history rule, and the policy that says it.
//!
//! Calls have three arguments: `k` is the key, `n` the amount, and `f` the flag that `when` reads.

use assay_engine::Call;
use fastrand::Rng;

use crate::{common::pick, past::argument};

/// The tools that rules and calls choose from.
pub(crate) const TOOLS: [&str; 4] = ["a", "b", "c", "d"];
/// The length of every `window`.
pub(crate) const WINDOW_SECONDS: i64 = 10;
/// The `max` of every limit.
pub(crate) const MAX: i64 = 4;

/// The types of rule, and the two ways in which a check reads history.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RuleKind {
    Before,
    NeverAfter,
    MaxCalls,
    Budget,
    Require,
    After,
    /// A check that a fact is `ok`.
    Fact,
    /// A check that `calls(…)` has an even length.
    Calls,
}

impl RuleKind {
    /// Every kind.
    pub(crate) const ALL: [RuleKind; 8] = [
        RuleKind::Before,
        RuleKind::NeverAfter,
        RuleKind::MaxCalls,
        RuleKind::Budget,
        RuleKind::Require,
        RuleKind::After,
        RuleKind::Fact,
        RuleKind::Calls,
    ];

    /// `before` has the most variants, so it comes twice as often as any other.
    fn random(rng: &mut Rng) -> RuleKind {
        pick(rng, &[&[RuleKind::Before], &RuleKind::ALL[..]].concat())
    }

    /// Whether it is judged at the end of a conversation, and refuses no call.
    pub(crate) fn is_obligation(self) -> bool {
        matches!(self, RuleKind::Require | RuleKind::After)
    }
}

/// One tool, with or without `when: args.f`.
#[derive(Clone, Copy)]
pub(crate) struct Selector {
    pub(crate) tool: &'static str,
    has_when: bool,
}

impl Selector {
    fn random(rng: &mut Rng, tool: &'static str, kind: RuleKind) -> Selector {
        let takes_when = !matches!(kind, RuleKind::Fact | RuleKind::Calls);
        Selector {
            tool,
            has_when: rng.usize(..4) == 0 && takes_when,
        }
    }

    /// Whether it picks the call, or `None` where its `when` cannot be evaluated.
    pub(crate) fn picks(self, call: &Call) -> Option<bool> {
        if call.tool != self.tool {
            Some(false)
        } else if self.has_when {
            argument(call, "f")?.as_bool()
        } else {
            Some(true)
        }
    }

    /// Whether it is known to pick the call.
    pub(crate) fn surely_picks(self, call: &Call) -> bool {
        self.picks(call) == Some(true)
    }

    /// Whether it picks the call, or may for all that is known.
    pub(crate) fn may_pick(self, call: &Call) -> bool {
        self.picks(call) != Some(false)
    }

    fn yaml(self) -> String {
        if self.has_when {
            format!("{{tool: {}, when: args.f}}", self.tool)
        } else {
            self.tool.into()
        }
    }
}

/// A rule of any kind. Each kind ignores the fields that it has no key for.
pub(crate) struct Rule {
    pub(crate) kind: RuleKind,
    /// The calls that the rule looks back at.
    pub(crate) earlier: Selector,
    /// The calls that it restricts or demands. A limit also counts these.
    pub(crate) later: Selector,
    pub(crate) reset: Option<Selector>,
    pub(crate) has_key: bool,
    pub(crate) has_window: bool,
    /// A `before` has `returned`, a limit has `release_on_failure`, and a fact has `reset` under
    /// `reset_by` and not under `updated_by`.
    pub(crate) has_option: bool,
}

impl Rule {
    /// A rule whose three selectors name different tools.
    pub(crate) fn random(rng: &mut Rng) -> Rule {
        let kind = RuleKind::random(rng);
        let mut tools = TOOLS;
        rng.shuffle(&mut tools);
        let earlier = Selector::random(rng, tools[0], kind);
        let later = Selector::random(rng, tools[1], kind);
        let reset = Selector::random(rng, tools[2], kind);
        Rule {
            kind,
            earlier,
            later,
            reset: rng.bool().then_some(reset),
            has_key: rng.bool(),
            has_window: rng.usize(..3) == 0,
            has_option: rng.bool(),
        }
    }

    /// The text of a policy that has this rule alone.
    pub(crate) fn yaml(&self) -> String {
        let earlier = self.earlier.yaml();
        let later = self.later.yaml();
        let same = optional(self.has_key, "same: [k]");
        let fields = match self.kind {
            RuleKind::Before => {
                let window = self.window_yaml();
                let reset = self.reset_yaml("reset_by");
                let returned = optional(self.has_option, "returned: result.ok");
                format!("before, first: {earlier}, then: {later}{same}{window}{reset}{returned}")
            }
            RuleKind::NeverAfter => {
                format!("never_after, trigger: {earlier}, forbidden: {later}{same}")
            }
            RuleKind::MaxCalls => format!("max_calls, {}", self.limit_yaml()),
            RuleKind::Budget => format!("budget, {}, sum: args.n", self.limit_yaml()),
            RuleKind::Require => format!("require, tool: {earlier}"),
            RuleKind::After => format!("after, trigger: {earlier}, then: {later}{same}"),
            RuleKind::Fact => return self.fact_yaml(),
            RuleKind::Calls => {
                return self.check_yaml(&format!("size(calls(\"{earlier}\")) % 2 == 0"));
            }
        };
        format!("rules: [{{id: r, type: {fields}}}]")
    }

    fn limit_yaml(&self) -> String {
        let counted = self.later.yaml();
        let per = optional(self.has_key, "per: [k]");
        let window = self.window_yaml();
        let release = optional(self.has_option, "release_on_failure: true");
        format!("tool: {counted}, max: {MAX}{per}{window}{release}")
    }

    fn fact_yaml(&self) -> String {
        let from = self.earlier.yaml();
        let key = optional(self.has_key, "key: k");
        let window = self.window_yaml();
        let changed_by = if self.has_option {
            self.reset_yaml("reset_by")
        } else {
            self.reset_yaml("updated_by")
        };
        let check = if self.has_key {
            self.check_yaml("record(args.k).ok")
        } else {
            self.check_yaml("record().ok")
        };
        format!("facts: {{record: {{from: {from}{key}{window}{changed_by}}}}}\n{check}")
    }

    fn check_yaml(&self, assert: &str) -> String {
        let tool = self.later.yaml();
        format!("tools: {{{tool}: {{checks: [{{id: r, assert: '{assert}'}}]}}}}")
    }

    fn window_yaml(&self) -> String {
        optional(self.has_window, &format!("window: {WINDOW_SECONDS}s"))
    }

    fn reset_yaml(&self, key: &str) -> String {
        match self.reset {
            Some(reset) => format!(", {key}: {}", reset.yaml()),
            None => String::new(),
        }
    }
}

/// A further member for a map, or nothing.
fn optional(is_present: bool, member: &str) -> String {
    if is_present {
        format!(", {member}")
    } else {
        String::new()
    }
}
