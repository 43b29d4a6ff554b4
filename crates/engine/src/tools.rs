//! Sets of tools, named exactly or by a pattern in which `*` stands for any run of characters.
//!
//! No other character is special, so a tool's name never needs escaping.

use crate::json::{Json, Text};

/// Names and patterns of tools, with groups already expanded.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolSet(pub(crate) Vec<Text>);

impl ToolSet {
    /// Whether any of its names or patterns matches `tool`.
    pub(crate) fn contains(&self, tool: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, tool))
    }

    /// A text that is the same for any order of the same names. It is a stored format.
    pub(crate) fn canonical(&self) -> String {
        let mut names = self.0.clone();
        names.sort();
        names.dedup();
        Json::list(names).to_text()
    }
}

/// Whether `name` has a `*`, and so can stand for more than one tool.
pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains('*')
}

/// Whether `tool` is the name that `pattern` is, or one of those that it stands for.
pub(crate) fn matches(pattern: &str, tool: &str) -> bool {
    let Some((prefix, after_prefix)) = pattern.split_once('*') else {
        return pattern == tool;
    };
    let (middle, suffix) = after_prefix.rsplit_once('*').unwrap_or(("", after_prefix));
    let Some(rest) = tool.strip_prefix(prefix) else {
        return false;
    };
    let Some(mut rest) = rest.strip_suffix(suffix) else {
        return false;
    };
    // The earliest match of each part leaves the most room for the parts after it.
    for part in middle.split('*') {
        let Some((_, after)) = rest.split_once(part) else {
            return false;
        };
        rest = after;
    }
    true
}

#[test]
fn a_star_stands_for_any_run() {
    for (pattern, tool, expected) in [
        ("*", "", true),
        ("read_*_secret", "read_db_secret", true),
        ("read_*_secret", "read_secret", false),
        ("*a*b*", "xaybz", true),
        ("*a*b*", "xbyaz", false),
        ("a?", "ab", false),
    ] {
        assert_eq!(matches(pattern, tool), expected, "{pattern} on {tool}");
    }
}
