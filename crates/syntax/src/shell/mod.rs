//! Reads a shell line as the commands that it runs and the files that they touch.
//!
//! `parse` builds a tree, and `walk` follows it as bash would, without running anything. It expands
//! each word as far as the line itself says, and `options` sorts the words of a command by what
//! `programs.ini` knows. The result is a [`Line`], whose commands a [`Pattern`] can be held against.

mod command;
mod files;
mod instead;
mod line;
mod options;
mod parse;
mod patch;
mod pattern;
mod programs;
mod tree;
mod walk;
mod word;

use std::fmt;

pub use command::{Command, Operands};
pub use files::{Access, File};
pub use instead::Replacement;
pub use line::{Action, Event, Hiding, Line, Part};
pub use patch::files_of_patch;
pub use pattern::{Fit, Pattern};
pub use walk::{Surroundings, read, split};
pub use word::{Certainty, Place, quote};

/// Stands in a text for a piece that is not known before the line runs. No real word can hold it.
pub(crate) const UNKNOWN: char = '\0';
/// A text of which nothing is known.
const ALL_UNKNOWN: &str = "\0";

/// The longest line that is read.
const MAX_BYTES: usize = 1 << 20;
/// How deeply commands, substitutions, wrappers and calls of functions may nest.
const MAX_NESTING: usize = 32;
/// How many commands and files a line may have.
const MAX_PARTS: usize = 2_000;
/// How much text its variables, brace lists, loops and functions may expand to.
const MAX_EXPANDED_BYTES: usize = 16 << 20;

/// Why it cannot be said what a line runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Syntax {
        cause: String,
        line: usize,
    },
    /// The program of this command is not known before it runs.
    UnknownProgram(String),
    Eval,
    TooDeep,
    /// It is past this limit.
    TooLarge(&'static str),
}

impl Unreadable {
    const TOO_MANY_PARTS: Unreadable =
        Unreadable::TooLarge("it has more than 2,000 commands and files");
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unreadable::Syntax { cause, line } => {
                write!(f, "The shell line does not parse: on line {line}, {cause}")
            }
            Unreadable::UnknownProgram(command) => write!(
                f,
                "What `{command:.200}` runs is not known before it runs. Write the command out"
            ),
            Unreadable::Eval => {
                f.write_str("What `eval` runs is not known before it runs. Write the command out")
            }
            Unreadable::TooDeep => {
                write!(f, "The shell line nests deeper than {MAX_NESTING} levels")
            }
            Unreadable::TooLarge(limit) => {
                write!(
                    f,
                    "The call is too large: {limit}. Split it into several calls"
                )
            }
        }
    }
}
