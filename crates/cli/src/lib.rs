//! The `assay` command. It is a library for `assay-mcp-server`, and for Python's `check_trace`.

mod arguments;
mod check;
mod context;
mod convert;
mod hook;
mod init;
mod named_traces;
mod parent;
mod run;
mod serve;
mod subagents;
mod terminal;
mod tools;
mod trace_inputs;
mod validate;

use std::{ffi::OsString, io};

use arguments::{Arguments, Command};
use assay_runtime::policy_files::LoadError;
use clap::{CommandFactory, Parser};
pub use run::{TraceSource, check_trace};

const ERROR_STATUS: u8 = 2;

/// Why a command could not do its job.
enum Error {
    Load(LoadError),
    Other(String),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Error {
        Error::Load(error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Error {
        Error::Other(error.to_string())
    }
}

impl From<String> for Error {
    fn from(message: String) -> Error {
        Error::Other(message)
    }
}

/// Runs the command with these arguments, its own name left out, and gives the exit status.
#[doc(hidden)]
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments: Vec<_> = arguments.into_iter().collect();
    // A hook's event has a way of its own, on which no error may end in a status.
    if let Some(flags) = hook::flags_of_event(&arguments) {
        return hook::answer_event(flags);
    }
    let command = match Arguments::try_parse_from(["assay".into()].into_iter().chain(arguments)) {
        Ok(arguments) => arguments.command,
        Err(error) => {
            return error
                .print()
                .map_or(ERROR_STATUS, |()| error.exit_code() as u8);
        }
    };
    let outcome = execute_with_large_stack(command);
    assay_runtime::log::flush();
    match outcome {
        Ok(status) => return status,
        Err(Error::Load(LoadError::Invalid(problems))) => terminal::diagnose(&problems),
        Err(Error::Load(LoadError::Unreadable(message)) | Error::Other(message)) => {
            terminal::error(&message);
        }
    }
    ERROR_STATUS
}

fn execute_with_large_stack(command: Command) -> Result<u8, Error> {
    let worker = std::thread::Builder::new()
        .stack_size(assay_runtime::threads::STACK_BYTES)
        .spawn(|| execute(command))?;
    let panicked = |_| Err(Error::Other("internal error".to_owned()));
    worker.join().unwrap_or_else(panicked)
}

fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::McpServer(options) => serve::server(options),
        Command::Proxy(options) => serve::proxy(options),
        Command::Hook(options) => hook::manage(options),
        Command::Check(options) => check::check(&options),
        Command::Validate(options) => validate::validate(&options),
        Command::Run(options) => run::run(&options),
        Command::Diff(options) => run::diff(&options),
        Command::Convert(options) => convert::convert(&options),
        Command::Init(options) => init::init(options),
        Command::Tools(options) => tools::tools(options),
        Command::Schema => terminal::print(&assay_engine::editor_schema()).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "assay", &mut script);
            terminal::print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}
