//! The entries under `tools`.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys, mentions::argument_path};
use crate::{
    Scope,
    json::{Json, Text},
    policy::Part,
    rules::{Approval, Check, Choice, Selector},
    schema::{self, Dialect},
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

    fn read_schemas(&mut self, name: &Text, entry: &Node, tools: &ToolSet) {
        let full = entry.get("schema");
        let fields = self.section(entry, "arguments");
        let denies = entry.get("other_arguments").filter(|it| {
            self.problems
                .choice(it, &[("allow", false), ("deny", true)])
                == Some(true)
        });
        let properties = full
            .and_then(|it| it.get("properties"))
            .map(Node::pairs)
            .unwrap_or_default();
        for Pair { key, key_span, .. } in fields.iter().chain(properties) {
            self.mention_argument(
                tools,
                vec![crate::json::Segment::Key(key.clone())],
                key_span,
            );
        }
        for Pair { key, key_span, .. } in fields.iter().filter(|it| it.key.contains('.')) {
            self.problems
                .warning(
                    key_span,
                    format!("`{key}` is one argument with a dot in its name"),
                )
                .help("nest with `properties`");
        }
        let mut documents = Vec::new();
        if let Some(span) = fields
            .first()
            .map(|it| &it.key_span)
            .or(denies.map(|it| &it.span))
        {
            let node = |value: Json| Node::from_json(span, &value);
            let own = fields.iter().map(|it| (it.key.as_str(), it.value.clone()));
            let is_only_in_full =
                |it: &&Pair| denies.is_some() && !fields.iter().any(|field| field.key == it.key);
            let others = properties
                .iter()
                .filter(is_only_in_full)
                .map(|it| (it.key.as_str(), node(true.into())));
            let mut root = vec![("properties", Node::map(span, own.chain(others)))];
            if denies.is_some() {
                root.extend([
                    ("additionalProperties", node(false.into())),
                    ("$comment", node("other_arguments".into())),
                ]);
            }
            documents.push((Node::map(span, root), Dialect::Shorthand));
        }
        match full {
            Some(full) if full.is_null() => {
                self.problems.error(&full.span, "expected a schema");
            }
            Some(full)
                if full.scalar() == Some(&Json::Bool(true))
                    || full.is_map() && full.pairs().is_empty() => {}
            _ => documents.extend(full.map(|it| (it.clone(), Dialect::Schema))),
        }
        for (root, dialect) in documents {
            let id = self.rule_id(None, format!("{name}.arguments"), Scope::ArgsAlone);
            if let Some(document) =
                schema::compile(&root, dialect, id.name, self.entries, &mut self.problems)
            {
                self.parts.push((
                    tools.clone(),
                    Part::Schema(Arc::new(document), Some(id.position)),
                ));
            }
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
