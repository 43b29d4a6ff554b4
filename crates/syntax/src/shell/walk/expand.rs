//! Expands a word as bash does: braces, `~`, variables and substitutions, and then splitting.
//!
//! In between, a word is *marked* text: a backslash stands before each character that quotes have
//! made plain, and `\"` where quotes were, since even empty ones make a word.

use smol_str::SmolStr;

use super::{
    Walked, Walker,
    source_map::SourceMap,
    state::{State, Value},
};
use crate::{
    braces,
    shell::{
        UNKNOWN,
        tree::{Content, Form, Piece, Spelling, Statement, assigned_name},
        word::Word,
    },
};

const BLANKS: &str = " \t\n";
/// What has a meaning in a word as it is written, and none in the value of a variable.
const OF_SPELLING: &str = "\\{},~";
const OF_GLOBS: &str = "*?[]";
const QUOTES: &str = "\\\"";
/// Stands in marked text for a value that is the name of any one file.
const GLOB_VALUE: &str = "\\'";

fn push_marked(marked: &mut String, text: &str, is_plain: impl Fn(char) -> bool) {
    for c in text.chars() {
        if is_plain(c) {
            marked.push('\\');
        }
        marked.push(c);
    }
}

fn push_quoted(marked: &mut String, text: &str) {
    marked.push_str(QUOTES);
    push_marked(marked, text, |c| {
        c == UNKNOWN
            || [BLANKS, OF_SPELLING, OF_GLOBS]
                .iter()
                .any(|set| set.contains(c))
    });
}

/// The text of a word that needs no expanding.
fn plain_text(spelling: &Spelling) -> Option<SmolStr> {
    let mut texts = spelling.pieces.iter().map(|piece| match piece.content {
        Content::Text(text, _) if piece.is_quoted || !text.contains(['{', '~', '*', '?', '[']) => {
            Some(text)
        }
        _ => None,
    });
    match spelling.pieces.len() {
        1 => texts.next()?.map(SmolStr::new),
        _ => texts.collect(),
    }
}

impl<'s> Walker<'_, 's> {
    pub(super) fn expand_all(
        &mut self,
        spellings: &'s [Spelling<'s>],
        state: &mut State,
    ) -> Walked<Vec<Word>> {
        let mut words = Vec::with_capacity(spellings.len());
        for spelling in spellings {
            self.expand(spelling, state, &mut words)?;
        }
        Ok(words)
    }

    /// Adds the words that `spelling` comes to.
    pub(super) fn expand(
        &mut self,
        spelling: &'s Spelling<'s>,
        state: &mut State,
        words: &mut Vec<Word>,
    ) -> Walked<()> {
        let start = words.len();
        self.findings
            .spend(size_of_val(spelling.pieces.as_slice()))?;
        let written = self.source.get(spelling.place.clone());
        if let (Some("\"$@\""), Some(arguments)) = (written, &state.arguments) {
            words.extend(arguments.iter().map(|word| word.derive(word.text.clone())));
        } else if let Some(text) = plain_text(spelling) {
            words.push(Word::of(text));
        } else {
            let marked = self.mark(&spelling.pieces, state)?;
            let choices = braces::expand(&marked).unwrap_or_else(|| vec![UNKNOWN.into()]);
            for choice in choices {
                self.findings.spend(choice.len())?;
                split(&resolve_tilde(choice, state), words);
            }
        }
        let is_text = |piece: &Piece| matches!(piece.content, Content::Text(..));
        let can_be_replaced = words.len() == start + 1 && spelling.pieces.iter().all(is_text);
        for word in words.iter_mut().skip(start) {
            self.findings.spend(size_of::<Word>() + word.text.len())?;
            word.written = spelling.place.clone();
            if can_be_replaced {
                word.span = self.map.in_line(&spelling.place);
            }
        }
        Ok(())
    }

    /// The one text that these pieces come to where nothing is split, as in an assignment.
    pub(super) fn expand_whole(
        &mut self,
        pieces: &'s [Piece<'s>],
        state: &mut State,
    ) -> Walked<Value> {
        let mut text = String::new();
        let mut is_glob = false;
        for piece in pieces {
            let value = self.value_of(piece, state)?;
            text += &value.text;
            is_glob |= value.is_glob;
        }
        Ok(Value {
            text: text.into(),
            is_glob,
        })
    }

    fn mark(&mut self, pieces: &'s [Piece<'s>], state: &mut State) -> Walked<String> {
        let mut marked = String::new();
        for (position, piece) in pieces.iter().enumerate() {
            let mut value = self.value_of(piece, state)?;
            // Braces come first, so `$a{1,2}` is `$a1 $a2`.
            if let Content::Variable(name) = piece.content
                && let Some(next) = pieces.get(position + 1)
                && let Content::Text(text, start) = next.content
                && text.starts_with('{')
                && !next.is_quoted
                && self
                    .source
                    .get(..start)
                    .is_some_and(|before| before.ends_with(name))
            {
                value = Value::UNKNOWN;
            }
            if value.is_glob {
                marked += GLOB_VALUE;
            }
            match &piece.content {
                Content::Variable("@") => marked.push(UNKNOWN),
                _ if piece.is_quoted => push_quoted(&mut marked, &value.text),
                Content::Text(text, _) => push_marked(&mut marked, text, |c| c == '\\'),
                _ if state.variable("IFS").is_some() => marked.push(UNKNOWN),
                _ => push_marked(&mut marked, &value.text, |c| OF_SPELLING.contains(c)),
            }
        }
        Ok(marked)
    }

    /// The value of one piece. The commands that it runs become parts.
    fn value_of(&mut self, piece: &'s Piece<'s>, state: &mut State) -> Walked<Value> {
        let value = match &piece.content {
            Content::Text(text, _) => Value::of(*text),
            Content::Decoded(text) => Value::of(text),
            Content::Variable(name) => state.value(name),
            Content::Substitution(script) => self.substitute(script, state)?,
            Content::Backticks(text, start) => {
                let script = between_backticks(text, piece.is_quoted);
                let mut map = SourceMap::default();
                if script == *text {
                    map = SourceMap::verbatim(self.map.in_line(&(*start..start + text.len())));
                }
                self.other_script(&script, map, state.clone())?;
                Value::UNKNOWN
            }
            Content::Process(script) => {
                let start = self.next_position();
                self.substitute(script, state)?;
                self.put_in_background(start);
                Value::of("/dev/fd/63")
            }
            Content::Opaque(text, inner) => {
                self.nested(|walker| walker.expand_whole(inner, state))?;
                // As `${a:=b}` and `((a++))` do.
                if text.contains('=') || text.contains("++") || text.contains("--") {
                    self.findings.spend(text.len())?;
                    state.forget(|name| text.contains(name));
                }
                value_unless_empty(text, state).unwrap_or(Value::UNKNOWN)
            }
        };
        self.findings.spend(size_of_val(piece) + value.text.len())?;
        Ok(value)
    }

    fn substitute(&mut self, script: &'s [Statement<'s>], state: &State) -> Walked<Value> {
        self.printed = None;
        let success =
            self.nested(|walker| walker.subshell(|walker| walker.script(script, state.clone())))?;
        self.substituted = Some(success);
        let printed = self.printed.take();
        let Some((command, redirects)) = lone_command(script) else {
            return Ok(Value::UNKNOWN);
        };
        Ok(match (command, redirects, printed) {
            // This is how agents write long texts.
            (_, 1, Some(text)) if command.starts_with("cat") => {
                Value::of(text.trim_end_matches('\n'))
            }
            ("pwd", 0, _) if state.variable("PWD").is_none() => state.value("PWD"),
            ("mktemp" | "mktemp -d", 0, _) if state.variable("TMPDIR").is_none() => Value {
                text: "/tmp/tmp.*".into(),
                is_glob: true,
            },
            _ => Value::UNKNOWN,
        })
    }
}

/// The value of `{a:?…}` or `{a:-…}`, where `a` is known and is not empty.
fn value_unless_empty(text: &str, state: &State) -> Option<Value> {
    let (name, fallback) = text.strip_prefix('{')?.split_once(':')?;
    let value = state.variable(name)?;
    if !fallback.starts_with(['?', '-']) || value.text.is_empty() || value.text.contains(UNKNOWN) {
        return None;
    }
    Some(value.clone())
}

/// The script that `text` spells between backticks.
fn between_backticks(text: &str, is_quoted: bool) -> String {
    let can_be_escaped = |c: &char| matches!(c, '\\' | '`' | '$') || (is_quoted && *c == '"');
    let mut script = String::new();
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\\' => script.push(chars.next_if(can_be_escaped).unwrap_or(c)),
            _ => script.push(c),
        }
    }
    script
}

/// If a script is one simple command: its text, and how many redirects it has.
fn lone_command<'s>(script: &'s [Statement<'s>]) -> Option<(&'s str, usize)> {
    let [statement] = script else {
        return None;
    };
    match (statement.first.stages.as_slice(), statement.rest.is_empty()) {
        ([stage], true) => match &stage.form {
            Form::Simple(command) => Some((command.text, stage.redirects.len())),
            _ => None,
        },
        _ => None,
    }
}

/// Marked text with its `~` resolved: at its start, or after the `=` of a word like `of=~/x`.
fn resolve_tilde(marked: String, state: &State) -> String {
    let name_length = match assigned_name(&marked) {
        Some(name) => name.len() + 1,
        None => 0,
    };
    let (name, path) = marked
        .split_at_checked(name_length)
        .unwrap_or(("", &marked));
    let Some(after_tilde) = path.strip_prefix('~') else {
        return marked;
    };
    let user = after_tilde.split('/').next().unwrap_or_default();
    if user.contains('\\') {
        return marked;
    }
    let mut resolved = name.to_owned();
    push_quoted(&mut resolved, &state.tilde(user).text);
    resolved + after_tilde.get(user.len()..).unwrap_or_default()
}

/// Adds the words of marked text, which blanks that are not plain keep apart.
fn split(marked: &str, words: &mut Vec<Word>) {
    let mut text = String::new();
    let mut word = Word::default();
    let mut has_quotes = false;
    let mut has_bracket = false;
    let mut chars = marked.chars().chain([' ']);
    while let Some(c) = chars.next() {
        if c == '\\' {
            match chars.next() {
                Some('"') => has_quotes = true,
                Some('\'') => word.is_glob = true,
                plain => text.extend(plain),
            }
        } else if !BLANKS.contains(c) {
            word.is_glob |= matches!(c, '*' | '?') || (c == ']' && has_bracket);
            word.may_split |= c == UNKNOWN;
            has_bracket |= c == '[';
            text.push(c);
        } else if has_quotes || !text.is_empty() {
            word.text = std::mem::take(&mut text).into();
            words.push(std::mem::take(&mut word));
            has_quotes = false;
            has_bracket = false;
        }
    }
}
