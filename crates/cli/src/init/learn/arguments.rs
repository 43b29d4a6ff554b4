//! Learning the type of each argument, whether it is always there, and the shape of an id.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use assay_engine::json::{Json, Text};

use super::{
    rule::{Kind, Rule},
    runs::{Runs, is_plain_name},
    scalars::each_scalar,
    shapes::Ids,
    support::Support,
};
use crate::init::words;

/// What one argument of one tool has held.
#[derive(Default)]
struct Seen {
    /// Among the tool's arguments, in the order in which they first came.
    rank: usize,
    support: Support,
    types: BTreeSet<&'static str>,
    item_types: BTreeSet<&'static str>,
}

pub(super) fn learn(runs: &Runs) -> Vec<Rule> {
    let mut seen: BTreeMap<(&Text, &Text), Seen> = BTreeMap::new();
    // By the argument's name alone, since a tool with few calls would miss a kind of id.
    let mut ids: HashMap<&Text, Ids> = HashMap::new();
    let mut ids_anywhere: HashMap<String, Ids> = HashMap::new();
    for (conversation, calls) in runs.each() {
        for call in calls {
            each_scalar(&call.args, &mut Vec::new(), &mut |path, value| {
                if let (Some(&name), Some(id)) = (path.last(), value.as_text())
                    && words::is_id(name)
                {
                    ids_anywhere
                        .entry(name.to_owned())
                        .or_default()
                        .note(id, conversation);
                }
            });
            for (field, value) in call.args.members() {
                let rank = seen.len();
                let argument = seen.entry((&call.tool, field)).or_insert(Seen {
                    rank,
                    ..Seen::default()
                });
                argument.support.note(conversation);
                argument.types.insert(type_of(value));
                let items = value.as_array().unwrap_or_default();
                argument.item_types.extend(items.iter().map(type_of));
                if words::is_id(field) {
                    for id in items.iter().chain([value]).filter_map(Json::as_text) {
                        ids.entry(field).or_default().note(id, conversation);
                    }
                }
            }
        }
    }

    let mut patterns = HashMap::new();
    for (field, ids) in &ids {
        let anywhere = ids_anywhere.get(field.as_str()).unwrap_or(ids);
        patterns.insert(*field, ids.pattern(anywhere));
    }
    let mut arguments = Vec::from_iter(seen);
    arguments.sort_by_key(|(_, argument)| argument.rank);
    let mut rules = Vec::new();
    for ((tool, field), argument) in arguments {
        if !argument.support.is_enough() || !is_plain_name(field) || field.contains('.') {
            continue;
        }
        let pattern = patterns.get(field).and_then(Option::as_deref);
        let mut keywords = argument.keywords(pattern);
        if argument.support.calls == runs.calls_to(tool) {
            keywords.push("required: true".to_owned());
        }
        if !keywords.is_empty() {
            let kind = Kind::Argument {
                field: field.clone(),
                keywords,
            };
            rules.push(Rule::new(tool, kind, argument.support));
        }
    }
    rules
}

impl Seen {
    fn keywords(&self, pattern: Option<&str>) -> Vec<String> {
        let mut keywords = typed(&self.types, pattern);
        let of_items = typed(&self.item_types, pattern);
        if only(&self.types) == Some("array") && !of_items.is_empty() {
            keywords.push(format!("items: {{{}}}", of_items.join(", ")));
        }
        keywords
    }
}

/// The keywords for values that have had these types, unless there were several.
fn typed(types: &BTreeSet<&'static str>, pattern: Option<&str>) -> Vec<String> {
    match (only(types), pattern) {
        (None | Some("null"), _) => Vec::new(),
        (Some("string"), Some(pattern)) => {
            vec!["type: string".to_owned(), format!("pattern: '{pattern}'")]
        }
        (Some(kind), _) => vec![format!("type: {kind}")],
    }
}

fn only(types: &BTreeSet<&'static str>) -> Option<&'static str> {
    match types.len() {
        1 => types.first().copied(),
        _ => None,
    }
}

/// A number that has always been whole may be an amount, so there is no `integer`.
fn type_of(value: &Json) -> &'static str {
    match value {
        Json::Null => "null",
        Json::Bool(_) => "boolean",
        Json::Number(_) => "number",
        Json::String(_) => "string",
        Json::Array(_) => "array",
        Json::Object(_) => "object",
    }
}
