//! One rule of a draft, and its lines.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use assay_engine::json::{Json, Text};

use super::support::Support;
use crate::{init::yaml::yaml_scalar, terminal::counted};

/// One thing that all calls to a tool have kept to.
pub(super) struct Rule {
    pub(super) tool: Text,
    pub(super) kind: Kind,
    support: Support,
    /// How many recorded calls that did not succeed it would have refused.
    pub(super) catches: usize,
}

/// What a rule says. `field` is always an argument of the rule's tool.
pub(super) enum Kind {
    Argument {
        field: Text,
        keywords: Vec<String>,
    },
    LookedUp {
        field: Text,
        look_up: LookUp,
    },
    State {
        field: Text,
        fact: Rc<Fact>,
        state_field: Text,
        state: Text,
        is_always_known: bool,
    },
    Origin {
        field: String,
        trusts_user: bool,
        source: Option<Rc<TrustedFields>>,
    },
    NoRepeat {
        max: usize,
    },
}

/// A tool that reads a record, and its argument for the record's id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LookUp {
    pub(super) tool: Text,
    pub(super) key: Text,
}

impl LookUp {
    pub(super) fn new(tool: &Text, key: &Text) -> LookUp {
        LookUp {
            tool: tool.clone(),
            key: key.clone(),
        }
    }
}

/// An entry of `facts`.
pub(super) struct Fact {
    pub(super) name: String,
    pub(super) look_up: LookUp,
    pub(super) updated_by: BTreeSet<Text>,
}

/// An entry of `sources`.
pub(super) struct TrustedFields {
    pub(super) name: String,
    /// By tool. An empty path stands for the whole result.
    pub(super) fields: BTreeMap<Text, BTreeSet<String>>,
}

impl Rule {
    pub(super) fn new(tool: &Text, kind: Kind, support: Support) -> Rule {
        Rule {
            tool: tool.clone(),
            kind,
            support,
            catches: 0,
        }
    }

    /// The id under which its violations are reported. The rules for a tool's arguments share one.
    pub(super) fn id(&self) -> String {
        let tool = &self.tool;
        match &self.kind {
            Kind::Argument { .. } => format!("{tool}.arguments"),
            Kind::LookedUp { field, .. } => format!("{tool}.{field}_looked_up"),
            Kind::State { field, fact, .. } => format!("{tool}.{field}_{}_state", fact.name),
            Kind::Origin { field, .. } => format!("{tool}.origins.{field}"),
            Kind::NoRepeat { .. } => format!("{tool}.no_repeat"),
        }
    }

    /// Whether `other` already holds what this rule would, so that it would only add a line.
    pub(super) fn is_implied_by(&self, other: &Rule) -> bool {
        let looked_up = match &other.kind {
            Kind::LookedUp { field, .. }
            | Kind::State {
                field,
                is_always_known: true,
                ..
            } => field,
            _ => return false,
        };
        self.tool == other.tool
            && match (&self.kind, &other.kind) {
                // An id that has been looked up is not made up.
                (Kind::Origin { field, .. }, _) => field == looked_up,
                (Kind::LookedUp { field, .. }, Kind::State { .. }) => field == looked_up,
                _ => false,
            }
    }

    /// The key that it stands under: of its tool's entry, or `rules` at the top.
    pub(super) fn section(&self) -> &'static str {
        match self.kind {
            Kind::Argument { .. } => "arguments",
            Kind::LookedUp { .. } => "requires_before",
            Kind::State { .. } => "checks",
            Kind::Origin { .. } => "origins",
            Kind::NoRepeat { .. } => "rules",
        }
    }

    /// Its lines, without indentation, and with its support in a comment on the first.
    pub(super) fn lines(&self) -> Vec<String> {
        let mut lines = self.bare_lines();
        if let Some(first) = lines.first_mut() {
            *first += &format!(
                "  # {}",
                counted(self.support.conversations, "conversation")
            );
            if self.catches > 0 {
                *first += &format!("; refuses {}", counted(self.catches, "failed call"));
            }
        }
        lines
    }

    fn bare_lines(&self) -> Vec<String> {
        let id = yaml_scalar(&self.id());
        match &self.kind {
            Kind::Argument { field, keywords } => {
                vec![format!(
                    "{}: {{{}}}",
                    yaml_scalar(field),
                    keywords.join(", ")
                )]
            }
            Kind::LookedUp { field, look_up } => {
                let (ours, theirs) = (yaml_scalar(field), yaml_scalar(&look_up.key));
                let same = if ours == theirs {
                    format!("[{ours}]")
                } else {
                    format!("{{{ours}: {theirs}}}")
                };
                let tool = yaml_scalar(&look_up.tool);
                vec![format!("- {{id: {id}, tool: {tool}, same: {same}}}")]
            }
            Kind::State {
                field,
                fact,
                state_field,
                state,
                is_always_known,
            } => {
                let record = format!("{}(args.{field})", fact.name);
                let mut lines = vec![format!("- id: {id}")];
                if !is_always_known {
                    lines.push(format!("  when: has(args.{field}) && known({record})"));
                }
                let quoted = Json::from(state);
                lines.push(format!("  assert: {record}.{state_field} == {quoted}"));
                let message = format!(
                    "The {state_field} must be {state}, and is {{{{ {record}.{state_field} }}}}"
                );
                lines.push(format!("  message: {message}"));
                lines
            }
            Kind::Origin {
                field,
                trusts_user,
                source,
            } => {
                let mut names = Vec::new();
                if *trusts_user {
                    names.push("user");
                }
                names.extend(source.as_ref().map(|source| source.name.as_str()));
                vec![format!("{}: [{}]", yaml_scalar(field), names.join(", "))]
            }
            Kind::NoRepeat { max } => {
                let tool = yaml_scalar(&self.tool);
                vec![format!(
                    "- {{id: {id}, type: max_calls, tool: {tool}, per: \"*\", max: {max}}}"
                )]
            }
        }
    }
}
