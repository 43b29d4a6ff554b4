//! From a schema as written to its shapes, and to the standard schema that the validator gets.

use std::{collections::VecDeque, error::Error, sync::Arc};

use foldhash::HashMap;
use jsonschema::{Draft, Registry, Retrieve, Uri, error::ValidationErrorKind};
use serde_json::Value;

use super::{
    Document, Edge, Extras, Mode, Shape, Types, escape,
    validator::{self, BASE_URI, EXTRAS_KEYWORD, Validators},
};
use crate::{
    json::{Json, Text},
    names::fold,
    yaml::{Diagnostics, Kind, Node, Pair},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// From `arguments`, where an unknown keyword is an error.
    Shorthand,
    Schema,
    /// A server's own schema, in which our additions mean nothing.
    Foreign,
    /// Only declares keys.
    Names,
}

pub(crate) const MODES: [(&str, Mode); 5] = [
    ("suggest_clamp", Mode::Clamp),
    ("suggest_truncate", Mode::Truncate),
    ("suggest_remove", Mode::Remove),
    ("block", Mode::Block),
    ("warn", Mode::Warn),
];

/// Keywords that hold one subschema, a list of them, and a map of them.
pub(crate) const SUBSCHEMA_KEYWORDS: [&str; 3] = [
    "additionalItems additionalProperties contains contentSchema else if items not propertyNames then \
     unevaluatedItems unevaluatedProperties",
    "allOf anyOf oneOf prefixItems",
    "$defs definitions dependencies dependentSchemas patternProperties properties",
];

pub(crate) const VALUE_KEYWORDS: &str = "$anchor $comment $dynamicAnchor $dynamicRef $id $ref $schema $vocabulary const \
    contentEncoding contentMediaType default dependentRequired deprecated description enum examples exclusiveMaximum \
    exclusiveMinimum format hosts max maxContains maxItems maxLength maxProperties maximum min minContains minItems \
    minLength minProperties minimum multipleOf on_violation pattern readOnly required title type under uniqueItems writeOnly";

/// The validator recurses once for each subschema on the way, references included.
const MAX_NESTING: usize = 256;

/// Lets the registry finish, so that each remote reference is reported at its own place.
struct Elsewhere;

impl Retrieve for Elsewhere {
    fn retrieve(&self, _: &Uri<String>) -> Result<Value, Box<dyn Error + Send + Sync>> {
        Ok(Value::Bool(false))
    }
}

struct Compiler<'a> {
    dialect: Dialect,
    draft: Draft,
    implies_types: bool,
    standard: Value,
    shapes: Vec<Shape>,
    positions: HashMap<String, usize>,
    problems: &'a mut Diagnostics,
}

pub(crate) fn compile(
    root: &Node,
    dialect: Dialect,
    rule: Text,
    entry: usize,
    problems: &mut Diagnostics,
) -> Option<Document> {
    let before = problems.len();
    let written = validator::to_serde(&root.to_json());
    let draft = Draft::Draft202012.detect(&written);
    let implies_types = root.get("$schema").is_none() && dialect != Dialect::Foreign;
    let (shapes, positions) = Default::default();
    let mut compiler = Compiler {
        dialect,
        draft,
        implies_types,
        standard: written.clone(),
        shapes,
        positions,
        problems,
    };
    compiler.read_all(root, &written)?;
    compiler.spread_types();
    let validator = if dialect == Dialect::Names {
        None
    } else {
        Some(compiler.build(root)?)
    };
    let Compiler {
        shapes,
        standard,
        problems,
        ..
    } = compiler;
    let validators = validator.map(|root| Validators {
        root,
        standard,
        draft,
    });
    (!problems.has_errors_since(before)).then_some(Document {
        rule,
        entry,
        shapes,
        validators,
    })
}

impl Compiler<'_> {
    fn read_all(&mut self, root: &Node, written: &Value) -> Option<()> {
        let registry = Registry::new().draft(self.draft).retriever(Elsewhere);
        let registry = match registry
            .add(BASE_URI, self.draft.create_resource_ref(written))
            .and_then(|it| it.prepare())
        {
            Ok(registry) => registry,
            Err(error) => {
                return self
                    .problems
                    .fail(&root.span, format!("not a valid schema: {error}"));
            }
        };
        let mut pointers = HashMap::default();
        let start = registry.resolver(jsonschema::uri::from_str(BASE_URI).ok()?);
        let start = start
            .in_subresource(self.draft.create_resource_ref(written))
            .ok()?;
        self.position("");
        let mut queue = VecDeque::from([(String::new(), root, written, start, 0)]);
        while let Some((pointer, node, value, resolver, nesting)) = queue.pop_front() {
            if nesting > MAX_NESTING {
                return self
                    .problems
                    .fail(&node.span, "references nest deeper than 256 schemas");
            }
            let mut shape = self.read(&pointer, node);
            for (keyword, key, child) in subschemas(node) {
                let way = key.as_ref().map_or(keyword.to_owned(), |key| {
                    format!("{keyword}/{}", escape(key))
                });
                let inner = format!("{pointer}/{way}");
                let (to, is_new) = self.position(&inner);
                self.link(&mut shape, keyword, key, child, to);
                shape.subschemas.insert(way.as_str().into(), to);
                if let Some(value) = value.pointer(&format!("/{way}")).filter(|_| is_new) {
                    let resolver = resolver
                        .in_subresource(self.draft.create_resource_ref(value))
                        .unwrap_or(resolver.clone());
                    queue.push_back((inner, child, value, resolver, nesting + 1));
                }
            }
            for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
                let (Some(target), Some(at)) = (
                    value.get(keyword).and_then(Value::as_str),
                    node.get(keyword),
                ) else {
                    continue;
                };
                if pointers.is_empty() {
                    index(written, String::new(), &mut pointers);
                }
                let found = resolver.lookup(target).ok().map(|it| it.into_inner());
                let Some((inner, value, resolver)) = found.and_then(|(value, resolver, _)| {
                    Some((pointers.get(&std::ptr::from_ref(value))?, value, resolver))
                }) else {
                    self.problems
                        .error(&at.span, format!("`{target}` is not a part of this schema"))
                        .help("references are local, as in `#/$defs/name`");
                    self.forget(&pointer, keyword);
                    continue;
                };
                let (to, is_new) = self.position(inner);
                shape.in_place.push(Edge { keyword, to });
                shape.subschemas.insert(keyword.into(), to);
                if is_new {
                    queue.push_back((
                        inner.clone(),
                        root.nearest(inner),
                        value,
                        resolver,
                        nesting + 1,
                    ));
                }
            }
            self.finish(shape);
        }
        let too_deep = self.longest_chain(0, &mut vec![None; self.shapes.len()], 0) > MAX_NESTING;
        if too_deep {
            self.problems
                .fail(&root.span, "references nest deeper than 256 schemas")
        } else {
            Some(())
        }
    }

    fn longest_chain(&self, from: usize, known: &mut [Option<usize>], nesting: usize) -> usize {
        let (Some(shape), Some(slot)) = (self.shapes.get(from), known.get_mut(from)) else {
            return 0;
        };
        if slot.is_some() || nesting > MAX_NESTING {
            return slot.unwrap_or(nesting);
        }
        *slot = Some(0);
        let mut next: Vec<_> = shape
            .subschemas
            .iter()
            .filter(|(way, _)| !is_definition(way))
            .collect();
        next.sort();
        let longest = 1 + next
            .iter()
            .map(|(_, to)| self.longest_chain(**to, known, nesting + 1))
            .max()
            .unwrap_or(0);
        known
            .get_mut(from)
            .map_or(longest, |slot| *slot.insert(longest))
    }

    /// The position of the shape at `pointer`, and whether this is the first mention of it.
    fn position(&mut self, pointer: &str) -> (usize, bool) {
        let next = self.shapes.len();
        let position = *self.positions.entry(pointer.to_owned()).or_insert(next);
        self.shapes
            .resize_with(next.max(position + 1), Shape::default);
        (position, position == next)
    }

    fn forget(&mut self, pointer: &str, keyword: &str) -> Option<Value> {
        self.standard
            .pointer_mut(pointer)?
            .as_object_mut()?
            .remove(keyword)
    }

    fn read(&mut self, pointer: &str, node: &Node) -> Shape {
        let mut shape = Shape {
            pointer: pointer.to_owned(),
            ..Shape::default()
        };
        let ours = self.dialect != Dialect::Foreign;
        if let Some(schema) = self
            .standard
            .pointer_mut(pointer)
            .filter(|schema| schema.is_null())
        {
            *schema = Value::Bool(true);
        }
        if let Some(name) = node.scalar().and_then(Json::as_str).filter(|_| ours) {
            self.problems
                .error(&node.span, "expected a schema")
                .help(format!("for a type, write `{{type: {name}}}`"));
            self.standard
                .pointer_mut(pointer)
                .into_iter()
                .for_each(|schema| *schema = Value::Bool(true));
        }
        for Pair {
            key,
            key_span,
            value,
        } in node.pairs()
        {
            if holder_of(key).is_none() {
                shape.written.push((key.clone(), value.to_json()));
            }
            let known = || {
                SUBSCHEMA_KEYWORDS
                    .iter()
                    .chain([&VALUE_KEYWORDS])
                    .flat_map(|it| it.split(' '))
            };
            let format = value
                .scalar()
                .and_then(Json::as_str)
                .filter(|_| key == "format");
            let (span, message, name, names): (_, _, _, Vec<_>) = match format {
                _ if !ours => continue,
                Some(format) if !jsonschema::options().is_known_format(self.draft, format) => {
                    let formats = jsonschema::options()
                        .known_formats(self.draft)
                        .into_iter()
                        .map(Text::from)
                        .collect();
                    (
                        &value.span,
                        format!("unknown format `{format}`"),
                        format,
                        formats,
                    )
                }
                _ if known().any(|it| it == key) || self.draft.is_known_keyword(key) => continue,
                _ => (
                    key_span,
                    format!("unknown keyword `{key}`"),
                    key.as_str(),
                    known().map(Text::from).collect(),
                ),
            };
            match self.dialect {
                Dialect::Shorthand => self.problems.error(span, message),
                _ => self.problems.warning(span, message + ", which is ignored"),
            }
            .suggest(name, names.iter().map(Text::as_str));
        }
        self.forget(pointer, EXTRAS_KEYWORD);
        if let Some(types) = node.get("type") {
            // YAML reads a bare `null` as the value, and here it can only mean the name.
            let names = if types.is_null() {
                std::slice::from_ref(types)
            } else {
                types.one_or_many()
            };
            let named: Vec<_> = names
                .iter()
                .filter_map(|name| self.problems.choice(name, &Types::NAMED))
                .collect();
            shape.types = named
                .into_iter()
                .reduce(Types::union)
                .or_else(|| self.empty_type(types, names));
            self.forget(pointer, "type");
        }
        if let Some(mode) = node.get("on_violation").filter(|_| ours) {
            shape.mode = self.problems.choice(mode, &MODES);
        }
        if let Some(Json::Bool(required)) = shape.written("required").cloned() {
            shape.requires_itself = required;
            self.forget(pointer, "required");
            let is_property = pointer.rsplit('/').nth(1) == Some("properties");
            if let Some(flag) = node
                .get("required")
                .filter(|_| required && ours && !is_property)
            {
                self.problems
                    .error(&flag.span, "`required: true` belongs on a property");
            }
        }
        let listed = shape
            .written("required")
            .and_then(Json::as_array)
            .unwrap_or_default();
        shape.required = listed.iter().filter_map(Json::as_text).cloned().collect();
        let dependent = ["dependentRequired", "dependentSchemas", "dependencies"]
            .map(|keyword| node.get(keyword));
        for pair in dependent.into_iter().flatten().flat_map(Node::pairs) {
            let needed = pair
                .value
                .one_or_many()
                .iter()
                .filter_map(|it| it.scalar()?.as_text());
            shape
                .declared
                .extend(needed.chain([&pair.key]).map(|key| (key.clone(), None)));
        }
        shape.typed = ["type", "enum", "const"]
            .iter()
            .any(|keyword| node.get(keyword).is_some());
        self.read_extras(&mut shape, node);
        shape
    }

    fn empty_type(&mut self, types: &Node, names: &[Node]) -> Option<Types> {
        if names.is_empty() {
            self.problems.fail(&types.span, "`type` names no type")
        } else {
            None
        }
    }

    fn read_extras(&mut self, shape: &mut Shape, node: &Node) {
        let ours = self.dialect != Dialect::Foreign;
        let (extras, taken) = Extras::read(node, ours, self.problems);
        for keyword in &taken {
            self.forget(&shape.pointer, keyword);
            let (needs, advice) = match *keyword {
                "min" | "max" => (
                    Types::INTEGER,
                    "for a length, use `minLength`, `maxLength`, `minItems` or `maxItems`",
                ),
                "under" | "hosts" => (Types::STRING, "for a list, put it under `items`"),
                _ => continue,
            };
            let span = &node.get(keyword).unwrap_or(node).span;
            if shape.types.is_some_and(|types| !types.includes(needs)) {
                self.problems
                    .error(span, format!("`{keyword}` does not apply to this `type`"))
                    .help(advice);
            } else if needs == Types::STRING && shape.mode == Some(Mode::Truncate) {
                self.problems.error(
                    span,
                    format!("`suggest_truncate` cannot stand beside `{keyword}`: a cut name is another place"),
                );
            } else if self.draft < Draft::Draft201909 && node.get("$ref").is_some() {
                self.problems
                    .error(
                        span,
                        format!("this draft ignores `{keyword}` beside `$ref`"),
                    )
                    .help("put the `$ref` under `allOf`");
            }
        }
        if self.implies_types {
            shape.implied.extend(
                (!extras.bounds.is_empty() || extras.multiple_of.is_some())
                    .then_some(Types::NUMBER),
            );
            shape
                .implied
                .extend(node.get("pattern").map(|_| Types::STRING));
            let has =
                |keywords: &[&str]| keywords.iter().any(|keyword| node.get(keyword).is_some());
            if !has(&["pattern", "minLength", "maxLength", "format"]) {
                let container = [
                    (has(&["items", "maxItems"]), Types::ARRAY),
                    (has(&["properties"]), Types::OBJECT),
                ];
                shape.implied.extend(
                    container
                        .iter()
                        .find(|(is_meant, _)| *is_meant)
                        .map(|(_, types)| *types),
                );
            }
        }
        shape.extras = (!taken.is_empty()).then(|| Arc::new(extras));
    }

    fn link(
        &mut self,
        shape: &mut Shape,
        keyword: &'static str,
        key: Option<Text>,
        child: &Node,
        to: usize,
    ) {
        match (keyword, key) {
            ("properties", Some(key)) => {
                if child.get("required").and_then(Node::scalar) == Some(&Json::Bool(true)) {
                    shape.required.insert(key.clone());
                }
                shape.declared.insert(key, Some(to));
            }
            ("patternProperties", Some(key)) => shape
                .patterns
                .extend(regex::Regex::new(&key).ok().map(|it| (it, to))),
            ("additionalProperties", _) => shape.other_properties = Some(to),
            ("unevaluatedProperties", _) => drop(shape.other_properties.get_or_insert(to)),
            ("items" | "prefixItems", Some(_)) => shape.prefix_items.push(to),
            ("items" | "additionalItems", None) => shape.other_items = Some(to),
            ("contains" | "unevaluatedItems", _) => shape.contains = Some(to),
            ("$defs" | "definitions" | "propertyNames" | "contentSchema", _) => {}
            _ => shape.in_place.push(Edge { keyword, to }),
        }
    }

    fn finish(&mut self, mut shape: Shape) {
        let (position, _) = self.position(&shape.pointer);
        if let Some(Value::Object(standard)) = self.standard.pointer_mut(&shape.pointer) {
            let mut required: Vec<_> = shape.required.iter().map(Text::as_str).collect();
            required.sort_unstable();
            if !required.is_empty() && standard.get("required").is_none_or(Value::is_array) {
                standard.insert("required".into(), required.into());
            }
            standard.extend(
                shape
                    .types
                    .map(|types| ("type".into(), types.names().into())),
            );
            standard.extend(
                shape
                    .extras
                    .as_ref()
                    .map(|_| (EXTRAS_KEYWORD.into(), position.into())),
            );
        }
        for key in &shape.required {
            shape.declared.entry(key.clone()).or_default();
        }
        for key in shape.declared.keys() {
            shape
                .declared_by_fold
                .entry(fold(key))
                .or_default()
                .push(key.clone());
        }
        if let Some(slot) = self.shapes.get_mut(position) {
            *slot = shape;
        }
    }

    fn spread_types(&mut self) {
        loop {
            let is_typed = |edge: &Edge| {
                self.shapes
                    .get(edge.to)
                    .is_some_and(|it| it.typed && it.mode != Some(Mode::Warn))
            };
            let gains_type = |shape: &Shape| {
                let branches = |keyword| {
                    shape
                        .in_place
                        .iter()
                        .filter(move |edge| edge.keyword == keyword)
                };
                let all_typed =
                    |keyword| branches(keyword).next().is_some() && branches(keyword).all(is_typed);
                shape
                    .in_place
                    .iter()
                    .any(|edge| edge.is_certain() && is_typed(edge))
                    || all_typed("anyOf")
                    || all_typed("oneOf")
            };
            let gained: Vec<_> = self
                .shapes
                .iter()
                .map(|shape| !shape.typed && gains_type(shape))
                .collect();
            if !gained.contains(&true) {
                return;
            }
            self.shapes
                .iter_mut()
                .zip(gained)
                .for_each(|(shape, gained)| shape.typed |= gained);
        }
    }

    /// The crate stops at its first error, so the faulty keyword is dropped to reach the next.
    fn build(&mut self, root: &Node) -> Option<validator::Validator> {
        const MAX_ATTEMPTS: usize = 20;
        let options = validator::options(&self.shapes).with_base_uri(BASE_URI);
        for _ in 0..MAX_ATTEMPTS {
            let error = match options.build(&self.standard) {
                Ok(validator) => return Some(validator),
                Err(error) => error,
            };
            let mut pointer = error.instance_path().as_str();
            let problem = self.problems.error(
                &root.nearest(pointer).span,
                format!("not a valid schema: {error}"),
            );
            if matches!(error.kind(), ValidationErrorKind::Format { format } if format == "regex") {
                problem.help("patterns run in linear time, so look-around and back-references are not supported");
            }
            loop {
                let (parent, keyword) = pointer.rsplit_once('/')?;
                if self
                    .forget(parent, &crate::json::unescape(keyword))
                    .is_some()
                {
                    break;
                }
                pointer = parent;
            }
        }
        None
    }
}

fn is_definition(way: &str) -> bool {
    way.starts_with("$defs/") || way.starts_with("definitions/")
}

/// A keyword that holds subschemas, and whether it holds them in a map.
fn holder_of(key: &str) -> Option<(&'static str, bool)> {
    let [one, list, map] =
        SUBSCHEMA_KEYWORDS.map(|keywords| keywords.split(' ').find(|keyword| *keyword == key));
    Some((one.or(list).or(map)?, map.is_some()))
}

fn subschemas(node: &Node) -> Vec<(&'static str, Option<Text>, &Node)> {
    let mut found = Vec::new();
    for Pair { key, value, .. } in node.pairs() {
        match (holder_of(key), &value.kind) {
            (Some((keyword, true)), _) => {
                found.extend(
                    value
                        .pairs()
                        .iter()
                        .map(|pair| (keyword, Some(pair.key.clone()), &pair.value)),
                );
            }
            (Some((keyword, _)), Kind::List(items)) => {
                found.extend(
                    items
                        .iter()
                        .enumerate()
                        .map(|(index, item)| (keyword, Some(index.to_string().into()), item)),
                );
            }
            // A property may be listed with no rules, but an empty `not:` is a mistake for the validator to report.
            (Some((keyword, _)), _) if !value.is_null() => found.push((keyword, None, value)),
            _ => {}
        }
    }
    found
}

/// The JSON pointer of each value by its address, which is all that a resolved reference gives.
fn index(value: &Value, pointer: String, pointers: &mut HashMap<*const Value, String>) {
    match value {
        Value::Object(members) => members
            .iter()
            .for_each(|(key, it)| index(it, format!("{pointer}/{}", escape(key)), pointers)),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, it)| index(it, format!("{pointer}/{at}"), pointers)),
        Value::Bool(_) => {}
        _ => return,
    }
    pointers.insert(value, pointer);
}
