//! From an agent's event to the enforcer's verbs.

use std::{sync::Arc, time::Instant};

use assay_engine::{Call, EarlierAnswer, Message, MessageId, Outcome, Policy, Role, Verdict};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    enforcer::{Announcement, Approval, Enforcer, Next, Request},
};
use assay_traces::agents::SENT_BACK;

use super::{answer::Answer, notes, payload::Payload};
use crate::{arguments::HookOptions, context};

/// An event, with all that it takes to answer it.
pub(super) struct Handler<'a> {
    pub(super) payload: &'a Payload,
    pub(super) options: &'a HookOptions,
    pub(super) enforcer: Enforcer,
    pub(super) policy: Arc<Policy>,
}

impl Handler<'_> {
    pub(super) fn call(&self) -> Result<Call, String> {
        let given = context::fixed(&self.options.context)?;
        Ok(Call {
            time: Some(jiff::Timestamp::now()),
            context: given.map(|given| self.policy.context_from_text(&given)),
            ..self.payload.call()?
        })
    }

    pub(super) fn hear_prompt(&self) -> Result<Answer, Failure> {
        let Handler {
            payload,
            enforcer,
            policy,
            ..
        } = self;
        let Some(words) = payload.users_words() else {
            return Ok(Answer::Silence);
        };
        enforcer.give_up(policy, &payload.session, None)?;
        let message = Message {
            role: Role::User,
            text: words.into(),
        };
        let id = MessageId {
            id: &payload.identity(),
            is_latest: true,
        };
        enforcer.note(policy, &payload.session, &[(message, Some(id))])?;
        notes::set_sent_back(&*enforcer.store, &payload.session, false)?;
        Ok(Answer::Silence)
    }

    pub(super) fn admit(&self, call: &Call) -> Result<Answer, Failure> {
        let Handler {
            payload,
            enforcer,
            policy,
            options,
        } = self;
        let notice = payload.notice(call, policy);
        match enforcer.earlier_answer(policy, &payload.session, &notice)? {
            Some(EarlierAnswer::Run) => return Ok(Answer::Silence),
            Some(EarlierAnswer::Ask(question)) => return Ok(Answer::Ask(question)),
            None => {}
        }
        let args = call.args.clone().ok_or(Failure::Internal)?;
        let request = Request {
            context: call.context.clone(),
            cwd: call.cwd.clone(),
            approval: if payload.can_ask() {
                Approval::LeftToAgent
            } else {
                Approval::Unavailable
            },
            announcement: Some(Announcement {
                notice,
                patience: payload.patience(call),
            }),
            ..Request::new(Some(payload.session.clone()), call.tool.clone(), args)
        };
        let admission = enforcer.admit(policy, &request, None, Instant::now(), None)?;
        let decision = &admission.decision;
        let may_run = matches!(admission.next, Next::Run(_));
        if may_run && admission.verdict == Verdict::Allow {
            return Ok(Answer::Silence);
        }
        if may_run && !options.observe {
            return Ok(Answer::Ask(decision.reason().unwrap_or_default()));
        }
        if let Some(objection) = decision.violations.iter().chain(&decision.approvals).next() {
            let reason = format!("[{}] {}", objection.rule, objection.describe());
            notes::add_refusal(&*enforcer.store, payload.cwd(), &call.tool, &reason)?;
        }
        if options.observe {
            return Ok(Answer::Silence);
        }
        Ok(Answer::Block(decision.advice(&call.tool)))
    }

    pub(super) fn finish(&self, call: &Call, outcome: &Outcome) -> Result<Answer, Failure> {
        let Handler {
            payload,
            enforcer,
            policy,
            ..
        } = self;
        enforcer.report(
            policy,
            &payload.session,
            &payload.notice(call, policy),
            call,
            outcome,
        )?;
        if let Some(line) = payload.enclosing_call() {
            enforcer.give_up(policy, &payload.session, Some(line))?;
        }
        Ok(Answer::Silence)
    }

    pub(super) fn stop(&self) -> Result<Answer, Failure> {
        let Handler {
            payload,
            enforcer,
            policy,
            options,
        } = self;
        enforcer.give_up(policy, &payload.session, None)?;
        enforcer.store.sweep(Instant::now() + DEFAULT_TIMEOUT)?;
        let mut owed = String::new();
        for obligation in enforcer.obligations(policy, &payload.session)? {
            if let Some(violation) = &obligation.violation
                && !obligation.warns
            {
                owed += &format!("\n- {}", violation.describe());
            }
        }
        // Two of the agents would loop for ever on a hook that goes on blocking.
        if owed.is_empty()
            || options.observe
            || payload.was_sent_back()
            || notes::set_sent_back(&*enforcer.store, &payload.session, true)?
        {
            return Ok(Answer::Silence);
        }
        Ok(Answer::Block(format!(
            "{SENT_BACK}{owed}\nDo that now, or tell the user why you cannot."
        )))
    }
}
