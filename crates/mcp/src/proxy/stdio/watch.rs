//! Keeping an eye on the calls that are being decided on stdio.
//!
//! The thread that reads the client also decides, since a hand-off would cost more than a decision.
//! But a pattern over one long text cannot be stopped. So when a decision is slow, another thread
//! takes over the reading, and at the deadline the call is refused without waiting for it.

use std::{
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use assay_engine::json::Json;
use parking_lot::Mutex;

/// Until then, messages keep their order.
const SLOW: Duration = Duration::from_millis(500);
/// A decision that polls its meter ends by itself within this long after its deadline.
const GRACE: Duration = Duration::from_millis(50);
/// With this many threads stuck, the client has to wait for one of them.
const MAX_STUCK: usize = 16;

#[derive(Default)]
pub(super) struct Watch(Mutex<Vec<Deciding>>);

struct Deciding {
    thread: ThreadId,
    call: Json,
    started: Instant,
    /// Its thread is the one that reads the client.
    blocks_reading: bool,
    is_given_up: bool,
}

/// What a look at the decisions has found.
#[derive(Default)]
pub(super) struct Findings {
    /// A new thread must read the client from now on.
    pub(super) needs_reader: bool,
    /// The calls that have passed their deadline, each with the time at which it came.
    pub(super) overdue: Vec<(Json, Instant)>,
}

impl Watch {
    /// Notes that this thread starts to decide `call`.
    pub(super) fn begin(&self, call: &Json, started: Instant, is_reader: bool) {
        self.0.lock().push(Deciding {
            thread: thread::current().id(),
            call: call.clone(),
            started,
            blocks_reading: is_reader,
            is_given_up: false,
        });
    }

    /// Notes that this thread has decided, and says whether it is still the reader.
    pub(super) fn end(&self) -> bool {
        let thread = thread::current().id();
        let mut all = self.0.lock();
        let own = all
            .extract_if(.., |deciding| deciding.thread == thread)
            .next();
        own.is_some_and(|own| own.blocks_reading)
    }

    /// Reports each thing once. `timeout` is how long a decision may take.
    pub(super) fn look(&self, timeout: Duration) -> Findings {
        let mut findings = Findings::default();
        let mut all = self.0.lock();
        let has_room = all.len() <= MAX_STUCK;
        for deciding in all.iter_mut() {
            let elapsed = deciding.started.elapsed();
            if deciding.blocks_reading && has_room && elapsed >= SLOW.min(timeout + GRACE) {
                deciding.blocks_reading = false;
                findings.needs_reader = true;
            }
            if !deciding.is_given_up && elapsed >= timeout + GRACE {
                deciding.is_given_up = true;
                findings
                    .overdue
                    .push((deciding.call.clone(), deciding.started));
            }
        }
        findings
    }
}
