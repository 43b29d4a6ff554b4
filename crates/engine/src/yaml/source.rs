//! Files, and places in them, so that an error can point at what was written.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

/// A file that a host has read.
#[derive(Debug)]
pub struct Source {
    /// The path as errors show it.
    pub path: String,
    /// The name in default rule ids: the path relative to the policy's folder.
    pub name: String,
    pub text: String,
    /// The offset of each line but the first, once one has been asked for.
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// A file with this text, less any byte order mark.
    pub fn new(path: impl Into<String>, name: impl Into<String>, text: &str) -> Arc<Source> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text).to_owned();
        Arc::new(Source {
            path: path.into(),
            name: name.into(),
            text,
            line_starts: OnceLock::new(),
        })
    }
}

/// A range of bytes in a file.
#[derive(Clone, Debug)]
pub struct Span {
    pub source: Arc<Source>,
    pub(crate) range: Range<usize>,
}

impl Span {
    /// The bytes in `range` of a file.
    pub(super) fn new(source: &Arc<Source>, range: Range<usize>) -> Span {
        Span {
            source: source.clone(),
            range,
        }
    }

    /// The start of a file, for what concerns the file as a whole.
    pub(crate) fn start_of(source: &Arc<Source>) -> Span {
        Span::new(source, 0..0)
    }

    /// The line on which it starts, from 1.
    pub fn line(&self) -> usize {
        let starts = self.source.line_starts.get_or_init(|| {
            let breaks = self.source.text.match_indices('\n');
            breaks.map(|(offset, _)| offset + 1).collect()
        });
        1 + starts.partition_point(|start| *start <= self.range.start)
    }

    /// The text that stands here in the file.
    pub(crate) fn written(&self) -> Option<&str> {
        self.source.text.get(self.range.clone())
    }

    /// The span of `part` of the scalar `value` that stands here, or this whole span if the part
    /// cannot be found in the file.
    pub(crate) fn narrow(&self, value: &str, part: Range<usize>) -> Span {
        let range = self.find(value, part).unwrap_or(self.range.clone());
        Span::new(&self.source, range)
    }

    /// Quotes, escapes and folded lines make a value differ from what was written, so the part is
    /// found again by counting its occurrences.
    fn find(&self, value: &str, part: Range<usize>) -> Option<Range<usize>> {
        let needle = value.get(part.clone())?;
        if needle.is_empty() {
            return None;
        }
        let earlier = value.get(..part.start)?.matches(needle).count();
        let (offset, _) = self.written()?.match_indices(needle).nth(earlier)?;
        let start = self.range.start + offset;
        Some(start..start + needle.len())
    }
}
