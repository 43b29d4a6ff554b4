//! Tools and groups of tools.

use foldhash::HashSet;

use super::Loader;
use crate::{
    json::Text,
    policy::Mention,
    tools::ToolSet,
    yaml::{Node, Pair, Span},
};

impl Loader {
    pub(super) fn name_groups(&mut self, file: &Node) {
        for Pair {
            key,
            key_span,
            value,
        } in self.section(file, "groups")
        {
            if self.groups.insert(key.clone(), value.clone()).is_some() {
                self.problems
                    .error(key_span, format!("the group `{key}` is repeated"));
            }
        }
    }

    /// A tool or group, or a list of them.
    pub(super) fn tools(&mut self, node: &Node) -> ToolSet {
        let mut tools = ToolSet::default();
        for item in node.one_or_many() {
            if let Some(name) = self.problems.text(item) {
                tools.0.extend(self.named_tools(&name, &item.span).0);
            }
        }
        tools
    }

    pub(super) fn named_tools(&mut self, name: &str, span: &Span) -> ToolSet {
        if let Some(group) = name.strip_prefix('@') {
            return self.group(group, span);
        }
        if name.contains(", ") || name.trim() != name || name.is_empty() {
            self.problems
                .error(span, format!("`{name}` is not a tool's name"))
                .help("write several tools as a list: `[a, b]`");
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

    pub(super) fn group(&mut self, name: &str, span: &Span) -> ToolSet {
        const MAX_NESTING: usize = 32;
        match (self.expanded.get(name), self.groups.get(name).cloned()) {
            (Some(Some(tools)), _) => return tools.clone(),
            (Some(None), _) => drop(
                self.problems
                    .error(span, format!("the group `{name}` contains itself")),
            ),
            (_, None) => drop(
                self.problems
                    .error(span, format!("unknown group `{name}`"))
                    .suggest(name, self.groups.keys().map(Text::as_str)),
            ),
            _ if self.expanded.values().filter(|it| it.is_none()).count() > MAX_NESTING => {
                self.problems
                    .error(span, "groups nest deeper than 32 levels");
            }
            (None, Some(members)) => {
                self.expanded.insert(name.into(), None);
                let (mut tools, mut seen) = (self.tools(&members), HashSet::default());
                tools.0.retain(|tool| seen.insert(tool.clone()));
                self.expanded.insert(name.into(), Some(tools.clone()));
                return tools;
            }
        }
        ToolSet::default()
    }
}
