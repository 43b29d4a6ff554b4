//! The names by which a policy knows a part of a call: a command of a shell line, or a file.

use smallvec::SmallVec;

use crate::json::Text;

/// The name of each part that reads a file.
pub(crate) const READ: &str = "$read";
/// The name of each part that writes, moves or deletes a file.
pub(crate) const WRITE: &str = "$write";

/// Whether a name in a policy stands for parts, and not for tools.
pub(crate) fn is_part_name(name: &str) -> bool {
    command_pattern(name).is_some() || name == READ || name == WRITE
}

/// The text after `$ `, if `name` is a command pattern.
pub(crate) fn command_pattern(name: &str) -> Option<&str> {
    name.strip_prefix("$ ")
}

/// Whether a name stands for a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Naming {
    No,
    /// The call proves nothing under that name, and counts against the caller.
    Perhaps,
    Yes,
}

/// What is known of one part beyond its arguments.
#[derive(Debug, Default)]
pub struct PartFacts {
    /// The names that stand for it.
    pub(crate) names: SmallVec<[(Text, Naming); 2]>,
    /// It stands for all that an unread line may have done.
    pub(crate) is_anything: bool,
    /// One of its paths stands for the files that match it.
    pub(crate) has_glob: bool,
}

impl PartFacts {
    pub(crate) fn naming(&self, name: &str) -> Naming {
        match self.names.iter().find(|(own, _)| own == name) {
            Some((_, naming)) => *naming,
            None if self.is_anything && is_part_name(name) => Naming::Perhaps,
            None => Naming::No,
        }
    }
}
