//! The tokens of a text, with their places in bytes.
//!
//! What a database would cut into other tokens than the parser does is refused here.

use std::ops::Range;

use sqlparser::{
    dialect,
    keywords::Keyword,
    tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace},
};

use super::{Dialect, Unreadable, unreadable};

pub(super) struct Tokens<'t> {
    text: &'t str,
    pub(super) all: Vec<TokenWithSpan>,
    /// Where each token starts.
    starts: Vec<usize>,
}

/// The tokens of one statement, less spaces and comments.
pub(super) struct Lexemes<'a> {
    text: &'a str,
    pub(super) all: Vec<Lexeme<'a>>,
}

pub(super) struct Lexeme<'a> {
    pub(super) token: &'a Token,
    pub(super) place: Range<usize>,
    /// How many brackets are around it.
    pub(super) depth: usize,
}

impl<'t> Tokens<'t> {
    pub(super) fn read(
        text: &'t str,
        dialect: Dialect,
        grammar: &dyn dialect::Dialect,
    ) -> Result<Self, Unreadable> {
        // A client written in C stops reading there.
        if text.contains('\0') {
            return Err(unreadable("it holds a NUL character"));
        }
        let may_be_mysql = dialect.is("mysql") || dialect.is("generic");
        if may_be_mysql && Tokens::has_comment_that_runs(text, grammar)? {
            return Err(unreadable("it has a comment that MySQL would run"));
        }
        let all = Tokenizer::new(grammar, text)
            .tokenize_with_location()
            .map_err(unreadable)?;
        let starts = starts_in_bytes(text, &all);
        let tokens = Tokens { text, all, starts };
        tokens.check_comments()?;
        if dialect.is("mssql") {
            tokens.check_hidden_statements()?;
        }
        Ok(tokens)
    }

    fn check_comments(&self) -> Result<(), Unreadable> {
        for token in &self.all {
            if let Token::Whitespace(Whitespace::SingleLineComment { comment, .. }) = &token.token
                && comment.trim_end().contains('\r')
            {
                return Err(unreadable(
                    "databases differ on whether a carriage return ends a comment",
                ));
            }
        }
        Ok(())
    }

    /// SQL Server needs no `;` between statements, and the parser takes these words for aliases.
    fn check_hidden_statements(&self) -> Result<(), Unreadable> {
        const STARTERS: &str = "backup begin break checkpoint commit continue dbcc deny exec execute grant \
            kill print raiserror readtext reconfigure restore return revert revoke rollback setuser \
            shutdown updatetext waitfor writetext";
        for token in &self.all {
            if let Token::Word(word) = &token.token
                && word.quote_style.is_none()
                && STARTERS
                    .split(' ')
                    .any(|starter| word.value.eq_ignore_ascii_case(starter))
            {
                return Err(unreadable(format!(
                    "`{word}` starts a statement of no known kind"
                )));
            }
        }
        Ok(())
    }

    /// Whether a comment starts with `/*!` or `/*M!`. The tokenizer takes such a comment for its
    /// content, so the text is cut again without the marks.
    fn has_comment_that_runs(
        text: &str,
        grammar: &dyn dialect::Dialect,
    ) -> Result<bool, Unreadable> {
        const MARK: &str = "\0";
        if !text.contains("/*!") && !text.contains("/*M!") {
            return Ok(false);
        }
        let marked = text.replace("/*!", "/*\0").replace("/*M!", "/*\0");
        let tokens = Tokenizer::new(grammar, &marked)
            .tokenize()
            .map_err(unreadable)?;
        Ok(tokens.iter().any(|token| {
            matches!(token, Token::Whitespace(Whitespace::MultiLineComment(comment)) if comment.starts_with(MARK))
        }))
    }

    fn place(&self, position: usize) -> Range<usize> {
        let start = |position| {
            self.starts
                .get(position)
                .copied()
                .unwrap_or(self.text.len())
        };
        start(position)..start(position + 1)
    }

    pub(super) fn between(&self, positions: Range<usize>) -> Lexemes<'_> {
        let mut all = Vec::new();
        let mut depth = 0_usize;
        let tokens = self.all.get(positions.start..).unwrap_or_default();
        for (position, TokenWithSpan { token, .. }) in positions.zip(tokens) {
            if *token == Token::RParen {
                depth = depth.saturating_sub(1);
            }
            if !matches!(token, Token::Whitespace(_) | Token::SemiColon) {
                let place = self.place(position);
                all.push(Lexeme {
                    token,
                    place,
                    depth,
                });
            }
            if *token == Token::LParen {
                depth += 1;
            }
        }
        Lexemes {
            text: self.text,
            all,
        }
    }
}

/// The tokenizer counts lines and characters.
fn starts_in_bytes(text: &str, tokens: &[TokenWithSpan]) -> Vec<usize> {
    let mut starts = Vec::with_capacity(tokens.len());
    let mut chars = text.chars();
    let mut here = Location::new(1, 1);
    for token in tokens {
        while here < token.span.start {
            here = match chars.next() {
                Some('\n') => Location::new(here.line + 1, 1),
                Some(_) => Location::new(here.line, here.column + 1),
                None => break,
            };
        }
        starts.push(text.len() - chars.as_str().len());
    }
    starts
}

impl Lexemes<'_> {
    /// The first two words, by which a message names the statement.
    pub(super) fn beginning(&self) -> String {
        let first = self.all.iter().take(2);
        let words = first.filter(|lexeme| matches!(lexeme.token, Token::Word(_)));
        let words: Vec<_> = words
            .filter_map(|word| self.text.get(word.place.clone()))
            .collect();
        format!("{:.60}", words.join(" "))
    }
}

impl Lexeme<'_> {
    pub(super) fn is(&self, keyword: Keyword) -> bool {
        matches!(self.token, Token::Word(word) if word.keyword == keyword)
    }
}
