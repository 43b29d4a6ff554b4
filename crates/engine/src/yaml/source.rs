//! Files, and places in them.

use std::{ops::Range, sync::Arc};

#[derive(Debug)]
pub struct Source {
    /// The path as errors show it.
    pub path: String,
    /// The name in default rule ids: the path relative to the policy's folder.
    pub name: String,
    pub text: String,
}

impl Source {
    pub fn new(path: impl Into<String>, name: impl Into<String>, text: &str) -> Arc<Source> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        Arc::new(Source {
            path: path.into(),
            name: name.into(),
            text,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Span {
    pub source: Arc<Source>,
    pub(crate) range: Range<usize>,
}

impl Span {
    pub(crate) fn start_of(source: &Arc<Source>) -> Span {
        Span {
            source: source.clone(),
            range: 0..0,
        }
    }

    /// The place of `part` of the scalar `value` that this span holds. Quotes, escapes and folded
    /// lines make the two differ, so the part is found again by counting its occurrences.
    pub(crate) fn narrow(&self, value: &str, part: Range<usize>) -> Span {
        let find = || {
            let needle = value.get(part.clone()).filter(|it| !it.is_empty())?;
            let earlier = value.get(..part.start)?.matches(needle).count();
            let start = self.range.start
                + self
                    .source
                    .text
                    .get(self.range.clone())?
                    .match_indices(needle)
                    .nth(earlier)?
                    .0;
            Some(start..start + needle.len())
        };
        Span {
            source: self.source.clone(),
            range: find().unwrap_or(self.range.clone()),
        }
    }
}
