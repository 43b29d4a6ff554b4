//! What comes back from the server, and every other way in which a forwarded call ends.

use std::time::Duration;

use assay_engine::{Outcome, json::Json};
use assay_runtime::enforcer::describe_fix;

use super::{
    Proxy,
    link::Link,
    parked::{LONGEST_SILENCE, Ticket, WIND_DOWN},
    pending::{Forwarded, Pending},
};
use crate::{
    envelope::Envelope,
    frame::{self, INTERNAL_ERROR, Reply},
};

/// What a transport is to do with a server's text.
pub(super) enum Inspection {
    Unchanged,
    /// Send this line in its place.
    Rewritten(Vec<u8>),
    /// It is no JSON-RPC message.
    Foreign,
}

impl Proxy {
    /// Notes what a server's message says. It must come before the client gets the message, or the
    /// client's next call could find this one still running.
    pub(super) fn inspect(&self, link: &Link, text: &[u8]) -> Inspection {
        match Json::parse(text) {
            Ok(message @ Json::Object(_)) => match self.inspect_message(link, &message) {
                Some(rewritten) => Inspection::Rewritten(frame::line(&rewritten)),
                None => Inspection::Unchanged,
            },
            Ok(Json::Array(_)) => Inspection::Unchanged,
            Ok(_) => Inspection::Foreign,
            Err(_) if serde_json::from_slice::<serde::de::IgnoredAny>(text).is_err() => {
                Inspection::Foreign
            }
            // JSON that we will not interpret is still the client's to read, but it proves nothing.
            Err(_) => {
                let envelope = Envelope::of(text);
                if envelope.method.is_none()
                    && let Some(id) = envelope.id()
                {
                    self.end_request(link.close(id), Outcome::Unknown);
                }
                Inspection::Unchanged
            }
        }
    }

    /// Gives the message to send in its place, if any.
    fn inspect_message(&self, link: &Link, message: &Json) -> Option<Json> {
        if message.get("method").is_some() {
            return None;
        }
        let id = message.get("id")?;
        let mut pending = link.close(id)?;
        let mut outcome_of_error = Outcome::Failed;
        if !pending.is_awaited() {
            // An error may only say that the server has stopped waiting.
            outcome_of_error = Outcome::Unknown;
            pending = match self.parked.take(&Ticket::cancelled(link, id)) {
                Some(call) => Pending::Call(Box::new(call)),
                // What it was is forgotten, and a list of tools must not pass unfiltered.
                None => Pending::ToolList,
            };
        }
        let result = match message.given("error") {
            Some(_) => None,
            None => message.get("result"),
        };
        let rewritten = match (pending, result) {
            (Pending::ToolList, Some(page)) => self.tools.learn(page, |name| self.hides(name)),
            (Pending::Call(call), Some(result)) => self.inspect_result(link, *call, result),
            (Pending::Task { id, wants_result }, _) => {
                self.inspect_task(link, &id, wants_result, result)
            }
            (other, _) => {
                self.end_request(Some(other), outcome_of_error);
                None
            }
        };
        Some(message.with("result", rewritten?))
    }

    fn hides(&self, tool: &str) -> bool {
        !self.enforcer.settings.observe && self.policy.get().never_allows(tool)
    }

    /// Deals with a call's result. Gives the result to send in its place, if any.
    fn inspect_result(&self, link: &Link, call: Forwarded, result: &Json) -> Option<Json> {
        let tickets = tickets_for_later(link, &call, result);
        if !tickets.is_empty() {
            self.park(tickets, call, LONGEST_SILENCE);
            return None;
        }
        let is_complete = matches!(result.str("resultType"), None | Some("complete"));
        if !is_complete || result.as_object().is_none() {
            self.finish(call, Outcome::Unknown);
            return None;
        }
        let fixed = call.fixed.as_ref();
        let note = fixed.map(|fixed| describe_fix(&call.request.args, fixed));
        self.finish(call, Outcome::from_mcp(result));
        let note = frame::text_block(note?);
        let content = Json::list(result.items("content").iter().chain([&note]));
        Some(result.with("content", content))
    }

    /// Deals with the answer to a question about a task, whose final result is its call's outcome.
    /// `answer` is `None` if the server gave an error.
    fn inspect_task(
        &self,
        link: &Link,
        task: &str,
        wants_result: bool,
        answer: Option<&Json>,
    ) -> Option<Json> {
        let ticket = Ticket::task(link, task);
        self.parked.renew(&ticket);
        if wants_result {
            let call = self.parked.take(&ticket)?;
            let Some(result) = answer else {
                // The error may be the call's, or only say that the task is forgotten.
                self.finish(call, Outcome::Unknown);
                return None;
            };
            return self.inspect_result(link, call, result);
        }
        let answer = answer?;
        let outcome = match (answer.str("status"), answer.get("result")) {
            (Some("completed"), Some(result)) => {
                let call = self.parked.take(&ticket)?;
                let rewritten = self.inspect_result(link, call, result)?;
                return Some(answer.with("result", rewritten));
            }
            (Some("failed"), _) => Outcome::Failed,
            (Some("cancelled"), _) => Outcome::Unknown,
            _ => return None,
        };
        self.finish(self.parked.take(&ticket)?, outcome);
        None
    }

    /// Tells the enforcer how a call ended.
    pub(super) fn finish(&self, call: Forwarded, outcome: Outcome) {
        if let Some(running) = call.running {
            self.enforcer
                .finish(&self.policy.get(), running.id, outcome);
        }
    }

    /// Finishes the request if it is a tool call. Other requests have no outcome.
    pub(super) fn end_request(&self, pending: Option<Pending>, outcome: Outcome) {
        if let Some(Pending::Call(call)) = pending {
            self.finish(*call, outcome);
        }
    }

    /// A server may ignore a cancellation or a lost connection, so for a while the call still
    /// counts as running.
    pub(super) fn lose(&self, link: &Link, id: &Json, pending: Option<Pending>) {
        match pending {
            Some(Pending::Call(call)) if call.is_watched() => {
                self.park(vec![Ticket::cancelled(link, id)], *call, WIND_DOWN);
            }
            other => self.end_request(other, Outcome::Unknown),
        }
    }

    /// Ends a request that the server will never answer. Gives the error for the client, if it
    /// still waits.
    pub(super) fn abandon(
        &self,
        link: &Link,
        id: &Json,
        outcome: Outcome,
        cause: &str,
    ) -> Option<Reply> {
        let pending = link.close(id)?;
        if !pending.is_awaited() {
            return None;
        }
        match outcome {
            Outcome::Unknown => self.lose(link, id, Some(pending)),
            known => self.end_request(Some(pending), known),
        }
        Some(Reply {
            status: 502,
            ..Reply::error(Some(id), INTERNAL_ERROR, cause)
        })
    }

    fn park(&self, tickets: Vec<Ticket>, call: Forwarded, time: Duration) {
        for displaced in self.parked.park(tickets, call, time) {
            self.finish(displaced, Outcome::Unknown);
        }
    }
}

/// The ways in which the call goes on. There are none if `result` is its last.
fn tickets_for_later(link: &Link, call: &Forwarded, result: &Json) -> Vec<Ticket> {
    let kind = result.str("resultType");
    let state = result.get("requestState");
    let task = match result.get("task") {
        Some(task) => task.str("taskId"),
        None if kind == Some("task") => result.str("taskId"),
        None => None,
    };
    let mut tickets = Vec::new();
    let may_be_retried = match task {
        Some(_) => state.is_some(),
        None => kind == Some("input_required"),
    };
    if may_be_retried {
        tickets.push(Ticket::retry(&call.request, state));
    }
    if let Some(task) = task {
        tickets.push(Ticket::task(link, task));
    }
    tickets
}
