//! From files as written to a compiled policy. It loads whole or not at all.

mod arguments;
mod editor;
mod entries;
mod expressions;
mod groups;
mod keys;
mod lets;
mod lower;
mod mentions;
mod rules;
mod server;

use std::{collections::BTreeMap, sync::Arc};

pub use editor::editor_schema;
use foldhash::{HashMap, HashSet};
use lets::Lets;

use crate::{
    Policy, Scope,
    json::{Json, Text},
    names::sha256,
    policy::Part,
    rules::RuleId,
    tools::ToolSet,
    yaml::{Diagnostics, Node, Pair, Source, Span},
};

/// A positive duration, as in `90s`, `15m`, `24h` or `7d`.
pub fn parse_duration(text: &str) -> Option<std::time::Duration> {
    crate::expr::duration(text)
        .filter(|it| it.is_positive())
        .map(|it| it.unsigned_abs())
}

#[derive(Default)]
struct Loader {
    policy: Policy,
    problems: Diagnostics,
    parts: Vec<(ToolSet, Part)>,
    groups: BTreeMap<Text, Node>,
    /// `None` while a group is being expanded.
    expanded: HashMap<Text, Option<ToolSet>>,
    /// Each fact's position among the rules, and the length of its key.
    facts: BTreeMap<Text, (usize, usize)>,
    lets: Lets,
    positions: HashMap<Text, u32>,
    written_ids: HashSet<Text>,
    watched_fingerprints: HashSet<u64>,
    entries: usize,
}

impl Policy {
    pub fn load(sources: &[Arc<Source>]) -> Result<Policy, Diagnostics> {
        let mut problems = Diagnostics::default();
        let files: Vec<_> = sources
            .iter()
            .filter_map(|source| Node::parse(source, &mut problems))
            .collect();
        // What a broken file defines would be reported as unknown in the others.
        if files.len() < sources.len() {
            return Err(problems);
        }
        Loader {
            problems,
            ..Loader::default()
        }
        .load(&files, &[])
    }

    /// A policy of one `file`, which may use the groups, `let`s and `failed_when` of the files in `setting`.
    pub fn load_within(file: &Node, setting: &[Arc<Source>]) -> Result<Policy, Diagnostics> {
        let mut problems = Diagnostics::default();
        let setting: Vec<_> = setting
            .iter()
            .filter_map(|source| Node::parse(source, &mut problems))
            .collect();
        Loader {
            problems,
            ..Loader::default()
        }
        .load(std::slice::from_ref(file), &setting)
    }
}

impl Loader {
    fn load(mut self, files: &[Node], setting: &[Node]) -> Result<Policy, Diagnostics> {
        for file in files {
            self.problems.fields(file, keys::POLICY);
            self.name_facts(file);
        }
        for file in files.iter().chain(setting) {
            self.name_groups(file);
            self.name_lets(file, false);
        }
        files.iter().for_each(|file| self.read_facts(file));
        if setting.is_empty() {
            self.compile_lets(false);
            for (name, node) in self.groups.clone() {
                self.group(&name, &node.span);
            }
        }
        files.iter().for_each(|file| self.read_file(file));
        files
            .iter()
            .chain(setting)
            .for_each(|file| self.read_failed_when(file, ToolSet(vec!["*".into()])));
        setting
            .iter()
            .for_each(|file| self.borrow_failed_when(file));
        if self.policy.ids.is_empty() && self.problems.errors() == 0 {
            let span = files.first().map_or_else(
                || Span::start_of(&Source::new("policy", "", "")),
                |file| file.span.clone(),
            );
            self.problems
                .error(&span, "the policy restricts nothing")
                .help("add a `blocklist`, `rules`, or a rule under `tools`");
        }
        if self.problems.errors() > 0 {
            return Err(self.problems);
        }
        let texts = files
            .iter()
            .map(|file| &file.span.source)
            .flat_map(|source| [&source.name, &source.text]);
        self.policy.hash = sha256(&Json::list(texts).to_text())
            .chars()
            .take(16)
            .collect();
        self.policy.warnings = self.problems;
        self.policy.index(self.parts);
        Ok(self.policy)
    }

    fn read_file(&mut self, file: &Node) {
        if let Some(version) = file.get("version") {
            self.problems.choice(version, &[("1", ())]);
        }
        for item in file
            .get("blocklist")
            .map(Node::one_or_many)
            .unwrap_or_default()
        {
            let mentioned = self.policy.mentions.len();
            let tools = self.tools(item);
            self.policy
                .mentions
                .iter_mut()
                .skip(mentioned)
                .for_each(|mention| mention.is_blocked = true);
            if tools.0.is_empty() {
                continue;
            }
            let id = self.rule_id(None, "blocklist".into(), Scope::NameAlone);
            let (_, blocked) = self
                .policy
                .blocklist
                .get_or_insert((id, ToolSet::default()));
            blocked
                .0
                .extend(tools.0.iter().map(|tool| Text::from(tool.to_lowercase())));
        }
        if file.get("unlisted_tools").and_then(|it| {
            self.problems
                .choice(it, &[("allow", false), ("deny", true)])
        }) == Some(true)
        {
            self.policy.deny_unlisted =
                Some(self.rule_id(None, "unlisted_tools".into(), Scope::Everything));
        }
        for entry in self.section(file, "tools") {
            self.read_entry(entry);
        }
        for (index, rule) in file
            .get("rules")
            .map(Node::one_or_many)
            .unwrap_or_default()
            .iter()
            .enumerate()
        {
            self.read_rule(rule, format!("{}:rules[{index}]", file.span.source.name));
        }
    }

    fn section<'n>(&mut self, parent: &'n Node, key: &str) -> &'n [Pair] {
        parent
            .get(key)
            .map(|node| self.problems.pairs(node))
            .unwrap_or_default()
    }

    /// The id that `owner` gives itself, else `default`. Only defaults may be shared.
    fn rule_id(&mut self, owner: Option<&Node>, default: String, narrowest: Scope) -> RuleId {
        let written = owner
            .and_then(|it| it.get("id"))
            .and_then(|node| Some((self.problems.text(node)?, &node.span)));
        if let Some((id, span)) = &written
            && (!self.written_ids.insert(id.clone()) || self.positions.contains_key(id))
        {
            self.problems
                .error(span, format!("the id `{id}` is repeated"));
        }
        let name = written.map_or(default.into(), |(id, _)| id);
        let position = *self.positions.entry(name.clone()).or_insert_with(|| {
            self.policy.ids.push((name.clone(), narrowest));
            self.policy.ids.len() as u32 - 1
        });
        RuleId { name, position }
    }
}
