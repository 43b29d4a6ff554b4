//! Noting how calls ended, also when the store cannot take it at once.

use std::time::Instant;

use assay_engine::{Halt, Outcome};

use super::{Admission, Enforcer, Next, Running};
use crate::{fail_closed, log};

#[derive(PartialEq)]
enum Unsettled {
    Store,
    /// The rules could not deal with the result in time, and would fare no better later.
    Outcome,
}

impl Enforcer {
    /// Ends a call that will not run, though the store may have begun it.
    pub(super) fn take_back(&self, admission: Option<Admission>) {
        if let Some(Next::Run(mut running)) = admission.map(|it| it.next) {
            running.ticket.withdraw();
            self.unsettled.lock().push_back((running, Outcome::Failed));
        }
    }

    pub fn settle(&self, running: Running, outcome: Outcome) {
        let deadline = Instant::now() + self.settings.timeout;
        // The latest result wins, so none may overtake an earlier one of its conversation.
        let is_behind = running.is_watched()
            && self
                .unsettled
                .lock()
                .iter()
                .any(|(it, _)| it.conversation == running.conversation);
        if is_behind || !self.commit(&running, &outcome, deadline) {
            self.unsettled.lock().push_back((running, outcome));
        }
    }

    /// Offers the store the outcomes that it could not take before, oldest first.
    pub fn retry_settling(&self, deadline: Instant) {
        let Some(mut waiting) = self.unsettled.try_lock_until(deadline) else {
            return;
        };
        let mut stuck = foldhash::HashSet::default();
        waiting.retain(|(running, outcome)| {
            let stays = Instant::now() >= deadline
                || stuck.contains(&running.conversation)
                || !self.commit(running, outcome, deadline);
            stuck.extend(stays.then(|| running.conversation.clone()));
            stays
        });
    }

    fn commit(&self, running: &Running, outcome: &Outcome, deadline: Instant) -> bool {
        match self.try_commit(running, outcome, deadline) {
            Err(Unsettled::Outcome) => self
                .try_commit(
                    running,
                    &Outcome::Unknown,
                    Instant::now() + self.settings.timeout,
                )
                .is_ok(),
            other => other.is_ok(),
        }
    }

    fn try_commit(
        &self,
        running: &Running,
        outcome: &Outcome,
        deadline: Instant,
    ) -> Result<(), Unsettled> {
        let Running {
            policy,
            conversation,
            id,
            ticket,
            is_recorded,
        } = running;
        let recorder = self.recorder.as_ref().filter(|_| *is_recorded);
        let mut recorder = recorder
            .map(|it| it.try_lock_until(deadline).ok_or(Unsettled::Store))
            .transpose()?;
        if ticket.is_watched() || conversation.is_some() {
            let mut cause = Unsettled::Store;
            let stored =
                self.store
                    .transact(&self.access(policy, conversation, deadline), &mut |cells| {
                        let mut halt = None;
                        let settled =
                            fail_closed(Instant::now() + self.settings.timeout, |meter| {
                                Ok(policy
                                    .settle(ticket.clone(), outcome, cells, meter)
                                    .inspect_err(|it| halt = Some(*it))?)
                            });
                        cause = if settled.is_err() && halt != Some(Halt::Store) {
                            Unsettled::Outcome
                        } else {
                            Unsettled::Store
                        };
                        settled
                    });
            if stored.is_err() && ticket.is_watched() {
                return Err(cause);
            }
        }
        if let Some(Err(error)) = recorder
            .as_mut()
            .map(|it| it.ended(conversation.as_deref(), id, outcome))
        {
            log::error(&format!("the recording cannot be written: {error}"));
        }
        Ok(())
    }
}
