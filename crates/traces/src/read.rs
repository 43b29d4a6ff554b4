//! From bytes to JSON values: JSON Lines in batches on all cores, or one document whole.

use std::io::{self, BufRead, Read};

use assay_engine::json::Json;
use rayon::prelude::*;

use crate::{
    Checker, Problem,
    assemble::{Assembler, Item, digest},
    formats::Lines,
};

/// For one line of JSON Lines, and for a file that is one document.
const MAX_VALUE_BYTES: usize = 256 << 20;
const BATCH_BYTES: usize = 1 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();

/// Checks every trace in `input`. The reports come in the order in which the traces start.
pub fn read<C: Checker>(mut input: impl BufRead, checker: &C) -> (Vec<C::Report>, Vec<Problem>) {
    let (mut assembler, mut line) = (Assembler::new(checker), 1);
    if let Err(error) = read_into(&mut input, &mut assembler, &mut line) {
        assembler.add([Item::Problem(Problem {
            line,
            cause: format!("cannot be read: {error}"),
        })]);
    }
    assembler.finish()
}

fn read_into<C: Checker>(
    input: &mut impl BufRead,
    assembler: &mut Assembler<C>,
    line: &mut usize,
) -> io::Result<()> {
    let mut batch = Vec::new();
    fill(input, &mut batch)?;
    let first = lines(&batch).find(|it| !it.is_empty()).unwrap_or_default();
    if !first.is_empty() && !is_value(first) && !looks_like_json_lines(&batch) {
        input.take(MAX_VALUE_BYTES as u64).read_to_end(&mut batch)?;
        if batch.len() > MAX_VALUE_BYTES {
            return Err(io::Error::other(
                "a file that is not JSON Lines may be at most 256 MiB",
            ));
        }
        assembler.add(document(
            batch.strip_prefix(BOM).unwrap_or(&batch),
            assembler.checker,
        ));
        assembler.checker.advance(batch.len());
        return Ok(());
    }
    let checker = assembler.checker;
    while !batch.is_empty() {
        let numbered: Vec<_> = (*line..).zip(lines(&batch)).collect();
        *line += numbered.len() - 1;
        let items: Vec<_> = numbered
            .into_par_iter()
            .with_max_len(64)
            .filter(|(_, text)| !text.is_empty())
            .flat_map_iter(|(line, text)| match Json::parse(text) {
                Ok(value) => digest(&value, &Lines::One(line), checker),
                Err(error) => vec![Item::Problem(Problem {
                    line,
                    cause: explain(text, error),
                })],
            })
            .collect();
        assembler.add(items);
        checker.advance(batch.len());
        fill(input, &mut batch)?;
    }
    Ok(())
}

/// Replaces `batch` with the next whole lines.
fn fill(input: &mut impl BufRead, batch: &mut Vec<u8>) -> io::Result<()> {
    batch.clear();
    input
        .take((BATCH_BYTES * rayon::current_num_threads()) as u64)
        .read_to_end(batch)?;
    if input
        .take(MAX_VALUE_BYTES as u64)
        .read_until(b'\n', batch)?
        == MAX_VALUE_BYTES
    {
        return Err(io::Error::other("a line may be at most 256 MiB"));
    }
    Ok(())
}

fn raw_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', text)
        .chain([text.len()])
        .filter_map(move |end| text.get(std::mem::replace(&mut start, end + 1)..end))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    raw_lines(text).map(|line| line.strip_prefix(BOM).unwrap_or(line).trim_ascii())
}

fn is_value(line: &[u8]) -> bool {
    Json::parse(line).is_ok()
}

/// For a file whose first line is damaged. In one document, a whole value on a line of its own is
/// followed by a comma or by the end of its container.
fn looks_like_json_lines(text: &[u8]) -> bool {
    let mut rest = lines(text)
        .filter(|line| !line.is_empty())
        .skip(1)
        .peekable();
    while let Some(line) = rest.next() {
        let is_enclosed = rest
            .peek()
            .is_some_and(|next| matches!(next.first(), Some(b',' | b']' | b'}')));
        if matches!(line.first(), Some(b'{' | b'[')) && !is_enclosed && is_value(line) {
            return true;
        }
    }
    false
}

fn document<C: Checker>(text: &[u8], checker: &C) -> Vec<Item<C::Report>> {
    let breaks: Vec<_> = memchr::memchr_iter(b'\n', text).collect();
    let line_at = |offset| 1 + breaks.partition_point(|end| *end < offset);
    let mut objects = foldhash::HashMap::default();
    match Json::parse_located(text, |object, offset| {
        objects.extend([(object.address(), line_at(offset))])
    }) {
        Ok(value) => digest(&value, &Lines::Many(objects), checker),
        Err(error) => vec![Item::Problem(Problem {
            line: line_at(error.offset),
            cause: explain(text, error),
        })],
    }
}

fn explain(text: &[u8], error: assay_engine::json::ParseError) -> String {
    match std::str::from_utf8(text) {
        Err(_) => "not UTF-8 text; save the file as UTF-8".into(),
        Ok(text) if !text.trim_start().starts_with(['{', '[']) => {
            format!("{error}. {}", crate::formats::KNOWN)
        }
        Ok(_) => error.to_string(),
    }
}
