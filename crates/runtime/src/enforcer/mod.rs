//! Enforcing a policy on live calls: decide, fix, reserve and record as one step, and settle afterwards.
//! The proxy and the Python guard both stand on this.

mod judge;
mod settle;

use std::{
    collections::VecDeque,
    io,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use assay_engine::{
    Call, Decision, Draft, NoHistory, Outcome, Policy, Scope, Ticket, ToolSchema, Verdict,
    json::{Json, Text},
};
use assay_traces::{Recorded, Recorder};
use judge::Judge;
use parking_lot::Mutex;

use crate::{
    Failure, fail_closed,
    failure::inject,
    log,
    store::{Access, Store},
};

/// Which fixes are applied. The rest are only suggested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fixing {
    None,
    Lossless,
    All,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub fixing: Fixing,
    /// Decide and record, but let every call run as it was sent.
    pub observe: bool,
    pub timeout: Duration,
    pub time_to_live: Duration,
}

pub struct Enforcer {
    pub settings: Settings,
    pub store: Arc<dyn Store>,
    /// Held across each transaction, so that the recording has the order in which calls were decided.
    recorder: Option<Mutex<Recorder>>,
    /// Outcomes that the store could not take yet. Until it does, their calls count as running.
    unsettled: Mutex<VecDeque<(Running, Outcome)>>,
    id_prefix: String,
    calls: AtomicU64,
}

#[derive(Clone)]
pub struct Request {
    pub conversation: Option<Text>,
    pub tool: Text,
    pub args: Json,
    pub approval: Approval,
    /// What the tool takes for an argument that a fix leaves out, where that is known.
    pub defaults: Json,
}

#[derive(Clone, PartialEq)]
pub enum Approval {
    NotAsked,
    /// For exactly these arguments.
    Granted(Json),
    Denied,
}

pub struct Admission {
    /// On the call as it was sent, or as the server's own schema repaired it.
    pub decision: Decision,
    /// On the call with `args`.
    pub verdict: Verdict,
    /// The arguments that run, or would.
    pub args: Json,
    pub is_fixed: bool,
    pub next: Next,
}

impl Admission {
    /// The decision as a caller who `sent` these arguments is told it.
    pub fn payload(&self, sent: &Json) -> Json {
        let payload = self.decision.payload(Scope::Everything, Some(sent));
        match (&self.next, self.decision.verdict()) {
            // The person said no, or said yes to other arguments.
            (Next::Refuse, Verdict::Allow) => payload
                .with("allowed", false.into())
                .with("decision", "deny".into()),
            _ => payload,
        }
    }
}

#[allow(clippy::large_enum_variant, reason = "most calls run")]
pub enum Next {
    Run(Running),
    Refuse,
    /// Ask a person, and then admit the call again with their answer.
    Ask(Text),
}

#[derive(Clone)]
pub struct Running {
    policy: Arc<Policy>,
    conversation: Option<Text>,
    id: Text,
    ticket: Ticket,
    is_recorded: bool,
}

impl Running {
    pub fn is_watched(&self) -> bool {
        self.ticket.is_watched()
    }

    /// Whether anything will look at the call's result.
    pub fn needs_result(&self) -> bool {
        self.is_recorded || self.ticket.is_watched()
    }
}

impl Enforcer {
    pub fn new(
        settings: Settings,
        store: Arc<dyn Store>,
        record: Option<&Path>,
    ) -> io::Result<Enforcer> {
        let open = |path: &Path| {
            Recorder::open(path).map_err(|error| {
                io::Error::new(
                    error.kind(),
                    format!("cannot record to `{}`: {error}", path.display()),
                )
            })
        };
        let recorder = record.map(open).transpose()?.map(Mutex::new);
        let id_prefix = crate::random_id()
            .map_err(|_| io::Error::other("the system has no source of randomness"))?
            .chars()
            .take(12)
            .collect();
        Ok(Enforcer {
            settings,
            store,
            recorder,
            unsettled: Mutex::default(),
            id_prefix,
            calls: AtomicU64::new(1),
        })
    }

    fn access<'a>(
        &self,
        policy: &Policy,
        conversation: &'a Option<Text>,
        deadline: Instant,
    ) -> Access<'a> {
        let time_to_live = self
            .settings
            .time_to_live
            .max(policy.longest_window().unwrap_or_default());
        Access {
            conversation: conversation.as_deref(),
            time_to_live,
            deadline,
        }
    }

    /// `schema` is the server's own for this tool.
    pub fn admit(
        &self,
        policy: &Arc<Policy>,
        request: &Request,
        schema: Option<&ToolSchema>,
        started: Instant,
    ) -> Result<Admission, Failure> {
        let deadline = started + self.settings.timeout;
        // It is taken back only once the recorder is free, since settling locks in the other order.
        let abandoned = &mut None;
        let admitted = fail_closed(deadline, |meter| {
            inject(&request.tool, meter)?;
            let is_tracked = policy.tracks(&request.tool);
            if is_tracked {
                self.retry_settling(deadline);
            }
            let schema =
                schema.filter(|_| self.settings.fixing != Fixing::None && !self.settings.observe);
            let repaired = schema
                .map(|it| policy.repair_by(it, &request.tool, &request.args, meter))
                .transpose()?
                .flatten();
            let mut recorder = self
                .recorder
                .as_ref()
                .map(|it| it.try_lock_until(deadline).ok_or(Failure::Timeout))
                .transpose()?;
            let id = Text::from(format!(
                "{}-{}",
                self.id_prefix,
                self.calls.fetch_add(1, Relaxed)
            ));
            let call = Call {
                tool: request.tool.clone(),
                args: repaired.or(Some(request.args.clone())),
                time: Some(jiff::Timestamp::now()),
            };
            let judge = Judge {
                settings: self.settings,
                policy,
                request,
                call: &call,
                id: &id,
                deadline,
                meter,
            };
            let mut admission = self.transact(&judge, is_tracked, abandoned)?;
            let Some(recorder) = recorder
                .as_mut()
                .filter(|_| !matches!(admission.next, Next::Ask(_)))
            else {
                return Ok(admission);
            };
            let refused = matches!(admission.next, Next::Refuse);
            let approved =
                (admission.verdict == Verdict::Ask && !self.settings.observe).then_some(!refused);
            let sent_args = admission.is_fixed.then(|| request.args.clone());
            let recorded = Recorded {
                call: Call {
                    args: Some(admission.args.clone()),
                    ..call.clone()
                },
                line: 0,
                refused,
                approved,
                sent_args,
            };
            match (
                recorder.began(request.conversation.as_deref(), &id, &recorded),
                &mut admission.next,
            ) {
                (Ok(()), Next::Run(running)) => running.is_recorded = true,
                (Ok(()), _) => {}
                (Err(error), _) => {
                    log::error(&format!("the recording cannot be written: {error}"));
                    *abandoned = Some(admission);
                    return Err(Failure::Internal);
                }
            }
            Ok(admission)
        });
        self.take_back(abandoned.take());
        admitted
    }

    fn transact(
        &self,
        judge: &Judge,
        is_tracked: bool,
        abandoned: &mut Option<Admission>,
    ) -> Result<Admission, Failure> {
        let (conversation, mut admission) = (&judge.request.conversation, None);
        // For a call that no rule needs, the store only notes the name, and that is worth no refusal.
        let deadline = if is_tracked {
            judge.deadline
        } else {
            judge.deadline - self.settings.timeout * 3 / 4
        };
        let stored = match is_tracked || conversation.is_some() {
            true => self.store.transact(
                &self.access(judge.policy, conversation, deadline),
                &mut |cells| {
                    admission = Some(judge.admit(cells, conversation.clone())?);
                    Ok(())
                },
            ),
            false => Err(Failure::NO_HISTORY),
        };
        match stored {
            Ok(()) => admission.ok_or(Failure::Internal),
            Err(failure) if is_tracked => {
                *abandoned = admission.filter(|_| failure != Failure::NO_HISTORY);
                Err(failure)
            }
            Err(_) => judge.admit(&mut Draft::new(&NoHistory), None),
        }
    }
}

/// Says what a fix changed, for the model that made the call.
pub fn describe_fix(sent: &Json, fixed: &Json) -> String {
    let shown = |value: &Json| {
        if value.size(200) > 200 {
            "a long value".to_owned()
        } else {
            value.to_text()
        }
    };
    let changed = fixed
        .members()
        .iter()
        .filter_map(|(key, new)| match sent.get(key) {
            Some(old) => (old != new)
                .then(|| format!("`{key}` was changed from {} to {}", shown(old), shown(new))),
            None => Some(format!("`{key}` was set to {}", shown(new))),
        });
    let dropped = sent
        .members()
        .iter()
        .filter(|(key, _)| fixed.get(key).is_none())
        .map(|(key, _)| format!("`{key}` was left out"));
    let parsed = sent
        .as_str()
        .map(|_| "the text was read as an object".to_owned());
    format!(
        "Assay corrected the arguments before the call ran: {}.",
        parsed
            .into_iter()
            .chain(changed)
            .chain(dropped)
            .take(20)
            .collect::<Vec<_>>()
            .join("; ")
    )
}
