//! Shows [`Json`] to the `jsonschema` crate, and stops it from the inside.
//!
//! The validator has no budget of its own, but it cannot work without reading the value. So each read
//! polls the meter, and unwinds out of the validator once the deadline has passed.

use std::{
    borrow::Cow,
    cell::{Cell, OnceCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    slice,
};

use jsonschema::{
    JsonType,
    json::{self, NodeIdentity},
};
use jsonschema_value::LazyInstance;
use serde_json::Value;

use crate::{
    Meter,
    json::{Json, Number, Object, Text},
};

/// The validator collects all errors before it returns one, so their number must be bounded.
const MAX_ERRORS: usize = 400_000;
/// Beyond this, only a large value explains them, and not a schema whose branches multiply.
const MAX_ERRORS_AT_ANY_SIZE: usize = 10_000;

pub(super) enum Interrupt {
    Deadline,
    TooManyErrors,
}

pub(super) struct Probe<'a> {
    meter: &'a Meter<'a>,
    errors: Cell<usize>,
    root: &'a Json,
    max_errors: OnceCell<usize>,
}

pub(super) fn probed<T>(
    meter: &Meter,
    value: &Json,
    work: impl FnOnce(Seen<'_>) -> T,
) -> Result<T, Interrupt> {
    let probe = Probe {
        meter,
        errors: Cell::new(0),
        root: value,
        max_errors: OnceCell::new(),
    };
    catch_unwind(AssertUnwindSafe(|| {
        work(Seen {
            value,
            probe: Some(&probe),
        })
    }))
    .map_err(|cause| {
        cause
            .downcast()
            .map_or_else(|other| resume_unwind(other), |interrupt| *interrupt)
    })
}

pub(super) struct Representation;

pub(super) struct Seen<'a, T: ?Sized = Json> {
    value: &'a T,
    /// `None` for a property's name, which the validator looks at apart from its object.
    probe: Option<&'a Probe<'a>>,
}

impl<T: ?Sized> Copy for Seen<'_, T> {}

impl<T: ?Sized> Clone for Seen<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: ?Sized> Seen<'a, T> {
    #[inline]
    fn spend(&self, steps: usize) -> &'a T {
        if self
            .probe
            .is_some_and(|probe| probe.meter.spend(steps).is_err())
        {
            resume_unwind(Box::new(Interrupt::Deadline));
        }
        self.value
    }

    #[inline]
    pub(super) fn read(&self) -> &'a T {
        self.spend(1)
    }

    fn part<U: ?Sized>(&self, value: &'a U) -> Seen<'a, U> {
        Seen {
            value,
            probe: self.probe,
        }
    }

    pub(super) fn count_error(&self) {
        let Some(probe) = self.probe else { return };
        let count = probe.errors.replace(probe.errors.get() + 1);
        let max = || (MAX_ERRORS_AT_ANY_SIZE + 16 * probe.root.size(MAX_ERRORS)).min(MAX_ERRORS);
        if count >= MAX_ERRORS_AT_ANY_SIZE && count >= *probe.max_errors.get_or_init(max) {
            resume_unwind(Box::new(Interrupt::TooManyErrors));
        }
    }
}

impl json::Json for Representation {
    type Node<'a> = Seen<'a>;
    type PreparedKey = Text;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = 2;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Text {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, f: impl FnOnce(Seen<'_>) -> T) -> T {
        f(Seen {
            value: &string.into(),
            probe: None,
        })
    }
}

impl<'a> json::Node<'a, Representation> for Seen<'a> {
    type Object = Seen<'a, Object>;
    type Array = Seen<'a, [Json]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.read().as_object().map(|object| self.part(object))
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.read().as_array().map(|items| self.part(items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        self.spend(1 + self.value.as_str().map_or(0, str::len) / 16)
            .as_str()
            .map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        self.read().as_number()
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read().as_bool()
    }

    fn is_null(&self) -> bool {
        matches!(self.read(), Json::Null)
    }

    fn json_type(&self) -> JsonType {
        match self.read() {
            Json::Null => JsonType::Null,
            Json::Bool(_) => JsonType::Boolean,
            Json::Number(_) => JsonType::Number,
            Json::String(_) => JsonType::String,
            Json::Array(_) => JsonType::Array,
            Json::Object(_) => JsonType::Object,
        }
    }

    fn equals_value(&self, expected: &Value) -> bool {
        equals(self.read(), expected)
    }

    /// Only copied into errors, whose values are taken from the arguments instead.
    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Value::Null)
    }

    fn lazy_value(&self) -> LazyInstance<'a> {
        self.count_error();
        LazyInstance::Ready(self.to_value())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.read()).addr()))
    }
}

/// Members that hold numbers never get here: see `extras`.
fn equals(value: &Json, expected: &Value) -> bool {
    match (value, expected) {
        (Json::Null, Value::Null) => true,
        (Json::Bool(a), Value::Bool(b)) => a == b,
        (Json::String(a), Value::String(b)) => a == b,
        (Json::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equals(a, b))
        }
        (Json::Object(a), Value::Object(b)) => {
            a.members().len() == b.len()
                && b.iter()
                    .all(|(key, b)| a.get(key).is_some_and(|a| equals(a, b)))
        }
        _ => false,
    }
}

impl json::JsonNumber for &Number {
    fn as_u64(&self) -> Option<u64> {
        Number::as_str(self).parse().ok()
    }

    fn as_i64(&self) -> Option<i64> {
        Number::as_i64(self)
    }

    fn as_f64(&self) -> Option<f64> {
        Number::as_str(self).parse().ok()
    }

    fn as_str(&self) -> Cow<'_, str> {
        Cow::Borrowed(Number::as_str(self))
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        Cow::Owned(rounded(self))
    }

    fn is_integer(&self) -> bool {
        Number::is_integer(self)
    }
}

pub(super) fn rounded(number: &Number) -> serde_json::Number {
    number.as_str().parse().unwrap_or(u64::MAX.into())
}

pub(super) struct Parts<'a, T> {
    parts: slice::Iter<'a, T>,
    probe: Option<&'a Probe<'a>>,
}

impl<'a> Iterator for Parts<'a, Json> {
    type Item = Seen<'a>;

    fn next(&mut self) -> Option<Seen<'a>> {
        Some(Seen {
            value: self.parts.next()?,
            probe: self.probe,
        })
    }
}

impl<'a> Iterator for Parts<'a, (Text, Json)> {
    type Item = (&'a str, Seen<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.parts.next()?;
        let seen = Seen {
            value,
            probe: self.probe,
        };
        seen.spend(1 + key.len() / 16);
        Some((key, seen))
    }
}

impl<'a> json::Object<'a, Representation> for Seen<'a, Object> {
    type Node = Seen<'a>;
    type MemberName = &'a str;
    type MembersIter = Parts<'a, (Text, Json)>;

    fn len(&self) -> usize {
        self.value.members().len()
    }

    fn get(&self, key: &Text) -> Option<Seen<'a>> {
        self.value.get(key).map(|value| self.part(value))
    }

    fn members(&self) -> Self::MembersIter {
        Parts {
            parts: self.value.members().iter(),
            probe: self.probe,
        }
    }
}

impl<'a> json::Array<'a, Representation> for Seen<'a, [Json]> {
    type Node = Seen<'a>;
    type ElementsIter = Parts<'a, Json>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Parts {
            parts: self.value.iter(),
            probe: self.probe,
        }
    }

    fn is_unique(&self) -> bool {
        let mut seen = foldhash::HashSet::default();
        self.value.iter().all(|item| {
            let mut text = Vec::new();
            item.write_canonical(&mut text);
            self.spend(4 + text.len() / 16);
            seen.insert(text)
        })
    }
}
