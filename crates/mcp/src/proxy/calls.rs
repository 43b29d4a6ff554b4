//! A `tools/call` on its way through: judged, fixed or refused, and later settled by its result.

use std::time::Instant;

use assay_engine::{
    Verdict,
    json::{Json, Text},
    object,
};
use assay_runtime::{
    Failure,
    audit::{Audit, Conclusion},
    enforcer::{Admission, Approval, Next, Request, Running},
};

use super::{
    Proxy, Route, approval,
    link::{Link, Pending},
    parked::retry_key,
};
use crate::frame::{self, CAPABILITIES_KEY, INVALID_PARAMS, Reply};

const NO_CONVERSATION: &str = "this call needs its conversation's history, and names no conversation; start the proxy with \
    `--conversation header:NAME` or `--conversation meta:KEY`, and send that with every call";

pub(super) struct Forwarded {
    /// `None` for a call that `--observe` let through undecided.
    pub(super) running: Option<Running>,
    pub(super) request: Request,
    /// What it was forwarded with, if not what was sent.
    pub(super) fixed: Option<Json>,
}

/// A call that waits for a person's answer. Nothing is reserved for it.
pub(super) struct Held {
    pub(super) id: Json,
    message: Json,
    request: Request,
    args: Json,
}

fn refusal(id: &Json, text: String, decision: Json, is_modern: bool) -> Reply {
    Reply::result(
        id,
        object! {
            "resultType" => is_modern.then_some("complete"),
            "content" => Json::list([frame::text_block(text)]),
            "isError" => true,
            "_meta" => object! { "assay/decision" => decision },
        },
    )
}

impl Proxy {
    pub(super) fn call(
        &self,
        link: &Link,
        id: &Json,
        message: &Json,
        conversation: Option<Text>,
        started: Instant,
    ) -> Route {
        let params = frame::params(message);
        let Some(tool) = params
            .text("name")
            .filter(|name| !name.is_empty() && !name.contains('\0'))
        else {
            link.close(id);
            return Route::Answer(Reply::error(
                Some(id),
                INVALID_PARAMS,
                "`name` must be the name of a tool",
            ));
        };
        let args = params.given("arguments").cloned().unwrap_or(object! {});
        let mut request = Request {
            conversation,
            tool: tool.clone(),
            args,
            approval: Approval::NotAsked,
            defaults: Json::Null,
        };
        let is_retry = params
            .get("requestState")
            .or(params.get("inputResponses"))
            .is_some();
        if let Some(call) = is_retry
            .then(|| {
                self.parked
                    .take(&retry_key(&request, params.get("requestState")))
            })
            .flatten()
        {
            if !self.policy.get().never_allows(tool) {
                return forward(link, id, message, call, false);
            }
            self.settle(call, assay_engine::Outcome::Unknown);
        }
        match self.answer_in(message, &request) {
            Ok(None) => self.judge(link, id, message, request, false, started),
            Ok(Some(approval)) => {
                request.approval = approval;
                self.judge(
                    link,
                    id,
                    &message.with(
                        "params",
                        params.without("requestState").without("inputResponses"),
                    ),
                    request,
                    true,
                    started,
                )
            }
            Err(failure) => {
                link.close(id);
                Route::Answer(self.undecidable(id, Some(tool), failure, started))
            }
        }
    }

    /// Decides a held call again. `answer` is the client's result, if it gave one in time.
    pub(super) fn resume(&self, link: &Link, held: Held, answer: Option<&Json>) -> Route {
        if !link.awaits(&held.id) {
            link.close(&held.id);
            return Route::Drop;
        }
        let request = Request {
            approval: approval::from_answer(answer, &held.args),
            ..held.request
        };
        self.judge(link, &held.id, &held.message, request, true, Instant::now())
    }

    /// `is_rewritten` says that `message` is not the text that the transport holds.
    fn judge(
        &self,
        link: &Link,
        id: &Json,
        message: &Json,
        mut request: Request,
        is_rewritten: bool,
        started: Instant,
    ) -> Route {
        let (policy, tool, is_modern) = (
            self.policy.get(),
            self.tools.get(&request.tool),
            frame::is_modern(message),
        );
        let can_ask = if is_modern {
            approval::can_ask(frame::meta(message, CAPABILITIES_KEY))
        } else {
            link.can_elicit()
        };
        let admit = |request: &Request| {
            self.enforcer.admit(
                &policy,
                request,
                tool.as_ref().and_then(|it| it.schema()),
                started,
            )
        };
        let mut admitted = admit(&request);
        if !can_ask
            && matches!(
                admitted,
                Ok(Admission {
                    next: Next::Ask(_),
                    ..
                })
            )
        {
            request.approval = Approval::Denied;
            admitted = admit(&request);
        }
        let name = request.tool.clone();
        let route = admitted.and_then(|admission| {
            let payload =
                matches!(admission.next, Next::Refuse).then(|| admission.payload(&request.args));
            let Admission {
                decision,
                verdict,
                args,
                is_fixed,
                next,
            } = admission;
            let verdict = match next {
                Next::Run(_) if !self.enforcer.settings.observe => Verdict::Allow,
                Next::Refuse if verdict == Verdict::Allow => Verdict::Deny,
                _ => verdict,
            };
            let fix_applied = is_fixed && matches!(next, Next::Run(_));
            let route = match next {
                Next::Run(running) => {
                    let call = Forwarded {
                        running: Some(running),
                        request: request.clone(),
                        fixed: is_fixed.then_some(args),
                    };
                    forward(link, id, message, call, is_rewritten)
                }
                Next::Refuse => Route::Answer(refusal(
                    id,
                    decision.advice(&name),
                    payload.unwrap_or(Json::Null),
                    is_modern,
                )),
                Next::Ask(reason) if is_modern => Route::Answer(Reply::result(
                    id,
                    self.ask_by_result(&request, &args, approval::question(&reason, &name, &args))?,
                )),
                Next::Ask(reason) => {
                    let question = frame::request(
                        format!("{}{}", approval::PREFIX, assay_runtime::random_id()?),
                        "elicitation/create",
                        approval::question(&reason, &name, &args),
                    );
                    Route::Ask(
                        question,
                        Box::new(Held {
                            id: id.clone(),
                            message: message.clone(),
                            request: request.clone(),
                            args,
                        }),
                    )
                }
            };
            let audit = Audit {
                started,
                request_id: Some(id),
                tool: "proxy",
                target_tool: Some(&name),
                policy: &policy,
            };
            audit.write(Ok(Conclusion {
                verdict,
                decisions: std::slice::from_ref(&decision),
                unmet: &[],
                fix_applied,
            }));
            Ok(route)
        });
        let route = route.unwrap_or_else(|failure| {
            let failure = if failure == Failure::NO_HISTORY {
                Failure::InvalidRequest(NO_CONVERSATION)
            } else {
                failure
            };
            match (
                self.undecidable(id, Some(&name), failure, started),
                self.enforcer.settings.observe,
            ) {
                (_, true) => forward(
                    link,
                    id,
                    message,
                    Forwarded {
                        running: None,
                        request,
                        fixed: None,
                    },
                    is_rewritten,
                ),
                (reply, false) => Route::Answer(reply),
            }
        });
        if matches!(route, Route::Answer(_)) {
            link.close(id);
        }
        route
    }

    pub(super) fn undecidable(
        &self,
        id: &Json,
        tool: Option<&Text>,
        failure: Failure,
        started: Instant,
    ) -> Reply {
        Audit {
            started,
            request_id: Some(id),
            tool: "proxy",
            target_tool: tool.map(Text::as_str),
            policy: &self.policy.get(),
        }
        .write(Err(failure));
        // Its era may be unknown, and older clients ignore the extra key.
        refusal(id, failure.payload().to_text(), failure.payload(), true)
    }
}

fn forward(link: &Link, id: &Json, message: &Json, call: Forwarded, is_rewritten: bool) -> Route {
    let fixed = call
        .fixed
        .clone()
        .map(|args| message.with("params", frame::params(message).with("arguments", args)));
    link.replace(id, Pending::Call(Box::new(call)));
    Route::Forward(fixed.or_else(|| is_rewritten.then(|| message.clone())))
}
