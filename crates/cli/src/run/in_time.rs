//! `--global`: replaying all traces together, in order of time, so that they share global limits.
//!
//! No trace can be judged before the last is read, so all are kept in memory.

use std::{cmp::Reverse, collections::BinaryHeap, iter::Peekable, vec};

use assay_traces::{Checker, Event};
use jiff::Timestamp;

use super::{
    findings::Trace,
    replay::{FileChecker, GlobalCells, OpenTrace},
};
use crate::trace_inputs::Collected;

/// A trace that is being replayed.
struct Lane<'a> {
    /// The number of its file.
    file: usize,
    open: OpenTrace<'a>,
    events: Peekable<vec::IntoIter<Event>>,
}

/// Checks the traces of each file with that file's checker, and gives their reports by file.
pub(super) fn check(checkers: &[FileChecker], files: Vec<Vec<Collected>>) -> Vec<Vec<Trace>> {
    let mut lanes = Vec::new();
    let mut next_up = BinaryHeap::new();
    for (file, (checker, traces)) in checkers.iter().zip(files).enumerate() {
        for trace in traces {
            next_up.push(Reverse((Timestamp::MIN, lanes.len())));
            lanes.push(Lane {
                file,
                open: checker.open(trace.name, trace.line),
                events: trace.events.into_iter().peekable(),
            });
        }
    }

    // Only calls have times. Any other event follows the one before it at once.
    let mut shared = GlobalCells::default();
    while let Some(Reverse((now, number))) = next_up.pop() {
        let Some(lane) = lanes.get_mut(number) else {
            continue;
        };
        let Some(checker) = checkers.get(lane.file) else {
            continue;
        };
        let time_of = |event: &Event| match event {
            Event::Began(recorded) => recorded.call.time.or(checker.settings.now).unwrap_or(now),
            _ => now,
        };
        lane.open.swap_global_cells(&mut shared);
        while let Some(event) = lane.events.next_if(|event| time_of(event) <= now) {
            checker.feed(&mut lane.open, event);
        }
        match lane.events.peek() {
            Some(event) => next_up.push(Reverse((time_of(event), number))),
            None => checker.end(&mut lane.open),
        }
        lane.open.swap_global_cells(&mut shared);
    }

    let mut reports: Vec<Vec<Trace>> = checkers.iter().map(|_| Vec::new()).collect();
    for lane in lanes {
        if let Some(reports) = reports.get_mut(lane.file) {
            reports.push(lane.open.into_report());
        }
    }
    reports
}
