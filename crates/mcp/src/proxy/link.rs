//! One client's requests in flight: those of a stdio process, an HTTP session or a lone HTTP request.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use assay_engine::json::{Json, Text};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::calls::Forwarded;

/// A server need not answer a cancelled request, so their ids would pile up.
const MAX_CANCELLED: usize = 4096;

pub(super) enum Pending {
    Call(Box<Forwarded>),
    List,
    Task {
        id: Text,
        wants_result: bool,
    },
    /// Open for as long as the client listens, so no answer is owed.
    Subscription,
    Other,
    /// Its id stays taken, so that a late answer is not mistaken for another call's.
    Cancelled,
}

#[derive(Default)]
struct InFlight {
    requests: HashMap<Vec<u8>, (Json, Pending)>,
    cancelled: std::collections::VecDeque<Vec<u8>>,
}

pub(super) struct Link {
    /// No other link has it.
    pub(super) serial: usize,
    /// The session's id, within which task ids are unique.
    pub(super) name: Text,
    in_flight: Mutex<InFlight>,
    can_elicit: AtomicBool,
}

/// The same for `1` and `1.0`, which many servers cannot tell apart.
fn key(id: &Json) -> Vec<u8> {
    let mut key = Vec::with_capacity(24);
    id.write_canonical(&mut key);
    key
}

impl Link {
    pub(super) fn named(name: &str) -> Link {
        static LINKS: AtomicUsize = AtomicUsize::new(0);
        Link {
            serial: LINKS.fetch_add(1, Relaxed),
            name: name.into(),
            in_flight: Mutex::default(),
            can_elicit: false.into(),
        }
    }

    /// False if the id is taken.
    pub(super) fn open(&self, id: &Json, pending: Pending) -> bool {
        match self.in_flight.lock().requests.entry(key(id)) {
            std::collections::hash_map::Entry::Vacant(free) => {
                free.insert((id.clone(), pending));
            }
            std::collections::hash_map::Entry::Occupied(_) => return false,
        }
        true
    }

    pub(super) fn replace(&self, id: &Json, pending: Pending) {
        self.in_flight
            .lock()
            .requests
            .insert(key(id), (id.clone(), pending));
    }

    pub(super) fn close(&self, id: &Json) -> Option<Pending> {
        self.in_flight
            .lock()
            .requests
            .remove(&key(id))
            .map(|(_, pending)| pending)
    }

    pub(super) fn cancel(&self, id: &Json) -> Option<Pending> {
        let InFlight {
            requests,
            cancelled,
        } = &mut *self.in_flight.lock();
        let pending = std::mem::replace(&mut requests.get_mut(&key(id))?.1, Pending::Cancelled);
        cancelled.push_back(key(id));
        if let Some(oldest) = (cancelled.len() > MAX_CANCELLED)
            .then(|| cancelled.pop_front())
            .flatten()
            && matches!(requests.get(&oldest), Some((_, Pending::Cancelled)))
        {
            requests.remove(&oldest);
        }
        Some(pending)
    }

    pub(super) fn awaits(&self, id: &Json) -> bool {
        !matches!(
            self.in_flight.lock().requests.get(&key(id)),
            None | Some((_, Pending::Cancelled))
        )
    }

    /// The requests whose answers the client is waiting for.
    pub(super) fn ids(&self) -> Vec<Json> {
        self.in_flight
            .lock()
            .requests
            .values()
            .filter(|(_, it)| !matches!(it, Pending::Cancelled))
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub(super) fn owes_answers(&self) -> bool {
        self.in_flight
            .lock()
            .requests
            .values()
            .any(|(_, it)| !matches!(it, Pending::Cancelled | Pending::Subscription))
    }

    pub(super) fn note_capabilities(&self, capabilities: Option<&Json>) {
        self.can_elicit
            .store(super::approval::can_ask(capabilities), Relaxed);
    }

    pub(super) fn can_elicit(&self) -> bool {
        self.can_elicit.load(Relaxed)
    }

    pub(super) fn inherit_capabilities(&self, other: &Link) {
        self.can_elicit.store(other.can_elicit(), Relaxed);
    }
}
