//! Redirects, and the bodies of heredocs.

use super::{Parsed, Parser};
use crate::shell::tree::{Content, Heredoc, Piece, Redirect, is_name};

/// Where one is the start of another, the longer comes first.
const OPERATORS: [&str; 12] = [
    "<<<", "<<-", "<<", "<>", "<&", "<", "&>>", "&>", ">>", ">|", ">&", ">",
];

/// A heredoc whose body has not been reached.
pub(super) struct AwaitedHeredoc {
    /// Its place among the tree's heredocs.
    position: usize,
    delimiter: String,
    is_quoted: bool,
    strips_tabs: bool,
}

/// `text` without the `2` or `{name}` that may stand before an operator.
fn without_descriptor(text: &str) -> &str {
    let after_name = text.trim_start_matches(|c: char| c == '{' || c == '_' || c.is_alphanumeric());
    let name = text.strip_suffix(after_name).unwrap_or_default();
    let rest = match (name.strip_prefix('{'), after_name.strip_prefix('}')) {
        (Some(name), Some(rest)) if is_name(name) => rest,
        _ => text.trim_start_matches(|c: char| c.is_ascii_digit()),
    };
    if rest.starts_with(['<', '>']) {
        rest
    } else {
        text
    }
}

/// Whether the line's break is escaped.
fn is_continued(line: &str) -> bool {
    let backslashes = line.len() - line.trim_end_matches('\\').len();
    backslashes % 2 == 1
}

impl<'s> Parser<'s> {
    /// Reads a redirect, if one comes next.
    pub(super) fn redirect(&mut self) -> Parsed<Option<Redirect<'s>>> {
        let rest = without_descriptor(self.rest);
        if !rest.starts_with(['<', '>', '&']) || rest.starts_with("<(") || rest.starts_with(">(") {
            return Ok(None);
        }
        let Some(operator) = OPERATORS.into_iter().find(|known| rest.starts_with(known)) else {
            return Ok(None);
        };
        self.rest = rest;
        self.advance(operator.len());
        let target = self.required_word()?;
        Ok(Some(match operator {
            "<<<" => Redirect::Text(target),
            "<<" | "<<-" => self.await_heredoc(&target.pieces, operator == "<<-")?,
            _ => Redirect::File {
                reads: operator.contains('<'),
                writes: operator.contains('>'),
                may_be_descriptor: operator.ends_with('&'),
                target,
            },
        }))
    }

    fn await_heredoc(&mut self, pieces: &[Piece], strips_tabs: bool) -> Parsed<Redirect<'s>> {
        let mut delimiter = String::new();
        for piece in pieces {
            match &piece.content {
                Content::Text(text, _) => delimiter += text,
                _ => return Err(self.error("a heredoc's delimiter must be plain text".into())),
            }
        }
        let position = self.heredocs.len();
        self.heredocs.push(Heredoc::default());
        self.awaited.push(AwaitedHeredoc {
            position,
            delimiter,
            is_quoted: pieces.iter().any(|piece| piece.is_quoted),
            strips_tabs,
        });
        Ok(Redirect::Heredoc(position))
    }

    /// Reads the bodies that start here, at the beginning of a line.
    pub(super) fn read_awaited_heredocs(&mut self) -> Parsed<()> {
        for awaited in std::mem::take(&mut self.awaited) {
            let start = self.position();
            let text = self.skip_body(&awaited);
            let body = if awaited.is_quoted {
                vec![Piece {
                    content: Content::Text(text, start),
                    is_quoted: true,
                }]
            } else {
                self.expansions_in(text, start)?
            };
            if let Some(heredoc) = self.heredocs.get_mut(awaited.position) {
                heredoc.body = body;
                heredoc.strips_tabs = awaited.strips_tabs;
            }
        }
        Ok(())
    }

    /// Moves past the delimiter, and gives the text before it. Without one, the body is the rest.
    fn skip_body(&mut self, awaited: &AwaitedHeredoc) -> &'s str {
        let start = self.position();
        let mut joined = String::new();
        loop {
            let body = self.text_since(start);
            if self.rest.is_empty() {
                return body;
            }
            if awaited.strips_tabs {
                self.advance_while(|c| c == '\t');
            }
            let from_line = self.rest;
            let mut line = self.advance_while(|c| c != '\n');
            // Inside `$(…)`, bash also ends the body at a line such as `EOF)`.
            if self.is_in_substitution
                && let Some(after) = line.strip_prefix(&awaited.delimiter)
                && after.contains(')')
            {
                self.rest = from_line;
                self.advance(awaited.delimiter.len());
                return body;
            }
            joined.clear();
            while self.eat("\n") && !awaited.is_quoted && is_continued(line) {
                joined += line.strip_suffix('\\').unwrap_or(line);
                line = self.advance_while(|c| c != '\n');
            }
            let line = line.strip_suffix('\r').unwrap_or(line);
            if awaited.delimiter.strip_prefix(&joined) == Some(line) {
                return body;
            }
        }
    }

    /// The pieces of a body that is not quoted, which starts at the byte `start`.
    fn expansions_in(&mut self, body: &'s str, start: usize) -> Parsed<Vec<Piece<'s>>> {
        let outer_rest = std::mem::replace(&mut self.rest, body);
        let outer_end = std::mem::replace(&mut self.end, start + body.len());
        let mut pieces = Vec::new();
        self.quoted_text(None, &mut pieces)?;
        self.rest = outer_rest;
        self.end = outer_end;
        Ok(pieces)
    }
}
