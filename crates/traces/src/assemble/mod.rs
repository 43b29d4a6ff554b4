//! Sorting the pieces that readers find into traces.
//!
//! A file may interleave many traces and be larger than memory, so each trace is fed to the checker
//! after every batch of pieces. Only spans and the sessions of coding agents wait for the end,
//! since they come in no order.

mod passages;
mod traces;

use assay_engine::json::{Json, Text};
use foldhash::HashMap;
pub(crate) use passages::Passage;
use passages::Passages;
pub(crate) use traces::TraceStart;
use traces::Traces;

use crate::{
    Checker, Problem,
    agents::{Agent, Sessions},
    formats::{NativeLine, Piece},
    pairing::Pairing,
    problems::Problems,
    repeats::Prefixes,
    timeline::{self, Spans},
};

/// What was made of a value of the input.
#[allow(clippy::large_enum_variant, reason = "nearly every item is a piece")]
pub(crate) enum Item<R> {
    /// A trace that is complete in itself, already checked. It takes the place of an earlier one that
    /// is only a beginning of it.
    Report { report: R, prefixes: Prefixes },
    /// Messages that may go on with an earlier trace, or repeat some of it.
    Passage(Passage),
    /// A part of a trace that may go on in later lines.
    Piece(Piece),
    /// A line of a coding agent's transcript, with its number.
    OfAgent(Agent, Json, usize),
}

/// Takes items in the order of the input, and gives a report for each trace among them.
pub(crate) struct Assembler<'c, C: Checker> {
    traces: Traces<'c, C>,
    passages: Passages,
    spans: Spans,
    sessions: Sessions,
    /// The index of each checked trace that a later one may replace, by its hash.
    replaceable: HashMap<u64, usize>,
    /// The line of each streamed call whose item has not come yet, by the id of that item.
    announced: HashMap<Text, usize>,
    problems: Problems,
    /// These are problems only if the file has no messages.
    progress: Problems,
    /// These are problems only if the file has no other updates of a graph.
    bare_updates: Problems,
}

impl<'c, C: Checker> Assembler<'c, C> {
    /// An assembler for a file, or for the parts of the conversation that is `enclosing` them.
    pub(crate) fn new(checker: &'c C, enclosing: Option<TraceStart>) -> Self {
        Assembler {
            traces: Traces::new(checker, enclosing),
            passages: Passages::default(),
            spans: Spans::default(),
            sessions: Sessions::default(),
            replaceable: HashMap::default(),
            announced: HashMap::default(),
            problems: Problems::default(),
            progress: Problems::default(),
            bare_updates: Problems::default(),
        }
    }

    /// Takes the next batch of items, and feeds the checker what they add to each trace.
    pub(crate) fn add(&mut self, items: impl IntoIterator<Item = Item<C::Report>>) {
        for item in items {
            match item {
                Item::Report { report, prefixes } => self.add_report(report, &prefixes),
                Item::Passage(passage) => {
                    for placed in &passage.fragments {
                        if let Some(id) = &placed.message_id {
                            self.announced.remove(id);
                        }
                    }
                    self.passages
                        .add(passage, &mut self.traces, &mut self.problems);
                }
                Item::Piece(piece) => self.add_piece(piece),
                Item::OfAgent(agent, value, line) => {
                    if let Err(cause) = self.sessions.add(agent, &value, line) {
                        self.problems.add(Problem { line, cause });
                    }
                }
            }
        }
        self.traces.feed();
    }

    /// Says that the next items are from the file of a subagent, which has this name.
    pub(crate) fn enter_subagent(&mut self, file: String) {
        self.sessions.enter_subagent();
        self.problems.other_file = Some(file);
    }

    /// Ends every trace. The reports come in the order in which the traces start.
    pub(crate) fn finish(mut self) -> (Vec<C::Report>, Vec<Problem>) {
        self.problems.other_file = None;
        let sessions = self.sessions.timelines();
        if self.traces.is_empty() && sessions.is_empty() {
            self.problems.absorb(self.progress);
        }
        if !self.passages.has_updates {
            self.problems.absorb(self.bare_updates);
        }
        for line in self.announced.into_values() {
            let cause = "the stream lacks the `response.output_item.done` of this call".into();
            self.problems.add(Problem { line, cause });
        }
        let of_spans = timeline::timelines(self.spans, &mut self.problems);
        for timeline in of_spans.into_iter().chain(sessions) {
            // Its events number their calls from the start, so it cannot join a trace that has some.
            let index = self.traces.start(Some(timeline.name), timeline.line);
            if let Some(transcript) = self.traces.get_mut(index) {
                for event in timeline.events {
                    transcript.pairing.events.push(event);
                }
            }
        }
        let reports = self.traces.finish(&mut self.problems);
        (reports, self.problems.into_list())
    }

    fn add_report(&mut self, report: C::Report, prefixes: &Prefixes) {
        let mut beginnings = prefixes.beginnings.iter().rev();
        if let Some(earlier) = beginnings.find_map(|prefix| self.replaceable.remove(prefix)) {
            self.traces.replace(earlier);
        }
        let index = self.traces.add_closed(report);
        if let Some(whole) = prefixes.whole {
            self.replaceable.insert(whole, index);
        }
    }

    fn add_piece(&mut self, piece: Piece) {
        match piece {
            Piece::Fragment {
                conversation,
                placed,
            } => {
                let index = self.traces.find_or_start(conversation, placed.line);
                if let Some(transcript) = self.traces.get_mut(index) {
                    transcript.push(placed, &mut self.problems);
                }
            }
            Piece::Native {
                conversation,
                line,
                content,
            } => {
                let index = self.traces.find_or_start(conversation, line);
                if let Some(transcript) = self.traces.get_mut(index)
                    && let Err(cause) = add_native_line(&mut transcript.pairing, *content)
                {
                    self.problems.add(Problem { line, cause });
                }
            }
            Piece::Span(span) => {
                let line = span.line;
                if let Err(cause) = self.spans.add(*span) {
                    self.problems.add(Problem { line, cause });
                }
            }
            Piece::Announced { item_id, line } => {
                self.announced.insert(item_id, line);
            }
            Piece::NewSession => self.traces.leave_nameless(),
            Piece::Problem(problem) => self.problems.add(problem),
            Piece::Progress(problem) => self.progress.add(problem),
            Piece::BareUpdate(problem) => self.bare_updates.add(problem),
        }
    }
}

fn add_native_line(pairing: &mut Pairing, line: NativeLine) -> Result<(), String> {
    match line {
        NativeLine::Finished(recorded, end) => pairing.begin_and_end(recorded, end),
        NativeLine::Refused(recorded) => pairing.begin_as_recorded(None, recorded),
        NativeLine::Began(id, recorded) => pairing.begin_as_recorded(Some(id), recorded),
        NativeLine::Ended(id, end) => {
            if !pairing.end_native(&id, end) {
                return Err(format!("no running call has the id {id}"));
            }
        }
        NativeLine::Nothing => {}
    }
    Ok(())
}
