//! A line as its parts: in which order they run, and which of them a status of 0 proves.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    MAX_PARTS, Unreadable,
    command::Command,
    files::{Access, File},
};

/// All that one call does.
#[derive(Debug, Default)]
pub struct Line {
    pub parts: Vec<Part>,
    /// It has a `[[ … ]]` or a `(( … ))`, which can fail and is no part.
    pub has_tests: bool,
    /// Those that have succeeded if the line's status is 0.
    pub(super) proven: PartSet,
}

/// One command, or one file that is read or written.
#[derive(Debug)]
pub struct Part {
    pub action: Action,
    /// What keeps the line's status from proving it, if anything does.
    pub hiding: Hiding,
    /// The parts that have succeeded whenever this one runs.
    pub(super) given: PartSet,
    /// It has ended when the part at this position begins.
    pub(super) ends_before: usize,
    /// For a write: the parts whose own output or work it is. It begins ahead of them.
    pub(super) owners: Option<Range<usize>>,
}

/// What a part does.
#[derive(Debug)]
pub enum Action {
    Run(Box<Command>),
    Touch(File),
}

/// Why the status of a line says nothing of one of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hiding {
    /// The line can succeed without it, as after `a; b` and `a || b`.
    Sequel,
    /// It is early in a pipe, and `pipefail` is not set.
    Pipe,
    Background,
}

/// A moment in the course of a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The part at this position begins.
    Begin(usize),
    End(usize),
}

/// What happens when the turn of a part comes, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    EarlierEnds,
    OwnWrites,
    Beginning,
}

impl Line {
    /// What a tool does that touches these files, one after another.
    pub fn of_files(files: Vec<File>) -> Result<Line, Unreadable> {
        if files.len() > MAX_PARTS {
            return Err(Unreadable::TOO_MANY_PARTS);
        }
        let mut line = Line::default();
        for (position, file) in files.into_iter().enumerate() {
            line.proven.insert(position);
            line.parts.push(Part {
                action: Action::Touch(file),
                hiding: Hiding::Sequel,
                given: PartSet::default(),
                ends_before: position + 1,
                owners: None,
            });
        }
        Ok(line)
    }

    /// Notes that the tool does not wait for the line, so that its status proves nothing.
    pub fn put_in_background(&mut self) {
        self.proven = PartSet::default();
        for part in &mut self.parts {
            part.hiding = Hiding::Background;
        }
    }

    /// Whether the part at `position` has succeeded if the line's status is 0.
    pub fn proves(&self, position: usize) -> bool {
        self.proven.contains(position)
    }

    pub(super) fn command(&self, position: usize) -> Option<&Command> {
        self.parts.get(position)?.command()
    }

    /// The positions of the wrappers around the part at `position`, from the innermost on.
    pub(super) fn wrappers_of(&self, position: usize) -> impl Iterator<Item = usize> {
        let wrapper_of = |position: &usize| self.command(*position)?.wrapper;
        std::iter::successors(wrapper_of(&position), wrapper_of)
    }

    /// The positions of the commands that the wrapper at `position` runs, however indirectly.
    pub(super) fn run_by(&self, position: usize) -> impl Iterator<Item = usize> {
        let later = position + 1..self.parts.len();
        let commands = later.filter(|later| self.command(*later).is_some());
        commands.take_while(move |later| self.wrappers_of(*later).any(|outer| outer == position))
    }

    /// Each part's beginning and end, in order.
    pub fn events(&self) -> Vec<Event> {
        let mut timed = Vec::with_capacity(2 * self.parts.len());
        for (position, part) in self.parts.iter().enumerate() {
            let begin = match &part.owners {
                Some(owners) => (owners.start, Phase::OwnWrites, position),
                None => (position, Phase::Beginning, position),
            };
            let end = (part.ends_before, Phase::EarlierEnds, position).max(begin);
            timed.push((begin, Event::Begin(position)));
            timed.push((end, Event::End(position)));
        }
        timed.sort_by_key(|(time, _)| *time);
        timed.into_iter().map(|(_, event)| event).collect()
    }
}

impl Part {
    /// The command that it runs, unless it is a file.
    pub fn command(&self) -> Option<&Command> {
        match &self.action {
            Action::Run(command) => Some(command),
            Action::Touch(_) => None,
        }
    }

    pub(super) fn is_write(&self) -> bool {
        matches!(&self.action, Action::Touch(file) if file.access != Access::Read)
    }

    /// Whether this part runs only if the one at `position` has succeeded.
    pub fn follows_success_of(&self, position: usize) -> bool {
        self.given.contains(position)
    }

    /// Whether it is a write that the part at `position` causes, or its pipe does.
    pub fn belongs_to(&self, position: usize) -> bool {
        self.owners
            .as_ref()
            .is_some_and(|owners| owners.contains(&position))
    }
}

/// Some parts of a line, by position.
#[derive(Clone, Debug, Default)]
pub(super) struct PartSet(SmallVec<[u64; 1]>);

impl PartSet {
    pub(super) fn contains(&self, position: usize) -> bool {
        let bits = self.0.get(position / 64).unwrap_or(&0);
        bits & (1 << (position % 64)) != 0
    }

    pub(super) fn insert(&mut self, position: usize) {
        self.0.resize(self.0.len().max(position / 64 + 1), 0);
        if let Some(bits) = self.0.get_mut(position / 64) {
            *bits |= 1 << (position % 64);
        }
    }

    pub(super) fn add_all(&mut self, other: &PartSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        for (bits, other_bits) in self.0.iter_mut().zip(&other.0) {
            *bits |= other_bits;
        }
    }

    pub(super) fn keep_common(&mut self, other: &PartSet) {
        self.0.truncate(other.0.len());
        for (bits, other_bits) in self.0.iter_mut().zip(&other.0) {
            *bits &= other_bits;
        }
    }
}
