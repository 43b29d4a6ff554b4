//! The schemas of an entry's arguments.

use std::sync::Arc;

use super::Loader;
use crate::{
    Scope,
    json::{Json, Text},
    policy::Part,
    schema::{self, Dialect},
    tools::ToolSet,
    yaml::{Node, Pair},
};

impl Loader {
    pub(super) fn read_schemas(&mut self, name: &Text, entry: &Node, tools: &ToolSet) {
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
}
