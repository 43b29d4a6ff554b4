//! One command of a line, as rules see it.

use std::sync::Arc;

use smallvec::SmallVec;
use smol_str::{SmolStr, format_smolstr};

use super::{
    UNKNOWN,
    options::{Arguments, Operand, OperandCertainty},
    word::{Place, Word},
};
use crate::path::AbsolutePath;

/// The folders that a shell may be in. `None` is one that is not known.
pub(super) type Folders = SmallVec<[Option<Arc<AbsolutePath>>; 1]>;

/// A program with its words.
#[derive(Debug)]
pub struct Command {
    /// Its base name.
    pub program: SmolStr,
    /// The earlier programs of its pipe.
    pub piped_from: Arc<[SmolStr]>,
    /// As it is written.
    pub text: SmolStr,
    /// What a heredoc, or an `echo` before it, feeds it.
    pub(super) input: Option<SmolStr>,
    pub(super) program_word: Word,
    pub(super) arguments: Arguments,
    pub(super) folders: Folders,
    /// The position of the wrapper that runs it.
    pub(super) wrapper: Option<usize>,
}

/// Which words to take for operands, where an option before one may have it as its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operands {
    All,
    /// Those that no option can have as its value.
    Sure,
}

impl Command {
    /// The program with the subcommands that the table knows, as in `git commit`.
    pub fn name(&self) -> SmolStr {
        let subcommands = self.arguments.operands.iter();
        let mut name = self.program.to_string();
        for subcommand in subcommands.filter(|operand| !operand.synonyms.is_empty()) {
            name = name + " " + &subcommand.word.text;
        }
        name.into()
    }

    /// What the line feeds it, with `…` for each piece that is not known.
    pub fn input(&self) -> Option<String> {
        Some(self.input.as_ref()?.replace(UNKNOWN, "…"))
    }

    /// The folders that it may run in. `None` is one that is not known.
    pub fn folders(&self) -> impl Iterator<Item = Option<&AbsolutePath>> {
        self.folders.iter().map(Option::as_deref)
    }

    /// Whether [`Operands::Sure`] leaves out a word.
    pub fn has_doubtful_operands(&self) -> bool {
        self.operands(Operands::Sure).count() < self.arguments.operands.len()
    }

    /// The texts of its operands. `None` is one that is not known.
    pub fn words(&self, which: Operands) -> impl Iterator<Item = Option<&SmolStr>> {
        self.operands(which).map(Word::known)
    }

    fn operands(&self, which: Operands) -> impl Iterator<Item = &Word> {
        let is_wanted = move |operand: &&Operand| {
            which == Operands::All
                || operand.certainty != OperandCertainty::Doubtful
                || !operand.synonyms.is_empty()
        };
        let operands = self.arguments.operands.iter();
        operands.filter(is_wanted).map(|operand| &operand.word)
    }

    /// Its operands as paths that start in `folder`.
    pub fn places(&self, which: Operands, folder: Option<&AbsolutePath>) -> Vec<Place> {
        let operands = self.operands(which);
        operands.map(|word| word.place(folder)).collect()
    }

    /// Its flags as they are written, with each letter of a bundle apart. `None` is one whose name
    /// is not known.
    pub fn flags(&self) -> impl Iterator<Item = Option<SmolStr>> {
        self.arguments.flags.iter().map(|flag| match &flag.value {
            _ if flag.name.contains(UNKNOWN) => None,
            Some(value) if flag.is_value_attached && !flag.is_letter() => match value.known() {
                Some(value) => Some(format_smolstr!("{}={value}", flag.name)),
                None => Some(flag.name.clone()),
            },
            _ => Some(flag.name.clone()),
        })
    }

    /// Whether it deletes or moves its operands, with all that they hold.
    pub fn removes_operands(&self) -> bool {
        !self.arguments.fact("removes").is_empty()
    }

    /// Whether it only sets the shell up, or only runs another command. It then adds nothing to the
    /// line's output.
    pub fn is_silent(&self) -> bool {
        self.arguments.has_trait("silent") || !self.arguments.wrapped_at.is_empty()
    }
}
