//! From an agent's event to the enforcer's verbs.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use assay_engine::{Call, EarlierAnswer, Message, MessageId, Outcome, Policy, Role, Verdict};
use assay_runtime::{
    DEFAULT_TIMEOUT, Failure,
    enforcer::{Announcement, Approval, Enforcer, Fixing, Next, Request, Settings},
    store::Store,
};
use assay_traces::agents::SENT_BACK;

use super::{
    agents::Event, answer::Answer, folders, notes, payload::Payload, policy, state::State,
};
use crate::{arguments::HookOptions, context};

/// An event, with all that it takes to answer it.
struct Handler<'a> {
    payload: &'a Payload,
    options: &'a HookOptions,
    enforcer: Enforcer,
    policy: Arc<Policy>,
}

/// Answers an event, or says why it cannot.
pub(super) fn answer(payload: &Payload, options: &HookOptions) -> Result<Answer, String> {
    // Under Codex this may have to wait, which must hold up no other hook.
    let outcome = match payload.event {
        Event::AfterTool => payload.outcome(),
        _ => Outcome::Unknown,
    };
    let given_root = payload.agent.root_variable.and_then(folders::in_variable);
    let working_folder = env::current_dir().unwrap_or_default();
    let likely_root = folders::project_root(given_root.as_deref().unwrap_or(&working_folder));
    // Each takes a third of an event's time.
    let (state, mut loaded) = thread::scope(|scope| {
        let state = scope.spawn(|| State::open(options, likely_root));
        let loaded = policy::load(options, likely_root);
        (state.join(), loaded)
    });
    let state = state.map_err(|_| "an internal error")??;
    let failed = |failure| state.describe(failure);
    let start = match &given_root {
        Some(given) => given.clone(),
        None => first_folder(payload, &state)?,
    };
    let root = folders::project_root(&start);
    if root != likely_root {
        loaded = policy::load(options, root);
    }
    if options.policy.is_empty() {
        check_project_policy_stays(payload, &state, root)?;
    }
    let policy = match loaded {
        Ok(policy) => policy,
        Err(error) if payload.event == Event::BeforeTool => {
            let tool = payload.call()?.tool;
            notes::add_refusal(
                &*state.store,
                payload.cwd(),
                &tool,
                "The policy does not load",
            )
            .map_err(failed)?;
            return Err(error.to_string());
        }
        // The store then keeps the event for the rules that will come back.
        Err(_) => Policy::default(),
    };
    let handler = Handler {
        payload,
        options,
        enforcer: enforcer(options, state.store.clone(), root)?,
        policy: Arc::new(policy),
    };
    let answer = match payload.event {
        Event::Prompt => handler.hear_prompt(),
        Event::BeforeTool => handler.admit(&handler.call()?),
        Event::AfterTool => handler.finish(&handler.call()?, &outcome),
        Event::Stop => handler.stop(),
    };
    // The process is about to end, and freeing a policy takes as long as deciding by it.
    std::mem::forget(handler.policy);
    answer.map_err(failed)
}

/// A missing folder is skipped. But one that goes within a turn was taken by the model's commands.
fn check_project_policy_stays(payload: &Payload, state: &State, root: &Path) -> Result<(), String> {
    let folder = root.join(folders::PROJECT_POLICY);
    let failed = |failure| state.describe(failure);
    match payload.event {
        Event::Prompt if payload.users_words().is_some() => {
            notes::set_has_project_policy(&*state.store, &payload.session, folder.exists())
                .map_err(failed)
        }
        Event::BeforeTool
            if !folder.exists()
                && notes::had_project_policy(&*state.store, &payload.session)
                    .map_err(failed)? =>
        {
            Err(format!(
                "the policy in `{}` has gone since the user last spoke, as after `git stash -u`. The user must bring it back",
                folder.display()
            ))
        }
        _ => Ok(()),
    }
}

fn first_folder(payload: &Payload, state: &State) -> Result<PathBuf, String> {
    match notes::first_folder(&*state.store, &payload.session, payload.cwd()) {
        Ok(Some(folder)) => Ok(folder.as_str().into()),
        Ok(None) => Err("the event has no `cwd`".into()),
        Err(failure) => Err(state.describe(failure)),
    }
}

fn enforcer(options: &HookOptions, store: Arc<dyn Store>, root: &Path) -> Result<Enforcer, String> {
    let settings = Settings {
        // The model would not be told of a change.
        fixing: Fixing::None,
        applied_rules: Vec::new(),
        observe: options.observe,
        timeout: DEFAULT_TIMEOUT,
        // An agent announces all calls of a turn before it runs any, so none can wait for another.
        wait: Duration::ZERO,
        time_to_live: notes::TIME_TO_LIVE,
    };
    let record = options.record.as_ref().map(|path| root.join(path));
    Enforcer::new(settings, store, record.as_deref()).map_err(|error| error.to_string())
}

impl Handler<'_> {
    fn call(&self) -> Result<Call, String> {
        let given = context::fixed(&self.options.context)?;
        Ok(Call {
            time: Some(jiff::Timestamp::now()),
            context: given.map(|given| self.policy.context_from_text(&given)),
            ..self.payload.call()?
        })
    }

    fn hear_prompt(&self) -> Result<Answer, Failure> {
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

    fn admit(&self, call: &Call) -> Result<Answer, Failure> {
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

    fn finish(&self, call: &Call, outcome: &Outcome) -> Result<Answer, Failure> {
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

    fn stop(&self) -> Result<Answer, Failure> {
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
