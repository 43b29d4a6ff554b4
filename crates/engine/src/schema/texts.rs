//! The value of a keyword that takes one text or several.

use crate::{
    json::Json,
    yaml::{Diagnostics, Node},
};

/// Parses one text or a list of them. An empty list is an error, since it would restrict nothing.
pub(super) fn read_each<T>(
    node: &Node,
    parse: impl Fn(&str) -> Option<T>,
    expected: &str,
    problems: &mut Diagnostics,
) -> Vec<T> {
    let items = node.one_or_many();
    if items.is_empty() {
        problems.error(&node.span, format!("expected {expected}"));
    }
    let mut parsed = Vec::new();
    for item in items {
        if let Some(value) = item.scalar().and_then(Json::as_str).and_then(&parse) {
            parsed.push(value);
        } else {
            problems.error(&item.span, format!("expected {expected}"));
        }
    }
    parsed
}
