//! A draft, and its text.
//!
//! It is written by hand and not by a YAML library, since each rule has a comment and should fit on
//! a line. The learners pass on only names that mean themselves in a policy.

use std::collections::{BTreeMap, BTreeSet};

use assay_engine::json::Text;

use super::rule::{Fact, Kind, Rule, TrustedFields};
use crate::{init::yaml::yaml_scalar, terminal::counted};

const FAILED_WHEN: &str = r#"failed_when: type(result) == string && result.startsWith("Error")"#;

/// A policy that is being learnt.
pub(super) struct Draft {
    pub(super) conversations: usize,
    pub(super) errors_are_text: bool,
    pub(super) rules: Vec<Rule>,
    /// Tools that need an entry only so as not to be taken for a misspelling of another.
    pub(super) other_tools: BTreeSet<Text>,
}

impl Draft {
    /// Drops each rule that another rule for its tool implies.
    pub(super) fn drop_implied_rules(&mut self) {
        let mut implied = BTreeSet::new();
        for rules in by_tool(&self.rules).values() {
            for rule in rules {
                if rules.iter().any(|other| rule.is_implied_by(other)) {
                    implied.insert(rule.id());
                }
            }
        }
        self.rules.retain(|rule| !implied.contains(&rule.id()));
    }

    /// The policy as YAML.
    pub(super) fn render(&self) -> String {
        let mut text = format!(
            "# A draft, learnt from {}. It refuses none of their calls that succeeded.\n\
             # It says what agents did, and not what they may do: read each rule, and add what is missing.\n\
             # A comment counts the conversations that show a rule.\n",
            counted(self.conversations, "conversation")
        );
        if self.errors_are_text {
            text += &format!("{FAILED_WHEN}\n");
        }
        let mut facts = BTreeMap::new();
        let mut sources = BTreeMap::new();
        let mut repeats = Vec::new();
        for rule in &self.rules {
            match &rule.kind {
                Kind::NoRepeat { .. } => repeats.extend(rule.lines()),
                Kind::State { fact, .. } => {
                    facts.insert(&fact.name, fact_lines(fact));
                }
                Kind::Origin {
                    source: Some(source),
                    ..
                } => {
                    sources.insert(&source.name, source_lines(source));
                }
                _ => {}
            }
        }
        let in_entries = self.rules.iter().filter(|rule| rule.section() != "rules");
        let mut by_tool = by_tool(in_entries);
        for tool in &self.other_tools {
            by_tool.entry(tool).or_default();
        }
        let tools = by_tool
            .iter()
            .flat_map(|(tool, rules)| tool_lines(tool, rules));
        for (heading, lines) in [
            ("facts:", Vec::from_iter(facts.into_values().flatten())),
            ("sources:", Vec::from_iter(sources.into_values().flatten())),
            ("tools:", Vec::from_iter(tools)),
            (
                "# How often a write may be made with the same arguments.\nrules:",
                repeats,
            ),
        ] {
            if !lines.is_empty() {
                text += &format!("\n{}\n", nested(heading.to_owned(), lines).join("\n"));
            }
        }
        text
    }
}

fn by_tool<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> BTreeMap<&'a Text, Vec<&'a Rule>> {
    let mut by_tool: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for rule in rules {
        by_tool.entry(&rule.tool).or_default().push(rule);
    }
    by_tool
}

/// A heading, and these lines indented under it.
fn nested(heading: String, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let indented = lines.into_iter().map(|line| format!("  {line}"));
    [heading].into_iter().chain(indented).collect()
}

fn list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    format!("[{}]", Vec::from_iter(names.map(yaml_scalar)).join(", "))
}

/// `rules` of one section follow each other.
fn tool_lines(tool: &str, rules: &[&Rule]) -> Vec<String> {
    let mut lines = Vec::new();
    for section in rules.chunk_by(|a, b| a.section() == b.section()) {
        if let Some(first) = section.first() {
            let entries = section.iter().flat_map(|rule| rule.lines());
            lines.extend(nested(format!("{}:", first.section()), entries));
        }
    }
    nested(format!("{}:", yaml_scalar(tool)), lines)
}

fn fact_lines(fact: &Fact) -> Vec<String> {
    let mut lines = vec![
        format!("from: {}", yaml_scalar(&fact.look_up.tool)),
        format!("key: {}", yaml_scalar(&fact.look_up.key)),
    ];
    if !fact.updated_by.is_empty() {
        lines.push(format!(
            "updated_by: {}",
            list(fact.updated_by.iter().map(Text::as_str))
        ));
    }
    nested(format!("{}:", yaml_scalar(&fact.name)), lines)
}

fn source_lines(source: &TrustedFields) -> Vec<String> {
    let entries = source.fields.iter().map(|(tool, paths)| {
        let tool = yaml_scalar(tool);
        if paths.contains("") {
            return format!("- {{tool: {tool}}}");
        }
        format!(
            "- {{tool: {tool}, fields: {}}}",
            list(paths.iter().map(String::as_str))
        )
    });
    nested(format!("{}:", source.name), entries)
}
