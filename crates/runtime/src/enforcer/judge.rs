//! What happens inside a store's transaction: decide, apply a fix, and reserve if the call may run.

use std::{sync::Arc, time::Instant};

use assay_engine::{
    Call, CellsMut, Fix, Meter, Policy, Scope, Verdict,
    json::{Json, Text},
};

use super::{Admission, Approval, Fixing, Next, Request, Running, Settings};
use crate::Failure;

pub(super) struct Judge<'a> {
    pub(super) settings: Settings,
    pub(super) policy: &'a Arc<Policy>,
    pub(super) request: &'a Request,
    pub(super) call: &'a Call,
    pub(super) id: &'a Text,
    pub(super) deadline: Instant,
    pub(super) meter: &'a Meter<'a>,
}

impl Judge<'_> {
    pub(super) fn admit(
        &self,
        cells: &mut dyn CellsMut,
        conversation: Option<Text>,
    ) -> Result<Admission, Failure> {
        let Judge {
            settings,
            policy,
            request,
            meter,
            ..
        } = self;
        if conversation.is_some() {
            policy.catch_up(self.call.time, cells, meter)?;
        }
        let decision = policy.decide(self.call, Scope::Everything, cells, meter)?;
        let is_applied = |lossless| {
            !settings.observe
                && (settings.fixing == Fixing::All
                    || settings.fixing == Fixing::Lossless && lossless)
        };
        let (args, verdict) = match decision.fix.as_ref().filter(|fix| is_applied(fix.lossless)) {
            Some(fix) => {
                let left_out = request.defaults.members().iter().filter(|(key, _)| {
                    request.args.get(key).is_some() && fix.args.get(key).is_none()
                });
                let args = left_out.fold(fix.args.clone(), |args, (key, default)| {
                    args.with(key, default.clone())
                });
                (
                    args,
                    if fix.needs_approval {
                        Verdict::Ask
                    } else {
                        Verdict::Allow
                    },
                )
            }
            None => (
                self.call.args.clone().unwrap_or(Json::Null),
                decision.verdict(),
            ),
        };
        let call = Call {
            args: Some(args.clone()),
            ..self.call.clone()
        };
        // What to ask depends on the arguments that would run, and a default is not part of the checked fix.
        let is_unjudged =
            |fix: &Fix| verdict == Verdict::Ask || verdict == Verdict::Allow && fix.args != args;
        let (verdict, decision) = match decision.fix.as_ref().is_some_and(is_unjudged) {
            true => policy
                .decide(&call, Scope::Everything, cells, meter)
                .map(|it| (it.verdict(), it))?,
            false => (verdict, decision),
        };
        let runs = match (verdict, &request.approval) {
            _ if settings.observe => true,
            (Verdict::Deny, _) | (_, Approval::Denied) => false,
            (_, Approval::Granted(approved)) => *approved == args,
            (verdict, Approval::NotAsked) => verdict == Verdict::Allow,
        };
        let next = if runs {
            let ticket = policy.begin_live(&call, self.id, conversation.is_some(), cells, meter)?;
            Next::Run(Running {
                policy: Arc::clone(policy),
                conversation,
                id: self.id.clone(),
                ticket,
                is_recorded: false,
            })
        } else if verdict == Verdict::Ask && request.approval == Approval::NotAsked {
            Next::Ask(decision.reason().unwrap_or_default())
        } else {
            Next::Refuse
        };
        if Instant::now() >= self.deadline {
            return Err(Failure::Timeout);
        }
        Ok(Admission {
            is_fixed: args != request.args,
            decision,
            verdict,
            args,
            next,
        })
    }
}
