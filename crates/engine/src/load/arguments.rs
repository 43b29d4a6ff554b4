//! What an entry says about its arguments, under `arguments`, `other_arguments` and `schema`.
//!
//! The first two are shorthand. They are rewritten as a JSON Schema, so that one validator and one
//! set of repairs serve all three.

use std::sync::Arc;

use super::Loader;
use crate::{
    Scope,
    json::{Json, Segment},
    schema::{self, Author, Dialect},
    tool_rules::Clause,
    tools::{ToolSet, is_pattern},
    yaml::{Node, Pair, Span},
};

impl Loader {
    /// Compiles the schemas of the entry `name`: one for the shorthand, and one for `schema`.
    pub(super) fn read_schemas(&mut self, name: &str, entry: &Node, tools: &ToolSet) {
        let arguments = self.section(entry, "arguments");
        let denies_others = self.denies(entry, "other_arguments");
        let properties = schema_properties(entry);
        for pair in arguments.iter().chain(properties) {
            self.mention_argument(tools, vec![Segment::Key(pair.key.clone())], &pair.key_span);
        }
        self.warn_of_dots(arguments);
        self.check_lists_of_commands(arguments, tools);

        let first_span = arguments.first().map(|argument| &argument.key_span);
        if denies_others && let Some(denial) = entry.get("other_arguments") {
            let root = closed_schema(first_span.unwrap_or(&denial.span), arguments, properties);
            self.add_schema(name, &root, Dialect::Shorthand, tools);
        } else if let Some(span) = first_span {
            self.add_schema(
                name,
                &open_schema(span, arguments),
                Dialect::Shorthand,
                tools,
            );
        }

        if let Some(root) = entry.get("schema") {
            if root.is_null() {
                self.problems.error(&root.span, "expected a schema");
            } else if !allows_everything(root) {
                self.add_schema(name, root, Dialect::Schema, tools);
            }
        }
    }

    /// A dot nests in `same`, `per` and `fix`, so an author may expect it to nest here too.
    fn warn_of_dots(&mut self, arguments: &[Pair]) {
        for Pair { key, key_span, .. } in arguments {
            if key.contains('.') {
                self.problems
                    .warning(
                        key_span,
                        format!("`{key}` is one argument with a dot in its name"),
                    )
                    .help("nest with `properties`");
            }
        }
    }

    fn add_schema(&mut self, name: &str, root: &Node, dialect: Dialect, tools: &ToolSet) {
        let id = self.rule_id(None, format!("{name}.arguments"), Scope::ArgsAlone);
        let author = if tools.0.iter().any(|tool| is_pattern(tool)) {
            Author::PatternEntry(self.entry_number)
        } else {
            Author::NamedEntry(self.entry_number)
        };
        let compiled = schema::compile(
            root,
            dialect,
            id.name,
            author,
            self.home.as_deref(),
            &mut self.problems,
        );
        if let Some(document) = compiled {
            let clause = Clause::Schema(Arc::new(document), Some(id.position));
            self.clauses.push((tools.clone(), clause));
        }
    }
}

/// The arguments that an entry declares at the top of its `schema`.
fn schema_properties(entry: &Node) -> &[Pair] {
    let properties = entry.get("schema").and_then(|root| root.get("properties"));
    properties.map(Node::pairs).unwrap_or_default()
}

/// Whether a schema is `true` or `{}`, and so is no rule at all.
fn allows_everything(root: &Node) -> bool {
    root.scalar() == Some(&Json::Bool(true)) || (root.is_map() && root.pairs().is_empty())
}

/// The schema that `arguments` stands for where other arguments are allowed.
pub(super) fn open_schema(span: &Span, arguments: &[Pair]) -> Node {
    let declared = arguments.iter().map(member);
    Node::map(span, [("properties", Node::map(span, declared))])
}

/// The schema that `arguments` stands for with `other_arguments: deny`. The `properties` of the
/// entry's `schema` count as declared too.
fn closed_schema(span: &Span, arguments: &[Pair], properties: &[Pair]) -> Node {
    let node = |value: Json| Node::from_json(span, &value);
    let mut declared: Vec<_> = arguments.iter().map(member).collect();
    for Pair { key, .. } in properties {
        if !arguments.iter().any(|argument| argument.key == *key) {
            declared.push((key.as_str(), node(true.into())));
        }
    }
    let root = [
        ("properties", Node::map(span, declared)),
        ("additionalProperties", node(false.into())),
        // This tells `schema::describe` which key the author wrote.
        ("$comment", node("other_arguments".into())),
    ];
    Node::map(span, root)
}

fn member(pair: &Pair) -> (&str, Node) {
    (&pair.key, pair.value.clone())
}
