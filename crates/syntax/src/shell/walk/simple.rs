//! A simple command: its assignments, its words, and the program that they name.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{
    Walked, Walker, find,
    state::{Outcome, State, Value},
};
use crate::{
    path::AbsolutePath,
    shell::{
        UNKNOWN, Unreadable,
        command::{Command, Folders},
        options::{Arguments, Flag, most_flags},
        tree::{Content, Redirect, SimpleCommand, Spelling, assigned_name},
        word::Word,
    },
    wildcard::WILDCARDS,
};

/// The builtins whose words may be assignments, which are not split.
const DECLARERS: [&str; 5] = ["export", "declare", "typeset", "local", "readonly"];

/// The name of a variable, and its new value.
type Assignment<'s> = (&'s str, Value);

/// Whether a command can change the shell that the line runs in, as `cd` does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Process {
    Same,
    /// As under `command`, which passes over the line's functions.
    SameWithoutFunctions,
    Other,
}

/// A command that is about to be listed.
pub(super) struct Invocation<'a> {
    /// Its program comes first.
    pub(super) words: &'a [Word],
    pub(super) text: &'a str,
    pub(super) process: Process,
}

/// The base name of the program that `word` names, if that is known.
fn program_of(word: &Word) -> Option<&str> {
    let name = word.text.rsplit('/').next()?;
    let is_known = !word.may_split && !name.contains(UNKNOWN);
    if is_known && !(word.is_glob && name.contains(WILDCARDS)) {
        return Some(name);
    }
    None
}

/// Whether the last thing that these assignments run is a `$(…)`.
fn ends_in_substitution(assignments: &[Spelling]) -> bool {
    let last = assignments
        .last()
        .and_then(|spelling| spelling.pieces.last());
    last.is_some_and(|piece| matches!(piece.content, Content::Substitution(_)))
}

/// About how much memory it takes to resolve one path in each of `folders`.
fn footprint(folders: &Folders) -> usize {
    folders
        .iter()
        .flatten()
        .map(|folder| folder.footprint())
        .sum()
}

/// Where `path` leads from each of `folders`.
pub(super) fn folders_at(folders: &Folders, path: &Word) -> Folders {
    let mut reached = Folders::new();
    for folder in folders {
        let next = match folder {
            _ if path.is_glob => None,
            Some(folder) => folder.join(&path.text),
            None => AbsolutePath::parse(&path.text),
        };
        let next = next.map(Arc::new);
        if !reached.contains(&next) {
            reached.push(next);
        }
    }
    reached
}

impl<'s> Walker<'_, 's> {
    pub(super) fn simple_command(
        &mut self,
        command: &'s SimpleCommand<'s>,
        redirects: &'s [Redirect<'s>],
        mut state: State,
    ) -> Walked<Outcome> {
        let (words, declared) = self.expand_words(&command.words, &mut state)?;
        let files = self.redirect(redirects, &mut state)?;
        let before = state.clone();
        let mut assigned = Vec::new();
        for spelling in &command.assignments {
            if let Some((name, value)) = self.assignment(spelling, &mut state)? {
                state.set(name, value);
                assigned.push(name);
            }
        }
        self.printed = None;
        let mut outcome = if words.is_empty() {
            let mut outcome = Outcome::regardless(state);
            if let Some(success) = self.substituted.take()
                && redirects.is_empty()
                && ends_in_substitution(&command.assignments)
            {
                outcome.success = outcome.success.after_process(&success);
            }
            outcome
        } else {
            let invocation = Invocation {
                words: &words,
                text: command.text,
                process: Process::Same,
            };
            let mut outcome = self.run(invocation, state)?;
            // Assignments before a program are for that program alone.
            for name in assigned {
                outcome.change_both(|state| state.restore(name, &before));
            }
            outcome
        };
        for (name, value) in declared {
            outcome.change_both(|state| state.set(name, value.clone()));
        }
        outcome.success.proven.add_all(&files);
        Ok(outcome)
    }

    /// The words of a command, and the variables that it declares if it is `export` or its like.
    fn expand_words(
        &mut self,
        spellings: &'s [Spelling<'s>],
        state: &mut State,
    ) -> Walked<(Vec<Word>, Vec<Assignment<'s>>)> {
        let mut words: Vec<Word> = Vec::with_capacity(spellings.len());
        let mut declared = Vec::new();
        for spelling in spellings {
            let program = words.first().map_or("", |word| word.text.as_str());
            if DECLARERS.contains(&program)
                && let Some((name, value)) = self.assignment(spelling, state)?
            {
                // With an option such as `-i` or `-n`, a variable does not keep what it is given.
                let is_as_given = words.iter().all(|word| {
                    !word.text.starts_with('-') || matches!(word.text.as_str(), "-x" | "-r")
                });
                words.push(Word {
                    written: spelling.place.clone(),
                    ..Word::of(format!("{name}={}", value.text))
                });
                declared.push((name, if is_as_given { value } else { Value::UNKNOWN }));
            } else {
                self.expand(spelling, state, &mut words)?;
            }
        }
        Ok((words, declared))
    }

    /// The variable that `spelling` sets and its new value, if it is an assignment.
    fn assignment(
        &mut self,
        spelling: &'s Spelling<'s>,
        state: &mut State,
    ) -> Walked<Option<Assignment<'s>>> {
        let written = self.source.get(spelling.place.clone()).unwrap_or_default();
        let Some(name) = assigned_name(written) else {
            return Ok(None);
        };
        let whole = self.expand_whole(&spelling.pieces, state)?;
        let after_name = whole.text.strip_prefix(name).unwrap_or_default();
        let text: SmolStr = if let Some(more) = after_name.strip_prefix("+=") {
            format!("{}{more}", state.value(name).text).into()
        } else if let Some(text) = after_name.strip_prefix('=') {
            with_leading_home(text, spelling, state)
        } else {
            Value::UNKNOWN.text
        };
        self.findings.spend(text.len())?;
        Ok(Some((name, Value { text, ..whole })))
    }

    /// Lists a command, and whatever it goes on to run.
    pub(super) fn run(&mut self, invocation: Invocation, state: State) -> Walked<Outcome> {
        let Invocation { words, text, .. } = invocation;
        let Some((program_word, rest)) = words.split_first() else {
            return Ok(Outcome::regardless(state));
        };
        let Some(program) = program_of(program_word) else {
            return Err(Unreadable::UnknownProgram(text.replace(UNKNOWN, "…")));
        };
        if program == "eval" {
            return Err(Unreadable::Eval);
        }
        let word_bytes: usize = words
            .iter()
            .map(|word| size_of_val(word) + word.text.len())
            .sum();
        self.findings
            .spend(text.len() + word_bytes + most_flags(rest) * size_of::<Flag>())?;
        let arguments = match program {
            "find" => Arguments::read(program, &find::own_words(rest)),
            _ => Arguments::read(program, rest),
        };
        let mut inner = state.clone();
        for path in arguments.folder_changes() {
            inner.folders = folders_at(&inner.folders, path);
            self.findings.spend(footprint(&inner.folders))?;
        }
        // Each operand may be resolved as a path.
        self.findings
            .spend(footprint(&inner.folders).saturating_mul(words.len()))?;
        self.findings
            .spend(self.setting.input.as_deref().map_or(0, str::len))?;
        let command = Command {
            program: program.into(),
            piped_from: self.setting.piped_from.clone(),
            text: text.into(),
            input: self.setting.input.clone(),
            program_word: program_word.clone(),
            arguments: arguments.clone(),
            folders: inner.folders.clone(),
            wrapper: self.setting.wrapper,
        };
        let (position, own_parts) = self.add_command(command, &inner)?;

        let is_ours = invocation.process != Process::Other && *program == program_word.text;
        // A function of the line may have a program's name, and proves nothing of that program.
        if invocation.process == Process::Same
            && let Some(outcome) = self.call(words, &state)?
        {
            return Ok(outcome);
        }
        let mut outcome =
            match self.run_wrapped(&invocation, &arguments, position, &state, inner)? {
                Some(outcome) => outcome,
                None if is_ours => self.builtin(program, rest, &arguments, state),
                None => Outcome::regardless(state),
            };
        self.note_printed(program, rest);
        outcome.success.proven.add_all(&own_parts);
        Ok(outcome)
    }
}

/// The value of an assignment, with a `~` at its start resolved.
fn with_leading_home(text: &str, spelling: &Spelling, state: &State) -> SmolStr {
    let is_tilde_bare = spelling.pieces.first().is_some_and(
        |piece| matches!(piece.content, Content::Text(written, _) if written.contains("=~")),
    );
    match text.strip_prefix('~') {
        Some(after_tilde) if is_tilde_bare => {
            let user = after_tilde.split(['/', ':']).next().unwrap_or_default();
            let rest = after_tilde.strip_prefix(user).unwrap_or_default();
            format!("{}{rest}", state.tilde(user).text).into()
        }
        _ => text.into(),
    }
}
