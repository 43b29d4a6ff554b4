//! From files as written to a compiled policy.
//!
//! A policy loads whole or not at all, since a rule that was skipped would let calls through.
//! Loading still goes on after a mistake, so that one run reports them all.
//!
//! Names are collected from every file before anything is compiled, so a group, `let` or fact may
//! be used before the place that defines it, or in another file.

mod arguments;
mod commands;
mod context;
mod editor;
mod entries;
mod expressions;
mod facts;
mod filling;
mod groups;
mod history;
mod keys;
mod lets;
mod limits;
mod lower;
mod mentions;
mod origins;
mod parameter_values;
mod parameters;
mod results;
mod rules;
mod selectors;
mod server;
mod uncovered;

use std::{collections::BTreeMap, sync::Arc};

pub use editor::editor_schema;
use foldhash::{HashMap, HashSet};
use groups::Groups;
use lets::{LetLevel, Lets};
use lower::FactSignature;
pub use parameter_values::{GivenParameter, Parameters};
pub use server::Uncompiled;

use crate::{
    Policy, Scope,
    json::{Json, Path, Text},
    lines::Lines,
    names::sha256,
    part::is_part_name,
    rules::{Reaction, RuleId},
    tool_rules::{Clause, Layers},
    tools::ToolSet,
    yaml::{Diagnostics, Node, Pair, Source, Span},
};

/// Parses a positive duration, as in `90s`, `15m`, `24h` or `7d`.
pub fn parse_duration(text: &str) -> Option<std::time::Duration> {
    let duration = crate::expr::duration(text)?;
    if !duration.is_positive() {
        return None;
    }
    Some(duration.unsigned_abs())
}

/// A policy under construction. Each module here adds the methods that read one part of a file.
#[derive(Default)]
struct Loader {
    policy: Policy,
    problems: Diagnostics,
    /// What was read so far, each with the tools that it concerns. It is indexed at the end.
    clauses: Vec<(ToolSet, Clause)>,
    /// The position of the layer that is being read.
    layer: u32,
    /// The value of each parameter that the current layer declares.
    parameters: BTreeMap<Text, Json>,
    groups: Groups,
    facts: BTreeMap<Text, FactSignature>,
    lets: Lets,
    sources: origins::Sources,
    /// The members of `context`, from all files.
    context_fields: Vec<Pair>,
    /// Where those of the current layer start.
    first_own_field: usize,
    /// The position of each rule id in `policy.ids`.
    id_positions: HashMap<Text, u32>,
    /// The ids that were given with `id`, and not by default.
    written_ids: HashSet<Text>,
    /// The position of the first id that no earlier layer has.
    first_own_id: u32,
    /// The fingerprints of the history rules that already have calls recorded for them.
    watched_fingerprints: HashSet<u64>,
    /// The number of the `tools` entry that is being read, counted from 1.
    entry_number: usize,
    /// That of the history rule that is being read.
    reaction: Reaction,
    lines: Lines,
    /// The arguments that `shell` names. They count as declared if lines are read at all.
    declared_by_shell: Vec<(ToolSet, Path, Span)>,
    /// The home folder of this process.
    home: Option<Text>,
    /// How much the values of parameters have added to the files.
    filled_bytes: usize,
}

impl Policy {
    /// Compiles the one policy that these files make together, or gives all of their mistakes.
    pub fn load(sources: &[Arc<Source>], parameters: &Parameters) -> Result<Policy, Diagnostics> {
        Policy::load_layers(&[sources], parameters)
    }

    /// Compiles one policy from several sets of files, which different people have written. The
    /// rules of all apply, and each set has parameters, groups, facts, ids and so on of its own. Where
    /// they differ on what a tool runs, the first counts.
    pub fn load_layers(
        layers: &[&[Arc<Source>]],
        parameters: &Parameters,
    ) -> Result<Policy, Diagnostics> {
        let mut loader = Loader::default();
        let mut all_files = Vec::new();
        for sources in layers {
            let files = loader.parse(sources);
            // What a broken file defines would be reported as unknown in the others.
            if files.len() < sources.len() || !loader.read_layer(&files, &[], parameters) {
                return Err(loader.problems);
            }
            all_files.extend(files);
        }
        loader.finish(&all_files)
    }

    /// Compiles a policy of one `file`, which may use the names and `failed_when` of the files in
    /// `setting`, but has none of their rules.
    pub fn load_within(
        file: &Node,
        setting: &[Arc<Source>],
        parameters: &Parameters,
    ) -> Result<Policy, Diagnostics> {
        let mut loader = Loader::default();
        let setting = loader.parse(setting);
        let files = std::slice::from_ref(file);
        if !loader.read_layer(files, &setting, parameters) {
            return Err(loader.problems);
        }
        loader.finish(files)
    }
}

impl Loader {
    /// The trees of those sources that can be read as YAML.
    fn parse(&mut self, sources: &[Arc<Source>]) -> Vec<Node> {
        sources
            .iter()
            .filter_map(|source| Node::parse(source, &mut self.problems))
            .collect()
    }

    /// Adds the rules of files that share their names. False if there is no use in going on.
    fn read_layer(&mut self, files: &[Node], setting: &[Node], parameters: &Parameters) -> bool {
        self.home = parameters
            .home
            .as_ref()
            .and_then(|home| home.to_str())
            .map(Text::from);
        let problems_before = self.problems.len();
        for file in files.iter().chain(setting) {
            self.read_parameters(file, parameters);
        }
        // Each use of a parameter that has no value would be reported too.
        if self.problems.has_errors_since(problems_before) {
            return false;
        }
        let files: Vec<_> = files.iter().map(|file| self.fill_file(file)).collect();
        let setting: Vec<_> = setting.iter().map(|file| self.fill_file(file)).collect();
        self.compile(&files, &setting);
        self.forget_names();
        self.layer += 1;
        true
    }

    fn forget_names(&mut self) {
        self.policy.parameters.append(&mut self.parameters);
        self.groups = Groups::default();
        self.lets = Lets::default();
        self.sources = origins::Sources::default();
        self.facts.clear();
        self.written_ids.clear();
        self.first_own_id = self.policy.ids.len() as u32;
        self.first_own_field = self.context_fields.len();
    }

    fn compile(&mut self, files: &[Node], setting: &[Node]) {
        self.collect_names(files, setting);
        for file in files.iter().chain(setting) {
            self.read_shell(file);
        }
        for file in files {
            self.read_facts(file);
        }
        for file in files {
            self.read_sources(file);
        }
        // A setting's definitions are compiled only if they are used: they may need its facts.
        if setting.is_empty() {
            self.compile_lets(LetLevel::Policy);
            self.expand_groups();
        }
        for file in files {
            self.read_file(file);
        }
        for file in files.iter().chain(setting) {
            self.read_failed_when(file, ToolSet(vec!["*".into()]));
        }
        for file in setting {
            self.borrow_failed_when(file);
        }
        self.warn_of_unused_sources();
    }

    fn collect_names(&mut self, files: &[Node], setting: &[Node]) {
        for file in files {
            self.problems.fields(file, keys::POLICY);
            self.name_facts(file);
        }
        for file in files.iter().chain(setting) {
            self.name_groups(file);
            self.name_context_fields(file);
            self.name_lets(file, LetLevel::Policy);
        }
    }

    fn finish(mut self, files: &[Node]) -> Result<Policy, Diagnostics> {
        self.finish_lines();
        self.compile_context();
        if self.problems.errors() > 0 {
            return Err(self.problems);
        }
        if self.policy.ids.is_empty() {
            let span = match files.first() {
                Some(file) => file.span.clone(),
                None => Span::start_of(&Source::new("policy", "", "")),
            };
            self.problems
                .error(&span, "the policy restricts nothing")
                .help("add a `blocklist`, `rules`, or a rule under `tools`");
            return Err(self.problems);
        }
        self.policy.hash = policy_hash(files, &self.policy.parameters);
        self.policy.warnings = self.problems;
        self.policy.index(self.clauses);
        Ok(self.policy)
    }

    fn read_file(&mut self, file: &Node) {
        self.choice_under(file, "version", &[("1", ())]);
        for item in file.items("blocklist") {
            self.block(item);
        }
        if self.denies(file, "unlisted_tools") {
            self.deny_unlisted_tools();
        }
        self.read_unlisted_commands(file);
        for entry in self.section(file, "tools") {
            self.read_entry(entry);
        }
        for (index, rule) in file.items("rules").iter().enumerate() {
            self.read_rule(rule, format!("{}:rules[{index}]", file.span.source.name));
        }
    }

    /// Adds one item of `blocklist`.
    fn block(&mut self, item: &Node) {
        let earlier_mentions = self.policy.mentions.len();
        let tools = self.tools(item);
        for mention in self.policy.mentions.iter_mut().skip(earlier_mentions) {
            mention.is_blocked = true;
        }
        if tools.0.is_empty() {
            return;
        }
        let id = self.rule_id(None, "blocklist".into(), Scope::NameAlone);
        let (_, blocked) = self
            .policy
            .blocklist
            .get_or_insert((id.clone(), ToolSet::default()));
        for tool in tools.0 {
            if is_part_name(&tool) {
                // The letter case of a flag has a meaning.
                let denial = Clause::Denial(id.clone(), format!("`{tool}` is blocked").into());
                self.clauses.push((ToolSet(vec![tool]), denial));
            } else {
                blocked.0.push(tool.to_lowercase().into());
            }
        }
    }

    fn deny_unlisted_tools(&mut self) {
        let id = self.rule_id(None, "unlisted_tools".into(), Scope::Everything);
        self.policy.deny_unlisted = Some(id);
        self.policy.tool_listers.add(Layers::only(self.layer));
    }

    /// The members of the map under `key`; none if the key is absent.
    fn section<'n>(&mut self, parent: &'n Node, key: &str) -> &'n [Pair] {
        match parent.get(key) {
            Some(node) => self.problems.pairs(node),
            None => &[],
        }
    }

    /// Which of `choices` stands under `key`, if the key is there.
    fn choice_under<T: Copy>(
        &mut self,
        parent: &Node,
        key: &str,
        choices: &[(&'static str, T)],
    ) -> Option<T> {
        self.problems.choice(parent.get(key)?, choices)
    }

    /// Whether `key`, which takes `allow` or `deny`, says `deny`.
    fn denies(&mut self, parent: &Node, key: &str) -> bool {
        self.choice_under(parent, key, &[("allow", false), ("deny", true)]) == Some(true)
    }

    /// Registers the id that `owner` gives itself, or else `default`. Several rules may share a
    /// default id. `narrowest` is the narrowest scope that covers the rule.
    fn rule_id(&mut self, owner: Option<&Node>, default: String, narrowest: Scope) -> RuleId {
        let written = owner.and_then(|owner| self.written_id(owner));
        if let (None, Some(owner)) = (&written, owner)
            && default.ends_with(']')
        {
            let numbered = self.policy.numbered_rules.entry(default.as_str().into());
            numbered.or_default().push(owner.clone());
        }
        let name = written.unwrap_or_else(|| default.into());
        if let Some(&position) = self.id_positions.get(&name) {
            return RuleId { name, position };
        }
        let position = self.policy.ids.len() as u32;
        self.policy.ids.push((name.clone(), narrowest));
        self.id_positions.insert(name.clone(), position);
        RuleId { name, position }
    }

    /// The text under `id`, which no earlier rule may have.
    fn written_id(&mut self, owner: &Node) -> Option<Text> {
        let node = owner.get("id")?;
        let id = self.problems.text(node)?;
        let position = self.id_positions.get(&id);
        let is_taken = position.is_some_and(|position| *position >= self.first_own_id);
        if !self.written_ids.insert(id.clone()) || is_taken {
            self.problems
                .error(&node.span, format!("the id `{id}` is repeated"));
        }
        Some(id)
    }
}

/// A short hash of the files' names and texts and of the parameters, which tells one policy from
/// another.
fn policy_hash(files: &[Node], parameters: &BTreeMap<Text, Json>) -> String {
    let sources = files.iter().map(|file| &file.span.source);
    let written = sources.flat_map(|source| [&source.name, &source.text]);
    let texts = Json::list(written.map(Json::from).chain(parameters.values().cloned()));
    sha256(&texts.to_text()).chars().take(16).collect()
}
