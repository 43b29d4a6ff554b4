//! Every way in which a forwarded call ends.

use std::time::Duration;

use assay_engine::{Outcome, json::Json};
use assay_runtime::enforcer::describe_fix;

use super::{
    Proxy,
    link::Link,
    parked::{LONGEST_SILENCE, Ticket, WIND_DOWN},
    pending::{Forwarded, Pending},
};
use crate::frame::{self, INTERNAL_ERROR, Reply};

impl Proxy {
    /// Deals with a call's result. Gives the block to add to it, if the call was fixed.
    /// `screened` is the call's outcome, where rules for results have seen the original.
    pub(super) fn note_result(
        &self,
        link: &Link,
        call: Forwarded,
        result: &Json,
        screened: Option<Outcome>,
    ) -> Option<Json> {
        let tickets = tickets_for_later(link, &call, result);
        if !tickets.is_empty() {
            let time = match task_of(result) {
                Some(_) => LONGEST_SILENCE,
                None => self.time_for_input(),
            };
            self.park(tickets, call, time);
            return None;
        }
        if !is_complete(result) {
            self.finish(call, Outcome::Unknown);
            return None;
        }
        let fixed = call.fixed.as_ref();
        let note = fixed.map(|fixed| frame::text_block(describe_fix(&call.request.args, fixed)));
        self.finish(call, screened.unwrap_or_else(|| Outcome::from_mcp(result)));
        note
    }

    /// Deals with the `state` of a task, which was polled or announced. The task's final result is
    /// its call's outcome. Gives the block to add to that result, if any.
    pub(super) fn note_task(
        &self,
        link: &Link,
        task: &str,
        state: &Json,
        screened: Option<Outcome>,
    ) -> Option<Json> {
        let ticket = Ticket::task(link, task);
        self.renew_parked(&ticket);
        if let (Some("completed"), Some(result)) = (state.str("status"), state.get("result")) {
            return self.note_result(link, self.unpark(&ticket)?, result, screened);
        }
        let outcome = Outcome::from_stopped_task(state)?;
        self.finish(self.unpark(&ticket)?, outcome);
        None
    }

    /// Stops waiting long for a task that nobody may ask about again: its cancellation was
    /// accepted, or the server does not know it.
    pub(super) fn wind_down_task(&self, link: &Link, task: &str) {
        let ticket = Ticket::task(link, task);
        if let Some(call) = self.unpark(&ticket) {
            self.park(vec![ticket], call, WIND_DOWN);
        }
    }

    /// The same for the `response` to a legacy client's `tasks/result`.
    pub(super) fn note_task_result(
        &self,
        link: &Link,
        task: &str,
        response: &Json,
        screened: Option<Outcome>,
    ) -> Option<Json> {
        let ticket = Ticket::task(link, task);
        self.renew_parked(&ticket);
        match (response.get("result"), response.given("error")) {
            (Some(result), None) => {
                return self.note_result(link, self.unpark(&ticket)?, result, screened);
            }
            // Someone stopped waiting for the result. The task goes on, and can be asked for again.
            (_, Some(error)) if Outcome::from_rpc_error(error) == Outcome::Unknown => {}
            // The error may be the call's, or only say that the task is forgotten.
            _ => self.finish(self.unpark(&ticket)?, Outcome::Unknown),
        }
        None
    }

    /// Tells the enforcer how a call ended.
    pub(super) fn finish(&self, call: Forwarded, outcome: Outcome) {
        if let Some(running) = call.running {
            self.enforcer
                .finish(&self.policy.get(), running.id, outcome);
        }
    }

    /// Undoes a request that did not reach the tool, so that the client can send it again.
    pub(super) fn take_back(&self, mut call: Forwarded) {
        match call.retry.take() {
            Some(retry) => {
                let ticket = Ticket::retry(&call.request, retry.state.as_ref());
                self.park(vec![ticket], call, self.time_for_input());
            }
            None => self.finish(call, Outcome::Withdrawn),
        }
    }

    /// How long a retry is waited for. A client whose user never answers does not say so.
    fn time_for_input(&self) -> Duration {
        self.options
            .approval_timeout
            .clamp(WIND_DOWN, LONGEST_SILENCE)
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
}

/// Whether a result says how its call has ended.
pub(super) fn is_complete(result: &Json) -> bool {
    match result.given("resultType") {
        Some(kind) => kind.as_str() == Some("complete"),
        None => result.as_object().is_some() && task_of(result).is_none(),
    }
}

/// The id of the task that a result starts, in either era.
pub(super) fn task_of(result: &Json) -> Option<&Json> {
    match result.get("task") {
        Some(task) if task.is_ambiguous() => Some(task),
        Some(task) => task.given("taskId"),
        None if result.str("resultType") == Some("task") => result.given("taskId"),
        None => None,
    }
}

/// The ways in which the call goes on. There are none if `result` is its last.
fn tickets_for_later(link: &Link, call: &Forwarded, result: &Json) -> Vec<Ticket> {
    let kind = result.str("resultType");
    let state = result.get("requestState");
    let task = task_of(result).and_then(Json::as_str);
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
