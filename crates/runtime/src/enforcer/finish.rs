//! Noting how calls ended, also when the store cannot take it at once.

use std::{sync::Arc, time::Instant};

use assay_engine::{Call, CellsMut, Halt, Meter, Outcome, Policy, StoredSession};
use foldhash::HashSet;
use jiff::Timestamp;

use super::{
    Enforcer, OwnCall, record_end,
    request::{CallId, Running},
};
use crate::{
    failure::{Failure, fail_closed},
    log,
};

/// Beyond this, the oldest end is given up. Its call's lease then runs out.
const MAX_BACKLOG: usize = 10_000;

/// The end of a call, on its way to the store.
pub(super) struct PendingEnd {
    policy: Arc<Policy>,
    id: CallId,
    outcome: Outcome,
    /// The call, if this process admitted it.
    own_call: Option<Call>,
    is_stored: bool,
    /// An earlier try may have been committed, though no answer said so.
    may_be_committed: bool,
}

/// Why the store does not have an end.
enum NotTaken {
    /// The store failed, and may do better later.
    Store,
    /// The rules could not deal with the result in time, and would fare no better later.
    Outcome,
}

impl Enforcer {
    /// Notes how a call ended. Any process that shares the store may do so, and the first counts.
    ///
    /// A host calls this before it delivers the result, or the agent's next call could find this
    /// one still running.
    pub fn finish(&self, policy: &Arc<Policy>, id: CallId, outcome: Outcome) {
        let mut end = PendingEnd {
            policy: policy.clone(),
            id,
            outcome,
            own_call: None,
            is_stored: true,
            may_be_committed: false,
        };
        let mut is_watched = true;
        if let Some(own) = self.own_calls.lock().get(&end.id.id) {
            end.own_call = own.call.clone();
            end.is_stored = own.is_stored;
            is_watched = own.is_watched;
        }
        // The latest result wins, so none may overtake an earlier one of its conversation.
        let is_behind = is_watched
            && self
                .backlog
                .lock()
                .iter()
                .any(|earlier| earlier.id.conversation == end.id.conversation);
        if is_behind || !self.commit(&mut end, Instant::now() + self.settings.timeout) {
            self.put_off(end);
        }
    }

    /// Takes over a call that another process admitted, and keeps its lease alive.
    pub fn adopt(&self, running: &Running) {
        let adopted = OwnCall {
            conversation: running.id.conversation.clone(),
            call: None,
            is_stored: running.id.conversation.is_some() || running.is_watched,
            is_watched: running.is_watched,
            renewed: Instant::now(),
        };
        let mut own_calls = self.own_calls.lock();
        own_calls.entry(running.id.id.clone()).or_insert(adopted);
    }

    /// Lets go of a call that another process has taken over, and will finish or has finished.
    pub fn forget(&self, id: &CallId) {
        self.own_calls.lock().remove(&id.id);
    }

    /// Undoes a call that will not run, though the store may have opened it.
    pub(super) fn withdraw(&self, policy: &Arc<Policy>, id: CallId) {
        // The store may just have used up the call's deadline, so the refusal does not wait for it.
        self.put_off(PendingEnd {
            policy: policy.clone(),
            id,
            outcome: Outcome::Withdrawn,
            own_call: None,
            is_stored: true,
            may_be_committed: false,
        });
    }

    fn put_off(&self, end: PendingEnd) {
        let mut backlog = self.backlog.lock();
        backlog.push_back(end);
        if backlog.len() > MAX_BACKLOG
            && let Some(oldest) = backlog.pop_front()
        {
            self.own_calls.lock().remove(&oldest.id.id);
            log::error(
                "the store takes no outcomes, so the oldest that waits is given up as unknown",
            );
        }
    }

    /// Offers the store the ends that it could not take before, oldest first.
    pub fn retry_backlog(&self, deadline: Instant) {
        let Some(mut backlog) = self.backlog.try_lock_until(deadline) else {
            return;
        };
        let mut stuck = HashSet::default();
        backlog.retain_mut(|end| {
            let has_turn = Instant::now() < deadline && !stuck.contains(&end.id.conversation);
            if has_turn && self.commit(end, deadline) {
                return false;
            }
            stuck.insert(end.id.conversation.clone());
            true
        });
    }

    /// False if the store has yet to take the end.
    fn commit(&self, end: &mut PendingEnd, deadline: Instant) -> bool {
        let mut taken = self.try_commit(end, deadline);
        if matches!(taken, Err(NotTaken::Outcome)) && end.outcome != Outcome::Withdrawn {
            end.outcome = Outcome::Unknown;
            taken = self.try_commit(end, Instant::now() + self.settings.timeout);
        }
        if taken.is_err() {
            return false;
        }
        self.own_calls.lock().remove(&end.id.id);
        if let Some(conversation) = &end.id.conversation {
            self.queue.signal(conversation);
        }
        true
    }

    fn try_commit(&self, end: &mut PendingEnd, deadline: Instant) -> Result<(), NotTaken> {
        let conversation = end.id.conversation.as_deref();
        let mut recorder = self.lock_recorder(deadline).map_err(|_| NotTaken::Store)?;
        if end.is_stored {
            let mut cause = NotTaken::Store;
            let mut was_offered = false;
            let access = self.access(&end.policy, conversation, deadline);
            let committed = self.store.transact(&access, &mut |cells| {
                let mut halt = None;
                let applied = fail_closed(Instant::now() + self.settings.timeout, |meter| {
                    end.apply(cells, meter)
                        .map_err(|why| Failure::from(*halt.insert(why)))
                });
                was_offered = applied.is_ok();
                let is_fault_of_rules = applied.is_err() && halt != Some(Halt::Store);
                cause = if is_fault_of_rules {
                    NotTaken::Outcome
                } else {
                    NotTaken::Store
                };
                applied
            });
            if committed.is_err() {
                end.may_be_committed |= was_offered;
                return Err(cause);
            }
        }
        // Only the process that admitted a call has written its beginning.
        if let Some(recorder) = &mut recorder
            && end.own_call.is_some()
        {
            record_end(recorder, conversation, &end.id.id, &end.outcome);
        }
        Ok(())
    }
}

impl PendingEnd {
    /// The body of the transaction.
    fn apply(&self, cells: &mut dyn CellsMut, meter: &Meter) -> Result<(), Halt> {
        let now = Timestamp::now();
        let mut session = match self.id.conversation {
            Some(_) => StoredSession::open(&self.policy, cells, meter, now)?,
            None => StoredSession::without_conversation(&self.policy, cells, meter, now),
        };
        let was_open = session.end(&self.id.id, &self.outcome)?;
        // Another process took this one for gone, while the call in fact went on.
        if !was_open
            && !self.may_be_committed
            && self.id.conversation.is_some()
            && let Some(call) = &self.own_call
        {
            session.catch_up(|_| true)?;
            session.void_again(&self.id.id, call)?;
        }
        session.save();
        Ok(())
    }
}
