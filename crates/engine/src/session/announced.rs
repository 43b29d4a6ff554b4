//! Calls that no process holds. An agent announces each, runs it itself, and may report its end.
//!
//! A report can come twice, late or never. A call that is given up on ends as unknown, and its
//! record is kept, so that a late report can still give it its real outcome.

use super::stored::{EndedCall, StoredSession};
use crate::{
    call::Outcome,
    json::Text,
    meter::Halt,
    state::{CallRecord, Notice, OpenEntry, Roster, Stored, load},
};

/// Beyond this many, the oldest overdue call is forgotten.
const MAX_OVERDUE: usize = 64;
/// A notice that is delivered twice is known as such within this many others.
const MAX_HEARD: usize = 32;

/// What an agent was told of a call that is open.
pub enum EarlierAnswer {
    Run,
    /// It may run once a person has agreed to this.
    Ask(Text),
}

/// What a report turned out to be about.
pub enum Reported {
    /// It has been heard before.
    Again,
    /// It ended this call.
    InTime(EndedCall),
    /// This call had been given up on.
    Late(EndedCall),
    /// No such call was announced.
    Unannounced,
}

fn oldest_of(entries: &[OpenEntry], report: &Notice) -> Option<usize> {
    entries.iter().position(|entry| {
        entry
            .announcement
            .as_ref()
            .is_some_and(|notice| notice.call == report.call)
    })
}

impl StoredSession<'_> {
    fn roster_to_change(&mut self) -> Result<&mut Roster, Halt> {
        self.is_roster_changed = true;
        self.roster.as_deref_mut().ok_or(Halt::NoHistory)
    }

    /// Marks the open call `id` as one that `notice` announced, and whose end will be reported.
    /// `question` is what a person must agree to first.
    pub fn announce(
        &mut self,
        id: &Text,
        notice: &Notice,
        question: Option<Text>,
    ) -> Result<(), Halt> {
        let roster = self.roster_to_change()?;
        // Its report may look just like that of an earlier call.
        roster.heard.retain(|heard| heard.call != notice.call);
        let entry = roster.open.iter_mut().find(|entry| entry.id == *id);
        let entry = entry.ok_or(Halt::Store)?;
        entry.announcement = Some(notice.clone());
        entry.question = question;
        Ok(())
    }

    /// What was answered to this very notice, if it has announced a call that is still open.
    pub fn earlier_answer(&self, notice: &Notice) -> Option<EarlierAnswer> {
        let mut open = self.roster.as_ref()?.open.iter();
        let entry = open.find(|entry| entry.announcement.as_ref() == Some(notice))?;
        Some(
            entry
                .question
                .clone()
                .map_or(EarlierAnswer::Run, EarlierAnswer::Ask),
        )
    }

    /// Remembers a notice that leaves no call open, and says whether it is a new one.
    pub fn hear_once(&mut self, notice: &Notice) -> Result<bool, Halt> {
        let heard = &mut self.roster_to_change()?.heard;
        if heard.contains(notice) {
            return Ok(false);
        }
        if heard.len() == MAX_HEARD {
            heard.remove(0);
        }
        heard.push(notice.clone());
        Ok(true)
    }

    /// Ends as unknown the announced calls that are open: all, or those that the agent gave `id`.
    pub fn give_up(&mut self, id: Option<&str>) -> Result<Vec<EndedCall>, Halt> {
        self.lapse(|entry| match &entry.announcement {
            Some(notice) => id.is_none() || notice.id.as_deref() == id,
            None => false,
        })
    }

    /// Ends the oldest open call that `report` may be about, or else the oldest overdue one.
    pub fn report(&mut self, report: &Notice, outcome: &Outcome) -> Result<Reported, Halt> {
        if !self.hear_once(report)? {
            return Ok(Reported::Again);
        }
        let roster = self.roster_to_change()?;
        let open = oldest_of(&roster.open, report).and_then(|position| roster.open.get(position));
        if let Some(entry) = open {
            let call = EndedCall::of(entry);
            self.end(&call.id, outcome)?;
            return Ok(Reported::InTime(call));
        }
        let Some(position) = oldest_of(&roster.overdue, report) else {
            return Ok(Reported::Unannounced);
        };
        let entry = roster.overdue.remove(position);
        self.end_late(&entry.id, outcome)?;
        Ok(Reported::Late(EndedCall::of(&entry)))
    }

    /// Keeps the record of a call that is about to end as unknown, with the stamps that it has now.
    pub(super) fn keep_overdue(&mut self, entry: OpenEntry) -> Result<(), Halt> {
        let record = self.session.record_of(&entry)?;
        let key = CallRecord::overdue_key(&entry.id);
        self.session.cells.put(key, Some(record.into_cell()));
        let overdue = &mut self.roster_to_change()?.overdue;
        overdue.push(entry);
        if overdue.len() > MAX_OVERDUE {
            let forgotten = overdue.remove(0);
            self.session
                .cells
                .put(CallRecord::overdue_key(&forgotten.id), None);
        }
        Ok(())
    }

    fn end_late(&mut self, id: &Text, outcome: &Outcome) -> Result<(), Halt> {
        let key = CallRecord::overdue_key(id);
        let mut record: Box<CallRecord> = load(self.session.cells, &key)?.ok_or(Halt::Store)?;
        self.session.cells.put(key, None);
        let call = record.call();
        // This is for the rules that have no stamp: those of other policies, and new ones.
        self.void_again(id, &call)?;
        self.session.reopen(&call, &record.stamps)?;
        self.session
            .tell_ready_rules(&mut record, outcome, |_| true)?;
        Ok(())
    }
}
