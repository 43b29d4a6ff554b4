//! Words: their quotes, and the expansions in them.

use super::{Parsed, Parser, ends_word, escapes};
use crate::shell::{
    UNKNOWN,
    tree::{Content, Piece, Script, Spelling, assigned_name, is_name},
};

/// The characters that have a meaning of their own in a word that is not quoted.
fn is_special(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\n' | '\r' | ';' | '&' | '|' | '(' | ')')
        || matches!(c, '<' | '>' | '\'' | '"')
        || starts_expansion(c)
}

fn starts_expansion(c: char) -> bool {
    matches!(c, '$' | '`' | '\\' | UNKNOWN)
}

impl Spelling<'_> {
    /// A word that stands nowhere, for values that cannot be known.
    pub(super) fn unknown() -> Self {
        let piece = Piece {
            content: Content::Opaque("", Vec::new()),
            is_quoted: false,
        };
        Spelling {
            pieces: vec![piece],
            place: 0..0,
        }
    }
}

impl<'s> Parser<'s> {
    pub(super) fn required_word(&mut self) -> Parsed<Spelling<'s>> {
        self.skip_blanks();
        if ends_word(self.rest) {
            return Err(self.unexpected());
        }
        self.word()
    }

    pub(super) fn word(&mut self) -> Parsed<Spelling<'s>> {
        let start = self.position();
        let mut pieces = Vec::new();
        loop {
            let so_far = self.text_since(start);
            if !self.rest.starts_with('(') {
                if ends_word(self.rest) {
                    break;
                }
                self.bare_piece(&mut pieces)?;
            } else if pieces.len() == 1 && so_far.ends_with('=') && assigned_name(so_far).is_some()
            {
                pieces.push(self.opaque(false, Parser::array)?);
            } else if so_far.ends_with(['?', '*', '+', '@', '!']) {
                // An extended glob, such as `!(a|b)`.
                pieces.push(self.opaque(false, |parser| parser.bracketed('(', ')', false))?);
            } else {
                break;
            }
        }
        Ok(Spelling {
            pieces,
            place: start..self.position(),
        })
    }

    /// Text of one character or more, up to one that `ends` it.
    fn text(&mut self, is_quoted: bool, ends: impl Fn(char) -> bool) -> Piece<'s> {
        let start = self.position();
        self.advance_one();
        self.advance_while(|c| !ends(c));
        Piece {
            content: Content::Text(self.text_since(start), start),
            is_quoted,
        }
    }

    /// Adds what comes next outside of quotes.
    fn bare_piece(&mut self, pieces: &mut Vec<Piece<'s>>) -> Parsed<()> {
        let start = self.position();
        if self.eat("\\\n") {
            return Ok(());
        }
        if self.eat("\"") || self.eat("$\"") {
            // Even with nothing between them, quotes make a word.
            pieces.push(Piece {
                content: Content::Text("", start),
                is_quoted: true,
            });
            return self.quoted_text(Some('"'), pieces);
        }
        let content = if self.eat("'") {
            let text = self.advance_while(|c| c != '\'');
            self.expect("'")?;
            Content::Text(text, start + 1)
        } else if self.eat("$'") {
            let text = self.until_unescaped('\'')?;
            Content::Decoded(escapes::decode(text))
        } else if self.rest.len() > 1 && self.eat("\\") {
            Content::Text(self.advance_one(), start + 1)
        } else if self.eat("<(") || self.eat(">(") {
            Content::Process(self.nested(Parser::substitution)?)
        } else {
            pieces.push(match self.expansion(false)? {
                Some(piece) => piece,
                None => self.text(false, is_special),
            });
            return Ok(());
        };
        pieces.push(Piece {
            content,
            is_quoted: true,
        });
        Ok(())
    }

    /// Reads past the next `closer` that is not escaped, and gives the text before it.
    fn until_unescaped(&mut self, closer: char) -> Parsed<&'s str> {
        let start = self.position();
        self.advance_while(|c| c != closer && c != '\\');
        while self.eat("\\") {
            self.advance_one();
            self.advance_while(|c| c != closer && c != '\\');
        }
        let text = self.text_since(start);
        self.expect(&closer.to_string())?;
        Ok(text)
    }

    /// Adds the pieces in double quotes, or without a `closer` those of a heredoc.
    pub(super) fn quoted_text(
        &mut self,
        closer: Option<char>,
        pieces: &mut Vec<Piece<'s>>,
    ) -> Parsed<()> {
        let ends_text = |c| starts_expansion(c) || Some(c) == closer;
        while self.rest.chars().next() != closer {
            if self.rest.is_empty() {
                return Err(self.missing("\""));
            }
            if self.eat("\\\n") {
                continue;
            }
            let escaped = self.rest.strip_prefix('\\').unwrap_or_default();
            if escaped.starts_with(ends_text) {
                self.advance(1);
                pieces.push(self.text(true, ends_text));
                continue;
            }
            pieces.push(match self.expansion(true)? {
                Some(piece) => piece,
                None => self.text(true, ends_text),
            });
        }
        self.advance_one();
        Ok(())
    }

    /// Reads an expansion, if one comes next.
    fn expansion(&mut self, is_quoted: bool) -> Parsed<Option<Piece<'s>>> {
        let start = self.position();
        let content = match self.rest.as_bytes() {
            [0, ..] => Content::Opaque(self.advance(1), Vec::new()),
            [b'`', ..] => {
                self.advance(1);
                Content::Backticks(self.until_unescaped('`')?, start + 1)
            }
            [b'$', b'\\', b'\n', ..] => return Err(self.error("a line breaks after `$`".into())),
            [b'$', b'(' | b'{' | b'[', ..] => {
                self.advance(1);
                self.bracketed_expansion(is_quoted)?
            }
            [b'$', b'_' | b'a'..=b'z' | b'A'..=b'Z', ..] => {
                self.advance(1);
                Content::Variable(self.advance_while(|c| c == '_' || c.is_ascii_alphanumeric()))
            }
            [b'$', next, ..] if b"0123456789@*#?-$!".contains(next) => {
                self.advance(1);
                Content::Variable(self.advance(1))
            }
            _ => return Ok(None),
        };
        Ok(Some(Piece { content, is_quoted }))
    }

    /// What follows a `$` and starts with a bracket.
    fn bracketed_expansion(&mut self, is_quoted: bool) -> Parsed<Content<'s>> {
        if let Some(piece) = self.arithmetic()? {
            return Ok(piece.content);
        }
        if self.eat("(") {
            return Ok(Content::Substitution(self.nested(Parser::substitution)?));
        }
        if self.rest.starts_with('[') {
            let read = |parser: &mut Self| parser.bracketed('[', ']', true);
            return Ok(self.opaque(is_quoted, read)?.content);
        }
        if self
            .rest
            .chars()
            .nth(1)
            .is_some_and(|c| c.is_whitespace() || c == '|')
        {
            return Err(self.error("a command in `${ …; }` is not read; write `$(…)`".into()));
        }
        let read = |parser: &mut Self| parser.bracketed('{', '}', is_quoted);
        let content = self.opaque(is_quoted, read)?.content;
        if let Content::Opaque(text, _) = content
            && let Some(name) = text.get(1..text.len() - 1)
            && (is_name(name) || name.parse::<u8>().is_ok())
        {
            return Ok(Content::Variable(name));
        }
        Ok(content)
    }

    /// The script after `$(`.
    fn substitution(&mut self) -> Parsed<Script<'s>> {
        // A line break in here starts no heredoc of the command around it.
        let outer_heredocs = std::mem::take(&mut self.awaited);
        let was_inside = std::mem::replace(&mut self.is_in_substitution, true);
        let script = self.script()?;
        self.expect(")")?;
        if !self.awaited.is_empty() {
            return Err(self.error("a heredoc inside `$(…)` has no body".into()));
        }
        self.is_in_substitution = was_inside;
        self.awaited = outer_heredocs;
        Ok(script)
    }

    /// A piece whose value is not worked out. `read` gives the pieces inside it.
    fn opaque(
        &mut self,
        is_quoted: bool,
        read: impl FnOnce(&mut Self) -> Parsed<Vec<Piece<'s>>>,
    ) -> Parsed<Piece<'s>> {
        let start = self.position();
        let inner = self.nested(read)?;
        Ok(Piece {
            content: Content::Opaque(self.text_since(start), inner),
            is_quoted,
        })
    }

    /// The pieces from the `opener` that comes next up to its `closer`.
    fn bracketed(&mut self, opener: char, closer: char, is_quoted: bool) -> Parsed<Vec<Piece<'s>>> {
        let mut pieces = Vec::new();
        let mut open = 1;
        // In quoted text, single quotes hide a closer, and yet expansions in them run.
        let mut is_in_single_quotes = false;
        self.advance(1);
        while open > 0 {
            match self.rest.chars().next() {
                None => return Err(self.missing(&closer.to_string())),
                Some('\'') if is_quoted => is_in_single_quotes = !is_in_single_quotes,
                Some(_) if is_quoted && self.rest.starts_with("$'") => {}
                Some('$') if !self.rest.starts_with("$'") => {
                    if let Some(piece) = self.expansion(is_quoted)? {
                        pieces.push(piece);
                        continue;
                    }
                }
                Some('"') if is_in_single_quotes => {}
                Some(c) if starts_expansion(c) || self.is_at_quotes_or_process(is_quoted) => {
                    self.bare_piece(&mut pieces)?;
                    continue;
                }
                Some(_) if is_in_single_quotes => {}
                Some(c) if c == closer => open -= 1,
                // The first `}` closes a `${`.
                Some(c) if c == opener && c != '{' => open += 1,
                Some(_) => {}
            }
            self.advance_one();
        }
        Ok(pieces)
    }

    fn is_at_quotes_or_process(&self, is_quoted: bool) -> bool {
        let is_process = self.rest.starts_with("<(") || self.rest.starts_with(">(");
        self.rest.starts_with(['\'', '"']) || (is_process && !is_quoted)
    }

    /// The `(a b)` of an assignment.
    fn array(&mut self) -> Parsed<Vec<Piece<'s>>> {
        let mut pieces = Vec::new();
        self.advance(1);
        self.skip_lines()?;
        while !self.eat(")") {
            pieces.extend(self.required_word()?.pieces);
            self.skip_lines()?;
        }
        Ok(pieces)
    }

    /// Reads `((…))`, if it comes next. Unless `))` closes it, `((` opens two subshells.
    fn arithmetic(&mut self) -> Parsed<Option<Piece<'s>>> {
        let start = self.position();
        // Each place is tried once, or nested ones would take exponential time.
        if !self.rest.starts_with("((") || self.double_subshells.contains(&start) {
            return Ok(None);
        }
        let before = self.rest;
        let piece = self.opaque(true, |parser| {
            parser.advance(1);
            parser.bracketed('(', ')', true)
        })?;
        if !self.eat(")") {
            self.double_subshells.insert(start);
            self.rest = before;
            return Ok(None);
        }
        Ok(Some(piece))
    }

    /// The same as a word.
    pub(super) fn arithmetic_word(&mut self) -> Parsed<Option<Spelling<'s>>> {
        let start = self.position();
        Ok(self.arithmetic()?.map(|piece| Spelling {
            pieces: vec![piece],
            place: start..self.position(),
        }))
    }
}
