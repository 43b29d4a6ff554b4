//! A `tools/call` on its way to the server: the enforcer admits it, and its answer becomes a route.

use std::time::Instant;

use assay_engine::{
    Outcome, Verdict,
    json::{Json, Text},
    object,
};
use assay_runtime::{
    Failure,
    audit::{Audit, Conclusion},
    enforcer::{Admission, Approval, Next, Place, Request, Running},
};

use super::{
    Proxy, approval,
    link::Link,
    parked::Ticket,
    pending::Forwarded,
    route::{Asking, Route, Undecided, Waiting},
};
use crate::frame::{self, CAPABILITIES_KEY, INVALID_PARAMS, Reply};

const NO_CONVERSATION: &str = "this call needs its conversation's history, and names no \
    conversation; start the proxy with `--conversation header:NAME` or `--conversation meta:KEY`, \
    and send that with every call";

impl Proxy {
    /// Routes a call that has just arrived, and whose id is open on `link`.
    pub(super) fn route_call(
        &self,
        link: &Link,
        id: &Json,
        message: &Json,
        conversation: Option<Text>,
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
        let mut call = Undecided {
            id: id.clone(),
            message: message.clone(),
            is_rewritten: false,
            request: Request {
                conversation,
                tool: tool.clone(),
                args: params.given("arguments").cloned().unwrap_or(object! {}),
                approval: Approval::NotAsked,
                defaults: Json::Null,
                may_wait: true,
                bar: None,
            },
        };

        // A retry with the input that the server asked for is the same call, and is not judged
        // again.
        let state = params.get("requestState");
        if (state.is_some() || params.get("inputResponses").is_some())
            && let Some(parked) = self.parked.take(&Ticket::retry(&call.request, state))
        {
            if !self.policy.get().never_allows(tool) {
                return self.forward(link, call, parked.running, parked.fixed);
            }
            self.finish(parked, Outcome::Unknown);
        }

        match self.answer_in(message, &call.request) {
            Ok(None) => {}
            Ok(Some(approval)) => {
                let own_params = params.without("requestState").without("inputResponses");
                call.message = message.with("params", own_params);
                call.is_rewritten = true;
                call.request.approval = approval;
            }
            Err(failure) => {
                link.close(id);
                return Route::Answer(self.undecidable(id, Some(tool), failure, started));
            }
        }
        self.judge(link, call, None, started)
    }

    /// Decides a call again after a person was asked. `answer` is the client's result, if it gave
    /// one in time.
    pub(super) fn route_answered(
        &self,
        link: &Link,
        asking: Asking,
        answer: Option<&Json>,
    ) -> Route {
        let mut call = asking.call;
        call.request.approval = approval::from_answer(answer, &asking.args);
        call.is_rewritten = true;
        self.judge_if_awaited(link, call, None)
    }

    /// Decides a waiting call again, once its place says so.
    pub(super) fn route_waited(&self, link: &Link, waiting: Waiting) -> Route {
        self.judge_if_awaited(link, waiting.call, Some(waiting.place))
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
        let policy = self.policy.get();
        let tool = self.tools.get(&call.request.tool);
        let schema = tool.as_ref().and_then(|tool| tool.schema());
        let admit = |request: &Request, place| {
            self.enforcer
                .admit(&policy, request, schema, started, place)
        };
        let mut admitted = admit(&call.request, place);
        if let Ok(admission) = &admitted
            && matches!(admission.next, Next::Ask(_))
            && !can_ask(link, &call.message)
        {
            call.request.approval = Approval::Denied;
            admitted = admit(&call.request, None);
        }

        let id = call.id.clone();
        let name = call.request.tool.clone();
        let audit = Audit {
            enforcement: Default::default(),
            started,
            request_id: Some(&id),
            tool: "proxy",
            target_tool: Some(&name),
            policy: &policy,
        };
        let route = match admitted {
            Ok(admission) => self.follow(link, call, admission, &audit),
            Err(failure) => self.fail(link, call, failure, started),
        };
        if matches!(route, Route::Answer(_)) {
            link.close(&id);
        }
        route
    }

    /// Does what the enforcer says, and writes the audit line unless the call is to wait.
    fn follow(&self, link: &Link, call: Undecided, admission: Admission, audit: &Audit) -> Route {
        let mut verdict = admission.verdict;
        let mut fix_applied = false;
        let route = match admission.next {
            Next::Wait(place) => return Route::Wait(Box::new(Waiting { call, place })),
            Next::Run(running) => {
                if !self.enforcer.settings.observe {
                    verdict = Verdict::Allow;
                }
                fix_applied = admission.is_fixed;
                let fixed = admission.is_fixed.then_some(admission.args);
                self.forward(link, call, Some(running), fixed)
            }
            Next::Refuse => {
                // A person said no.
                if verdict == Verdict::Allow {
                    verdict = Verdict::Deny;
                }
                let advice = admission.decision.advice(&call.request.tool);
                let payload = admission.payload(&call.request.args);
                let is_modern = frame::is_modern(&call.message);
                Route::Answer(refusal(&call.id, advice, payload, is_modern))
            }
            Next::Ask(reason) => match self.ask(&call, &reason, &admission.args) {
                Ok(approval::Question::AsResult(result)) => {
                    Route::Answer(Reply::result(&call.id, result))
                }
                Ok(approval::Question::AsRequest(question)) => Route::Ask(Box::new(Asking {
                    call,
                    question,
                    args: admission.args,
                })),
                Err(failure) => return self.fail(link, call, failure, audit.started),
            },
        };
        audit.write(Ok(Conclusion {
            verdict,
            decisions: std::slice::from_ref(&admission.decision),
            unmet: &[],
            fix_applied,
        }));
        route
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
            cut_at: None,
        };
        if let Some(cancelled) = link.note_forwarded(&call.id, forwarded) {
            link.close(&call.id);
            self.finish(cancelled, Outcome::Failed);
            return Route::Drop;
        }
        Route::Forward(rewritten)
    }

    /// Routes a call that could not be decided.
    fn fail(&self, link: &Link, call: Undecided, failure: Failure, started: Instant) -> Route {
        let failure = match failure {
            Failure::NO_HISTORY => Failure::InvalidRequest(NO_CONVERSATION),
            other => other,
        };
        let refusal = self.undecidable(&call.id, Some(&call.request.tool), failure, started);
        if self.enforcer.settings.observe {
            return self.forward(link, call, None, None);
        }
        Route::Answer(refusal)
    }

    /// Writes the audit line of a call that could not be decided, and gives its refusal.
    pub(super) fn undecidable(
        &self,
        id: &Json,
        tool: Option<&Text>,
        failure: Failure,
        started: Instant,
    ) -> Reply {
        let audit = Audit {
            enforcement: Default::default(),
            started,
            request_id: Some(id),
            tool: "proxy",
            target_tool: tool.map(Text::as_str),
            policy: &self.policy.get(),
        };
        audit.write(Err(failure));
        // Its era may be unknown, and older clients ignore the extra key.
        refusal(id, failure.payload().to_text(), failure.payload(), true)
    }
}

fn can_ask(link: &Link, message: &Json) -> bool {
    if frame::is_modern(message) {
        approval::can_ask(frame::meta(message, CAPABILITIES_KEY))
    } else {
        link.can_ask()
    }
}

/// A refusal is a tool's error and not the protocol's, so that the model gets to read `text`.
fn refusal(id: &Json, text: String, decision: Json, is_modern: bool) -> Reply {
    let result = object! {
        "resultType" => is_modern.then_some("complete"),
        "content" => Json::list([frame::text_block(text)]),
        "isError" => true,
        "_meta" => object! { "assay/decision" => decision },
    };
    Reply::result(id, result)
}
