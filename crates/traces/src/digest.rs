//! The work on one JSON value that needs no other value, and so can be done on any core.
//!
//! A value that is a whole conversation is checked here, and only its report is kept. Any other
//! value is cut into pieces, which the file's [`Assembler`] puts in order.

use assay_engine::{Entry, json::Json};
use rayon::prelude::*;

use crate::{
    Checker,
    agents::{Agent, claude},
    assemble::{Assembler, Item, Passage, TraceStart},
    formats::{self, LineNumbers, Link, Piece},
    fragment::Fragment,
    repeats::{self, Prefixes},
};

/// Reads one JSON value, and checks the traces that it holds whole.
pub(crate) fn digest<C: Checker>(
    value: &Json,
    lines: &LineNumbers,
    checker: &C,
) -> Vec<Item<C::Report>> {
    if let Some(agent) = Agent::of(value) {
        return vec![Item::OfAgent(agent, value.clone(), lines.of(value))];
    }
    let Some(container) = formats::container(value) else {
        let mut pieces = formats::read(value, lines);
        if matches!(pieces.as_slice(), [Piece::Problem(_)])
            && claude::may_be_aside(value)
            && let Some(Piece::Problem(problem)) = pieces.pop()
        {
            pieces.push(Piece::Progress(problem));
        }
        return items(pieces);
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
        if items.iter().all(|item| graph_step(item).is_some()) {
            items.sort_by_key(graph_step);
        }
        return check_whole(start, items, Prefixes::default(), checker);
    }

    let mut pieces = formats::read_all(&container, start.line, lines);
    if let Ok(Some(context)) = Entry::parse_context(value) {
        for call in pieces.iter_mut().filter_map(Piece::call_mut) {
            call.context.get_or_insert_with(|| context.clone());
        }
    }
    if formats::is_batch(value) {
        return items(pieces);
    }
    // Where messages have ids, a later line may go on with them and leave out the start.
    let may_go_on = pieces.iter().any(has_message_id) && !pieces.iter().any(names_conversation);
    if may_go_on || !matches!(container.link, Link::Whole) {
        return passage(start, container.link, pieces);
    }
    let prefixes = prefixes(&start, value.get("model").is_some(), &pieces);
    check_whole(start, items(pieces), prefixes, checker)
}

fn passage<R>(start: TraceStart, link: Link, pieces: Vec<Piece>) -> Vec<Item<R>> {
    let mut items = Vec::new();
    let mut fragments = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Fragment { placed, .. } => fragments.push(placed),
            // Such lines stand between the values of a stream, and never among messages.
            Piece::Progress(problem) | Piece::BareUpdate(problem) => {
                items.push(Item::Piece(Piece::Problem(problem)));
            }
            other => items.push(Item::Piece(other)),
        }
    }
    items.push(Item::Passage(Passage {
        start,
        link,
        fragments,
    }));
    items
}

/// How many steps a graph had made, if this is its state.
fn graph_step<R>(item: &Item<R>) -> Option<i64> {
    match item {
        Item::Passage(Passage {
            link: Link::Thread { step, .. },
            ..
        }) => *step,
        _ => None,
    }
}

fn items<R>(pieces: Vec<Piece>) -> Vec<Item<R>> {
    pieces.into_iter().map(Item::Piece).collect()
}

fn check_whole<C: Checker>(
    start: TraceStart,
    items: Vec<Item<C::Report>>,
    mut prefixes: Prefixes,
    checker: &C,
) -> Vec<Item<C::Report>> {
    let mut assembler = Assembler::new(checker, Some(start));
    assembler.add(items);
    let (reports, problems) = assembler.finish();
    if reports.len() != 1 {
        prefixes = Prefixes::default();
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

fn names_conversation(piece: &Piece) -> bool {
    matches!(
        piece,
        Piece::Fragment {
            conversation: Some(_),
            ..
        }
    )
}

/// Only a plain list of messages has any, since the hashes cover nothing else.
fn prefixes(start: &TraceStart, is_request: bool, pieces: &[Piece]) -> Prefixes {
    let mut fragments = Vec::with_capacity(pieces.len());
    for piece in pieces {
        let Piece::Fragment {
            placed,
            conversation: None,
        } = piece
        else {
            return Prefixes::default();
        };
        if matches!(placed.fragment, Fragment::Delta(_) | Fragment::Rpc(_)) {
            return Prefixes::default();
        }
        fragments.push(&placed.fragment);
    }
    repeats::prefixes(start.name.as_deref(), is_request, fragments.into_iter())
}
