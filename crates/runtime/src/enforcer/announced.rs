//! Ending the calls that an agent runs itself, for a host that lives for one event only.
//!
//! Such a host admits a call with an [`super::Announcement`], and is gone before the call runs.

use std::time::Instant;

use assay_engine::{
    Call, EarlierAnswer, Halt, Lease, Notice, Obligation, Outcome, Policy, Reported, StoredSession,
};
use assay_traces::{Recorded, Recorder};
use jiff::Timestamp;

use super::{Enforcer, record_end, record_lapses, unrecorded};
use crate::failure::{Failure, fail_closed};

impl Enforcer {
    /// As [`StoredSession::earlier_answer`].
    pub fn earlier_answer(
        &self,
        policy: &Policy,
        conversation: &str,
        notice: &Notice,
    ) -> Result<Option<EarlierAnswer>, Failure> {
        let look = |session: &mut StoredSession, _| Ok(session.earlier_answer(notice));
        self.in_session(policy, conversation, look, |_, _| Ok(()))
    }

    /// Notes how an announced call ended. `call` is what the report says has run.
    ///
    /// One that nobody announced becomes history too. Its start is not known, so it proves nothing.
    pub fn report(
        &self,
        policy: &Policy,
        conversation: &str,
        notice: &Notice,
        call: &Call,
        outcome: &Outcome,
    ) -> Result<(), Failure> {
        let new_id = self.ids.next();
        let end = |session: &mut StoredSession, recording| {
            let reported = session.report(notice, outcome)?;
            if matches!(reported, Reported::Unannounced) {
                session.begin(
                    &new_id,
                    call,
                    Lease {
                        until: None,
                        recording,
                    },
                )?;
                session.end(&new_id, &Outcome::Unknown)?;
            }
            Ok(reported)
        };
        let record = |recorder: &mut Recorder, reported: &Reported| {
            let own = Some(recorder.identity());
            match reported {
                Reported::InTime(ended) if ended.recording == own => {
                    recorder.ended(Some(conversation), &ended.id, outcome)
                }
                Reported::Late(ended) if ended.recording == own => {
                    recorder.ended_late(conversation, &ended.id, outcome)
                }
                Reported::Unannounced => {
                    recorder.began(Some(conversation), &new_id, &Recorded::new(call.clone(), 0))?;
                    record_end(recorder, Some(conversation), &new_id, &Outcome::Unknown);
                    Ok(())
                }
                _ => Ok(()),
            }
        };
        self.in_session(policy, conversation, end, record).map(drop)
    }

    /// Ends as unknown the announced calls that have not been reported: all, or the one that the
    /// agent gave `id`.
    pub fn give_up(
        &self,
        policy: &Policy,
        conversation: &str,
        id: Option<&str>,
    ) -> Result<(), Failure> {
        let end = |session: &mut StoredSession, _| session.give_up(id);
        let record = |recorder: &mut Recorder, lapsed: &Vec<_>| {
            record_lapses(recorder, Some(conversation), lapsed);
            Ok(())
        };
        self.in_session(policy, conversation, end, record).map(drop)
    }

    /// Judges the rules that wait for the conversation's end, as if it ended now.
    pub fn obligations(
        &self,
        policy: &Policy,
        conversation: &str,
    ) -> Result<Vec<Obligation>, Failure> {
        let judge = |session: &mut StoredSession, _| session.obligations();
        self.in_session(policy, conversation, judge, |_, _| Ok(()))
    }

    /// Does `work` in one transaction, and then has it recorded. It is given the recording's identity.
    fn in_session<T>(
        &self,
        policy: &Policy,
        conversation: &str,
        work: impl Fn(&mut StoredSession, Option<u64>) -> Result<T, Halt>,
        record: impl FnOnce(&mut Recorder, &T) -> std::io::Result<()>,
    ) -> Result<T, Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        let access = self.access(policy, Some(conversation), deadline);
        fail_closed(deadline, |meter| {
            let mut recorder = self.lock_recorder(deadline)?;
            let recording = recorder.as_ref().map(|recorder| recorder.identity());
            let mut committed = None;
            self.store.transact(&access, &mut |cells| {
                let mut session = StoredSession::open(policy, cells, meter, Timestamp::now())?;
                let lapsed = session.catch_up(|_| false)?;
                committed = Some((lapsed, work(&mut session, recording)?));
                session.save();
                Ok(())
            })?;
            let (lapsed, result) = committed.ok_or(Failure::Internal)?;
            if let Some(recorder) = &mut recorder {
                record_lapses(recorder, Some(conversation), &lapsed);
                record(recorder, &result).map_err(unrecorded)?;
            }
            Ok(result)
        })
    }
}
