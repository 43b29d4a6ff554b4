//! Finding the line of a parsed value, so that a report can point at a call.

use assay_engine::json::Json;
use foldhash::HashMap;

/// The line on which each object of a value starts.
pub(crate) enum LineNumbers {
    /// The whole value is on this line.
    Same(usize),
    /// The line for the address of each object in a document.
    ByAddress(HashMap<usize, usize>),
}

impl LineNumbers {
    /// The line of an object, or of a list's first object. It is 1 where that is not known.
    pub(crate) fn of(&self, value: &Json) -> usize {
        let lines = match self {
            LineNumbers::Same(line) => return *line,
            LineNumbers::ByAddress(lines) => lines,
        };
        match value {
            Json::Object(object) => lines.get(&object.address()).copied().unwrap_or(1),
            Json::Array(items) => items.first().map_or(1, |first| self.of(first)),
            _ => 1,
        }
    }
}
