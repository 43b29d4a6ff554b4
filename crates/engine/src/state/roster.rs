//! What a stored conversation keeps beside its rules' cells.
//!
//! A stored conversation outlives processes and policies. Its roster lists the calls that are open,
//! so that any process can end them, and knows which rules have missed which calls, so that a rule
//! that is new or was away can catch up. The names of these fields are a stored format.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    cell_key::{CellKey, Slot},
    key_text::EVERY_KEY,
    time::Micros,
};
use crate::{
    json::{Json, Text},
    message::MessageUse,
};

/// Agents can invent tool names without end.
const MAX_TOOLS: usize = 1024;
const MAX_NAME_BYTES: usize = 1024;

/// One conversation's open calls, and its account of the others.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Roster {
    /// Ticks when a call begins or ends.
    pub(crate) clock: u64,
    pub(crate) open: Vec<OpenEntry>,
    /// Every call that has ended. A rule that was never here learns of them from this.
    pub(crate) ended: Tallies,
    /// The fingerprints of the rules of the policy that came last, in order.
    pub(crate) present: Arc<[u64]>,
    /// The tools that those rules hear of.
    pub(crate) watched_tools: Arc<[Text]>,
    /// What any policy that has been here keeps messages for. Every policy goes on keeping them,
    /// or the last message that one finds might not be the last that was said.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) message_uses: BTreeSet<MessageUse>,
    /// The longest `window` of any policy that has been here, in seconds.
    #[serde(default)]
    pub(crate) longest_window: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) absences: Vec<Absence>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) untold: Vec<Untold>,
    /// The tools that format 1 left running. It did not keep their arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unanswered: Vec<Text>,
    /// Announced calls that were ended as unknown and may yet be reported, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) overdue: Vec<OpenEntry>,
    /// The latest reports and refusals of announced calls, so that one that comes again is known.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) heard: Vec<Notice>,
    /// When it last came out that the conversation had calls which the store does not know.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lost_at: Option<i64>,
}

impl Roster {
    /// Where a conversation keeps it.
    pub(crate) fn key() -> CellKey {
        CellKey::new(CellKey::NO_RULE, Slot::Main, &EVERY_KEY)
    }

    /// Advances the clock, and reads it.
    pub(crate) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }
}

/// A call that has begun and not ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenEntry {
    pub(crate) id: Text,
    pub(crate) tool: Text,
    /// By the roster's clock.
    pub(crate) began_at: u64,
    pub(crate) time: Option<Micros>,
    /// When it ends as unknown, unless its process renews this first.
    pub(crate) lease_until: Option<Micros>,
    /// Some rule hears of it, so it has a [`CallRecord`]. Otherwise only its name is kept.
    pub(crate) has_record: bool,
    /// Identifies the recording that has its beginning.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) recording: Option<u64>,
    /// Set if no process holds the call, and its end will be reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) announcement: Option<Notice>,
    /// What a person has to agree to before such a call runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) question: Option<Text>,
}

/// What an agent says of a call that it runs itself: that it is about to begin, or how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// The id that the agent gave the call. Some models use one again.
    pub id: Option<Text>,
    /// The same in both notices of a call. Calls that cannot be told apart share it.
    pub call: Text,
    /// The same only where one notice is delivered twice.
    pub event: Text,
}

/// All that rules need to hear of a call's end. It is a cell of its own, since it may be large.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CallRecord {
    pub(crate) tool: Text,
    pub(crate) args: Option<Json>,
    pub(crate) time: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) context: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) cwd: Option<Text>,
    /// One for each rule that has heard of its beginning and not of its end.
    pub(crate) stamps: Vec<Stamp>,
    /// Kept only while the call is [`Untold`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) result: Option<Json>,
    /// The lease of a call that has no conversation, and so is on no roster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) expires: Option<Micros>,
}

impl CallRecord {
    /// Where a conversation keeps the record of the call `id`.
    pub(crate) fn key(id: &Text) -> CellKey {
        CellKey::new(CellKey::NO_RULE, Slot::Main, id)
    }

    /// Where it keeps the record while the call is overdue.
    pub(crate) fn overdue_key(id: &Text) -> CellKey {
        CallRecord::key(&format!("{id} overdue").into())
    }
}

/// What a rule gave a call when it began, and wants back when it ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Stamp {
    /// The rule's fingerprint.
    pub(crate) rule: u64,
    pub(crate) value: u64,
    /// One for each part of the call that the rule has heard of, in order. The line is read again at
    /// its end, and must give the same parts, so `shell` is in the fingerprint of such a rule.
    #[serde(default, skip_serializing_if = "<[u64]>::is_empty")]
    pub(crate) of_parts: Box<[u64]>,
}

/// Rules that were present until a process with another policy took the conversation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Absence {
    pub(crate) rules: Vec<u64>,
    /// The names and patterns of the tools that their policy hears of.
    pub(crate) tools: Arc<[Text]>,
    /// They have heard of the beginning of every call up to this reading of the roster's clock.
    pub(crate) since: u64,
    /// How many more calls are kept whole for them, as [`Untold`] ones.
    pub(crate) room: u32,
    /// The calls for which there was no room.
    pub(crate) missed: Tallies,
}

/// A call that has ended, and whose [`CallRecord`] is kept for rules that have yet to hear so.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Untold {
    pub(crate) id: Text,
    pub(crate) tool: Text,
    pub(crate) course: Course,
    pub(crate) rules: Vec<u64>,
    pub(crate) kept: Kept,
    /// The size of the arguments and the result in its record.
    pub(crate) bytes: usize,
}

/// What an [`Untold`] call has to tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kept {
    /// Its outcome as its host gave it. Each policy applies its own `failed_when`.
    Outcome,
    /// That it returned a result, for which there was no room.
    NoResult,
    /// That it went on after its lease had run out. Only the rules that it voids hear of that.
    LateEnd,
}

/// When a call began and ended, by the roster's clock, and how.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Course {
    pub(crate) began_at: u64,
    pub(crate) ended_at: u64,
    pub(crate) status: Status,
}

/// How a call ended, without its result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Succeeded,
    Failed,
    #[default]
    Unknown,
    Withdrawn,
}

/// Calls that are known by name alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tallies {
    pub(crate) tools: Vec<(Text, Tally)>,
    /// The calls for whose names there was no room. Each may have been to any tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unnamed: Option<Tally>,
}

/// The calls to one tool.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    pub(crate) unknown: u64,
    /// The call that ended last.
    pub(crate) last: Course,
    /// The fingerprint of the `failed_when` that sorted these calls. Format 1 did not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) sorted_by: Option<u64>,
}

impl Tally {
    /// In `sorted_by`, for a tool without `failed_when`.
    pub(crate) const BY_HOST: u64 = 0;
    /// In `sorted_by`, for calls that different policies have sorted.
    const BY_SEVERAL: u64 = 1;

    /// The tally as a policy with this `failed_when` can trust it.
    pub(crate) fn seen_with(mut self, failed_when: u64) -> Tally {
        if self.sorted_by.is_none_or(|theirs| theirs == failed_when) {
            return self;
        }
        let doubts_failures = self.sorted_by != Some(Tally::BY_HOST);
        let doubts_successes = failed_when != Tally::BY_HOST;
        if doubts_failures {
            self.unknown += std::mem::take(&mut self.failed);
        }
        if doubts_successes {
            self.unknown += std::mem::take(&mut self.succeeded);
        }
        self.last.status = match self.last.status {
            Status::Failed if doubts_failures => Status::Unknown,
            Status::Succeeded if doubts_successes => Status::Unknown,
            trusted => trusted,
        };
        self
    }
}

impl Tallies {
    /// Adds a call that ran, as the `failed_when` with this fingerprint has judged it.
    pub(crate) fn count(&mut self, tool: &Text, mut course: Course, failed_when: u64) {
        let has_room = self.tools.len() < MAX_TOOLS && tool.len() <= MAX_NAME_BYTES;
        let tally = match self.tools.iter_mut().find(|(name, _)| name == tool) {
            Some((_, tally)) => tally,
            None if has_room => &mut self.tools.push_mut((tool.clone(), Tally::default())).1,
            None => {
                course.status = Status::Unknown;
                self.unnamed.get_or_insert_default()
            }
        };
        match course.status {
            Status::Succeeded => tally.succeeded += 1,
            Status::Failed => tally.failed += 1,
            Status::Unknown | Status::Withdrawn => tally.unknown += 1,
        }
        tally.last = course;
        tally.sorted_by = match tally.sorted_by {
            Some(earlier) if earlier != failed_when => Some(Tally::BY_SEVERAL),
            _ => Some(failed_when),
        };
    }
}
