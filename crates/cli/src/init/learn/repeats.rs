//! Learning that a write is not made again and again with the same arguments.

use std::collections::{HashMap, HashSet};

use super::{
    rule::{Kind, Rule},
    runs::{Runs, is_plain_name},
    support::Support,
};
use crate::init::words;

pub(super) fn learn(runs: &Runs) -> Vec<Rule> {
    let mut repeats: HashMap<_, Support> = HashMap::new();
    for (conversation, calls) in runs.each() {
        let mut made = HashSet::new();
        for call in calls.filter(|call| call.is_write) {
            let mut args = Vec::new();
            call.args.write_canonical(&mut args);
            if !made.insert((&call.tool, args)) {
                repeats.entry(&call.tool).or_default().note(conversation);
            }
        }
    }
    let mut rules = Vec::new();
    for (tool, support) in &runs.by_tool {
        if !is_plain_name(tool) || !words::is_write(tool) || !support.is_enough() {
            continue;
        }
        let max = match repeats.get(tool) {
            None => 1,
            // A rare repeat, as when a booking is cancelled and made anew, still leaves no room for a loop.
            Some(repeats) if repeats.conversations == 1 => 2,
            Some(_) => continue,
        };
        rules.push(Rule::new(tool, Kind::NoRepeat { max }, *support));
    }
    rules
}
