//! Parses bash's grammar, in one pass and to a bounded depth.
//!
//! A guard needs more of a parser than the libraries for this give: every substitution parsed
//! wherever it stands, places in bytes for splicing, and no input that exhausts the stack.

mod compound;
mod escapes;
mod redirects;
mod words;

use std::collections::BTreeSet;

use super::{
    MAX_NESTING, Unreadable,
    tree::{
        Connector, Form, Heredoc, Pipeline, Script, SimpleCommand, Spelling, Stage, Statement,
        Tree, assigned_name,
    },
};

/// The words that end a list of statements.
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];

type Parsed<T> = Result<T, Unreadable>;

struct Parser<'s> {
    source: &'s str,
    /// What has not been read yet.
    rest: &'s str,
    /// Where `rest` ends. Inside a heredoc, that is before the end of the source.
    end: usize,
    depth: usize,
    is_in_substitution: bool,
    /// The heredocs whose bodies start after the next line break.
    awaited: Vec<redirects::AwaitedHeredoc>,
    heredocs: Vec<Heredoc<'s>>,
    /// The places at which `((` has turned out to be no arithmetic.
    double_subshells: BTreeSet<usize>,
}

/// Parses `source`, which is already `depth` levels inside a line.
pub(super) fn parse(source: &str, depth: usize) -> Parsed<Tree<'_>> {
    let mut parser = Parser::new(source, depth);
    let script = parser.script()?;
    if !parser.rest.is_empty() {
        return Err(parser.unexpected());
    }
    Ok(Tree {
        script,
        heredocs: parser.heredocs,
    })
}

/// Parses the word that `source` starts with.
pub(super) fn parse_word(source: &str) -> Parsed<Spelling<'_>> {
    Parser::new(source, 0).word()
}

/// Whether a word that is not quoted ends before `rest`.
fn ends_word(rest: &str) -> bool {
    match rest.as_bytes() {
        [] | [b'\r'] | [b'\r', b'\n', ..] => true,
        [b'<' | b'>', b'(', ..] => false,
        [next, ..] => b" \t\n;&|()<>".contains(next),
    }
}

impl<'s> Parser<'s> {
    fn new(source: &'s str, depth: usize) -> Self {
        Parser {
            source,
            rest: source,
            end: source.len(),
            depth,
            is_in_substitution: false,
            awaited: Vec::new(),
            heredocs: Vec::new(),
            double_subshells: BTreeSet::new(),
        }
    }

    fn position(&self) -> usize {
        self.end - self.rest.len()
    }

    fn text_since(&self, start: usize) -> &'s str {
        self.source.get(start..self.position()).unwrap_or_default()
    }

    fn advance(&mut self, bytes: usize) -> &'s str {
        let (taken, rest) = self.rest.split_at_checked(bytes).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn advance_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'s str {
        let length = self.rest.find(|c| !is_wanted(c));
        self.advance(length.unwrap_or(self.rest.len()))
    }

    fn advance_one(&mut self) -> &'s str {
        self.advance(self.rest.chars().next().map_or(0, char::len_utf8))
    }

    /// Reads `text` if it comes next.
    fn eat(&mut self, text: &str) -> bool {
        let is_next = self.rest.starts_with(text);
        if is_next {
            self.advance(text.len());
        }
        is_next
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(ends_word)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        if self.eat_keyword(keyword) {
            return Ok(());
        }
        Err(self.missing(keyword))
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            return Ok(());
        }
        Err(self.missing(text))
    }

    fn error(&self, cause: String) -> Unreadable {
        let line = 1 + self.text_since(0).matches('\n').count();
        Unreadable::Syntax { cause, line }
    }

    fn missing(&self, text: &str) -> Unreadable {
        self.error(format!("`{text}` is missing"))
    }

    fn unexpected(&self) -> Unreadable {
        match self.rest.split_whitespace().next() {
            Some(next) => self.error(format!("`{next:.20}` is not expected here")),
            None => self.error("it ends too early".into()),
        }
    }

    /// Runs `parse` one level further in.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(Unreadable::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Skips spaces and a comment, up to the end of the line.
    fn skip_blanks(&mut self) {
        loop {
            match self.rest.as_bytes() {
                [b' ' | b'\t', ..] | [b'\r'] | [b'\r', b'\n', ..] => self.advance(1),
                [b'\\', b'\n', ..] => self.advance(2),
                [b'#', ..] => self.advance_while(|c| c != '\n'),
                _ => return,
            };
        }
    }

    fn skip_lines(&mut self) -> Parsed<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.read_awaited_heredocs()?;
            self.skip_blanks();
        }
        Ok(())
    }

    fn is_at_end_of_script(&self) -> bool {
        self.rest.is_empty()
            || [")", ";;", ";&"]
                .iter()
                .any(|end| self.rest.starts_with(end))
            || CLOSERS.iter().any(|closer| self.is_at_keyword(closer))
    }

    /// Reads statements, up to whatever cannot start one.
    fn script(&mut self) -> Parsed<Script<'s>> {
        let mut script = Vec::new();
        self.skip_lines()?;
        while !self.is_at_end_of_script() {
            let mut statement = self.statement()?;
            if !self.is_at_end_of_script() {
                if self.eat("&") {
                    statement.is_background = true;
                } else if !self.eat(";") && !self.rest.starts_with('\n') {
                    return Err(self.unexpected());
                }
            }
            script.push(statement);
            self.skip_lines()?;
        }
        Ok(script)
    }

    fn statement(&mut self) -> Parsed<Statement<'s>> {
        let is_background = self.eat_keyword("coproc");
        let first = self.pipeline()?;
        let mut rest = Vec::new();
        loop {
            let connector = if self.eat("&&") {
                Connector::And
            } else if self.eat("||") {
                Connector::Or
            } else {
                break;
            };
            self.skip_lines()?;
            rest.push((connector, self.pipeline()?));
        }
        Ok(Statement {
            first,
            rest,
            is_background,
        })
    }

    fn pipeline(&mut self) -> Parsed<Pipeline<'s>> {
        let mut is_negated = false;
        loop {
            self.skip_blanks();
            if self.eat_keyword("!") {
                is_negated = !is_negated;
            } else if !self.eat_time_before_compound() {
                break;
            }
        }
        let mut stages = vec![self.stage()?];
        while !self.rest.starts_with("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_lines()?;
            stages.push(self.stage()?);
        }
        Ok(Pipeline { is_negated, stages })
    }

    /// Before a simple command, `time` is left to be read as a wrapper.
    fn eat_time_before_compound(&mut self) -> bool {
        let before = self.rest;
        if self.eat_keyword("time") {
            self.skip_blanks();
            self.eat_keyword("-p");
            self.skip_blanks();
            if self.is_at_compound() || self.is_at_keyword("!") {
                return true;
            }
        }
        self.rest = before;
        false
    }

    fn stage(&mut self) -> Parsed<Stage<'s>> {
        if self.is_at_end_of_script() {
            return Err(self.unexpected());
        }
        if !self.is_at_compound() {
            return self.simple_command();
        }
        let form = self.nested(Parser::compound)?;
        let mut redirects = Vec::new();
        self.skip_blanks();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
            self.skip_blanks();
        }
        Ok(Stage { form, redirects })
    }

    fn simple_command(&mut self) -> Parsed<Stage<'s>> {
        let start = self.position();
        let mut redirects = Vec::new();
        let mut command = SimpleCommand {
            assignments: Vec::new(),
            words: Vec::new(),
            text: "",
        };
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
            } else if ends_word(self.rest) {
                break;
            } else {
                let word = self.word()?;
                let written = self.text_since(word.place.start);
                if command.words.is_empty() && assigned_name(written).is_some() {
                    command.assignments.push(word);
                } else {
                    command.words.push(word);
                }
            }
            command.text = self.text_since(start);
            self.skip_blanks();
        }
        if command.text.is_empty() {
            return Err(self.unexpected());
        }
        let is_one_word =
            command.words.len() == 1 && command.assignments.is_empty() && redirects.is_empty();
        let form = if is_one_word && self.rest.starts_with('(') {
            self.nested(|parser| parser.function(command.text))?
        } else {
            Form::Simple(command)
        };
        Ok(Stage { form, redirects })
    }
}
