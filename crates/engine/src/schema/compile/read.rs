//! Reads the keywords of one subschema into its shape, and reports mistakes in them.
//!
//! A keyword that Assay reads differently from the standard is hidden from the validator here.

use std::sync::Arc;

use jsonschema::Draft;
use serde_json::Value;

use super::Compiler;
use crate::{
    json::{Json, Text},
    schema::{Dialect, Extras, MODES, Mode, Shape, Types, keywords, validator::EXTRAS_KEYWORD},
    yaml::{Diagnostic, Node, Pair, Span},
};

impl Compiler<'_> {
    /// The shape of the subschema at `pointer`, not yet linked to its own subschemas.
    pub(super) fn read(&mut self, pointer: &str, node: &Node) -> Shape {
        let mut shape = Shape {
            pointer: pointer.to_owned(),
            refuses_all: node.scalar() == Some(&Json::Bool(false)),
            ..Shape::default()
        };
        self.replace_non_schema(pointer, node);
        for pair in node.pairs() {
            if !keywords::with_subschemas().any(|keyword| keyword == pair.key) {
                shape.written.push((pair.key.clone(), pair.value.to_json()));
            }
            if self.dialect.has_additions() {
                self.check_spelling(pair);
            }
        }
        // Only the compiler may write this keyword.
        self.hide_keyword(pointer, EXTRAS_KEYWORD);

        if let Some(types) = node.get("type") {
            shape.types = self.read_types(types);
            self.hide_keyword(pointer, "type");
        }
        shape.typed = has_any(node, &["type", "enum", "const"]);
        if self.dialect.has_additions()
            && let Some(mode) = node.get("on_violation")
        {
            shape.mode = self.problems.choice(mode, &MODES);
        }
        shape.message = self.read_message(node);
        self.read_required(&mut shape, node);
        declare_dependent_keys(&mut shape, node);
        self.read_extras(&mut shape, node);
        shape
    }

    /// Lets the validator see `true` in place of an empty schema, or of text that is reported here.
    fn replace_non_schema(&mut self, pointer: &str, node: &Node) {
        let mut is_reported = false;
        if self.dialect.has_additions()
            && let Some(name) = node.scalar().and_then(Json::as_str)
        {
            self.problems
                .error(&node.span, "expected a schema")
                .help(format!("for a type, write `{{type: {name}}}`"));
            is_reported = true;
        }
        if let Some(schema) = self.standard.pointer_mut(pointer)
            && (is_reported || schema.is_null())
        {
            *schema = Value::Bool(true);
        }
    }

    /// Reports an unknown keyword or format, which the validator would silently ignore.
    fn check_spelling(&mut self, pair: &Pair) {
        let key = pair.key.as_str();
        if key == "format"
            && let Some(format) = pair.value.scalar().and_then(Json::as_str)
            && !jsonschema::options().is_known_format(self.draft, format)
        {
            let options = jsonschema::options();
            let formats = options.known_formats(self.draft);
            self.report_unknown(&pair.value.span, format!("unknown format `{format}`"))
                .suggest(format, formats);
        } else if !keywords::all().any(|known| known == key) && !self.draft.is_known_keyword(key) {
            self.report_unknown(&pair.key_span, format!("unknown keyword `{key}`"))
                .suggest(key, keywords::all());
        }
    }

    fn report_unknown(&mut self, span: &Span, message: String) -> &mut Diagnostic {
        if self.dialect == Dialect::Shorthand {
            self.problems.error(span, message)
        } else {
            self.problems.warning(span, message + ", which is ignored")
        }
    }

    fn read_message(&mut self, node: &Node) -> Option<Text> {
        let message = node.get("message")?;
        let text = match self.dialect {
            Dialect::Shorthand => self.problems.text(message)?,
            // Other tools may give the keyword a form of their own, which is ignored.
            Dialect::Schema => message.scalar()?.as_text()?.clone(),
            Dialect::Foreign | Dialect::Names => return None,
        };
        Some(text.trim_end().into())
    }

    fn read_types(&mut self, types: &Node) -> Option<Types> {
        // YAML reads a bare `null` as the value, and here it can only mean the name.
        let names = if types.is_null() {
            std::slice::from_ref(types)
        } else {
            types.one_or_many()
        };
        if names.is_empty() {
            return self.problems.fail(&types.span, "`type` names no type");
        }
        let named: Vec<_> = names
            .iter()
            .map(|name| self.problems.choice(name, &Types::NAMED))
            .collect();
        // A type that is not known may be any.
        named
            .into_iter()
            .try_fold(Types::default(), |all, types| Some(all.union(types?)))
    }

    /// Reads `required`, which is the standard list of keys or a flag on the property itself.
    fn read_required(&mut self, shape: &mut Shape, node: &Node) {
        match shape.written("required") {
            Some(Json::Array(keys)) => {
                shape.required = keys.iter().filter_map(Json::as_text).cloned().collect();
            }
            Some(&Json::Bool(is_required)) => {
                shape.requires_itself = is_required;
                self.hide_keyword(&shape.pointer, "required");
                let is_property = shape.pointer.rsplit('/').nth(1) == Some("properties");
                if is_required
                    && !is_property
                    && self.dialect.has_additions()
                    && let Some(flag) = node.get("required")
                {
                    self.problems
                        .error(&flag.span, "`required: true` belongs on a property");
                }
            }
            _ => {}
        }
    }

    fn read_extras(&mut self, shape: &mut Shape, node: &Node) {
        let extras = Extras::read(node, self.dialect, self.home, self.problems);
        for keyword in &extras.keywords {
            self.hide_keyword(&shape.pointer, keyword);
            self.check_addition(shape, node, keyword);
        }
        if self.implies_types {
            shape.implied = implied_types(node, &extras);
        }
        if !extras.keywords.is_empty() {
            shape.extras = Some(Arc::new(extras));
        }
    }

    /// Reports one of Assay's own keywords that would not do what its author expects.
    fn check_addition(&mut self, shape: &Shape, node: &Node, keyword: &str) {
        let (applies_to, advice) = match keyword {
            "min" | "max" => (
                Types::INTEGER,
                "for a length, use `minLength`, `maxLength`, `minItems` or `maxItems`",
            ),
            "under" | "except" | "relative_to" | "hosts" | "sql" => {
                (Types::STRING, "for a list, put it under `items`")
            }
            _ => return,
        };
        let span = &node.get(keyword).unwrap_or(node).span;
        if shape.types.is_some_and(|types| !types.includes(applies_to)) {
            let message = format!("`{keyword}` does not apply to this `type`");
            self.problems.error(span, message).help(advice);
        } else if applies_to == Types::STRING && shape.mode == Some(Mode::Truncate) {
            let message = format!(
                "`suggest_truncate` cannot stand beside `{keyword}`: cut short, the text means something else"
            );
            self.problems.error(span, message);
        } else if self.draft < Draft::Draft201909 && node.get("$ref").is_some() {
            let message = format!("this draft ignores `{keyword}` beside `$ref`");
            self.problems
                .error(span, message)
                .help("put the `$ref` under `allOf`");
        }
    }
}

/// Declares the keys that `dependentRequired` and its relatives name, on either side.
fn declare_dependent_keys(shape: &mut Shape, node: &Node) {
    for keyword in ["dependentRequired", "dependentSchemas", "dependencies"] {
        let Some(dependencies) = node.get(keyword) else {
            continue;
        };
        for Pair { key, value, .. } in dependencies.pairs() {
            let needed = value
                .one_or_many()
                .iter()
                .filter_map(|item| item.scalar()?.as_text());
            shape
                .declared
                .extend(needed.chain([key]).map(|key| (key.clone(), None)));
        }
    }
}

/// The types that the keywords of `node` are evidently meant for.
fn implied_types(node: &Node, extras: &Extras) -> Vec<Types> {
    let mut implied = Vec::new();
    if !extras.bounds.is_empty() || extras.multiple_of.is_some() {
        implied.push(Types::NUMBER);
    }
    if node.get("pattern").is_some() {
        implied.push(Types::STRING);
    }
    let expects_text = has_any(node, &["pattern", "minLength", "maxLength", "format"]);
    if !expects_text {
        if has_any(node, &["items", "maxItems"]) {
            implied.push(Types::ARRAY);
        } else if node.get("properties").is_some() {
            implied.push(Types::OBJECT);
        }
    }
    implied
}

fn has_any(node: &Node, keywords: &[&str]) -> bool {
    keywords.iter().any(|keyword| node.get(keyword).is_some())
}
