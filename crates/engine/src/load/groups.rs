//! Reading the names of tools, and expanding each `@group` into its tools.
//!
//! Groups exist only while a policy loads, so deciding a call never looks one up.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Loader;
use crate::{
    json::Text,
    policy::Mention,
    tools::ToolSet,
    yaml::{Node, Span},
};

const MAX_NESTING: usize = 32;

/// The groups of a policy. Each is expanded once, when it is first used.
#[derive(Default)]
pub(super) struct Groups {
    written: BTreeMap<Text, Node>,
    expanded: HashMap<Text, ToolSet>,
    /// The groups that are being expanded, with the innermost last.
    expanding: Vec<Text>,
}

impl Loader {
    /// Notes the groups of a file, without expanding them.
    pub(super) fn name_groups(&mut self, file: &Node) {
        for group in self.section(file, "groups") {
            let name = &group.key;
            let earlier = self
                .groups
                .written
                .insert(name.clone(), group.value.clone());
            if earlier.is_some() {
                self.problems
                    .error(&group.key_span, format!("the group `{name}` is repeated"));
            }
        }
    }

    /// Expands every group, since a mistake in one is an error even if nothing uses it.
    pub(super) fn expand_groups(&mut self) {
        for (name, members) in self.groups.written.clone() {
            self.group(&name, &members.span);
        }
    }

    /// Reads a tool, pattern or group, or a list of them.
    pub(super) fn tools(&mut self, node: &Node) -> ToolSet {
        let mut tools = ToolSet::default();
        for item in node.one_or_many() {
            if let Some(name) = self.problems.text(item) {
                if let Some(written) = &item.unfilled {
                    self.refuse_wildcard(written, &name, &item.span);
                }
                tools.0.extend(self.named_tools(&name, &item.span).0);
            }
        }
        tools
    }

    /// The tools that one name stands for.
    pub(super) fn named_tools(&mut self, name: &str, span: &Span) -> ToolSet {
        if let Some(group) = name.strip_prefix('@') {
            return self.group(group, span);
        }
        if name.contains(", ") || name.trim() != name || name.is_empty() {
            self.problems
                .error(span, format!("`{name}` is not a tool's name"))
                .help("write several tools as a list: `[a, b]`");
        }
        if name.starts_with('$') {
            self.note_part_name(name, span);
        }
        let tools = ToolSet(vec![name.into()]);
        self.policy.mentions.push(Mention {
            tools: tools.clone(),
            argument: None,
            span: span.clone(),
            is_blocked: false,
        });
        tools
    }

    fn group(&mut self, name: &str, used_at: &Span) -> ToolSet {
        if let Some(tools) = self.groups.expanded.get(name) {
            return tools.clone();
        }
        let Some(members) = self.groups.written.get(name).cloned() else {
            self.problems
                .error(used_at, format!("unknown group `{name}`"))
                .suggest(name, self.groups.written.keys().map(Text::as_str));
            return ToolSet::default();
        };
        if self.groups.expanding.iter().any(|outer| outer == name) {
            self.problems
                .error(used_at, format!("the group `{name}` contains itself"));
            return ToolSet::default();
        }
        if self.groups.expanding.len() > MAX_NESTING {
            self.problems
                .error(used_at, "groups nest deeper than 32 levels");
            return ToolSet::default();
        }

        self.groups.expanding.push(name.into());
        let mut tools = self.tools(&members);
        self.groups.expanding.pop();

        // Repeats are dropped, or groups that name each other twice would double at every level.
        let mut seen = HashSet::default();
        tools.0.retain(|tool| seen.insert(tool.clone()));
        self.groups.expanded.insert(name.into(), tools.clone());
        tools
    }
}
