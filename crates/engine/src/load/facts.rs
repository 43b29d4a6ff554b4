//! The history that expressions read: the members of `facts`, and the lists behind `calls(…)`.
//!
//! Each is kept by a history rule that has no id and refuses nothing. Facts take the first places
//! among the rules of their layer, so an expression can refer to one by position before it is read.

use super::{
    Loader,
    history::{RuleBody, canonical_validity},
    keys,
    lower::FactSignature,
    mentions::argument_path,
};
use crate::{
    expr::Function,
    json::Text,
    rules::{Calls, Fact, KeyName, KeyNames, RuleId, RuleKind},
    tools::ToolSet,
    yaml::Node,
};

impl Loader {
    /// Notes the facts of a file, without reading them.
    pub(super) fn name_facts(&mut self, file: &Node) {
        for pair in self.section(file, "facts") {
            let name = &pair.key;
            self.check_new_name(name, &pair.key_span);
            if Function::reserves(name) {
                self.problems.error(
                    &pair.key_span,
                    format!("`{name}` is the name of a built-in function"),
                );
            }
            let signature = FactSignature {
                position: self.policy.rules.len() + self.facts.len(),
                key_length: pair.value.items("key").len(),
            };
            self.facts.insert(name.clone(), signature);
        }
    }

    /// Adds the facts of a file, in the order in which [`Loader::name_facts`] gave them positions.
    pub(super) fn read_facts(&mut self, file: &Node) {
        for pair in file.get("facts").map(Node::pairs).unwrap_or_default() {
            let body = self.fact(&pair.key, &pair.value);
            self.add_rule(RuleId::default(), None, body);
        }
    }

    fn fact(&mut self, name: &Text, fact: &Node) -> RuleBody {
        let fields = self.problems.fields(fact, keys::FACT);
        let from = match fields.require("from", &mut self.problems) {
            Some(tools) => self.required_tools(tools),
            None => ToolSet::default(),
        };
        let updated_by = match fields.get("updated_by") {
            Some(tools) => self.tools(tools),
            None => ToolSet::default(),
        };
        let mut key = KeyNames::default();
        if let Some(names) = fields.get("key") {
            let paths = self
                .problems
                .texts(names)
                .into_iter()
                .map(|name| argument_path(&name));
            key = KeyNames(paths.map(KeyName::Argument).collect());
            self.declare(&from, key.paths(), name, &names.span);
        }
        let validity = self.validity(fact, name, [key.clone(), key.clone()]);
        RuleBody {
            definition: format!(
                "fact {} {} {}",
                from.canonical(),
                updated_by.canonical(),
                canonical_validity(&validity)
            ),
            watched: vec![from.clone(), updated_by.clone(), validity.reset_by.tools()],
            kind: RuleKind::Fact(Fact {
                from,
                key,
                updated_by,
                validity,
            }),
        }
    }

    /// Adds a rule that keeps the calls of `tools` for `calls(…)`, and gives its position.
    pub(super) fn keep_calls(&mut self, tools: ToolSet) -> usize {
        let body = RuleBody {
            kind: RuleKind::Calls(Calls),
            definition: format!("calls {}", tools.canonical()),
            watched: vec![tools],
        };
        self.add_rule(RuleId::default(), None, body)
    }
}
