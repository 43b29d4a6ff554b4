//! Sorting the pieces that readers find into traces.
//!
//! A file may interleave many traces and be larger than memory, so each trace is fed to the checker
//! after every batch of pieces. Only spans wait for the end, since they come in no order.

use std::mem;

use assay_engine::json::Text;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    Checker, Event, Problem,
    formats::{NativeLine, Piece},
    pairing::Pairing,
    timeline::{self, Span},
};

/// Problems beyond this many are only counted.
const MAX_PROBLEMS: usize = 1000;

/// What was made of a value of the input.
#[allow(clippy::large_enum_variant, reason = "nearly every item is a piece")]
pub(crate) enum Item<R> {
    /// A trace that is complete in itself, already checked.
    Report(R),
    /// A part of a trace that may go on in later lines.
    Piece { line: usize, piece: Piece },
    /// A value that could not be read.
    Problem(Problem),
}

/// What a trace is called, and where it starts.
pub(crate) struct TraceStart {
    pub(crate) name: Option<Text>,
    pub(crate) line: usize,
}

/// A trace that later pieces may add to.
struct PartialTrace<C: Checker> {
    /// Its place among the reports.
    report_index: usize,
    pairing: Pairing,
    /// The events that the checker has yet to see.
    unfed: Vec<Event>,
    checked: C::Trace,
}

impl<C: Checker> PartialTrace<C> {
    fn feed(&mut self, checker: &C) {
        for event in mem::take(&mut self.unfed) {
            checker.feed(&mut self.checked, event);
        }
    }

    fn close(mut self, checker: &C) -> C::Report {
        self.pairing.finish(&mut |event| self.unfed.push(event));
        self.feed(checker);
        checker.close(self.checked)
    }
}

/// Takes items in the order of the input, and gives a report for each trace among them.
pub(crate) struct Assembler<'c, C: Checker> {
    checker: &'c C,
    /// The conversation that encloses the pieces. The first trace takes it over.
    enclosing: Option<TraceStart>,
    traces: Vec<PartialTrace<C>>,
    /// The index in `traces` for each name. Pieces that name no trace go to the one under `None`.
    indices: HashMap<Option<Text>, usize>,
    spans: Vec<Span>,
    /// In the order in which the traces start. `None` keeps the place of a partial trace.
    reports: Vec<Option<C::Report>>,
    problems: Vec<Problem>,
    unlisted_problems: usize,
}

impl<'c, C: Checker> Assembler<'c, C> {
    /// An assembler for a file.
    pub(crate) fn new(checker: &'c C) -> Self {
        Assembler {
            checker,
            enclosing: None,
            traces: Vec::new(),
            indices: HashMap::default(),
            spans: Vec::new(),
            reports: Vec::new(),
            problems: Vec::new(),
            unlisted_problems: 0,
        }
    }

    /// An assembler for the parts of one conversation.
    pub(crate) fn within(conversation: TraceStart, checker: &'c C) -> Self {
        Assembler {
            enclosing: Some(conversation),
            ..Assembler::new(checker)
        }
    }

    /// Takes the next batch of items, and feeds the checker what they add to each trace.
    pub(crate) fn add(&mut self, items: impl IntoIterator<Item = Item<C::Report>>) {
        let mut first_reached = usize::MAX;
        for item in items {
            match item {
                Item::Report(report) => self.reports.push(Some(report)),
                Item::Problem(problem) => self.add_problem(problem),
                Item::Piece { line, piece } => {
                    if let Some(index) = self.add_piece(line, piece) {
                        first_reached = first_reached.min(index);
                    }
                }
            }
        }
        // Most traces that this batch did not reach are long finished, and lie before those it did.
        let checker = self.checker;
        match self.traces.get_mut(first_reached..) {
            Some([only]) => only.feed(checker),
            Some(several) => several.par_iter_mut().for_each(|trace| trace.feed(checker)),
            None => {}
        }
    }

    /// Ends every trace. The reports come in the order in which the traces start.
    pub(crate) fn finish(mut self) -> (Vec<C::Report>, Vec<Problem>) {
        self.add_traces_of_spans();
        self.close_traces();
        let unlisted = self.unlisted_problems;
        if unlisted > 0
            && let Some(last) = self.problems.last_mut()
        {
            last.cause += &format!(" (and {unlisted} later lines cannot be read)");
        }
        (self.reports.into_iter().flatten().collect(), self.problems)
    }

    fn add_problem(&mut self, problem: Problem) {
        if self.problems.len() < MAX_PROBLEMS {
            self.problems.push(problem);
        } else {
            self.unlisted_problems += 1;
        }
    }

    /// Gives the index of the trace that the piece went to, if it went to one.
    fn add_piece(&mut self, line: usize, piece: Piece) -> Option<usize> {
        match piece {
            Piece::Fragment(fragment) => {
                let index = self.find_or_start(None, line);
                let PartialTrace { pairing, unfed, .. } = self.traces.get_mut(index)?;
                pairing.push(fragment, &mut |event| unfed.push(event));
                Some(index)
            }
            Piece::Native {
                conversation,
                content,
            } => {
                let index = self.find_or_start(conversation, line);
                if let Err(cause) = add_native_line(self.traces.get_mut(index)?, content) {
                    self.add_problem(Problem { line, cause });
                }
                Some(index)
            }
            Piece::Span(span) => {
                self.spans.push(span);
                None
            }
            Piece::NewSession => {
                self.indices.remove(&None);
                None
            }
        }
    }

    /// The index of the trace with this name, which starts at `line` if it is new.
    fn find_or_start(&mut self, name: Option<Text>, line: usize) -> usize {
        if let Some(&index) = self.indices.get(&name) {
            return index;
        }
        let index = self.traces.len();
        self.indices.insert(name.clone(), index);
        let checked = match self.enclosing.take() {
            Some(enclosing) => self.checker.open(name.or(enclosing.name), enclosing.line),
            None => self.checker.open(name, line),
        };
        self.traces.push(PartialTrace {
            report_index: self.reports.len(),
            pairing: Pairing::default(),
            unfed: Vec::new(),
            checked,
        });
        self.reports.push(None);
        index
    }

    fn add_traces_of_spans(&mut self) {
        for timeline in timeline::group(mem::take(&mut self.spans)) {
            let index = self.find_or_start(Some(timeline.name), timeline.line);
            if let Some(trace) = self.traces.get_mut(index) {
                trace.unfed.extend(timeline::events(timeline.calls));
            }
        }
    }

    fn close_traces(&mut self) {
        let checker = self.checker;
        let traces = mem::take(&mut self.traces);
        let close = |trace: PartialTrace<C>| (trace.report_index, trace.close(checker));
        let closed: Vec<_> = if traces.len() > 1 {
            traces.into_par_iter().map(close).collect()
        } else {
            traces.into_iter().map(close).collect()
        };
        for (index, report) in closed {
            if let Some(place) = self.reports.get_mut(index) {
                *place = Some(report);
            }
        }
    }
}

fn add_native_line<C: Checker>(
    trace: &mut PartialTrace<C>,
    line: NativeLine,
) -> Result<(), String> {
    let PartialTrace { pairing, unfed, .. } = trace;
    let emit = &mut |event| unfed.push(event);
    match line {
        NativeLine::Finished(recorded, outcome) => pairing.begin_and_end(recorded, outcome, emit),
        NativeLine::Refused(recorded) => pairing.begin(None, recorded, emit),
        NativeLine::Began(id, recorded) => pairing.begin(Some(id), recorded, emit),
        NativeLine::Ended(id, outcome) => {
            if !pairing.end_native(&id, outcome, emit) {
                return Err(format!("no running call has the id {id}"));
            }
        }
    }
    Ok(())
}
