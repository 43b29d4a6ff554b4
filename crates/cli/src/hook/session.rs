//! Finding the project, the policy and the state of the session that an event belongs to.

use std::{
    env,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::Duration,
};

use assay_engine::{Outcome, Policy};
use assay_runtime::{
    DEFAULT_TIMEOUT,
    enforcer::{Enforcer, Fixing, Settings},
    store::Store,
};

use super::{
    agents::Event, answer::Answer, folders, handler::Handler, notes, payload::Payload, policy,
    state::State,
};
use crate::arguments::HookOptions;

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
