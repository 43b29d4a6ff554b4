//! Learning the state that a record is in before a write, such as an order that is pending.
//!
//! Only a field that is named like a state counts. In a few conversations, many another field has
//! one value by chance.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use assay_engine::{
    Parameters, Policy,
    json::{Json, Text},
    yaml::Source,
};

use super::{
    rule::{Fact, Kind, LookUp, Rule},
    runs::{Runs, is_plain_field},
    support::Support,
};
use crate::init::words;

const STATE_WORDS: &[&str] = &["status", "state", "stage", "phase"];

/// The states in which a write has found a record. `None` stands for a record without the field.
#[derive(Default)]
struct StatesSeen {
    states: BTreeSet<Option<Text>>,
    support: Support,
}

pub(super) fn learn(runs: &Runs) -> Vec<Rule> {
    let mut rules = Vec::new();
    let mut names = BTreeSet::new();
    for (look_up, state_field) in look_ups_with_a_state(runs) {
        let fact = Rc::new(Fact {
            name: unused_name(&look_up, &mut names),
            updated_by: updaters(runs, &look_up, &state_field),
            look_up,
        });
        for ((tool, field), found) in states_before_writes(runs, &fact, &state_field) {
            if let (Some(Some(state)), 1) = (found.states.first(), found.states.len())
                && is_word_or_phrase(state)
                && found.support.is_enough()
            {
                let kind = Kind::State {
                    field: field.clone(),
                    fact: fact.clone(),
                    state_field: state_field.clone(),
                    state: state.clone(),
                    is_always_known: found.support.calls == runs.calls_to(tool),
                };
                rules.push(Rule::new(tool, kind, found.support));
            }
        }
    }
    rules
}

/// Whether a state can stand in an expression and in a message as it is.
fn is_word_or_phrase(state: &str) -> bool {
    state
        .chars()
        .all(|c| c.is_alphanumeric() || " _-()".contains(c))
}

/// Each tool that looks up a record by one id, with the record's field that is named like a state.
fn look_ups_with_a_state(runs: &Runs) -> BTreeMap<LookUp, Text> {
    let mut found = BTreeMap::new();
    for call in runs.each().flat_map(|(_, calls)| calls) {
        let ids = Vec::from_iter(call.ids());
        let ([(key, _)], false) = (ids.as_slice(), call.is_write) else {
            continue;
        };
        let look_up = LookUp::new(&call.tool, key);
        let is_common = runs
            .by_tool
            .get(&call.tool)
            .is_some_and(|support| support.is_enough());
        if !is_common || found.contains_key(&look_up) {
            continue;
        }
        let record = call.result();
        // In an address, a state is a place.
        if record.get("city").is_some() && record.get("status").is_none() {
            continue;
        }
        let mut fields = record.members().iter().map(|(field, _)| field);
        if let Some(field) =
            fields.find(|field| is_plain_field(field) && words::last_word_is(field, STATE_WORDS))
        {
            found.insert(look_up, field.clone());
        }
    }
    found
}

/// The writes that always return the record.
fn updaters(runs: &Runs, look_up: &LookUp, state_field: &str) -> BTreeSet<Text> {
    let mut returns_record: BTreeMap<&Text, bool> = BTreeMap::new();
    for call in runs.each().flat_map(|(_, calls)| calls) {
        if call.is_write {
            let always = returns_record.entry(&call.tool).or_insert(true);
            if *always {
                let record = call.result();
                *always = record.get(&look_up.key).is_some() && record.get(state_field).is_some();
            }
        }
    }
    returns_record.retain(|_, always| *always);
    returns_record.into_keys().cloned().collect()
}

/// By a write and its argument, the states of the record that the argument named.
fn states_before_writes<'r>(
    runs: &'r Runs,
    fact: &Fact,
    state_field: &str,
) -> BTreeMap<(&'r Text, &'r Text), StatesSeen> {
    let LookUp { tool, key } = &fact.look_up;
    let mut found: BTreeMap<_, StatesSeen> = BTreeMap::new();
    for (conversation, calls) in runs.each() {
        let mut state_by_id: HashMap<String, Option<Text>> = HashMap::new();
        for call in calls {
            for (field, id) in call.ids() {
                // Ids that count from 1 are equal by chance, so the names must agree too.
                let is_same_kind = field == key || words::words(key) == ["id"];
                if call.is_write
                    && is_same_kind
                    && let Some(state) = state_by_id.get(&id)
                {
                    let before = found.entry((&call.tool, field)).or_default();
                    before.states.insert(state.clone());
                    before.support.note(conversation);
                }
            }
            if call.tool == *tool || fact.updated_by.contains(&call.tool) {
                let record = call.result();
                if let Some(id) = call.args.get(key).or(record.get(key)).map(Json::to_text) {
                    state_by_id.insert(id, record.text(state_field).cloned());
                }
            }
        }
    }
    found
}

/// `order` for `order_id`, with a suffix if the name is taken or means something in an expression.
fn unused_name(look_up: &LookUp, taken: &mut BTreeSet<String>) -> String {
    let mut nouns = words::words(&look_up.key);
    nouns.pop();
    if !may_name_a_fact(&nouns.join("_")) {
        nouns.push("record".to_owned());
    }
    let mut name = nouns.join("_");
    while !taken.insert(name.clone()) {
        name += &format!("_{}", taken.len());
    }
    name
}

/// The loader knows which words are taken, so it is asked.
fn may_name_a_fact(name: &str) -> bool {
    let trial = format!(
        "facts: {{{name}: {{from: a, key: id}}}}\n\
         tools: {{b: {{checks: [{{assert: 'known({name}(args.id))'}}]}}}}"
    );
    Policy::load(&[Source::new("", "", &trial)], &Parameters::default()).is_ok()
}
