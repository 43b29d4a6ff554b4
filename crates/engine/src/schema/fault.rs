//! What is wrong with a value, as data.
//!
//! Repair acts on faults, and most are never shown to anyone, so they hold no words.

use super::{Bound, Cursor, Types, extras::Unmet, sql::SqlFault};
use crate::json::{Path, Text};

/// One way in which a value breaks a schema.
pub(crate) struct Fault<'p> {
    /// The path from the value that was checked to the part that is wrong.
    pub(crate) path: Path,
    pub(crate) problem: Problem<'p>,
    /// The subschema that objects.
    pub(crate) cursor: Cursor<'p>,
}

/// What a [`Fault`] objects to.
pub(crate) enum Problem<'p> {
    /// The value has none of these types.
    Type(Types),
    /// The number is beyond this minimum or maximum.
    Bound(&'p Bound),
    /// The value is not a member of the `enum` or `const` so named.
    Members(&'static str),
    /// The value fails another keyword, given by name.
    Keyword(&'static str),
    /// The text breaks `sql`.
    Sql(SqlFault),
    /// A required key is absent.
    Missing,
    /// The key is not allowed.
    Unexpected,
    /// The key is another spelling of a declared key, which is given if only one can be meant.
    Misspelt(Option<&'p Text>),
    /// The arguments are inside an extra object, such as `{"arguments": …}`.
    Wrapped,
    /// The policy and the tool's own schema spell the key in different ways.
    Disputed {
        in_policy: &'p Text,
        in_tool: &'p Text,
    },
    /// The tool takes its arguments inside an object, and the policy has rules for them outside.
    DisputedWrapper,
    /// No branch of the `anyOf` or `oneOf` holds. Each branch has its own faults.
    Union(&'static str, Vec<Vec<Fault<'p>>>),
    /// The search for faults was given up. This refuses the call even under `warn`.
    TooMany,
}

impl<'p> From<Unmet<'p>> for Problem<'p> {
    fn from(unmet: Unmet<'p>) -> Self {
        match unmet {
            Unmet::Bound(bound) => Problem::Bound(bound),
            Unmet::Members(keyword) => Problem::Members(keyword),
            Unmet::NotText => Problem::Type(Types::STRING),
            Unmet::Sql(fault) => Problem::Sql(fault),
            Unmet::Keyword(keyword) => Problem::Keyword(keyword),
        }
    }
}

impl<'p> Fault<'p> {
    /// A fault of the checked value as a whole.
    pub(super) fn of_whole(problem: Problem<'p>, cursor: Cursor<'p>) -> Self {
        Fault {
            path: Path::new(),
            problem,
            cursor,
        }
    }

    /// The faults of the branch that was evidently meant, since no other accepts the value's type.
    pub(super) fn meant_branch(&self) -> Option<&[Fault<'p>]> {
        let Problem::Union(_, branches) = &self.problem else {
            return None;
        };
        let mut accepting = branches
            .iter()
            .filter(|branch| self.branch_accepts_type(branch));
        let first = accepting.next()?;
        if first.is_empty() || accepting.next().is_some() {
            return None;
        }
        Some(first)
    }

    /// Whether the branch of this union that has these faults accepts the value's type.
    pub(crate) fn branch_accepts_type(&self, branch: &[Fault]) -> bool {
        !branch
            .iter()
            .any(|inner| matches!(inner.problem, Problem::Type(_)) && inner.path == self.path)
    }

    /// Whether this is a union, and one of its branches accepts the value's type.
    pub(crate) fn some_branch_accepts_type(&self) -> bool {
        let Problem::Union(_, branches) = &self.problem else {
            return false;
        };
        branches
            .iter()
            .any(|branch| self.branch_accepts_type(branch))
    }

    /// The types that this fault, or any branch of it, wants in place of the value's own.
    pub(crate) fn wanted_types(&self) -> Types {
        match &self.problem {
            Problem::Type(types) => *types,
            Problem::Union(_, branches) => branches
                .iter()
                .flatten()
                .filter(|inner| inner.path == self.path)
                .map(Fault::wanted_types)
                .fold(Types::default(), Types::union),
            _ => Types::default(),
        }
    }

    /// Whether the value would pass if lists could repeat their items.
    pub(crate) fn is_repeated_item(&self) -> bool {
        match &self.problem {
            Problem::Keyword(keyword) => *keyword == "uniqueItems",
            Problem::Union(_, branches) => branches
                .iter()
                .any(|branch| branch.iter().all(Fault::is_repeated_item)),
            _ => false,
        }
    }

    /// Whether the call is refused because the policy does not suit the tool. No fix helps then.
    pub(crate) fn is_dispute(&self) -> bool {
        matches!(
            self.problem,
            Problem::Disputed { .. } | Problem::DisputedWrapper
        ) && self.refuses()
    }

    /// Whether the fault refuses the call, as opposed to being a warning.
    pub(crate) fn refuses(&self) -> bool {
        match self.meant_branch() {
            Some(faults) => faults.iter().any(Fault::refuses),
            None => !self.cursor.only_warns() || matches!(self.problem, Problem::TooMany),
        }
    }
}
