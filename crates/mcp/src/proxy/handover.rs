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

/// Stands in place of a note that another replica has taken, for the one that wrote it.
const TAKEN: Json = Json::Bool(true);

impl Proxy {
    /// Keeps a call for `time`, until a message matches one of the `tickets`.
    pub(super) fn park(&self, tickets: Vec<Ticket>, call: Forwarded, time: Duration) {
        for name in tickets.iter().filter_map(|ticket| self.shared_name(ticket)) {
            if let Some(note) = to_note(&call) {
                // Without the note, only this replica can go on with the call.
                let _ = self.put_note(&name, &note, 2 * LONGEST_SILENCE);
            }
        }
        for displaced in self.parked.park(tickets, call, time) {
            self.finish(displaced, Outcome::Unknown);
        }
    }

    /// Takes the call that is parked under `ticket`, here or on another replica.
    pub(super) fn unpark(&self, ticket: &Ticket) -> Option<Forwarded> {
        if let Some(call) = self.parked.take(ticket) {
            return self.unless_taken(ticket, call);
        }
        let name = self.shared_name(ticket)?;
        let note = self.change_note(&name, Duration::ZERO, |note| note.and(Some(TAKEN)));
        from_note(&note.ok()??)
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
        if let Some(name) = self.shared_name(ticket)
            && let Some(running) = &call.running
            && self.take_note(&name) == Ok(Some(TAKEN))
        {
            self.enforcer.forget(&running.id);
            return None;
        }
        Some(call)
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
        cut_at: None,
        yes: None,
    })
}
