//! From a place in a script to the same place in the whole line, of which it may be a quoted word.

use std::ops::Range;

use crate::shell::{parse, tree::Content, word::Word};

/// The stretches of a script that stand in the line as they are, each with its start there.
#[derive(Default)]
pub(super) struct SourceMap(Vec<(Range<usize>, usize)>);

impl SourceMap {
    /// For a script that stands in the line as it is, at `place`.
    pub(super) fn verbatim(place: Option<Range<usize>>) -> SourceMap {
        SourceMap(Vec::from_iter(
            place.map(|place| (0..place.len(), place.start)),
        ))
    }

    pub(super) fn in_line(&self, place: &Range<usize>) -> Option<Range<usize>> {
        let later = self
            .0
            .partition_point(|(stretch, _)| stretch.start <= place.start);
        let (stretch, start) = self.0.get(later.checked_sub(1)?)?;
        if place.end > stretch.end {
            return None;
        }
        let start = start + (place.start - stretch.start);
        Some(start..start + place.len())
    }

    /// The map for the script that is the text of `word`, which `source` has.
    pub(super) fn within(&self, word: &Word, source: &str) -> SourceMap {
        let written = source.get(word.written.clone()).unwrap_or_default();
        let Ok(spelling) = parse::parse_word(written) else {
            return SourceMap::default();
        };
        let mut stretches = Vec::new();
        let mut rest = word.text.as_str();
        for piece in &spelling.pieces {
            let Content::Text(text, start) = piece.content else {
                break;
            };
            let Some(after) = rest.strip_prefix(text) else {
                break;
            };
            let start = word.written.start + start;
            let own_start = word.text.len() - rest.len();
            if let Some(place) = self.in_line(&(start..start + text.len())) {
                stretches.push((own_start..own_start + text.len(), place.start));
            }
            rest = after;
        }
        SourceMap(stretches)
    }
}
