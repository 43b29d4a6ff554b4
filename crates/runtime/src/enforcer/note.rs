//! What a host tells a conversation between calls: its messages, and signs of its past.

use std::time::Instant;

use assay_engine::{
    Halt, Message, MessageId, Policy, StoredSession,
    json::{Json, Text},
};
use jiff::Timestamp;

use super::{Enforcer, unrecorded};
use crate::{
    failure::{Failure, fail_closed},
    links::resolve_links,
};

impl Enforcer {
    /// Tells a conversation of messages. One that has an id counts once, however often it is told.
    ///
    /// A host must not go on after a failure: the last message that rules find may be one that these
    /// took back.
    pub fn note(
        &self,
        policy: &Policy,
        conversation: &str,
        messages: &[(Message, Option<MessageId>)],
    ) -> Result<(), Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        let mut recorder = self.lock_recorder(deadline)?;
        let new_messages = self.between_calls(policy, Some(conversation), deadline, |session| {
            let mut new_messages = Vec::new();
            let first_new = first_unheard(session, messages)?;
            for (position, (message, id)) in messages.iter().enumerate() {
                if position < first_new && !id.is_some_and(|id| id.is_latest) {
                    continue;
                }
                if session.note(message, *id)? && policy.reads_messages_of(message.role) {
                    new_messages.push(message);
                }
            }
            Ok(new_messages)
        })?;
        if let Some(recorder) = &mut recorder {
            for message in new_messages {
                recorder.said(conversation, message).map_err(unrecorded)?;
            }
        }
        Ok(())
    }

    /// As [`StoredSession::check_marks`]. A host must not go on after a failure.
    pub fn check_marks(
        &self,
        policy: &Policy,
        conversation: &str,
        expected: &[Text],
        new: &[Text],
    ) -> Result<bool, Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        self.between_calls(policy, Some(conversation), deadline, |session| {
            session.check_marks(expected, new)
        })
    }

    /// As [`StoredSession::first_asked_with`]. A run that pauses for a person decides its call again
    /// when it goes on, and their yes must not cover what a fix makes of it then.
    pub fn first_asked_with(
        &self,
        policy: &Policy,
        conversation: &str,
        question: &str,
        args: &Json,
    ) -> Result<Json, Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        self.between_calls(policy, Some(conversation), deadline, |session| {
            session.first_asked_with(question, args)
        })
    }

    /// Does `work`, which opens no call, in one transaction.
    pub(super) fn between_calls<T>(
        &self,
        policy: &Policy,
        conversation: Option<&str>,
        deadline: Instant,
        work: impl Fn(&mut StoredSession) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        let access = self.access(policy, conversation, deadline);
        fail_closed(deadline, |meter| {
            meter.lend_links(resolve_links);
            let mut committed = None;
            self.store.transact(&access, &mut |cells| {
                let mut session = StoredSession::open(policy, cells, meter, Timestamp::now())?;
                // Calls that have lapsed are left to the next admission, which also records that.
                session.catch_up(|_| true)?;
                committed = Some(work(&mut session)?);
                session.save();
                Ok(())
            })?;
            committed.ok_or(Failure::Internal)
        })
    }
}

/// A host may show the whole chat at every call, and only its end can be new.
fn first_unheard(
    session: &StoredSession,
    messages: &[(Message, Option<MessageId>)],
) -> Result<usize, Halt> {
    for (position, (message, id)) in messages.iter().enumerate().rev() {
        if let Some(id) = id
            && session.has_heard(message, *id)?
        {
            return Ok(position + 1);
        }
    }
    Ok(0)
}
