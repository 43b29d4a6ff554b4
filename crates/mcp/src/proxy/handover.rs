//! Parked calls among replicas.
//!
//! The retry or the poll that goes on with a parked call may come to any replica. So the replica
//! that parks a call also leaves a note of it in the store, and whoever takes that note has the call.

use std::time::{Duration, Instant};

use assay_engine::{Outcome, json::Json, object};
use assay_runtime::enforcer::{CallId, Request, Running};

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
                let _ = self.put_note(&name, &note, NOTE_LIFE);
            }
        }
        for displaced in self.parked.park(tickets, call, time) {
            self.finish(displaced, Outcome::Unknown);
        }
    }

    /// Takes the call that is parked under `ticket`, here or on another replica.
    pub(super) fn unpark(&self, ticket: &Ticket) -> Option<Forwarded> {
        if let Some(call) = self.parked.take(ticket)
            && let Some(call) = self.unless_taken(ticket, call)
        {
            return Some(call);
        }
        let note = self.take_note(&self.shared_name(ticket)?).ok()??;
        from_note(&note)
    }

    /// Gives a parked call more time, since it is still asked about.
    pub(super) fn renew_parked(&self, ticket: &Ticket) {
        self.parked.renew(ticket);
        if let Some(name) = self.shared_name(ticket) {
            // The note has as long again to live, so a failure can wait for the next time.
            let _ = self.change_note(&name, NOTE_LIFE, |note| note.cloned());
        }
    }

    /// Ends as unknown the calls that are still parked here and whose time is up at `now`.
    pub(super) fn end_parked(&self, now: Instant) {
        for (ticket, call) in self.parked.take_expired(now) {
            if let Some(call) = self.unless_taken(&ticket, call) {
                self.finish(call, Outcome::Unknown);
            }
        }
    }

    /// Gives back a call that was parked here, unless another replica has taken it over.
    fn unless_taken(&self, ticket: &Ticket, call: Forwarded) -> Option<Forwarded> {
        let (Some(name), Some(running)) = (self.shared_name(ticket), &call.running) else {
            return Some(call);
        };
        // Another call may have been parked under the same ticket since.
        let is_its_note = |note: &Json| note.text("id") == Some(&running.id.id);
        let take_its_note = |note: Option<&Json>| note.filter(|note| !is_its_note(note)).cloned();
        match self.change_note(&name, Duration::ZERO, take_its_note) {
            Ok(Some(note)) if is_its_note(&note) => return Some(call),
            Ok(_) => self.enforcer.forget(&running.id),
            // Two replicas must never both go on with it.
            Err(_) => self.finish(call, Outcome::Unknown),
        }
        None
    }

    fn shared_name(&self, ticket: &Ticket) -> Option<NoteName> {
        if !ticket.travels || !self.options.may_have_replicas {
            return None;
        }
        Some(NoteName::about("parked", &ticket.text.as_str().into()))
    }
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
        is_retry: false,
        cut_at: None,
        yes: None,
    })
}
