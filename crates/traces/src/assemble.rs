//! Sorting the pieces that readers find into traces.
//!
//! A file may interleave many traces and be larger than memory, so each trace is fed to the checker
//! after every batch of pieces. Only spans wait for the end, since they come in no order.

use std::mem;

use assay_engine::json::Text;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{
    Checker, Problem,
    formats::{Link, NativeLine, Piece},
    fragment::Placed,
    links::Links,
    pairing::Pairing,
    problems::Problems,
    timeline::{self, Spans},
    transcript::{Repeats, Transcript},
};

/// What was made of a value of the input.
#[allow(clippy::large_enum_variant, reason = "nearly every item is a piece")]
pub(crate) enum Item<R> {
    /// A trace that is complete in itself, already checked. It takes the place of an earlier one that
    /// is only a beginning of it. `prefixes` has a hash of each beginning, and last of the whole.
    Report { report: R, prefixes: Vec<u64> },
    /// Messages that may go on with an earlier trace, or repeat some of it.
    Passage(Passage),
    /// A part of a trace that may go on in later lines.
    Piece(Piece),
}

impl<R> Item<R> {
    /// How many steps a graph had made, if this is its state.
    pub(crate) fn step(&self) -> Option<i64> {
        match self {
            Item::Passage(Passage {
                link: Link::Thread { step, .. },
                ..
            }) => *step,
            _ => None,
        }
    }
}

/// The pieces of one value that holds several messages.
pub(crate) struct Passage {
    pub(crate) start: TraceStart,
    pub(crate) link: Link,
    pub(crate) pieces: Vec<Piece>,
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
    transcript: Transcript,
    /// The latest step of a graph's state that it has been given.
    step: Option<i64>,
    checked: C::Trace,
}

impl<C: Checker> PartialTrace<C> {
    fn feed(&mut self, checker: &C) {
        while let Some(event) = self.transcript.pairing.events.pop() {
            checker.feed(&mut self.checked, event);
        }
    }

    fn close(mut self, checker: &C) -> C::Report {
        self.transcript.finish();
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
    links: Links,
    spans: Spans,
    /// In the order in which the traces start. `None` keeps the place of a partial trace, or of one
    /// that a later line has repeated.
    reports: Vec<Option<C::Report>>,
    /// The index in `reports` of each whole conversation, by the last of its prefixes.
    whole_conversations: HashMap<u64, usize>,
    problems: Problems,
    /// These are problems only if the file has no messages, or no updates of a graph.
    progress: Problems,
    bare_updates: Problems,
    has_updates: bool,
}

impl<'c, C: Checker> Assembler<'c, C> {
    /// An assembler for a file.
    pub(crate) fn new(checker: &'c C) -> Self {
        Assembler {
            checker,
            enclosing: None,
            traces: Vec::new(),
            indices: HashMap::default(),
            links: Links::default(),
            spans: Spans::default(),
            reports: Vec::new(),
            whole_conversations: HashMap::default(),
            problems: Problems::default(),
            progress: Problems::default(),
            bare_updates: Problems::default(),
            has_updates: false,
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
            let reached = match item {
                Item::Report { report, prefixes } => {
                    self.add_report(report, &prefixes);
                    None
                }
                Item::Passage(passage) => self.add_passage(passage),
                Item::Piece(piece) => self.add_piece(piece),
            };
            first_reached = first_reached.min(reached.unwrap_or(usize::MAX));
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
        if self.reports.is_empty() {
            self.problems.absorb(mem::take(&mut self.progress));
        }
        if !self.has_updates {
            self.problems.absorb(mem::take(&mut self.bare_updates));
        }
        self.add_traces_of_spans();
        self.close_traces();
        let reports = self.reports.into_iter().flatten().collect();
        (reports, self.problems.into_list())
    }

    fn add_report(&mut self, report: C::Report, prefixes: &[u64]) {
        if let Some((whole, beginnings)) = prefixes.split_last() {
            let mut beginnings = beginnings.iter().rev();
            let repeated = beginnings.find_map(|prefix| self.whole_conversations.remove(prefix));
            if let Some(place) = repeated.and_then(|index| self.reports.get_mut(index)) {
                *place = None;
            }
            self.whole_conversations.insert(*whole, self.reports.len());
        }
        self.reports.push(Some(report));
    }

    /// Gives the index of the trace that the piece went to, if it went to one.
    fn add_piece(&mut self, piece: Piece) -> Option<usize> {
        match piece {
            Piece::Fragment {
                conversation,
                placed,
            } => {
                let index = self.find_or_start(conversation, placed.line);
                let transcript = &mut self.traces.get_mut(index)?.transcript;
                transcript.push(placed, &mut self.problems);
                return Some(index);
            }
            Piece::Native {
                conversation,
                line,
                content,
            } => {
                let index = self.find_or_start(conversation, line);
                let pairing = &mut self.traces.get_mut(index)?.transcript.pairing;
                if let Err(cause) = add_native_line(pairing, content) {
                    self.problems.add(Problem { line, cause });
                }
                return Some(index);
            }
            Piece::Span(span) => {
                let line = span.line;
                if let Err(cause) = self.spans.add(*span) {
                    self.problems.add(Problem { line, cause });
                }
            }
            Piece::NewSession => {
                self.indices.remove(&None);
            }
            Piece::Problem(problem) => self.problems.add(problem),
            Piece::Progress(problem) => self.progress.add(problem),
            Piece::BareUpdate(problem) => self.bare_updates.add(problem),
        }
        None
    }

    /// Gives the index of the trace that the passage went to, if it went to one.
    fn add_passage(&mut self, passage: Passage) -> Option<usize> {
        let Passage {
            start,
            link,
            pieces,
        } = passage;
        let mut fragments = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Fragment { placed, .. } => fragments.push(placed),
                // Among the messages of a list there are no updates of a graph.
                Piece::Progress(problem) | Piece::BareUpdate(problem) => self.problems.add(problem),
                other => drop(self.add_piece(other)),
            }
        }
        if matches!(link, Link::Update) {
            if fragments.is_empty() {
                return None;
            }
            self.has_updates = true;
        }
        // A request or a response has an id of its own, which is not that of its conversation.
        let shared_name = start.name.clone().filter(|_| matches!(link, Link::Whole));
        let line = start.line;
        let (index, repeats) = self.find_for(&link, start, shared_name.as_ref(), &fragments);
        self.indices.insert(None, index);

        let trace = self.traces.get_mut(index)?;
        let latest_before = trace.transcript.latest;
        trace
            .transcript
            .extend(fragments, repeats, &mut self.problems);
        let mut ids = None;
        match &link {
            Link::Exchange(own) | Link::Streamed(own) => ids = Some(own),
            Link::Thread {
                step: step @ Some(_),
                ..
            } => {
                if *step < trace.step && trace.transcript.latest != latest_before {
                    let cause = "this state is older than the one before it, and has messages that \
                        that one lacks; put the oldest state first";
                    self.problems.add(Problem {
                        line,
                        cause: cause.into(),
                    });
                }
                trace.step = trace.step.max(*step);
            }
            _ => {}
        }
        self.links
            .note(index, shared_name.as_ref(), trace.transcript.latest, ids);
        Some(index)
    }

    /// The trace that a passage belongs to, and what of that trace it may repeat.
    fn find_for(
        &mut self,
        link: &Link,
        start: TraceStart,
        shared_name: Option<&Text>,
        fragments: &[Placed],
    ) -> (usize, Repeats) {
        let line = start.line;
        let ids = match link {
            Link::Update => return (self.find_or_start(None, line), Repeats::KnownMessages),
            Link::Stored(name) => {
                return (
                    self.find_or_start(Some(name.clone()), line),
                    Repeats::Nothing,
                );
            }
            Link::Thread { name, .. } => {
                return (
                    self.find_or_start(Some(name.clone()), line),
                    Repeats::Anything,
                );
            }
            Link::Exchange(ids) | Link::Streamed(ids) => Some(ids),
            Link::Whole => None,
        };
        if let Link::Streamed(ids) = link
            && let Some(index) = ids.own.as_ref().and_then(|id| self.links.with_response(id))
        {
            return (index, Repeats::KnownMessages);
        }
        if let Some(previous) = ids.and_then(|ids| ids.previous.as_ref()) {
            if let Some(index) = self.links.with_response(previous) {
                return (index, Repeats::Nothing);
            }
            let cause = format!(
                "this goes on from the response `{previous}`, which is not earlier in this file"
            );
            self.problems.add(Problem { line, cause });
        }
        let knows = |index: usize, beginning: &[Placed], marks: &[Option<u64>]| {
            let trace = self.traces.get(index);
            trace.is_some_and(|trace| trace.transcript.knows_the_calls(beginning, marks))
        };
        match self.links.continued_by(shared_name, fragments, knows) {
            Some(index) => (index, Repeats::Anything),
            None => (self.start(start.name, line), Repeats::Nothing),
        }
    }

    /// The index of the trace with this name, which starts at `line` if it is new.
    fn find_or_start(&mut self, name: Option<Text>, line: usize) -> usize {
        if let Some(&index) = self.indices.get(&name) {
            return index;
        }
        self.indices.insert(name.clone(), self.traces.len());
        self.start(name, line)
    }

    fn start(&mut self, name: Option<Text>, line: usize) -> usize {
        let checked = match self.enclosing.take() {
            Some(enclosing) => self.checker.open(name.or(enclosing.name), enclosing.line),
            None => self.checker.open(name, line),
        };
        self.traces.push(PartialTrace {
            report_index: self.reports.len(),
            transcript: Transcript::default(),
            step: None,
            checked,
        });
        self.reports.push(None);
        self.traces.len() - 1
    }

    fn add_traces_of_spans(&mut self) {
        for timeline in timeline::timelines(mem::take(&mut self.spans), &mut self.problems) {
            // Its events number their calls from the start, so it cannot join a trace that has some.
            let index = self.start(Some(timeline.name), timeline.line);
            if let Some(trace) = self.traces.get_mut(index) {
                for event in timeline.events {
                    trace.transcript.pairing.events.push(event);
                }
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

fn add_native_line(pairing: &mut Pairing, line: NativeLine) -> Result<(), String> {
    match line {
        NativeLine::Finished(recorded, outcome) => pairing.begin_and_end(recorded, outcome),
        NativeLine::Refused(recorded) => pairing.begin_native(None, recorded),
        NativeLine::Began(id, recorded) => pairing.begin_native(Some(id), recorded),
        NativeLine::Ended(id, outcome) => {
            if !pairing.end_native(&id, outcome) {
                return Err(format!("no running call has the id {id}"));
            }
        }
        NativeLine::Nothing => {}
    }
    Ok(())
}
