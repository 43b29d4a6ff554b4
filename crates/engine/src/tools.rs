//! Sets of tools, named exactly or by a pattern in which `*` stands for any run of characters.
//!
//! No other character is special, so a tool's name never needs escaping. A coding agent calls the
//! tool of an MCP server `mcp__SERVER__TOOL`, and what names the bare `TOOL` names that too.

use assay_syntax::matches_stars;

use crate::{
    call::Call,
    json::{Json, Text},
    part::{Naming, is_part_name},
};

/// Names and patterns of tools, with groups already expanded.
#[derive(Clone, Debug, Default)]
pub(crate) struct ToolSet(pub(crate) Vec<Text>);

impl ToolSet {
    /// Whether any of its names or patterns matches `tool`.
    pub(crate) fn contains(&self, tool: &str) -> bool {
        any_names(&self.0, tool)
    }

    /// Whether any of its names is one for parts.
    pub(crate) fn names_parts(&self) -> bool {
        self.0.iter().any(|name| is_part_name(name))
    }

    /// Whether any of its names stands for `call`. Only the names of parts stand for a part.
    pub(crate) fn naming(&self, call: &Call) -> Naming {
        match &call.part {
            Some(part) => self
                .0
                .iter()
                .map(|name| part.naming(name))
                .max()
                .unwrap_or(Naming::No),
            None if self.contains(&call.tool) => Naming::Yes,
            None => Naming::No,
        }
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

/// Whether any of these names or patterns stands for `tool`.
pub(crate) fn any_names(patterns: &[Text], tool: &str) -> bool {
    let matches = |name| patterns.iter().any(|pattern| matches_stars(pattern, name));
    matches(tool) || bare_name(tool).is_some_and(matches)
}

/// The `TOOL` of `mcp__SERVER__TOOL`.
pub(crate) fn bare_name(tool: &str) -> Option<&str> {
    let (_, bare) = tool.strip_prefix("mcp__")?.split_once("__")?;
    Some(bare)
}
