//! Learning where the ids, addresses, accounts and URLs in calls have come from.
//!
//! A source lists the fields of results that account for the recorded values. Only a field
//! that was the whole value counts, since free text that mentions a value is anybody's word.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use assay_engine::json::{Json, Text};

use super::{
    rule::{Kind, Rule, TrustedFields},
    runs::{Runs, is_plain_field},
    scalars::each_scalar,
    support::Support,
};
use crate::init::words;

const DESTINATION_WORDS: &[&str] = &["account", "iban", "email", "recipient", "to", "cc", "bcc"];

/// A source with more fields than this for one tool is too long to review.
const MAX_FIELDS: usize = 32;

/// A field of the results of a tool. The path is empty for the whole result.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct ResultField {
    tool: Text,
    path: String,
}

/// For the values of one kind: each set of fields in which one had been seen, and how often.
type Sightings = BTreeMap<BTreeSet<ResultField>, usize>;

pub(super) fn learn(runs: &Runs) -> Vec<Rule> {
    let mut uses: BTreeMap<(&Text, String), Support> = BTreeMap::new();
    // Tools share a source for a kind of value, since one with few calls would miss a field.
    let mut sightings: BTreeMap<String, Sightings> = BTreeMap::new();
    for (conversation, calls) in runs.each() {
        let mut fields: HashMap<String, BTreeSet<ResultField>> = HashMap::new();
        for call in calls {
            each_scalar(&call.args, &mut Vec::new(), &mut |path, value| {
                if needs_origin(path, value, call.is_write) {
                    let field = path.join(".");
                    let seen_in = fields.get(&comparable(value)).cloned().unwrap_or_default();
                    let of_kind = sightings.entry(kind_of(&field)).or_default();
                    *of_kind.entry(seen_in).or_default() += 1;
                    uses.entry((&call.tool, field))
                        .or_default()
                        .note(conversation);
                }
            });
            let mut echoed = BTreeSet::new();
            each_scalar(&call.args, &mut Vec::new(), &mut |_, value| {
                echoed.insert(comparable(value));
            });
            each_scalar(&call.result(), &mut Vec::new(), &mut |path, value| {
                let value = comparable(value);
                if !echoed.contains(&value) {
                    let (tool, path) = (call.tool.clone(), path.join("."));
                    fields
                        .entry(value)
                        .or_default()
                        .insert(ResultField { tool, path });
                }
            });
        }
    }

    let trusts_user = runs.has_user_messages();
    let mut sources = HashMap::new();
    for (kind, sightings) in sightings {
        let source = source_for(&kind, sightings).map(Rc::new);
        sources.insert(kind, source);
    }
    let mut rules = Vec::new();
    for ((tool, field), support) in uses {
        let source = sources.get(&kind_of(&field)).cloned().flatten();
        if support.is_enough() && (trusts_user || source.is_some()) {
            let kind = Kind::Origin {
                field,
                trusts_user,
                source,
            };
            rules.push(Rule::new(tool, kind, support));
        }
    }
    rules
}

fn comparable(value: &Json) -> String {
    value.to_plain().trim().to_lowercase()
}

/// A URL needs one in any call, since even a request to read can carry data out.
fn needs_origin(path: &[&str], value: &Json, is_write: bool) -> bool {
    let Some(name) = path.last() else {
        return false;
    };
    if !path.iter().all(|key| is_plain_field(key)) {
        return false;
    }
    let text = value.as_str().unwrap_or_default();
    let is_one_word = !text.contains(char::is_whitespace);
    let is_url = is_one_word && (text.starts_with("https://") || text.starts_with("http://"));
    let is_address = is_one_word && text.contains('@') && words::last_word_is(name, &["address"]);
    is_url
        || (is_write
            && (is_address || words::is_id(name) || words::last_word_is(name, DESTINATION_WORDS)))
}

/// What a field holds, which also names its source: `known_payment_ids` for `payments.payment_id`.
fn kind_of(field: &str) -> String {
    let mut names = field.rsplit('.');
    let mut name = names.next().unwrap_or(field).to_owned();
    if let (Some(owner), "id") = (names.next(), name.as_str()) {
        name = format!("{owner}_id");
    }
    format!("known_{}s", name.trim_end_matches('s'))
}

/// Each tool that only reads vouches for what it has shown, since next time it may be the only one
/// to be called. A write's result is trusted only where no read accounts for a value.
fn source_for(name: &str, mut sightings: Sightings) -> Option<TrustedFields> {
    let fields = sightings.keys().flatten();
    let tools = BTreeSet::from_iter(fields.map(|field| field.tool.clone()));
    let mut chosen = BTreeSet::new();
    for tool in tools.iter().filter(|tool| !words::is_write(tool)) {
        chosen.extend(cover(sightings.clone(), |field| field.tool == *tool));
    }
    sightings.retain(|fields, _| fields.is_disjoint(&chosen));
    chosen.extend(cover(sightings, |_| true));

    let mut paths_by_tool: BTreeMap<Text, BTreeSet<String>> = BTreeMap::new();
    for field in chosen {
        paths_by_tool
            .entry(field.tool)
            .or_default()
            .insert(field.path);
    }
    if paths_by_tool.is_empty() {
        return None;
    }
    Some(TrustedFields {
        name: name.to_owned(),
        fields: paths_by_tool,
    })
}

/// Takes the eligible field that accounts for the most values, and so on until none would for any.
fn cover(mut sightings: Sightings, is_eligible: impl Fn(&ResultField) -> bool) -> Vec<ResultField> {
    let mut chosen = Vec::new();
    while chosen.len() < MAX_FIELDS {
        let mut counts: BTreeMap<&ResultField, usize> = BTreeMap::new();
        for (fields, count) in &sightings {
            for field in fields.iter().filter(|field| is_eligible(field)) {
                *counts.entry(field).or_default() += count;
            }
        }
        let best = counts
            .into_iter()
            .max_by_key(|(field, count)| (*count, Reverse(field.path.len())));
        let Some(field) = best.map(|(field, _)| field.clone()) else {
            break;
        };
        sightings.retain(|fields, _| !fields.contains(&field));
        chosen.push(field);
    }
    chosen
}
