//! Calls whose outcome is still to come, with no request in flight for it: the server wants input
//! first, or has made a task, or the call was cancelled and the server may be at it still.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use assay_engine::{Call, json::Json, object};
use assay_runtime::enforcer::Request;
use foldhash::HashMap;
use parking_lot::Mutex;

use super::{link::Link, pending::Forwarded};

const MAX_PARKED: usize = 10_000;
/// How long a call counts as running without any news of it.
pub(super) const LONGEST_SILENCE: Duration = Duration::from_secs(3600);
/// How long a server is taken to go on with a call that nobody waits for.
pub(super) const WIND_DOWN: Duration = Duration::from_secs(30);

/// What a later message must match to be about a parked call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Ticket {
    pub(super) text: String,
    /// The message may come to another replica.
    pub(super) travels: bool,
}

impl Ticket {
    /// For the retry that brings the input which the server asked for.
    pub(super) fn retry(request: &Request, state: Option<&Json>) -> Ticket {
        Ticket::of(&object! {
            "conversation" => request.conversation.as_ref(),
            "tool" => &request.tool,
            "args" => &request.args,
            "context" => request.context.as_ref(),
            "state" => state,
        })
    }

    pub(super) fn task(link: &Link, task: &str) -> Ticket {
        Ticket::of(&Json::list([link.name.as_str(), task]))
    }

    /// For the late answer to a cancelled request.
    pub(super) fn cancelled(link: &Link, id: &Json) -> Ticket {
        Ticket {
            travels: false,
            ..Ticket::of(&Json::list([link.serial.into(), id.clone()]))
        }
    }

    fn of(parts: &Json) -> Ticket {
        let mut text = Vec::new();
        parts.write_canonical(&mut text);
        Ticket {
            text: String::from_utf8_lossy(&text).into_owned(),
            travels: true,
        }
    }
}

struct Spot {
    until: Instant,
    /// A call may have two tickets, and whichever is used first takes it.
    call: Arc<Mutex<Option<Forwarded>>>,
}

impl Spot {
    fn into_call(self) -> Option<Forwarded> {
        self.call.lock().take()
    }
}

#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<Ticket, Spot>>);

impl Parked {
    /// Keeps a call for `time`. Gives back the calls for which there is no longer a place.
    pub(super) fn park(
        &self,
        tickets: Vec<Ticket>,
        call: Forwarded,
        time: Duration,
    ) -> Vec<Forwarded> {
        let mut spots = self.0.lock();
        if spots.len() >= MAX_PARKED {
            return vec![call];
        }
        let call = Arc::new(Mutex::new(Some(call)));
        let mut displaced = Vec::new();
        for ticket in tickets {
            let spot = Spot {
                until: Instant::now() + time,
                call: call.clone(),
            };
            if let Some(earlier) = spots.insert(ticket, spot) {
                displaced.extend(earlier.into_call());
            }
        }
        displaced
    }

    pub(super) fn take(&self, ticket: &Ticket) -> Option<Forwarded> {
        self.0.lock().remove(ticket)?.into_call()
    }

    /// The call that is parked under `ticket`, as it ran. It stays parked.
    pub(super) fn peek(&self, ticket: &Ticket) -> Option<Call> {
        let spots = self.0.lock();
        spots.get(ticket)?.call.lock().as_ref().map(Forwarded::call)
    }

    /// A task that is still asked about is still waited for.
    pub(super) fn renew(&self, ticket: &Ticket) {
        if let Some(spot) = self.0.lock().get_mut(ticket) {
            spot.until = Instant::now() + LONGEST_SILENCE;
        }
    }

    /// Takes out the calls whose time is up at `now`, each with one of its tickets.
    pub(super) fn take_expired(&self, now: Instant) -> Vec<(Ticket, Forwarded)> {
        let mut spots = self.0.lock();
        let expired = spots.extract_if(|_, spot| spot.until <= now);
        expired
            .filter_map(|(ticket, spot)| Some((ticket, spot.into_call()?)))
            .collect()
    }
}
