//! `assay init`: a starter policy from a live server's tools.

use std::{fs::File, io::Write, time::Duration};

use assay_engine::json::Json;
use assay_mcp::client::list_tools;

use crate::{
    Error, arguments,
    terminal::{self, GOOD, counted, paint, safe},
};

/// A package runner may first have to download the server.
const PATIENCE: Duration = Duration::from_secs(120);

const HEAD: &str = "# A starter policy. As it stands it allows the server's present tools and refuses any other.
# Uncomment and edit what you need, then check it with `assay validate`.
version: 1
unlisted_tools: deny

# Tools that are always refused, and hidden from the agent.
blocklist: []

# From the server's own annotations, so check them. A tool that does not say it only reads is a write.
groups:
";

pub(crate) fn init(options: arguments::Init) -> Result<u8, Error> {
    let tools = list_tools(&options.target.endpoint(), PATIENCE)
        .map_err(|error| format!("cannot list the server's tools: {error}"))?;
    let mut seen = std::collections::HashSet::new();
    let tools: Vec<_> = tools
        .iter()
        .filter_map(|tool| Some((tool.str("name")?, tool)))
        .filter(|(name, _)| seen.insert(*name))
        .collect();
    let Some(path) = options.out else {
        return terminal::print(&policy(&tools)).map(|()| 0);
    };
    let written =
        File::create_new(&path).and_then(|mut file| file.write_all(policy(&tools).as_bytes()));
    written.map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    terminal::print_styled(&format!(
        "{} {}: {}\n",
        paint(GOOD, "wrote"),
        safe(path.display()),
        counted(tools.len(), "tool")
    ))
    .map(|()| 0)
}

/// As YAML reads it back: bare if it can only be text, else quoted.
fn scalar(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if is_word && !["true", "false", "null"].contains(&name.to_lowercase().as_str()) {
        name.to_owned()
    } else {
        Json::from(name).to_text()
    }
}

fn policy(tools: &[(&str, &Json)]) -> String {
    let reads = |tool: &Json| {
        tool.get("annotations")
            .is_some_and(|it| it.is_true("readOnlyHint"))
    };
    let mut text = HEAD.to_owned();
    for (group, wanted) in [("read", true), ("write", false)] {
        let members: String = tools
            .iter()
            .filter(|(_, tool)| reads(tool) == wanted)
            .map(|(name, _)| format!("\n    - {}", scalar(name)))
            .collect();
        text += &format!(
            "  {group}:{}\n",
            if members.is_empty() { " []" } else { &members }
        );
    }
    text += "\n# rules:\n#   - {id: few_writes, type: max_calls, tool: \"@write\", max: 20}\n";
    text += "\ntools:\n  \"@write\":\n    # approval: true\n";
    for (name, tool) in tools {
        text += "\n";
        let about = tool
            .str("description")
            .and_then(|it| it.trim().lines().next()?.split_inclusive(". ").next());
        text.extend(about.map(|about| {
            format!(
                "  # {}\n",
                safe(about.trim().chars().take(110).collect::<String>())
            )
        }));
        text += &format!("  {}:\n", scalar(name));
        let properties = tool
            .get("inputSchema")
            .and_then(|it| it.get("properties"))
            .map(Json::members)
            .unwrap_or_default();
        text.extend(properties.first().map(|_| "    # arguments:\n"));
        for (key, property) in properties {
            let kind = property
                .str("type")
                .map(|kind| format!("type: {kind}"))
                .unwrap_or_default();
            text += &format!("    #   {}\n", safe(format!("{}: {{{kind}}}", scalar(key))));
        }
    }
    text
}
