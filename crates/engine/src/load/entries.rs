//! The entries under `tools`: each holds the rules for one tool, pattern or group.
//!
//! The order in which an entry's keys are read here is the order in which its rules are listed.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys, lets::LetLevel, mentions::argument_path};
use crate::{
    Scope,
    expr::{Expr, Template},
    json::{Json, Path},
    rules::{Approval, Check, Choice, RuleId, Selector},
    tool_rules::{Clause, Layers},
    tools::ToolSet,
    yaml::{Node, Pair},
};

impl Loader {
    /// Reads one member of `tools`.
    pub(super) fn read_entry(&mut self, pair: &Pair) {
        let name = &pair.key;
        let entry = &pair.value;
        self.problems.fields(entry, keys::ENTRY);
        self.entry_number += 1;
        let tools = self.named_tools(name, &pair.key_span);
        // If `*` listed every tool, `unlisted_tools: deny` would refuse none. So with commands.
        if name != "*" && name != "$ *" {
            self.clauses
                .push((tools.clone(), Clause::Listing(Layers::only(self.layer))));
        }
        if let Some(message) = entry.get("deny").and_then(|node| self.problems.text(node)) {
            let id = self.rule_id(None, format!("{name}.deny"), Scope::NameAlone);
            let message = message.trim_end().into();
            self.clauses
                .push((tools.clone(), Clause::Denial(id, message)));
        }
        if let Some(instead) = entry.get("instead") {
            self.read_instead(name, instead, &tools);
        }
        self.name_lets(entry, LetLevel::Entry);
        self.compile_lets(LetLevel::Entry);
        self.read_schemas(name, entry, &tools);
        for (index, check) in entry.items("checks").iter().enumerate() {
            self.read_check(check, format!("{name}.checks[{index}]"), &tools);
        }
        if let Some(approval) = entry.get("approval")
            && approval.scalar() != Some(&Json::Bool(false))
        {
            self.read_approval(approval, format!("{name}.approval"), &tools);
        }
        self.read_requires_before(name, entry, &tools);
        self.read_origins(name, entry, &tools);
        for (index, rule) in entry.items("results").iter().enumerate() {
            self.read_result_rule(rule, format!("{name}.results[{index}]"), &tools);
        }
        self.read_failed_when(entry, tools);
        self.lets.leave_entry();
    }

    fn read_requires_before(&mut self, name: &str, entry: &Node, tools: &ToolSet) {
        let choices = [("suggest_call", true), ("block", false)];
        let suggests = self
            .choice_under(entry, "on_missing", &choices)
            .unwrap_or(true);
        for prerequisite in entry.items("requires_before") {
            let then = Selector(vec![Choice {
                tools: tools.clone(),
                when: None,
            }]);
            let default_id = format!("{name}.requires_before");
            self.read_prerequisite(prerequisite, then, default_id, suggests);
        }
    }

    /// Reads the `failed_when` of a file or an entry.
    pub(super) fn read_failed_when(&mut self, owner: &Node, tools: ToolSet) {
        if let Some(expr) = self.expression_under(owner, "failed_when", Sees::Result) {
            if expr.uses.context {
                self.note_context_reader(&tools, Scope::SequenceAlone);
            }
            self.clauses
                .push((tools, Clause::FailedWhen(Arc::new(expr))));
        }
    }

    /// Reads the `failed_when` of each entry of a file, and none of its rules.
    pub(super) fn borrow_failed_when(&mut self, file: &Node) {
        for pair in self.section(file, "tools") {
            let entry = &pair.value;
            if entry.get("failed_when").is_none() {
                continue;
            }
            let tools = self.named_tools(&pair.key, &pair.key_span);
            self.name_lets(entry, LetLevel::Entry);
            self.read_failed_when(entry, tools);
            self.lets.leave_entry();
        }
    }

    fn read_check(&mut self, node: &Node, default_id: String, tools: &ToolSet) {
        let fields = self.problems.fields(node, keys::CHECK);
        let when = self.expression_under(node, "when", Sees::History);
        fields.require("assert", &mut self.problems);
        let assert = self.expression_under(node, "assert", Sees::History);
        let message = self.read_message(node);
        let warns = self.choice_under(node, "on_violation", &[("warn", true), ("block", false)]);
        let mut fix = self.read_fix(node, tools);
        // A check that says `on_violation`, with either value, offers no fix.
        if warns.is_some() {
            fix.clear();
        }
        let Some(assert) = assert else { return };

        // The id depends on the scope, which only the finished check can tell.
        let mut check = Check {
            id: RuleId::default(),
            when,
            assert,
            message,
            fix,
            warns: warns == Some(true),
        };
        let scope = if check.needs_history() {
            Scope::Everything
        } else {
            Scope::ArgsAlone
        };
        check.id = self.rule_id(Some(node), default_id, scope);

        let in_message = check.message.iter().flat_map(Template::expressions);
        let in_fix = check.fix.iter().map(|(_, expr)| expr);
        let expressions = check.deciding().chain(in_message).chain(in_fix);
        self.declare_reads(tools, expressions, &check.id.name, &node.span, scope);
        self.clauses
            .push((tools.clone(), Clause::Check(Arc::new(check))));
    }

    /// The arguments that a check's `fix` sets, each with the expression for its value.
    fn read_fix(&mut self, check: &Node, tools: &ToolSet) -> Vec<(Path, Expr)> {
        let mut fix = Vec::new();
        for pair in self.section(check, "fix") {
            let path = argument_path(&pair.key);
            self.mention_argument(tools, path.clone(), &pair.key_span);
            if let Some(expr) = self.expression(&pair.value, Sees::History) {
                fix.push((path, expr));
            }
        }
        fix
    }

    /// The `message` of a check or an approval.
    fn read_message(&mut self, owner: &Node) -> Option<Template> {
        self.template(owner.get("message")?, Sees::History)
    }

    /// `node` is the condition alone, or a map with `when` and `message`.
    fn read_approval(&mut self, node: &Node, id: String, tools: &ToolSet) {
        let when = if node.is_map() {
            self.problems.fields(node, keys::APPROVAL);
            self.expression_under(node, "when", Sees::History)
        } else {
            self.expression(node, Sees::History)
        };
        let message = self.read_message(node);
        let approval = Approval {
            id: self.rule_id(None, id, Scope::Everything),
            when,
            message,
        };
        self.declare_reads(
            tools,
            approval.expressions(),
            &approval.id.name,
            &node.span,
            Scope::Args,
        );
        self.clauses
            .push((tools.clone(), Clause::Approval(Arc::new(approval))));
    }
}
