//! Finds every subschema, nested or referred to, and links their shapes into a graph.
//!
//! The walk uses a queue, so that a deep schema is refused instead of overflowing the stack.

use std::{collections::VecDeque, error::Error};

use foldhash::HashMap;
use jsonschema::{Registry, Retrieve, Uri};
use serde_json::Value;

use super::Compiler;
use crate::{
    json::{Json, Text},
    names::fold,
    schema::{
        Dialect, Edge, Shape, escape,
        keywords::{Subschema, subschemas},
        validator::{BASE_URI, EXTRAS_KEYWORD},
    },
    yaml::{Node, Span},
};

/// The validator recurses once for each subschema on the way, references included.
const MAX_NESTING: usize = 256;

/// Answers every remote reference with `false`, and fetches nothing.
///
/// This lets the registry finish, so that each remote reference is reported at its own place.
struct NoRetrieval;

impl Retrieve for NoRetrieval {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(Value::Bool(false))
    }
}

/// A subschema that waits to be read. It is generic because `jsonschema` exports no `Resolver`.
struct Unread<'a, Resolver> {
    pointer: String,
    node: &'a Node,
    /// The same subschema as `node`, in the form that the resolver knows.
    value: &'a Value,
    resolver: Resolver,
    nesting: usize,
}

/// The place of a shape in the document's list.
struct Slot {
    position: usize,
    /// Nothing mentioned the subschema before, so it has yet to be queued.
    is_new: bool,
}

impl Compiler<'_> {
    /// Reads every subschema of `root` into a shape. `written` is `root` as plain JSON.
    pub(super) fn read_all(&mut self, root: &Node, written: &Value) -> Option<()> {
        let registry = self.registry(root, written)?;
        let base = registry.resolver(jsonschema::uri::from_str(BASE_URI).ok()?);
        let mut pointers = Pointers::of(written);
        self.slot("");
        let mut queue = VecDeque::from([Unread {
            pointer: String::new(),
            node: root,
            value: written,
            resolver: base
                .in_subresource(self.draft.create_resource_ref(written))
                .ok()?,
            nesting: 0,
        }]);

        while let Some(current) = queue.pop_front() {
            if current.nesting > MAX_NESTING {
                return self.fail_too_deep(&current.node.span);
            }
            let problems_before = self.problems.len();
            let mut shape = self.read(&current.pointer, current.node);

            for subschema in subschemas(current.node) {
                let relative = subschema.relative_pointer();
                let pointer = format!("{}/{relative}", current.pointer);
                let slot = self.slot(&pointer);
                link(&mut shape, &subschema, slot.position);
                shape
                    .subschemas
                    .insert(relative.as_str().into(), slot.position);
                if slot.is_new
                    && let Some(value) = current.value.pointer(&format!("/{relative}"))
                {
                    let resource = self.draft.create_resource_ref(value);
                    let resolver = current.resolver.in_subresource(resource);
                    queue.push_back(Unread {
                        pointer,
                        node: subschema.node,
                        value,
                        resolver: resolver.unwrap_or_else(|_| current.resolver.clone()),
                        nesting: current.nesting + 1,
                    });
                }
            }

            for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
                let Some(target) = current.value.get(keyword).and_then(Value::as_str) else {
                    continue;
                };
                let Some(reference) = current.node.get(keyword) else {
                    continue;
                };
                if let Ok(resolved) = current.resolver.lookup(target)
                    && let (value, resolver, _draft) = resolved.into_inner()
                    && let Some(pointer) = pointers.get(value)
                {
                    let slot = self.slot(pointer);
                    shape.in_place.push(Edge {
                        keyword,
                        to: slot.position,
                    });
                    shape.subschemas.insert(keyword.into(), slot.position);
                    if slot.is_new {
                        queue.push_back(Unread {
                            pointer: pointer.to_owned(),
                            node: root.nearest(pointer),
                            value,
                            resolver,
                            nesting: current.nesting + 1,
                        });
                    }
                } else {
                    self.report_unresolved(&reference.span, target);
                    self.hide_keyword(&current.pointer, keyword);
                }
            }
            if self.dialect == Dialect::Foreign && self.problems.has_errors_since(problems_before) {
                shape.set_aside();
            }
            self.store(shape);
        }

        // The queue reaches each subschema by its shortest route, and the validator by any route.
        let mut lengths = vec![None; self.shapes.len()];
        if longest_chain(&self.shapes, 0, &mut lengths, 0) > MAX_NESTING {
            return self.fail_too_deep(&root.span);
        }
        Some(())
    }

    /// A registry that resolves references within `written`.
    fn registry<'v>(&mut self, root: &Node, written: &'v Value) -> Option<Registry<'v>> {
        let prepared = Registry::new()
            .draft(self.draft)
            .retriever(NoRetrieval)
            .add(BASE_URI, self.draft.create_resource_ref(written))
            .and_then(|builder| builder.prepare());
        match prepared {
            Ok(registry) => Some(registry),
            Err(error) => self
                .problems
                .fail(&root.span, format!("not a valid schema: {error}")),
        }
    }

    fn fail_too_deep(&mut self, span: &Span) -> Option<()> {
        self.problems
            .fail(span, "references nest deeper than 256 schemas")
    }

    fn report_unresolved(&mut self, span: &Span, target: &str) {
        self.problems
            .error(span, format!("`{target}` is not a part of this schema"))
            .help("references are local, as in `#/$defs/name`");
    }

    /// The slot of the subschema at `pointer`. The first mention reserves it with an empty shape.
    fn slot(&mut self, pointer: &str) -> Slot {
        let next = self.shapes.len();
        let position = *self.positions.entry(pointer.to_owned()).or_insert(next);
        let is_new = position == next;
        if is_new {
            self.shapes.push(Shape::default());
        }
        Slot { position, is_new }
    }

    /// Completes a shape whose subschemas are all linked, and puts it in its slot.
    fn store(&mut self, mut shape: Shape) {
        let position = self.slot(&shape.pointer).position;
        self.write_standard_keywords(&shape, position);
        for key in &shape.required {
            shape.declared.entry(key.clone()).or_default();
        }
        for key in shape.declared.keys() {
            let spellings = shape.declared_by_fold.entry(fold(key)).or_default();
            spellings.push(key.clone());
        }
        if let Some(reserved) = self.shapes.get_mut(position) {
            *reserved = shape;
        }
    }

    /// Gives the standard copy what the shape took from it, in the form that the validator reads.
    fn write_standard_keywords(&mut self, shape: &Shape, position: usize) {
        let Some(Value::Object(standard)) = self.standard.pointer_mut(&shape.pointer) else {
            return;
        };
        let mut required: Vec<_> = shape.required.iter().map(Text::as_str).collect();
        required.sort_unstable();
        // A `required` that is not a list stays, for the validator to report.
        if !required.is_empty() && standard.get("required").is_none_or(Value::is_array) {
            standard.insert("required".into(), required.into());
        }
        if let Some(types) = shape.types {
            standard.insert("type".into(), types.names().into());
        }
        if shape.extras.is_some() {
            standard.insert(EXTRAS_KEYWORD.into(), position.into());
        }
    }
}

/// Records in `shape` which part of a value the subschema at position `to` applies to.
fn link(shape: &mut Shape, subschema: &Subschema, to: usize) {
    match (subschema.keyword, &subschema.key) {
        ("properties", Some(key)) => {
            if subschema.node.get("required").and_then(Node::scalar) == Some(&Json::Bool(true)) {
                shape.required.insert(key.clone());
            }
            shape.declared.insert(key.clone(), Some(to));
        }
        ("patternProperties", Some(key)) => {
            if let Ok(pattern) = regex::Regex::new(key) {
                shape.patterns.push((pattern, to));
            }
        }
        ("additionalProperties", _) => shape.other_properties = Some(to),
        ("unevaluatedProperties", _) => {
            shape.other_properties.get_or_insert(to);
        }
        ("items" | "prefixItems", Some(_)) => shape.prefix_items.push(to),
        ("items" | "additionalItems", None) => shape.other_items = Some(to),
        ("contains" | "unevaluatedItems", _) => shape.contains = Some(to),
        ("$defs" | "definitions" | "propertyNames" | "contentSchema", _) => {}
        (keyword, _) => shape.in_place.push(Edge { keyword, to }),
    }
}

/// The number of subschemas on the longest route that starts at position `from`.
///
/// `lengths` remembers the answer for each position. A shape counts as 0 while it is being
/// measured, which ends the route of a recursive schema.
fn longest_chain(
    shapes: &[Shape],
    from: usize,
    lengths: &mut [Option<usize>],
    nesting: usize,
) -> usize {
    let (Some(shape), Some(length)) = (shapes.get(from), lengths.get_mut(from)) else {
        return 0;
    };
    if let Some(known) = *length {
        return known;
    }
    if nesting > MAX_NESTING {
        return nesting;
    }
    *length = Some(0);

    let mut children: Vec<_> = shape
        .subschemas
        .iter()
        .filter(|(pointer, _)| !is_definition(pointer))
        .collect();
    // Where a cycle is cut depends on the order of visits, so the order must not be a hash map's.
    children.sort();
    let mut longest = 1;
    for (_, &child) in children {
        longest = longest.max(1 + longest_chain(shapes, child, lengths, nesting + 1));
    }
    if let Some(length) = lengths.get_mut(from) {
        *length = Some(longest);
    }
    longest
}

fn is_definition(relative_pointer: &str) -> bool {
    relative_pointer.starts_with("$defs/") || relative_pointer.starts_with("definitions/")
}

/// Finds the JSON pointer of a value by its address, which is all that a resolved reference gives.
struct Pointers<'v> {
    root: &'v Value,
    /// Filled on first use, since most schemas have no references.
    by_address: HashMap<*const Value, String>,
}

impl<'v> Pointers<'v> {
    fn of(root: &'v Value) -> Self {
        Pointers {
            root,
            by_address: HashMap::default(),
        }
    }

    fn get(&mut self, value: &Value) -> Option<&str> {
        if self.by_address.is_empty() {
            self.index(self.root, String::new());
        }
        let address = std::ptr::from_ref(value);
        self.by_address.get(&address).map(String::as_str)
    }

    fn index(&mut self, value: &Value, pointer: String) {
        match value {
            Value::Object(members) => {
                for (key, member) in members {
                    self.index(member, format!("{pointer}/{}", escape(key)));
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.index(item, format!("{pointer}/{index}"));
                }
            }
            Value::Bool(_) => {}
            _ => return,
        }
        self.by_address.insert(value, pointer);
    }
}
