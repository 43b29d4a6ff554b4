//! Keeping a call that has ended for the rules that have yet to hear so.
//!
//! Those are the rules of the other policies that share the conversation. `catch_up` tells them.

use crate::{
    call::Outcome,
    json::{Json, Text},
    state::{CallRecord, CellsMut, Course, Kept, Roster, Status, Stored, Untold},
};

/// How much of arguments and results one conversation keeps for rules that are away. They read all
/// of it within one deadline.
const MAX_KEPT_BYTES: usize = 4 << 20;

/// A call that has just ended.
pub(super) struct Ended<'a> {
    pub(super) id: &'a Text,
    /// With the stamps of the rules that heard of its beginning and not of its end.
    pub(super) record: Box<CallRecord>,
    /// Its status is the one that the present policy has given it.
    pub(super) course: Course,
    /// The fingerprint of that policy's `failed_when`.
    pub(super) failed_when: u64,
    pub(super) outcome: &'a Outcome,
    /// It has already been ended once, when its lease ran out.
    pub(super) is_late: bool,
}

fn bytes_of(value: Option<&Json>) -> usize {
    value.map_or(0, |value| value.size(MAX_KEPT_BYTES))
}

impl Roster {
    /// Keeps what absent rules must hear of the call. False if none needs its record.
    pub(super) fn keep(&mut self, mut call: Ended, cells: &mut dyn CellsMut) -> bool {
        let mut rules: Vec<_> = call.record.stamps.iter().map(|stamp| stamp.rule).collect();
        if rules.is_empty() && self.absences.is_empty() {
            return false;
        }
        // A rule that heard of the beginning is owed the whole end. Running calls bound those.
        let mut room = usize::MAX;
        if rules.is_empty() {
            let used = self.untold.iter().map(|untold| untold.bytes).sum();
            room = MAX_KEPT_BYTES.saturating_sub(used);
        }
        let mut bytes =
            bytes_of(call.record.args.as_ref()) + bytes_of(call.record.context.as_ref());
        if *call.outcome != Outcome::Withdrawn {
            self.offer_to_absences(&call, bytes <= room, &mut rules);
        }
        if rules.is_empty() {
            return false;
        }

        let mut kept = if call.is_late {
            Kept::LateEnd
        } else {
            Kept::Outcome
        };
        if let Outcome::Returned(result) | Outcome::Screened { value: result, .. } = call.outcome {
            call.course.status = Status::Succeeded;
            let with_result = bytes + bytes_of(result.as_ref());
            if with_result <= room {
                call.record.result = result.clone();
                bytes = with_result;
            } else {
                kept = Kept::NoResult;
            }
        }
        self.untold.push(Untold {
            id: call.id.clone(),
            tool: call.record.tool.clone(),
            course: call.course,
            rules,
            kept,
            bytes,
        });
        cells.put(CallRecord::key(call.id), Some(call.record.into_cell()));
        true
    }

    /// Adds to `rules` those that missed the call and have room for it. The others get its name.
    fn offer_to_absences(&mut self, call: &Ended, do_args_fit: bool, rules: &mut Vec<u64>) {
        let tool = &call.record.tool;
        for absence in &mut self.absences {
            if call.course.began_at <= absence.since || !absence.watches(tool) {
                continue;
            }
            if absence.room > 0 && do_args_fit {
                absence.room -= 1;
                rules.extend(&absence.rules);
            } else {
                absence.missed.count(tool, call.course, call.failed_when);
            }
        }
    }
}
