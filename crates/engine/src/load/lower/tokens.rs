//! An expression's text and tokens.
//!
//! The parser's tree has no positions and has rounded its fractions. Places for errors, exact
//! numbers and fingerprints therefore all come from the tokens.

use std::ops::Range;

use cel::{
    ParseError,
    parser::pratt_parser::{Lexer, Token, TokenKind},
};
use rust_decimal::Decimal;

use crate::{json::Number, names::digest, yaml::Span};

/// The tokens of one expression, without spaces and comments.
pub(super) struct Tokens<'a> {
    /// The YAML value that holds the expression. A message holds other text as well.
    text: &'a str,
    /// Where `text` stands in its file.
    span: &'a Span,
    /// Where the expression stands in `text`.
    part: Range<usize>,
    /// Their offsets count from the start of `text`.
    tokens: Vec<Token>,
}

impl<'a> Tokens<'a> {
    /// Splits `part` of the `text` that stands at `span`, up to the first thing that is no token.
    pub(super) fn new(span: &'a Span, text: &'a str, part: Range<usize>) -> Self {
        let mut lexer = Lexer::new(text.get(part.clone()).unwrap_or_default());
        let mut tokens = Vec::new();
        loop {
            let token = lexer.lex();
            match token.kind {
                TokenKind::TokEnd | TokenKind::TokError => break,
                TokenKind::TokWhitespace | TokenKind::TokComment => {}
                _ => tokens.push(Token {
                    start: token.start + part.start,
                    end: token.end + part.start,
                    ..token
                }),
            }
        }
        Tokens {
            text,
            span,
            part,
            tokens,
        }
    }

    fn word(&self, token: &Token) -> &'a str {
        self.text.get(token.start..token.end).unwrap_or_default()
    }

    /// A number that stands for the expression in stored state, so it may never change between
    /// versions. A word for which `let_fingerprint` gives a number counts as that number, so that
    /// renaming a `let` changes nothing.
    pub(super) fn fingerprint(&self, let_fingerprint: impl Fn(&str) -> Option<u64>) -> u64 {
        let mut words = Vec::new();
        let mut after_dot = false;
        for token in &self.tokens {
            let word = self.word(token);
            if !after_dot && let Some(fingerprint) = let_fingerprint(word) {
                words.push(fingerprint.to_string());
            } else {
                words.push(word.replace('\'', "\""));
            }
            after_dot = word == ".";
        }
        digest(&words.join(" "))
    }

    /// The place of the first token that is `word`, bare or quoted. A field's name is taken only if
    /// there is no other such token, and the whole value if there is none at all.
    pub(super) fn place_of(&self, word: &str) -> Span {
        let best = self
            .tokens
            .iter()
            .filter(|token| self.word(token).trim_matches(['"', '\'']) == word)
            .min_by_key(|token| self.is_field_name(token));
        match best {
            Some(token) => self.span.narrow(self.text, token.start..token.end),
            None => self.span.clone(),
        }
    }

    fn is_field_name(&self, token: &Token) -> bool {
        let before = self.text.get(..token.start).unwrap_or_default();
        let after = self.text.get(token.end..).unwrap_or_default();
        before.ends_with('.') && !after.starts_with('(')
    }

    /// The place of the token at which the parser gave up.
    pub(super) fn place_of_error(&self, error: &ParseError) -> Span {
        // The parser counts lines and columns from 1, and gives less where it has no position.
        let (line, column) = error.pos;
        let lines_before = (line - 1).max(0) as usize;
        let columns_before = (column - 1).max(0) as usize;
        let source = self.text.get(self.part.clone()).unwrap_or_default();
        let line_start: usize = source
            .split_inclusive('\n')
            .take(lines_before)
            .map(str::len)
            .sum();
        let offset = self.part.start + line_start + columns_before;

        let token = self.tokens.iter().find(|token| token.end > offset);
        let range = match token.or(self.tokens.last()) {
            Some(token) => token.start..token.end,
            None => self.part.clone(),
        };
        self.span.narrow(self.text, range)
    }

    /// The number that was written where the parser read `rounded`. It fails, with the token to
    /// blame, if a decimal cannot hold the number or if two different numbers round alike.
    pub(super) fn exact_fraction(&self, rounded: f64) -> Result<Decimal, &'a str> {
        let mut candidates = self
            .tokens
            .iter()
            .filter(|token| token.kind == TokenKind::TokFloat)
            .map(|token| self.word(token))
            .filter(|word| word.parse() == Ok(rounded.abs()));
        let first = candidates.next().unwrap_or_default();
        let number = parse_fraction(first).ok_or(first)?;
        if candidates.any(|other| parse_fraction(other) != Some(number)) {
            return Err(first);
        }
        Ok(if rounded < 0.0 { -number } else { number })
    }
}

fn parse_fraction(word: &str) -> Option<Decimal> {
    // CEL allows `.5`, and JSON does not.
    let zero = if word.starts_with('.') { "0" } else { "" };
    Number::parse(&format!("{zero}{word}"))?.to_decimal()
}
