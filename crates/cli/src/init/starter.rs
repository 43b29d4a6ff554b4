//! A starter policy from a live server's tools.
//!
//! The policy is written as text, since most of it is comments for the user to turn into rules.
//! Whatever comes from the server is quoted or made `safe`, so that it cannot add a rule.

use std::collections::HashSet;

use assay_engine::json::{Json, Text};

use super::{
    proposals::{self, Content},
    yaml::yaml_scalar,
};
use crate::terminal::safe;

const MAX_DESCRIPTION_CHARS: usize = 110;

const BEFORE_GROUPS: &str = "\
# A starter policy. As it stands it allows the server's present tools and refuses any other.
# Uncomment and edit what you need, then check it with `assay validate`.
version: 1
unlisted_tools: deny

# Tools that are always refused, and hidden from the agent.
blocklist: []

# From the server's own annotations, so check them. \
A tool that does not say it only reads is a write.
# So is one that takes a URL, since a request can carry data out.
groups:
";

const BEFORE_TOOLS: &str = r#"
# rules:
#   - {id: few_writes, type: max_calls, tool: "@write", max: 20}

tools:
  "@write":
    # approval: true
"#;

/// An entry of `tools/list` that has a name.
pub(super) struct ListedTool<'a> {
    name: &'a str,
    definition: &'a Json,
}

impl ListedTool<'_> {
    fn is_read_only(&self) -> bool {
        let annotations = self.definition.get("annotations");
        annotations.is_some_and(|annotations| annotations.is_true("readOnlyHint"))
            && self.argument_with(Content::Url).is_none()
    }

    fn content_of(&self, name: &str, schema: &Json) -> Option<Content> {
        proposals::content_of(self.name, name, schema)
    }

    /// The name of its first argument that plainly holds this.
    fn argument_with(&self, content: Content) -> Option<&Text> {
        let mut arguments = self.arguments().iter();
        let found = arguments.find(|(name, schema)| self.content_of(name, schema) == Some(content));
        found.map(|(name, _)| name)
    }

    /// The first sentence of its description, cut to a length that suits a comment.
    fn short_description(&self) -> Option<String> {
        let description = self.definition.str("description")?;
        let first_line = description.trim().lines().next()?;
        let sentence = first_line.split_inclusive(". ").next()?.trim();
        Some(sentence.chars().take(MAX_DESCRIPTION_CHARS).collect())
    }

    /// The name and the schema of each argument.
    fn arguments(&self) -> &[(Text, Json)] {
        self.definition
            .get("inputSchema")
            .and_then(|schema| schema.get("properties"))
            .map(Json::members)
            .unwrap_or_default()
    }
}

/// The first tool of each name, since a policy that repeats a key does not load.
pub(super) fn distinct_tools(listing: &[Json]) -> Vec<ListedTool<'_>> {
    let mut tools = Vec::new();
    let mut seen = HashSet::new();
    for definition in listing {
        if let Some(name) = definition.str("name")
            && seen.insert(name)
        {
            tools.push(ListedTool { name, definition });
        }
    }
    tools
}

/// A policy that allows these tools and no others.
pub(super) fn policy(tools: &[ListedTool]) -> String {
    let (reads, writes): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool.is_read_only());
    let mut text = BEFORE_GROUPS.to_owned();
    text += &group_entry("read", &reads);
    text += &group_entry("write", &writes);
    text += &shell_section(tools);
    text += BEFORE_TOOLS;
    for tool in tools {
        text += "\n";
        text += &tool_entry(tool);
    }
    text
}

/// Proposes `shell` for the tools that take a command line.
fn shell_section(tools: &[ListedTool]) -> String {
    let mut entries = String::new();
    for tool in tools {
        if let Some(argument) = tool.argument_with(Content::ShellLine) {
            let entry = format!(
                "{}: {{command: {}}}",
                yaml_scalar(tool.name),
                yaml_scalar(argument)
            );
            entries += &format!("#   {}\n", safe(entry));
        }
    }
    if entries.is_empty() {
        return entries;
    }
    format!(
        "\n# These tools seem to run shell lines. Say so, and `blocklist` can name commands, such as \"$ sudo\".\n# shell:\n{entries}"
    )
}

fn group_entry(name: &str, members: &[&ListedTool]) -> String {
    if members.is_empty() {
        return format!("  {name}: []\n");
    }
    let mut text = format!("  {name}:\n");
    for tool in members {
        text += &format!("    - {}\n", yaml_scalar(tool.name));
    }
    text
}

fn tool_entry(tool: &ListedTool) -> String {
    let mut text = String::new();
    if let Some(description) = tool.short_description() {
        text += &format!("  # {}\n", safe(description));
    }
    text += &format!("  {}:\n", yaml_scalar(tool.name));
    let arguments = tool.arguments();
    if !arguments.is_empty() {
        text += "    # arguments:\n";
    }
    for (name, schema) in arguments {
        let mut keywords = Vec::new();
        if let Some(kind) = schema.str("type") {
            keywords.push(format!("type: {kind}"));
        }
        if let Some(content) = tool.content_of(name, schema) {
            keywords.extend(content.proposal(tool.name, schema));
        }
        let argument = format!("{}: {{{}}}", yaml_scalar(name), keywords.join(", "));
        text += &format!("    #   {}\n", safe(argument));
    }
    text
}
