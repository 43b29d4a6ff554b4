//! Noting a message: keeping it for the rules that read it, and recording it.

use std::time::Instant;

use assay_engine::{Message, MessageId, Policy, StoredSession};
use jiff::Timestamp;

use super::{Enforcer, unrecorded};
use crate::failure::{Failure, fail_closed};

impl Enforcer {
    /// Tells a conversation of a message. One that has an `id` counts once, however often it is told.
    ///
    /// A host must not go on after a failure: the last message that rules find may be one that this
    /// message took back.
    pub fn note(
        &self,
        policy: &Policy,
        conversation: &str,
        message: &Message,
        id: Option<MessageId>,
    ) -> Result<(), Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        let access = self.access(policy, Some(conversation), deadline);
        fail_closed(deadline, |meter| {
            let mut recorder = self.lock_recorder(deadline)?;
            let mut is_new = false;
            self.store.transact(&access, &mut |cells| {
                let mut session = StoredSession::open(policy, cells, meter, Timestamp::now())?;
                // Calls that have lapsed are left to the next admission, which also records that.
                session.catch_up(|_| true)?;
                is_new = session.note(message, id)?;
                session.save();
                Ok(())
            })?;
            if let Some(recorder) = &mut recorder
                && is_new
                && policy.reads_messages_of(message.role)
            {
                recorder.said(conversation, message).map_err(unrecorded)?;
            }
            Ok(())
        })
    }
}
