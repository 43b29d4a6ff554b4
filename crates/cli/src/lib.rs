//! The `assay` command. It is a library so that the Python wheel can install it too.

mod arguments;
mod check;
mod init;
mod run;
mod serve;
mod terminal;
mod validate;

use std::{ffi::OsString, io};

use arguments::{Arguments, Command};
use assay_runtime::policy_files::LoadError;
use clap::{CommandFactory, Parser};

/// Why a command could not do its job. All end in exit status 2.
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
    let command = match Arguments::try_parse_from(["assay".into()].into_iter().chain(arguments)) {
        Ok(arguments) => arguments.command,
        Err(error) => return error.print().map_or(2, |()| error.exit_code() as u8),
    };
    let worker = std::thread::Builder::new()
        .stack_size(assay_runtime::threads::STACK_BYTES)
        .spawn(|| execute(command));
    let outcome = worker.map_err(Error::from).and_then(|it| {
        it.join()
            .unwrap_or_else(|_| Err("internal error".to_owned().into()))
    });
    assay_runtime::log::flush();
    outcome.unwrap_or_else(|error| {
        match error {
            Error::Load(LoadError::Invalid(problems)) => terminal::diagnose(&problems),
            Error::Load(LoadError::Unreadable(message)) | Error::Other(message) => {
                terminal::error(&message)
            }
        }
        2
    })
}

fn execute(command: Command) -> Result<u8, Error> {
    match command {
        Command::McpServer(options) => serve::server(options),
        Command::Proxy(options) => serve::proxy(options),
        Command::Check(options) => check::check(&options),
        Command::Validate(options) => validate::validate(&options),
        Command::Run(options) => run::run(&options),
        Command::Init(options) => init::init(options),
        Command::Schema => terminal::print(&assay_engine::editor_schema()).map(|()| 0),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "assay", &mut script);
            terminal::print(&String::from_utf8_lossy(&script)).map(|()| 0)
        }
    }
}
