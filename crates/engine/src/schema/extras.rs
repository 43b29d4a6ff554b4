//! The keywords that Assay checks itself.
//!
//! These are its additions for paths, URLs and SQL, and all keywords that compare numbers, because
//! the validator would first round a number to 64 bits.

use std::cmp::Ordering;

use super::{
    Dialect,
    hosts::{HostPattern, host_of},
    paths::{self, PathRule},
    sql::{SqlFault, SqlRule},
    texts::read_each,
};
use crate::{
    json::{Json, Number},
    meter::Meter,
    yaml::{Diagnostics, Node},
};

/// A minimum or a maximum.
#[derive(Debug)]
pub(crate) struct Bound {
    /// The keyword, as the policy spells it.
    pub(crate) keyword: &'static str,
    pub(crate) limit: Number,
    pub(crate) upper: bool,
    pub(crate) exclusive: bool,
}

impl Bound {
    /// Whether `value` is on the allowed side of the limit.
    pub(crate) fn admits(&self, value: &Number) -> bool {
        match value.compare(&self.limit) {
            Ordering::Equal => !self.exclusive,
            Ordering::Less => self.upper,
            Ordering::Greater => !self.upper,
        }
    }
}

/// The keywords that bound a number from one side.
struct BoundKeywords {
    upper: bool,
    /// Assay's short form of `inclusive`.
    short: &'static str,
    inclusive: &'static str,
    exclusive: &'static str,
}

const LOWER: BoundKeywords = BoundKeywords {
    upper: false,
    short: "min",
    inclusive: "minimum",
    exclusive: "exclusiveMinimum",
};

const UPPER: BoundKeywords = BoundKeywords {
    upper: true,
    short: "max",
    inclusive: "maximum",
    exclusive: "exclusiveMaximum",
};

/// The keywords of one subschema that Assay checks in place of the validator.
#[derive(Debug, Default)]
pub(crate) struct Extras {
    /// The keywords that were read, which the validator must not see.
    pub(super) keywords: Vec<&'static str>,
    pub(crate) bounds: Vec<Bound>,
    pub(crate) multiple_of: Option<Number>,
    /// Each `enum` or `const` that holds a number, with the values that it allows.
    members: Vec<(&'static str, Vec<Json>)>,
    pub(crate) path: Option<PathRule>,
    hosts: Vec<HostPattern>,
    pub(crate) sql: Option<SqlRule>,
}

/// One way in which a value fails its [`Extras`].
pub(super) enum Unmet<'p> {
    Bound(&'p Bound),
    /// The value is not a member of the `enum` or `const` so named.
    Members(&'static str),
    /// A path, a URL or SQL is expected, and the value is not text.
    NotText,
    Sql(SqlFault),
    /// Any other keyword, by name.
    Keyword(&'static str),
}

impl Extras {
    /// Reads the keywords of `schema` that Assay checks itself.
    pub(super) fn read(
        schema: &Node,
        dialect: Dialect,
        home: Option<&str>,
        problems: &mut Diagnostics,
    ) -> Extras {
        let mut extras = Extras::default();
        extras.read_bounds(schema, &LOWER, dialect, problems);
        extras.read_bounds(schema, &UPPER, dialect, problems);
        extras.read_multiple_of(schema, problems);
        extras.read_members(schema);
        if dialect.has_additions() {
            extras.read_languages(schema, home, problems);
        }
        extras
    }

    /// The value of `keyword`, which from now on is Assay's to check.
    fn take<'n>(&mut self, schema: &'n Node, keyword: &'static str) -> Option<&'n Node> {
        let node = schema.get(keyword)?;
        self.keywords.push(keyword);
        Some(node)
    }

    fn read_bounds(
        &mut self,
        schema: &Node,
        side: &BoundKeywords,
        dialect: Dialect,
        problems: &mut Diagnostics,
    ) {
        // In draft 4, the exclusive keyword is a flag on the inclusive one.
        let has_inclusive =
            schema.get(side.inclusive).is_some() || schema.get(side.short).is_some();
        let exclusive_flag = match schema.get(side.exclusive).and_then(Node::scalar) {
            Some(&Json::Bool(flag)) if has_inclusive => Some(flag),
            _ => None,
        };
        for keyword in [side.short, side.inclusive, side.exclusive] {
            if keyword == side.short && !dialect.has_additions() {
                continue;
            }
            let Some(node) = self.take(schema, keyword) else {
                continue;
            };
            if keyword == side.exclusive && exclusive_flag.is_some() {
                continue;
            }
            if let Some(limit) = read_number(node, problems) {
                self.bounds.push(Bound {
                    keyword,
                    limit,
                    upper: side.upper,
                    exclusive: keyword == side.exclusive || exclusive_flag == Some(true),
                });
            }
        }
    }

    fn read_multiple_of(&mut self, schema: &Node, problems: &mut Diagnostics) {
        let Some(node) = self.take(schema, "multipleOf") else {
            return;
        };
        self.multiple_of = read_number(node, problems);
        // Nothing is a multiple of zero, or of a divisor with too many digits to compute with.
        if let Some(divisor) = &self.multiple_of
            && (divisor.as_str().starts_with('-') || !divisor.is_multiple_of(divisor))
        {
            problems.error(&node.span, "`multipleOf` must be greater than 0");
        }
    }

    fn read_members(&mut self, schema: &Node) {
        for keyword in ["enum", "const"] {
            let members = match schema.get(keyword).map(Node::to_json) {
                Some(Json::Array(members)) if keyword == "enum" => members.to_vec(),
                Some(value) if keyword == "const" => vec![value],
                _ => continue,
            };
            if members.iter().any(holds_number) {
                self.keywords.push(keyword);
                self.members.push((keyword, members));
            }
        }
    }

    fn read_languages(&mut self, schema: &Node, home: Option<&str>, problems: &mut Diagnostics) {
        let keywords_before = self.keywords.len();
        for keyword in paths::KEYWORDS {
            self.take(schema, keyword);
        }
        if self.keywords.len() > keywords_before {
            self.path = Some(PathRule::read(schema, home, problems));
        }
        if let Some(node) = self.take(schema, "sql") {
            self.sql = SqlRule::read(node, problems);
        }
        if let Some(node) = self.take(schema, "hosts") {
            let expected = "a host name, such as `example.com` or `*.example.com`";
            self.hosts = read_each(node, HostPattern::parse, expected, problems);
        }
    }

    pub(crate) fn has_hosts(&self) -> bool {
        !self.hosts.is_empty()
    }

    /// Whether the value must be a path, a URL or SQL.
    pub(crate) fn expects_language(&self) -> bool {
        self.path.is_some() || self.has_hosts() || self.sql.is_some()
    }

    /// Calls `report` for each keyword that `value` fails.
    pub(super) fn check<'p>(
        &'p self,
        value: &Json,
        meter: Option<&Meter>,
        mut report: impl FnMut(Unmet<'p>),
    ) {
        if let Json::Number(number) = value {
            for bound in &self.bounds {
                if !bound.admits(number) {
                    report(Unmet::Bound(bound));
                }
            }
            if let Some(divisor) = &self.multiple_of
                && !number.is_multiple_of(divisor)
            {
                report(Unmet::Keyword("multipleOf"));
            }
        }
        for (keyword, members) in &self.members {
            if !members.contains(value) {
                report(Unmet::Members(keyword));
            }
        }
        if !self.expects_language() {
            return;
        }
        let Some(text) = value.as_str() else {
            report(Unmet::NotText);
            return;
        };
        if let Some(rule) = &self.path {
            rule.check(text, meter, &mut |keyword| report(Unmet::Keyword(keyword)));
        }
        for fault in self.sql.iter().flat_map(|rule| rule.faults(text)) {
            report(Unmet::Sql(fault));
        }
        if self.has_hosts() && !self.allows_url(text) {
            report(Unmet::Keyword("hosts"));
        }
    }

    fn allows_url(&self, text: &str) -> bool {
        host_of(text).is_some_and(|host| self.hosts.iter().any(|pattern| pattern.matches(&host)))
    }
}

fn read_number(node: &Node, problems: &mut Diagnostics) -> Option<Number> {
    match node.scalar() {
        Some(Json::Number(number)) => Some(number.clone()),
        _ => problems.fail(&node.span, "expected a number"),
    }
}

fn holds_number(value: &Json) -> bool {
    match value {
        Json::Number(_) => true,
        Json::Array(items) => items.iter().any(holds_number),
        _ => value
            .members()
            .iter()
            .any(|(_, member)| holds_number(member)),
    }
}
