//! `assay init`: a starter policy from a live server's tools.
//!
//! The policy is written as text, since most of it is comments for the user to turn into rules.
//! Whatever comes from the server is quoted or made `safe`, so that it cannot add a rule.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    path::Path,
};

use assay_engine::json::{Json, Text};

use crate::{
    Error, arguments,
    terminal::{self, safe},
};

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
groups:
";

const BEFORE_TOOLS: &str = r#"
# rules:
#   - {id: few_writes, type: max_calls, tool: "@write", max: 20}

tools:
  "@write":
    # approval: true
"#;

/// Prints a starter policy, or writes it to a new file, and gives the exit status.
pub(crate) fn init(options: arguments::Init) -> Result<u8, Error> {
    let listing = crate::tools::list(options.target)?;
    let tools = distinct_tools(&listing);
    let policy = starter_policy(&tools);
    let Some(path) = options.out else {
        terminal::print(&policy)?;
        return Ok(0);
    };
    write_new_file(&path, &policy)
        .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    crate::tools::announce(&path, tools.len())?;
    Ok(0)
}

fn write_new_file(path: &Path, text: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(text.as_bytes())
}

/// An entry of `tools/list` that has a name.
struct ListedTool<'a> {
    name: &'a str,
    definition: &'a Json,
}

impl ListedTool<'_> {
    fn is_read_only(&self) -> bool {
        self.definition
            .get("annotations")
            .is_some_and(|annotations| annotations.is_true("readOnlyHint"))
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
fn distinct_tools(listing: &[Json]) -> Vec<ListedTool<'_>> {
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

fn starter_policy(tools: &[ListedTool]) -> String {
    let (reads, writes): (Vec<_>, Vec<_>) = tools.iter().partition(|tool| tool.is_read_only());
    let mut text = BEFORE_GROUPS.to_owned();
    text += &group_entry("read", &reads);
    text += &group_entry("write", &writes);
    text += BEFORE_TOOLS;
    for tool in tools {
        text += "\n";
        text += &tool_entry(tool);
    }
    text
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
        let name = yaml_scalar(name);
        let argument = match schema.str("type") {
            Some(kind) => format!("{name}: {{type: {kind}}}"),
            None => format!("{name}: {{}}"),
        };
        text += &format!("    #   {}\n", safe(argument));
    }
    text
}

/// A name as YAML reads it back: bare if it can only be text, else quoted.
fn yaml_scalar(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    let is_keyword = matches!(name.to_lowercase().as_str(), "true" | "false" | "null");
    if is_word && !is_keyword {
        name.to_owned()
    } else {
        Json::from(name).to_text()
    }
}
