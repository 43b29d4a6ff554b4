//! Telling rules of the calls that they missed.
//!
//! Processes with different policies take turns in one conversation, after an edit or because they
//! share it. Before a policy decides anything, each of its rules hears of what happened while it
//! was away, in the order in which it happened. A rule that was here before gets those calls whole,
//! up to a limit. One that is new gets the calls that have ended as bare names.

use foldhash::HashSet;
use jiff::Timestamp;

use super::fold::Session;
use crate::{
    call::{Call, Outcome},
    json::Text,
    meter::Halt,
    policy::Policy,
    rules::{Ending, Rule},
    state::{
        Absence, CallRecord, Course, Kept, OpenEntry, Roster, Stamp, Status, Stored, Tallies,
        Tally, load, time,
    },
    tools::any_names,
};

/// How many calls are kept whole for rules that are away.
const ROOM_PER_ABSENCE: u32 = 256;
/// Beyond this many, the oldest absence is forgotten. Its rules are new if they ever return.
const MAX_ABSENCES: usize = 16;

/// A call, or several alike, of which one rule has missed the beginning, the end or both.
struct Missed {
    call: Call,
    times: u64,
    began_at: u64,
    /// The rule's stamp, once it has heard of the beginning.
    stamp: Option<Stamp>,
    /// When and how it ended. `None` while it is open.
    end: Option<(u64, Ending)>,
    /// Its position among the roster's open calls, while it is one.
    open_position: Option<usize>,
}

impl Missed {
    fn ended(call: Call, times: u64, course: Course) -> Missed {
        let ending = match course.status {
            Status::Succeeded => Ending::Succeeded(None),
            Status::Failed => Ending::Failed,
            Status::Unknown => Ending::Unknown,
            Status::Withdrawn => Ending::Withdrawn,
        };
        Missed {
            call,
            times,
            began_at: course.began_at,
            stamp: None,
            end: Some((course.ended_at, ending)),
            open_position: None,
        }
    }
}

impl CallRecord {
    /// The record of a call of which no rule has heard.
    pub(super) fn of(call: &Call) -> CallRecord {
        CallRecord {
            tool: call.tool.clone(),
            args: call.args.clone(),
            time: time::of(call),
            context: call.context.clone(),
            cwd: call.cwd.clone(),
            stamps: Vec::new(),
            result: None,
            expires: None,
        }
    }

    pub(super) fn call(&self) -> Call {
        Call {
            tool: self.tool.clone(),
            args: self.args.clone(),
            time: self
                .time
                .and_then(|time| Timestamp::from_microsecond(time).ok()),
            context: self.context.clone(),
            cwd: self.cwd.clone(),
            part: None,
        }
    }

    pub(super) fn stamp_of(&self, rule: &Rule) -> Option<Stamp> {
        self.stamps
            .iter()
            .find(|stamp| stamp.rule == rule.fingerprint)
            .cloned()
    }
}

impl Absence {
    /// Whether its rules would have heard of a call to `tool`.
    pub(super) fn watches(&self, tool: &str) -> bool {
        any_names(&self.tools, tool)
    }
}

impl Roster {
    /// Whether the rule has heard of everything so far.
    pub(super) fn has_told(&self, rule: u64) -> bool {
        self.present.binary_search(&rule).is_ok()
            && !self
                .untold
                .iter()
                .any(|untold| untold.rules.contains(&rule))
    }

    /// Whether no rule of `policy` has missed anything.
    pub(super) fn is_caught_up(&self, policy: &Policy) -> bool {
        let is_ours = |fingerprint: &u64| {
            policy
                .rules
                .iter()
                .any(|rule| rule.fingerprint == *fingerprint)
        };
        self.present == policy.fingerprints
            && self.watched_tools == policy.watched_tools
            && self.unanswered.is_empty()
            && self.message_uses.is_superset(&policy.message_uses)
            && !self
                .untold
                .iter()
                .flat_map(|untold| &untold.rules)
                .any(is_ours)
    }

    /// For a rule that is not present: the reading of the clock up to which it heard of all calls,
    /// and the later ones that it can know only by name.
    fn missed_by(&self, rule: &Rule) -> Option<(u64, &Tallies)> {
        // A global count is no one conversation's to fill with doubt.
        if rule.is_global() || self.present.contains(&rule.fingerprint) {
            return None;
        }
        let absence = self
            .absences
            .iter()
            .find(|absence| absence.rules.contains(&rule.fingerprint));
        Some(absence.map_or((0, &self.ended), |absence| (absence.since, &absence.missed)))
    }

    /// Makes the rules of `policy` the present ones.
    fn hand_over(&mut self, policy: &Policy) {
        let is_elsewhere = |rule: &u64| !policy.fingerprints.contains(rule);
        for absence in &mut self.absences {
            absence.rules.retain(is_elsewhere);
        }
        self.absences.push(Absence {
            rules: self.present.iter().copied().filter(is_elsewhere).collect(),
            tools: self.watched_tools.clone(),
            since: self.clock,
            room: ROOM_PER_ABSENCE,
            missed: Tallies::default(),
        });
        self.absences.retain(|absence| !absence.rules.is_empty());
        while self.absences.len() > MAX_ABSENCES {
            let forgotten = self.absences.remove(0);
            // A rule that heard of a call's beginning is still owed its end.
            for untold in &mut self.untold {
                if untold.course.began_at > forgotten.since {
                    untold.rules.retain(|rule| !forgotten.rules.contains(rule));
                }
            }
        }
        self.present = policy.fingerprints.clone();
        self.watched_tools = policy.watched_tools.clone();
        self.message_uses.extend(&policy.message_uses);
        let window = policy.longest_window().unwrap_or_default();
        self.longest_window = self.longest_window.max(window.as_secs_f64().ceil() as u64);
    }
}

impl Session<'_> {
    /// Brings every rule of the policy up to date.
    pub(super) fn catch_up(&mut self, roster: &mut Roster) -> Result<(), Halt> {
        let policy = self.policy;
        let mut told = HashSet::default();
        for rule in &policy.rules {
            // Rules that differ only in their maximum share their cells.
            if told.insert(rule.fingerprint) {
                self.catch_up_rule(rule, roster)?;
            }
        }
        roster.hand_over(policy);
        roster.unanswered.clear();
        for mut untold in std::mem::take(&mut roster.untold) {
            untold.rules.retain(|rule| !told.contains(rule));
            if untold.rules.is_empty() {
                self.cells.put(CallRecord::key(&untold.id), None);
            } else {
                roster.untold.push(untold);
            }
        }
        Ok(())
    }

    /// The record of an open call, which is its name and time alone if no rule has wanted more.
    pub(super) fn record_of(&self, entry: &OpenEntry) -> Result<Box<CallRecord>, Halt> {
        if entry.has_record {
            return load(self.cells, &CallRecord::key(&entry.id))?.ok_or(Halt::Store);
        }
        Ok(Box::new(CallRecord {
            tool: entry.tool.clone(),
            args: None,
            time: entry.time,
            context: None,
            cwd: None,
            stamps: Vec::new(),
            result: None,
            expires: None,
        }))
    }

    fn catch_up_rule(&mut self, rule: &Rule, roster: &mut Roster) -> Result<(), Halt> {
        let mut missed = self.untold_calls(rule, roster)?;
        if let Some((since, tallies)) = roster.missed_by(rule) {
            self.add_bare_calls(rule, tallies, &mut missed);
            self.add_open_calls(rule, roster, since, &mut missed)?;
        } else {
            self.add_unanswered_calls(rule, roster, &mut missed);
        }
        self.tell_in_order(rule, &mut missed)?;

        // The rule will hear of the end of each open call, from whichever process finishes it.
        for call in missed {
            if let (Some(position), Some(stamp)) = (call.open_position, call.stamp) {
                let entry = roster.open.get_mut(position).ok_or(Halt::Store)?;
                let mut record = self.record_of(entry)?;
                record.stamps.push(stamp);
                entry.has_record = true;
                self.cells
                    .put(CallRecord::key(&entry.id), Some(record.into_cell()));
            }
        }
        Ok(())
    }

    /// Adds the open calls that began after `since`.
    fn add_open_calls(
        &self,
        rule: &Rule,
        roster: &Roster,
        since: u64,
        missed: &mut Vec<Missed>,
    ) -> Result<(), Halt> {
        for (position, entry) in roster.open.iter().enumerate() {
            if entry.began_at > since && rule.hears_of(&entry.tool) {
                self.meter.spend(16)?;
                missed.push(Missed {
                    call: self.record_of(entry)?.call(),
                    times: 1,
                    began_at: entry.began_at,
                    stamp: None,
                    end: None,
                    open_position: Some(position),
                });
            }
        }
        Ok(())
    }

    /// Adds the calls that format 1 left running, where each may have been the latest answer.
    fn add_unanswered_calls(&self, rule: &Rule, roster: &Roster, missed: &mut Vec<Missed>) {
        let just_now = Course {
            began_at: roster.clock,
            ended_at: roster.clock,
            status: Status::Unknown,
        };
        for tool in &roster.unanswered {
            if rule.takes_latest_answer_of(tool) {
                missed.push(Missed::ended(self.bare_call(rule, tool), 1, just_now));
            }
        }
    }

    /// The ended calls that were kept whole for `rule`.
    fn untold_calls(&self, rule: &Rule, roster: &Roster) -> Result<Vec<Missed>, Halt> {
        let mut calls = Vec::new();
        for untold in &roster.untold {
            let is_for_rule = untold.rules.contains(&rule.fingerprint)
                && rule.hears_of(&untold.tool)
                && (untold.kept != Kept::LateEnd || rule.is_voided_by(&untold.tool));
            if !is_for_rule {
                continue;
            }
            self.meter.spend(16 + untold.bytes / 16)?;
            let record: Box<CallRecord> =
                load(self.cells, &CallRecord::key(&untold.id))?.ok_or(Halt::Store)?;
            let mut call = Missed::ended(record.call(), 1, untold.course);
            call.stamp = record.stamp_of(rule);
            if untold.course.status == Status::Succeeded {
                let tool_rules = self.policy.rules_for(&untold.tool);
                let can_judge = untold.kept == Kept::Outcome || tool_rules.failed_when.is_empty();
                let ending = if can_judge {
                    self.policy
                        .ending(&call.call, &Outcome::Returned(record.result), self.meter)?
                } else {
                    Ending::Unknown
                };
                call.end = Some((untold.course.ended_at, ending));
            }
            calls.push(call);
        }
        Ok(calls)
    }

    /// A call that is known by its tool's name alone.
    fn bare_call(&self, rule: &Rule, tool: &Text) -> Call {
        let time = match self.host_time {
            Some(now) if rule.dates_undated_calls() => Timestamp::from_microsecond(now).ok(),
            _ => None,
        };
        Call {
            time,
            ..Call::new(tool.clone(), None)
        }
    }

    /// Adds the calls of `tallies` that `rule` hears of.
    ///
    /// Only each tool's last call has a known place in time. The others are taken to begin before
    /// everything and to end with the last of `missed`. There they prove nothing untrue, and void
    /// all that they may have voided.
    fn add_bare_calls(&self, rule: &Rule, tallies: &Tallies, missed: &mut Vec<Missed>) {
        let ends = missed.iter().filter_map(|call| call.end.as_ref());
        let last_end = ends.map(|(ended_at, _)| *ended_at).max().unwrap_or(0);
        let mut watched: Vec<(&Text, &Tally)> = Vec::new();
        for (tool, tally) in &tallies.tools {
            if rule.hears_of(tool) {
                watched.push((tool, tally));
            }
        }
        if let Some(unnamed) = &tallies.unnamed {
            watched.extend(rule.watched.0.iter().map(|pattern| (pattern, unnamed)));
        }
        for (tool, tally) in watched {
            let call = self.bare_call(rule, tool);
            let tally = tally.seen_with(self.policy.rules_for(tool).failed_when_fingerprint());
            let counts = [
                (Status::Succeeded, tally.succeeded),
                (Status::Failed, tally.failed),
                (Status::Unknown, tally.unknown),
            ];
            for (status, mut times) in counts {
                if times > 0 && status == tally.last.status {
                    times -= 1;
                    missed.push(Missed::ended(call.clone(), 1, tally.last));
                }
                if times > 0 {
                    let course = Course {
                        began_at: 0,
                        ended_at: last_end,
                        status,
                    };
                    missed.push(Missed::ended(call.clone(), times, course));
                }
            }
        }
    }

    fn tell_in_order(&mut self, rule: &Rule, missed: &mut [Missed]) -> Result<(), Halt> {
        // A call's first moment is its beginning if the rule missed that. Any other is its end.
        let mut moments = Vec::new();
        for (position, call) in missed.iter().enumerate() {
            if call.stamp.is_none() {
                moments.push((call.began_at, position));
            }
            if let Some((ended_at, _)) = call.end {
                moments.push((ended_at, position));
            }
        }
        moments.sort_unstable();
        for (_, position) in moments {
            let Some(Missed {
                call,
                times,
                stamp,
                end,
                ..
            }) = missed.get_mut(position)
            else {
                continue;
            };
            let heard = self.hear(call, *times)?;
            match (&*stamp, end) {
                (Some(stamp), Some((_, ending))) => self.tell_end(rule, &heard, stamp, ending)?,
                _ => *stamp = Some(self.tell_begin(rule, &heard)?),
            }
        }
        Ok(())
    }
}
