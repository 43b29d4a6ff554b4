//! The reports, one file for each.

mod html;
mod json;
mod junit;
mod sarif;
mod text;

use std::{
    fs,
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use assay_engine::json::Json;
use assay_runtime::policy_files::has_extension;

use super::{inputs::EXTENSIONS, results::Report};
use crate::{
    Error,
    arguments::{self, Format},
    terminal,
};

type Writer = fn(&Report, &mut dyn Write) -> io::Result<()>;

/// With `--html traces/*`, the shell makes the first trace the report's name.
pub(super) fn refuse_to_replace_traces(options: &arguments::Run) -> Result<(), Error> {
    let mut paths = [&options.junit, &options.sarif, &options.html]
        .into_iter()
        .flatten();
    match paths.find(|path| looks_like_a_trace(path)) {
        Some(path) => Err(format!(
            "`{}` looks like a trace, so no report is written over it",
            path.display()
        )
        .into()),
        None => Ok(()),
    }
}

/// An earlier report may be named like a trace, as `results.sarif.json` is, so its first bytes tell them apart.
fn looks_like_a_trace(path: &Path) -> bool {
    const SARIF: &[u8] = br#"{"$schema""#;
    let is_report_or_empty = || {
        let mut start = Vec::new();
        let read = fs::File::open(path)
            .and_then(|file| file.take(SARIF.len() as u64).read_to_end(&mut start));
        read.is_ok() && (start.is_empty() || start.starts_with(b"<") || start == SARIF)
    };
    has_extension(path, EXTENSIONS) && path.is_file() && !is_report_or_empty()
}

pub(super) fn write_all(report: &Report, options: &arguments::Run) -> Result<(), Error> {
    match options.format {
        Format::Text => terminal::print_styled(&text::render(report, options.strict))?,
        Format::Json => {
            terminal::unless_closed(buffered(json::write, report, io::stdout().lock()))?
        }
    }
    for (path, writer) in [
        (&options.junit, junit::write as Writer),
        (&options.sarif, sarif::write),
        (&options.html, html::write),
    ] {
        let Some(path) = path else { continue };
        let file = fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
            .and_then(|()| fs::File::create(path));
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
