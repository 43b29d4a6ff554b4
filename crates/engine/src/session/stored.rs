//! A conversation that is kept in a store, where its calls have ids and leases.

use std::{cell::RefCell, time::Duration};

use jiff::Timestamp;

use super::{
    fold::{Obligation, Session},
    keeping::Ended,
};
use crate::{
    call::{Call, Outcome},
    decision::{Decision, Scope, Wait},
    json::{Json, Text},
    message::{Message, MessageId},
    meter::{Halt, Meter},
    policy::Policy,
    rules::{Ending, messages},
    schema::ToolSchema,
    state::{
        CallRecord, Cell, CellKey, Cells, CellsMut, Course, Hold, OpenEntry, Roster, Status,
        Stored, load, time,
    },
};

/// A [`Session`] within one transaction of a store. Nothing is whole until [`StoredSession::save`].
pub struct StoredSession<'a> {
    pub(super) session: Session<'a>,
    now: Timestamp,
    /// `None` for calls that name no conversation. Only global limits can judge those.
    pub(super) roster: Option<Box<Roster>>,
    pub(super) is_roster_changed: bool,
}

/// The terms on which a call is open.
#[derive(Clone, Copy)]
pub struct Lease {
    /// When the call ends as unknown, unless it is renewed. `None` is never.
    pub until: Option<Timestamp>,
    /// Identifies the recording that has the call's beginning, and so should get its end.
    pub recording: Option<u64>,
}

/// A call that the session has ended, without having been given its id.
pub struct EndedCall {
    pub id: Text,
    /// As in its [`Lease`].
    pub recording: Option<u64>,
}

impl EndedCall {
    pub(super) fn of(entry: &OpenEntry) -> EndedCall {
        EndedCall {
            id: entry.id.clone(),
            recording: entry.recording,
        }
    }
}

/// Notes which of some holds a decision looks at.
struct HoldSpy<'a> {
    cells: &'a dyn Cells,
    holds: Vec<Hold>,
    seen: RefCell<Vec<Hold>>,
}

impl Cells for HoldSpy<'_> {
    fn get(&self, key: &CellKey) -> Result<Option<Cell>, Halt> {
        if let Some(hold) = self.holds.iter().find(|hold| hold.0 == *key)
            && !self.seen.borrow().contains(hold)
        {
            self.seen.borrow_mut().push(hold.clone());
        }
        self.cells.get(key)
    }

    fn get_ahead(&self, key: &CellKey, ahead: u64) -> Result<Option<Cell>, Halt> {
        self.cells.get_ahead(key, ahead)
    }
}

fn global_record_key(id: &Text) -> CellKey {
    CellKey {
        global: true,
        ..CallRecord::key(id)
    }
}

impl<'a> StoredSession<'a> {
    /// The conversation in `cells`. `now` is the host's clock.
    pub fn open(
        policy: &'a Policy,
        cells: &'a mut dyn CellsMut,
        meter: &'a Meter<'a>,
        now: Timestamp,
    ) -> Result<Self, Halt> {
        let roster = load(cells, &Roster::key())?.unwrap_or_default();
        Ok(StoredSession {
            roster: Some(roster),
            ..StoredSession::without_conversation(policy, cells, meter, now)
        })
    }

    /// For a call that names no conversation.
    pub fn without_conversation(
        policy: &'a Policy,
        cells: &'a mut dyn CellsMut,
        meter: &'a Meter<'a>,
        now: Timestamp,
    ) -> Self {
        let mut session = Session::new(policy, cells, meter);
        session.host_time = Some(now.as_microsecond());
        StoredSession {
            session,
            now,
            roster: None,
            is_roster_changed: false,
        }
    }

    /// Writes the roster to the cells.
    pub fn save(self) {
        if self.is_roster_changed {
            self.session
                .cells
                .put(Roster::key(), self.roster.map(Stored::into_cell));
        }
    }

    /// How many of the conversation's calls are open.
    pub fn open_calls(&self) -> usize {
        self.roster.as_ref().map_or(0, |roster| roster.open.len())
    }

    /// How far back any policy that has judged the conversation looks.
    pub fn longest_window(&self) -> Duration {
        Duration::from_secs(
            self.roster
                .as_ref()
                .map_or(0, |roster| roster.longest_window),
        )
    }

    /// Tells the policy's rules what they have missed, and ends the calls whose leases have run out.
    /// It must come before `decide`, `note` and `begin`. A call that `is_alive` is spared.
    pub fn catch_up(&mut self, is_alive: impl Fn(&Text) -> bool) -> Result<Vec<EndedCall>, Halt> {
        let Some(roster) = &mut self.roster else {
            return Ok(Vec::new());
        };
        if !roster.is_caught_up(self.session.policy) {
            self.is_roster_changed = true;
            self.session.catch_up(roster)?;
        }
        let now = self.now.as_microsecond();
        self.lapse(|entry| {
            entry.lease_until.is_some_and(|until| until <= now) && !is_alive(&entry.id)
        })
    }

    /// Ends as unknown each open call that `is_lost`.
    pub(super) fn lapse(
        &mut self,
        is_lost: impl Fn(&OpenEntry) -> bool,
    ) -> Result<Vec<EndedCall>, Halt> {
        let open = self.roster.iter().flat_map(|roster| &roster.open);
        let lost: Vec<_> = open.filter(|entry| is_lost(entry)).cloned().collect();
        let mut lapsed = Vec::new();
        for entry in lost {
            let call = EndedCall::of(&entry);
            if entry.announcement.is_some() {
                self.keep_overdue(entry)?;
            }
            self.end(&call.id, &Outcome::Unknown)?;
            lapsed.push(call);
        }
        Ok(lapsed)
    }

    /// Decides a call by every rule. `schema` is the tool's own.
    ///
    /// `queued` is what calls that arrived earlier are waiting for. If this one reads such a hold
    /// that has been released, it must wait too, or it would take their turn.
    pub fn decide(
        &self,
        call: &Call,
        schema: Option<&ToolSchema>,
        queued: &[Hold],
    ) -> Result<Decision, Halt> {
        let Session { policy, meter, .. } = &self.session;
        let loss = self.spy_on_loss();
        let mut spy = HoldSpy {
            cells: &loss,
            holds: Vec::new(),
            seen: RefCell::default(),
        };
        for hold in queued {
            if hold.is_released(spy.cells)? {
                spy.holds.push(hold.clone());
            }
        }
        let mut decision = policy.decide_knowing(schema, call, Scope::Everything, &spy, meter)?;
        if let Some(refusal) = loss.refusal() {
            return Ok(refusal);
        }
        let overtaken = spy.seen.into_inner();
        if !overtaken.is_empty() {
            decision.wait = Some(Wait::as_sent(&overtaken));
        }
        Ok(decision)
    }

    /// Notes a message, as far as any policy of the conversation reads it. One that has an `id` is
    /// noted once, and false says that it was known.
    pub fn note(&mut self, message: &Message, id: Option<MessageId>) -> Result<bool, Halt> {
        let roster = self.roster.as_ref().ok_or(Halt::NoHistory)?;
        if let Some(id) = id
            && !roster.message_uses.is_empty()
            && !messages::is_new(message, id, self.session.cells)?
        {
            return Ok(false);
        }
        self.session.keep_message(message, &roster.message_uses)?;
        Ok(true)
    }

    /// Whether this message has been noted.
    pub fn has_heard(&self, message: &Message, id: MessageId) -> Result<bool, Halt> {
        Ok(self
            .session
            .cells
            .get(&messages::told_key(message, id))?
            .is_some())
    }

    /// The arguments that the question with this name was first asked with. If this is the first
    /// time, those are `args`.
    pub fn first_asked_with(&mut self, question: &str, args: &Json) -> Result<Json, Halt> {
        let key = CellKey::note(&format!("question {question}"));
        if let Some(first) = load(self.session.cells, &key)? {
            return Ok(first);
        }
        self.session.cells.put(key, Some(args.clone().into_cell()));
        Ok(args.clone())
    }

    /// As [`Session::obligations`].
    pub fn obligations(&self) -> Result<Vec<Obligation>, Halt> {
        self.session.obligations()
    }

    /// As [`Session::approve`].
    pub fn approve(&mut self, call: &Call) -> Result<(), Halt> {
        self.session.approve(call)
    }

    /// Notes that a call has started, under an `id` that no other has. Says whether any rule will
    /// look at how it ends.
    pub fn begin(&mut self, id: &Text, call: &Call, lease: Lease) -> Result<bool, Halt> {
        let open = self.session.begin(call)?;
        let lease_until = lease.until.map(Timestamp::as_microsecond);
        let mut is_watched = open.is_watched();
        let (key, expires) = match &mut self.roster {
            None => (global_record_key(id), lease_until),
            Some(roster) => {
                is_watched |= roster
                    .absences
                    .iter()
                    .any(|absence| absence.room > 0 && absence.watches(&call.tool));
                let began_at = roster.tick();
                roster.open.push(OpenEntry {
                    id: id.clone(),
                    tool: call.tool.clone(),
                    began_at,
                    time: time::of(call),
                    lease_until,
                    has_record: is_watched,
                    recording: lease.recording,
                    announcement: None,
                    question: None,
                });
                self.is_roster_changed = true;
                (CallRecord::key(id), None)
            }
        };
        if is_watched {
            let record = Box::new(CallRecord {
                stamps: open.stamps.into_vec(),
                expires,
                ..CallRecord::of(call)
            });
            self.session.cells.put(key, Some(record.into_cell()));
        }
        Ok(is_watched)
    }

    /// Extends the leases of those of `ids` that are open.
    pub fn renew(&mut self, ids: &[Text], until: Timestamp) -> Result<(), Halt> {
        let until = Some(until.as_microsecond());
        let Some(roster) = &mut self.roster else {
            for id in ids {
                let key = global_record_key(id);
                if let Some(mut record) = load::<Box<CallRecord>>(self.session.cells, &key)? {
                    record.expires = until;
                    self.session.cells.put(key, Some(record.into_cell()));
                }
            }
            return Ok(());
        };
        for entry in roster
            .open
            .iter_mut()
            .filter(|entry| ids.contains(&entry.id))
        {
            entry.lease_until = until;
            self.is_roster_changed = true;
        }
        Ok(())
    }

    /// Voids once more what `call` resets or updates. It is for a call that went on after its lease
    /// had run out, since nothing that was proved meanwhile can be trusted.
    pub fn void_again(&mut self, id: &Text, call: &Call) -> Result<(), Halt> {
        let policy = self.session.policy;
        let heard = self.session.hear(call, 1)?;
        for rule in policy.watchers(&policy.rules_for(&call.tool)) {
            if rule.is_voided_by(&call.tool) {
                let stamp = self.session.tell_begin(rule, &heard)?;
                self.session
                    .tell_end(rule, &heard, &stamp, &Ending::Unknown)?;
            }
        }
        if let Some(roster) = &mut self.roster {
            self.is_roster_changed = true;
            let ended = Ended {
                // The first end may still be kept under the call's own id.
                id: &format!("{id} again").into(),
                record: Box::new(CallRecord::of(call)),
                course: Course {
                    began_at: roster.tick(),
                    ended_at: roster.tick(),
                    status: Status::Unknown,
                },
                failed_when: policy.rules_for(&call.tool).failed_when_fingerprint(),
                outcome: &Outcome::Unknown,
                is_late: true,
            };
            roster.keep(ended, self.session.cells);
        }
        Ok(())
    }

    /// Notes how the call `id` ended. False if no such call is open, so ending it twice is harmless.
    pub fn end(&mut self, id: &Text, outcome: &Outcome) -> Result<bool, Halt> {
        let Some(roster) = &mut self.roster else {
            let key = global_record_key(id);
            let Some(mut record) = load::<Box<CallRecord>>(self.session.cells, &key)? else {
                return Ok(false);
            };
            self.session
                .tell_ready_rules(&mut record, outcome, |_| true)?;
            self.session.cells.put(key, None);
            return Ok(true);
        };
        let Some(position) = roster.open.iter().position(|entry| entry.id == *id) else {
            return Ok(false);
        };
        self.is_roster_changed = true;
        let entry = roster.open.remove(position);
        let mut record = self.session.record_of(&entry)?;
        let status = self
            .session
            .tell_ready_rules(&mut record, outcome, |rule| roster.has_told(rule))?;
        let course = Course {
            began_at: entry.began_at,
            ended_at: roster.tick(),
            status,
        };

        let tool_rules = self.session.policy.rules_for(&entry.tool);
        let failed_when = tool_rules.failed_when_fingerprint();
        if status != Status::Withdrawn {
            roster.ended.count(&entry.tool, course, failed_when);
        }
        let ended = Ended {
            id,
            record,
            course,
            failed_when,
            outcome,
            is_late: false,
        };
        if !roster.keep(ended, self.session.cells) && entry.has_record {
            self.session.cells.put(CallRecord::key(id), None);
        }
        Ok(true)
    }
}

impl Session<'_> {
    /// Tells those of the policy's rules that are ready for it of a call's end, and takes their
    /// stamps off its record. A rule that has yet to hear of earlier events is not ready, since it
    /// must hear of all in order.
    pub(super) fn tell_ready_rules(
        &mut self,
        record: &mut CallRecord,
        outcome: &Outcome,
        is_ready: impl Fn(u64) -> bool,
    ) -> Result<Status, Halt> {
        let policy = self.policy;
        let tool_rules = policy.rules_for(&record.tool);
        let call = record.call();
        let ending = match outcome {
            // Nothing here would look at the result, so it is not parsed.
            Outcome::Returned(_)
                if record.stamps.is_empty() && tool_rules.failed_when.is_empty() =>
            {
                Ending::Succeeded(None)
            }
            _ => policy.ending(&call, outcome, self.meter)?,
        };
        let mut heard = None;
        for rule in policy.watchers(&tool_rules) {
            if (rule.is_global() || is_ready(rule.fingerprint))
                && let Some(position) = record
                    .stamps
                    .iter()
                    .position(|stamp| stamp.rule == rule.fingerprint)
            {
                let heard = match &heard {
                    Some(heard) => heard,
                    None => heard.insert(self.hear(&call, 1)?),
                };
                self.tell_end(rule, heard, &record.stamps.remove(position), &ending)?;
            }
        }
        Ok(match ending {
            Ending::Succeeded(_) => Status::Succeeded,
            Ending::Failed => Status::Failed,
            Ending::Unknown | Ending::Unproven(_) | Ending::Assumed => Status::Unknown,
            Ending::Withdrawn => Status::Withdrawn,
        })
    }
}
