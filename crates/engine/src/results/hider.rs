//! Taking out of a value what `redact` and `remove` want hidden.

use std::sync::Arc;

use foldhash::HashSet;

use super::{
    ResultAction, ResultRule,
    redaction::{Found, Patterns, redacted, unescaped},
};
use crate::{
    json::{Json, MAX_DEPTH, Step, Text},
    meter::{Halt, Meter},
    rules::RuleId,
};

/// Stands for a part that may hide something, and that cannot be read.
const UNREADABLE: &str = "[withheld: cannot be checked]";
/// JSON text inside JSON text nests anew, so the parser's limit does not bound the whole.
const MAX_LEVELS: usize = 2 * MAX_DEPTH;
/// Each JSON text that is written again doubles the backslashes of those inside it. So a few
/// kilobytes could become gigabytes.
const MAX_REWRITTEN_TEXT_DEPTH: usize = 8;

/// What is left to follow of the path of a field that a rule removes.
#[derive(Clone, Copy)]
struct Removal<'a> {
    rule: &'a RuleId,
    steps: &'a [Step],
}

/// Hides what some rules want hidden, and remembers which of them had to act.
pub(crate) struct Hider<'a> {
    patterns: Patterns<'a>,
    removals: Vec<Removal<'a>>,
    first_rule: Option<&'a RuleId>,
    meter: &'a Meter<'a>,
    /// How many JSON texts enclose the part that is being looked at.
    text_depth: usize,
    /// The rules that have changed something.
    pub(crate) changed_by: Vec<&'a RuleId>,
    /// A rule for which some part could not be read.
    pub(crate) thwarted: Option<&'a RuleId>,
}

impl<'a> Hider<'a> {
    pub(crate) fn new(rules: &'a [Arc<ResultRule>], meter: &'a Meter<'a>) -> Hider<'a> {
        let mut patterns = Patterns::default();
        let mut removals = Vec::new();
        for ResultRule { id: rule, action } in rules.iter().map(|rule| &**rule) {
            match action {
                ResultAction::Assert { .. } => {}
                ResultAction::Redact(pattern) => patterns.0.push((rule, pattern)),
                ResultAction::Remove(paths) => removals.extend(paths.iter().map(|path| Removal {
                    rule,
                    steps: &path.0,
                })),
            }
        }
        Hider {
            patterns,
            removals,
            first_rule: rules.first().map(|rule| &rule.id),
            meter,
            text_depth: 0,
            changed_by: Vec::new(),
            thwarted: None,
        }
    }

    /// A tool's value without what is to be hidden.
    pub(super) fn value(&mut self, value: &Json) -> Result<Json, Halt> {
        self.document(value, &[], 0)
    }

    /// The same for a value at which the paths of fields start anew, beside those `under_way`.
    fn document(
        &mut self,
        value: &Json,
        under_way: &[Removal<'a>],
        level: usize,
    ) -> Result<Json, Halt> {
        // A path that has yet to take its first step is here twice, and would double at each level.
        let mut removals = self.removals.clone();
        removals.extend(under_way.iter().filter(|removal| {
            !self
                .removals
                .iter()
                .any(|whole| std::ptr::eq(whole.steps, removal.steps))
        }));
        // The Python MCP SDK wraps so whatever a tool returns that is no object.
        if let [(key, inner)] = value.members()
            && key == "result"
            && level < MAX_LEVELS
        {
            let Some(inside) = self.follow(&removals, key) else {
                return Ok(Json::from_iter([]));
            };
            return Ok(value.with(key, self.document(inner, &inside, level + 1)?));
        }
        self.part(value, &removals, level)
    }

    fn part(&mut self, value: &Json, removals: &[Removal<'a>], level: usize) -> Result<Json, Halt> {
        self.meter.spend(1 + removals.len())?;
        if value.is_ambiguous() || level > MAX_LEVELS {
            return Ok(self.unreadable());
        }
        Ok(match value {
            Json::Null | Json::Bool(_) => value.clone(),
            // A card's number is no less secret without quotes.
            Json::Number(number) if !value.is_not_finite() => self
                .redact(number.as_str())?
                .map_or_else(|| value.clone(), Json::from),
            Json::Number(_) => value.clone(),
            Json::String(text) => self.text(text, removals, level)?,
            Json::Array(items) => {
                let hidden = items
                    .iter()
                    .map(|item| self.part(item, removals, level + 1));
                Json::Array(hidden.collect::<Result<_, _>>()?)
            }
            Json::Object(_) => self.object(value, removals, level)?,
        })
    }

    fn object(
        &mut self,
        object: &Json,
        removals: &[Removal<'a>],
        level: usize,
    ) -> Result<Json, Halt> {
        let mut members = Vec::new();
        let mut marked_keys = HashSet::default();
        for (key, member) in object.members() {
            let Some(inside) = self.follow(removals, key) else {
                continue;
            };
            let key = match self.redact(key)? {
                None => key.clone(),
                Some(mark) => {
                    let mut key = Text::from(&mark);
                    let mut number = marked_keys.len();
                    while object.get(&key).is_some() || !marked_keys.insert(key.clone()) {
                        number += 1;
                        key = format!("{mark} {number}").into();
                    }
                    key
                }
            };
            members.push((key, self.part(member, &inside, level + 1)?));
        }
        Ok(Json::from_iter(members))
    }

    /// The paths that go on into the member under `key`. `None` if one ends there, and removes it.
    fn follow(&mut self, removals: &[Removal<'a>], key: &str) -> Option<Vec<Removal<'a>>> {
        let mut inside = Vec::new();
        for &Removal { rule, steps } in removals {
            match steps.split_first() {
                Some((step, [])) if step.enters(key) => {
                    self.note_change(rule);
                    return None;
                }
                Some((step, steps)) if step.enters(key) => inside.push(Removal { rule, steps }),
                _ => {}
            }
        }
        Some(inside)
    }

    /// JSON text is decoded, and encoded again only if that is the one way to hide what it holds.
    fn text(&mut self, text: &Text, removals: &[Removal<'a>], level: usize) -> Result<Json, Halt> {
        self.meter.spend(text.len() / 16)?;
        let is_readable = |documents: &Vec<Json>| {
            !documents
                .iter()
                .any(|document| document.any_part(&Json::is_ambiguous))
        };
        let Some(documents) = Json::all_in_text(text).filter(is_readable) else {
            return self.prose(text);
        };
        let changed_before = std::mem::take(&mut self.changed_by);
        let mut hidden = Vec::new();
        self.text_depth += 1;
        for document in &documents {
            hidden.push(self.document(document, removals, level + 1)?);
        }
        self.text_depth -= 1;
        let changed_here = std::mem::replace(&mut self.changed_by, changed_before);
        changed_here.iter().for_each(|rule| self.note_change(rule));

        // A pattern such as `"token": "\w+"` is about the text as it is written, and finds nothing else.
        let as_written = self.patterns.find(text, self.meter)?;
        let is_about_syntax = |found: &Found| {
            found.holds_quote(text)
                && !changed_here
                    .iter()
                    .any(|rule| rule.position == found.rule.position)
        };
        if as_written.iter().any(is_about_syntax) {
            return self.prose(text);
        }
        if hidden == documents {
            return Ok(text.into());
        }
        // An agent may go on to edit a file that it has read, so its layout is kept where it can be.
        let in_place = redacted(text, &as_written);
        if Json::all_in_text(&in_place).as_ref() == Some(&hidden) {
            return Ok(in_place.into());
        }
        if self.text_depth >= MAX_REWRITTEN_TEXT_DEPTH {
            return Ok(self.unreadable());
        }
        let lines: Vec<_> = hidden.iter().map(Json::to_text).collect();
        let rewritten = lines.join("\n");
        self.meter.spend(rewritten.len() / 16)?;
        Ok(rewritten.into())
    }

    /// Text that is no JSON may still hold some that was cut short, or printed in another way.
    fn prose(&mut self, text: &Text) -> Result<Json, Halt> {
        let hidden = self.redact(text)?.map_or_else(|| text.clone(), Text::from);
        let decoded = unescaped(&hidden);
        if let Some(decoded) = &decoded
            && let Some(found) = self.patterns.find(decoded, self.meter)?.first()
        {
            return Ok(self.give_up(Some(found.rule)));
        }
        let readable = decoded.as_deref().unwrap_or(&hidden);
        if let Some(removal) = self
            .removals
            .iter()
            .find(|removal| shows_field(readable, removal.steps))
        {
            return Ok(self.give_up(Some(removal.rule)));
        }
        Ok(hidden.into())
    }

    /// `None` if nothing in `text` matches.
    fn redact(&mut self, text: &str) -> Result<Option<String>, Halt> {
        let found = self.patterns.find(text, self.meter)?;
        found.iter().for_each(|each| self.note_change(each.rule));
        Ok((!found.is_empty()).then(|| redacted(text, &found)))
    }

    fn note_change(&mut self, rule: &'a RuleId) {
        if !self
            .changed_by
            .iter()
            .any(|known| known.position == rule.position)
        {
            self.changed_by.push(rule);
        }
    }

    /// Whether any of its rules is a `redact` or a `remove`.
    pub(super) fn hides_anything(&self) -> bool {
        !self.patterns.0.is_empty() || !self.removals.is_empty()
    }

    /// What stands for a part that no rule can read.
    pub(super) fn unreadable(&mut self) -> Json {
        self.give_up(self.first_rule)
    }

    fn give_up(&mut self, rule: Option<&'a RuleId>) -> Json {
        self.thwarted = self.thwarted.or(rule);
        UNREADABLE.into()
    }
}

/// Whether `text` has the last key of `steps` as JSON writes a key, or as Python prints a dict's
/// key or an object's field.
fn shows_field(text: &str, steps: &[Step]) -> bool {
    const QUOTES: [char; 2] = ['"', '\''];
    let Some(Step::Key(key)) = steps.iter().rfind(|step| matches!(step, Step::Key(_))) else {
        return false;
    };
    text.match_indices(key.as_str()).any(|(start, _)| {
        let (before, rest) = text.split_at(start);
        let (_, after) = rest.split_at(key.len());
        let is_key = before.ends_with(QUOTES)
            && after
                .strip_prefix(QUOTES)
                .is_some_and(|after| after.trim_start().starts_with(':'));
        let is_field =
            (before.is_empty() || before.ends_with([' ', '(', '\n'])) && after.starts_with('=');
        is_key || is_field
    })
}
