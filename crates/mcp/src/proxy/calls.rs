//! A `tools/call` on its way to the server: the enforcer admits it, and its answer becomes a route.

use std::time::Instant;

use assay_engine::{Outcome, json::Json, object};
use assay_runtime::{
    Failure,
    enforcer::{Admission, Next, Place, Request, Running},
};

use super::{
    Proxy,
    audit::Attempt,
    context::Sender,
    elicitation::Answer,
    link::Link,
    parked::Ticket,
    pending::{Forwarded, Pending, Retry},
    refusal,
    route::{Asking, Route, Undecided, Waiting},
};
use crate::frame::{self, INVALID_PARAMS, Reply};

/// A server's tools may change while they are listed, but not for ever.
const MAX_LISTINGS: usize = 3;

impl Proxy {
    /// Routes a call that has just arrived, and whose id is open on `link`.
    pub(super) fn route_call(
        &self,
        link: &Link,
        id: &Json,
        message: &Json,
        sender: &Sender,
        started: Instant,
    ) -> Route {
        let params = frame::params(message);
        let tool = match params.text("name") {
            Some(name) if !name.is_empty() && !name.contains('\0') => name,
            _ => {
                link.close(id);
                let cause = "`name` must be the name of a tool";
                return Route::Answer(Reply::error(Some(id), INVALID_PARAMS, cause));
            }
        };
        let args = params.given("arguments").cloned().unwrap_or(object! {});
        let source = &self.options.conversation_source;
        let conversation = source.name(message, sender.conversation.as_deref());
        let request = Request {
            context: self.context(message, sender),
            ..Request::new(conversation, tool.clone(), args)
        };
        let mut call = Undecided {
            id: id.clone(),
            message: message.clone(),
            is_rewritten: false,
            request,
            retry: None,
            answer: None,
            yes: None,
            listings_left: MAX_LISTINGS,
        };

        // A retry with the input that the server asked for is the same call, and is not judged
        // again.
        let state = params.get("requestState");
        if (state.is_some() || params.get("inputResponses").is_some())
            && let Some(parked) = self.unpark(&Ticket::retry(&call.request, state))
        {
            let breaks_pin = link.catalog.get(tool).is_some_and(|tool| tool.breaks_pin);
            if !breaks_pin && !self.policy.get().never_allows(tool) {
                call.retry = Some(Retry {
                    state: state.cloned(),
                });
                return self.forward(link, call, parked.running, parked.fixed);
            }
            self.finish(parked, Outcome::Unknown);
        }

        match self.read_retry(&mut call) {
            Ok(()) => self.judge(link, call, None, started),
            Err(failure) => {
                let policy = &self.policy.get();
                let route = self.fail(
                    &Attempt {
                        link,
                        policy,
                        started,
                    },
                    call,
                    failure,
                );
                close_if_answered(link, id, route)
            }
        }
    }

    /// Decides a call again after a person was asked.
    pub(super) fn route_answered(&self, link: &Link, asking: Asking, answer: Answer) -> Route {
        self.judge_if_awaited(link, self.answered(asking, answer), None)
    }

    /// Decides a waiting call again, once its place says so.
    pub(super) fn route_waited(&self, link: &Link, waiting: Waiting) -> Route {
        self.judge_if_awaited(link, waiting.call, Some(waiting.place))
    }

    /// Decides a call again after a listing that began when the catalog had `version`.
    pub(super) fn route_listed(&self, link: &Link, mut call: Undecided, version: usize) -> Route {
        call.listings_left = if link.catalog.version() == version {
            0
        } else {
            call.listings_left.saturating_sub(1)
        };
        self.judge_if_awaited(link, call, None)
    }

    /// Refuses a call whose decision is stuck past its deadline, unless it has just been made.
    pub(super) fn give_up_on(
        &self,
        link: &Link,
        message: &Json,
        started: Instant,
    ) -> Option<Reply> {
        let id = message.get("id")?;
        if self.enforcer.settings.observe || !link.cancel_undecided(id) {
            return None;
        }
        self.audit_unread(
            id,
            frame::params(message).str("name"),
            Failure::Timeout,
            started,
        );
        Some(refusal::undecided(id, message, Failure::Timeout))
    }

    /// A call that was cancelled before it was forwarded never runs.
    fn judge_if_awaited(&self, link: &Link, call: Undecided, place: Option<Place>) -> Route {
        if !link.awaits(&call.id) {
            link.close(&call.id);
            return Route::Drop;
        }
        self.judge(link, call, place, Instant::now())
    }

    fn judge(
        &self,
        link: &Link,
        mut call: Undecided,
        place: Option<Place>,
        started: Instant,
    ) -> Route {
        let policy = &self.policy.get();
        let name = &call.request.tool;
        let mut tool = link.catalog.get(name);
        let is_just_listed = call.listings_left < MAX_LISTINGS;
        if !is_just_listed {
            tool.take_if(|tool| self.is_outdated(link, tool, &call.request, started));
        }
        if let Some(pins) = &self.options.pins
            && !policy.never_allows(name)
        {
            if tool.is_none() && pins.has(name) && call.listings_left > 0 {
                return Route::List(Box::new(call));
            }
            call.request.bar = pins.bar(name, tool.as_deref());
        }

        let schema = tool.as_ref().and_then(|tool| tool.schema());
        let admit =
            |request: &Request, place| self.enforcer.admit(policy, request, schema, started, place);
        let mut admitted = admit(&call.request, place);
        if let Ok(admission) = &admitted
            && matches!(admission.next, Next::Ask(_))
            && self.answer_unasked(link, &mut call, &admission.args)
        {
            admitted = admit(&call.request, None);
        }

        let id = call.id.clone();
        let attempt = Attempt {
            link,
            policy,
            started,
        };
        let route = match admitted {
            Ok(admission) => self.follow(&attempt, call, admission),
            Err(failure) => self.fail(&attempt, call, failure),
        };
        close_if_answered(link, &id, route)
    }

    /// Does what the enforcer says, and writes the audit line unless the call is to wait.
    fn follow(&self, attempt: &Attempt, call: Undecided, admission: Admission) -> Route {
        if !matches!(admission.next, Next::Wait(_)) {
            self.audit(attempt, &call, Ok(&admission));
        }
        match admission.next {
            Next::Wait(place) => Route::Wait(Box::new(Waiting { call, place })),
            Next::Run(running) => {
                let fixed = admission.is_fixed.then_some(admission.args);
                self.forward(attempt.link, call, Some(running), fixed)
            }
            Next::Refuse => Route::Answer(refusal::refused(&call, &admission)),
            Next::Ask(reason) => {
                match self.ask(attempt.link, call.clone(), &reason, admission.args) {
                    Ok(route) => route,
                    Err(failure) => self.fail(attempt, call, failure),
                }
            }
        }
    }

    /// `fixed` is what the call runs with, if not what was sent.
    fn forward(
        &self,
        link: &Link,
        call: Undecided,
        running: Option<Running>,
        fixed: Option<Json>,
    ) -> Route {
        let rewritten = match &fixed {
            Some(args) => {
                let params = frame::params(&call.message).with("arguments", args.clone());
                Some(call.message.with("params", params))
            }
            None if call.is_rewritten => Some(call.message),
            None => None,
        };
        let forwarded = Forwarded {
            running,
            request: call.request,
            fixed,
            retry: call.retry,
            cut_at: None,
            yes: call.yes,
        };
        if let Some(cancelled) = link.note_forwarded(&call.id, forwarded) {
            link.close(&call.id);
            self.take_back(cancelled);
            return Route::Drop;
        }
        Route::Forward(rewritten)
    }

    /// Routes a call that could not be decided.
    fn fail(&self, attempt: &Attempt, call: Undecided, failure: Failure) -> Route {
        let failure = match failure {
            Failure::NO_HISTORY => refusal::NO_CONVERSATION,
            other => other,
        };
        // A call that was given up on has its line already.
        if attempt.link.awaits(&call.id) {
            self.audit(attempt, &call, Err(failure));
        }
        if self.enforcer.settings.observe {
            return self.forward(attempt.link, call, None, None);
        }
        Route::Answer(refusal::undecided(&call.id, &call.message, failure))
    }
}

/// Frees the id of a call that the proxy answers. One that was cancelled meanwhile gets no answer.
fn close_if_answered(link: &Link, id: &Json, route: Route) -> Route {
    if matches!(route, Route::Answer(_))
        && !link.close(id).as_ref().is_some_and(Pending::is_awaited)
    {
        return Route::Drop;
    }
    route
}
