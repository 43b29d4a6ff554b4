//! The tools and arguments that a policy names, and holding them against a server's real ones.

use std::sync::Arc;

use super::Loader;
use crate::{
    Policy, Scope, ToolSchema,
    json::{Json, Path, Segment, Text},
    policy::{Mention, Part},
    schema::{self, Dialect},
    tools::{ToolSet, is_pattern},
    yaml::{Diagnostics, Node, Span},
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

impl Policy {
    /// The policy that a server's `tools/list` amounts to: these tools only, each with its own schema.
    /// Also gives the tools whose schemas do not compile.
    pub fn of_server(tools: &[Json]) -> (Policy, Vec<Text>) {
        let (mut loader, mut uncompiled) = (Loader::default(), Vec::new());
        loader.policy.deny_unlisted =
            Some(loader.rule_id(None, "unlisted_tools".into(), Scope::Everything));
        for (name, schema) in tools
            .iter()
            .filter_map(|tool| Some((tool.text("name")?, tool.get("inputSchema"))))
        {
            let (tools, id) = (
                ToolSet(vec![name.clone()]),
                loader.rule_id(None, format!("{name}.arguments"), Scope::ArgsAlone),
            );
            loader.parts.push((tools.clone(), Part::Listing));
            match schema.and_then(ToolSchema::new) {
                Some(ToolSchema(mut document)) => {
                    document.rule = id.name;
                    loader
                        .parts
                        .push((tools, Part::Schema(Arc::new(document), Some(id.position))));
                }
                None => uncompiled.push(name.clone()),
            }
        }
        loader.policy.index(loader.parts);
        (loader.policy, uncompiled)
    }

    /// Reports each tool or argument that the policy names and `tools`, from a `tools/list`, lacks.
    pub fn check_against(&self, tools: &[Json]) -> Diagnostics {
        let mut problems = Diagnostics::default();
        let schema = |tool: &Json| tool.get("inputSchema").and_then(ToolSchema::new);
        let tools: Vec<_> = tools
            .iter()
            .filter_map(|tool| Some((tool.str("name")?, schema(tool))))
            .collect();
        for Mention {
            tools: named,
            argument,
            span,
            is_blocked,
        } in &self.mentions
        {
            let is_named = |name: &str| {
                named.contains(name)
                    || *is_blocked && named.0.iter().any(|it| it.eq_ignore_ascii_case(name))
            };
            let matching: Vec<_> = tools.iter().filter(|(name, _)| is_named(name)).collect();
            match (argument, named.0.as_slice()) {
                (None, [name]) if matching.is_empty() && *is_blocked && is_pattern(name) => {
                    problems.warning(span, format!("`{name}` matches none of the server's tools"));
                }
                (None, [name]) if matching.is_empty() => {
                    problems
                        .error(span, format!("the server has no tool `{name}`"))
                        .suggest(name, tools.iter().map(|(name, _)| *name));
                }
                // Under a pattern or group, it is enough that one of the tools has the argument.
                (Some(path), _) => {
                    let lacking: Option<Vec<_>> = matching
                        .iter()
                        .map(|(_, schema)| schema.as_ref()?.lacks(path))
                        .collect();
                    if let Some([(key, _), ..]) = lacking.as_deref() {
                        let known = lacking
                            .iter()
                            .flatten()
                            .flat_map(|(_, known)| known.iter().copied());
                        problems
                            .error(
                                span,
                                format!("`{}` has no argument `{key}`", named.0.join("`, `")),
                            )
                            .suggest(key, known);
                    }
                }
                (None, _) => {}
            }
        }
        problems
    }
}
