//! Every key of the policy language.
//!
//! The loader and the schema for editors both read these tables, so the two cannot disagree. In
//! each table, the required keys come first.

use crate::yaml::Key;

const fn key(name: &'static str, form: &'static str, about: &'static str) -> Key {
    Key::new(name, form, about)
}

// The keys that stand in more than one table.

const ID: Key = key(
    "id",
    "text",
    "The rule's name in answers, logs and reports.",
);
const MESSAGE: Key = key(
    "message",
    "text",
    "What the agent is told. It may hold {{ expression }} parts.",
);
const LET: Key = key(
    "let",
    "expressions",
    "Named expressions, each evaluated only when used.",
);
const FAILED_WHEN: Key = key(
    "failed_when",
    "expression",
    "A call has failed if this holds on its `result`.",
);
const SAME: Key = key(
    "same",
    "same",
    "Arguments that both calls must agree on, or a map from later name to earlier name.",
);
const RETURNED: Key = key(
    "returned",
    "expression",
    "What the latest finished prerequisite must have returned.",
);
const WINDOW: Key = key(
    "window",
    "duration",
    "Only calls within this time count, as in 90s, 15m or 24h.",
);
const RESET_BY: Key = key(
    "reset_by",
    "selector",
    "Calls that void what began before they ended.",
);
const WHEN: Key = key("when", "expression", "Applies only if this is true.");
const COUNTED: Key = key("tool", "selector", "The calls that count.");
const MAX: Key = key("max", "amount", "The most that is allowed.");
const PER: Key = key(
    "per",
    "names",
    "Count apart for each value of these arguments. \"*\" counts identical calls.",
);
const SCOPE: Key = key(
    "scope",
    "scope",
    "One count for each conversation, or one for all that share a store.",
);
const RELEASE: Key = key(
    "release_on_failure",
    "flag",
    "Give back what a failed call was charged.",
);
const WARN: Key = key(
    "on_violation",
    "warn",
    "Report a failure without refusing the call.",
);
const TRIGGER: Key = key("trigger", "selector", "The calls that set the rule off.");

/// The keys at the top of a file.
pub(super) const POLICY: &[Key] = &[
    key(
        "$schema",
        "text",
        "Where an editor finds the schema of this file.",
    ),
    key("version", "version", "The version of the policy language."),
    key(
        "params",
        "params",
        "Values that are given when the policy loads.",
    ),
    key(
        "context",
        "arguments",
        "A schema for each field by which the host says who is asking.",
    ),
    key("blocklist", "names", "Tools that are always refused."),
    key(
        "unlisted_tools",
        "allow_or_deny",
        "What happens to a tool that no key under `tools` matches.",
    ),
    key(
        "unlisted_commands",
        "allow_ask_or_deny",
        "What happens to a command that no pattern under `tools` matches.",
    ),
    key(
        "shell",
        "shell",
        "The tools that run shell lines, beyond those of the coding agents.",
    ),
    key(
        "tools",
        "tools",
        "Rules by tool. Every entry that matches a call applies.",
    ),
    key("groups", "groups", "Lists of tools, for use as \"@name\"."),
    key(
        "rules",
        "rules",
        "Rules about the order and number of calls.",
    ),
    key(
        "facts",
        "facts",
        "Results of earlier calls, for use in expressions.",
    ),
    key(
        "sources",
        "sources",
        "Results that are trusted, for use in `origins`.",
    ),
    LET,
    FAILED_WHEN,
];

/// The keys of a member of `shell`.
pub(super) const SHELL: &[Key] = &[
    key(
        "command",
        "text",
        "The argument that holds the line, or a list of words.",
    ),
    key("cwd", "text", "The argument that holds the working folder."),
];

/// The keys of a member of `params`.
pub(super) const PARAMETER: &[Key] = &[
    key("type", "parameter_type", "What kind of value it is."),
    key("default", "anything", "The value if none is given."),
    key(
        "env",
        "text",
        "An environment variable that gives the value.",
    ),
    key("description", "text", "What it is for."),
];

/// The keys of an entry under `tools`.
pub(super) const ENTRY: &[Key] = &[
    key("deny", "text", "Refuse every call, with this message."),
    key(
        "instead",
        "text",
        "Refuse this command, and offer that one in its place.",
    ),
    key("arguments", "arguments", "A schema for each argument."),
    key(
        "other_arguments",
        "allow_or_deny",
        "What happens to arguments that are not declared.",
    ),
    key(
        "schema",
        "open_schema",
        "A JSON Schema for all of the arguments.",
    ),
    key(
        "requires_before",
        "prerequisites",
        "Calls that must all have succeeded first.",
    ),
    key(
        "on_missing",
        "on_missing",
        "Whether a refusal names the calls to make first.",
    ),
    LET,
    key(
        "checks",
        "checks",
        "Conditions on the arguments and on facts.",
    ),
    key(
        "origins",
        "origins",
        "Where the values of some arguments must come from.",
    ),
    key("results", "results", "What may come back from the tool."),
    key("approval", "approval", "When a person must say yes."),
    FAILED_WHEN,
];

/// The keys of an item of `requires_before`.
pub(super) const PREREQUISITE: &[Key] = &[
    key("tool", "selector", "The call to make first."),
    WHEN,
    ID,
    MESSAGE,
    SAME,
    RETURNED,
    WINDOW,
    RESET_BY,
    WARN,
];

/// The keys of an item of a selector.
pub(super) const CHOICE: &[Key] = &[key("tool", "names", "A tool, pattern or group."), WHEN];

/// The keys of an item of `checks`.
pub(super) const CHECK: &[Key] = &[
    key("assert", "expression", "What must be true."),
    ID,
    WHEN,
    MESSAGE,
    key(
        "fix",
        "expressions",
        "The arguments to set when the check fails.",
    ),
    WARN,
];

/// The keys of `approval`, where it is a map.
pub(super) const APPROVAL: &[Key] = &[WHEN, MESSAGE];

/// The keys of a member of `sources`.
pub(super) const SOURCE: &[Key] = &[
    key("tool", "names", "The tools whose results are trusted."),
    key(
        "fields",
        "names",
        "The trusted fields, dotted. Without them, the whole result.",
    ),
];

/// The keys of a member of `origins`, where it is a map.
pub(super) const ORIGIN: &[Key] = &[
    key("from", "names", "`user`, or members of `sources`."),
    key(
        "match",
        "match",
        "Hold the whole value to this, each link in it, or each link's host.",
    ),
    key(
        "on_violation",
        "ask_or_warn",
        "Ask a person, or report without refusing.",
    ),
    ID,
    MESSAGE,
];

/// The keys of an item of `results`. It has one of the first three.
pub(super) const RESULT_RULE: &[Key] = &[
    key(
        "assert",
        "expression",
        "The result is withheld unless this holds of it.",
    ),
    key(
        "redact",
        "text",
        "A regular expression whose matches are replaced.",
    ),
    key("remove", "names", "Fields that are dropped, dotted."),
    ID,
    MESSAGE,
];

/// The keys of a member of `facts`.
pub(super) const FACT: &[Key] = &[
    key("from", "names", "The tool that looks the fact up."),
    key("key", "names", "The arguments that say which record it is."),
    key(
        "updated_by",
        "names",
        "Other tools that return the same record.",
    ),
    RESET_BY,
    WINDOW,
];

/// The keys that an item of `rules` may have, whatever its type.
pub(super) const ANY_RULE: &[Key] = &[key("type", "text", "The kind of rule."), ID, MESSAGE];

/// The `type` of an item of `rules`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RuleType {
    Before,
    NeverAfter,
    MaxCalls,
    Budget,
    Require,
    After,
}

/// Each type of rule, by the name that a policy gives it.
pub(super) const RULE_TYPES: [(&str, RuleType); 6] = [
    ("before", RuleType::Before),
    ("never_after", RuleType::NeverAfter),
    ("max_calls", RuleType::MaxCalls),
    ("budget", RuleType::Budget),
    ("require", RuleType::Require),
    ("after", RuleType::After),
];

/// The keys that one type of rule has besides those of [`ANY_RULE`].
pub(super) struct RuleKeys {
    pub(super) own: &'static [Key],
    /// How many of the first must be there.
    pub(super) required: usize,
}

impl RuleType {
    /// The keys of such a rule.
    pub(super) fn keys(self) -> RuleKeys {
        const FIRST: Key = key("first", "selector", "The call to make first.");
        const THEN: Key = key("then", "selector", "The later call.");
        const FORBIDDEN: Key = key("forbidden", "selector", "The calls that may not follow.");
        const SUM: Key = key("sum", "expression", "The amount of one call.");
        const CLAMP: Key = key(
            "on_violation",
            "clamp_or_warn",
            "Offer what is left, or report without refusing.",
        );
        let (own, required): (&[Key], usize) = match self {
            RuleType::Before => (&[FIRST, THEN, SAME, RETURNED, WINDOW, RESET_BY, WARN], 2),
            RuleType::NeverAfter => (&[TRIGGER, FORBIDDEN, SAME, WARN], 2),
            RuleType::MaxCalls => (&[COUNTED, MAX, PER, WINDOW, SCOPE, RELEASE, WARN], 2),
            RuleType::Budget => (&[COUNTED, MAX, SUM, PER, WINDOW, SCOPE, RELEASE, CLAMP], 3),
            RuleType::Require => (&[COUNTED, WARN], 1),
            RuleType::After => (&[TRIGGER, THEN, SAME, WARN], 2),
        };
        RuleKeys { own, required }
    }
}
