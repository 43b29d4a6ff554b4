//! Turns the validator's errors into faults.
//!
//! An error only has pointers into the value and the schema. A fault needs the subschema itself,
//! with the `on_violation` that governs it at that place.

use jsonschema::{ValidationError, error::ValidationErrorKind as ErrorKind};

use super::{Cursor, Fault, Mode, Problem, Shape, Site, describe::known_keyword};
use crate::{
    Halt, Meter,
    json::{Json, Path, Segment, unescape},
};

/// Reads the errors that the validator of `root` found in `value`, which stands at `site`.
pub(super) struct ErrorReader<'a, 'p> {
    pub(super) site: &'a Site<'p>,
    pub(super) root: &'a Cursor<'p>,
    pub(super) value: &'a Json,
    pub(super) meter: &'a Meter<'a>,
}

impl<'p> ErrorReader<'_, 'p> {
    /// Adds to `faults` all that `error` stands for.
    pub(super) fn read(
        &self,
        error: &ValidationError,
        faults: &mut Vec<Fault<'p>>,
    ) -> Result<(), Halt> {
        let evaluation_path = error.evaluation_path().as_str();
        self.meter.spend(8 + evaluation_path.len() / 4)?;
        let (path, value) = self.locate(error.instance_path().as_str());
        let site = self.site.at(&path);
        let cursor = self.objecting_schema(evaluation_path, &site);

        let mut add = |problem| {
            faults.push(Fault {
                path: path.clone(),
                problem,
                cursor,
            })
        };
        let path_to = |key: &str| [path.as_slice(), &[Segment::Key(key.into())]].concat();
        let unexpected_key = |key: &str| Fault {
            path: path_to(key),
            problem: Problem::Unexpected,
            cursor,
        };
        match error.kind() {
            ErrorKind::Custom { .. } if let Some(extras) = &cursor.shape.extras => {
                extras.check(value, Some(self.meter), |unmet| add(unmet.into()));
            }
            ErrorKind::Type { .. } if let Some(types) = cursor.shape.types => {
                add(Problem::Type(types));
            }
            ErrorKind::Enum { .. } => add(Problem::Members("enum")),
            ErrorKind::Constant { .. } => add(Problem::Members("const")),
            ErrorKind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                // A field that says `required: true` objects itself, so its own mode governs.
                let cursor = match cursor.field(key, site.depth + 1) {
                    Some(field) if field.shape.requires_itself => field,
                    _ => cursor,
                };
                faults.push(Fault {
                    path: path_to(key),
                    problem: Problem::Missing,
                    cursor,
                });
            }
            ErrorKind::AdditionalProperties { unexpected }
            | ErrorKind::UnevaluatedProperties { unexpected } => {
                faults.extend(unexpected.iter().map(|key| unexpected_key(key)));
            }
            // Where `additionalProperties: false` stands alone, the error names no keys.
            ErrorKind::FalseSchema
                if evaluation_path.ends_with("/additionalProperties")
                    && !value.members().is_empty()
                    && cursor.shape.other_properties.is_some() =>
            {
                faults.extend(value.members().iter().map(|(key, _)| unexpected_key(key)));
            }
            ErrorKind::AnyOf { context } => add(self.read_union("anyOf", context)?),
            ErrorKind::OneOfNotValid { context } => add(self.read_union("oneOf", context)?),
            other => add(Problem::Keyword(known_keyword(other.keyword()))),
        }
        Ok(())
    }

    fn read_union(
        &self,
        keyword: &'static str,
        errors_by_branch: &[Vec<ValidationError>],
    ) -> Result<Problem<'p>, Halt> {
        let mut branches = Vec::new();
        for errors in errors_by_branch {
            let mut faults = Vec::new();
            for error in errors {
                self.read(error, &mut faults)?;
            }
            branches.push(faults);
        }
        Ok(Problem::Union(keyword, branches))
    }

    /// The path that `pointer` spells, and the part of the value that it leads to.
    fn locate(&self, pointer: &str) -> (Path, &Json) {
        let mut path = Path::new();
        let mut value = self.value;
        for piece in pointer.split('/').skip(1) {
            // A pointer cannot tell the key `"0"` from the index 0, but the value can.
            let segment = match (value, piece.parse()) {
                (Json::Array(_), Ok(index)) => Segment::Index(index),
                _ => Segment::Key(unescape(piece)),
            };
            let Some(child) = value.child(&segment) else {
                break;
            };
            path.push(segment);
            value = child;
        }
        (path, value)
    }

    /// The deepest subschema on an evaluation path that applies at `site`.
    fn objecting_schema(&self, evaluation_path: &str, site: &Site<'p>) -> Cursor<'p> {
        let mut rest = self.root.own_part_of(evaluation_path);
        let mut shape = self.root.shape;
        let mut deepest = strictest_cursor(site, shape);
        while let Some((subschema, tail)) = self.descend(shape, rest) {
            shape = subschema;
            rest = tail;
            deepest = strictest_cursor(site, shape).or(deepest);
        }
        deepest.unwrap_or(Cursor {
            shape,
            mode: Mode::Refuse,
            ..*self.root
        })
    }

    /// The subschema of `shape` that an evaluation path enters first, and the rest of the path.
    fn descend<'e>(&self, shape: &Shape, evaluation_path: &'e str) -> Option<(&'p Shape, &'e str)> {
        let path = evaluation_path.strip_prefix('/')?;
        // A subschema is one piece away, as with `items`, or two, as with `properties/name`.
        let piece_ends = path
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([path.len()]);
        piece_ends.take(2).find_map(|end| {
            let (relative_pointer, rest) = path.split_at_checked(end)?;
            let position = *shape.subschemas.get(relative_pointer)?;
            Some((self.root.document.shapes.get(position)?, rest))
        })
    }
}

/// The cursor on `shape` at `site`. Where two routes lead to it, the stricter mode governs.
fn strictest_cursor<'p>(site: &Site<'p>, shape: &Shape) -> Option<Cursor<'p>> {
    site.cursors
        .iter()
        .filter(|cursor| std::ptr::eq(cursor.shape, shape))
        .min_by_key(|cursor| cursor.only_warns())
        .copied()
}
