//! Facts and `calls(…)`.

use super::{Loader, history::Body, keys};
use crate::{
    rules::{Calls, Fact, RuleId, RuleKind},
    tools::ToolSet,
    yaml::{Node, Pair},
};

impl Loader {
    /// Facts take the first places among the rules, so expressions can refer to one before it is read.
    pub(super) fn name_facts(&mut self, file: &Node) {
        for Pair {
            key,
            key_span,
            value,
        } in self.section(file, "facts")
        {
            let key_length = value.get("key").map_or(0, |it| it.one_or_many().len());
            self.check_new_name(key, key_span);
            if crate::expr::FUNCTIONS.iter().any(|(name, ..)| key == name) {
                self.problems.error(
                    key_span,
                    format!("`{key}` is the name of a built-in function"),
                );
            }
            self.facts
                .insert(key.clone(), (self.facts.len(), key_length));
        }
    }

    pub(super) fn read_facts(&mut self, file: &Node) {
        for Pair {
            key: name,
            value: node,
            ..
        } in file.get("facts").map(Node::pairs).unwrap_or_default()
        {
            let fields = self.problems.fields(node, keys::FACT);
            let from = fields
                .require("from", &mut self.problems)
                .map(|it| self.some_tools(it))
                .unwrap_or_default();
            let updated_by = fields
                .get("updated_by")
                .map(|it| self.tools(it))
                .unwrap_or_default();
            let key = self.key_names(fields.get("key"));
            self.declare(
                &from,
                key.0.iter().cloned(),
                name,
                &fields.get("key").unwrap_or(node).span,
            );
            let (validity, lasting) = self.validity(node, name, [key.clone(), key.clone()]);
            let definition = format!(
                "fact {} {} {lasting}",
                from.canonical(),
                updated_by.canonical()
            );
            let watched = vec![from.clone(), updated_by.clone(), validity.reset_by.tools()];
            self.add_rule(
                RuleId::default(),
                None,
                Body {
                    kind: RuleKind::Fact(Fact {
                        from,
                        key,
                        updated_by,
                        validity,
                    }),
                    definition,
                    watched,
                },
            );
        }
    }

    /// Starts keeping the calls of `tools` for `calls(…)`.
    pub(super) fn keep_calls(&mut self, tools: ToolSet) -> usize {
        let definition = format!("calls {}", tools.canonical());
        self.add_rule(
            RuleId::default(),
            None,
            Body {
                kind: RuleKind::Calls(Calls),
                definition,
                watched: vec![tools],
            },
        )
    }
}
