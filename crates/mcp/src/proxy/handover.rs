//! Parked calls among replicas.
//!
//! The retry or the poll that goes on with a parked call may come to any replica. So the replica
//! that parks a call also leaves a note of it in the store, and whoever takes that note has the call.

use std::time::{Duration, Instant, SystemTime};

use assay_engine::{
    Outcome,
    json::{Json, Number},
    object,
};
use assay_runtime::{
    Failure,
    enforcer::{CallId, Request, Running},
};

use super::{
    Proxy,
    notes::NoteName,
    parked::{LONGEST_SILENCE, Ticket},
    pending::Forwarded,
};

/// Longer than any call stays parked.
const NOTE_LIFE: Duration = LONGEST_SILENCE.saturating_mul(2);

impl Proxy {
    /// Keeps a call for `time`, until a message matches one of the `tickets`.
    pub(super) fn park(&self, tickets: Vec<Ticket>, call: Forwarded, time: Duration) {
        for name in tickets.iter().filter_map(|ticket| self.shared_name(ticket)) {
            if let Some(note) = to_note(&call) {
                // Without the note, nobody goes on with the call, and its outcome is unknown.
                let _ = self.put_note(&name, &with_deadline(&note, time), NOTE_LIFE);
            }
        }
        self.park_here(tickets, call, time);
    }

    fn park_here(&self, tickets: Vec<Ticket>, call: Forwarded, time: Duration) {
        for displaced in self.parked.park(tickets, call, time) {
            self.finish(displaced, Outcome::Unknown);
        }
    }

    /// Takes the call that is parked under `ticket`, here or on another replica.
    pub(super) fn unpark(&self, ticket: &Ticket) -> Option<Forwarded> {
        if let Some(call) = self.parked.take(ticket) {
            match self.claim(ticket, &call) {
                Ok(true) => return Some(call),
                Ok(false) => {}
                // Two replicas must never both go on with it.
                Err(_) => {
                    self.finish(call, Outcome::Unknown);
                    return None;
                }
            }
        }
        let call = from_note(&self.take_note(&self.shared_name(ticket)?).ok()??)?;
        self.enforcer.adopt(call.running.as_ref()?);
        Some(call)
    }

    /// Gives a parked call more time, since it is still asked about.
    pub(super) fn renew_parked(&self, ticket: &Ticket) {
        self.parked.renew(ticket);
        if let Some(name) = self.shared_name(ticket) {
            let renew = |note: Option<&Json>| Some(with_deadline(note?, LONGEST_SILENCE));
            // The next question about the call brings another try.
            let _ = self.change_note(&name, NOTE_LIFE, renew);
        }
    }

    /// Ends as unknown the calls whose time is up, unless another replica has given them more.
    pub(super) fn end_expired(&self) {
        for (ticket, call) in self.parked.take_expired(Instant::now()) {
            match self.time_left_in_note(&ticket, &call) {
                Some(time) => self.park_here(vec![ticket], call, time),
                None => self.give_up(&ticket, call),
            }
        }
    }

    /// Ends as unknown every call that is parked here.
    pub(super) fn end_all_parked(&self) {
        for (ticket, call) in self.parked.take_expired(Instant::now() + NOTE_LIFE) {
            self.give_up(&ticket, call);
        }
    }

    fn give_up(&self, ticket: &Ticket, call: Forwarded) {
        if self.claim(ticket, &call) != Ok(false) {
            self.finish(call, Outcome::Unknown);
        }
    }

    fn time_left_in_note(&self, ticket: &Ticket, call: &Forwarded) -> Option<Duration> {
        let note = self.read_note(&self.shared_name(ticket)?).ok()??;
        let deadline = note.get("until")?.as_number().and_then(Number::as_i64)?;
        let seconds = u64::try_from(deadline - seconds_since_epoch(Duration::ZERO)).ok()?;
        (seconds > 0 && is_note_of(&note, call)).then(|| Duration::from_secs(seconds))
    }

    /// Takes the note of a call that was parked here. If another replica has been first, the answer
    /// is false, and this one lets go of the call.
    fn claim(&self, ticket: &Ticket, call: &Forwarded) -> Result<bool, Failure> {
        let (Some(name), Some(running)) = (self.shared_name(ticket), &call.running) else {
            return Ok(true);
        };
        let take_its_note =
            |note: Option<&Json>| note.filter(|note| !is_note_of(note, call)).cloned();
        let old = self.change_note(&name, Duration::ZERO, take_its_note)?;
        let is_claimed = old.is_some_and(|note| is_note_of(&note, call));
        if !is_claimed {
            self.enforcer.forget(&running.id);
        }
        Ok(is_claimed)
    }

    fn shared_name(&self, ticket: &Ticket) -> Option<NoteName> {
        if !ticket.travels || !self.options.may_have_replicas {
            return None;
        }
        Some(NoteName::about("parked", &ticket.text.as_str().into()))
    }
}

/// Another call may have been parked under the same ticket since.
fn is_note_of(note: &Json, call: &Forwarded) -> bool {
    let id = call.running.as_ref().map(|running| &running.id.id);
    note.text("id") == id
}

fn with_deadline(note: &Json, time: Duration) -> Json {
    note.with("until", seconds_since_epoch(time).into())
}

/// The time `from_now`, by a clock that replicas share.
fn seconds_since_epoch(from_now: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from((now + from_now).as_secs()).unwrap_or(i64::MAX)
}

fn to_note(call: &Forwarded) -> Option<Json> {
    let running = call.running.as_ref()?;
    Some(object! {
        "conversation" => running.id.conversation.as_ref(),
        "id" => &running.id.id,
        "is_watched" => running.is_watched,
        "tool" => &call.request.tool,
        "args" => &call.request.args,
        "fixed" => call.fixed.as_ref(),
    })
}

fn from_note(note: &Json) -> Option<Forwarded> {
    let conversation = note.text("conversation").cloned();
    let is_watched = note.is_true("is_watched");
    let running = Running {
        id: CallId {
            conversation: conversation.clone(),
            id: note.text("id")?.clone(),
        },
        is_watched,
        needs_result: is_watched,
    };
    Some(Forwarded {
        running: Some(running),
        request: Request::new(
            conversation,
            note.text("tool")?.clone(),
            note.get("args")?.clone(),
        ),
        fixed: note.get("fixed").cloned(),
        retry: None,
        cut_at: None,
        yes: None,
    })
}
