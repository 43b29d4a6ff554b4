//! The reports, one file for each.

mod html;
mod json;
mod junit;
mod sarif;
mod text;

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::Path,
};

use assay_engine::json::Json;

use super::results::Report;
use crate::{
    Error,
    arguments::{self, Format},
    terminal,
};

type Writer = fn(&Report, &mut dyn Write) -> io::Result<()>;

pub(super) fn write_all(report: &Report, options: &arguments::Run) -> Result<(), Error> {
    match options.format {
        Format::Text => terminal::print_styled(&text::render(report, options.strict))?,
        Format::Json => terminal::unless_closed(buffered(json::write, report, io::stdout().lock()))?,
    }
    for (path, writer) in
        [(&options.junit, junit::write as Writer), (&options.sarif, sarif::write), (&options.html, html::write)]
    {
        let Some(path) = path else { continue };
        let file = fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).and_then(|()| fs::File::create(path));
        file.and_then(|file| buffered(writer, report, file))
            .map_err(|error| format!("cannot write `{}`: {error}", path.display()))?;
    }
    Ok(())
}

fn buffered(writer: Writer, report: &Report, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, out);
    writer(report, &mut out)?;
    out.flush()
}

/// Writes a JSON list item by item, so that a long one is never held whole.
fn write_list(out: &mut dyn Write, items: impl Iterator<Item = Json>) -> io::Result<()> {
    let mut text = Vec::new();
    out.write_all(b"[")?;
    for (position, item) in items.enumerate() {
        text.clear();
        text.extend(if position == 0 { "\n" } else { ",\n" }.as_bytes());
        item.write(&mut text);
        out.write_all(&text)?;
    }
    out.write_all(b"]")
}

/// An object's text without its closing brace, for more members to follow.
fn unclosed(object: &Json) -> String {
    let mut text = object.to_text();
    text.pop();
    text
}
