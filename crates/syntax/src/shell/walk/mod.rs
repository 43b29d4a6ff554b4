//! Follows a parsed line as bash would, along every way that it could take, and lists its parts.
//!
//! Each step gives the [`State`] after a success and after a failure. Where two ways meet, only
//! what holds on both is kept. So a part is proven only if no way to a status of 0 avoids its
//! success. `set -e` proves nothing, since bash ignores it wherever an agent's own `&&` follows.

mod builtins;
mod expand;
mod find;
mod flow;
mod parts;
mod simple;
mod source_map;
mod state;
mod wrappers;

use std::{ops::Range, sync::Arc};

use smallvec::smallvec;
use smol_str::SmolStr;
use source_map::SourceMap;
use state::{Outcome, State, Value};

use super::{
    MAX_BYTES, MAX_EXPANDED_BYTES, MAX_NESTING, UNKNOWN, Unreadable,
    line::{Line, Part},
    parse,
    tree::{Content, Form, Heredoc, Stage},
    word::Word,
};
use crate::path::AbsolutePath;

type Walked<T> = Result<T, Unreadable>;

/// What a line does not say of the shell that runs it.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub folder: Option<&'a AbsolutePath>,
    pub home: Option<&'a str>,
}

/// Reads a line into its parts.
pub fn read(line: &str, surroundings: Surroundings) -> Result<Line, Unreadable> {
    if line.len() > MAX_BYTES {
        return Err(Unreadable::TooLarge("it is longer than 1 MiB"));
    }
    if let Some((before, _)) = line.split_once(UNKNOWN) {
        return Err(Unreadable::Syntax {
            cause: "a NUL character stands".into(),
            line: 1 + before.matches('\n').count(),
        });
    }
    let folder = surroundings.folder.cloned().map(Arc::new);
    let state = State::new(smallvec![folder], surroundings.home.map(Value::of));
    let mut findings = Findings::default();
    let map = SourceMap::verbatim(Some(0..line.len()));
    let success = findings.script(line, map, Setting::default(), state)?;
    let mut line = Line {
        parts: findings.parts,
        has_tests: findings.has_tests,
        ..Line::default()
    };
    if success.is_reachable && !findings.is_status_trapped {
        line.proven = success.proven;
    }
    Ok(line)
}

/// The words of a line that is one command of plain words, as [`super::quote`] writes them.
pub fn split(line: &str) -> Option<Vec<String>> {
    let tree = parse::parse(line, 0).ok()?;
    let [statement] = tree.script.as_slice() else {
        return None;
    };
    let Form::Simple(command) = &statement.first.stages.first()?.form else {
        return None;
    };
    let mut words = Vec::new();
    for spelling in &command.words {
        let texts = spelling.pieces.iter().map(|piece| match piece.content {
            Content::Text(text, _) => Some(text),
            _ => None,
        });
        words.push(texts.collect::<Option<_>>()?);
    }
    Some(words)
}

/// What has been found so far, in the line and in the scripts inside it.
#[derive(Default)]
struct Findings {
    parts: Vec<Part>,
    expanded_bytes: usize,
    depth: usize,
    /// A trap may change the line's status.
    is_status_trapped: bool,
    has_tests: bool,
}

/// What a command inherits from those around it.
#[derive(Clone, Default)]
struct Setting {
    piped_from: Arc<[SmolStr]>,
    /// The position of the wrapper that runs it.
    wrapper: Option<usize>,
    /// Its standard input, if the line spells that out.
    input: Option<SmolStr>,
}

/// The ways by which the present shell skips what follows.
#[derive(Default)]
struct Jumps {
    /// The states in which it may exit with a status of 0.
    exit: Option<State>,
    /// Those in which it may meet `break`, `continue` or `return`.
    skip: Option<State>,
    /// The code of each trap, with all the states that the shell has been in since it was set.
    traps: Vec<(Word, State)>,
    is_in_loop: bool,
    is_in_function: bool,
}

/// A function that the script defines.
struct Function<'s> {
    name: &'s str,
    body: &'s Stage<'s>,
    /// At its definition.
    state: State,
    is_called: bool,
}

/// Walks one script.
struct Walker<'r, 's> {
    findings: &'r mut Findings,
    source: &'s str,
    map: SourceMap,
    heredocs: &'s [Heredoc<'s>],
    functions: Vec<Function<'s>>,
    setting: Setting,
    jumps: Jumps,
    /// The positions of the writes that are the output of the present pipeline.
    output_files: Vec<usize>,
    /// What the last command prints, if the line spells that out.
    printed: Option<SmolStr>,
    /// The state after a success of the last `$(…)`, whose status a lone assignment has.
    substituted: Option<State>,
}

impl Findings {
    /// Walks a script that a shell of its own runs. Gives the state after a status of 0.
    fn script(
        &mut self,
        source: &str,
        map: SourceMap,
        setting: Setting,
        state: State,
    ) -> Walked<State> {
        self.spend(source.len())?;
        let tree = parse::parse(source, self.depth)?;
        let mut walker = Walker {
            findings: self,
            source,
            map,
            heredocs: &tree.heredocs,
            functions: Vec::new(),
            setting,
            jumps: Jumps::default(),
            output_files: Vec::new(),
            printed: None,
            substituted: None,
        };
        let success = walker.subshell(|walker| walker.script(&tree.script, state))?;
        walker.walk_uncalled_functions()?;
        Ok(success)
    }

    fn spend(&mut self, bytes: usize) -> Walked<()> {
        self.expanded_bytes += bytes;
        if self.expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(Unreadable::TooLarge("it expands to more than 16 MiB"));
        }
        Ok(())
    }
}

impl Walker<'_, '_> {
    /// The position that the next part will have.
    fn next_position(&self) -> usize {
        self.findings.parts.len()
    }

    fn parts_in(&mut self, positions: Range<usize>) -> &mut [Part] {
        self.findings.parts.get_mut(positions).unwrap_or_default()
    }

    /// Runs `walk` one level further in.
    fn nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Walked<T>) -> Walked<T> {
        if self.findings.depth >= MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        self.findings.depth += 1;
        let walked = walk(self);
        self.findings.depth -= 1;
        walked
    }

    /// Runs `walk` as a process of its own. Gives its state after a status of 0.
    fn subshell(&mut self, walk: impl FnOnce(&mut Self) -> Walked<Outcome>) -> Walked<State> {
        let outer = std::mem::take(&mut self.jumps);
        let mut outcome = walk(self)?;
        for (code, state) in std::mem::take(&mut self.jumps.traps) {
            self.run_trap(&code, state)?;
        }
        let own = std::mem::replace(&mut self.jumps, outer);
        outcome.allow_for(own.exit.as_ref());
        outcome.allow_for(own.skip.as_ref());
        Ok(outcome.success)
    }

    /// Walks a script that another shell runs, which inherits this command's setting.
    fn other_script(&mut self, source: &str, map: SourceMap, state: State) -> Walked<State> {
        self.nested(|walker| {
            let setting = walker.setting.clone();
            walker.findings.script(source, map, setting, state)
        })
    }
}
