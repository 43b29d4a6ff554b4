//! The calls of this process that wait for running calls, in order of arrival.
//!
//! The queue blocks nobody and runs nothing. Each waiting call has a [`Place`], which tells its
//! host how long to pause and wakes it early. So a host can wait in a thread or in a task.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use assay_engine::{Hold, json::Text};
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;

/// Beyond either of these, a call is refused and does not wait.
pub(crate) const MAX_WAITING_CALLS: usize = 1024;
const MAX_WAITING_BYTES: usize = 64 << 20;

/// Nobody tells this process when another ends a call, so the first in line looks this often.
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// Those behind it look too, since `exists` may be settled for one of them and not for the first.
const LOOK_INTERVAL_BEHIND: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Queue(Mutex<Lines>);

#[derive(Default)]
struct Lines {
    by_conversation: HashMap<Text, Vec<Waiter>>,
    calls: usize,
    bytes: usize,
}

struct Waiter {
    holds: Vec<Hold>,
    bell: Arc<Bell>,
}

/// What the queue and a place share.
#[derive(Default)]
struct Bell {
    /// No earlier call waits for any of the same holds.
    is_first: AtomicBool,
    /// Something has changed in the conversation since the call was last decided.
    has_news: AtomicBool,
    wake: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

/// A waiting call's place in line. Dropping it leaves the line.
pub struct Place {
    queue: Arc<Queue>,
    conversation: Text,
    bell: Arc<Bell>,
    bytes: usize,
    last_look: Instant,
    since: Instant,
    patience: Duration,
}

fn holds_of<'a>(waiters: impl Iterator<Item = &'a Waiter>) -> Vec<Hold> {
    let distinct: HashSet<_> = waiters.flat_map(|waiter| &waiter.holds).collect();
    distinct.into_iter().cloned().collect()
}

impl Queue {
    /// What the calls of a conversation wait for. `None` if there is no room for another.
    pub(super) fn queued_before_newcomer(&self, conversation: &Text) -> Option<Vec<Hold>> {
        let lines = self.0.lock();
        if lines.calls >= MAX_WAITING_CALLS || lines.bytes >= MAX_WAITING_BYTES {
            return None;
        }
        Some(holds_of(
            lines
                .by_conversation
                .get(conversation)
                .into_iter()
                .flatten(),
        ))
    }

    /// Puts a call with `bytes` of arguments at the end of its conversation's line.
    pub(super) fn enter(
        self: &Arc<Self>,
        conversation: Text,
        holds: Vec<Hold>,
        bytes: usize,
        patience: Duration,
    ) -> Place {
        let bell = Arc::new(Bell::default());
        // What it waits for may have ended since it was decided.
        bell.has_news.store(true, SeqCst);
        let mut lines = self.0.lock();
        lines.calls += 1;
        lines.bytes += bytes;
        let line = lines
            .by_conversation
            .entry(conversation.clone())
            .or_default();
        let is_first = !line
            .iter()
            .flat_map(|earlier| &earlier.holds)
            .any(|hold| holds.contains(hold));
        bell.is_first.store(is_first, SeqCst);
        line.push(Waiter {
            holds,
            bell: bell.clone(),
        });
        let now = Instant::now();
        Place {
            queue: self.clone(),
            conversation,
            bell,
            bytes,
            last_look: now,
            since: now,
            patience,
        }
    }

    /// Says that a call of the conversation has ended or moved, and wakes the first in each line.
    pub(super) fn signal(&self, conversation: &Text) {
        let mut first_in_line = Vec::new();
        if let Some(line) = self.0.lock().by_conversation.get(conversation) {
            let mut awaited = HashSet::default();
            for Waiter { holds, bell } in line {
                let is_first = !holds.iter().any(|hold| awaited.contains(hold));
                awaited.extend(holds);
                bell.is_first.store(is_first, SeqCst);
                bell.has_news.store(true, SeqCst);
                if is_first {
                    first_in_line.push(bell.clone());
                }
            }
        }
        // A host's function may take locks of its own, so ours is released first.
        for bell in first_in_line {
            if let Some(wake) = bell.wake.get() {
                wake();
            }
        }
    }
}

impl Place {
    /// How long the host may pause before it asks again. `None` once the call is to be admitted
    /// again.
    pub fn pause(&self) -> Option<Duration> {
        let is_first = self.bell.is_first.load(SeqCst);
        if is_first && self.bell.has_news.load(SeqCst) {
            return None;
        }
        let interval = if is_first {
            LOOK_INTERVAL
        } else {
            LOOK_INTERVAL_BEHIND
        };
        let until_look = interval.checked_sub(self.last_look.elapsed())?;
        Some(until_look.min(self.patience.checked_sub(self.since.elapsed())?))
    }

    /// Has `wake` called, from any thread, whenever a pause should be cut short. Only the first
    /// function that a place is given counts.
    pub fn wake_with(&self, wake: impl Fn() + Send + Sync + 'static) {
        self.bell.wake.get_or_init(|| Box::new(wake));
    }

    fn is_own(&self, waiter: &Waiter) -> bool {
        Arc::ptr_eq(&waiter.bell, &self.bell)
    }

    /// Starts a new decision on the call. Gives what earlier calls wait for, or `None` if this one
    /// has waited long enough.
    pub(super) fn take_turn(&self) -> Option<Vec<Hold>> {
        self.bell.has_news.store(false, SeqCst);
        if self.since.elapsed() >= self.patience {
            return None;
        }
        let lines = self.queue.0.lock();
        let line = lines.by_conversation.get(&self.conversation)?;
        Some(holds_of(
            line.iter().take_while(|waiter| !self.is_own(waiter)),
        ))
    }

    /// Keeps the place after a decision which found that the call must wait for `holds`.
    pub(super) fn waiting_for(mut self, holds: Vec<Hold>) -> Place {
        self.last_look = Instant::now();
        let mut lines = self.queue.0.lock();
        let line = lines.by_conversation.get_mut(&self.conversation);
        let own = line
            .into_iter()
            .flatten()
            .find(|waiter| self.is_own(waiter));
        let has_moved =
            own.is_some_and(|own| std::mem::replace(&mut own.holds, holds) != own.holds);
        drop(lines);
        if has_moved {
            self.queue.signal(&self.conversation);
        }
        self
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut lines = self.queue.0.lock();
        lines.calls -= 1;
        lines.bytes -= self.bytes;
        if let Some(line) = lines.by_conversation.get_mut(&self.conversation) {
            line.retain(|waiter| !self.is_own(waiter));
            if line.is_empty() {
                lines.by_conversation.remove(&self.conversation);
            }
        }
        drop(lines);
        self.queue.signal(&self.conversation);
    }
}
