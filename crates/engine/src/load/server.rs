//! Policies and a server's `tools/list`.

use std::sync::Arc;

use super::Loader;
use crate::{
    Policy, Scope, ToolSchema,
    json::{Json, Text},
    policy::{Mention, Part},
    tools::{ToolSet, is_pattern},
    yaml::Diagnostics,
};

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
