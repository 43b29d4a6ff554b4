//! Shows [`Json`] to the `jsonschema` crate, and stops the validator from the inside.
//!
//! The validator has no budget of its own, but it cannot work without reading the value. So each
//! read polls the meter, and unwinds out of the validator once the deadline has passed.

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
/// Errors beyond this many are allowed in proportion to the size of the value. That stops a schema
/// whose branches multiply the errors of a small value.
const MAX_ERRORS_AT_ANY_SIZE: usize = 10_000;

/// Why the validator was stopped.
pub(super) enum Interrupt {
    Deadline,
    TooManyErrors,
}

/// The limits on one run of the validator.
struct Watchdog<'a> {
    meter: &'a Meter<'a>,
    errors: Cell<usize>,
    root: &'a Json,
    /// Computed only once there are many errors, since it measures `root`.
    max_errors: OnceCell<usize>,
}

/// Runs `work` on `value`, and stops it if the deadline passes or its errors are too many.
pub(super) fn interruptible<T>(
    meter: &Meter,
    value: &Json,
    work: impl FnOnce(Instance<'_>) -> T,
) -> Result<T, Interrupt> {
    let watchdog = Watchdog {
        meter,
        errors: Cell::new(0),
        root: value,
        max_errors: OnceCell::new(),
    };
    let instance = Instance {
        value,
        watchdog: Some(&watchdog),
    };
    let cause = match catch_unwind(AssertUnwindSafe(|| work(instance))) {
        Ok(result) => return Ok(result),
        Err(cause) => cause,
    };
    match cause.downcast::<Interrupt>() {
        Ok(interrupt) => Err(*interrupt),
        Err(panic) => resume_unwind(panic),
    }
}

impl Watchdog<'_> {
    fn max_errors(&self) -> usize {
        *self.max_errors.get_or_init(|| {
            let size = self.root.size(MAX_ERRORS);
            (MAX_ERRORS_AT_ANY_SIZE + 16 * size).min(MAX_ERRORS)
        })
    }
}

/// Tells `jsonschema` that the values it validates are [`Instance`]s.
pub(super) struct Representation;

/// A value under validation, or a part of one. Reading it is charged to the meter.
pub(super) struct Instance<'a, T: ?Sized = Json> {
    value: &'a T,
    /// `None` for a property's name, which the validator looks at apart from its object.
    watchdog: Option<&'a Watchdog<'a>>,
}

impl<T: ?Sized> Copy for Instance<'_, T> {}

impl<T: ?Sized> Clone for Instance<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<'a, T: ?Sized> Instance<'a, T> {
    /// Charges `steps` and returns the value, or unwinds if the deadline has passed.
    #[inline]
    pub(super) fn spend(&self, steps: usize) -> &'a T {
        if let Some(watchdog) = self.watchdog
            && watchdog.meter.spend(steps).is_err()
        {
            resume_unwind(Box::new(Interrupt::Deadline));
        }
        self.value
    }

    pub(super) fn meter(&self) -> Option<&'a Meter<'a>> {
        self.watchdog.map(|watchdog| watchdog.meter)
    }

    /// The value, for the price of one step.
    #[inline]
    pub(super) fn read(&self) -> &'a T {
        self.spend(1)
    }

    /// `value`, which is this instance or a part of it, under the same watchdog.
    fn view<U: ?Sized>(&self, value: &'a U) -> Instance<'a, U> {
        Instance {
            value,
            watchdog: self.watchdog,
        }
    }

    /// Counts one error of the validator, and unwinds if there are too many.
    pub(super) fn count_error(&self) {
        let Some(watchdog) = self.watchdog else {
            return;
        };
        let count = watchdog.errors.get();
        watchdog.errors.set(count + 1);
        if count >= MAX_ERRORS_AT_ANY_SIZE && count >= watchdog.max_errors() {
            resume_unwind(Box::new(Interrupt::TooManyErrors));
        }
    }
}

impl json::Json for Representation {
    type Node<'a> = Instance<'a>;
    type PreparedKey = Text;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = 2;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> Text {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, work: impl FnOnce(Instance<'_>) -> T) -> T {
        work(Instance {
            value: &string.into(),
            watchdog: None,
        })
    }
}

impl<'a> json::Node<'a, Representation> for Instance<'a> {
    type Object = Instance<'a, Object>;
    type Array = Instance<'a, [Json]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        self.read().as_object().map(|object| self.view(object))
    }

    fn as_array(&self) -> Option<Self::Array> {
        self.read().as_array().map(|items| self.view(items))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let length = self.value.as_str().map_or(0, str::len);
        self.spend(1 + length / 16).as_str().map(Cow::Borrowed)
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

    /// The validator only copies this into its errors, and faults use the arguments instead.
    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Owned(Value::Null)
    }

    /// The validator calls this for each error that it makes, so errors are counted here.
    fn lazy_value(&self) -> LazyInstance<'a> {
        self.count_error();
        LazyInstance::Ready(self.to_value())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Some(NodeIdentity::new(std::ptr::from_ref(self.read()).addr()))
    }
}

/// Compares for `enum` and `const`. Those that hold a number are checked by `extras` instead.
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

/// `number` rounded to 64 bits, or `u64::MAX` if it is out of range even for a float.
pub(super) fn rounded(number: &Number) -> serde_json::Number {
    number.as_str().parse().unwrap_or(u64::MAX.into())
}

/// Iterates over the items of a list or the members of an object.
pub(super) struct Children<'a, T> {
    children: slice::Iter<'a, T>,
    watchdog: Option<&'a Watchdog<'a>>,
}

impl<'a> Iterator for Children<'a, Json> {
    type Item = Instance<'a>;

    fn next(&mut self) -> Option<Instance<'a>> {
        Some(Instance {
            value: self.children.next()?,
            watchdog: self.watchdog,
        })
    }
}

impl<'a> Iterator for Children<'a, (Text, Json)> {
    type Item = (&'a str, Instance<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.children.next()?;
        let member = Instance {
            value,
            watchdog: self.watchdog,
        };
        member.spend(1 + key.len() / 16);
        Some((key, member))
    }
}

impl<'a> json::Object<'a, Representation> for Instance<'a, Object> {
    type Node = Instance<'a>;
    type MemberName = &'a str;
    type MembersIter = Children<'a, (Text, Json)>;

    fn len(&self) -> usize {
        self.value.members().len()
    }

    fn get(&self, key: &Text) -> Option<Instance<'a>> {
        self.value.get(key).map(|value| self.view(value))
    }

    fn members(&self) -> Self::MembersIter {
        Children {
            children: self.value.members().iter(),
            watchdog: self.watchdog,
        }
    }
}

impl<'a> json::Array<'a, Representation> for Instance<'a, [Json]> {
    type Node = Instance<'a>;
    type ElementsIter = Children<'a, Json>;

    fn len(&self) -> usize {
        self.value.len()
    }

    fn elements(&self) -> Self::ElementsIter {
        Children {
            children: self.value.iter(),
            watchdog: self.watchdog,
        }
    }

    fn is_unique(&self) -> bool {
        let mut seen = foldhash::HashSet::default();
        for item in self.value {
            let mut text = Vec::new();
            item.write_canonical(&mut text);
            self.spend(4 + text.len() / 16);
            if !seen.insert(text) {
                return false;
            }
        }
        true
    }
}
