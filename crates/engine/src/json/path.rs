//! Paths to places inside a value, by which rules, faults and repairs name an argument.

use std::fmt::Write;

use super::{Json, Text};
use crate::names::brief;

/// One level of a path: a member of an object, or an item of a list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Segment {
    Key(Text),
    Index(usize),
}

/// The way from a value to a place inside it. The empty path is the value itself.
pub(crate) type Path = Vec<Segment>;

/// A path as messages show it, as in `items[2].qty`.
pub(crate) fn display_path(path: &[Segment]) -> String {
    let mut out = String::new();
    for (position, segment) in path.iter().enumerate() {
        match segment {
            Segment::Key(key) => {
                if position > 0 {
                    out.push('.');
                }
                out.push_str(&brief(key));
            }
            Segment::Index(index) => {
                // Writing to memory cannot fail.
                let _ = write!(out, "[{index}]");
            }
        }
    }
    out
}

impl Json {
    /// The member or item that `segment` names.
    pub(crate) fn child(&self, segment: &Segment) -> Option<&Json> {
        match segment {
            Segment::Key(key) => self.get(key),
            Segment::Index(index) => self.as_array()?.get(*index),
        }
    }

    /// The value at the end of `path`, if there is one.
    pub(crate) fn at(&self, path: &[Segment]) -> Option<&Json> {
        path.iter().try_fold(self, Json::child)
    }

    /// This value with `value` set under a path of keys, and missing objects made on the way.
    /// `None` if something other than an object is in the way.
    pub(crate) fn with_at(&self, path: &[Segment], value: Json) -> Option<Json> {
        match path {
            [] => Some(value),
            [Segment::Key(key), rest @ ..] => {
                let inner = match self.as_object()?.get(key) {
                    Some(inner) => inner.clone(),
                    None => crate::object! {},
                };
                Some(self.with(key, inner.with_at(rest, value)?))
            }
            [Segment::Index(_), ..] => None,
        }
    }
}

/// The key that one segment of a JSON Pointer stands for.
pub(crate) fn unescape(segment: &str) -> Text {
    if segment.contains('~') {
        segment.replace("~1", "/").replace("~0", "~").into()
    } else {
        segment.into()
    }
}
