//! Finds the faults of a value.
//!
//! Most come from the validator. The others are escapes: values that JSON Schema lets through,
//! but that a lenient tool would read as what the policy forbids. Examples are `"50"` under a
//! maximum that gives no type, a declared key in another spelling, and wrapped arguments.

use super::{
    Cursor, Fault, Mode, Problem, Site, Types,
    errors::ErrorReader,
    instance::{Interrupt, interruptible},
    spelling::wrapper,
};
use crate::{
    Halt, Meter,
    json::{Json, Path, Segment, Text},
};

/// Whether the validator's verdict could be turned into a full list of faults.
#[derive(PartialEq, Eq)]
enum Completeness {
    Complete,
    GivenUp,
}

impl<'p> Site<'p> {
    /// The faults of `value` at this site.
    ///
    /// Only the validators of `roots` run, but escapes are sought in all that the site declares.
    pub(crate) fn faults(
        &self,
        roots: &[Cursor<'p>],
        value: &Json,
        meter: &Meter,
    ) -> Result<Vec<Fault<'p>>, Halt> {
        let mut faults = Vec::new();
        if self.depth == 0 && value.as_object().is_none() {
            if let Some(root) = roots.first() {
                let cursor = Cursor {
                    mode: Mode::Refuse,
                    ..*root
                };
                faults.push(Fault::of_whole(Problem::Type(Types::OBJECT), cursor));
            }
            return Ok(faults);
        }
        for root in roots.iter().filter(|root| root.document.validates()) {
            if self.validate(root, value, &mut faults, meter)? == Completeness::GivenUp {
                return Ok(vec![Fault::of_whole(Problem::TooMany, *root)]);
            }
        }
        faults.extend(self.wrapping(roots, value, meter)?);
        self.find_escapes(value, &Trail::Root, &mut faults, meter)?;
        Ok(faults)
    }

    /// Runs the validator of `root`, and adds its errors to `faults`.
    fn validate(
        &self,
        root: &Cursor<'p>,
        value: &Json,
        faults: &mut Vec<Fault<'p>>,
        meter: &Meter,
    ) -> Result<Completeness, Halt> {
        if root.passes_unbuilt(value, meter)? {
            return Ok(Completeness::Complete);
        }
        let Some(validator) = root.validator() else {
            return Ok(Completeness::GivenUp);
        };
        let reader = ErrorReader {
            site: self,
            root,
            value,
            meter,
        };
        let outcome = interruptible(meter, value, |instance| {
            if validator.is_valid(instance) {
                return Ok(Completeness::Complete);
            }
            let faults_before = faults.len();
            for error in validator.iter_errors(instance) {
                reader.read(&error, faults)?;
            }
            // An invalid value must not pass because none of its errors became a fault.
            if faults.len() == faults_before {
                return Ok(Completeness::GivenUp);
            }
            Ok(Completeness::Complete)
        });
        match outcome {
            Ok(completeness) => completeness,
            Err(Interrupt::TooManyErrors) => Ok(Completeness::GivenUp),
            Err(Interrupt::Deadline) => Err(Halt::Deadline),
        }
    }

    /// The fault of arguments that stand inside a wrapper, where no rule would see them.
    fn wrapping(
        &self,
        roots: &[Cursor<'p>],
        value: &Json,
        meter: &Meter,
    ) -> Result<Option<Fault<'p>>, Halt> {
        let Some((key, inner)) = wrapper(self, value) else {
            return Ok(None);
        };
        let declaring = self.schemas_declaring_key_of(inner);
        let Some(&strictest) = declaring.iter().min_by_key(|cursor| cursor.only_warns()) else {
            return Ok(None);
        };
        if !self.tool_declares(key) {
            return Ok(Some(Fault::of_whole(Problem::Wrapped, strictest)));
        }
        // The key is the tool's own, so the call stays as it is. But a rule that was written for
        // the arguments inside would miss them, so it must be plain that no rule minds.
        if inner.as_object().is_none() {
            return Ok(None);
        }
        let minding = match declaring
            .into_iter()
            .find(|cursor| !cursor.document.validates())
        {
            Some(in_expression) => Some(in_expression),
            None => self
                .faults(roots, inner, meter)?
                .into_iter()
                .find(Fault::refuses)
                .map(|fault| fault.cursor),
        };
        Ok(minding.map(|cursor| Fault::of_whole(Problem::DisputedWrapper, cursor)))
    }

    /// Whether the tool's own schema takes null here, which then may mean "clear this field".
    pub(crate) fn tool_takes_null(&self, meter: &Meter) -> Result<bool, Halt> {
        let mut faults = Vec::new();
        let mut is_described = false;
        for cursor in self.cursors.iter().filter(|cursor| cursor.is_tools_own()) {
            is_described = true;
            if cursor.certain {
                self.validate(cursor, &Json::Null, &mut faults, meter)?;
            }
        }
        Ok(is_described && faults.is_empty())
    }

    /// Finds values that lack an implied type, and misspelt keys, in `value` and all inside it.
    fn find_escapes(
        &self,
        value: &Json,
        trail: &Trail,
        faults: &mut Vec<Fault<'p>>,
        meter: &Meter,
    ) -> Result<(), Halt> {
        meter.spend(self.cursors.len())?;
        if self.depth > 0 {
            self.check_implied_types(value, trail, faults);
        }
        for (key, member) in value.members() {
            let trail = Trail::Key(trail, key);
            let property = self.property(key);
            if !property.is_declared_by_all {
                meter.spend(self.cursors.len() + key.len() / 16)?;
                if let Some((problem, cursor)) = self.misspelling(key) {
                    faults.push(Fault {
                        path: trail.path(),
                        problem,
                        cursor,
                    });
                }
            }
            if property.site.judging().next().is_some() {
                property.site.find_escapes(member, &trail, faults, meter)?;
            }
        }
        for (index, item) in value.as_array().unwrap_or_default().iter().enumerate() {
            let child = self.item(index);
            if child.judging().next().is_none() {
                break;
            }
            child.find_escapes(item, &Trail::Index(trail, index), faults, meter)?;
        }
        Ok(())
    }

    fn check_implied_types(&self, value: &Json, trail: &Trail, faults: &mut Vec<Fault<'p>>) {
        for cursor in &self.cursors {
            if cursor.shape.implied.is_empty() || !cursor.unbranched || self.gives_type(cursor) {
                continue;
            }
            for &implied in &cursor.shape.implied {
                // Only as text can a list or an object get past its rules and still be read as one.
                let is_container = matches!(implied, Types::ARRAY | Types::OBJECT);
                let could_escape = !is_container || value.as_str().is_some();
                if could_escape && !implied.includes(Types::of(value)) {
                    faults.push(Fault {
                        path: trail.path(),
                        problem: Problem::Type(implied),
                        cursor: *cursor,
                    });
                }
            }
        }
    }

    /// Whether the entry of `cursor` gives this place a type, so that none has to be implied.
    fn gives_type(&self, cursor: &Cursor) -> bool {
        self.cursors.iter().any(|other| {
            // A type that is only warned of cannot protect a rule that refuses.
            let is_as_strict = !other.only_warns() || cursor.only_warns();
            other.shape.typed && other.unbranched && is_as_strict && other.shares_entry(cursor)
        })
    }
}

/// A path kept on the stack, so that a [`Path`] is allocated only when a fault needs one.
enum Trail<'a> {
    Root,
    Key(&'a Trail<'a>, &'a Text),
    Index(&'a Trail<'a>, usize),
}

impl Trail<'_> {
    fn path(&self) -> Path {
        let (parent, last) = match *self {
            Trail::Root => return Path::new(),
            Trail::Key(parent, key) => (parent, Segment::Key(key.clone())),
            Trail::Index(parent, index) => (parent, Segment::Index(index)),
        };
        let mut path = parent.path();
        path.push(last);
        path
    }
}
