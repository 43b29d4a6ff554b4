//! Admitting a call: deciding it and opening it in one transaction, and recording it.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use assay_engine::{
    CellsMut, Draft, EndedCall, Hold, Lease, Meter, NoHistory, Policy, Scope, StoredSession,
    ToolSchema, Verdict,
    json::{Json, Text},
};
use assay_traces::{Recorded, Recorder};
use jiff::Timestamp;

use super::{
    Enforcer, LEASE, OwnCall,
    queue::Place,
    record_lapses,
    request::{Admission, Announcement, Approval, CallId, Next, Request, Running},
    ruling::{Action, Ruling, rule_on},
    unrecorded,
};
use crate::{
    failure::{Failure, fail_closed, inject},
    links::resolve_links,
};

/// Every transaction on a conversation reads the list of its open calls.
const MAX_OPEN_CALLS: usize = 10_000;
const TOO_MANY_OPEN: Failure =
    Failure::Limit("a conversation may have at most 10,000 calls running");

/// One try at admitting a call.
struct Attempt<'a> {
    enforcer: &'a Enforcer,
    policy: &'a Policy,
    request: &'a Request,
    schema: Option<&'a ToolSchema>,
    /// As the server's own schema has repaired them.
    args: Json,
    id: &'a Text,
    /// Identifies the recording, if there is one.
    recording: Option<u64>,
    /// What earlier calls are waiting for. `None` if this one may not wait.
    queued: Option<Vec<Hold>>,
    deadline: Instant,
    meter: &'a Meter<'a>,
}

/// What a transaction came to.
struct Decided {
    ruling: Ruling,
    /// The calls of other processes that it ended.
    lapsed: Vec<EndedCall>,
    is_stored: bool,
    is_watched: bool,
    /// It is a refusal of an announcement that has been refused before.
    is_repeat: bool,
    /// How far back any policy of the conversation looks.
    longest_window: Duration,
}

impl Enforcer {
    /// Decides a call that arrived at `started`, and opens it if it may run.
    ///
    /// `schema` is the server's own for this tool. `place` is the one that an earlier
    /// [`Next::Wait`] gave for this call.
    pub fn admit(
        &self,
        policy: &Arc<Policy>,
        request: &Request,
        schema: Option<&ToolSchema>,
        started: Instant,
        place: Option<Place>,
    ) -> Result<Admission, Failure> {
        let deadline = started + self.settings.timeout;
        let id = CallId {
            conversation: request.conversation.clone(),
            id: self.ids.next(),
        };
        let mut may_be_open = false;
        let decided = fail_closed(deadline, |meter| {
            meter.lend_links(resolve_links);
            inject(&request.tool, meter)?;
            let is_tracked = policy.tracks(&request.tool)
                || self.has_joined.load(Relaxed)
                || request.announcement.is_some();
            let mut queued = None;
            if is_tracked {
                self.retry_backlog(deadline);
                queued = self.queued_before(request, place.as_ref());
            }
            let args = self.repaired_args(policy, request, schema, meter)?;
            rehearse_if_large(policy, request, &args, deadline, meter)?;
            let mut recorder = self.lock_recorder(deadline)?;
            let attempt = Attempt {
                enforcer: self,
                policy,
                request,
                schema,
                args,
                id: &id.id,
                recording: recorder.as_ref().map(|recorder| recorder.identity()),
                queued,
                deadline,
                meter,
            };
            let decided = attempt.transact(is_tracked, &mut may_be_open)?;
            if let Some(recorder) = &mut recorder {
                attempt.record(&decided, recorder)?;
            }
            Ok(decided)
        });
        match decided {
            Ok(decided) => Ok(self.conclude(decided, request, id, place)),
            Err(failure) => {
                // This locks `backlog`, so it has to wait until `recorder` is free.
                if may_be_open {
                    self.withdraw(policy, id);
                }
                Err(failure)
            }
        }
    }

    /// Whether a tool's own `schema` would change the request's arguments. In doubt it would.
    pub fn would_repair(
        &self,
        policy: &Policy,
        request: &Request,
        schema: &ToolSchema,
        started: Instant,
    ) -> bool {
        let repaired = fail_closed(started + self.settings.timeout, |meter| {
            Ok(policy.repair_by(schema, &request.tool, &request.args, meter)?)
        });
        !matches!(repaired, Ok(None))
    }

    /// Makes `policy` known to a conversation before any of its calls. Other processes then keep
    /// for it the calls that its rules hear of, and from now on no call of this one runs unnoted.
    pub fn join(&self, policy: &Policy, conversation: &str) -> Result<(), Failure> {
        self.has_joined.store(true, Relaxed);
        let deadline = Instant::now() + self.settings.timeout;
        self.between_calls(policy, Some(conversation), deadline, |_| Ok(()))
    }

    /// The verdict that a call would get now, and the arguments that would run. It opens nothing.
    pub fn preview(&self, policy: &Policy, request: &Request) -> Result<(Verdict, Json), Failure> {
        let deadline = Instant::now() + self.settings.timeout;
        let call = request.call_now(&request.args);
        let ruling = self.between_calls(
            policy,
            request.conversation.as_deref(),
            deadline,
            |session| rule_on(session, &self.settings, request, &call, None, None),
        )?;
        Ok((ruling.verdict, ruling.call.args.unwrap_or(Json::Null)))
    }

    fn queued_before(&self, request: &Request, place: Option<&Place>) -> Option<Vec<Hold>> {
        let can_wait = request.may_wait
            && request.approval != Approval::Denied
            && !self.settings.observe
            && !self.settings.wait.is_zero();
        if !can_wait {
            return None;
        }
        match place {
            Some(place) => place.take_turn(),
            None => self
                .queue
                .queued_before_newcomer(request.conversation.as_ref()?),
        }
    }

    fn repaired_args(
        &self,
        policy: &Policy,
        request: &Request,
        schema: Option<&ToolSchema>,
        meter: &Meter,
    ) -> Result<Json, Failure> {
        if let Some(schema) = schema
            && self.settings.applies_fix(&[])
            && let Some(repaired) = policy.repair_by(schema, &request.tool, &request.args, meter)?
        {
            return Ok(repaired);
        }
        Ok(request.args.clone())
    }

    fn conclude(
        &self,
        decided: Decided,
        request: &Request,
        id: CallId,
        place: Option<Place>,
    ) -> Admission {
        let Ruling {
            decision,
            verdict,
            call,
            action,
        } = decided.ruling;
        let args = call.args.clone().unwrap_or(Json::Null);
        let conversation = request.conversation.clone().unwrap_or_default();
        if !decided.lapsed.is_empty() {
            self.queue.signal(&conversation);
        }
        let next = match (action, place) {
            (Action::Run, _) => {
                let own = OwnCall {
                    conversation: request.conversation.clone(),
                    call: Some(call),
                    is_stored: decided.is_stored,
                    is_watched: decided.is_watched,
                    renewed: Instant::now(),
                };
                self.own_calls.lock().insert(id.id.clone(), own);
                Next::Run(Running {
                    id,
                    is_watched: decided.is_watched,
                    needs_result: decided.is_watched || self.recorder.is_some(),
                })
            }
            (Action::Refuse, _) => Next::Refuse,
            (Action::Ask(question), _) => Next::Ask(question),
            (Action::Wait(holds), Some(place)) => Next::Wait(place.waiting_for(holds)),
            (Action::Wait(holds), None) => {
                let bytes = args.size(usize::MAX);
                Next::Wait(
                    self.queue
                        .enter(conversation, holds, bytes, self.settings.wait),
                )
            }
        };
        Admission {
            is_fixed: args != request.args,
            decision,
            verdict,
            args,
            next,
        }
    }
}

/// Nothing can stop a pattern while it runs over one long text, and in a transaction it would keep
/// other calls from the store. So large arguments must first show, with no lock held, that they can
/// be judged in time.
fn rehearse_if_large(
    policy: &Policy,
    request: &Request,
    args: &Json,
    deadline: Instant,
    meter: &Meter,
) -> Result<(), Failure> {
    const LARGE_BYTES: usize = 256 * 1024;
    if args.size(LARGE_BYTES) <= LARGE_BYTES {
        return Ok(());
    }
    let call = request.call_now(args);
    policy.decide(&call, Scope::ArgsAlone, &NoHistory, meter)?;
    if Instant::now() >= deadline {
        return Err(Failure::Timeout);
    }
    Ok(())
}

impl Attempt<'_> {
    /// Sets `may_be_open` as soon as the store may have opened the call.
    fn transact(&self, is_tracked: bool, may_be_open: &mut bool) -> Result<Decided, Failure> {
        let conversation = self.request.conversation.as_deref();
        if is_tracked {
            return self.in_store(self.deadline, may_be_open);
        }
        // For a call that no rule needs, the store only notes the name. That is worth no refusal,
        // and only a quarter of the time.
        let early_deadline = self.deadline - self.enforcer.settings.timeout * 3 / 4;
        if conversation.is_some()
            && let Ok(decided) = self.in_store(early_deadline, may_be_open)
        {
            return Ok(decided);
        }
        let mut decided = self.decide(&mut Draft::new(&NoHistory), false)?;
        // A commit that failed may have arrived all the same, and then the call must be ended.
        decided.is_stored = *may_be_open;
        Ok(decided)
    }

    fn in_store(&self, deadline: Instant, may_be_open: &mut bool) -> Result<Decided, Failure> {
        let conversation = self.request.conversation.as_deref();
        let mut access = self.enforcer.access(self.policy, conversation, deadline);
        let mut committed = None;
        self.enforcer.store.transact(&access, &mut |cells| {
            let decided = self.decide(cells, conversation.is_some())?;
            *may_be_open = decided.is_stored;
            committed = Some(decided);
            Ok(())
        })?;
        let decided = committed.ok_or(Failure::Internal)?;
        // Another policy must still find this call when it looks back.
        if decided.longest_window > access.time_to_live {
            access.time_to_live = decided.longest_window;
            self.enforcer.store.transact(&access, &mut |_| Ok(()))?;
        }
        Ok(decided)
    }

    /// The body of the transaction.
    fn decide(&self, cells: &mut dyn CellsMut, has_conversation: bool) -> Result<Decided, Failure> {
        // The store may have kept the call waiting, and a window must count from when it runs.
        let now = Timestamp::now();
        let call = self.request.call(&self.args, now);
        let mut session = if has_conversation {
            StoredSession::open(self.policy, cells, self.meter, now)?
        } else {
            StoredSession::without_conversation(self.policy, cells, self.meter, now)
        };
        let lapsed = session.catch_up(|id| self.enforcer.own_calls.lock().contains_key(id))?;
        let ruling = rule_on(
            &session,
            &self.enforcer.settings,
            self.request,
            &call,
            self.schema,
            self.queued.as_deref(),
        )?;
        let mut decided = Decided {
            ruling,
            lapsed,
            is_stored: false,
            is_watched: false,
            is_repeat: false,
            longest_window: session.longest_window(),
        };
        if matches!(decided.ruling.action, Action::Run) {
            if session.open_calls() >= MAX_OPEN_CALLS {
                return Err(TOO_MANY_OPEN);
            }
            if self.has_answer(&decided.ruling) {
                session.approve(&decided.ruling.call)?;
            }
            decided.is_watched = session.begin(self.id, &decided.ruling.call, self.lease(now))?;
            decided.is_stored = has_conversation || decided.is_watched;
        }
        if let Some(Announcement { notice, .. }) = &self.request.announcement {
            match decided.ruling.action {
                Action::Run => session.announce(self.id, notice, self.question(&decided.ruling))?,
                _ => decided.is_repeat = !session.hear_once(notice)?,
            }
        }
        session.save();
        if Instant::now() >= self.deadline {
            return Err(Failure::Timeout);
        }
        Ok(decided)
    }

    /// Whether the call needed a person's yes, and it is known whether it got one.
    fn has_answer(&self, ruling: &Ruling) -> bool {
        ruling.verdict == Verdict::Ask
            && !self.enforcer.settings.observe
            && self.request.approval != Approval::LeftToAgent
    }

    /// What the agent must ask before it runs the call.
    fn question(&self, ruling: &Ruling) -> Option<Text> {
        if ruling.verdict != Verdict::Ask || self.enforcer.settings.observe {
            return None;
        }
        Some(ruling.decision.reason().unwrap_or_default())
    }

    fn lease(&self, now: Timestamp) -> Lease {
        let length = match &self.request.announcement {
            Some(announcement) => announcement.patience,
            None if self.enforcer.has_upkeep.load(Relaxed) => Some(LEASE),
            None => None,
        };
        Lease {
            until: length.and_then(|length| now.checked_add(length).ok()),
            recording: self.recording,
        }
    }

    /// Records the calls that lapsed, and then this one, unless it is still to be decided.
    fn record(&self, decided: &Decided, recorder: &mut Recorder) -> Result<(), Failure> {
        let conversation = self.request.conversation.as_deref();
        record_lapses(recorder, conversation, &decided.lapsed);
        if decided.is_repeat {
            return Ok(());
        }
        let Ruling {
            call,
            action,
            decision,
            ..
        } = &decided.ruling;
        let mut recorded = Recorded::new(call.clone(), 0);
        recorded.refused = match action {
            Action::Run => false,
            Action::Refuse => true,
            Action::Ask(_) | Action::Wait(_) => return Ok(()),
        };
        if self.has_answer(&decided.ruling) {
            recorded.approved = Some(!recorded.refused);
        }
        if call.args.as_ref() != Some(&self.request.args) {
            recorded.sent_args = Some(self.request.args.clone());
        }
        let written = if recorded.refused {
            let rules = decision.objecting_rules().collect();
            recorder.refused(conversation, &recorded, &rules, self.policy.hash())
        } else {
            recorder.began(conversation, self.id, &recorded)
        };
        written.map_err(unrecorded)
    }
}
