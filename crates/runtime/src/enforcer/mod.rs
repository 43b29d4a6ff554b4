//! Enforcing a policy on live calls, whose history is in a store.
//!
//! A host translates its protocol to three verbs, and holds no history itself. [`Enforcer::admit`]
//! decides a call, fixes it, opens it in the store and records it, as one step.
//! [`Enforcer::finish`] ends it by its id, from any process. [`Enforcer::note`] keeps a message.
//! Where a tool has rules for results, [`Enforcer::deliver`] says what to finish it with.
//! A host that lives for one event only has [`Enforcer::report`] find the call to finish.
//!
//! Locks are taken in the order `backlog`, `recorder`, the store's own, `own_calls`.

mod admit;
mod announced;
mod delivery;
mod finish;
mod note;
mod queue;
mod request;
mod ruling;
mod upkeep;

use std::{
    collections::VecDeque,
    io,
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::{Duration, Instant},
};

use assay_engine::{Call, EndedCall, Outcome, Policy, json::Text};
use assay_traces::Recorder;
pub use delivery::{Delivery, Withheld};
use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
pub(crate) use queue::MAX_WAITING_CALLS;
pub use queue::Place;
pub use request::{
    Admission, Announcement, Approval, Bar, CallId, Fixing, Next, Request, Running, Settings,
    describe_fix,
};

use crate::{
    failure::Failure,
    log,
    random::UniqueIds,
    store::{Access, Store},
};

/// How long a call stays open after its process last renewed it.
const LEASE: Duration = Duration::from_secs(30);

/// Admits and finishes the calls of any number of conversations.
pub struct Enforcer {
    pub settings: Settings,
    pub store: Arc<dyn Store>,
    /// Held across each transaction, so that the recording has the store's order of events.
    recorder: Option<Mutex<Recorder>>,
    ids: UniqueIds,
    /// The calls that this process admitted and has not finished, by id.
    own_calls: Mutex<HashMap<Text, OwnCall>>,
    /// The ends of calls that the store could not take yet, oldest first.
    backlog: Mutex<VecDeque<finish::PendingEnd>>,
    queue: Arc<queue::Queue>,
    /// Whether a thread renews leases. Without one, calls are open until they are finished.
    has_upkeep: AtomicBool,
    /// Whether it has joined a conversation, whose other policies may need any of its calls.
    has_joined: AtomicBool,
}

/// What a process remembers of a call that it admitted or adopted.
struct OwnCall {
    conversation: Option<Text>,
    /// `None` if another process admitted it, and has its beginning in its recording.
    call: Option<Call>,
    /// False for a call that no rule needs and that went on without the store.
    is_stored: bool,
    is_watched: bool,
    renewed: Instant,
}

impl Enforcer {
    /// `record` is a trace to append every call and its outcome to.
    pub fn new(
        settings: Settings,
        store: Arc<dyn Store>,
        record: Option<&Path>,
    ) -> io::Result<Enforcer> {
        let mut recorder = None;
        if let Some(path) = record {
            let opened = Recorder::open(path).map_err(|error| {
                let message = format!("cannot record to `{}`: {error}", path.display());
                io::Error::new(error.kind(), message)
            })?;
            recorder = Some(Mutex::new(opened));
        }
        Ok(Enforcer {
            settings,
            store,
            recorder,
            ids: UniqueIds::new()?,
            own_calls: Mutex::default(),
            backlog: Mutex::default(),
            queue: Arc::default(),
            has_upkeep: AtomicBool::new(false),
            has_joined: AtomicBool::new(false),
        })
    }

    fn access<'a>(
        &self,
        policy: &Policy,
        conversation: Option<&'a str>,
        deadline: Instant,
    ) -> Access<'a> {
        let longest_window = policy.longest_window().unwrap_or_default();
        Access {
            conversation,
            time_to_live: self.settings.time_to_live.max(longest_window),
            deadline,
        }
    }

    fn lock_recorder(
        &self,
        deadline: Instant,
    ) -> Result<Option<MutexGuard<'_, Recorder>>, Failure> {
        match &self.recorder {
            Some(recorder) => Ok(Some(
                recorder.try_lock_until(deadline).ok_or(Failure::Timeout)?,
            )),
            None => Ok(None),
        }
    }
}

/// The call is over whether or not its end can be written, so a failure is only logged.
fn record_end(recorder: &mut Recorder, conversation: Option<&str>, id: &str, outcome: &Outcome) {
    if let Err(error) = recorder.ended(conversation, id, outcome) {
        unrecorded(error);
    }
}

/// Records the end of each call that was given up on, if this recording has its beginning.
fn record_lapses(recorder: &mut Recorder, conversation: Option<&str>, lapsed: &[EndedCall]) {
    for call in lapsed {
        if call.recording == Some(recorder.identity()) {
            record_end(recorder, conversation, &call.id, &Outcome::Unknown);
        }
    }
}

/// Logs why a line could not be recorded.
fn unrecorded(error: io::Error) -> Failure {
    log::error(&format!("the recording cannot be written: {error}"));
    Failure::Internal
}
