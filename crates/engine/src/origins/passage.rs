//! Trusted text, in the form in which it is kept and searched. That form is a stored format.
//!
//! A passage is [`ECHO`], the arguments of the call that gave it, [`TRUSTED`], and the values that
//! are trusted. Each value follows a [`NEXT`]. A message is a passage with no arguments.

use percent_encoding::percent_decode_str;

use super::tokens::push_folded;
use crate::json::{Json, MAX_DEPTH};

const NEXT: char = '\0';
/// Starts a passage, and the text that it does not vouch for.
pub(super) const ECHO: u8 = 1;
/// Starts the text that it vouches for.
pub(super) const TRUSTED: u8 = 2;

/// What one message or result vouches for.
pub(crate) struct Passage(String);

impl Passage {
    /// A passage for `values`, which came from a call with `args`.
    pub(crate) fn new<'v>(
        values: impl IntoIterator<Item = &'v Json>,
        args: Option<&Json>,
    ) -> Passage {
        let mut passage = Passage(char::from(ECHO).into());
        if let Some(args) = args {
            passage.add(args, MAX_DEPTH);
            // A tool may decode a URL that it is sent.
            if passage.0.contains('%') {
                let decoded = percent_decode_str(&passage.0)
                    .decode_utf8_lossy()
                    .into_owned();
                decoded.split(NEXT).for_each(|part| passage.add_text(part));
            }
        }
        passage.0.push(TRUSTED.into());
        for value in values {
            passage.add(value, MAX_DEPTH);
        }
        passage
    }

    /// Its text. Passages can be joined, and searched as one.
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whether it vouches for nothing.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.ends_with(char::from(TRUSTED))
    }

    /// Adds every key, string and number of `value`. JSON text is decoded while it has `levels_left`.
    fn add(&mut self, value: &Json, levels_left: usize) {
        let inner_levels = levels_left.saturating_sub(1);
        match value {
            Json::Null | Json::Bool(_) => {}
            Json::Number(number) => match number.to_decimal() {
                Some(exact) => self.add_text(&exact.normalize().to_string()),
                None => self.add_text(number.as_str()),
            },
            Json::String(text) => match Json::in_text(text) {
                Some(decoded) if levels_left > 0 => self.add(&decoded, inner_levels),
                _ => self.add_text(text),
            },
            Json::Array(items) => items.iter().for_each(|item| self.add(item, inner_levels)),
            Json::Object(_) => {
                for (key, member) in value.members() {
                    self.add_text(key);
                    self.add(member, inner_levels);
                }
            }
        }
    }

    fn add_text(&mut self, text: &str) {
        self.0.push(NEXT);
        push_folded(text, &mut self.0);
    }
}
