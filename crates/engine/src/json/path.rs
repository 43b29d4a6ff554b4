//! A place inside a value.

use std::fmt::Write;

use super::{Json, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Key(Text),
    Index(usize),
}

pub(crate) type Path = Vec<Step>;

/// As in `items[2].qty`.
pub(crate) fn display_path(path: &[Step]) -> String {
    let mut out = String::new();
    for (position, step) in path.iter().enumerate() {
        match step {
            Step::Key(key) => out.extend([
                if position == 0 { "" } else { "." },
                &crate::names::brief(key),
            ]),
            Step::Index(index) => drop(write!(out, "[{index}]")),
        }
    }
    out
}

impl Json {
    pub(crate) fn child(&self, step: &Step) -> Option<&Json> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.as_array()?.get(*index),
        }
    }

    pub(crate) fn at(&self, path: &[Step]) -> Option<&Json> {
        path.iter().try_fold(self, Json::child)
    }

    /// This value with `value` under a path of keys. `None` if something other than an object is in the way.
    pub(crate) fn with_at(&self, path: &[Step], value: Json) -> Option<Json> {
        match path {
            [] => Some(value),
            [Step::Key(key), rest @ ..] => {
                let inner = self
                    .as_object()?
                    .get(key)
                    .cloned()
                    .unwrap_or_else(|| crate::object! {});
                Some(self.with(key, inner.with_at(rest, value)?))
            }
            [Step::Index(_), ..] => None,
        }
    }
}
