//! The tools and arguments that a policy names, and holding them against a server's real ones.

use std::sync::Arc;

use super::Loader;
use crate::{
    json::{Json, Path, Segment, Text},
    policy::{Mention, Part},
    schema::{self, Dialect},
    tools::ToolSet,
    yaml::{Node, Span},
};

/// From a name that is dotted for nested arguments.
pub(super) fn argument_path(name: &str) -> Path {
    name.split('.')
        .map(|key| Segment::Key(key.into()))
        .collect()
}

fn declaring(schema: &Json, path: &[Segment]) -> Json {
    let inner = |parent: Option<&Json>, key: &str, rest| {
        declaring(
            parent.and_then(|it| it.get(key)).unwrap_or(&Json::Null),
            rest,
        )
    };
    match path {
        [] => schema.members().iter().cloned().collect(),
        [Segment::Index(_), rest @ ..] => schema.with("items", inner(Some(schema), "items", rest)),
        [Segment::Key(key), rest @ ..] => {
            let properties = schema.get("properties");
            schema.with(
                "properties",
                properties
                    .unwrap_or(&Json::Null)
                    .with(key, inner(properties, key, rest)),
            )
        }
    }
}

impl Loader {
    pub(super) fn mention_argument(&mut self, tools: &ToolSet, path: Path, span: &Span) {
        self.policy.mentions.push(Mention {
            tools: tools.clone(),
            argument: Some(path),
            span: span.clone(),
            is_blocked: false,
        });
    }

    /// Makes the arguments that a rule reads count as declared, so that no second spelling escapes it.
    pub(super) fn declare(
        &mut self,
        tools: &ToolSet,
        paths: impl Iterator<Item = Path>,
        rule: &Text,
        span: &Span,
    ) {
        let mut schema = None;
        for path in paths {
            schema = Some(declaring(schema.as_ref().unwrap_or(&Json::Null), &path));
            self.mention_argument(tools, path, span);
        }
        let Some(root) = schema.map(|schema| Node::from_json(span, &schema)) else {
            return;
        };
        if let Some(document) =
            schema::compile(&root, Dialect::Names, rule.clone(), 0, &mut self.problems)
        {
            self.parts
                .push((tools.clone(), Part::Schema(Arc::new(document), None)));
        }
    }
}
