//! Putting the values of parameters where a file says `${name}`.
//!
//! A value is only ever data. Where it would be read as code, in an expression, a regular
//! expression or a pattern of tools, the file does not load.

use std::sync::Arc;

use foldhash::HashSet;

use super::Loader;
use crate::{
    json::{Json, Text},
    names::is_word,
    yaml::{Kind, MAX_FILE_BYTES, Node, Pair, Span},
};

/// The keys whose text is a regular expression.
const PATTERN_KEYS: [&str; 2] = ["pattern", "redact"];

/// The text before the first `${name}`, that name, and the text after it.
fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices("${").find_map(|(start, _)| {
        let (before, rest) = text.split_at(start);
        let inside = rest.strip_prefix("${")?;
        let length = inside.find(|c: char| c != '_' && !c.is_ascii_alphanumeric())?;
        let (name, closed) = inside.split_at(length);
        let after = closed.strip_prefix('}')?;
        is_word(name).then_some((before, name, after))
    })
}

fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(split_placeholder(text), |(_, _, after)| {
        split_placeholder(after)
    })
    .map(|(_, name, _)| name)
}

/// A value as it reads inside other text.
fn text_of(value: &Json) -> Text {
    let Some(items) = value.as_array() else {
        return value.to_plain();
    };
    let texts: Vec<_> = items.iter().map(Json::to_plain).collect();
    texts.join(", ").into()
}

impl Loader {
    /// The file with its parameters filled in.
    pub(super) fn fill_file(&mut self, file: &Node) -> Node {
        if !file.span.source.text.contains('$') {
            return file.clone();
        }
        // Their own defaults are plain values.
        self.fill_map(file, |loader, pair| match pair.key.as_str() {
            "params" => pair.clone(),
            _ => loader.fill_pair(pair),
        })
    }

    /// The first parameter that `text` has a place for.
    pub(super) fn parameter_in<'t>(&self, text: &'t str) -> Option<&'t str> {
        placeholders(text).find(|name| self.parameters.contains_key(*name))
    }

    /// `text` with each parameter's value in its place. Any other `${…}` stays.
    pub(super) fn fill_text(&self, text: &str) -> Text {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, name, after)) = split_placeholder(rest)
            && filled.len() <= MAX_FILE_BYTES
        {
            filled += before;
            match self.parameters.get(name) {
                Some(value) => filled += &text_of(value),
                None => filled += &format!("${{{name}}}"),
            }
            rest = after;
        }
        (filled + rest).into()
    }

    /// Reports a name of tools in which a parameter has put a `*`. No pattern can escape one.
    pub(super) fn refuse_wildcard(&mut self, written: &str, filled: &str, span: &Span) {
        if filled.matches('*').count() > written.matches('*').count() {
            self.problems
                .error(
                    span,
                    "a parameter puts a `*` here, which would match other tools",
                )
                .help("write the `*` in the policy itself");
        }
    }

    fn fill(&mut self, node: &Node) -> Node {
        match &node.kind {
            Kind::Scalar(Json::String(text)) => self.fill_scalar(node, text),
            Kind::Scalar(_) => node.clone(),
            Kind::List(items) => {
                let mut filled = Vec::new();
                for item in items.iter().map(|item| self.fill(item)) {
                    match &item.kind {
                        // A list parameter among other items stands for its own.
                        Kind::List(own) if item.unfilled.is_some() => filled.extend_from_slice(own),
                        _ => filled.push(item),
                    }
                }
                Node::new(node.span.clone(), Kind::List(filled.into()))
            }
            Kind::Map(_) => self.fill_map(node, Loader::fill_pair),
        }
    }

    fn fill_map(&mut self, map: &Node, fill_pair: fn(&mut Loader, &Pair) -> Pair) -> Node {
        if !map.is_map() {
            return map.clone();
        }
        let mut pairs = Vec::new();
        let mut keys = HashSet::default();
        for pair in map.pairs() {
            let filled = fill_pair(self, pair);
            if !keys.insert(filled.key.clone()) {
                let message = format!("with its parameters, the key `{}` is repeated", filled.key);
                self.problems.error(&pair.key_span, message);
            }
            pairs.push(filled);
        }
        Node::new(map.span.clone(), Kind::Map(pairs.into()))
    }

    fn fill_pair(&mut self, pair: &Pair) -> Pair {
        if PATTERN_KEYS.contains(&pair.key.as_str())
            && let Some(pattern) = pair.value.scalar().and_then(Json::as_str)
        {
            self.refuse_in_pattern(pattern, &pair.value.span);
        }
        if pair.key == "patternProperties" {
            for property in pair.value.pairs() {
                self.refuse_in_pattern(&property.key, &property.key_span);
            }
        }
        if self.filled_bytes > MAX_FILE_BYTES {
            return pair.clone();
        }
        let key = self.fill_text(&pair.key);
        self.note_filling(&pair.key, key.len(), &pair.key_span);
        self.refuse_wildcard(&pair.key, &key, &pair.key_span);
        Pair {
            key,
            key_span: pair.key_span.clone(),
            value: self.fill(&pair.value),
        }
    }

    fn refuse_in_pattern(&mut self, pattern: &str, span: &Span) {
        if let Some(name) = self.parameter_in(pattern) {
            self.problems
                .error(
                    span,
                    format!("`${{{name}}}` cannot stand in a regular expression"),
                )
                .help(format!("write a check that uses `params.{name}`"));
        }
    }

    fn fill_scalar(&mut self, node: &Node, text: &Text) -> Node {
        if self.parameter_in(text).is_none() || self.filled_bytes > MAX_FILE_BYTES {
            self.note_filling(text, 0, &node.span);
            return node.clone();
        }
        let whole = match split_placeholder(text) {
            Some(("", name, "")) => self.parameters.get(name).cloned(),
            _ => None,
        };
        let value = whole.unwrap_or_else(|| self.fill_text(text).into());
        self.note_filling(text, value.size(MAX_FILE_BYTES), &node.span);
        let mut filled = Node::from_json(&node.span, &value);
        filled.unfilled = Some(text.clone());
        if let Kind::List(items) = &mut filled.kind {
            for item in Arc::make_mut(items) {
                item.unfilled = Some(text.clone());
            }
        }
        filled
    }

    /// Warns of names that are no parameters, and counts what the others have made of `written`.
    fn note_filling(&mut self, written: &str, bytes: usize, span: &Span) {
        for name in placeholders(written) {
            if !self.parameters.contains_key(name) {
                self.problems
                    .warning(
                        span,
                        format!("`${{{name}}}` is no parameter, so it stays as text"),
                    )
                    .help("declare it under `params`, if it is meant as one")
                    .suggest(name, self.parameters.keys().map(Text::as_str));
            }
        }
        let had_room = self.filled_bytes <= MAX_FILE_BYTES;
        self.filled_bytes += bytes.saturating_sub(written.len());
        if had_room && self.filled_bytes > MAX_FILE_BYTES {
            self.problems
                .error(span, "parameters add more than 16 MiB to the policy");
        }
    }
}
