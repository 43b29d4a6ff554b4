//! Selectors and keys.

use std::sync::Arc;

use super::{Loader, expressions::Sees, keys, mentions::argument_path};
use crate::{
    json::Text,
    rules::{Choice, KeyNames, RuleId, Same, Selector},
    tools::ToolSet,
    yaml::Node,
};

impl Loader {
    pub(super) fn some_tools(&mut self, node: &Node) -> ToolSet {
        if node.one_or_many().is_empty() {
            self.problems.error(&node.span, "expected a tool");
        }
        self.tools(node)
    }

    pub(super) fn selector(&mut self, node: Option<&Node>) -> Selector {
        let Some(node) = node else {
            return Selector::default();
        };
        let items = Some(node.one_or_many())
            .filter(|items| !items.is_empty())
            .unwrap_or(std::slice::from_ref(node));
        let choice = |item: &Node| {
            if !item.is_map() {
                return Some(Choice {
                    tools: self.some_tools(item),
                    when: None,
                });
            }
            let fields = self.problems.fields(item, keys::CHOICE);
            let when = fields
                .get("when")
                .and_then(|it| self.expression(it, Sees::Call))
                .map(Arc::new);
            let tool = fields.require("tool", &mut self.problems)?;
            Some(Choice {
                tools: self.some_tools(tool),
                when,
            })
        };
        Selector(items.iter().filter_map(choice).collect())
    }

    pub(super) fn declare_selected(
        &mut self,
        selector: &Selector,
        key: &KeyNames,
        id: &RuleId,
        rule: &Node,
    ) {
        let span = &rule.get("same").or(rule.get("per")).unwrap_or(rule).span;
        self.declare(&selector.tools(), key.0.iter().cloned(), &id.name, span);
        for Choice { tools, when } in &selector.0 {
            self.declare(
                tools,
                when.iter().flat_map(|it| it.uses.args.clone()),
                &id.name,
                &rule.span,
            );
        }
    }

    pub(super) fn key_names(&mut self, node: Option<&Node>) -> KeyNames {
        KeyNames(
            node.map(|it| self.problems.texts(it))
                .unwrap_or_default()
                .iter()
                .map(|name| argument_path(name))
                .collect(),
        )
    }

    pub(super) fn same(
        &mut self,
        rule: &Node,
        id: &RuleId,
        earlier: &Selector,
        later: &Selector,
    ) -> Same {
        let mut names: Vec<(Text, Text)> = match rule.get("same") {
            Some(map) if map.is_map() => map
                .pairs()
                .iter()
                .filter_map(|it| Some((it.key.clone(), self.problems.text(&it.value)?)))
                .collect(),
            Some(list) => self
                .problems
                .texts(list)
                .into_iter()
                .map(|name| (name.clone(), name))
                .collect(),
            None => Vec::new(),
        };
        names.sort();
        let (later_names, earlier_names) = names
            .iter()
            .map(|(a, b)| (argument_path(a), argument_path(b)))
            .unzip();
        let same = Same {
            later: KeyNames(later_names),
            earlier: KeyNames(earlier_names),
        };
        self.declare_selected(earlier, &same.earlier, id, rule);
        self.declare_selected(later, &same.later, id, rule);
        same
    }
}
