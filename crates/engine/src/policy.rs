//! The compiled policy, indexed by tool so that a call pays only for the rules that concern it.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use assay_syntax::shell::Fit;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::{
    call::Call,
    decision::{Scope, Stage, Violation},
    json::{Json, Path, Text},
    lines::{Lines, PastParts},
    message::{MessageUse, Role},
    meter::{Halt, Meter},
    names::{brief, fold},
    part::is_part_name,
    results::ResultRule,
    rules::{Context, Reaction, Rule, RuleId, RuleKind},
    tool_rules::{Clause, Layers, ToolRules},
    tools::{ToolSet, bare_name, is_pattern},
    yaml::{Diagnostics, Node, Span},
};

/// A place where the policy names tools or an argument, kept to be held against a server's own.
pub(crate) struct Mention {
    pub(crate) tools: ToolSet,
    pub(crate) argument: Option<Path>,
    pub(crate) span: Span,
    pub(crate) is_blocked: bool,
}

/// A loaded policy. The default one allows everything, which no file can express.
#[derive(Default)]
pub struct Policy {
    pub(crate) hash: String,
    pub(crate) warnings: Diagnostics,
    pub(crate) mentions: Vec<Mention>,
    /// The value of each parameter.
    pub(crate) parameters: BTreeMap<Text, Json>,
    /// `None` unless some rule reads the context.
    pub(crate) context: Option<Context>,
    /// What it keeps messages for.
    pub(crate) message_uses: BTreeSet<MessageUse>,
    /// The ids of the rules that read messages.
    pub(crate) message_readers: BTreeSet<Text>,
    /// Each rule's id, and the narrowest scope that covers it.
    pub(crate) ids: Vec<(Text, Scope)>,
    /// The rules whose default ids, such as `refund.checks[0]`, count their place in a list.
    pub(crate) numbered_rules: HashMap<Text, Vec<Node>>,
    /// In lower case.
    pub(crate) blocklist: Option<(RuleId, ToolSet)>,
    pub(crate) deny_unlisted: Option<RuleId>,
    /// What happens to a command that no entry is for, unless it is allowed.
    pub(crate) unlisted_commands: Option<(RuleId, Reaction)>,
    /// The layers that set `unlisted_tools`, each of which must list a tool.
    pub(crate) tool_listers: Layers,
    /// The same for `unlisted_commands`.
    pub(crate) command_listers: Layers,
    /// `None` unless the policy names a part of a call.
    pub(crate) lines: Option<Lines>,
    /// The rules for the results of all tools.
    pub(crate) result_rules: Vec<Arc<ResultRule>>,
    /// The history rules.
    pub(crate) rules: Vec<Rule>,
    /// The distinct fingerprints of the history rules that keep cells in a conversation, in order.
    pub(crate) fingerprints: Arc<[u64]>,
    /// The names and patterns of the tools that those rules hear of, in order.
    pub(crate) watched_tools: Arc<[Text]>,
    /// The tools that the policy names without a pattern.
    spelt_out: HashMap<Text, ToolRules>,
    /// Those names, by their form without letter case, `_` and `-`.
    by_fold: HashMap<Text, Text>,
    /// Every clause, with the tools that it concerns.
    clauses: Vec<(ToolSet, Clause)>,
    /// The positions of those that have a pattern, and so may concern any tool.
    patterned: Vec<usize>,
    /// The clauses that concern parts.
    for_parts: Vec<Clause>,
    /// For each name of parts: the positions of its clauses among those.
    by_part_name: HashMap<Text, Vec<usize>>,
    /// Whether any of those may read earlier calls.
    parts_need_history: bool,
}

impl Policy {
    /// Files each clause under the tools that it concerns. Loading ends with this.
    pub(crate) fn index(&mut self, clauses: Vec<(ToolSet, Clause)>) {
        let mut spelt_out = HashMap::<Text, ToolRules>::default();
        for name in self.mentions.iter().flat_map(|mention| &mention.tools.0) {
            if !is_pattern(name) && !is_part_name(name) {
                spelt_out.entry(name.clone()).or_default();
                self.by_fold.entry(fold(name)).or_insert(name.clone());
            }
        }
        self.index_parts(&clauses);
        for (position, (tools, clause)) in clauses.iter().enumerate() {
            if tools.0.iter().any(|name| is_pattern(name)) {
                for (name, tool_rules) in &mut spelt_out {
                    if tools.contains(name) {
                        tool_rules.add(clause);
                    }
                }
                self.patterned.push(position);
            } else {
                for name in BTreeSet::from_iter(&tools.0) {
                    spelt_out.entry(name.clone()).or_default().add(clause);
                }
            }
        }
        self.clauses = clauses;
        for (name, tool_rules) in &mut spelt_out {
            if bare_name(name).is_some() {
                *tool_rules = self.gather_rules(name);
            }
            let violations = self.judge_name(name, tool_rules.listed_in, None);
            tool_rules.barred.extend(violations);
        }
        self.spelt_out = spelt_out;

        let mut fingerprints = BTreeSet::new();
        let mut watched_tools = BTreeSet::new();
        for rule in self.rules.iter().filter(|rule| !rule.is_global()) {
            fingerprints.insert(rule.fingerprint);
            watched_tools.extend(rule.heard_tools().cloned());
        }
        self.fingerprints = fingerprints.into_iter().collect();
        self.watched_tools = watched_tools.into_iter().collect();
    }

    fn index_parts(&mut self, clauses: &[(ToolSet, Clause)]) {
        let mut together = ToolRules::default();
        for (tools, clause) in clauses {
            let mut names = tools.0.iter().filter(|name| is_part_name(name)).peekable();
            if names.peek().is_none() {
                continue;
            }
            for name in names {
                self.by_part_name
                    .entry(name.clone())
                    .or_default()
                    .push(self.for_parts.len());
            }
            self.for_parts.push(clause.clone());
            together.add(clause);
        }
        self.parts_need_history = together.needs_history();
    }

    /// All that concerns a part that these names may stand for. Only one that surely does lists it.
    pub(crate) fn rules_for_part(&self, fits: &[(Text, Fit)]) -> ToolRules {
        let mut positions = SmallVec::<[usize; 8]>::new();
        for (name, fit) in fits {
            for &position in self.by_part_name.get(name).into_iter().flatten() {
                if *fit == Fit::Yes
                    || !matches!(self.for_parts.get(position), Some(Clause::Listing(_)))
                {
                    positions.push(position);
                }
            }
        }
        positions.sort_unstable();
        positions.dedup();
        let mut rules = ToolRules::default();
        for clause in positions
            .iter()
            .filter_map(|position| self.for_parts.get(*position))
        {
            rules.add(clause);
        }
        rules
    }

    /// All that concerns `call`, which may be a part.
    pub(crate) fn rules_of(&self, call: &Call) -> Cow<'_, ToolRules> {
        let Some(part) = &call.part else {
            return self.rules_for(&call.tool);
        };
        let fits: Vec<_> = part
            .names
            .iter()
            .map(|(name, _)| (name.clone(), Fit::Yes))
            .collect();
        Cow::Owned(self.rules_for_part(&fits))
    }

    /// The parts of `call`, if it has any that the policy may name.
    pub(crate) fn past_parts(&self, call: &Call, meter: &Meter) -> Result<Option<PastParts>, Halt> {
        match &self.lines {
            Some(lines) => lines.past_parts(call, meter),
            None => Ok(None),
        }
    }

    /// All that concerns `tool`.
    pub(crate) fn rules_for(&self, tool: &str) -> Cow<'_, ToolRules> {
        if let Some(tool_rules) = self.spelt_out.get(tool) {
            return Cow::Borrowed(tool_rules);
        }
        let mut tool_rules = self.gather_rules(tool);
        let meant = self.by_fold.get(&fold(tool));
        let violations = self.judge_name(tool, tool_rules.listed_in, meant);
        tool_rules.barred.extend(violations);
        Cow::Owned(tool_rules)
    }

    /// The clauses for a tool that is not filed under one name: a pattern or its bare name fits it.
    fn gather_rules(&self, tool: &str) -> ToolRules {
        let mut tool_rules = ToolRules::default();
        let add_if_named = |(tools, clause): &(ToolSet, Clause)| {
            if tools.contains(tool) {
                tool_rules.add(clause);
            }
        };
        if bare_name(tool).is_some() {
            self.clauses.iter().for_each(add_if_named);
        } else {
            let positions = self.patterned.iter();
            positions
                .filter_map(|position| self.clauses.get(*position))
                .for_each(add_if_named);
        }
        tool_rules
    }

    /// The history rules that hear of a tool's calls.
    pub(crate) fn watchers<'a>(
        &'a self,
        tool_rules: &'a ToolRules,
    ) -> impl Iterator<Item = &'a Rule> {
        tool_rules
            .watchers
            .iter()
            .filter_map(|position| self.rules.get(*position))
    }

    /// `meant` is the policy's own spelling, if `tool` is another one.
    fn judge_name(&self, tool: &str, listed_in: Layers, meant: Option<&Text>) -> Vec<Violation> {
        let refusal = |rule: &Text, why: &str| {
            Violation::new(rule, Stage::Name, format!("Tool '{}' {why}", brief(tool)))
        };
        let mut violations = Vec::new();
        if let Some((id, blocked)) = &self.blocklist
            && blocked.contains(&tool.to_lowercase())
        {
            violations.push(refusal(&id.name, "is blocked"));
        } else if let Some(meant) = meant {
            let why = "is another spelling of a tool that the policy names";
            violations.push(Violation {
                hint: Some(format!("Did you mean `{meant}`?").into()),
                ..refusal(&"tool_name".into(), why)
            });
        }
        if let Some(id) = &self.deny_unlisted
            && !listed_in.include(self.tool_listers)
        {
            violations.push(refusal(&id.name, "is not listed in the policy"));
        }
        violations
    }

    /// The fields of the context, if any rule reads one.
    pub fn context_fields(&self) -> &[Text] {
        self.context.as_ref().map_or(&[], |context| &context.fields)
    }

    /// A context whose values came as text, with each read as its declared type.
    pub fn context_from_text(&self, given: &Json) -> Json {
        let typed = |(name, value): &(Text, Json)| match (&self.context, value) {
            (Some(context), Json::String(text)) => (name.clone(), context.read_text(name, text)),
            _ => (name.clone(), value.clone()),
        };
        given.members().iter().map(typed).collect()
    }

    /// The ids of the rules that read messages.
    pub fn message_readers(&self) -> impl Iterator<Item = &Text> {
        self.message_readers.iter()
    }

    /// Whether any rule reads what is said in this role.
    pub fn reads_messages_of(&self, role: Role) -> bool {
        self.message_uses.iter().any(|purpose| purpose.reads(role))
    }

    /// The names of its parameters.
    pub fn parameter_names(&self) -> impl Iterator<Item = &Text> {
        self.parameters.keys()
    }

    /// Changes whenever the text of the policy or the value of a parameter does.
    pub fn hash(&self) -> &str {
        &self.hash
    }

    /// What loading found doubtful but not wrong.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// The id of each rule, by the position that [`crate::Decision::applied`] gives it.
    pub fn rule_ids(&self) -> impl Iterator<Item = &Text> {
        self.ids.iter().map(|(id, _)| id)
    }

    /// A name for the rule with this id that stays the same when rules or files are moved. It is the
    /// id, unless that counts the rule's place in a list. Then it is what the rule says.
    pub fn lasting_name(&self, id: &Text) -> Text {
        let Some(rules) = self.numbered_rules.get(id) else {
            return id.clone();
        };
        let mut definitions = BTreeSet::new();
        for rule in rules {
            let mut definition = Vec::new();
            let wordless = rule.to_json().without("message");
            wordless.write_canonical(&mut definition);
            definitions.insert(String::from_utf8_lossy(&definition).into_owned());
        }
        let list = id.rsplit_once('[').map_or("", |(list, _)| list);
        let list = if list.ends_with(":rules") {
            "rules"
        } else {
            list
        };
        format!("{list}{}", Json::list(definitions)).into()
    }

    /// The positions of the rules that `scope` covers.
    pub fn rules_covered(&self, scope: Scope) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.ids)
            .filter(move |(_, (_, narrowest))| scope.includes(*narrowest))
            .map(|(position, _)| position)
    }

    /// Whether no arguments and no history could get a call to `tool` allowed.
    pub fn never_allows(&self, tool: &str) -> bool {
        let tool_rules = self.rules_for(tool);
        let forbids = |rule: &Rule| {
            rule.reaction == Reaction::Refuse
                && matches!(&rule.kind, RuleKind::Limit(limit) if limit.forbids(tool))
        };
        let mut restrictions = tool_rules
            .restrictions
            .iter()
            .filter_map(|position| self.rules.get(*position));
        !tool_rules.barred.is_empty() || restrictions.any(forbids)
    }

    /// Whether any rule would remember a call to `tool`, or could need history to judge one.
    pub fn tracks(&self, tool: &str) -> bool {
        let tool_rules = self.rules_for(tool);
        tool_rules.needs_history()
            || !tool_rules.watchers.is_empty()
            || (self.has_parts(tool) && self.parts_need_history)
    }

    /// Whether a call to `tool` could need a person's approval.
    pub fn may_ask_about(&self, tool: &str) -> bool {
        let tool_rules = self.rules_for(tool);
        let asks = |position: &usize| {
            self.rules
                .get(*position)
                .is_some_and(|rule| rule.reaction == Reaction::Ask)
        };
        self.has_parts(tool)
            || !tool_rules.approvals.is_empty()
            || tool_rules.restrictions.iter().any(asks)
    }

    fn has_parts(&self, tool: &str) -> bool {
        self.lines
            .as_ref()
            .is_some_and(|lines| lines.carrier(tool).is_some())
    }

    /// A conversation must be kept for at least this long.
    pub fn longest_window(&self) -> Option<Duration> {
        let longest = self.rules.iter().filter_map(Rule::window).max()?;
        Some(longest.unsigned_abs())
    }

    /// Whether any tool has rules for its results.
    pub fn has_result_rules(&self) -> bool {
        !self.result_rules.is_empty()
    }

    /// Whether any limit has `scope: global`.
    pub fn has_global_limit(&self) -> bool {
        self.rules.iter().any(Rule::is_global)
    }
}
