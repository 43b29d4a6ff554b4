//! Setting aside the parts of a server's schema that cannot be compiled, such as a look-ahead.
//!
//! The rest of the schema is still used. Leaving a part out may only ever let more values pass, or
//! repair would change a value that the server accepts. And since nobody knows what the server
//! wants in such a place, it gets no repair.

use jsonschema::ValidationError;
use serde_json::Value;

use super::Compiler;
use crate::{
    json::unescape,
    schema::{
        Mode, Shape,
        validator::{self, BASE_URI, Validator},
    },
};

/// Each attempt compiles the whole schema, and gets past one faulty part.
const MAX_ATTEMPTS: usize = 100;

/// Under these keywords, a subschema that passes more values can make the whole pass fewer.
const REVERSING: [&str; 4] = ["if", "not", "oneOf", "contains"];
/// These would refuse a key or an item that a hidden keyword allows.
const CLOSING: [&str; 5] = [
    "additionalProperties",
    "unevaluatedProperties",
    "additionalItems",
    "unevaluatedItems",
    "items",
];

impl Compiler<'_> {
    /// Builds the validator from all that compiles.
    pub(super) fn build_partial_validator(&mut self) -> Option<Validator> {
        let options = validator::options(&self.shapes).with_base_uri(BASE_URI);
        for _ in 0..MAX_ATTEMPTS {
            self.hide_dependent_keywords();
            match options.build(&self.standard) {
                Ok(validator) => return Some(validator),
                Err(error) => self.set_aside(&error)?,
            }
        }
        None
    }

    /// Hides what `error` is about: a whole subschema, or one of its keywords.
    fn set_aside(&mut self, error: &ValidationError) -> Option<()> {
        let mut pointer = error.instance_path().as_str();
        let mut keyword = None;
        while !self.positions.contains_key(pointer) {
            let (parent, last) = pointer.rsplit_once('/')?;
            pointer = parent;
            keyword = Some(last);
        }
        match keyword {
            Some(keyword) => drop(self.hide_keyword(pointer, &unescape(keyword))?),
            // An error that names no place would have the whole schema say nothing.
            None if pointer.is_empty() => return None,
            None => *self.standard.pointer_mut(pointer)? = Value::Bool(true),
        }
        self.shapes
            .get_mut(*self.positions.get(pointer)?)?
            .set_aside();
        Some(())
    }

    /// Hides the keywords whose meaning depends on a part that is set aside.
    fn hide_dependent_keywords(&mut self) {
        let is_partial = partial_shapes(&self.shapes);
        let mut hidden = Vec::new();
        for shape in &mut self.shapes {
            for keyword in REVERSING {
                if has_partial_part(shape, keyword, &is_partial) {
                    shape.set_aside();
                    hidden.push((shape.pointer.clone(), keyword));
                }
            }
            let has_partial_edge = shape
                .in_place
                .iter()
                .any(|edge| is_partial.get(edge.to) == Some(&true));
            for keyword in CLOSING {
                if shape.is_set_aside() || (has_partial_edge && keyword.starts_with("unevaluated"))
                {
                    hidden.push((shape.pointer.clone(), keyword));
                }
            }
        }
        for (pointer, keyword) in hidden {
            self.hide_keyword(&pointer, keyword);
        }
    }
}

impl Shape {
    /// Only a policy can write `block`, so in a server's schema it marks what is set aside.
    pub(super) fn set_aside(&mut self) {
        self.mode = Some(Mode::Block);
    }

    pub(in crate::schema) fn is_set_aside(&self) -> bool {
        self.mode == Some(Mode::Block)
    }
}

/// For each shape, whether it is set aside or leads to one that is.
fn partial_shapes(shapes: &[Shape]) -> Vec<bool> {
    let mut is_partial: Vec<_> = shapes.iter().map(Shape::is_set_aside).collect();
    loop {
        let spread: Vec<_> = shapes
            .iter()
            .map(|shape| shape.is_set_aside() || has_partial_part(shape, "", &is_partial))
            .collect();
        if spread == is_partial {
            return is_partial;
        }
        is_partial = spread;
    }
}

/// Whether a subschema of `shape` is partial, among those whose pointers start with `prefix`.
fn has_partial_part(shape: &Shape, prefix: &str, is_partial: &[bool]) -> bool {
    let mut parts = shape.subschemas.iter();
    parts.any(|(pointer, part)| pointer.starts_with(prefix) && is_partial.get(*part) == Some(&true))
}
