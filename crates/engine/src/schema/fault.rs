//! CheckResult what is wrong with a value: the validator's errors, and the escapes that it cannot see.

use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};

use super::{
    Bound, Cursor, Mode, Shape, Site, Types,
    instance::{Interrupt, probed},
};
use crate::{
    Halt, Meter,
    json::{Json, Path, Segment, Text, unescape},
};

pub(crate) struct Fault<'p> {
    pub(crate) path: Path,
    pub(crate) problem: Problem<'p>,
    /// The subschema that objects.
    pub(crate) cursor: Cursor<'p>,
}

pub(crate) enum Problem<'p> {
    Type(Types),
    Bound(&'p Bound),
    /// Not a member of the `enum` or `const` so named.
    Members(&'static str),
    /// Any other keyword, by name.
    Keyword(&'static str),
    Missing,
    Unexpected,
    /// The declared key that was meant, if only one can have been.
    Misspelt(Option<&'p Text>),
    Wrapped,
    /// No branch of the `anyOf` or `oneOf` holds. Each branch has its own faults.
    Union(&'static str, Vec<Vec<Fault<'p>>>),
    /// The search for faults was given up. No mode excuses this.
    TooMany,
}

impl<'p> Fault<'p> {
    /// The faults of the one branch that was evidently meant: no other takes this type of value.
    pub(super) fn meant_branch(&self) -> Option<&[Fault<'p>]> {
        let Problem::Union(_, branches) = &self.problem else {
            return None;
        };
        let mut fitting = branches.iter().filter(|faults| self.fits(faults));
        fitting
            .next()
            .filter(|faults| !faults.is_empty() && fitting.next().is_none())
            .map(Vec::as_slice)
    }

    /// Whether the branch with these faults takes this type of value.
    pub(crate) fn fits(&self, branch: &[Fault]) -> bool {
        !branch
            .iter()
            .any(|inner| matches!(inner.problem, Problem::Type(_)) && inner.path == self.path)
    }

    /// Whether some branch takes the value's type, and the types that are wanted in its place.
    pub(crate) fn takes(&self) -> (bool, Types) {
        match &self.problem {
            Problem::Type(types) => (false, *types),
            Problem::Union(_, branches) => {
                let here = branches
                    .iter()
                    .flatten()
                    .filter(|inner| inner.path == self.path);
                (
                    branches.iter().any(|faults| self.fits(faults)),
                    here.map(|inner| inner.takes().1)
                        .fold(Types::default(), Types::union),
                )
            }
            _ => (false, Types::default()),
        }
    }

    pub(crate) fn refuses(&self) -> bool {
        match self.meant_branch() {
            Some(faults) => faults.iter().any(Fault::refuses),
            None => self.cursor.mode != Mode::Warn || matches!(self.problem, Problem::TooMany),
        }
    }
}

/// What is inside `{"arguments": …}`, where that key is all there is and no schema declares it.
pub(crate) fn wrapped<'v>(site: &Site, value: &'v Json) -> Option<&'v Json> {
    let [(key, inner)] = value.members() else {
        return None;
    };
    let is_wrapper = matches!(key.as_str(), "arguments" | "args" | "input" | "parameters");
    (is_wrapper && site.depth == 0 && site.spellings(key).next().is_none()).then_some(inner)
}

impl<'p> Site<'p> {
    /// The faults of `value` here: against the validators of `roots`, and against all that the site declares.
    pub(crate) fn faults(
        &self,
        roots: &[Cursor<'p>],
        value: &Json,
        meter: &Meter,
    ) -> Result<Vec<Fault<'p>>, Halt> {
        let mut faults = Vec::new();
        if self.depth == 0 && value.as_object().is_none() {
            let fault = |root: &Cursor<'p>| Fault {
                path: Path::new(),
                problem: Problem::Type(Types::OBJECT),
                cursor: Cursor {
                    mode: Mode::Refuse,
                    ..*root
                },
            };
            return Ok(roots.first().map(fault).into_iter().collect());
        }
        for root in roots.iter().filter(|root| root.document.validates()) {
            let too_many = Fault {
                path: Path::new(),
                problem: Problem::TooMany,
                cursor: *root,
            };
            let Some((validator, prefix)) = root.validator() else {
                return Ok(vec![too_many]);
            };
            let reader = ErrorReader {
                site: self,
                root,
                prefix,
                value,
                meter,
            };
            let found = probed(meter, value, |seen| {
                if validator.is_valid(seen) {
                    return Ok(true);
                }
                let before = faults.len();
                validator
                    .iter_errors(seen)
                    .try_for_each(|error| reader.read(&error, &mut faults))?;
                Ok(faults.len() > before)
            });
            match found {
                Ok(Ok(true)) => {}
                Ok(Ok(false)) | Err(Interrupt::TooManyErrors) => return Ok(vec![too_many]),
                Ok(Err(halt)) => return Err(halt),
                Err(Interrupt::Deadline) => return Err(Halt::Deadline),
            }
        }
        if let Some(cursor) = wrapped(self, value).and_then(|inner| self.declarer(inner)) {
            faults.push(Fault {
                path: Path::new(),
                problem: Problem::Wrapped,
                cursor,
            });
        }
        self.find_escapes(value, &Trail::Root, &mut faults, meter)?;
        Ok(faults)
    }

    /// A schema that declares one of the keys of `inner`, however often it is wrapped or quoted.
    fn declarer(&self, inner: &Json) -> Option<Cursor<'p>> {
        if let Some(text) = inner.as_str() {
            return self.declarer(&Json::parse(text.as_bytes()).ok()?);
        }
        let own = inner
            .members()
            .iter()
            .flat_map(|(key, _)| self.spellings(key))
            .min_by_key(|(it, _)| it.mode == Mode::Warn);
        own.map(|(cursor, _)| *cursor)
            .or_else(|| self.declarer(wrapped(self, inner)?))
    }

    /// Untyped values that slip past a bound, and second spellings that slip past a whole field.
    fn find_escapes(
        &self,
        value: &Json,
        trail: &Trail,
        faults: &mut Vec<Fault<'p>>,
        meter: &Meter,
    ) -> Result<(), Halt> {
        meter.spend(self.cursors.len())?;
        for cursor in self
            .cursors
            .iter()
            .filter(|it| !it.shape.implied.is_empty() && it.unbranched && self.depth > 0)
        {
            // A type that is only warned of stops nothing.
            let is_binding = |other: &Cursor| {
                other.unbranched && (other.mode != Mode::Warn || cursor.mode == Mode::Warn)
            };
            if !self
                .cursors
                .iter()
                .any(|other| other.shape.typed && is_binding(other) && other.shares_entry(cursor))
            {
                // Only as text can a list or an object get past its rules and still be read as one.
                let is_escape = |types: Types| {
                    value.as_str().is_some() || !matches!(types, Types::ARRAY | Types::OBJECT)
                };
                let unmet = cursor
                    .shape
                    .implied
                    .iter()
                    .filter(|types| !types.includes(Types::of(value)) && is_escape(**types));
                faults.extend(unmet.map(|types| Fault {
                    path: trail.path(),
                    problem: Problem::Type(*types),
                    cursor: *cursor,
                }));
            }
        }
        for (key, member) in value.members() {
            let ((child, is_declared), trail) = (self.member(key), Trail::Key(trail, key));
            if !is_declared {
                meter.spend(self.cursors.len() + key.len() / 16)?;
                faults.extend(self.misspelling(key, &trail));
            }
            if !child.cursors.is_empty() {
                child.find_escapes(member, &trail, faults, meter)?;
            }
        }
        for (index, item) in value.as_array().unwrap_or_default().iter().enumerate() {
            let child = self.item(index);
            if child.cursors.is_empty() {
                break;
            }
            child.find_escapes(item, &Trail::Index(trail, index), faults, meter)?;
        }
        Ok(())
    }

    fn misspelling(&self, key: &str, trail: &Trail) -> Option<Fault<'p>> {
        // It is the declared field's rules that would be escaped, so that field's mode governs.
        let governed = |(parent, name): (&Cursor<'p>, &'p Text)| {
            let field = parent.shape.declared.get(name).copied().flatten();
            (
                field
                    .and_then(|position| parent.enter(position, self.depth + 1, true))
                    .unwrap_or(*parent),
                name,
            )
        };
        let (cursor, name) = self
            .spellings(key)
            .map(governed)
            .min_by_key(|(it, name)| (it.mode == Mode::Warn, *name))?;
        let meant = self
            .spellings(key)
            .all(|(_, other)| other == name)
            .then_some(name);
        Some(Fault {
            path: trail.path(),
            problem: Problem::Misspelt(meant),
            cursor,
        })
    }
}

/// A path on the stack, built only when a fault needs it.
enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a Text),
    Index(&'a Trail<'a>, usize),
}

impl Trail<'_> {
    fn path(&self) -> Path {
        let (mut path, step) = match self {
            Trail::Root => return Path::new(),
            Trail::Key(parent, key) => (parent.path(), Segment::Key((*key).clone())),
            Trail::Index(parent, index) => (parent.path(), Segment::Index(*index)),
        };
        path.push(step);
        path
    }
}

struct ErrorReader<'a, 'p> {
    site: &'a Site<'p>,
    root: &'a Cursor<'p>,
    prefix: &'static str,
    value: &'a Json,
    meter: &'a Meter<'a>,
}

impl<'p> ErrorReader<'_, 'p> {
    fn read(&self, error: &ValidationError, faults: &mut Vec<Fault<'p>>) -> Result<(), Halt> {
        self.meter
            .spend(8 + error.evaluation_path().as_str().len() / 4)?;
        let (path, value) = self.locate(error.instance_path().as_str());
        let site = self.site.at(&path);
        let cursor = self.objector(error.evaluation_path().as_str(), &site);
        let mut here = |problem| {
            faults.push(Fault {
                path: path.clone(),
                problem,
                cursor,
            })
        };
        let under = |key: &str| [path.as_slice(), &[Segment::Key(key.into())]].concat();
        match error.kind() {
            Kind::Custom { .. } if let Some(extras) = &cursor.shape.extras => {
                extras.problems(value, here)
            }
            Kind::Type { .. } if let Some(types) = cursor.shape.types => here(Problem::Type(types)),
            Kind::Enum { .. } => here(Problem::Members("enum")),
            Kind::Constant { .. } => here(Problem::Members("const")),
            Kind::Required { property } => {
                let key = property.as_str().unwrap_or_default();
                let field = cursor
                    .shape
                    .declared
                    .get(key)
                    .and_then(|it| cursor.enter((*it)?, site.depth + 1, true));
                let cursor = field
                    .filter(|field| field.shape.requires_itself)
                    .unwrap_or(cursor);
                faults.push(Fault {
                    path: under(key),
                    problem: Problem::Missing,
                    cursor,
                });
            }
            Kind::AdditionalProperties { unexpected }
            | Kind::UnevaluatedProperties { unexpected } => {
                faults.extend(unexpected.iter().map(|key| Fault {
                    path: under(key),
                    problem: Problem::Unexpected,
                    cursor,
                }));
            }
            Kind::FalseSchema
                if error
                    .evaluation_path()
                    .as_str()
                    .ends_with("/additionalProperties")
                    && !value.members().is_empty()
                    && cursor.shape.other_properties.is_some() =>
            {
                faults.extend(value.members().iter().map(|(key, _)| Fault {
                    path: under(key),
                    problem: Problem::Unexpected,
                    cursor,
                }));
            }
            Kind::AnyOf { context } | Kind::OneOfNotValid { context } => {
                let mut branches = Vec::new();
                for errors in context {
                    let branch = branches.push_mut(Vec::new());
                    errors
                        .iter()
                        .try_for_each(|error| self.read(error, branch))?;
                }
                let keyword = if matches!(error.kind(), Kind::AnyOf { .. }) {
                    "anyOf"
                } else {
                    "oneOf"
                };
                here(Problem::Union(keyword, branches));
            }
            other => here(Problem::Keyword(super::describe::known_keyword(
                other.keyword(),
            ))),
        }
        Ok(())
    }

    /// A pointer cannot tell the key `"0"` from the index 0, but the value can.
    fn locate(&self, pointer: &str) -> (Path, &Json) {
        let (mut path, mut value) = (Path::new(), self.value);
        for piece in pointer.split('/').skip(1) {
            let index = piece.parse().ok().filter(|_| value.as_array().is_some());
            let step = index.map_or_else(|| Segment::Key(unescape(piece)), Segment::Index);
            let Some(child) = value.child(&step) else {
                break;
            };
            path.push(step);
            value = child;
        }
        (path, value)
    }

    /// The deepest subschema on an evaluation path that applies at `site`.
    fn objector(&self, evaluation_path: &str, site: &Site<'p>) -> Cursor<'p> {
        let applying = |shape: &Shape| {
            // Where two routes lead to one subschema, the stricter mode governs.
            site.cursors
                .iter()
                .filter(|it| std::ptr::eq(it.shape, shape))
                .min_by_key(|it| it.mode == Mode::Warn)
                .copied()
        };
        let mut rest = evaluation_path
            .strip_prefix(self.prefix)
            .unwrap_or(evaluation_path);
        let mut shape = self.root.shape;
        let mut found = applying(shape);
        while let Some(tail) = rest.strip_prefix('/') {
            let mut ends = tail
                .match_indices('/')
                .map(|(end, _)| end)
                .chain([tail.len()])
                .take(2);
            let step = |end| {
                Some((
                    self.root
                        .document
                        .shapes
                        .get(*shape.subschemas.get(tail.get(..end)?)?)?,
                    tail.get(end..)?,
                ))
            };
            let Some(next) = ends.find_map(step) else {
                break;
            };
            (shape, rest) = next;
            found = applying(shape).or(found);
        }
        found.unwrap_or(Cursor {
            shape,
            mode: Mode::Refuse,
            ..*self.root
        })
    }
}
