//! Writing JSON in pieces, so that a long report is never held whole.

use std::io::{self, Write};

use assay_engine::json::Json;

/// Writes a list, one item on each line.
pub(super) fn write_list(out: &mut dyn Write, items: impl Iterator<Item = Json>) -> io::Result<()> {
    let mut text = Vec::new();
    out.write_all(b"[")?;
    for (position, item) in items.enumerate() {
        text.clear();
        if position > 0 {
            text.push(b',');
        }
        text.push(b'\n');
        item.write(&mut text);
        out.write_all(&text)?;
    }
    out.write_all(b"]")
}

/// An object's text without its closing brace, for more members to follow.
pub(super) fn unclosed(object: &Json) -> String {
    let mut text = object.to_text();
    text.pop();
    text
}
