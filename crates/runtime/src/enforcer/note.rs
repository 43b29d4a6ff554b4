//! What a host tells a conversation between calls: its messages, and signs of its past.

use std::time::Instant;

use assay_engine::{Halt, Message, MessageId, Policy, StoredSession, json::Text};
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
            for (message, id) in messages {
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
