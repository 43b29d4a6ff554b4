//! The work on one JSON value that needs no other value, and so can be done on any core.
//!
//! A value that is a whole conversation is checked here, and only its report is kept. Any other
//! value is cut into pieces, which the file's [`Assembler`] puts in order.

use assay_engine::json::Json;
use rayon::prelude::*;

use crate::{
    Checker, Problem,
    assemble::{Assembler, Item, TraceStart},
    formats::{self, LineNumbers},
};

/// Reads one JSON value, and checks the traces that it holds whole.
pub(crate) fn digest<C: Checker>(
    value: &Json,
    lines: &LineNumbers,
    checker: &C,
) -> Vec<Item<C::Report>> {
    let Some(container) = formats::container(value) else {
        return pieces(value, lines);
    };
    let pieces_of_parts = container.parts.iter().flat_map(|part| pieces(part, lines));
    if formats::is_batch(value) {
        return pieces_of_parts.collect();
    }

    let start = TraceStart {
        name: container.name,
        line: lines.of(value),
    };
    let mut assembler = Assembler::within(start, checker);
    if let Some(list) = value.as_array()
        && list.iter().any(|item| formats::container(item).is_some())
    {
        // A list may hold many conversations, and those are worth spreading over the cores.
        let items: Vec<_> = list
            .par_iter()
            .flat_map_iter(|item| digest(item, lines, checker))
            .collect();
        assembler.add(items);
    } else {
        assembler.add(pieces_of_parts);
    }

    let (reports, problems) = assembler.finish();
    let reports = reports.into_iter().map(Item::Report);
    let problems = problems.into_iter().map(Item::Problem);
    reports.chain(problems).collect()
}

/// The pieces of one message or span, followed by what is wrong with it, if anything is.
fn pieces<R>(value: &Json, lines: &LineNumbers) -> Vec<Item<R>> {
    let line = lines.of(value);
    let mut items = Vec::new();
    let mut emit = |piece| items.push(Item::Piece { line, piece });
    if let Err(cause) = formats::read(value, lines, &mut emit) {
        items.push(Item::Problem(Problem { line, cause }));
    }
    items
}
