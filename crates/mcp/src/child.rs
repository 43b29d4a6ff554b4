//! Starting and stopping an MCP server on stdio.

use std::{
    ffi::OsString,
    io,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::http::TOKEN_VARIABLE;

/// Starts a server with its input and output piped, and without our own token.
pub(crate) fn launch(command: &[OsString], stderr: Stdio) -> io::Result<Child> {
    let (program, arguments) = command
        .split_first()
        .ok_or_else(|| io::Error::other("no command was given"))?;
    let child = Command::new(program)
        .args(arguments)
        .env_remove(TOKEN_VARIABLE)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn();
    child
        .map_err(|error| io::Error::other(format!("cannot start `{}`: {error}", program.display())))
}

/// Closes the server's input, then asks it to end, then makes it. Gives its exit status.
pub(crate) fn stop(child: &mut Child) -> u8 {
    drop(child.stdin.take());
    if !ends_within_a_second(child) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process(
            rustix::process::Pid::from_child(child),
            rustix::process::Signal::TERM,
        );
        if !ends_within_a_second(child) {
            let _ = child.kill();
        }
    }
    child
        .wait()
        .ok()
        .and_then(|status| status.code()?.try_into().ok())
        .unwrap_or(1)
}

fn ends_within_a_second(child: &mut Child) -> bool {
    for _ in 0..200 {
        if !matches!(child.try_wait(), Ok(None)) {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}
