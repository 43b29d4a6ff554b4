//! The traces of one file, from their start to their report.

use std::mem;

use assay_engine::json::Text;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::{Checker, problems::Problems, transcript::Transcript};

/// What a trace is called, and where it starts.
pub(crate) struct TraceStart {
    pub(crate) name: Option<Text>,
    pub(crate) line: usize,
}

/// A trace that later pieces may add to.
struct PartialTrace<C: Checker> {
    transcript: Transcript,
    checked: C::Trace,
}

/// A trace at some point of its life.
enum Slot<C: Checker> {
    Open(Box<PartialTrace<C>>),
    /// Nothing more will be added, and it is closed with the next feeding.
    Ended(Box<PartialTrace<C>>),
    Closed(C::Report),
    /// A later line has repeated all of it.
    Replaced,
}

impl<C: Checker> Slot<C> {
    /// Gives the checker the events that are ready, and closes a trace that has ended.
    fn feed(&mut self, checker: &C) {
        if let Slot::Open(trace) | Slot::Ended(trace) = self {
            while let Some(event) = trace.transcript.pairing.events.pop() {
                checker.feed(&mut trace.checked, event);
            }
        }
        *self = match mem::replace(self, Slot::Replaced) {
            Slot::Ended(trace) => Slot::Closed(checker.close(trace.checked)),
            other => other,
        };
    }
}

/// The traces in the order in which they start. Each is known by its index.
pub(super) struct Traces<'c, C: Checker> {
    checker: &'c C,
    /// The conversation that encloses the pieces. The first trace takes it over.
    enclosing: Option<TraceStart>,
    slots: Vec<Slot<C>>,
    /// The index for each name. Pieces that name no trace go to the one under `None`.
    indices: HashMap<Option<Text>, usize>,
    /// Most traces that a batch does not reach are long finished, and lie before those that it does.
    first_reached: usize,
}

impl<'c, C: Checker> Traces<'c, C> {
    /// No traces yet.
    pub(super) fn new(checker: &'c C, enclosing: Option<TraceStart>) -> Self {
        Traces {
            checker,
            enclosing,
            slots: Vec::new(),
            indices: HashMap::default(),
            first_reached: usize::MAX,
        }
    }

    /// Whether no trace has started.
    pub(super) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Starts a trace that its name does not lead to, and gives its index.
    pub(super) fn start(&mut self, name: Option<Text>, line: usize) -> usize {
        let checked = match self.enclosing.take() {
            Some(enclosing) => self.checker.open(name.or(enclosing.name), enclosing.line),
            None => self.checker.open(name, line),
        };
        let transcript = Transcript::default();
        self.slots.push(Slot::Open(Box::new(PartialTrace {
            transcript,
            checked,
        })));
        self.slots.len() - 1
    }

    /// The index of the trace with this name, which starts at `line` if it is new.
    pub(super) fn find_or_start(&mut self, name: Option<Text>, line: usize) -> usize {
        if let Some(&index) = self.indices.get(&name) {
            return index;
        }
        self.indices.insert(name.clone(), self.slots.len());
        self.start(name, line)
    }

    /// Has the next piece that names no trace start another.
    pub(super) fn leave_nameless(&mut self) {
        self.indices.remove(&None);
    }

    /// What has been read of a trace that is open.
    pub(super) fn get(&self, index: usize) -> Option<&Transcript> {
        match self.slots.get(index)? {
            Slot::Open(trace) => Some(&trace.transcript),
            _ => None,
        }
    }

    /// The same, to add to it.
    pub(super) fn get_mut(&mut self, index: usize) -> Option<&mut Transcript> {
        self.first_reached = self.first_reached.min(index);
        match self.slots.get_mut(index)? {
            Slot::Open(trace) => Some(&mut trace.transcript),
            _ => None,
        }
    }

    /// Adds a trace that has been checked already, and gives its index.
    pub(super) fn add_closed(&mut self, report: C::Report) -> usize {
        self.slots.push(Slot::Closed(report));
        self.slots.len() - 1
    }

    /// Drops a trace of which a later one holds all.
    pub(super) fn replace(&mut self, index: usize) {
        if let Some(slot) = self.slots.get_mut(index) {
            *slot = Slot::Replaced;
        }
    }

    /// Says that nothing more will be added to a trace.
    pub(super) fn end(&mut self, index: usize, problems: &mut Problems) {
        if let Some(transcript) = self.get_mut(index) {
            transcript.finish(problems);
        }
        if let Some(slot) = self.slots.get_mut(index) {
            *slot = match mem::replace(slot, Slot::Replaced) {
                Slot::Open(trace) => Slot::Ended(trace),
                other => other,
            };
        }
    }

    /// Feeds the checker what has been added since the last time.
    pub(super) fn feed(&mut self) {
        let checker = self.checker;
        match self.slots.get_mut(self.first_reached..) {
            Some([only]) => only.feed(checker),
            Some(several) => several.par_iter_mut().for_each(|slot| slot.feed(checker)),
            None => {}
        }
        self.first_reached = usize::MAX;
    }

    /// Ends every trace, and gives the reports.
    pub(super) fn finish(mut self, problems: &mut Problems) -> Vec<C::Report> {
        for index in 0..self.slots.len() {
            self.end(index, problems);
        }
        self.feed();
        let mut reports = Vec::new();
        for slot in self.slots {
            if let Slot::Closed(report) = slot {
                reports.push(report);
            }
        }
        reports
    }
}
