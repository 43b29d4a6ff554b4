//! A place inside a value.

use std::fmt::Write;

use super::{Json, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    Key(Text),
    Index(usize),
}

pub(crate) type Path = Vec<Segment>;

/// As in `items[2].qty`.
pub(crate) fn display_path(path: &[Segment]) -> String {
    let mut out = String::new();
    for (position, step) in path.iter().enumerate() {
        match step {
            Segment::Key(key) => out.extend([
                if position == 0 { "" } else { "." },
                &crate::names::brief(key),
            ]),
            Segment::Index(index) => drop(write!(out, "[{index}]")),
        }
    }
    out
}

impl Json {
    pub(crate) fn child(&self, step: &Segment) -> Option<&Json> {
        match step {
            Segment::Key(key) => self.get(key),
            Segment::Index(index) => self.as_array()?.get(*index),
        }
    }

    pub(crate) fn at(&self, path: &[Segment]) -> Option<&Json> {
        path.iter().try_fold(self, Json::child)
    }

    /// This value with `value` under a path of keys. `None` if something other than an object is in the way.
    pub(crate) fn with_at(&self, path: &[Segment], value: Json) -> Option<Json> {
        match path {
            [] => Some(value),
            [Segment::Key(key), rest @ ..] => {
                let inner = self
                    .as_object()?
                    .get(key)
                    .cloned()
                    .unwrap_or_else(|| crate::object! {});
                Some(self.with(key, inner.with_at(rest, value)?))
            }
            [Segment::Index(_), ..] => None,
        }
    }
}

/// The key that one step of a JSON Pointer stands for.
pub(crate) fn unescape(step: &str) -> Text {
    if step.contains('~') {
        step.replace("~1", "/").replace("~0", "~").into()
    } else {
        step.into()
    }
}
