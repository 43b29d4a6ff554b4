//! About how much memory a cell takes, so that a store in memory can keep to a cap.

use std::mem::size_of_val;

use super::{
    cell::{Cell, Content},
    roster::{Roster, Tallies},
};
use crate::json::{Json, Text};

/// A cell's slot in a hash table that is half full, and the text of a long key.
const CELL_BYTES: usize = 384;
/// The counts of a shared allocation, and what the allocator adds.
const ALLOCATION_BYTES: usize = 32;
/// The index of a large object takes about this much for each member.
const INDEX_BYTES: usize = 64;

impl Cell {
    /// An estimate in bytes. It errs on the high side, as it counts shared parts each time.
    pub fn footprint(&self) -> usize {
        let optional = |value: &Option<Json>| value.as_ref().map_or(0, of_json);
        CELL_BYTES
            + match &self.0 {
                Content::Value(value) => of_json(value),
                Content::Proof(proof) => of_json(&proof.value),
                Content::CallRecord(record) => {
                    of_text(&record.tool)
                        + optional(&record.args)
                        + optional(&record.context)
                        + optional(&record.result)
                        + size_of_val(&*record.stamps)
                }
                Content::Roster(roster) => of_roster(roster),
                _ => 0,
            }
    }
}

fn of_text(text: &Text) -> usize {
    if text.is_heap_allocated() {
        ALLOCATION_BYTES + text.len()
    } else {
        0
    }
}

fn of_json(value: &Json) -> usize {
    match value {
        Json::Null | Json::Bool(_) => 0,
        Json::Number(number) => number.as_str().len(),
        Json::String(text) => of_text(text),
        Json::Array(items) => {
            ALLOCATION_BYTES + size_of_val(&**items) + items.iter().map(of_json).sum::<usize>()
        }
        Json::Object(object) => {
            let members = object.members();
            let index = if members.len() > 16 {
                INDEX_BYTES * members.len()
            } else {
                0
            };
            let inside: usize = members
                .iter()
                .map(|(key, member)| of_text(key) + of_json(member))
                .sum();
            ALLOCATION_BYTES + size_of_val(members) + index + inside
        }
    }
}

fn of_tallies(tallies: &Tallies) -> usize {
    let names: usize = tallies.tools.iter().map(|(tool, _)| of_text(tool)).sum();
    size_of_val(&*tallies.tools) + names
}

fn of_roster(roster: &Roster) -> usize {
    let mut bytes = size_of_val(roster) + of_tallies(&roster.ended);
    bytes += size_of_val(&*roster.open) + size_of_val(&*roster.untold);
    bytes += size_of_val(&*roster.overdue) + size_of_val(&*roster.heard);
    bytes += roster
        .open
        .iter()
        .map(|entry| of_text(&entry.tool))
        .sum::<usize>();
    bytes
        + roster
            .absences
            .iter()
            .map(|absence| of_tallies(&absence.missed))
            .sum::<usize>()
}
