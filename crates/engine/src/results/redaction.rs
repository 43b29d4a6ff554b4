//! Replacing the matches of patterns in one text.

use std::{ops::Range, sync::LazyLock};

use regex::{Captures, Regex};

use crate::{
    meter::{Halt, Meter},
    rules::RuleId,
};

const MARK_START: &str = "[redacted: ";

/// The `redact` rules for a result.
#[derive(Default)]
pub(super) struct Patterns<'a>(pub(super) Vec<(&'a RuleId, &'a Regex)>);

/// A part of a text that a rule wants hidden.
pub(super) struct Found<'a> {
    pub(super) rule: &'a RuleId,
    range: Range<usize>,
}

impl Found<'_> {
    /// Whether it reaches across a quote of the `text` in which it was found.
    pub(super) fn holds_quote(&self, text: &str) -> bool {
        text.get(self.range.clone())
            .is_some_and(|part| part.contains('"'))
    }
}

/// How the mark of `rule` reads.
pub(crate) fn mark_of(rule: &RuleId) -> String {
    format!("{MARK_START}{}]", rule.name)
}

impl<'a> Patterns<'a> {
    /// The matches in `text`, in order. All are found in the original, so that no replacement can
    /// cut another match in half.
    pub(super) fn find(&self, text: &str, meter: &Meter) -> Result<Vec<Found<'a>>, Halt> {
        let marks = self.marks_in(text);
        let is_in_mark = |range: &Range<usize>| {
            let next = marks.partition_point(|mark| mark.end < range.end);
            marks
                .get(next)
                .is_some_and(|mark| mark.start <= range.start)
        };
        let mut found = Vec::new();
        for &(rule, pattern) in &self.0 {
            meter.spend(1 + text.len() / 16)?;
            for range in pattern.find_iter(text).map(|each| each.range()) {
                meter.spend(16)?;
                if !range.is_empty() && !is_in_mark(&range) {
                    found.push(Found { rule, range });
                }
            }
        }
        found.sort_by_key(|each| each.range.start);
        Ok(found)
    }

    /// Where these rules have left their marks already. A pattern may match its own rule's id.
    fn marks_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut marks = Vec::new();
        for (start, _) in text.match_indices(MARK_START) {
            let (_, rest) = text.split_at(start + MARK_START.len());
            let after = self
                .0
                .iter()
                .find_map(|(rule, _)| rest.strip_prefix(rule.name.as_str())?.strip_prefix(']'));
            if let Some(after) = after {
                marks.push(start..text.len() - after.len());
            }
        }
        marks
    }
}

/// `text` with a mark in place of each match.
pub(super) fn redacted(text: &str, found: &[Found]) -> String {
    let mut redacted = String::new();
    let mut position = 0;
    for Found { rule, range } in found {
        if range.end > position {
            redacted += text.get(position..range.start).unwrap_or_default();
            redacted += &mark_of(rule);
            position = range.end;
        }
    }
    redacted + text.get(position..).unwrap_or_default()
}

/// `text` as a reader would take it who knows JSON's escapes. `None` if it has none.
pub(super) fn unescaped(text: &str) -> Option<String> {
    static ESCAPE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"\\+(?:u([0-9a-fA-F]{4})|([nrt/"']))"#).ok());
    let escape = ESCAPE
        .as_ref()
        .filter(|escape| text.contains('\\') && escape.is_match(text))?;
    let character = |escape: &Captures| {
        let (_, [code]) = escape.extract();
        let character = match code {
            "n" | "r" | "t" => Some('\n'),
            "/" | "\"" | "'" => code.chars().next(),
            _ => u32::from_str_radix(code, 16).ok().and_then(char::from_u32),
        };
        character.unwrap_or(char::REPLACEMENT_CHARACTER).to_string()
    };
    Some(escape.replace_all(text, character).into_owned())
}
