//! One trace's way from fragments to events: streams are put together, repeats are dropped, and
//! results are matched to calls.

use foldhash::HashSet;

use crate::{
    Problem,
    deltas::Deltas,
    fragment::{Fragment, Placed},
    pairing::Pairing,
    problems::Problems,
    repeats,
};

/// What a passage may repeat of the lines before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeats {
    Nothing,
    /// Messages that have an id of their own.
    KnownMessages,
    /// It is a snapshot.
    Anything,
}

/// A trace, as far as it has been read.
#[derive(Default)]
pub(crate) struct Transcript {
    deltas: Deltas,
    /// The marks of its fragments. See [`repeats`].
    seen: HashSet<u64>,
    /// The mark of the latest fragment, which a snapshot that goes on from here must hold.
    pub(crate) latest: Option<u64>,
    /// How many calls it has been given.
    pub(crate) calls: usize,
    pub(crate) pairing: Pairing,
}

impl Transcript {
    /// Takes a fragment from a line that holds a single message.
    pub(crate) fn push(&mut self, placed: Placed, problems: &mut Problems) {
        if self.deltas.is_idle() && !matches!(placed.fragment, Fragment::Delta(_)) {
            return self.pair(placed, problems);
        }
        self.extend(vec![placed], Repeats::Nothing, problems);
    }

    /// Takes the fragments of one value, less those that it only repeats.
    pub(crate) fn extend(
        &mut self,
        passage: Vec<Placed>,
        repeats: Repeats,
        problems: &mut Problems,
    ) {
        let mut whole = Vec::new();
        for placed in passage {
            let line = placed.line;
            if let Err(cause) = self.deltas.push(placed, &mut whole) {
                problems.add(Problem { line, cause });
            }
        }
        let marks = repeats::marks(&whole);
        for (placed, mark) in whole.into_iter().zip(marks) {
            if let Some(mark) = mark {
                let is_system = repeats::is_system(&placed.fragment);
                let may_be_repeat = match repeats {
                    // Every request has the system's message again.
                    _ if is_system => true,
                    Repeats::Nothing => false,
                    Repeats::KnownMessages => placed.message_id.is_some(),
                    Repeats::Anything => true,
                };
                if !self.seen.insert(mark) && may_be_repeat {
                    continue;
                }
                if !is_system {
                    self.latest = Some(mark);
                }
            }
            self.pair(placed, problems);
        }
    }

    /// Whether every call and result among these fragments, which have these marks, has been read.
    pub(crate) fn knows_the_calls(&self, snapshot: &[Placed], marks: &[Option<u64>]) -> bool {
        snapshot.iter().zip(marks).all(|(placed, mark)| {
            matches!(placed.fragment, Fragment::Message(_))
                || mark.is_none_or(|mark| self.seen.contains(&mark))
        })
    }

    /// Ends the trace. Its last events are then ready in `pairing`.
    pub(crate) fn finish(&mut self, problems: &mut Problems) {
        let mut whole = Vec::new();
        self.deltas.finish(&mut whole);
        self.extend(whole, Repeats::Nothing, problems);
        self.pairing.finish();
    }

    fn pair(&mut self, placed: Placed, problems: &mut Problems) {
        if matches!(placed.fragment, Fragment::Call(..) | Fragment::Hosted(..)) {
            self.calls += 1;
        }
        if let Err(cause) = self.pairing.push(placed.fragment) {
            let line = placed.line;
            problems.add(Problem { line, cause });
        }
    }
}
