//! The items of an entry's `results`.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys};
use crate::{
    Scope,
    expr::{Template, compile_pattern},
    json::Step,
    results::{ResultAction, ResultRule},
    rules::RuleId,
    tool_rules::Clause,
    tools::ToolSet,
    yaml::Node,
};

impl Loader {
    /// Reads one item of `results`.
    pub(super) fn read_result_rule(&mut self, rule: &Node, default_id: String, tools: &ToolSet) {
        let problems_before = self.problems.len();
        self.problems.fields(rule, keys::RESULT_RULE);
        if tools.names_parts() {
            self.problems
                .error(&rule.span, "a command or a file has no result of its own")
                .help("write `results` under the tool that runs the line");
        }
        let id = self.rule_id(Some(rule), default_id, Scope::Everything);
        let action = match ["assert", "redact", "remove"].map(|key| rule.get(key)) {
            [Some(condition), None, None] => self.assertion(rule, condition, &id, tools),
            [None, Some(pattern), None] => self.redaction(pattern),
            [None, None, Some(fields)] => self.removal(fields),
            _ if self.problems.has_errors_since(problems_before) => None,
            _ => self.problems.fail(
                &rule.span,
                "a rule for results has one of `assert`, `redact` and `remove`",
            ),
        };
        if let (Some(message), None) = (rule.get("message"), rule.get("assert")) {
            self.problems
                .error(&message.span, "only an `assert` has a `message`");
        }
        if let Some(action) = action {
            let rule = Arc::new(ResultRule { id, action });
            self.policy.result_rules.push(rule.clone());
            self.clauses.push((tools.clone(), Clause::Result(rule)));
        }
    }

    fn assertion(
        &mut self,
        rule: &Node,
        condition: &Node,
        id: &RuleId,
        tools: &ToolSet,
    ) -> Option<ResultAction> {
        let message = rule
            .get("message")
            .and_then(|message| self.template(message, Sees::Result));
        let condition = Box::new(self.expression(condition, Sees::Result)?);
        let expressions = message
            .iter()
            .flat_map(Template::expressions)
            .chain([&*condition]);
        self.declare_reads(tools, expressions, &id.name, &rule.span, Scope::Everything);
        Some(ResultAction::Assert { condition, message })
    }

    fn redaction(&mut self, node: &Node) -> Option<ResultAction> {
        // A block of YAML ends in a line break, with which the pattern would match nothing.
        let written = self.problems.text(node)?;
        match compile_pattern(written.trim_end_matches(['\r', '\n'])) {
            Ok(pattern) => Some(ResultAction::Redact(pattern)),
            Err(cause) => self.problems.fail(&node.span, cause),
        }
    }

    fn removal(&mut self, node: &Node) -> Option<ResultAction> {
        let paths: Vec<_> = self
            .field_paths(node)
            .into_iter()
            .map(|(_, path)| path)
            .collect();
        if paths.iter().any(|path| path.0.contains(&Step::Keys)) {
            return self.problems.fail(
                &node.span,
                "`@keys` cannot be removed; `a.*` removes every member of `a`",
            );
        }
        Some(ResultAction::Remove(paths))
    }
}
