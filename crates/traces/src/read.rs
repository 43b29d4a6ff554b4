//! Cutting bytes into JSON values.
//!
//! JSON Lines are read in batches, so that a file of any size fits in memory and keeps all cores
//! busy. Any other file is read whole. It is one document, or several one after another.

use std::{
    io::{self, BufRead, Read},
    mem,
};

use assay_engine::json::{Json, ParseError};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    Checker, Problem,
    assemble::{Assembler, Item},
    digest::digest,
    formats::{KNOWN_FORMATS, LineNumbers, Piece},
    parse,
};

/// The limit for one line of JSON Lines, and for a file that is one document.
const MAX_VALUE_BYTES: usize = 256 << 20;
const BATCH_BYTES_PER_THREAD: usize = 1 << 20;
/// Jobs are small, since lines differ widely in cost and threads idle during a batch's last job.
const JOBS_PER_THREAD: usize = 32;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Checks every trace in `input`. The reports come in the order in which the traces start.
pub fn read<C: Checker>(input: impl BufRead, checker: &C) -> (Vec<C::Report>, Vec<Problem>) {
    read_session(input, [] as [(String, io::Result<&[u8]>); 0], checker)
}

/// Like [`read`], for the transcript of a coding agent and those of its `subagents`, by their names.
pub fn read_session<C: Checker>(
    input: impl BufRead,
    subagents: impl IntoIterator<Item = (String, io::Result<impl BufRead>)>,
    checker: &C,
) -> (Vec<C::Report>, Vec<Problem>) {
    let mut assembler = Assembler::new(checker, None);
    read_file(Ok(input), checker, &mut assembler);
    for (name, input) in subagents {
        assembler.enter_subagent(name);
        read_file(input, checker, &mut assembler);
    }
    assembler.finish()
}

fn read_file<'c, C: Checker>(
    input: io::Result<impl BufRead>,
    checker: &'c C,
    assembler: &mut Assembler<'c, C>,
) {
    let mut line = 1;
    let status = input.and_then(|input| {
        let mut file = TraceFile {
            input,
            batch: Vec::new(),
            line,
            checker,
            assembler,
        };
        file.read_all().inspect_err(|_| line = file.line)
    });
    if let Err(error) = status {
        assembler.add(problem(line, format!("cannot be read: {error}")));
    }
}

/// A file, as far as it has been read.
struct TraceFile<'a, 'c, R, C: Checker> {
    input: R,
    /// Whole lines that have been read and not yet digested.
    batch: Vec<u8>,
    /// The number of the batch's first line.
    line: usize,
    checker: &'c C,
    assembler: &'a mut Assembler<'c, C>,
}

impl<R: BufRead, C: Checker> TraceFile<'_, '_, R, C> {
    fn read_all(&mut self) -> io::Result<()> {
        self.next_batch()?;
        if !is_json_lines(&self.batch) {
            return self.read_document();
        }
        while !self.batch.is_empty() {
            self.digest_batch();
            self.next_batch()?;
        }
        Ok(())
    }

    /// Replaces the batch with the next whole lines.
    fn next_batch(&mut self) -> io::Result<()> {
        self.batch.clear();
        let size = BATCH_BYTES_PER_THREAD * rayon::current_num_threads();
        let mut most_lines = self.input.by_ref().take(size as u64);
        most_lines.read_to_end(&mut self.batch)?;
        let mut last_line = self.input.by_ref().take(MAX_VALUE_BYTES as u64);
        if last_line.read_until(b'\n', &mut self.batch)? == MAX_VALUE_BYTES {
            return Err(io::Error::other("a line may be at most 256 MiB"));
        }
        Ok(())
    }

    fn digest_batch(&mut self) {
        let checker = self.checker;
        let numbered: Vec<_> = (self.line..).zip(trimmed_lines(&self.batch)).collect();
        // What follows the last line break is the start of the next batch's first line.
        self.line += numbered.len() - 1;
        let lines_per_job = numbered
            .len()
            .div_ceil(JOBS_PER_THREAD * rayon::current_num_threads());
        let items: Vec<_> = numbered
            .into_par_iter()
            .with_max_len(lines_per_job)
            .filter(|(_, text)| !text.is_empty())
            .flat_map_iter(|(line, text)| digest_line(text, line, checker))
            .collect();
        self.assembler.add(items);
        checker.advance(self.batch.len());
    }

    /// Reads the rest of a file that is not JSON Lines, whose start is in the batch.
    fn read_document(&mut self) -> io::Result<()> {
        let mut rest = self.input.by_ref().take(MAX_VALUE_BYTES as u64);
        rest.read_to_end(&mut self.batch)?;
        if self.batch.len() > MAX_VALUE_BYTES {
            return Err(io::Error::other(
                "a file that is not JSON Lines may be at most 256 MiB",
            ));
        }
        let checker = self.checker;
        let items: Vec<_> = documents(without_bom(&self.batch))
            .into_par_iter()
            .flat_map_iter(|(line, text)| digest_document(text, line, checker))
            .collect();
        self.assembler.add(items);
        self.checker.advance(self.batch.len());
        Ok(())
    }
}

fn digest_line<C: Checker>(text: &[u8], line: usize, checker: &C) -> Vec<Item<C::Report>> {
    match parse::line(text) {
        Ok(value) => digest(&value, &LineNumbers::Same(line), checker),
        Err(error) => problem(line, explain(text, error)),
    }
}

fn problem<R>(line: usize, cause: String) -> Vec<Item<R>> {
    vec![Item::Piece(Piece::Problem(Problem { line, cause }))]
}

/// The documents in `text`, each with the number of its first line.
///
/// One starts where a line opens an object or a list right after another has closed. Inside a
/// document there would be a comma between the two.
fn documents(text: &[u8]) -> Vec<(usize, &[u8])> {
    let mut documents = Vec::new();
    let (mut start, mut first_line) = (0, 1);
    let (mut offset, mut has_closed) = (0, false);
    for (number, line) in (1..).zip(text.split_inclusive(|byte| *byte == b'\n')) {
        if has_closed && matches!(without_bom(line).first(), Some(b'{' | b'[')) {
            documents.extend(
                text.get(start..offset)
                    .map(|document| (first_line, document)),
            );
            (start, first_line) = (offset, number);
        }
        if let Some(last) = line.trim_ascii_end().last() {
            has_closed = matches!(last, b'}' | b']');
        }
        offset += line.len();
    }
    documents.extend(text.get(start..).map(|document| (first_line, document)));
    documents
}

fn digest_document<C: Checker>(
    text: &[u8],
    first_line: usize,
    checker: &C,
) -> Vec<Item<C::Report>> {
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', text).collect();
    let line_at = |offset| first_line + breaks.partition_point(|end| *end < offset);
    let mut lines = HashMap::default();
    let parsed = parse::document(text, |object, offset| {
        lines.insert(object.address(), line_at(offset));
    });
    match parsed {
        Ok(value) => digest(&value, &LineNumbers::ByAddress(lines), checker),
        Err(error) => problem(line_at(error.offset), explain(text, error)),
    }
}

/// Why `text` is not JSON, with advice where it seems to be something else altogether.
fn explain(text: &[u8], error: ParseError) -> String {
    let Ok(text) = std::str::from_utf8(text) else {
        return "not UTF-8 text; save the file as UTF-8".into();
    };
    if text.trim_start().starts_with(['{', '[']) {
        error.to_string()
    } else {
        format!("{error}. {KNOWN_FORMATS}")
    }
}

/// Whether a file that starts with `text` has one value a line.
fn is_json_lines(text: &[u8]) -> bool {
    let mut lines = trimmed_lines(text)
        .filter(|line| !line.is_empty())
        .peekable();
    if lines.next().is_none_or(is_value) {
        return true;
    }
    // The first line may only be damaged. In one document, a whole value on a line of its own is
    // followed by a comma or by the end of its container.
    while let Some(line) = lines.next() {
        let is_enclosed = lines
            .peek()
            .is_some_and(|next| matches!(next.first(), Some(b',' | b']' | b'}')));
        if matches!(line.first(), Some(b'{' | b'[')) && !is_enclosed && is_value(line) {
            return true;
        }
    }
    false
}

fn is_value(line: &[u8]) -> bool {
    Json::parse_lenient(line).is_ok()
}

/// Every line, blank ones too. Any may have a byte order mark, since files get joined.
fn trimmed_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut next_start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    ends.filter_map(move |end| {
        let start = mem::replace(&mut next_start, end + 1);
        Some(event_data(without_bom(text.get(start..end)?).trim_ascii()))
    })
}

/// A stream that was saved from HTTP has each value after `data:`, and lines that only name them.
fn event_data(line: &[u8]) -> &[u8] {
    if line.starts_with(b"event:") || line == b"data: [DONE]" {
        return &[];
    }
    line.strip_prefix(b"data:").map_or(line, <[u8]>::trim_ascii)
}

fn without_bom(text: &[u8]) -> &[u8] {
    text.strip_prefix(BOM).unwrap_or(text)
}
