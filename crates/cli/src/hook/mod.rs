//! `assay hook`: guarding a coding agent, which runs this command for each of its events.
//!
//! `payload` reads an event, `session` finds its policy and state, `handler` hands it to the
//! enforcer, and `answer` says what came of it. What differs between the agents is in `agents`.

mod agents;
mod answer;
mod folders;
mod handler;
mod install;
mod notes;
mod payload;
mod policy;
mod session;
mod settings;
mod state;
mod status;

use std::{
    ffi::OsString,
    io::{self, IsTerminal, Read},
    panic::catch_unwind,
    process,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use answer::Answer;
use assay_runtime::threads;
use payload::{MAX_PAYLOAD_BYTES, Payload};

use crate::{
    Error,
    arguments::{Hook, HookCommand},
};

/// An agent runs the call if its hook times out, so the hook must give up first.
const DEADLINE: Duration = Duration::from_secs(10);

/// Runs a subcommand, and gives the exit status.
pub(crate) fn manage(hook: Hook) -> Result<u8, Error> {
    match hook.command {
        Some(HookCommand::Install(registration)) => install::install(&registration),
        Some(HookCommand::Uninstall(registration)) => install::uninstall(&registration),
        Some(HookCommand::Status) => status::status(),
        None => Err(Error::Other(
            "`assay hook` reads an agent's event on stdin. To set it up, run `assay hook install`"
                .into(),
        )),
    }
}

/// The words after `hook`, if these arguments are an agent's and not a person's.
pub(crate) fn flags_of_event(arguments: &[OsString]) -> Option<&[OsString]> {
    let (command, flags) = arguments.split_first()?;
    let has_subcommand = flags
        .first()
        .is_some_and(|word| !word.as_encoded_bytes().starts_with(b"-"));
    let asks_about_it = flags
        .iter()
        .any(|flag| matches!(flag.to_str(), Some("-h" | "--help" | "-V" | "--version")));
    if command != "hook" || has_subcommand || asks_about_it || io::stdin().is_terminal() {
        return None;
    }
    Some(flags)
}

/// Answers the event on stdin, and gives the exit status.
pub(crate) fn answer_event(flags: &[OsString]) -> u8 {
    /// Only the first of the worker and the watchdog answers.
    static STATUS: OnceLock<u8> = OnceLock::new();
    static MAY_PRECEDE_TOOL: AtomicBool = AtomicBool::new(true);
    let is_enforcing = flags.iter().all(|flag| flag != "--observe");
    let give = move |answer: Result<Answer, String>| {
        let must_refuse = is_enforcing && MAY_PRECEDE_TOOL.load(Relaxed);
        let answer = answer.unwrap_or_else(|cause| Answer::to_failure(cause, must_refuse));
        *STATUS.get_or_init(|| answer.give())
    };
    let watchdog = thread::Builder::new().spawn(move || {
        thread::sleep(DEADLINE);
        process::exit(give(Err("it took too long".into())).into())
    });
    let mut text = Vec::new();
    let read = io::stdin()
        .take(MAX_PAYLOAD_BYTES as u64 + 1)
        .read_to_end(&mut text);
    MAY_PRECEDE_TOOL.store(payload::may_precede_tool(&text), Relaxed);
    if let Err(error) = read.and(watchdog) {
        return give(Err(format!("the event cannot be read: {error}")));
    }
    let answer = catch_unwind(|| answer_to(&text, flags));
    give(answer.unwrap_or_else(|_| Err("an internal error".into())))
}

/// The work stays on the main thread, whose allocator asks the system for memory far less often.
fn answer_to(text: &[u8], flags: &[OsString]) -> Result<Answer, String> {
    let Some(payload) = Payload::read(text)? else {
        return Ok(Answer::Silence);
    };
    let options = settings::options_in(flags)?;
    stacker::grow(threads::STACK_BYTES, || session::answer(&payload, &options))
}
