//! Where a policy meets a server's `tools/list`.
//!
//! A rule about a misspelt tool or argument never applies, and only the server's list can show the
//! mistake. The list also amounts to a policy of its own.

use std::sync::Arc;

use super::Loader;
use crate::{
    Policy, Scope, ToolSchema,
    json::{Json, Segment, Text},
    policy::Mention,
    schema::{Cursor, Site},
    tool_rules::{Clause, Layers},
    tools::{ToolSet, is_pattern},
    yaml::Diagnostics,
};

/// What could not be compiled of a server's schemas.
#[derive(Default)]
pub struct Uncompiled {
    /// The tools of whose schemas no part can be used.
    pub tools: Vec<Text>,
    /// The parts that are set aside, each as its tool's name, `#` and a JSON pointer.
    pub parts: Vec<String>,
}

/// One tool of a `tools/list`.
struct ServerTool<'a> {
    name: &'a Text,
    /// `None` if it has no schema, or one that does not compile.
    schema: Option<ToolSchema>,
}

impl<'a> ServerTool<'a> {
    fn read(tool: &'a Json) -> Option<Self> {
        Some(ServerTool {
            name: tool.text("name")?,
            schema: tool.get("inputSchema").and_then(ToolSchema::new),
        })
    }

    fn is_named_by(&self, mention: &Mention) -> bool {
        if mention.tools.contains(self.name) {
            return true;
        }
        // The blocklist ignores letter case.
        let names = &mention.tools.0;
        mention.is_blocked
            && names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(self.name))
    }
}

impl Policy {
    /// The policy that a server's `tools/list` amounts to: these tools only, each with its own
    /// schema. Also gives what it leaves out of those schemas.
    pub fn of_server(tools: &[Json]) -> (Policy, Uncompiled) {
        let mut loader = Loader::default();
        let mut uncompiled = Uncompiled::default();
        loader.deny_unlisted_tools();
        for ServerTool { name, schema } in tools.iter().filter_map(ServerTool::read) {
            let this_tool = ToolSet(vec![name.clone()]);
            let id = loader.rule_id(None, format!("{name}.arguments"), Scope::ArgsAlone);
            loader.clauses.push((
                this_tool.clone(),
                Clause::Listing(Layers::only(loader.layer)),
            ));
            let Some(schema) = schema else {
                uncompiled.tools.push(name.clone());
                continue;
            };
            for pointer in schema.parts_set_aside() {
                uncompiled.parts.push(format!("{name}#{pointer}"));
            }
            let ToolSchema(mut document) = schema;
            document.rule = id.name;
            let clause = Clause::Schema(Arc::new(document), Some(id.position));
            loader.clauses.push((this_tool, clause));
        }
        loader.policy.index(loader.clauses);
        (loader.policy, uncompiled)
    }

    /// Reports each tool or argument that the policy names and a server's `tools/list` lacks.
    pub fn check_against(&self, listed: &[Json]) -> Diagnostics {
        let tools: Vec<_> = listed.iter().filter_map(ServerTool::read).collect();
        let mut problems = Diagnostics::default();
        // No server lists commands.
        let is_of_tools = |mention: &&Mention| !mention.tools.names_parts();
        for mention in self.mentions.iter().filter(is_of_tools) {
            let Some(path) = &mention.argument else {
                check_tool(mention, &tools, &mut problems);
                continue;
            };
            let problems_before = problems.len();
            self.check_spelling(mention, path, &tools, &mut problems);
            if problems.len() == problems_before {
                check_argument(mention, path, &tools, &mut problems);
            }
        }
        self.warn_of_uncovered(listed, &mut problems);
        problems
    }

    /// Reports each tool that spells a key on `path` in a way that the policy does not know. The
    /// proxy would refuse its calls.
    fn check_spelling(
        &self,
        mention: &Mention,
        path: &[Segment],
        tools: &[ServerTool],
        problems: &mut Diagnostics,
    ) {
        for tool in tools.iter().filter(|tool| tool.is_named_by(mention)) {
            let tool_rules = self.rules_for(tool.name);
            let roots: Vec<_> = tool_rules
                .schemas
                .iter()
                .filter_map(|document| Cursor::root(document))
                .collect();
            let mut site = Site::advised_by(tool.schema.as_ref(), &roots);
            for segment in path {
                if let Segment::Key(key) = segment
                    && let Some(own) = site
                        .tool_spellings(key)
                        .find(|own| own.name != key && !site.declares(own.name))
                {
                    let (tool, own) = (tool.name, own.name);
                    let message =
                        format!("the policy and `{tool}` disagree: it spells `{key}` as `{own}`");
                    problems.error(&mention.span, message).help(format!(
                        "write the rule for `{own}` too, or calls that have it are refused"
                    ));
                }
                site = site.child(segment);
            }
        }
    }
}

fn check_tool(mention: &Mention, tools: &[ServerTool], problems: &mut Diagnostics) {
    let [name] = mention.tools.0.as_slice() else {
        return;
    };
    if tools.iter().any(|tool| tool.is_named_by(mention)) {
        return;
    }
    let span = &mention.span;
    if mention.is_blocked && is_pattern(name) {
        // Such a pattern may be there for tools that the server has yet to gain.
        problems.warning(span, format!("`{name}` matches none of the server's tools"));
    } else {
        problems
            .error(span, format!("the server has no tool `{name}`"))
            .suggest(name, tools.iter().map(|tool| tool.name.as_str()));
    }
}

/// Under a pattern or group, it is enough that one of the tools has the argument, or may have it.
fn check_argument(
    mention: &Mention,
    path: &[Segment],
    tools: &[ServerTool],
    problems: &mut Diagnostics,
) {
    let mut first_missing = None;
    let mut known_keys = Vec::new();
    for tool in tools.iter().filter(|tool| tool.is_named_by(mention)) {
        let Some(schema) = &tool.schema else { return };
        let Some((missing, declared)) = schema.lacks(path) else {
            return;
        };
        first_missing.get_or_insert(missing);
        known_keys.extend(declared);
    }
    if let Some(key) = first_missing {
        let names = mention.tools.0.join("`, `");
        problems
            .error(&mention.span, format!("`{names}` has no argument `{key}`"))
            .suggest(key, known_keys);
    }
}
