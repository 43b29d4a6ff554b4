//! The work on one JSON value that needs no other value, and so can be done on any core.
//!
//! A value that is a whole conversation is checked here, and only its report is kept. Any other
//! value is cut into pieces, which the file's [`Assembler`] puts in order.

use assay_engine::json::Json;
use rayon::prelude::*;

use crate::{
    Checker,
    assemble::{Assembler, Item, Passage, TraceStart},
    formats::{self, LineNumbers, Link, Piece},
    fragment::Fragment,
    repeats,
};

/// Reads one JSON value, and checks the traces that it holds whole.
pub(crate) fn digest<C: Checker>(
    value: &Json,
    lines: &LineNumbers,
    checker: &C,
) -> Vec<Item<C::Report>> {
    let Some(container) = formats::container(value) else {
        return items(formats::read(value, lines));
    };
    let start = TraceStart {
        name: container.name.clone(),
        line: lines.of(value),
    };
    if formats::is_list_of_lines(value) {
        // A list may hold many conversations, and those are worth spreading over the cores.
        let list = value.as_array().unwrap_or_default().par_iter();
        let mut items: Vec<_> = list
            .flat_map_iter(|item| digest(item, lines, checker))
            .collect();
        // LangGraph lists the states of a thread with the newest first.
        if items.iter().all(|item| item.step().is_some()) {
            items.sort_by_key(Item::step);
        }
        return check_whole(start, items, Vec::new(), checker);
    }

    let pieces = formats::read_all(&container, start.line, lines);
    if formats::is_batch(value) {
        return items(pieces);
    }
    // Where messages have ids, a later line may go on with them and leave out the start.
    if !matches!(container.link, Link::Whole) || pieces.iter().any(has_message_id) {
        let link = container.link;
        return vec![Item::Passage(Passage {
            start,
            link,
            pieces,
        })];
    }
    let prefixes = prefixes(&start, &pieces);
    check_whole(start, items(pieces), prefixes, checker)
}

fn items<R>(pieces: Vec<Piece>) -> Vec<Item<R>> {
    pieces.into_iter().map(Item::Piece).collect()
}

fn check_whole<C: Checker>(
    start: TraceStart,
    items: Vec<Item<C::Report>>,
    mut prefixes: Vec<u64>,
    checker: &C,
) -> Vec<Item<C::Report>> {
    let mut assembler = Assembler::within(start, checker);
    assembler.add(items);
    let (reports, problems) = assembler.finish();
    if reports.len() != 1 {
        prefixes.clear();
    }
    let mut items = Vec::new();
    for report in reports {
        let prefixes = std::mem::take(&mut prefixes);
        items.push(Item::Report { report, prefixes });
    }
    items.extend(problems.into_iter().map(Piece::Problem).map(Item::Piece));
    items
}

fn has_message_id(piece: &Piece) -> bool {
    matches!(piece, Piece::Fragment { placed, .. } if placed.message_id.is_some())
}

/// Empty for a conversation that no other can be said to repeat: one in which nobody speaks may
/// start like another by chance.
fn prefixes(start: &TraceStart, pieces: &[Piece]) -> Vec<u64> {
    let mut fragments = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Fragment { placed, .. } => fragments.push(&placed.fragment),
            _ => return Vec::new(),
        }
    }
    let is_speech = |fragment: &&Fragment| matches!(fragment, Fragment::Message(_));
    let is_streamed =
        |fragment: &&Fragment| matches!(fragment, Fragment::Delta(_) | Fragment::Rpc(_));
    if !fragments.iter().any(is_speech) || fragments.iter().any(is_streamed) {
        return Vec::new();
    }
    repeats::prefixes(start.name.as_deref(), fragments.into_iter())
}
