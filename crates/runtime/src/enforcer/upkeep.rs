//! What a long-lived host does between calls: renew leases, retry the backlog, and sweep the store.

use std::{
    io,
    sync::{Arc, Weak, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use assay_engine::{Meter, Policy, StoredSession, json::Text};
use foldhash::HashMap;
use jiff::Timestamp;

use super::{Enforcer, LEASE};
use crate::failure::Failure;

const TICK: Duration = Duration::from_millis(100);
/// Several renewals in a row may fail before a lease runs out.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(3);
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Between two rounds of a sweep, calls have the store.
const SWEEP_PAUSE: Duration = Duration::from_millis(1);

/// Does `chore` for as long as the enforcer lives. The chore says how long to rest.
fn repeat(enforcer: Weak<Enforcer>, chore: fn(&Enforcer) -> Duration) -> io::Result<()> {
    // Enough for expressions, which nest at most 128 deep. No schema is validated here.
    const STACK_BYTES: usize = 8 << 20;
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || {
            while let Some(rest) = enforcer.upgrade().map(|enforcer| chore(&enforcer)) {
                thread::sleep(rest);
            }
        })?;
    Ok(())
}

impl Enforcer {
    /// Starts the upkeep. From now on each call gets a lease, and so ends as unknown half a minute
    /// after this process is gone.
    pub fn start_upkeep(self: &Arc<Self>) -> io::Result<()> {
        repeat(Arc::downgrade(self), |enforcer| {
            enforcer.renew_leases();
            enforcer.retry_backlog(Instant::now() + enforcer.settings.timeout);
            TICK
        })?;
        // A sweep can be slow, and no lease may wait for it.
        repeat(Arc::downgrade(self), |enforcer| {
            match enforcer
                .store
                .sweep(Instant::now() + crate::failure::DEFAULT_TIMEOUT)
            {
                Ok(true) => SWEEP_PAUSE,
                Ok(false) | Err(_) => SWEEP_INTERVAL,
            }
        })?;
        self.has_upkeep.store(true, Relaxed);
        Ok(())
    }

    fn renew_leases(&self) {
        // Renewing also keeps a conversation from expiring while one of its calls runs.
        let interval = RENEWAL_INTERVAL.min(self.settings.time_to_live / 3);
        let mut due = HashMap::<Option<Text>, Vec<Text>>::default();
        for (id, own) in self.own_calls.lock().iter_mut() {
            if own.is_stored && own.renewed.elapsed() >= interval {
                own.renewed = Instant::now();
                due.entry(own.conversation.clone())
                    .or_default()
                    .push(id.clone());
            }
        }
        for (conversation, ids) in due {
            // The store has logged its failure, and the next interval brings another try.
            let _ = self.renew(conversation.as_deref(), &ids);
        }
    }

    fn renew(&self, conversation: Option<&str>, ids: &[Text]) -> Result<(), Failure> {
        // No rule has a part in this.
        let policy = Policy::default();
        let meter = Meter::unlimited();
        let access = self.access(
            &policy,
            conversation,
            Instant::now() + self.settings.timeout,
        );
        self.store.transact(&access, &mut |cells| {
            let now = Timestamp::now();
            let mut session = match conversation {
                Some(_) => StoredSession::open(&policy, cells, &meter, now)?,
                None => StoredSession::without_conversation(&policy, cells, &meter, now),
            };
            session.renew(ids, now.checked_add(LEASE).map_err(|_| Failure::Internal)?)?;
            session.save();
            Ok(())
        })
    }
}
