//! Learning that a write follows a look-up of the same id.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use assay_engine::json::Text;

use super::{
    rule::{Kind, LookUp, Rule},
    runs::Runs,
    support::Support,
};

pub(super) fn learn(runs: &Runs) -> Vec<Rule> {
    // By the write, its argument, and the look-up that had the same value.
    let mut preceded: BTreeMap<(&Text, &Text, LookUp), Support> = BTreeMap::new();
    for (conversation, calls) in runs.each() {
        let mut looked_up: HashMap<String, BTreeSet<LookUp>> = HashMap::new();
        for call in calls {
            for (field, id) in call.ids() {
                if !call.is_write {
                    looked_up
                        .entry(id)
                        .or_default()
                        .insert(LookUp::new(&call.tool, field));
                    continue;
                }
                for look_up in looked_up.get(&id).into_iter().flatten() {
                    let key = (&call.tool, field, look_up.clone());
                    preceded.entry(key).or_default().note(conversation);
                }
            }
        }
    }

    let mut candidates = Vec::from_iter(preceded);
    // One look-up for an id is enough. One that has the same name for it is the likeliest.
    candidates.sort_by_key(|((_, field, look_up), _)| **field != look_up.key);
    let mut served = HashSet::new();
    let mut rules = Vec::new();
    for ((tool, field, look_up), support) in candidates {
        let is_always = support.calls == runs.calls_to(tool);
        if is_always && support.is_enough() && served.insert((tool, field)) {
            let kind = Kind::LookedUp {
                field: field.clone(),
                look_up,
            };
            rules.push(Rule::new(tool, kind, support));
        }
    }
    rules
}
