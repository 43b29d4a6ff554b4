//! A shell script as it is written, before any word is expanded.

use std::ops::Range;

/// A parsed text.
pub(super) struct Tree<'s> {
    pub(super) script: Script<'s>,
    /// A heredoc's body comes after the end of its command, so commands refer to these by position.
    pub(super) heredocs: Vec<Heredoc<'s>>,
}

/// Statements that run one after another. Lists are flat, so a long one needs no deep stack.
pub(super) type Script<'s> = Vec<Statement<'s>>;

/// Pipelines that are joined by `&&` and `||`.
pub(super) struct Statement<'s> {
    pub(super) first: Pipeline<'s>,
    pub(super) rest: Vec<(Connector, Pipeline<'s>)>,
    pub(super) is_background: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Connector {
    And,
    Or,
}

pub(super) struct Pipeline<'s> {
    pub(super) is_negated: bool,
    pub(super) stages: Vec<Stage<'s>>,
}

/// One member of a pipeline.
pub(super) struct Stage<'s> {
    pub(super) form: Form<'s>,
    pub(super) redirects: Vec<Redirect<'s>>,
}

pub(super) enum Form<'s> {
    Simple(SimpleCommand<'s>),
    Subshell(Script<'s>),
    Group(Script<'s>),
    If {
        branches: Vec<Branch<'s>>,
        otherwise: Script<'s>,
    },
    While {
        branch: Branch<'s>,
        is_until: bool,
    },
    For {
        variable: &'s str,
        /// `None` if the values are not written out.
        values: Option<Vec<Spelling<'s>>>,
        body: Script<'s>,
    },
    Case {
        /// The subject and all patterns.
        words: Vec<Spelling<'s>>,
        bodies: Vec<Script<'s>>,
    },
    Function {
        name: &'s str,
        body: Box<Stage<'s>>,
    },
    /// `[[ … ]]` or `(( … ))`, which run nothing but their substitutions.
    Test(Vec<Spelling<'s>>),
}

pub(super) struct Branch<'s> {
    pub(super) condition: Script<'s>,
    pub(super) body: Script<'s>,
}

pub(super) struct SimpleCommand<'s> {
    /// Those before the program.
    pub(super) assignments: Vec<Spelling<'s>>,
    pub(super) words: Vec<Spelling<'s>>,
    pub(super) text: &'s str,
}

pub(super) enum Redirect<'s> {
    File {
        reads: bool,
        writes: bool,
        /// After `>&` or `<&`, a number or `-` names a descriptor.
        may_be_descriptor: bool,
        target: Spelling<'s>,
    },
    /// The heredoc at this position.
    Heredoc(usize),
    /// `<<< word`.
    Text(Spelling<'s>),
}

#[derive(Default)]
pub(super) struct Heredoc<'s> {
    pub(super) body: Vec<Piece<'s>>,
    pub(super) strips_tabs: bool,
}

/// A word as it is written.
pub(super) struct Spelling<'s> {
    pub(super) pieces: Vec<Piece<'s>>,
    pub(super) place: Range<usize>,
}

pub(super) struct Piece<'s> {
    pub(super) content: Content<'s>,
    pub(super) is_quoted: bool,
}

pub(super) enum Content<'s> {
    /// Text that stands in the source as it is, from this byte on.
    Text(&'s str, usize),
    /// `$'…'`, with its escapes resolved.
    Decoded(String),
    Variable(&'s str),
    /// `$(…)`.
    Substitution(Script<'s>),
    /// What stands between backticks, from this byte on. The shell parses it only when it runs.
    Backticks(&'s str, usize),
    /// `<(…)` or `>(…)`.
    Process(Script<'s>),
    /// An expansion whose value is not worked out, with its text and the pieces inside it.
    Opaque(&'s str, Vec<Piece<'s>>),
}

/// Whether a variable can have this name.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c == '_' || c.is_ascii_alphanumeric())
}

/// The variable that a word sets, if it starts like `a=`, `a+=` or `a[1]=`.
pub(super) fn assigned_name(word: &str) -> Option<&str> {
    let (target, _) = word.split_once('=')?;
    let target = target.strip_suffix('+').unwrap_or(target);
    let name = match target.split_once('[') {
        Some((name, _)) if target.ends_with(']') => name,
        _ => target,
    };
    if is_name(name) { Some(name) } else { None }
}
