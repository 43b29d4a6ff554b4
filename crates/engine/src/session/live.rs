//! What a conversation needs when it outlives a policy, or a store's answer gets lost.
//!
//! A roster counts the conversation's calls by tool. From it, a rule that is new or changed is told of
//! the calls it missed, as bare names. A mark for each open call makes settling it twice harmless.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;

use super::Ticket;
use crate::state::key_text::EVERY_KEY;
use crate::{
    Call, Halt, Meter, Policy,
    json::Text,
    rules::{Ending, RuleKind},
    state::{CellKey, CellsMut, Roster, Slot, Stored, Tally, load, update},
};

/// Agents can invent tool names without end.
const MAX_TOOLS: usize = 1024;
const MAX_NAME_BYTES: usize = 1024;

#[derive(Clone)]
pub(crate) struct Registration {
    mark: Option<CellKey>,
    /// The roster's clock when the call began, if it is on the roster.
    began: Option<u64>,
}

fn roster_key() -> CellKey {
    CellKey::new(0, Slot::Main, &EVERY_KEY)
}

impl Roster {
    fn tally(&mut self, tool: &Text) -> Option<&mut Tally> {
        let position = self
            .tools
            .iter()
            .position(|(name, _)| name == tool)
            .unwrap_or(self.tools.len());
        if position == self.tools.len() && position < MAX_TOOLS && tool.len() <= MAX_NAME_BYTES {
            self.tools.push((tool.clone(), Tally::default()));
        }
        self.overflowed |= position == self.tools.len();
        self.tools.get_mut(position).map(|(_, tally)| tally)
    }
}

impl Registration {
    /// False if the call was settled before.
    pub(crate) fn close(
        &self,
        tool: &Text,
        end: &Ending,
        cells: &mut dyn CellsMut,
    ) -> Result<bool, Halt> {
        if let Some(mark) = &self.mark {
            if cells.get(mark)?.is_none() {
                return Ok(false);
            }
            cells.put(mark.clone(), None);
        }
        let Some(began) = self.began else {
            return Ok(true);
        };
        update(cells, roster_key(), |roster: &mut Roster| {
            roster.clock += 1;
            let (now, succeeded) = (roster.clock, matches!(end, Ending::Succeeded(_)));
            if let Some(tally) = roster.tally(tool) {
                tally.running = tally.running.saturating_sub(1);
                tally.succeeded += u64::from(succeeded);
                tally.failed += u64::from(matches!(end, Ending::Failed));
                tally.last = (began, now, succeeded);
            }
            true
        })
    }
}

impl Policy {
    /// Like [`Policy::begin`], for a call whose `id` no other has. Call [`Policy::catch_up`] first.
    pub fn begin_live(
        &self,
        call: &Call,
        id: &str,
        in_conversation: bool,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<Ticket, Halt> {
        let mut ticket = self.begin(call, cells, meter)?;
        let mark = ticket.is_watched().then(|| CellKey {
            global: !in_conversation,
            ..CellKey::new(0, Slot::Main, &id.into())
        });
        if let Some(mark) = &mark {
            cells.put(mark.clone(), Some(true.into_cell()));
        }
        let enrol = |roster: &mut Roster| {
            roster.clock += 1;
            if let Some(tally) = roster.tally(&call.tool) {
                (tally.began, tally.running) = (tally.began + 1, tally.running + 1);
            }
            roster.clock
        };
        let began = in_conversation
            .then(|| update(cells, roster_key(), enrol))
            .transpose()?;
        ticket.live = (mark.is_some() || began.is_some()).then_some(Registration { mark, began });
        Ok(ticket)
    }

    /// Brings a conversation's cells up to date with this policy's rules.
    pub fn catch_up(
        &self,
        now: Option<Timestamp>,
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        let mut roster: Roster = load(cells, &roster_key())?.unwrap_or_default();
        if roster.watching == self.fingerprints {
            return Ok(());
        }
        let dropped = Arc::make_mut(&mut roster.dropped);
        for fingerprint in roster
            .watching
            .iter()
            .filter(|it| !self.fingerprints.contains(it))
        {
            dropped.insert(*fingerprint, roster.tools.clone());
        }
        for fingerprint in self
            .fingerprints
            .iter()
            .filter(|it| !roster.watching.contains(it))
        {
            if roster.overflowed {
                return Err(Halt::Store);
            }
            self.retell(
                *fingerprint,
                now,
                &roster.tools,
                &dropped.remove(fingerprint).unwrap_or_default(),
                cells,
                meter,
            )?;
        }
        roster.watching = self.fingerprints.clone();
        cells.put(roster_key(), Some(roster.into_cell()));
        Ok(())
    }

    /// Tells one rule of the calls in `tools` that are not in `seen`. Only each tool's last call keeps
    /// its place in time. The others go before all of those, where they can prove nothing untrue.
    fn retell(
        &self,
        fingerprint: u64,
        now: Option<Timestamp>,
        tools: &[(Text, Tally)],
        seen: &[(Text, Tally)],
        cells: &mut dyn CellsMut,
        meter: &Meter,
    ) -> Result<(), Halt> {
        // A global count is no one conversation's to fill with doubt.
        let is_told = |rule: &crate::rules::Rule| {
            rule.fingerprint == fingerprint
                && !matches!(&rule.kind, RuleKind::Limit(it) if it.global)
        };
        let rule = self
            .rules
            .iter()
            .find(|rule| is_told(rule))
            .map(|rule| &rule.kind);
        // A missed call was no later than now. That lets a charge expire, but must prove no recency.
        let time = now.filter(|_| matches!(rule, Some(RuleKind::Limit(_))));
        let voids = |tool: &str| match rule {
            Some(RuleKind::Before(it)) => it.validity.reset_by.tools().contains(tool),
            Some(RuleKind::Fact(it)) => {
                it.validity.reset_by.tools().contains(tool) || it.updated_by.contains(tool)
            }
            _ => false,
        };
        // The rule would never hear of its end, so it cannot start until then.
        if tools
            .iter()
            .any(|(tool, tally)| tally.running > 0 && voids(tool))
        {
            return Err(Halt::Store);
        }
        let begin = |tool: &Text, cells: &mut dyn CellsMut| {
            let watchers: Vec<_> = self
                .rules_for(tool)
                .watchers
                .iter()
                .copied()
                .filter(|it| self.rules.get(*it).is_some_and(is_told))
                .collect();
            self.begin_for(
                &watchers,
                &Call {
                    tool: tool.clone(),
                    args: None,
                    time,
                },
                cells,
                meter,
            )
        };
        let mut moments = Vec::new();
        for (tool, tally) in tools {
            let seen = seen
                .iter()
                .find(|(name, _)| name == tool)
                .map(|(_, it)| *it)
                .unwrap_or_default();
            let missed = tally.began - seen.began;
            let succeeded = (tally.succeeded - seen.succeeded).min(missed);
            let failed = (tally.failed - seen.failed).min(missed - succeeded);
            let mut ends = [
                (Ending::Succeeded(None), succeeded),
                (Ending::Failed, failed),
                (Ending::Unknown, missed - succeeded - failed),
            ];
            let (began, ended, last_succeeded) = if tally.running > 0 {
                (u64::MAX - 1, u64::MAX, false)
            } else {
                tally.last
            };
            let is_last = |(end, count): &&mut (Ending, u64)| {
                *count > 0 && (last_succeeded || !matches!(end, Ending::Succeeded(_)))
            };
            if let Some((end, count)) = ends.iter_mut().find(is_last) {
                *count -= 1;
                moments.extend([(began, tool, None), (ended, tool, Some(end.clone()))]);
            }
            for end in ends
                .iter()
                .flat_map(|(end, count)| (0..*count).map(move |_| end))
            {
                self.settle_as(&begin(tool, cells)?, end, cells, meter)?;
            }
        }
        moments.sort_by_key(|(moment, ..)| *moment);
        let mut open = BTreeMap::new();
        for (_, tool, end) in moments {
            match end.zip(open.remove(tool)) {
                Some((end, ticket)) => self.settle_as(&ticket, &end, cells, meter)?,
                None => drop(open.insert(tool, begin(tool, cells)?)),
            }
        }
        Ok(())
    }
}
