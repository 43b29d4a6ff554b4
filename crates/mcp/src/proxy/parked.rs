//! Calls whose outcome is still to come, with no request in flight for it: the server wants input
//! first, or has made a task, or the call was cancelled and the server may be at it still.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{json::Json, object};
use assay_runtime::enforcer::Request;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::calls::Forwarded;

const MAX_PARKED: usize = 10_000;
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(3600);
/// How long a server is taken to go on with a call that nobody waits for.
pub(super) const WIND_DOWN: Duration = Duration::from_secs(30);

/// A call may wait under two keys, and whichever is used first takes it.
type Slot = Arc<Mutex<Option<Forwarded>>>;

#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<Vec<u8>, (Instant, Slot)>>);

fn canonical(key: Json) -> Vec<u8> {
    let mut text = Vec::new();
    key.write_canonical(&mut text);
    text
}

pub(super) fn retry_key(request: &Request, state: Option<&Json>) -> Vec<u8> {
    canonical(
        object! { "conversation" => request.conversation.as_ref(), "tool" => &request.tool, "args" => &request.args, "state" => state },
    )
}

pub(super) fn task_key(session: &str, task: &str) -> Vec<u8> {
    canonical(Json::list([session, task]))
}

pub(super) fn cancelled_key(link: &super::Link, id: &Json) -> Vec<u8> {
    canonical(Json::list([link.serial.into(), id.clone()]))
}

impl Parked {
    /// Gives back the calls for which there is no longer a place.
    pub(super) fn park(
        &self,
        keys: Vec<Vec<u8>>,
        call: Forwarded,
        wait: Duration,
    ) -> Vec<Forwarded> {
        let mut parked = self.0.lock();
        if parked.len() >= MAX_PARKED {
            return vec![call];
        }
        let slot = Arc::new(Mutex::new(Some(call)));
        keys.into_iter()
            .filter_map(|key| {
                parked
                    .insert(key, (Instant::now() + wait, slot.clone()))?
                    .1
                    .lock()
                    .take()
            })
            .collect()
    }

    pub(super) fn take(&self, key: &[u8]) -> Option<Forwarded> {
        self.0.lock().remove(key)?.1.lock().take()
    }

    /// A task that is still asked about is still waited for.
    pub(super) fn renew(&self, key: &[u8]) {
        if let Some((until, _)) = self.0.lock().get_mut(key) {
            *until = Instant::now() + LONGEST_WAIT;
        }
    }

    pub(super) fn expired(&self, all: bool) -> Vec<Forwarded> {
        let now = Instant::now();
        self.0
            .lock()
            .extract_if(|_, (until, _)| all || *until <= now)
            .filter_map(|(_, (_, slot))| slot.lock().take())
            .collect()
    }
}
