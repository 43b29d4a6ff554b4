//! The entries under `tools`.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys, mentions::argument_path};
use crate::{
    Scope,
    json::Json,
    policy::Part,
    rules::{Approval, Check, Choice, Selector},
    tools::ToolSet,
    yaml::{Node, Pair},
};

impl Loader {
    pub(super) fn read_entry(
        &mut self,
        Pair {
            key: name,
            key_span,
            value: entry,
        }: &Pair,
    ) {
        self.problems.fields(entry, keys::ENTRY);
        self.entries += 1;
        let tools = self.named_tools(name, key_span);
        if name != "*" {
            self.parts.push((tools.clone(), Part::Listing));
        }
        self.name_lets(entry, true);
        self.compile_lets(true);
        self.read_schemas(name, entry, &tools);
        for (index, check) in entry
            .get("checks")
            .map(Node::one_or_many)
            .unwrap_or_default()
            .iter()
            .enumerate()
        {
            self.read_check(check, format!("{name}.checks[{index}]"), &tools);
        }
        if let Some(approval) = entry
            .get("approval")
            .filter(|it| it.scalar() != Some(&Json::Bool(false)))
        {
            self.read_approval(approval, format!("{name}.approval"), &tools);
        }
        let suggests = entry.get("on_missing").and_then(|it| {
            self.problems
                .choice(it, &[("suggest_call", true), ("block", false)])
        });
        for prerequisite in entry
            .get("requires_before")
            .map(Node::one_or_many)
            .unwrap_or_default()
        {
            let then = Selector(vec![Choice {
                tools: tools.clone(),
                when: None,
            }]);
            self.read_prerequisite(
                prerequisite,
                then,
                format!("{name}.requires_before"),
                suggests.unwrap_or(true),
            );
        }
        self.read_failed_when(entry, tools);
        self.lets.leave_entry();
    }

    pub(super) fn read_failed_when(&mut self, owner: &Node, tools: ToolSet) {
        if let Some(expr) = owner
            .get("failed_when")
            .and_then(|node| self.expression(node, Sees::Result))
        {
            self.parts.push((tools, Part::FailedWhen(Arc::new(expr))));
        }
    }

    pub(super) fn borrow_failed_when(&mut self, file: &Node) {
        for Pair {
            key,
            key_span,
            value,
        } in self
            .section(file, "tools")
            .iter()
            .filter(|it| it.value.get("failed_when").is_some())
        {
            let tools = self.named_tools(key, key_span);
            self.name_lets(value, true);
            self.read_failed_when(value, tools);
            self.lets.leave_entry();
        }
    }

    fn read_check(&mut self, node: &Node, default_id: String, tools: &ToolSet) {
        let fields = self.problems.fields(node, keys::CHECK);
        let when = fields
            .get("when")
            .and_then(|it| self.expression(it, Sees::History));
        let assert = fields
            .require("assert", &mut self.problems)
            .and_then(|it| self.expression(it, Sees::History));
        let message = fields
            .get("message")
            .and_then(|it| self.template(it, Sees::History));
        let warns = fields.get("on_violation").and_then(|it| {
            self.problems
                .choice(it, &[("warn", true), ("block", false)])
        });
        let mut fix = Vec::new();
        for Pair {
            key,
            key_span,
            value,
        } in self.section(node, "fix")
        {
            self.mention_argument(tools, argument_path(key), key_span);
            fix.extend(
                self.expression(value, Sees::History)
                    .map(|expr| (argument_path(key), expr))
                    .filter(|_| warns.is_none()),
            );
        }
        let Some(assert) = assert else { return };
        let mut check = Check {
            id: Default::default(),
            when,
            assert,
            message,
            fix,
            warns: warns == Some(true),
        };
        check.id = self.rule_id(
            Some(node),
            default_id,
            if check.needs_history() {
                Scope::Everything
            } else {
                Scope::ArgsAlone
            },
        );
        let in_message = check
            .message
            .iter()
            .flat_map(crate::expr::Template::expressions);
        let expressions = check
            .deciding()
            .chain(in_message)
            .chain(check.fix.iter().map(|(_, expr)| expr));
        self.declare(
            tools,
            expressions.flat_map(|it| it.uses.args.clone()),
            &check.id.name,
            &node.span,
        );
        self.parts
            .push((tools.clone(), Part::Check(Arc::new(check))));
    }

    fn read_approval(&mut self, node: &Node, id: String, tools: &ToolSet) {
        let when = match node.is_map() {
            true => self.problems.fields(node, keys::APPROVAL).get("when"),
            false => Some(node),
        };
        let when = when.and_then(|it| self.expression(it, Sees::History));
        let message = node
            .get("message")
            .and_then(|it| self.template(it, Sees::History));
        let approval = Approval {
            id: self.rule_id(None, id, Scope::Everything),
            when,
            message,
        };
        self.declare(
            tools,
            approval.expressions().flat_map(|it| it.uses.args.clone()),
            &approval.id.name,
            &node.span,
        );
        self.parts
            .push((tools.clone(), Part::Approval(Arc::new(approval))));
    }
}
