//! Compiles a schema, as it was written, into a [`Document`].
//!
//! The validator only understands standard JSON Schema. So while each subschema is read into a
//! [`Shape`], a copy of the schema is rewritten into standard form, and the validator is built
//! from that copy. `walk` finds the subschemas, and `read` reads the keywords of one.

mod read;
mod set_aside;
mod walk;

use std::sync::OnceLock;

use foldhash::HashMap;
use jsonschema::{Draft, error::ValidationErrorKind};
use serde_json::Value;

use super::{
    Author, Dialect, Document, Edge, Mode, Shape, plain,
    validator::{self, BASE_URI, Validator, Validators},
};
use crate::{
    json::{Text, unescape},
    yaml::{Diagnostics, Node},
};

struct Compiler<'a> {
    dialect: Dialect,
    /// What `~` stands for in a path.
    home: Option<&'a str>,
    draft: Draft,
    /// Whether a keyword such as `maximum` also demands the type that it applies to.
    implies_types: bool,
    /// The copy of the schema that the validator is built from.
    standard: Value,
    shapes: Vec<Shape>,
    /// The position in `shapes` of each subschema, by its JSON pointer.
    positions: HashMap<String, usize>,
    problems: &'a mut Diagnostics,
}

/// Compiles `root` as the rule named `rule`.
///
/// Returns `None` if the schema has errors, which are added to `problems`. In a server's schema, a
/// part that has errors is set aside instead.
pub(crate) fn compile(
    root: &Node,
    dialect: Dialect,
    rule: Text,
    author: Author,
    home: Option<&str>,
    problems: &mut Diagnostics,
) -> Option<Document> {
    let problems_before = problems.len();
    let written = validator::to_serde(&root.to_json());
    let mut compiler = Compiler {
        dialect,
        home,
        draft: Draft::Draft202012.detect(&written),
        implies_types: dialect.has_additions() && root.get("$schema").is_none(),
        standard: written.clone(),
        shapes: Vec::new(),
        positions: HashMap::default(),
        problems,
    };
    compiler.read_all(root, &written)?;
    spread_types(&mut compiler.shapes);

    let root_validator = match dialect {
        Dialect::Names => None,
        Dialect::Foreign => Some(Some(compiler.build_partial_validator()?).into()),
        Dialect::Shorthand if plain::is_plain(&compiler.standard) => Some(OnceLock::new()),
        Dialect::Shorthand | Dialect::Schema => Some(Some(compiler.build_validator(root)?).into()),
    };
    if dialect != Dialect::Foreign && compiler.problems.has_errors_since(problems_before) {
        return None;
    }
    let validators = root_validator.map(|root| Validators {
        root,
        standard: compiler.standard,
        draft: compiler.draft,
    });
    Some(Document {
        rule,
        author,
        shapes: compiler.shapes,
        validators,
    })
}

impl Compiler<'_> {
    /// Removes a keyword of the subschema at `pointer` from the standard copy, and returns it.
    fn hide_keyword(&mut self, pointer: &str, keyword: &str) -> Option<Value> {
        self.standard
            .pointer_mut(pointer)?
            .as_object_mut()?
            .remove(keyword)
    }

    /// Builds the validator, and reports what it finds wrong with the schema.
    ///
    /// `jsonschema` stops at its first error, so each faulty keyword is hidden to reach the next.
    fn build_validator(&mut self, root: &Node) -> Option<Validator> {
        const MAX_ATTEMPTS: usize = 20;
        let options = validator::options(&self.shapes).with_base_uri(BASE_URI);
        for _ in 0..MAX_ATTEMPTS {
            let error = match options.build(&self.standard) {
                Ok(validator) => return Some(validator),
                Err(error) => error,
            };
            let pointer = error.instance_path().as_str();
            let span = &root.nearest(pointer).span;
            let problem = self
                .problems
                .error(span, format!("not a valid schema: {error}"));
            if matches!(error.kind(), ValidationErrorKind::Format { format } if format == "regex") {
                problem.help(
                    "patterns run in linear time, so look-around and back-references are not \
                     supported",
                );
            }
            self.hide_innermost_keyword(pointer)?;
        }
        None
    }

    /// Hides the keyword at `pointer`, or else the nearest one around it, and returns it.
    fn hide_innermost_keyword(&mut self, mut pointer: &str) -> Option<Value> {
        loop {
            let (parent, keyword) = pointer.rsplit_once('/')?;
            if let Some(hidden) = self.hide_keyword(parent, &unescape(keyword)) {
                return Some(hidden);
            }
            pointer = parent;
        }
    }
}

/// Marks as typed every shape that gets a type from its subschemas, however indirectly.
fn spread_types(shapes: &mut [Shape]) {
    loop {
        let gains: Vec<bool> = shapes
            .iter()
            .map(|shape| !shape.typed && inherits_type(shape, shapes))
            .collect();
        if !gains.contains(&true) {
            return;
        }
        for (shape, gains_type) in shapes.iter_mut().zip(gains) {
            shape.typed |= gains_type;
        }
    }
}

/// Whether a subschema that always applies is typed, or else every branch of a union is.
fn inherits_type(shape: &Shape, shapes: &[Shape]) -> bool {
    let is_typed = |edge: &Edge| {
        let target = shapes.get(edge.to);
        target.is_some_and(|target| target.typed && target.mode != Some(Mode::Warn))
    };
    let all_typed = |keyword| {
        let mut branches = shape.edges(keyword).peekable();
        branches.peek().is_some() && branches.all(is_typed)
    };
    let mut certain = shape.in_place.iter().filter(|edge| edge.is_certain());
    certain.any(is_typed) || all_typed("anyOf") || all_typed("oneOf")
}
