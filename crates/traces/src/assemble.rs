//! From the pieces that readers find to whole traces, each fed to the checker as soon as it can be.

use assay_engine::json::{Json, Text};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    Checker, Event, Problem,
    formats::{self, Lines, Piece, native, spans},
    pairing::Pairing,
};

const MAX_PROBLEMS: usize = 1000;

#[allow(clippy::large_enum_variant, reason = "nearly every item is a piece")]
pub(crate) enum Item<R> {
    /// A trace that is complete in itself, already checked.
    Report(R),
    /// A part of a trace that may go on in later lines.
    Piece(usize, Piece),
    Problem(Problem),
}

/// Reads one JSON value, and checks the traces that it holds whole.
pub(crate) fn digest<C: Checker>(value: &Json, lines: &Lines, checker: &C) -> Vec<Item<C::Report>> {
    let line = lines.of(value);
    let Some((name, parts)) = formats::conversation(value) else {
        return pieces(value, lines);
    };
    if formats::is_batch(value) {
        return parts
            .into_iter()
            .flat_map(|part| pieces(part, lines))
            .collect();
    }
    let mut assembler = Assembler::new(checker);
    assembler.own = Some((name, line));
    match value.as_array() {
        // A list may hold many conversations, and those are worth spreading over the cores.
        Some(items)
            if items
                .iter()
                .any(|item| formats::conversation(item).is_some()) =>
        {
            assembler.add(
                items
                    .par_iter()
                    .flat_map_iter(|item| digest(item, lines, checker))
                    .collect::<Vec<_>>(),
            );
        }
        _ => assembler.add(parts.into_iter().flat_map(|part| pieces(part, lines))),
    }
    let (reports, problems) = assembler.finish();
    reports
        .into_iter()
        .map(Item::Report)
        .chain(problems.into_iter().map(Item::Problem))
        .collect()
}

fn pieces<R>(value: &Json, lines: &Lines) -> Vec<Item<R>> {
    let (mut items, line) = (Vec::new(), lines.of(value));
    if let Err(cause) = formats::read(value, lines, &mut |piece| {
        items.push(Item::Piece(line, piece))
    }) {
        items.push(Item::Problem(Problem { line, cause }));
    }
    items
}

struct Open<T> {
    /// Its place among the reports.
    order: usize,
    pairing: Pairing,
    unfed: Vec<Event>,
    trace: T,
}

pub(crate) struct Assembler<'c, C: Checker> {
    pub(crate) checker: &'c C,
    /// The name and line of the conversation that encloses the pieces, if one does.
    own: Option<(Option<Text>, usize)>,
    open: Vec<Open<C::Trace>>,
    positions: HashMap<Option<Text>, usize>,
    spans: Vec<spans::Span>,
    reports: Vec<Option<C::Report>>,
    problems: Vec<Problem>,
    unlisted_problems: usize,
}

impl<'c, C: Checker> Assembler<'c, C> {
    pub(crate) fn new(checker: &'c C) -> Self {
        let (open, positions, spans, reports, problems) = Default::default();
        Assembler {
            checker,
            own: None,
            open,
            positions,
            spans,
            reports,
            problems,
            unlisted_problems: 0,
        }
    }

    pub(crate) fn add(&mut self, items: impl IntoIterator<Item = Item<C::Report>>) {
        let mut fed = Vec::new();
        for item in items {
            match item {
                Item::Report(report) => self.reports.push(Some(report)),
                Item::Problem(problem) => self.report(problem),
                Item::Piece(line, piece) => fed.extend(self.place(line, piece)),
            }
        }
        let checker = self.checker;
        let feed = |open: &mut Open<C::Trace>| {
            std::mem::take(&mut open.unfed)
                .into_iter()
                .for_each(|event| checker.feed(&mut open.trace, event))
        };
        // Traces that this batch did not reach are mostly long finished, and lie before those it did.
        match self
            .open
            .get_mut(fed.into_iter().min().unwrap_or(usize::MAX)..)
        {
            Some([only]) => feed(only),
            Some(several) => several.par_iter_mut().for_each(feed),
            None => {}
        }
    }

    fn report(&mut self, problem: Problem) {
        match self.problems.len() < MAX_PROBLEMS {
            true => self.problems.push(problem),
            false => self.unlisted_problems += 1,
        }
    }

    /// Gives the position of the trace that got something to be fed.
    fn place(&mut self, line: usize, piece: Piece) -> Option<usize> {
        let name = match piece {
            Piece::Span(span) => {
                self.spans.push(span);
                return None;
            }
            Piece::NewSession => return self.positions.remove(&None).and(None),
            Piece::Native(ref name, _) => name.clone(),
            Piece::Fragment(_) => None,
        };
        let position = self.position(name, line);
        let Open { pairing, unfed, .. } = self.open.get_mut(position)?;
        let emit = &mut |event| unfed.push(event);
        match piece {
            Piece::Fragment(step) => pairing.push(step, emit),
            Piece::Native(_, native::Line::Finished(recorded, outcome)) => {
                pairing.finished(recorded, outcome, emit)
            }
            Piece::Native(_, native::Line::Began(id, recorded)) => {
                pairing.begin(id, recorded, emit)
            }
            Piece::Native(_, native::Line::Ended(id, outcome))
                if !pairing.end_native(&id, outcome.clone(), emit) =>
            {
                self.report(Problem {
                    line,
                    cause: format!("no running call has the id {id}"),
                });
            }
            _ => {}
        }
        Some(position)
    }

    fn position(&mut self, name: Option<Text>, line: usize) -> usize {
        *self.positions.entry(name.clone()).or_insert_with(|| {
            let (own_name, own_line) = self
                .own
                .clone()
                .filter(|_| self.open.is_empty())
                .unwrap_or((None, line));
            let trace = self.checker.open(name.or(own_name), own_line);
            self.open.push(Open {
                order: self.reports.len(),
                pairing: Pairing::default(),
                unfed: Vec::new(),
                trace,
            });
            self.reports.push(None);
            self.open.len() - 1
        })
    }

    pub(crate) fn finish(mut self) -> (Vec<C::Report>, Vec<Problem>) {
        for (name, line, events) in spans::traces(std::mem::take(&mut self.spans)) {
            let position = self.position(Some(name), line);
            if let Some(open) = self.open.get_mut(position) {
                open.unfed.extend(events);
            }
        }
        let checker = self.checker;
        let close = |mut open: Open<C::Trace>| {
            open.pairing.finish(&mut |event| open.unfed.push(event));
            open.unfed
                .into_iter()
                .for_each(|event| checker.feed(&mut open.trace, event));
            (open.order, checker.close(open.trace))
        };
        let closed: Vec<_> = if self.open.len() > 1 {
            self.open.into_par_iter().map(close).collect()
        } else {
            self.open.into_iter().map(close).collect()
        };
        for (order, report) in closed {
            if let Some(slot) = self.reports.get_mut(order) {
                *slot = Some(report);
            }
        }
        if let Some(last) = self
            .problems
            .last_mut()
            .filter(|_| self.unlisted_problems > 0)
        {
            last.cause += &format!(
                " (and {} later lines cannot be read)",
                self.unlisted_problems
            );
        }
        (self.reports.into_iter().flatten().collect(), self.problems)
    }
}
