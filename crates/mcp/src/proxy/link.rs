//! One client's requests in flight: those of a stdio process, an HTTP session or a lone HTTP
//! request.

use std::{
    collections::{VecDeque, hash_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use assay_engine::json::{Json, Text};
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{
    catalog::Catalog,
    pending::{Forwarded, Pending},
};

/// A server need not answer a cancelled request, so their ids would pile up.
const MAX_CANCELLED: usize = 4096;

pub(super) struct Link {
    /// No other link has it.
    pub(super) serial: usize,
    /// The session's id, within which task ids are unique.
    pub(super) name: Text,
    /// The tools that were listed to the client.
    pub(super) catalog: Arc<Catalog>,
    /// The names by which the client's handshake is found in the store, the most telling first.
    pub(super) aliases: Vec<Text>,
    pub(super) resumed: Mutex<ResumedStreams>,
    in_flight: Mutex<InFlight>,
    can_ask: Mutex<Option<bool>>,
    last_reload_told: AtomicUsize,
}

/// The event streams that the client has resumed. Nothing says which call each is for.
#[derive(Default)]
pub(super) struct ResumedStreams {
    pub(super) open: usize,
    pub(super) last_ended: Option<Instant>,
}

#[derive(Default)]
struct InFlight {
    /// By the key of their ids.
    requests: HashMap<Vec<u8>, OpenRequest>,
    /// The keys of cancelled requests, oldest first.
    cancelled: VecDeque<Vec<u8>>,
}

struct OpenRequest {
    id: Json,
    pending: Pending,
}

/// The same for `1` and `1.0`, which many servers cannot tell apart.
fn key(id: &Json) -> Vec<u8> {
    let mut key = Vec::with_capacity(24);
    id.write_canonical(&mut key);
    key
}

impl Link {
    pub(super) fn new(name: &str, catalog: Arc<Catalog>, aliases: Vec<Text>) -> Link {
        static LINKS: AtomicUsize = AtomicUsize::new(0);
        Link {
            serial: LINKS.fetch_add(1, Relaxed),
            name: name.into(),
            catalog,
            aliases,
            resumed: Mutex::default(),
            in_flight: Mutex::default(),
            can_ask: Mutex::default(),
            last_reload_told: AtomicUsize::new(0),
        }
    }

    /// Takes an id for a new request. False if another has it.
    pub(super) fn open(&self, id: &Json, pending: Pending) -> bool {
        match self.in_flight.lock().requests.entry(key(id)) {
            Entry::Occupied(_) => false,
            Entry::Vacant(free) => {
                let id = id.clone();
                free.insert(OpenRequest { id, pending });
                true
            }
        }
    }

    /// Notes that a call goes to the server. Gives it back if it has been cancelled meanwhile.
    pub(super) fn note_forwarded(&self, id: &Json, call: Forwarded) -> Option<Forwarded> {
        match self.in_flight.lock().requests.get_mut(&key(id)) {
            Some(request) if request.pending.is_awaited() => {
                request.pending = Pending::Call(Box::new(call));
                None
            }
            _ => Some(call),
        }
    }

    /// Frees an id, and gives what was pending under it.
    pub(super) fn close(&self, id: &Json) -> Option<Pending> {
        let request = self.in_flight.lock().requests.remove(&key(id))?;
        Some(request.pending)
    }

    /// Shows `look` what is pending under an id, if anything is.
    pub(super) fn peek(&self, id: &Json, look: impl FnOnce(&Pending)) {
        if let Some(request) = self.in_flight.lock().requests.get(&key(id)) {
            look(&request.pending);
        }
    }

    /// Takes out the call or the question about a task, so that nothing in its answer counts.
    pub(super) fn disregard(&self, id: &Json) -> Option<Pending> {
        let mut in_flight = self.in_flight.lock();
        let pending = &mut in_flight.requests.get_mut(&key(id))?.pending;
        if !matches!(pending, Pending::Call(_) | Pending::Task { .. }) {
            return None;
        }
        Some(std::mem::replace(pending, Pending::Other))
    }

    /// Like `close`, but the id stays taken.
    pub(super) fn cancel(&self, id: &Json) -> Option<Pending> {
        self.cancel_if(id, |_| true)
    }

    /// Cancels a call that has been neither forwarded nor answered. False if there is none.
    pub(super) fn cancel_undecided(&self, id: &Json) -> bool {
        self.cancel_if(id, |pending| matches!(pending, Pending::Other))
            .is_some()
    }

    fn cancel_if(&self, id: &Json, condition: impl Fn(&Pending) -> bool) -> Option<Pending> {
        let mut in_flight = self.in_flight.lock();
        let request = in_flight.requests.get_mut(&key(id))?;
        if !condition(&request.pending) {
            return None;
        }
        let pending = std::mem::replace(&mut request.pending, Pending::Cancelled);
        in_flight.cancelled.push_back(key(id));
        if in_flight.cancelled.len() > MAX_CANCELLED
            && let Some(oldest) = in_flight.cancelled.pop_front()
            && let Entry::Occupied(entry) = in_flight.requests.entry(oldest)
            && !entry.get().pending.is_awaited()
        {
            entry.remove();
        }
        Some(pending)
    }

    /// Notes that the stream of a call has ended. False if no call with this id is unanswered.
    pub(super) fn note_cut(&self, id: &Json) -> bool {
        let mut in_flight = self.in_flight.lock();
        let request = in_flight.requests.get_mut(&key(id));
        let Some(Pending::Call(call)) = request.map(|request| &mut request.pending) else {
            return false;
        };
        call.cut_at = Some(Instant::now());
        true
    }

    /// When the stream of an unanswered call was cut, if it was.
    pub(super) fn cut_at(&self, id: &Json) -> Option<Instant> {
        match &self.in_flight.lock().requests.get(&key(id))?.pending {
            Pending::Call(call) => call.cut_at,
            _ => None,
        }
    }

    /// Whether the client is waiting for the answer to this request.
    pub(super) fn awaits(&self, id: &Json) -> bool {
        let in_flight = self.in_flight.lock();
        let request = in_flight.requests.get(&key(id));
        request.is_some_and(|request| request.pending.is_awaited())
    }

    /// Whether this request has had no answer, be it awaited or cancelled.
    pub(super) fn is_unanswered(&self, id: &Json) -> bool {
        self.in_flight.lock().requests.contains_key(&key(id))
    }

    /// The requests whose answers the client is waiting for.
    pub(super) fn awaited_ids(&self) -> Vec<Json> {
        let mut ids = Vec::new();
        for request in self.in_flight.lock().requests.values() {
            if request.pending.is_awaited() {
                ids.push(request.id.clone());
            }
        }
        ids
    }

    pub(super) fn owes_answers(&self) -> bool {
        let in_flight = self.in_flight.lock();
        let mut requests = in_flight.requests.values();
        requests.any(|open| {
            !matches!(
                open.pending,
                Pending::Cancelled | Pending::Subscription { .. }
            )
        })
    }

    /// Notes that the server has acknowledged a subscription. Says whether that is to changes of
    /// the tools.
    pub(super) fn acknowledge(&self, id: &Json) -> bool {
        let mut in_flight = self.in_flight.lock();
        match in_flight
            .requests
            .get_mut(&key(id))
            .map(|request| &mut request.pending)
        {
            Some(Pending::Subscription {
                wants_tools,
                is_acknowledged,
            }) => {
                *is_acknowledged = true;
                *wants_tools
            }
            _ => false,
        }
    }

    /// Frees the id of a subscription that the server has ended.
    pub(super) fn end_subscription(&self, id: &Json) {
        if let Entry::Occupied(entry) = self.in_flight.lock().requests.entry(key(id))
            && matches!(entry.get().pending, Pending::Subscription { .. })
        {
            entry.remove();
        }
    }

    /// Whether the client has yet to hear of the reload with this number. Of its streams, only the
    /// first to ask is told so.
    pub(super) fn is_news(&self, reload: usize) -> bool {
        self.last_reload_told.fetch_max(reload, Relaxed) < reload
    }

    /// The ids of the subscriptions on which the client may be told that the tools have changed.
    pub(super) fn tool_subscriptions(&self) -> Vec<Json> {
        let mut ids = Vec::new();
        for request in self.in_flight.lock().requests.values() {
            if let Pending::Subscription {
                wants_tools: true,
                is_acknowledged: true,
            } = request.pending
            {
                ids.push(request.id.clone());
            }
        }
        ids
    }

    /// Whether the client said at its handshake that it can ask its user. `None` if this link has
    /// seen no handshake.
    pub(super) fn can_ask(&self) -> Option<bool> {
        *self.can_ask.lock()
    }

    pub(super) fn set_can_ask(&self, can_ask: bool) {
        *self.can_ask.lock() = Some(can_ask);
    }
}
