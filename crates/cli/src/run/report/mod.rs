//! Writing a run's reports: one to stdout, and any others to the files that were asked for.
//!
//! Each format has a module, and all are written from one [`Report`], so that they agree.

mod html;
mod json;
mod junit;
mod sarif;
mod streaming;
mod text;

use std::{
    fs,
    io::{self, BufWriter, Read, Write},
    path::Path,
};

use assay_runtime::policy_files::has_extension;
pub(super) use json::entry as violation_entry;
pub(super) use text::{describe_call, first_few};

use super::{baseline, results::Report};
use crate::{
    Error,
    arguments::{self, Format},
    terminal,
    trace_inputs::is_named_like_a_trace,
};

const BUFFER_BYTES: usize = 64 * 1024;

/// Writes a report in one format.
type WriteReport = fn(&Report, &mut dyn Write) -> io::Result<()>;

/// Fails if a report would be written over a trace, a policy or a suite.
///
/// That is easily asked for: with `--html traces/*`, the shell makes the first trace the report's
/// name.
pub(super) fn refuse_to_replace_inputs(options: &arguments::Run) -> Result<(), Error> {
    let outputs = [
        &options.junit,
        &options.sarif,
        &options.html,
        &options.write_baseline,
    ];
    for path in outputs.into_iter().flatten() {
        let kind = if is_named_like_a_trace(path) {
            "a trace"
        } else if has_extension(path, &["yaml", "yml"]) {
            "a policy or a suite"
        } else {
            continue;
        };
        if path.is_file() && !is_report_or_empty(path) {
            return Err(Error::Other(format!(
                "`{}` looks like {kind}, so no report is written over it",
                path.display()
            )));
        }
    }
    Ok(())
}

/// A report may be named like a trace, as `results.sarif.json` is, so its first bytes decide. A
/// formatter or an editor may have been over it.
fn is_report_or_empty(path: &Path) -> bool {
    const STARTS: [&str; 3] = ["<", r#"{"$schema""#, r#"{"assay_baseline""#];
    const LOOKED_AT_BYTES: u64 = 64;
    let mut bytes = Vec::new();
    let read =
        fs::File::open(path).and_then(|file| file.take(LOOKED_AT_BYTES).read_to_end(&mut bytes));
    let start = String::from_utf8_lossy(&bytes).replace(['\u{feff}', ' ', '\t', '\r', '\n'], "");
    read.is_ok() && (bytes.is_empty() || STARTS.iter().any(|known| start.starts_with(known)))
}

/// Writes every report that `options` ask for.
pub(super) fn write_all(report: &Report, options: &arguments::Run) -> Result<(), Error> {
    match options.format {
        Format::Text => terminal::print_styled(&text::render(report, options.strict))?,
        Format::Json => {
            let written = write_buffered(json::write, report, io::stdout().lock());
            terminal::unless_closed(written)?;
        }
    }
    if let Some(path) = &options.junit {
        write_file(junit::write, report, path)?;
    }
    if let Some(path) = &options.sarif {
        write_file(sarif::write, report, path)?;
    }
    if let Some(path) = &options.html {
        write_file(html::write, report, path)?;
    }
    if let Some(path) = &options.write_baseline {
        if report.has_blocking_error() {
            terminal::error("the baseline is not written, since not everything could be checked");
        } else {
            write_file(baseline::write, report, path)?;
        }
    }
    Ok(())
}

fn write_file(write: WriteReport, report: &Report, path: &Path) -> Result<(), String> {
    let cannot_write = |error: io::Error| format!("cannot write `{}`: {error}", path.display());
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(cannot_write)?;
    }
    let file = fs::File::create(path).map_err(cannot_write)?;
    write_buffered(write, report, file).map_err(cannot_write)
}

fn write_buffered(write: WriteReport, report: &Report, out: impl Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
    write(report, &mut out)?;
    out.flush()
}
