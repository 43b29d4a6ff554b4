//! Starting and stopping an MCP server on stdio, for the proxy and the client alike.

use std::{
    ffi::OsString,
    io,
    process::{Child, Command, Stdio},
    time::Duration,
};

use crate::http::TOKEN_VARIABLE;

/// Starts a server with its input and output piped, and without our own token.
pub(crate) fn launch(command: &[OsString], stderr: Stdio) -> io::Result<Child> {
    let Some((program, arguments)) = command.split_first() else {
        return Err(io::Error::other("no command was given"));
    };
    Command::new(program)
        .args(arguments)
        .env_remove(TOKEN_VARIABLE)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr)
        .spawn()
        .map_err(|error| io::Error::other(format!("cannot start `{}`: {error}", program.display())))
}

/// Closes the server's input, then asks it to end, then kills it. Gives its exit code, or 1 if it
/// has none.
pub(crate) fn stop(child: &mut Child) -> u8 {
    child.stdin = None;
    if !ends_within_a_second(child) {
        #[cfg(unix)]
        send_sigterm(child);
        if !ends_within_a_second(child) {
            let _ = child.kill();
        }
    }
    wait_for_exit_code(child).unwrap_or(1)
}

#[cfg(unix)]
fn send_sigterm(child: &Child) {
    use rustix::process::{Pid, Signal, kill_process};
    let _ = kill_process(Pid::from_child(child), Signal::TERM);
}

fn ends_within_a_second(child: &mut Child) -> bool {
    for _ in 0..200 {
        let is_running = matches!(child.try_wait(), Ok(None));
        if !is_running {
            return true;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    false
}

fn wait_for_exit_code(child: &mut Child) -> Option<u8> {
    let status = child.wait().ok()?;
    u8::try_from(status.code()?).ok()
}
