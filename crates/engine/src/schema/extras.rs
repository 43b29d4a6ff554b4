//! The keywords that Assay judges itself: `under` and `hosts`, and all that compare numbers, which
//! the validator would first round to 64 bits.

use std::cmp::Ordering;

use super::{Problem, Types};
use crate::{
    json::{Json, Number, Text},
    yaml::{Diagnostics, Node},
};

#[derive(Debug)]
pub(crate) struct Bound {
    /// As the policy spells it.
    pub(crate) keyword: &'static str,
    pub(crate) limit: Number,
    pub(crate) upper: bool,
    pub(crate) exclusive: bool,
}

impl Bound {
    pub(crate) fn admits(&self, value: &Number) -> bool {
        match value.compare(&self.limit) {
            Ordering::Equal => !self.exclusive,
            Ordering::Less => self.upper,
            Ordering::Greater => !self.upper,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Extras {
    pub(crate) bounds: Vec<Bound>,
    pub(crate) multiple_of: Option<Number>,
    /// An `enum` or `const` that holds a number.
    members: Vec<(&'static str, Vec<Json>)>,
    under: Vec<Vec<Text>>,
    hosts: Vec<String>,
}

impl Extras {
    /// Reads the keywords of `schema`, and names those that the validator must no longer see.
    pub(super) fn read(
        schema: &Node,
        additions: bool,
        problems: &mut Diagnostics,
    ) -> (Extras, Vec<&'static str>) {
        let (mut extras, mut taken) = (Extras::default(), Vec::new());
        let mut take = |keyword| schema.get(keyword).inspect(|_| taken.push(keyword));
        let number = |node: &Node, problems: &mut Diagnostics| {
            node.scalar()
                .and_then(Json::as_number)
                .cloned()
                .or_else(|| problems.fail(&node.span, "expected a number"))
        };
        for (upper, short, inclusive, exclusive) in [
            (false, "min", "minimum", "exclusiveMinimum"),
            (true, "max", "maximum", "exclusiveMaximum"),
        ] {
            // In draft 4, the exclusive keyword is a flag on the inclusive one.
            let flag = schema
                .get(exclusive)
                .and_then(Node::scalar)
                .and_then(Json::as_bool);
            let flag = flag.filter(|_| schema.get(inclusive).or(schema.get(short)).is_some());
            for keyword in [short, inclusive, exclusive]
                .into_iter()
                .skip(usize::from(!additions))
            {
                if let Some(node) = take(keyword).filter(|_| keyword != exclusive || flag.is_none())
                {
                    let exclusive = keyword == exclusive || flag == Some(true);
                    extras
                        .bounds
                        .extend(number(node, problems).map(|limit| Bound {
                            keyword,
                            limit,
                            upper,
                            exclusive,
                        }));
                }
            }
        }
        if let Some(node) = take("multipleOf") {
            extras.multiple_of = number(node, problems);
            if extras
                .multiple_of
                .as_ref()
                .is_some_and(|it| it.as_str().starts_with('-') || !it.is_multiple_of(it))
            {
                problems.error(&node.span, "`multipleOf` must be greater than 0");
            }
        }
        for keyword in ["enum", "const"] {
            let members = match schema.get(keyword).map(Node::to_json) {
                Some(Json::Array(members)) if keyword == "enum" => members.to_vec(),
                Some(value) if keyword == "const" => vec![value],
                _ => continue,
            };
            if members.iter().any(holds_number) {
                take(keyword);
                extras.members.push((keyword, members));
            }
        }
        if additions {
            extras.under = each(
                take("under"),
                problems,
                "an absolute path, with no `*`",
                |folder| components(folder).filter(|_| !folder.contains('*')),
            );
            extras.hosts = each(
                take("hosts"),
                problems,
                "a host name, such as `example.com` or `*.example.com`",
                host_pattern,
            );
        }
        (extras, taken)
    }

    pub(crate) fn names_a_place(&self) -> bool {
        !self.under.is_empty() || !self.hosts.is_empty()
    }

    pub(super) fn problems<'p>(&'p self, value: &Json, mut found: impl FnMut(Problem<'p>)) {
        if let Json::Number(number) = value {
            self.bounds
                .iter()
                .filter(|bound| !bound.admits(number))
                .for_each(|bound| found(Problem::Bound(bound)));
            if self
                .multiple_of
                .as_ref()
                .is_some_and(|divisor| !number.is_multiple_of(divisor))
            {
                found(Problem::Keyword("multipleOf"));
            }
        }
        for (keyword, _) in self
            .members
            .iter()
            .filter(|(_, members)| !members.contains(value))
        {
            found(Problem::Members(keyword));
        }
        match value.as_str() {
            _ if !self.names_a_place() => {}
            None => found(Problem::Type(Types::STRING)),
            Some(text) => {
                let inside =
                    |path: Vec<Text>| self.under.iter().any(|folder| path.starts_with(folder));
                if !self.under.is_empty() && !components(text).is_some_and(inside) {
                    found(Problem::Keyword("under"));
                }
                let listed = |host: String| {
                    self.hosts
                        .iter()
                        .any(|pattern| host_matches(pattern, &host))
                };
                if !self.hosts.is_empty() && !host_of(text).is_some_and(listed) {
                    found(Problem::Keyword("hosts"));
                }
            }
        }
    }
}

fn each<T>(
    node: Option<&Node>,
    problems: &mut Diagnostics,
    expected: &str,
    read: fn(&str) -> Option<T>,
) -> Vec<T> {
    let Some(node) = node else { return Vec::new() };
    let items = Some(node.one_or_many())
        .filter(|items| !items.is_empty())
        .unwrap_or(std::slice::from_ref(node));
    let read = |item: &Node| {
        item.scalar()
            .and_then(Json::as_str)
            .and_then(read)
            .or_else(|| problems.fail(&item.span, format!("expected {expected}")))
    };
    items.iter().filter_map(read).collect()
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

/// The root and the components of an absolute path, with `.` and `..` resolved.
fn components(path: &str) -> Option<Vec<Text>> {
    let drive =
        matches!(path.as_bytes(), [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic());
    // Some tools read a backslash as a separator and some do not, so `..` beside one has two meanings.
    let two_meanings = !drive
        && path
            .split('/')
            .any(|part| part.contains('\\') && part.split('\\').any(|it| it == ".."));
    if !(drive || path.starts_with('/')) || path.contains('\0') || two_meanings {
        return None;
    }
    let mut parts = path.split(|c| c == '/' || drive && c == '\\');
    let mut resolved = vec![Text::from(parts.next()?.to_ascii_uppercase())];
    for part in parts {
        match part {
            "" | "." => {}
            ".." => resolved.truncate((resolved.len() - 1).max(1)),
            _ => resolved.push(part.into()),
        }
    }
    Some(resolved)
}

fn host_pattern(written: &str) -> Option<String> {
    let (star, host) = written
        .strip_prefix("*.")
        .map_or(("", written), |host| ("*.", host));
    let host = url::Host::parse(host)
        .ok()
        .filter(|_| !host.contains('*'))?;
    Some(format!("{star}{}", host.to_string().trim_end_matches('.')))
}

/// The host of an `http(s)` URL that every URL parser reads alike.
fn host_of(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let authority = rest.split(['/', '?', '#']).next()?;
    let is_web = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    let is_plain = !authority.is_empty()
        && !authority.contains(|c: char| matches!(c, '@' | '%') || c.is_whitespace());
    if !is_web || !is_plain || text.contains(|c: char| c == '\\' || c.is_control()) {
        return None;
    }
    let url = url::Url::parse(text).ok()?;
    let host = url
        .host_str()
        .map(|host| host.strip_suffix('.').unwrap_or(host))?;
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'))
    };
    Some(host.to_owned()).filter(|host| host.starts_with('[') || host.split('.').all(is_label))
}

fn host_matches(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(suffix) => host
            .strip_suffix(suffix)
            .is_some_and(|label| !label.is_empty()),
        None => pattern == host,
    }
}
