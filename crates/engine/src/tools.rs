//! Sets of tools, named exactly or with `*`.

use crate::json::Text;

#[derive(Clone, Debug, Default)]
pub(crate) struct ToolSet(pub(crate) Vec<Text>);

impl ToolSet {
    pub(crate) fn contains(&self, tool: &str) -> bool {
        self.0.iter().any(|pattern| matches(pattern, tool))
    }

    /// The same for any order of the same names.
    pub(crate) fn canonical(&self) -> String {
        let mut names = self.0.clone();
        names.sort();
        names.dedup();
        crate::json::Json::list(names).to_text()
    }
}

pub(crate) fn is_pattern(name: &str) -> bool {
    name.contains('*')
}

pub(crate) fn matches(pattern: &str, tool: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == tool;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = tool
        .strip_prefix(prefix)
        .and_then(|inner| inner.strip_suffix(suffix));
    inner
        .and_then(|inner| {
            middle
                .split('*')
                .try_fold(inner, |rest, part| Some(rest.split_once(part)?.1))
        })
        .is_some()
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
